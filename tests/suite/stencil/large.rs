//! Grids that only a real GPU steps in good time: of many tiles, and of more than 2^32 cells.

use std::array;

use tilefuse::__testing::ScheduleOverride;
use tilefuse::prelude::*;

use super::kernels::stir;
use super::reference::{self, Walls, cells};
use super::trial::{assert_same, stencils, wishing};
use crate::support::{gpus, is_real};

stencils! {
    fn bytes1(w: Window<u8, 1>) -> u8 {
        (stir(stir(w[[-1]] as u32, w[[0]] as u32), w[[1]] as u32) >> 24) as u8
    }

    fn bytes2(w: Window<u8, 2>) -> u8 {
        let state = stir(stir(w[[-1, 0]] as u32, w[[1, 0]] as u32), w[[0, -1]] as u32);
        (stir(state, w[[0, 1]] as u32) >> 24) as u8
    }

    fn bytes3(w: Window<u8, 3>) -> u8 {
        let state = stir(stir(w[[-1, 0, 0]] as u32, w[[1, 0, 1]] as u32), w[[0, -1, -1]] as u32);
        (stir(state, w[[0, 1, 0]] as u32) >> 24) as u8
    }
}

#[elementwise]
fn byte([index]: [usize; 1]) -> u8 {
    (stir(stir(7, index as u32), (index >> 32) as u32) >> 24) as u8
}

#[elementwise]
fn copied(byte: u8) -> u8 {
    byte
}

#[elementwise]
fn differs(a: u8, b: u8) -> u64 {
    u64::from(a != b)
}

const STEPS: usize = 5;

/// Steps a periodic grid. The cells around its far corner, which are all its corners, must match
/// the plain loop, and every schedule must agree on every cell.
fn check<const D: usize>(
    shape: [usize; D],
    rule: impl Fn(reference::Window<u8, D>) -> u8,
    call: impl Fn(&mut Array<u8>, Option<ScheduleOverride>),
) {
    // No reach is over 1, so the middle of the register tile does not feel the register tile's own walls.
    let (register_tile, walls): (_, Walls<u8, D>) =
        ([4 * STEPS; D], [(Boundary::Clamp, Boundary::Clamp); D]);
    let index = |cell: [usize; D]| {
        let at: [_; D] =
            array::from_fn(|axis| (cell[axis] + 2 * STEPS * (shape[axis] - 1)) % shape[axis]);
        at.iter().zip(shape).fold(0, |index, (at, extent)| index * extent + at)
    };
    let start = cells(register_tile).map(|cell| byte([index(cell)])).collect();
    let end = (0..STEPS)
        .fold(start, |items, step| reference::step(register_tile, walls, items, step, &rule));
    let is_middle = |cell: &[usize; D]| cell.iter().all(|at| (STEPS..3 * STEPS).contains(at));
    let middle = cells(register_tile).zip(end).filter(|(cell, _)| is_middle(cell));
    let (places, expected): (Vec<_>, Vec<_>) = middle.map(|(cell, end)| (index(cell), end)).unzip();

    for device in gpus().into_iter().filter(is_real) {
        let [single, others @ ..] =
            [Some(ScheduleOverride::Single), Some(ScheduleOverride::Stream(2)), None].map(
                |forced| {
                    let grid =
                        byte::over(indices([shape.iter().product()]).on(&device)).apply().unwrap();
                    let mut grid = grid.reshape(shape).unwrap();
                    call(&mut grid, forced);
                    let found = copied::over(grid.gather(&device.upload(&places).unwrap()))
                        .apply()
                        .unwrap();
                    assert_same(
                        [2 * STEPS; D],
                        &found.to_vec().unwrap(),
                        &expected,
                        (shape, forced),
                    );
                    grid
                },
            );
        for other in others {
            assert_eq!(
                differs::over(&single, &other).sum().unwrap().item().unwrap(),
                0,
                "{shape:?}"
            );
        }
    }
}

/// One test, so that only one of these grids takes up memory at a time.
#[test]
fn the_far_corner_of_a_vast_grid_is_right() {
    check([(1 << 32) + 1001], plain::bytes1, |grid, forced| {
        wishing!(forced, bytes1::over(grid).boundary(Boundary::Periodic)).steps(STEPS).unwrap();
    });
    for shape in [[65_539, 65_541], [10_000_019, 3], [3, 10_000_019], [2, (1 << 31) + 5]] {
        check(shape, plain::bytes2, |grid, forced| {
            wishing!(forced, bytes2::over(grid).boundary(Boundary::Periodic)).steps(STEPS).unwrap();
        });
    }
    for shape in [[1627, 1626, 1625], [3001, 3003, 1], [1, 3001, 3003], [3001, 1, 3003]] {
        check(shape, plain::bytes3, |grid, forced| {
            wishing!(forced, bytes3::over(grid).boundary(Boundary::Periodic)).steps(STEPS).unwrap();
        });
    }
}
