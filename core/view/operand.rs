//! An argument that a call may write to.

use super::Node;
use crate::storage::Storage;

/// A first argument without its type.
pub struct Operand<'a>(pub(crate) Access<'a>);

pub(crate) enum Access<'a> {
    Read(Node<'a>),
    /// An array, and the box of it that is meant, if not all.
    Write(&'a mut Storage, Option<Region>),
    /// An array for each member of a tuple.
    WriteEach(Vec<&'a mut Storage>),
}

/// A box within an array.
#[derive(Clone, Hash)]
pub(crate) struct Region {
    pub(crate) starts: Vec<usize>,
    pub(crate) shape: Vec<usize>,
}

impl<'a> From<Node<'a>> for Operand<'a> {
    fn from(node: Node<'a>) -> Self {
        Self(Access::Read(node))
    }
}

impl<'a> Operand<'a> {
    /// The items, to read.
    pub(crate) fn node(&self) -> Node<'_> {
        match &self.0 {
            Access::Read(node) => node.clone(),
            Access::Write(array, part) => node_of(array, part.as_ref()),
            Access::WriteEach(arrays) => {
                Node::zip(arrays.iter().map(|one| Node::array(one)).collect())
            }
        }
    }

    /// Gives up the right to write.
    pub(crate) fn into_node(self) -> Node<'a> {
        match self.0 {
            Access::Read(node) => node,
            Access::Write(array, part) => node_of(array, part.as_ref()),
            Access::WriteEach(arrays) => {
                Node::zip(arrays.into_iter().map(|one| Node::array(one)).collect())
            }
        }
    }
}

fn node_of<'a>(array: &'a Storage, part: Option<&Region>) -> Node<'a> {
    let Some(Region { starts, shape }) = part else { return Node::array(array) };
    Node::array(array).slice(starts.clone(), shape)
}
