//! Stencils, time loops and their gradients.

use std::mem;

use tilefuse::prelude::*;

use super::{Table, random};
use crate::Result;

#[stencil]
fn heat(u: Window<f32, 2>) -> f32 {
    u[[0, 0]] + 0.2 * (u[[-1, 0]] + u[[1, 0]] + u[[0, -1]] + u[[0, 1]] - 4.0 * u[[0, 0]])
}

#[stencil]
fn heated(u: Window<f32, 2>, at: [usize; 2]) -> f32 {
    heat(u) + if u.cell() == at { 1.0 } else { 0.0 }
}

#[stencil]
fn heat3(u: Window<f32, 3>) -> f32 {
    let sides = u[[-1, 0, 0]] + u[[1, 0, 0]] + u[[0, -1, 0]] + u[[0, 1, 0]];
    0.4 * u[[0, 0, 0]] + 0.1 * (sides + u[[0, 0, -1]] + u[[0, 0, 1]])
}

#[elementwise]
fn react(u: f32) -> f32 {
    u + 0.01 * u * (1.0 - u)
}

/// One step of all but the outermost cells. It takes whole rows as slices, so that the compiler vectorises it.
fn plain_step(side: usize, grid: &mut Vec<f32>, next: &mut Vec<f32>) {
    for i in 1..side - 1 {
        let row = |i: usize| &grid[i * side..][..side];
        let (above, own, below, next) =
            (row(i - 1), row(i), row(i + 1), &mut next[i * side..][..side]);
        for j in 1..side - 1 {
            next[j] = own[j] + 0.2 * (above[j] + below[j] + own[j - 1] + own[j + 1] - 4.0 * own[j]);
        }
    }
    mem::swap(grid, next);
}

pub(super) fn rows(table: &Table) -> Result<()> {
    let walls = Boundary::Fixed(1);
    for side in [128, 4096] {
        let (name, len, shape) = (|what: &str| format!("{what}, {side}^2"), side * side, [side; 2]);
        let cells = random(len);
        let (start, next) = (|| (cells.clone(), &shape[..]), &mut cells.clone());
        for (what, steps) in [("one heat step", 1), ("24 heat steps", 24)] {
            table.row(
                (&name(what), len * steps),
                start(),
                &mut |u| heat::over(u).boundary(walls).steps(steps),
                &mut |u| (0..steps).for_each(|_| plain_step(side, u, next)),
            )?;
        }
        table.row(
            (&name("heat by apply"), len),
            start(),
            &mut |u| heat::over(&*u).boundary(walls).apply().map(|new| *u = new),
            &mut |u| plain_step(side, u, next),
        )?;
        table.row(
            (&name("24 steps with a point source"), len * 24),
            start(),
            &mut |u| heated::over(u, [5, 7]).boundary(walls).steps(24),
            &mut |u| {
                for _ in 0..24 {
                    plain_step(side, u, next);
                    u[5 * side + 7] += 1.0;
                }
            },
        )?;
        let cells = cells.iter().enumerate().map(|(k, &u)| {
            if [k / side, k % side].iter().all(|at| (1..side - 1).contains(at)) { u } else { 0.0 }
        });
        let (cells, next) = (cells.collect::<Vec<_>>(), &mut vec![0.0; len]);
        table.row(
            (&name("repeat of heat and a reaction"), len * 24),
            (cells.clone(), &shape),
            &mut |u| {
                let step = |u: &mut Array<f32>, _: &_| {
                    heat::over(&mut *u).boundary(walls).steps(1)?;
                    react::over(u).update()
                };
                repeat(u, step).steps(24)
            },
            &mut |u| {
                for _ in 0..24 {
                    plain_step(side, u, next);
                    u.iter_mut().for_each(|u| *u = react(*u));
                }
            },
        )?;
        // The step is symmetric, so the adjoint of the inner cells is another.
        let grid = table.device.upload(&cells)?.reshape(shape)?;
        table.row(
            (&name("the adjoint of a heat step"), len),
            (cells, &shape),
            &mut |w| {
                heat::over(&grid).boundary(walls).grad_argument(0, &*w).map(drop::<Array<f32>>)
            },
            &mut |w| {
                plain_step(side, w, next);
                mem::swap(w, next);
            },
        )?;
    }
    for side in [32, 256] {
        let cells = random(side * side * side);
        let mut next = cells.clone();
        table.row(
            (&format!("one heat step, {side}^3"), cells.len()),
            (cells, &[side; 3]),
            &mut |u| heat3::over(u).boundary(walls).steps(1),
            &mut |u| {
                for (i, j) in (1..side - 1).flat_map(|i| (1..side - 1).map(move |j| (i, j))) {
                    let row = |i: usize, j: usize| &u[(i * side + j) * side..][..side];
                    let [a, b, c, d, own] =
                        [row(i - 1, j), row(i + 1, j), row(i, j - 1), row(i, j + 1), row(i, j)];
                    let next = &mut next[(i * side + j) * side..][..side];
                    for k in 1..side - 1 {
                        next[k] = 0.4 * own[k]
                            + 0.1 * (a[k] + b[k] + c[k] + d[k] + own[k - 1] + own[k + 1]);
                    }
                }
                mem::swap(u, &mut next);
            },
        )?;
    }
    Ok(())
}
