//! What is particular to streaming: each depth, tiles far from any wall, and walls within a register tile's reach.

use tilefuse::__testing::ScheduleOverride::Stream;
use tilefuse::__testing::{stencil_schedule, with_schedule};
use tilefuse::prelude::Boundary::{Clamp, Fixed, MirrorAtCell, MirrorAtFace, Periodic, Value};

use super::kernels::{self, plain};
use super::large;
use super::reference::{self, Walls, Window, cells};
use super::trial::{Trial, assert_same, devices, noise, take};

const LONG_LINES: &[([usize; 1], usize)] = &[([70], 25), ([255], 24), ([258], 49), ([4096], 30)];
/// Narrower than a tile, just wider, and several tiles, each with rows that are aligned and not.
const WIDE_PLANES: &[([usize; 2], usize)] = &[
    ([9, 75], 13),
    ([40, 124], 12),
    ([33, 129], 25),
    ([31, 132], 7),
    ([150, 420], 26),
    ([131, 411], 24),
];
const THICK_VOLUMES: &[([usize; 3], usize)] =
    &[([9, 27, 30], 5), ([8, 16, 32], 4), ([25, 131, 180], 9), ([21, 129, 175], 4)];
/// For stencils of many taps.
const LESSER_VOLUMES: &[([usize; 3], usize)] =
    &[([9, 27, 30], 5), ([8, 16, 32], 4), ([12, 70, 132], 5), ([11, 67, 131], 4)];

macro_rules! trials {
    ($($name:ident: $kernel:ident, $grids:expr, $walls:expr, $depths:expr;)*) => {$(
        #[test]
        fn $name() {
            let trial = Trial { walls: $walls, grids: $grids, emulated: &$depths.map(Stream) };
            trial.check(|bits| bits, plain::$kernel, |grid, run| take!(run, kernels::$kernel::over(grid)));
        }
    )*};
}

trials! {
    a_deep_line: line, LONG_LINES, [(MirrorAtCell, Fixed(9))], [24];
    a_reach_of_two_register_tiles: long_line, LONG_LINES, [(MirrorAtFace, Clamp)], [3];
    a_deep_star: star2, WIDE_PLANES, [(Fixed(1), Fixed(7)), (Fixed(3), Fixed(1))], [12];
    a_deep_periodic_box: box2, WIDE_PLANES, [(Periodic, Periodic); 2], [6];
    a_box_between_values: box2, WIDE_PLANES, [(Value(1), Clamp), (Value(3), Value(4))], [4];
    a_lopsided_reach: lopsided2, WIDE_PLANES, [(MirrorAtFace, MirrorAtCell), (MirrorAtCell, Clamp)], [3];
    a_one_sided_reach: upwind2, WIDE_PLANES, [(MirrorAtCell, Fixed(0)), (Clamp, MirrorAtCell)], [8];
    a_wide_star: wide_star2, &WIDE_PLANES[..3], [(Clamp, MirrorAtCell), (MirrorAtFace, Value(1))], [2];
    a_deep_star_in_space: star3, THICK_VOLUMES, [(Fixed(1), Clamp), (Fixed(2), MirrorAtCell), (Value(4), Fixed(1))], [4];
    a_box_in_space: box3, LESSER_VOLUMES, [(Value(1), MirrorAtCell), (Value(3), Clamp), (MirrorAtCell, Value(6))], [2];
    a_lopsided_reach_in_periodic_space: lopsided3, LESSER_VOLUMES, [(Periodic, Periodic); 3], [2];
}

/// These wait for their turn in registers, as all cells do on GPUs before sm_80.
#[test]
fn cells_too_narrow_to_be_staged() {
    let walls = [(Fixed(1), Clamp), (Periodic, Periodic)];
    let trial = Trial { walls, grids: &WIDE_PLANES[..4], emulated: &[Stream(4)] };
    trial.check(
        |bits| bits as u8,
        large::plain::bytes2,
        |grid, run| take!(run, large::bytes2::over(grid)),
    );
    let walls = [(Clamp, Fixed(1)), (Periodic, Periodic), (Clamp, MirrorAtCell)];
    let trial = Trial { walls, grids: LESSER_VOLUMES, emulated: &[Stream(3)] };
    trial.check(
        |bits| bits as u8,
        large::plain::bytes3,
        |grid, run| take!(run, large::bytes3::over(grid)),
    );
}

/// Records every seventh cell, which meets every tile, thread and plane, and then only the last cell.
macro_rules! check_record {
    ($kernel:ident, $shape:expr, $walls:expr, $depth:expr) => {{
        let (shape, steps) = ($shape, 2 * $depth as usize + 1);
        let grids = history(shape, $walls, steps, plain::$kernel);
        let len = grids[0].len();
        for device in devices() {
            for chosen in [(0..len).step_by(7).collect(), vec![len / 2 + 61]] {
                let all: Vec<_> = cells(shape).collect();
                let receivers: Vec<_> = chosen.iter().map(|&index| all[index]).collect();
                let mut grid = device.from_fn(shape, noise).unwrap();
                let call = with_schedule(
                    kernels::$kernel::over(&mut grid).boundary($walls),
                    Stream($depth),
                );
                assert_eq!(stencil_schedule(&call, steps).unwrap(), Stream($depth));
                let found = call.record(steps, &receivers).unwrap().to_vec().unwrap();
                let expected: Vec<_> =
                    grids.iter().flat_map(|grid| chosen.iter().map(|&index| grid[index])).collect();
                assert_same([steps, chosen.len()], &found, &expected, &device);
            }
        }
    }};
}

/// The grid after each step.
fn history<const D: usize>(
    shape: [usize; D],
    walls: Walls<u32, D>,
    steps: usize,
    rule: impl Fn(Window<u32, D>) -> u32,
) -> Vec<Vec<u32>> {
    let step = |grid: &mut Vec<u32>, step| {
        *grid = reference::step(shape, walls, std::mem::take(grid), step, &rule);
        Some(grid.clone())
    };
    (0..steps).scan(cells(shape).map(noise).collect(), step).collect()
}

#[test]
fn receivers_in_every_tile_and_in_one() {
    check_record!(line, [1001], [(Periodic, Periodic)], 4);
    check_record!(star2, [90, 333], [(Periodic, Periodic), (Clamp, Clamp)], 3);
    check_record!(box3, [19, 45, 70], [(Clamp, Clamp); 3], 2);
}
