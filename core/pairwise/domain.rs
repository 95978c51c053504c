//! Which sources each target meets, before any cutoff.

use std::sync::Arc;

use crate::ir::Scalar;
use crate::spatial::lists::Csr;
use crate::storage::{Storage, host};
use crate::view::{Kind, Node};
use crate::{Error, ErrorKind, Result};

/// The pairs that a call leaves out do not change the indices.
#[derive(Clone)]
pub(crate) enum Domain<'a> {
    All,
    Lists(Lists<'a>),
    /// The targets of these indices, which the array holds too. The output has one axis.
    Targets(&'a [u32], &'a Storage),
    /// The sources are some of a rank's share, and this array holds the rising `u32` index that each has there.
    Sources(&'a Storage),
    /// The first two sources, so that each target meets one even with `skip_self`.
    FirstSources,
}

/// How the sources, taken in a row, are cut into lists.
#[derive(Clone)]
pub(crate) struct Lists<'a> {
    pub(crate) csr: Arc<Csr>,
    /// For sources that are gathered: the number that each has where it came from, and its type.
    /// Reductions give that number, and `skip_self` compares it with the target's.
    pub(crate) source_ids: Option<(Node<'a>, Scalar)>,
    /// How many items those ids choose from.
    pub(crate) id_count: usize,
}

impl Lists<'_> {
    /// Checks that there is a list for each target, and that `skip_self` means something.
    pub(super) fn check(&self, name: &str, targets: usize, skip_self: bool) -> Result<()> {
        let (lists, has_ids) = (self.csr.lists(), self.source_ids.is_some());
        let message = match self.csr.target_offsets() {
            None if lists != targets => format!(
                "`{name}` needs a list for each of its {targets} targets, not {lists} lists"
            ),
            Some(_) if lists != targets => {
                format!("`{name}` has {targets} targets, but their batches' offsets end at {lists}")
            }
            Some(offsets) if skip_self && offsets != self.csr.source_offsets() => format!(
                "`skip_self` pairs each target of `{name}` with the source of the same index, so \
                 the two sides need the same offsets for their batches"
            ),
            None if skip_self && !has_ids => {
                let message = format!(
                    "`skip_self` cannot tell which item of a list is a target of `{name}` itself; \
                     store lists of indices, and pass `sources.gather(&indices)`"
                );
                return Err(Error::new(ErrorKind::InvalidArgument, message));
            }
            _ if skip_self && has_ids && self.id_count != targets => format!(
                "`skip_self` pairs each target of `{name}` with the source of the same index, but \
                 there are {targets} targets and the lists gather from {} sources",
                self.id_count
            ),
            _ => return Ok(()),
        };
        Err(Error::new(ErrorKind::Shape, message))
    }

    /// The index that the item at a `place` in the lists has where it came from.
    pub(crate) fn source_id_at(&self, place: u64) -> Result<u64> {
        let Some((source_ids, scalar)) = &self.source_ids else { return Ok(place) };
        Ok(read(source_ids, *scalar)?[place as usize])
    }
}

/// The indices in an array. A negative one becomes too large.
pub(super) fn read(indices: &Node, scalar: Scalar) -> Result<Vec<u64>> {
    let Kind::Array(array) = indices.kind else { return Err(Error::internal("lists of no array")) };
    let mut all = host::with_capacity(array.len())?;
    macro_rules! load {
        ($($scalar:ident: $integer:ty),*) => {
            match scalar {
                $(Scalar::$scalar => array.load(|_, index: $integer| all.push(index as u64)),)*
                _ => array.load(|_, index| all.push(index)),
            }
        };
    }
    load!(U8: u8, U16: u16, U32: u32, I8: i8, I16: i16, I32: i32)?;
    Ok(all)
}
