//! Turns lists about, so that each source has the list of the targets that meet it.

use std::ops::Range;
use std::panic::Location;
use std::sync::Arc;

use crate::ir::{Scalar, TrapSite};
use crate::loops::near::Space;
use crate::pairwise::domain::{Lists, read};
use crate::pairwise::op::Op;
use crate::spatial::lists::Csr;
use crate::storage::{Storage, host};
use crate::view::{Kind, Node};
use crate::{Device, Error, ErrorKind, Result};

pub(crate) struct Transposed<'a> {
    /// What has a list for each of its items.
    pub(crate) sources: Node<'a>,
    csr: Arc<Csr>,
    /// The `u64` index of each target in the lists, unless they are in order already.
    order: Option<Storage>,
    /// Whether the pairs of equal index are still in the lists.
    pub(crate) leaves_skipping: bool,
}

impl<'a> Lists<'a> {
    /// For `items` that are gathered and no more, those that they are gathered from have the lists.
    pub(crate) fn transposed(&self, device: &Device, op: &Op<'a>) -> Result<Transposed<'a>> {
        let (kernel, items) = (op.kernel, &op.arguments[1]);
        let Some((source_ids, scalar)) = &self.source_ids else {
            let csr = self.csr.transposed()?;
            return Ok(Transposed {
                sources: items.clone(),
                csr,
                order: None,
                leaves_skipping: true,
            });
        };
        let source_ids = read(source_ids, *scalar)?;
        let (sources, gathered_at) = match &items.kind {
            Kind::Gather { values, at, .. } => ((**values).clone(), Some(*at)),
            _ => (items.clone(), None),
        };
        let source_at = |place: usize| gathered_at.map_or(place, |_| source_ids[place] as usize);
        // Gathered sources have the indices that `skip_self` compares, so it can stay.
        let skip_self = op.skip_self && gathered_at.is_none();
        let is_own = |(target, mut list): (usize, Range<usize>)| {
            list.any(|place| source_ids[place] == target as u64)
        };
        if skip_self && may_meet_own_images(op)? && self.csr.lists_from(0).any(is_own) {
            let message = "with `skip_self` and a cutoff that may span the box, `grad_sources` cannot take lists \
                           that hold their own target and have data zipped to them; zip it before `gather`";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        // Each pair that counts, as its source and its target.
        let pairs = || {
            let lists = self.csr.lists_from(0);
            let all = lists.flat_map(|(target, list)| list.map(move |place| (place, target)));
            all.filter(|&(place, target)| !(skip_self && source_ids[place] == target as u64))
                .map(|(place, target)| (source_at(place), target))
        };
        let (len, mut offsets) =
            (sources.len(), host::zeroed::<usize>(sources.len().saturating_add(2))?);
        for (source, target) in pairs() {
            if let Some(at) = gathered_at.filter(|_| source >= len) {
                let site = TrapSite::at(at, "an index of `gather` is out of bounds".to_owned());
                return Err(site.error(kernel, format_args!("target {target}")));
            }
            offsets[source + 2] += 1;
        }
        (2..offsets.len()).for_each(|k| offsets[k] += offsets[k - 1]);
        // Filling a list moves its start up to its end, which is then in the right place.
        let mut targets = host::zeroed::<u64>(offsets[len + 1])?;
        for (source, target) in pairs() {
            targets[offsets[source + 1]] = target as u64;
            offsets[source + 1] += 1;
        }
        offsets.pop();
        let mut indices = Storage::allocate(device, &[targets.len()], size_of::<u64>())?;
        indices.store(|place| targets[place])?;
        let csr = Arc::new(Csr::of_lists(offsets)?);
        Ok(Transposed { sources, csr, order: Some(indices), leaves_skipping: !skip_self })
    }
}

fn may_meet_own_images(op: &Op) -> Result<bool> {
    let near = &op.near;
    Ok(near.periods.is_some()
        && (near.radii.is_some() || near.geometry(Space::of(op.kernel)?)?.images != [1; 3]))
}

impl Transposed<'_> {
    /// The lists, and the `targets` in a row as they cut them.
    pub(crate) fn over<'b>(&'b self, targets: Node<'b>) -> (Lists<'b>, Node<'b>) {
        let csr = Arc::clone(&self.csr);
        let Some(order) = &self.order else {
            return (Lists { csr, source_ids: None, id_count: 0 }, targets);
        };
        let (indices, id_count) = (Node::array(order), targets.len());
        let lists = Lists { csr, source_ids: Some((indices.clone(), Scalar::U64)), id_count };
        (lists, targets.gather(indices, Scalar::U64, Location::caller()))
    }
}
