//! Chooses the sources that another rank needs for a call with a cutoff: those near the bounds of its targets.

use super::bounds::{Axes, Bounds};
use crate::cluster::Ranks;
use crate::exec::Executor;
use crate::ir::Scalar;
use crate::loops::near::{Near, Space, radii};
use crate::pairwise::measure::floats_of;
use crate::pairwise::op::Op;
use crate::primitives::map::stored;
use crate::primitives::scan::indices;
use crate::storage::Storage;
use crate::view::Node;
use crate::{ErrorKind, Result};

/// What a rank knows of where all ranks' items lie.
pub(super) struct Halos<'a> {
    axes: Axes,
    /// The positions and the radii of this rank's sources, and their bounds.
    sources: (Node<'a>, Bounds),
    /// Those of each rank's targets.
    targets: Vec<Bounds>,
    /// Every pair's own cutoff is within this range.
    cutoffs: [f64; 2],
    /// How far the test against a cutoff may be off.
    margin: f64,
}

impl<'a> Halos<'a> {
    /// Every rank must call it. All get `None` if there is no cutoff, or if any has an item that is a mistake.
    /// Whole blocks then travel, and the plain calls find the error and name the item.
    pub(super) fn of(op: &Op<'a>, ranks: &Ranks, exec: Executor) -> Result<Option<Self>> {
        if !op.near.has_cutoff() {
            return Ok(None);
        }
        let space = Space::of(op.kernel)?;
        let marked = op.near.radii.map_or(Ok([None; 2]), |_| radii(op.kernel))?;
        let given = op.near.geometry(space)?;
        let axes = Axes::new(&given.lattice, space);
        let survey = |side: usize| -> Result<_> {
            let [x, y, z] = [0, 1, 2].map(|k| space.scalars(side).nth(k));
            let items = floats_of(op, side, [x, y, z, marked[side]], space.scalar)?;
            let bounds = match axes.bounds(items.clone(), exec) {
                Err(error) if error.kind() == ErrorKind::Trap => Bounds::UNKNOWN,
                // The indices that travel have 32 bits.
                Ok(_) if u32::try_from(items.len()).is_err() => Bounds::UNKNOWN,
                found => found?,
            };
            Ok((items, bounds))
        };
        let (targets, sources) = (survey(0)?.1, survey(1)?);
        let all = ranks.gather(bytemuck::bytes_of(&[targets, sources.1]))?;
        let all: Vec<[Bounds; 2]> =
            all.iter().map(|bytes| bytemuck::pod_read_unaligned(bytes)).collect();
        if !all.as_flattened().iter().all(Bounds::is_known) {
            return Ok(None);
        }

        let (mut cutoffs, mut widest) = ([given.radius; 2], op.near.clone());
        if let Some(at) = op.near.radii {
            let least = Near::bounds(space.scalar).0;
            let largest = all.as_flattened().iter().map(|one| one.radius).fold(least, f64::max);
            cutoffs = [least, largest.min(given.radius).max(least)];
            widest.cutoff = Some((cutoffs[1], at));
        }
        let margin = widest.geometry(space)?.rounding(space);
        let targets = all.iter().map(|[targets, _]| *targets).collect();
        Ok(Some(Self { axes, sources, targets, cutoffs, margin }))
    }

    /// The rising `u32` indices of this rank's sources that a target of `rank` may meet.
    pub(super) fn needed_by(&self, rank: usize) -> Result<Storage> {
        let ((items, own), theirs) = (&self.sources, &self.targets[rank]);
        let [least, most] = self.cutoffs;
        let least = theirs.radius.clamp(least, most);
        if !self.axes.are_near([own, theirs], own.radius.clamp(least, most) + self.margin) {
            return Storage::allocate(&Node::device_of([items])?, &[0], size_of::<u32>());
        }
        let mask = self.axes.mask(items.clone(), theirs, ([least, most], self.margin));
        indices(&stored(mask, Executor::QUIET)?, Scalar::U32)
    }
}
