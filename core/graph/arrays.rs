//! Replaces the arrays of a call's arguments by their ids, or the ids by arrays.

use std::collections::HashMap;

use crate::ErrorKind;
use crate::storage::{ArrayId, Storage};
use crate::view::{Access, Kind, Node, Operand, Region};

pub(super) enum Arrays<'a> {
    Ids { written: Option<ArrayId> },
    Bound { read: &'a HashMap<ArrayId, Storage>, written: Option<(ArrayId, &'a mut Storage)> },
}

impl<'a> Arrays<'a> {
    pub(super) fn written(&self) -> Option<ArrayId> {
        if let Self::Ids { written } = self { *written } else { None }
    }

    /// An argument that is written is recorded as a view, since no other argument can name its array.
    pub(super) fn operand(&mut self, operand: &Operand) -> Operand<'a> {
        let node = operand.node();
        let (whole, part) = match &node.kind {
            Kind::Slice { starts, inner } => {
                (&**inner, Some(Region { starts: starts.clone(), shape: node.shape.clone() }))
            }
            _ => (&node, None),
        };
        match (&mut *self, &operand.0, &whole.kind) {
            (Self::Ids { written }, Access::Write(array, _), _) => *written = Some(array.id()),
            (Self::Bound { written, .. }, _, Kind::Recorded { id, .. }) => {
                let is_meant = |(own, array): &mut (_, &mut Storage)| {
                    own == id && array.shape() == whole.shape
                };
                if let Some((_, array)) = written.take_if(is_meant) {
                    return Operand(Access::Write(array, part));
                }
            }
            _ => {}
        }
        self.node(&node).into()
    }

    pub(super) fn node(&self, node: &Node) -> Node<'a> {
        let one = |node| Box::new(self.node(node));
        let all = |nodes: &[Node]| nodes.iter().map(|node| self.node(node)).collect();
        let kind = match &node.kind {
            Kind::Array(array) => Kind::Recorded { id: array.id(), is_table: false },
            Kind::Table(array) => Kind::Recorded { id: array.id(), is_table: true },
            &Kind::Recorded { id, is_table } => match self.array(id) {
                Some(array) if is_table => Kind::Table(array),
                Some(array) if array.shape() == node.shape => Kind::Array(array),
                _ => {
                    let message =
                        format!("a recorded call needs an array of shape {:?}", node.shape);
                    return Node::invalid(ErrorKind::Shape, message);
                }
            },
            Kind::Invalid(error) => Kind::Invalid(error.clone()),
            Kind::Value(layout, scalars) => Kind::Value(layout.clone(), scalars.clone()),
            Kind::Indices => Kind::Indices,
            Kind::On(device, inner) => Kind::On(device.clone(), one(inner)),
            Kind::Zip(parts) => Kind::Zip(all(parts)),
            Kind::Product(parts) => Kind::Product(all(parts)),
            Kind::Slice { starts, inner } => {
                Kind::Slice { starts: starts.clone(), inner: one(inner) }
            }
            &Kind::Gather { ref values, ref indices, index, at } => {
                Kind::Gather { values: one(values), indices: one(indices), index, at }
            }
            Kind::Broadcast(inner) => Kind::Broadcast(one(inner)),
            Kind::Rows(inner) => Kind::Rows(one(inner)),
            &Kind::Map { kernel, mode, ref arguments } => {
                Kind::Map { kernel, mode, arguments: all(arguments) }
            }
        };
        Node { shape: node.shape.clone(), kind }
    }

    fn array(&self, id: ArrayId) -> Option<&'a Storage> {
        if let Self::Bound { read, .. } = self { read.get(&id) } else { None }
    }
}
