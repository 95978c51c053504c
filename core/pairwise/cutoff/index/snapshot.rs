//! A neighbour list with the positions that it was made for, and the proof that it still serves.
//!
//! Let `A` take the present box to the one that it was made in. A pair that is now nearer than `r` was
//! then nearer than `|A| r`, plus how far each of the two has moved as `A` sees it. So the list holds every
//! such pair while that sum is under its reach, whatever arrays the positions come from.

use std::sync::Arc;

use crate::Result;
use crate::element::{Flat, scalars};
use crate::exec::Executor;
use crate::loops::near::{Geometry, Lattice, Point, Space};
use crate::pairwise::cutoff::lister;
use crate::pairwise::measure::{exactly, floats_of, greatest};
use crate::pairwise::op::Op;
use crate::primitives::map::stored;
use crate::spatial::neighbours::NeighbourList;
use crate::storage::Storage;
use crate::view::{Kind, Node};

/// A list has at most this many entries for each item. Longer ones gain little on cell lists.
const LONGEST_MEAN: u64 = 1024;

pub(super) struct Snapshot {
    pub(super) list: Arc<NeighbourList>,
    /// Those of the targets and of the sources, as `[f64; 3]`.
    positions: [Arc<Storage>; 2],
    lattice: Lattice,
    /// Every pair that was truly nearer than this is listed.
    reach: f64,
}

/// The items and the settings of a call.
pub(super) struct Present<'a> {
    op: &'a Op<'a>,
    pub(super) space: Space,
    geometry: Geometry,
    positions: [Node<'a>; 2],
    /// Whether both sides have the same positions.
    is_one_set: bool,
}

impl<'a> Present<'a> {
    pub(super) fn of(op: &'a Op<'a>) -> Result<Self> {
        let space = Space::of(op.kernel)?;
        let of =
            |side| floats_of(op, side, [0, 1, 2].map(|k| space.scalars(side).nth(k)), space.scalar);
        let is_one_set =
            space.scalars(0) == space.scalars(1) && holds_same(&op.arguments[0], &op.arguments[1]);
        Ok(Self {
            op,
            space,
            geometry: op.near.geometry(space)?,
            positions: [of(0)?, of(1)?],
            is_one_set,
        })
    }

    /// Lists what is within the cutoff and a `skin`, which is a share of that, unless it is too much.
    pub(super) fn snapshot(&self, skin: f64, exec: Executor) -> Result<Option<Snapshot>> {
        let listed = Geometry { radius: self.geometry.radius * (1.0 + skin), ..self.geometry };
        let most = LONGEST_MEAN * self.positions.iter().map(Node::len).max().unwrap_or(0) as u64;
        let Some(list) = lister::kept(self.op, listed.radius, most, exec)? else { return Ok(None) };
        let keep =
            |side: usize| stored(self.positions[side].clone(), Executor::QUIET).map(Arc::new);
        let targets = keep(0)?;
        let sources = if self.is_one_set { targets.clone() } else { keep(1)? };
        Ok(Some(Snapshot {
            list: Arc::new(list),
            positions: [targets, sources],
            lattice: listed.lattice,
            reach: listed.radius - listed.rounding(self.space),
        }))
    }

    /// Whether a list holds every pair that counts, and is not far longer than it need be. Where the items or
    /// the box have moved, it also gives by what share of the cutoff.
    pub(super) fn judge(&self, then: &Snapshot, exec: Executor) -> Result<(bool, f64)> {
        let (geometry, unlike) = (&self.geometry, Ok((false, f64::INFINITY)));
        let is_alike = |(now, then): (&Node, &Arc<Storage>)| {
            now.shape == then.shape()
                && Node::device_of([now]).is_ok_and(|device| device == *then.device())
        };
        let Some(map) = geometry.lattice.map_to(&then.lattice) else { return unlike };
        let radius = geometry.radius + geometry.rounding(self.space);
        let mut needed = Lattice::norm(map) * radius;
        if !self.positions.iter().zip(&then.positions).all(is_alike) || then.reach > 2.0 * radius {
            return unlike;
        }
        let frame = [map, then.lattice.duals(), then.lattice.edges];
        let frame = Node::value(<[[Point; 3]; 3]>::__layout(), scalars(&frame));
        let is_one_set = self.is_one_set && Arc::ptr_eq(&then.positions[0], &then.positions[1]);
        let sides = if is_one_set { 1 } else { 2 };
        for (now, then) in self.positions.iter().zip(&then.positions).take(sides) {
            let arguments = vec![now.clone(), Node::array(then), frame.clone()];
            needed +=
                greatest(exactly(displacement::__kernel(), arguments), exec)? * (2 / sides) as f64;
        }
        Ok((needed * (1.0 + 1e-12) < then.reach, needed / radius - 1.0))
    }
}

/// Whether two views are known to give the same items.
fn holds_same(a: &Node, b: &Node) -> bool {
    match (&a.kind, &b.kind) {
        (Kind::Array(a), Kind::Array(b)) => a.id() == b.id(),
        (Kind::Zip(a), Kind::Zip(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| holds_same(a, b))
        }
        _ => false,
    }
}

/// At least how far an item is from an image of where it was. It is infinite if the position is not finite.
#[tilefuse_macros::elementwise]
fn displacement(now: [f64; 3], then: [f64; 3], [map, duals, edges]: [[[f64; 3]; 3]; 3]) -> f64 {
    let mut gap = [0.0; 3];
    let mut size = 0.0;
    for k in 0..3 {
        gap[k] = map[k][0] * now[0] + map[k][1] * now[1] + map[k][2] * now[2] - then[k];
        size += now[k].abs() + then[k].abs();
    }
    let whole = gap;
    for j in 0..3 {
        let boxes =
            (duals[j][0] * whole[0] + duals[j][1] * whole[1] + duals[j][2] * whole[2]).round();
        for k in 0..3 {
            gap[k] -= boxes * edges[j][k];
        }
    }
    let most =
        (gap[0] * gap[0] + gap[1] * gap[1] + gap[2] * gap[2]).sqrt() + 64.0 * f64::EPSILON * size;
    if most.is_nan() { f64::INFINITY } else { most }
}
