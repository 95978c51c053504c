//! A call whose items have radii of their own.
//!
//! Cells as wide as the largest radius would hold far too many of the small items. So the radii are cut into
//! *levels*, and a pair belongs to that of its larger radius. A level takes two loops with its own cells: its
//! sources meet the targets of it and below it, and its targets meet the sources below it.

use crate::element::{Layout, scalars};
use crate::exec::Executor;
use crate::ir::Scalar;
use crate::loops::near::{Band, Near, Space, radii};
use crate::loops::{Block, Pass};
use crate::pairwise::measure::{exactly, floats_of, greatest};
use crate::pairwise::op::Op;
use crate::primitives::map::stored;
use crate::primitives::reduce::Partial;
use crate::storage::Storage;
use crate::view::Node;
use crate::{Error, ErrorKind, Result};

/// A level's largest radius is less than this many times its least.
const SPAN: f64 = 2.5;

/// One pass of `op`.
pub(in crate::pairwise) fn pass(op: &Op, pass: Pass, exec: Executor) -> Result<Storage> {
    let loops = loops(op, pass.block.map_or([0; 2], |block| block.firsts), exec)?;
    if let [only] = &loops[..] {
        return only.one_loop(pass, exec);
    }
    let whole = Block { firsts: [0; 2], all_sources: op.arguments[1].len(), is_aligned: true };
    let block = pass.block.unwrap_or(whole);
    let mut partial = Partial::new(op.kernel, (pass, block.all_sources), op.check()?)?;
    for (number, one) in loops.iter().enumerate() {
        partial.add(
            one.one_loop(Pass { block: Some(block), ..pass }, exec.part(number, loops.len()))?,
        )?;
    }
    if pass.block.is_some() { partial.take() } else { partial.finish() }
}

/// At least one call with a cutoff, which between them offer each pair of `op` once. Errors count the items of
/// each side from `firsts`.
pub(super) fn loops<'a>(op: &Op<'a>, firsts: [usize; 2], exec: Executor) -> Result<Vec<Op<'a>>> {
    let Some(at) = op.near.radii else { return Ok(vec![op.clone()]) };
    op.check()?;
    let (space, marked) = (Space::of(op.kernel)?, radii(op.kernel)?);
    let (least, most) = Near::bounds(space.scalar);
    op.near.geometry(space)?;
    let sides = [0, 1].map(|side| floats_of(op, side, [marked[side]], space.scalar));
    let sides = sides.into_iter().collect::<Result<Vec<_>>>()?;
    let largest_up_to = |ceiling: f64| -> Result<[f64; 2]> {
        let bounds =
            Node::value(Layout::Scalar(Scalar::F64).repeated(2), scalars(&[ceiling, most]));
        let of = |side: usize| {
            greatest(exactly(up_to::__kernel(), vec![sides[side].clone(), bounds.clone()]), exec)
        };
        Ok([of(0)?, of(1)?])
    };
    let mut largest = largest_up_to(most)?;
    if let Some(side) = largest.iter().position(|&radius| radius > most) {
        return Err(refusal(op, &sides[side], (side, firsts[side]), most)?);
    }
    let with = |top: f64, bands| {
        let radius = op.near.cutoff.map_or(top, |(given, _)| given.min(top)).max(least);
        Op { near: Near { cutoff: Some((radius, at)), bands, ..op.near.clone() }, ..op.clone() }
    };
    let (whole, mut loops) = (with(largest[0].max(largest[1]), None), Vec::new());
    while op.lists().is_none() && largest[0].max(largest[1]) > 0.0 {
        let top = largest[0].max(largest[1]);
        let bottom = top / SPAN;
        let below = largest_up_to(bottom)?;
        if loops.is_empty() && below[0].max(below[1]) < 0.0 {
            break;
        }
        let [level, lower, both]: [Band; 3] = [[bottom, top], [-1.0, bottom], [-1.0, top]];
        loops.extend(
            (largest[1] > bottom && largest[0] >= 0.0).then(|| with(top, Some([both, level]))),
        );
        loops.extend(
            (largest[0] > bottom && below[1] >= 0.0).then(|| with(top, Some([level, lower]))),
        );
        largest = below;
    }
    Ok(if loops.is_empty() { vec![whole] } else { loops })
}

/// The radius, or -1 if it is over the ceiling, or infinity if it is not one.
#[tilefuse_macros::elementwise]
fn up_to([radius]: [f64; 1], [ceiling, most]: [f64; 2]) -> f64 {
    if !(radius >= 0.0 && radius <= most) {
        f64::INFINITY
    } else if radius <= ceiling {
        radius
    } else {
        -1.0
    }
}

/// The error for the first of a side's `radii` that is not one.
fn refusal(op: &Op, radii: &Node, (side, first): (usize, usize), most: f64) -> Result<Error> {
    let mut bad = None;
    stored(radii.clone(), Executor::QUIET)?.load(|index, radius: f64| {
        bad = bad.or((!(0.0..=most).contains(&radius)).then_some((first + index, radius)));
    })?;
    let (index, radius) = bad.ok_or_else(|| Error::internal("a bad radius was not found again"))?;
    let side = ["target", "source"][side ^ usize::from(op.is_transposed)];
    let message = format!(
        "the radius of {side} {index} of {} is {radius}, but must be from 0 to {most:e}",
        op.kernel
    );
    Ok(Error::new(ErrorKind::InvalidArgument, message))
}
