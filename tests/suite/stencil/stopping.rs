//! Runs that end early: by a trap, or by the progress callback.

use std::ops::ControlFlow;

use tilefuse::__testing::ScheduleOverride::{self, Single};
use tilefuse::ErrorKind;
use tilefuse::prelude::*;

use super::reference::cells;
use super::trial::{assert_same, schedules, wishing};
use crate::support::is_real;

const EMULATED: &[ScheduleOverride] =
    &[Single, ScheduleOverride::Stream(3), ScheduleOverride::Resident(3)];

const FUSE_LINE: u32 = line!() + 4;
/// Counts down, and fails on a zero, which is also what a halo or padding would most likely hold.
#[stencil]
fn fuse(w: Window<u32, 2>) -> u32 {
    assert!(w[[0, 0]] > 0, "the fuse has burnt down");
    w[[0, 0]] - 1 + (w[[-1, 1]] & w[[1, -1]] & 1 << 31)
}

const SHAPE: [usize; 2] = [50, 300];
const WALLS: [(Boundary<u32>, Boundary<u32>); 2] =
    [(Boundary::Fixed(1), Boundary::Value(0)), (Boundary::Value(0), Boundary::Fixed(2))];

#[test]
fn a_trap_names_the_lowest_step_and_then_the_lowest_cell() {
    for (device, forced) in schedules(EMULATED) {
        let length = |cell: [usize; 2]| match cell {
            [1, 0] => 5,
            [20, 290] | [21, 3] | [49, 297] => 4,
            _ => 100,
        };
        let mut grid = device.from_fn(SHAPE, length).unwrap();
        let call = fuse::over(&mut grid).boundary(WALLS).starting_at(10);
        let error = wishing!(forced, call).steps(9).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Trap);
        let place = format!("stopping.rs:{FUSE_LINE}, first for cell [20, 290] in step 14");
        assert!(error.to_string().contains(&place), "{error} on {device:?} with {forced:?}");
        assert!(error.to_string().contains("burnt down"), "{error}");
    }
}

#[test]
fn a_trap_leaves_the_grid_as_it_was_before_the_failing_step() {
    for (device, forced) in schedules(EMULATED) {
        // They fall at each place in a pass, after odd and even numbers of passes, and past a check.
        let cases =
            [(0, "steps"), (4, "steps"), (6, "steps"), (8, "record"), (23, "until"), (26, "until")];
        // An emulator builds a kernel for each method.
        let is_tried = |case: &(u32, &str)| case.1 != "record" || is_real(&device);
        for (lasts, method) in cases.into_iter().filter(is_tried) {
            let start =
                |cell: [usize; 2]| if cell == [7, 150] { lasts } else { 100 + cell[1] as u32 };
            let mut grid = device.from_fn([12, SHAPE[1]], start).unwrap();
            let call = wishing!(forced, fuse::over(&mut grid).boundary(WALLS).starting_at(10));
            let outcome = match method {
                "steps" => call.steps(14),
                "until" => call.until(0.5, 60).map(drop),
                _ => call.record(14, &[[3, 3]]).map(drop),
            };
            let error = outcome.unwrap_err().to_string();
            assert!(error.ends_with(&format!("before step {}", 10 + lasts)), "{error}");
            let is_free = |[i, j]: [usize; 2]| i > 0 && j < SHAPE[1] - 2;
            let left = |cell| start(cell) - if is_free(cell) { lasts } else { 0 };
            let expected: Vec<_> = cells([12, SHAPE[1]]).map(left).collect();
            let context = (&device, forced, method, lasts);
            assert_same([12, SHAPE[1]], &grid.to_vec().unwrap(), &expected, context);
        }
    }
}

#[test]
fn halos_fixed_cells_and_steps_past_the_last_never_trap() {
    for (device, forced) in schedules(EMULATED) {
        let length = |[i, j]: [usize; 2]| if i == 0 || j >= SHAPE[1] - 2 { 0 } else { 7 };
        let mut grid = device.from_fn(SHAPE, length).unwrap();
        wishing!(forced, fuse::over(&mut grid).boundary(WALLS)).steps(7).unwrap();
        assert!(grid.to_vec().unwrap().iter().all(|&left| left == 0), "{device:?} {forced:?}");
    }
}

#[test]
fn a_cancelled_run_stops_on_the_whole_step_that_it_names() {
    const STEPS: u32 = 1 << 30;
    // An emulator would take minutes over what a GPU does in the first slice.
    for (device, forced) in schedules(&[]).into_iter().filter(|(device, _)| is_real(device)) {
        let mut grid = device.filled(SHAPE, STEPS).unwrap();
        let call = fuse::over(&mut grid).boundary(WALLS).progress(|_| ControlFlow::Break(()));
        let error = wishing!(forced, call).steps(STEPS as usize).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Cancelled);

        let left = grid.to_vec().unwrap();
        let taken = STEPS - left[SHAPE[1]];
        let is_free = |index: usize| index >= SHAPE[1] && index % SHAPE[1] < SHAPE[1] - 2;
        let expected = |index| if is_free(index) { STEPS - taken } else { STEPS };
        assert!(taken > 0 && left.iter().enumerate().all(|(index, &left)| left == expected(index)));
        let message = error.to_string();
        let mut numbers = message.split(|letter: char| !letter.is_ascii_digit());
        assert!(numbers.any(|number| number == taken.to_string()), "{error}, after {taken}");
    }
}
