//! Every use of shared memory, on grids small enough for compute-sanitizer's racecheck.

use tilefuse::__testing::ScheduleOverride::{self, Resident, Stream};
use tilefuse::__testing::{stencil_schedule, with_schedule};
use tilefuse::prelude::*;

use super::kernels::{box2, box3, line, star3};
use super::trial::{devices, noise};
use crate::support::is_real;

/// A test for each row: the stencil, a shape, and a schedule whose bits must be those of single steps.
macro_rules! cases {
    ($($name:ident: $kernel:ident, $shape:expr, $forced:expr;)*) => {$(
        #[test]
        fn $name() {
            // The emulators meet each of these among the larger trials.
            for device in devices().into_iter().filter(is_real) {
                let [single, fused] = [ScheduleOverride::Single, $forced].map(|forced| {
                    let mut grid = device.from_fn($shape, noise).unwrap();
                    let call = with_schedule($kernel::over(&mut grid).boundary(Boundary::MirrorAtCell), forced);
                    assert_eq!(stencil_schedule(&call, 5).unwrap(), forced);
                    call.steps(5).unwrap();
                    grid.to_vec().unwrap()
                });
                assert_eq!(single, fused);
            }
        }
    )*};
}

cases! {
    a_streamed_line: line, [301], Stream(3);
    a_streamed_plane: box2, [12, 131], Stream(3);
    a_streamed_star_with_aligned_rows: star3, [7, 16, 48], Stream(4);
    a_streamed_box_with_unaligned_rows: box3, [6, 18, 31], Stream(2);
    a_resident_line: line, [9001], Resident(2);
    a_resident_plane: box2, [70, 131], Resident(2);
    a_resident_volume: box3, [13, 18, 31], Resident(2);
}
