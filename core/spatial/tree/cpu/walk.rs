//! Finds which records each target box meets, a level of target boxes at a time.

use std::ops::Range;

use rayon::prelude::*;

use super::BOXES_TO_A_POLL;
use super::tree::{Cell, Tree, reserve};
use crate::exec::Executor;
use crate::spatial::tree::BARE_SOURCE_WEIGHT;
use crate::storage::host;
use crate::{Result, pool};

/// The items of a leaf or the proxies of a box, and what they meet.
pub(crate) struct Receiver {
    pub(crate) points: Range<usize>,
    /// In order, and no two touch.
    pub(crate) ranges: Vec<Range<usize>>,
    /// How many the ranges hold.
    pub(crate) records: u64,
}

impl Receiver {
    fn new(points: &Range<usize>, mut ranges: Vec<Range<usize>>) -> Self {
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.dedup_by(|next, last| {
            let touches = last.end == next.start;
            if touches {
                last.end = next.end;
            }
            touches
        });
        ranges.shrink_to_fit();
        let records = ranges.iter().map(|range| range.len() as u64).sum();
        Self { points: points.clone(), ranges, records }
    }
}

/// What becomes of the source boxes that reach a target box.
struct Classified {
    proxies: Receiver,
    items: Receiver,
    /// The source boxes that are left to its children.
    open: Vec<usize>,
}

/// The receivers' points are all the points, in order.
pub(super) fn walk(targets: &Tree, sources: &Tree, exec: Executor) -> Result<Vec<Receiver>> {
    let mut receivers = host::with_capacity(targets.cells.len() + targets.leaves.len())?;
    // What the boxes of the level above left open, and the number of the first of them.
    let (mut open, mut first) = (Vec::<Vec<usize>>::new(), 0);
    for level in &targets.levels {
        let cells = &targets.cells[level.clone()];
        let mut outcomes = host::with_capacity(cells.len())?;
        let inherited = |cell: &Cell| cell.parent.map_or(&[0][..], |parent| &open[parent - first]);
        for cells in cells.chunks(BOXES_TO_A_POLL) {
            exec.poll()?;
            let classified = cells.par_iter().map(|cell| classify(cell, sources, inherited(cell)));
            pool::install(|| outcomes.par_extend(classified));
        }
        (open, first) = (host::with_capacity(cells.len())?, level.start);
        for (cell, outcome) in cells.iter().zip(outcomes) {
            let classified: Classified = outcome?;
            receivers.extend(cell.has_proxies().then_some(classified.proxies));
            receivers.extend(cell.is_leaf().then_some(classified.items));
            open.push(classified.open);
        }
    }
    receivers.sort_unstable_by_key(|receiver| receiver.points.start);
    Ok(receivers)
}

fn classify(target: &Cell, sources: &Tree, inherited: &[usize]) -> Result<Classified> {
    let weight = if sources.has_proxies { 1.0 } else { BARE_SOURCE_WEIGHT };
    let (mut of_proxies, mut of_items, mut open) = (Vec::new(), Vec::new(), Vec::new());
    let mut waiting = host::with_capacity(inherited.len())?;
    waiting.extend_from_slice(inherited);
    while let Some(number) = waiting.pop() {
        let source: &Cell = &sources.cells[number];
        let (target_serves, source_serves) = (target.serves(source), source.serves(target));
        let are_bare = !target.has_proxies() && !source.has_proxies();
        let is_larger = !source.is_leaf() && weight * source.half_diagonal > target.half_diagonal;
        if target_serves && source_serves {
            push(&mut of_proxies, source.proxies.clone())?;
        } else if target_serves && (source.is_leaf() || !source.has_proxies()) {
            push(&mut of_proxies, source.items.clone())?;
        } else if target.is_leaf() && source_serves {
            push(&mut of_items, source.proxies.clone())?;
        } else if target.is_leaf() && (source.is_leaf() || are_bare) {
            push(&mut of_items, source.items.clone())?;
        } else if target.is_leaf() || is_larger {
            waiting.extend(source.children.clone());
        } else {
            push(&mut open, number)?;
        }
    }
    let proxies = Receiver::new(&target.proxies, of_proxies);
    Ok(Classified { proxies, items: Receiver::new(&target.items, of_items), open })
}

fn push<T>(list: &mut Vec<T>, item: T) -> Result<()> {
    reserve(list, 1).map(|()| list.push(item))
}
