//! Every rank, footprint and boundary, on grids from one cell to several tiles.

use tilefuse::__testing::ScheduleOverride::Single;
use tilefuse::prelude::Boundary::{Clamp, Fixed, MirrorAtCell, MirrorAtFace, Periodic, Value};

use super::kernels::{self, plain};
use super::trial::{Trial, take};
use super::{LINES, PLANES, VOLUMES};

/// A test for each row: the stencil, its grids, its walls, and the schedules to emulate.
macro_rules! trials {
    ($($name:ident: $kernel:ident, $grids:expr, $walls:expr, $emulated:expr;)*) => {$(
        #[test]
        fn $name() {
            let trial = Trial { walls: $walls, grids: $grids, emulated: &$emulated };
            trial.check(|bits| bits, plain::$kernel, |grid, run| take!(run, kernels::$kernel::over(grid)));
        }
    )*};
}

/// For stencils of many taps.
const SMALL_PLANES: &[([usize; 2], usize)] =
    &[([1, 1], 2), ([3, 2], 3), ([7, 19], 4), ([37, 150], 2)];
const SMALL_VOLUMES: &[([usize; 3], usize)] =
    &[([1, 1, 1], 2), ([2, 3, 2], 3), ([7, 5, 9], 4), ([14, 37, 70], 3)];

trials! {
    a_periodic_line: line, LINES, [(Periodic, Periodic)], [Single];
    a_line_with_fixed_ends: line, LINES, [(Fixed(1), Fixed(3))], [];
    a_line_with_values: line, LINES, [(Value(7), Value(8))], [];
    a_long_reach_between_mirrors: long_line, LINES, [(MirrorAtFace, MirrorAtCell)], [Single];
    a_long_reach_reflected_onto_a_value: long_line, LINES, [(MirrorAtCell, Value(7))], [];
    a_long_reach_reflected_onto_fixed_cells: long_line, LINES, [(MirrorAtFace, Fixed(5))], [];
    a_long_reach_around_a_ring: long_line, LINES, [(Periodic, Periodic)], [];

    a_fixed_star: star2, PLANES, [(Fixed(1), Fixed(1)); 2], [Single];
    a_star_in_a_channel: star2, PLANES, [(Clamp, Clamp), (Periodic, Periodic)], [];
    a_periodic_box: box2, PLANES, [(Periodic, Periodic); 2], [];
    a_box_with_four_values: box2, PLANES, [(Value(1), Value(2)), (Value(3), Value(4))], [Single];
    a_box_with_four_kinds_of_wall: box2, PLANES, [(MirrorAtCell, Fixed(2)), (Value(3), Clamp)], [];
    a_lopsided_reach_between_mirrors:
        lopsided2, PLANES, [(MirrorAtFace, MirrorAtCell), (MirrorAtCell, MirrorAtFace)], [];
    a_lopsided_reach_with_mixed_walls:
        lopsided2, PLANES, [(Periodic, Periodic), (MirrorAtFace, Value(5))], [Single];
    a_one_sided_reach: upwind2, PLANES, [(Fixed(2), Fixed(0)), (Clamp, MirrorAtCell)], [];
    a_star_of_radius_eight: wide_star2, SMALL_PLANES, [(Clamp, MirrorAtCell), (Fixed(8), Value(1))], [];
    a_box_of_radius_eight:
        wide_box2, SMALL_PLANES, [(MirrorAtCell, Value(2)), (Periodic, Periodic)], [Single];

    a_fixed_star_in_space: star3, VOLUMES, [(Fixed(1), Fixed(1)); 3], [Single];
    a_periodic_star_in_space: star3, VOLUMES, [(Periodic, Periodic); 3], [];
    a_box_with_six_values:
        box3, SMALL_VOLUMES, [(Value(1), Value(2)), (Value(3), Value(4)), (Value(5), Value(6))], [];
    a_box_with_every_wall:
        box3, SMALL_VOLUMES, [(Clamp, Value(2)), (Periodic, Periodic), (MirrorAtCell, Fixed(1))], [Single];
    a_lopsided_reach_in_space:
        lopsided3, VOLUMES, [(Periodic, Periodic), (MirrorAtCell, Value(9)), (Clamp, MirrorAtFace)], [];
    a_wide_box_in_space:
        wide_box3, &SMALL_VOLUMES[..3], [(MirrorAtFace, Value(1)), (Value(2), Fixed(4)), (Periodic, Periodic)], [Single];
    a_wide_star_in_space:
        wide_star3, SMALL_VOLUMES, [(MirrorAtFace, Clamp), (Fixed(4), MirrorAtCell), (Periodic, Periodic)], [];
}
