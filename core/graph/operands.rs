//! The arguments of a recorded call, with slots in place of their arrays.

use std::hash::{Hash, Hasher};

use crate::storage::Storage;
use crate::view::{Access, Kind, Node, Operand, Region};
use crate::{Error, Result};

/// The array in each slot, while it lives.
pub(super) type Slots = [Option<Storage>];

/// An [`Operand`] that borrows nothing.
#[derive(Clone)]
pub(super) enum Recorded {
    Read(Node<'static>),
    Write(usize, Option<Region>),
    WriteEach(Vec<usize>),
}

impl Recorded {
    /// `slot_of` is told whether the array is written.
    pub(super) fn of(operand: &Operand, slot_of: &mut impl FnMut(&Storage, bool) -> usize) -> Self {
        match &operand.0 {
            Access::Read(node) => Self::Read(node.with_leaves(&mut |leaf| match *leaf {
                Kind::Array(array) => {
                    Kind::Recorded { slot: slot_of(array, false), is_table: false }
                }
                Kind::Owned(ref array) => {
                    Kind::Recorded { slot: slot_of(array.storage(), false), is_table: false }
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

    pub(super) fn view(&self) -> Option<&Node<'static>> {
        if let Self::Read(node) = self { Some(node) } else { None }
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
            Self::Read(node) => Access::Read(node.with_leaves(&mut |leaf| match *leaf {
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

/// The slots that a view reads.
pub(super) fn slots_of(view: &Node) -> Vec<usize> {
    let slot =
        |leaf: &Kind| if let &Kind::Recorded { slot, .. } = leaf { Some(slot) } else { None };
    view.leaves().into_iter().filter_map(slot).collect()
}

/// What stands for an argument among a recorded call's settings.
pub(super) fn nothing<'a>() -> Operand<'a> {
    Node::nothing(&[]).into()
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
        Kind::Fused(fused) => (fused.producer, &fused.scalars).hash(state),
        _ => {}
    }
    node.parts().for_each(|part| hash_node(part, state));
}
