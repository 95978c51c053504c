//! Places proxies, and takes weights up a tree and sums down it.

use std::ops::Range;

use bytemuck::Pod;
use rayon::prelude::*;

use super::BOXES_TO_A_POLL;
use super::columns::{allocate, column, column_mut, columns, columns_mut, position, take};
use super::tree::{Cell, Tree};
use crate::exec::Executor;
use crate::spatial::collect_parallel;
use crate::spatial::tree::Grown;
use crate::storage::{Storage, host};
use crate::{Real, Result, pool};

pub(super) fn place<T: Real + Pod>(tree: &Tree, points: &mut Storage) {
    let mut columns = columns_mut::<T>(points, tree.space.dimensions);
    for cell in tree.cells.iter().filter(|cell| cell.has_proxies()) {
        let grid = tree.grid(cell);
        for (axis, column) in columns.iter_mut().enumerate() {
            let places = column[cell.proxies.clone()].iter_mut();
            places.zip(grid.coordinates(axis)).for_each(|(place, node)| *place = T::of(node));
        }
    }
}

pub(super) fn spread<T: Real + Pod + Into<f64>>(
    tree: &Tree,
    records: &mut Storage,
    weights: usize,
    exec: Executor,
) -> Result<()> {
    let (dimensions, mut values) = (tree.space.dimensions, Vec::new());
    let columns = columns::<T>(records, dimensions + weights);
    let (coordinates, strengths) = columns.split_at(dimensions);
    let mut boxes = zeroed_boxes(tree, weights, &mut values)?;
    for level in tree.levels.iter().rev() {
        let (upper, lower) = boxes.split_at_mut(level.end);
        for_each(&mut upper[level.start..], exec, |place, sums| {
            let cell = &tree.cells[level.start + place];
            if !cell.has_proxies() {
                return;
            }
            let grid = tree.grid(cell);
            let mut basis = grid.basis();
            let mut add_items = |items: Range<usize>, sums: &mut [f64]| {
                for item in items {
                    grid.evaluate(position(coordinates, item), &mut basis);
                    for (sums, column) in sums.chunks_exact_mut(grid.len()).zip(strengths) {
                        basis.spread(column[item].into(), sums);
                    }
                }
            };
            if cell.is_leaf() {
                add_items(cell.items.clone(), sums);
            }
            for (number, child) in cell.children.clone().zip(&tree.cells[cell.children.clone()]) {
                if child.has_proxies() {
                    grid.spread_from(sums, &tree.grid(child), lower[number - level.end]);
                } else {
                    add_items(child.items.clone(), sums);
                }
            }
        })?;
    }
    store(tree, &boxes, &mut columns_mut::<T>(records, dimensions + weights)[dimensions..]);
    Ok(())
}

pub(super) fn interpolate<T: Real + Pod + Into<f64>>(
    grown: &Grown<Tree>,
    points: &Storage,
    channels: &mut Storage,
    scales: &[f64],
    exec: Executor,
) -> Result<Storage> {
    let (tree, mut values) = (&grown.tree, Vec::new());
    let mut channels = columns_mut::<T>(channels, scales.len());
    let mut boxes = zeroed_boxes(tree, scales.len(), &mut values)?;
    load(tree, &mut boxes, &channels);
    let tails = tails(grown, &boxes, scales)?;
    for level in &tree.levels {
        let (upper, lower) = boxes.split_at_mut(level.start);
        for_each(&mut lower[..level.len()], exec, |place, sums| {
            let cell = &tree.cells[level.start + place];
            if let Some(parent) = cell.parent.filter(|_| cell.has_proxies()) {
                let grid = tree.grid(&tree.cells[parent]);
                grid.interpolate_to(upper[parent], &tree.grid(cell), sums);
            }
        })?;
    }
    store(tree, &boxes, &mut channels);

    let coordinates = columns::<T>(points, tree.space.dimensions);
    let mut tasks = host::with_capacity(tree.leaves.len())?;
    tasks.extend(tree.leaves.iter().map(|&leaf| {
        let len = tree.cells[leaf].items.len();
        (leaf, channels.iter_mut().map(|column| take(column, len)).collect::<Vec<_>>())
    }));
    for_each(&mut tasks, exec, |_, &mut (leaf, ref mut channels)| {
        let Cell { items, parent, .. } = &tree.cells[leaf];
        let mut around = [leaf].into_iter().chain(*parent);
        let Some(giver) = around.find(|&cell| tree.cells[cell].has_proxies()) else { return };
        let grid = tree.grid(&tree.cells[giver]);
        let mut basis = grid.basis();
        for (place, item) in items.clone().enumerate() {
            grid.evaluate(position(&coordinates, item), &mut basis);
            for (column, values) in channels.iter_mut().zip(boxes[giver].chunks_exact(grid.len())) {
                column[place] = T::of(column[place].into() + basis.interpolate(values));
            }
        }
    })?;
    Ok(tails)
}

/// Runs `work` on each box, with its place, on all threads.
fn for_each<B: Send>(
    boxes: &mut [B],
    exec: Executor,
    work: impl Fn(usize, &mut B) + Sync,
) -> Result<()> {
    for (first, boxes) in (0..).step_by(BOXES_TO_A_POLL).zip(boxes.chunks_mut(BOXES_TO_A_POLL)) {
        exec.poll()?;
        let each = boxes.par_iter_mut().enumerate();
        pool::install(|| each.for_each(|(place, one)| work(first + place, one)));
    }
    Ok(())
}

/// Each target's tail, by index.
fn tails(grown: &Grown<Tree>, boxes: &[&mut [f64]], scales: &[f64]) -> Result<Storage> {
    let tree = &grown.tree;
    let mut squares = collect_parallel(tree.cells.par_iter().zip(boxes).map(|(cell, values)| {
        if !cell.has_proxies() {
            return 0.0;
        }
        let grid = tree.grid(cell);
        let channels = values.chunks_exact(grid.len()).zip(scales);
        channels.map(|(values, &scale)| grid.tail(values, scale)).sum()
    }))?;
    let mut tails = allocate::<f32>(tree.items())?;
    let (by_index, order) = (column_mut::<f32>(&mut tails), column::<u32>(&grown.order));
    for (number, cell) in tree.cells.iter().enumerate() {
        squares[number] += cell.parent.map_or(0.0, |parent| squares[parent]);
        if cell.is_leaf() {
            let tail = f64::sqrt(squares[number]) as f32;
            order[cell.items.clone()].iter().for_each(|&index| by_index[index as usize] = tail);
        }
    }
    Ok(tails)
}

/// The values of every box's grid, which lie in `all`. They stay `f64` from level to level, so that the
/// depth of the tree adds no error.
fn zeroed_boxes<'a>(
    tree: &Tree,
    channels: usize,
    all: &'a mut Vec<f64>,
) -> Result<Vec<&'a mut [f64]>> {
    *all = host::zeroed(tree.proxies().saturating_mul(channels))?;
    let (mut rest, mut boxes) = (&mut all[..], host::with_capacity(tree.cells.len())?);
    boxes.extend(tree.cells.iter().map(|cell| take(&mut rest, cell.proxies.len() * channels)));
    Ok(boxes)
}

fn load<T: Copy + Into<f64>>(tree: &Tree, boxes: &mut [&mut [f64]], columns: &[&mut [T]]) {
    for (cell, values) in tree.cells.iter().zip(boxes) {
        let numbers = columns.iter().flat_map(|column| &column[cell.proxies.clone()]);
        values.iter_mut().zip(numbers).for_each(|(value, &number)| *value = number.into());
    }
}

fn store<T: Real>(tree: &Tree, boxes: &[&mut [f64]], columns: &mut [&mut [T]]) {
    for (cell, values) in tree.cells.iter().zip(boxes) {
        let numbers = columns.iter_mut().flat_map(|column| &mut column[cell.proxies.clone()]);
        numbers.zip(values.iter()).for_each(|(number, &value)| *number = T::of(value));
    }
}
