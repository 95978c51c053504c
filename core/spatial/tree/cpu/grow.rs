//! Grows a tree a level at a time, by halving boxes.

use std::ops::Range;

use bytemuck::Pod;
use rayon::prelude::*;

use super::columns::{allocate, column_mut, columns, position, take};
use super::grid::choose_nodes;
use super::tree::{Bounds, Cell, Tree, reserve};
use crate::Result;
use crate::cpu::LANES;
use crate::exec::Executor;
use crate::spatial::collect_parallel;
use crate::spatial::tree::{Grown, Growth, Space};
use crate::storage::{Storage, host};

/// The axis that holds an item's size, after those of its centre.
const SIZE: usize = 3;

/// How far a cut may move from the middle to fill the lanes, in half-widths.
const LEEWAY: f64 = 0.3;

struct Item {
    bounds: Bounds,
    index: u32,
}

impl Item {
    fn key(&self, axis: usize) -> f64 {
        match axis {
            SIZE => self.bounds.half_widths().into_iter().fold(0.0, f64::max),
            _ => self.bounds.centre(axis),
        }
    }
}

/// A box that is yet to be measured.
struct Bud<'a> {
    items: &'a mut [Item],
    first: usize,
    parent: Option<usize>,
}

pub(super) fn grow<T: Pod + Sync + Into<f64>>(
    space: Space,
    places: &Storage,
    growth: Growth,
    exec: Executor,
) -> Result<Grown<Tree>> {
    let (len, corners) = (places.len(), 1 + usize::from(growth.has_extent));
    let columns = columns::<T>(places, corners * space.dimensions);
    let (lows, highs) =
        (&columns[..space.dimensions], &columns[columns.len() - space.dimensions..]);
    let mut items = collect_parallel((0..len).into_par_iter().map(|index| Item {
        bounds: Bounds { low: position(lows, index), high: position(highs, index) },
        index: index as u32,
    }))?;

    let (mut cells, mut levels, mut points) = (Vec::<Cell>::new(), Vec::new(), len);
    let mut buds = vec![Bud { items: &mut items, first: 0, parent: None }];
    while !buds.is_empty() {
        exec.poll()?;
        let level = cells.len()..cells.len() + buds.len();
        let opened = collect_parallel(buds.par_iter_mut().map(|bud| open(bud, space, growth)))?;
        reserve(&mut cells, buds.len())?;
        let mut next = host::with_capacity(2 * buds.len())?;
        for (Bud { mut items, first, .. }, (mut cell, cut)) in buds.into_iter().zip(opened) {
            cell.proxies = points..points + cell.proxies.len();
            points = cell.proxies.end;
            if let Some(cut) = cut {
                let (parent, child) = (Some(cells.len()), level.end + next.len());
                cell.children = child..child + 2;
                next.push(Bud { items: take(&mut items, cut), first, parent });
                next.push(Bud { items, first: first + cut, parent });
            }
            cells.push(cell);
        }
        levels.push(level);
        buds = next;
    }

    let mut leaves = host::with_capacity(cells.len().div_ceil(2))?;
    leaves.extend((0..cells.len()).filter(|&cell| cells[cell].is_leaf()));
    leaves.sort_unstable_by_key(|&leaf| cells[leaf].items.start);
    let mut order = allocate::<u32>(len)?;
    column_mut(&mut order).iter_mut().zip(&items).for_each(|(index, item)| *index = item.index);
    let tree = Tree { space, has_proxies: growth.decay.is_some(), cells, levels, leaves };
    Ok(Grown { tree, order, proxies: points - len })
}

/// A box with no children yet and with its proxies counted from 0, and where its items are cut.
fn open(bud: &mut Bud, space: Space, growth: Growth) -> (Cell, Option<usize>) {
    let len = bud.items.len();
    let bounds = bud.items.iter().fold(bud.items[0].bounds, |all, item| all.union(item.bounds));
    let cut = if len > growth.leaf { split(bud.items, growth.has_extent) } else { None };
    let (nodes, reach) =
        growth.decay.map_or(([0; 3], 0.0), |decay| choose_nodes(&bounds, decay, space.position));
    let proxies: usize = nodes.iter().product();
    let cell = Cell {
        bounds,
        half_diagonal: bounds.half_diagonal(),
        items: bud.first..bud.first + len,
        proxies: 0..if cut.is_some() || proxies < len { proxies } else { 0 },
        nodes,
        reach,
        parent: bud.parent,
        children: 0..0,
    };
    (cell, cut)
}

/// Sorts items into two parts that both have some, and gives the length of the first, unless all
/// have one centre.
fn split(items: &mut [Item], has_extent: bool) -> Option<usize> {
    let (axis, Range { start: low, end: high }) = longest_axis(items, has_extent)?;
    // Between neighbouring numbers, the middle may round to the lower.
    let middle = low.midpoint(high).max(low.next_up());
    let mut cut = 0;
    for place in 0..items.len() {
        if items[place].key(axis) < middle {
            items.swap(cut, place);
            cut += 1;
        }
    }

    // A block of targets takes as long with one lane as with all, so prefer whole blocks. This
    // orders only one part, so the first cut stays good.
    let whole = (cut + LANES / 2) / LANES * LANES;
    if whole == 0 || whole == cut || whole >= items.len() {
        return Some(cut);
    }
    let (part, furthest) =
        if whole < cut { (&mut items[..cut], whole) } else { (&mut items[cut..], whole - cut - 1) };
    let by_key = |a: &Item, b: &Item| a.key(axis).total_cmp(&b.key(axis));
    let moved = part.select_nth_unstable_by(furthest, by_key).1.key(axis);
    Some(if (moved - middle).abs() < LEEWAY * high.midpoint(-low) { whole } else { cut })
}

/// The axis along which the items differ most, with their least and greatest key.
fn longest_axis(items: &[Item], has_extent: bool) -> Option<(usize, Range<f64>)> {
    let mut spans = [(f64::INFINITY, f64::NEG_INFINITY); SIZE + 1];
    for item in items {
        for (axis, span) in spans.iter_mut().enumerate().take(SIZE + usize::from(has_extent)) {
            let key = item.key(axis);
            *span = (span.0.min(key), span.1.max(key));
        }
    }
    let varies = |&axis: &usize| spans[axis].0 < spans[axis].1;
    // A size's key is half of a length.
    let length =
        |axis: usize| spans[axis].1.midpoint(-spans[axis].0) * if axis == SIZE { 2.0 } else { 1.0 };
    (0..SIZE).find(varies)?;
    let axis = (0..=SIZE).filter(varies).max_by(|&a, &b| length(a).total_cmp(&length(b)))?;
    Some((axis, spans[axis].0..spans[axis].1))
}
