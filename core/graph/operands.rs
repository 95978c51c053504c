//! The arguments of a recorded call, with slots in place of their arrays.

use std::hash::{Hash, Hasher};

use crate::storage::Storage;
use crate::view::{Access, Kind, Node, Operand, Region};
use crate::{Error, Result};

/// The array in each slot, while it lives.
pub(super) type Slots = [Option<Storage>];

/// An [`Operand`] that borrows nothing.
pub(super) enum Recorded {
    Read(Node<'static>),
    Write(usize, Option<Region>),
    WriteEach(Vec<usize>),
}

impl Recorded {
    /// `slot_of` is told whether the array is written.
    pub(super) fn of(operand: &Operand, slot_of: &mut impl FnMut(&Storage, bool) -> usize) -> Self {
        match &operand.0 {
            Access::Read(node) => Self::Read(with_leaves(node, &mut |leaf| match *leaf {
                Kind::Array(array) => {
                    Kind::Recorded { slot: slot_of(array, false), is_table: false }
                }
                Kind::Table(array) => {
                    Kind::Recorded { slot: slot_of(array, false), is_table: true }
                }
                _ => Kind::Invalid(Error::internal("a recorded call is recorded again")),
            })),
            Access::Write(array, part) => Self::Write(slot_of(array, true), part.clone()),
            Access::WriteEach(arrays) => {
                Self::WriteEach(arrays.iter().map(|array| slot_of(array, true)).collect())
            }
        }
    }

    pub(super) fn written(&self) -> &[usize] {
        match self {
            Self::Read(_) => &[],
            Self::Write(slot, _) => std::slice::from_ref(slot),
            Self::WriteEach(slots) => slots,
        }
    }

    /// The arrays that it writes are the next of `written`.
    pub(super) fn bind<'a>(
        &self,
        slots: &'a Slots,
        written: &mut impl Iterator<Item = &'a mut Storage>,
    ) -> Result<Operand<'a>> {
        Ok(Operand(match self {
            Self::Read(node) => Access::Read(with_leaves(node, &mut |leaf| match *leaf {
                Kind::Recorded { slot, is_table } if let Some(array) = &slots[slot] => {
                    if is_table {
                        Kind::Table(array)
                    } else {
                        Kind::Array(array)
                    }
                }
                _ => Kind::Invalid(missing()),
            })),
            Self::Write(_, part) => {
                Access::Write(written.next().ok_or_else(missing)?, part.clone())
            }
            Self::WriteEach(slots) => Access::WriteEach(written.take(slots.len()).collect()),
        }))
    }
}

pub(super) fn missing() -> Error {
    Error::internal("a recorded call lacks an array")
}

impl Hash for Recorded {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Read(node) => hash_node(node, state),
            Self::Write(slot, part) => (slot, part).hash(state),
            Self::WriteEach(slots) => slots.hash(state),
        }
    }
}

fn hash_node(node: &Node, state: &mut impl Hasher) {
    (&node.shape, std::mem::discriminant(&node.kind)).hash(state);
    match &node.kind {
        Kind::Value(_, scalars) => scalars.hash(state),
        Kind::Recorded { slot, .. } => slot.hash(state),
        Kind::Slice { starts, .. } => starts.hash(state),
        Kind::Map { kernel, mode, .. } => (kernel, mode).hash(state),
        _ => {}
    }
    node.parts().for_each(|part| hash_node(part, state));
}

/// The same view, with what `leaf` gives in place of each array, table or slot.
fn with_leaves<'a, 'b>(node: &Node<'a>, leaf: &mut dyn FnMut(&Kind<'a>) -> Kind<'b>) -> Node<'b> {
    let mut one = |node: &Node<'a>| with_leaves(node, leaf);
    let kind = match &node.kind {
        Kind::Array(_) | Kind::Table(_) | Kind::Recorded { .. } => leaf(&node.kind),
        Kind::Invalid(error) => Kind::Invalid(error.clone()),
        Kind::Value(layout, scalars) => Kind::Value(layout.clone(), scalars.clone()),
        Kind::Indices => Kind::Indices,
        Kind::On(device, inner) => Kind::On(device.clone(), one(inner).into()),
        Kind::Zip(parts) => Kind::Zip(parts.iter().map(one).collect()),
        Kind::Product(parts) => Kind::Product(parts.iter().map(one).collect()),
        Kind::Slice { starts, inner } => {
            Kind::Slice { starts: starts.clone(), inner: one(inner).into() }
        }
        Kind::Broadcast(inner) => Kind::Broadcast(one(inner).into()),
        &Kind::Gather { ref values, ref indices, index, at } => {
            Kind::Gather { values: one(values).into(), indices: one(indices).into(), index, at }
        }
        Kind::Rows(inner) => Kind::Rows(one(inner).into()),
        &Kind::Map { kernel, mode, ref arguments } => {
            Kind::Map { kernel, mode, arguments: arguments.iter().map(one).collect() }
        }
    };
    Node { shape: node.shape.clone(), kind }
}
