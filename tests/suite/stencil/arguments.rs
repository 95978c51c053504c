//! Several fields, further windows, per-cell arrays and views, and what a window knows of its place.

use tilefuse::__testing::ScheduleOverride::{Single, Stream};
use tilefuse::prelude::Boundary::{Clamp, Fixed, MirrorAtCell, MirrorAtFace, Periodic, Value};
use tilefuse::prelude::*;

use super::kernels::stir;
use super::reference::{Padded, cells};
use super::trial::{Trial, assert_same, devices, noise, stencils, take};
use super::{LINES, PLANES, VOLUMES};

#[derive(Clone, Copy, Debug, PartialEq, Element)]
pub struct Mixed {
    small: u8,
    large: u64,
    flag: bool,
    unread: i16,
    kept: u32,
}

fn mixed(bits: u32) -> Mixed {
    let large = u64::from(bits).wrapping_mul(0x1234_5678_9abc_def1);
    Mixed { small: bits as u8, large, flag: bits & 256 != 0, unread: bits as i16, kept: !bits }
}

type Wide = [u32; 40];

stencils! {
    fn fields(w: Window<Mixed, 2>) -> Mixed {
        let own = w[[0, 0]];
        let state = stir(u32::from(w[[0, -2]].small), u32::from(w[[1, 1]].small));
        let state = stir(stir(state, (w[[-1, 0]].large >> 32) as u32), w[[0, 1]].kept);
        let state = if w[[1, 0]].flag { stir(state, 3) } else { state };
        Mixed {
            small: (state >> 8) as u8,
            large: own.large.rotate_left(9) ^ u64::from(state),
            flag: state >> 31 == 1,
            unread: (state >> 16) as i16,
            kept: own.kept,
        }
    }

    fn wide(w: Window<Wide, 1>) -> Wide {
        let (left, right) = (w[[-1]], w[[1]]);
        let mut next = w[[0]];
        for k in 0..40 {
            next[k] = stir(stir(next[k], left[(k + 1) % 40]), right[39 - k]);
        }
        next
    }

    fn coupled(weight: u16, w: Window<u32, 2>, other: Window<u8, 2>, salt: u32, table: &[u32]) -> u32 {
        let state = stir(stir(stir(salt, w[[-1, 0]]), w[[0, 1]]), w[[1, -1]]);
        let state = stir(stir(state, u32::from(other[[2, 0]])), u32::from(other[[-1, -2]]));
        stir(stir(state, u32::from(weight)), table[state as usize % 4])
    }

    fn placed(w: Window<u32, 3>) -> u32 {
        let ([i, j, k], [depth, height, width]) = (w.cell(), w.shape());
        let mut state = stir(w[[0, 0, 0]], w.step() as u32);
        for number in [i, j, k, depth, height, width] {
            state = stir(state, number as u32);
        }
        for offset in [[-1, 0, 0], [0, 1, 0], [0, 0, -1], [1, -1, 1]] {
            state = stir(stir(state, w.get(offset).unwrap_or(77)), w[offset]);
        }
        state
    }

    /// Its loop would not end on a cell of zeros, which no real cell is.
    fn searching(w: Window<u32, 1>) -> u32 {
        let (mut bits, mut state) = (w[[1]], w[[-1]]);
        while bits & 1 << 31 == 0 {
            (bits, state) = (bits << 1, stir(state, bits));
        }
        stir(state, w[[0]]) | 1
    }

    fn spread(w: Window<u32, 2>, extra: u32) -> (u8, u64) {
        let state = stir(stir(stir(extra, w[[-1, 1]]), w[[2, 0]]), w[[0, -1]]);
        ((state >> 24) as u8, u64::from(state) << 20)
    }
}

#[test]
fn fields_of_different_sizes_and_footprints() {
    let walls = [(Value(mixed(0x1234_5678)), MirrorAtFace), (Fixed(2), Value(mixed(0x8765_4321)))];
    let trial = Trial { walls, grids: PLANES, emulated: &[Single, Stream(2)] };
    trial.check(mixed, plain::fields, |grid, run| take!(run, fields::over(grid)));
}

#[test]
fn a_wide_element() {
    let start = |bits| std::array::from_fn(|k| stir(bits, k as u32));
    let trial = Trial { walls: [(Clamp, Value(start(1)))], grids: &LINES[..8], emulated: &[] };
    trial.check(start, plain::wide, |grid, run| take!(run, wide::over(grid)));
}

#[test]
fn further_windows_per_cell_views_values_and_tables() {
    const TABLE: [u32; 4] = [3, 1, 4, 15];
    let walls = [(MirrorAtCell, Value(6)), (Periodic, Periodic)];
    let other = |[i, j]: [usize; 2]| noise([j, i]) as u8;
    let weight = |[i, j]: [usize; 2]| noise([i, j, 1]) as u16;
    for grids in PLANES.chunks(1) {
        let shape @ [height, width] = grids[0].0;
        let padded = Padded::further(shape, walls, cells(shape).map(other).collect());
        Trial { walls, grids, emulated: &[Single] }.check(
            |bits| bits,
            |w| {
                let [i, j] = w.cell();
                plain::coupled(weight([i + 1, j + 2]), w, padded.window([i, j], 0), 9, &TABLE)
            },
            |grid, run| {
                let device = grid.device().clone();
                let weights = device.from_fn([height + 1, width + 3], weight).unwrap();
                let (others, table) =
                    (device.from_fn(shape, other).unwrap(), device.upload(&TABLE).unwrap());
                let weights = weights.slice((1.., 2..width + 2));
                take!(run, coupled::over(weights, grid, &others, 9, &table))
            },
        );
    }
}

#[test]
fn a_window_knows_its_cell_shape_step_and_walls() {
    let walls = [(Periodic, Periodic), (MirrorAtFace, Clamp), (Periodic, Periodic)];
    let trial = Trial { walls, grids: VOLUMES, emulated: &[Single, Stream(2)] };
    trial.check(|bits| bits, plain::placed, |grid, run| take!(run, placed::over(grid)));
}

#[test]
fn a_loop_of_unknown_length_runs_only_on_real_cells() {
    let trial = Trial { walls: [(Fixed(1), Clamp)], grids: LINES, emulated: &[Single] };
    trial.check(|bits| bits | 1, plain::searching, |grid, run| take!(run, searching::over(grid)));
}

#[test]
fn apply_gives_another_type_and_leaves_its_input() {
    let walls = [(MirrorAtCell, Value(4)), (Periodic, Periodic)];
    for device in devices() {
        for &(shape, _) in PLANES {
            let items: Vec<_> = cells(shape).map(noise).collect();
            let grid = device.from_fn(shape, noise).unwrap();
            let found = spread::over(&grid, &grid).boundary(walls).apply().unwrap();
            let padded = Padded::new(shape, walls, items.clone());
            let expected: Vec<_> = cells(shape)
                .map(|cell| plain::spread(padded.window(cell, 0), noise(cell)))
                .collect();
            assert_eq!(found.shape(), shape);
            assert_same(shape, &found.to_vec().unwrap(), &expected, &device);
            assert_same(shape, &grid.to_vec().unwrap(), &items, &device);
        }
    }
}
