//! What is particular to grids that stay on the chip: seams between tiles, and one long launch.

use tilefuse::__testing::ScheduleOverride::{self, Resident, Single};
use tilefuse::__testing::{statistics, stencil_schedule, with_schedule};
use tilefuse::ErrorKind;
use tilefuse::prelude::Boundary::{Clamp, Fixed, MirrorAtCell, MirrorAtFace, Periodic, Value};
use tilefuse::prelude::*;

use super::kernels::{self, stir};
use super::reference::{self, cells};
use super::trial::{Trial, assert_same, noise, take};
use crate::support::{compile_or_skip, emulator, emulators, gpus};

/// Runs a kernel of `kernels` against its plain function.
macro_rules! check {
    ($kernel:ident, $walls:expr, $grids:expr, $depth:expr) => {
        Trial { walls: $walls, grids: $grids, emulated: &[Resident($depth)] }.check(
            |bits| bits,
            kernels::plain::$kernel,
            |grid, run| take!(run, kernels::$kernel::over(grid)),
        )
    };
}

#[test]
fn lines_meet_every_wall_across_seams() {
    let grids = &[([1], 3), ([5], 4), ([61], 7), ([1001], 8), ([20_003], 5)];
    check!(long_line, [(Periodic, Periodic)], grids, 3);
    check!(long_line, [(MirrorAtCell, Value(7))], grids, 2);
}

#[test]
fn planes_meet_every_wall_across_seams() {
    let grids =
        &[([1, 1], 3), ([2, 3], 4), ([3, 201], 7), ([150, 2], 5), ([37, 41], 8), ([99, 130], 5)];
    check!(lopsided2, [(Periodic, Periodic); 2], grids, 2);
    check!(lopsided2, [(Value(3), MirrorAtFace), (MirrorAtCell, Value(4))], grids, 2);
    check!(upwind2, [(MirrorAtCell, Clamp), (Periodic, Periodic)], grids, 3);
    check!(box2, [(Fixed(1), MirrorAtFace), (Fixed(2), Fixed(1))], grids, 3);
}

#[test]
fn volumes_meet_every_wall_across_seams() {
    let grids =
        &[([1, 1, 1], 3), ([2, 3, 1], 4), ([5, 40, 3], 5), ([13, 15, 17], 5), ([22, 20, 23], 3)];
    check!(box3, [(Periodic, Periodic), (Value(1), Clamp), (Fixed(1), Value(2))], grids, 2);
    check!(
        lopsided3,
        [(MirrorAtFace, MirrorAtCell), (Periodic, Periodic), (Periodic, Periodic)],
        grids,
        1
    );
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
struct Mixed {
    is_odd: bool,
    wide: u64,
    narrow: u8,
    own: u32,
}

#[stencil]
fn mixed(w: Window<Mixed, 2>, beside: Window<u16, 2>, here: u32) -> Mixed {
    let [i, j] = w.cell();
    let mut state = stir(stir(w[[0, 0]].own, here), (1000 * i + j + 77 * w.step()) as u32);
    state = stir(stir(state, w[[-1, 1]].narrow as u32), (w[[0, -2]].wide >> 20) as u32);
    state = stir(stir(state, beside[[1, -1]] as u32), beside[[-2, 0]] as u32);
    state = stir(state, w[[1, 0]].is_odd as u32);
    let wide = (state as u64) << 25 ^ w[[1, 1]].wide;
    Mixed { is_odd: state >> 9 & 1 == 1, wide, narrow: (state >> 11) as u8, own: state }
}

#[test]
fn fields_of_every_width_give_the_bits_of_single_steps() {
    let make = |bits: u32| Mixed {
        is_odd: bits & 8 == 0,
        wide: u64::from(bits) << 9,
        narrow: bits as u8,
        own: !bits,
    };
    let walls = [(Value(make(5)), MirrorAtCell), (Periodic, Periodic)];
    for device in gpus() {
        for shape in [[2, 3], [45, 51]] {
            let beside = device.from_fn(shape, |cell| (noise(cell) >> 7) as u16).unwrap();
            let here = device.from_fn(shape, |[i, j]| noise([j, i])).unwrap();
            let [found, expected] = [Resident(2), Single].map(|forced| {
                let mut grid = device.from_fn(shape, |cell| make(noise(cell))).unwrap();
                let call = mixed::over(&mut grid, &beside, &here).boundary(walls).starting_at(9);
                let call = with_schedule(call, forced);
                assert_eq!(stencil_schedule(&call, 7).unwrap(), forced);
                call.steps(7).unwrap();
                grid.to_vec().unwrap()
            });
            assert_same(shape, &found, &expected, &device);
        }
    }
}

#[stencil]
fn heat(u: Window<f32, 2>, rate: f32) -> f32 {
    u[[0, 0]] + rate * (u[[-1, 0]] + u[[1, 0]] + u[[0, -1]] + u[[0, 1]] - 4.0 * u[[0, 0]])
}

#[test]
fn a_launch_stops_at_the_check_that_ends_the_run() {
    for device in gpus() {
        for (shape, tolerance, most) in
            [([1, 1], 1e-3, 50), ([23, 30], 1e-3, 999), ([23, 30], 0.0, 53)]
        {
            let run = |forced: ScheduleOverride| {
                let mut grid = device.from_fn(shape, |cell| (noise(cell) % 9) as f32).unwrap();
                let call = heat::over(&mut grid, 0.2).boundary(Clamp);
                let outcome = with_schedule(call, forced).until(tolerance, most).unwrap();
                assert_eq!(outcome.converged, tolerance > 0.0);
                (outcome.steps, outcome.change, grid.to_vec().unwrap())
            };
            assert!(run(Resident(5)) == run(Single), "{shape:?} on {device:?}");
        }
    }
}

#[test]
fn a_gpu_that_will_not_run_blocks_together_takes_passes() {
    let Some(device) = emulator::start_crowded() else { return };
    let run = |forced: ScheduleOverride| {
        let mut grid = device.from_fn([23, 30], |cell| (noise(cell) % 9) as f32).unwrap();
        let call = heat::over(&mut grid, 0.2).boundary(Clamp);
        let outcome = with_schedule(call, forced).until(1e-2, 999).unwrap();
        assert!(outcome.converged);
        (outcome.steps, grid.to_vec().unwrap())
    };
    assert!(run(Resident(5)) == run(Single));
}

#[test]
fn each_recorded_cell_is_written_by_its_owner() {
    let (shape, walls, steps) = ([70, 83], [(Periodic, Periodic), (Fixed(1), Clamp)], 7);
    let chosen: Vec<_> = cells(shape).step_by(3).chain([[69, 82], [0, 0]]).collect();
    let (mut items, mut expected) = (cells(shape).map(noise).collect::<Vec<_>>(), Vec::new());
    for step in 0..steps {
        items = reference::step(shape, walls, items, step, kernels::plain::box2);
        expected.extend(chosen.iter().map(|[i, j]| items[i * shape[1] + j]));
    }
    for device in gpus() {
        let mut grid = device.from_fn(shape, noise).unwrap();
        let call = with_schedule(kernels::box2::over(&mut grid).boundary(walls), Resident(3));
        let traces = call.record(steps, &chosen).unwrap().to_vec().unwrap();
        assert_same([steps, chosen.len()], &traces, &expected, &device);
    }
}

/// Stale cells soon hold 0, and would fail.
#[stencil]
fn countdown(w: Window<u32, 2>) -> u32 {
    let least = w[[0, 0]].min(w[[-1, 0]]).min(w[[1, 0]]).min(w[[0, -1]]).min(w[[0, 1]]);
    assert!(least > 0, "it ran out");
    least - 1
}

#[test]
fn only_real_cells_trap_and_the_launch_ends_soon_after() {
    for device in gpus() {
        let start = |cell| if cell == [30, 17] { 10 } else { 1000 };
        let mut grid = device.from_fn([40, 50], start).unwrap();
        with_schedule(countdown::over(&mut grid).boundary(Periodic), Resident(4))
            .steps(10)
            .unwrap();

        let mut grid = device.from_fn([40, 50], start).unwrap();
        let call = with_schedule(countdown::over(&mut grid).boundary(Periodic), Resident(4));
        let error = call.steps(1 << 30).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Trap);
        assert!(error.to_string().contains("cell [0, 16] in step 10"), "{error}");
    }
}

#[test]
fn new_sizes_and_step_counts_share_a_few_modules() {
    let Some(device) = emulators().pop() else { return };
    for (number, side) in (5..120).step_by(13).enumerate() {
        let mut grid = device.filled([side, side + 3], 1.0).unwrap();
        let call = heat::over(&mut grid, 0.2).boundary(Clamp);
        with_schedule(call, Resident(1 + number as u32 % 3)).steps(1 + number % 4).unwrap();
    }
    assert!(statistics(&device).modules <= 3);
}

#[test]
fn small_grids_stay_on_the_chip_and_spill_nothing() {
    for shape in [[33, 33], [300, 200], [1001, 1003], [1024, 1024]] {
        let mut grid = Device::cpu().filled(shape, 0.0).unwrap();
        let call = heat::over(&mut grid, 0.2).boundary(Fixed(1));
        let schedule = stencil_schedule(&call, 4800).unwrap();
        assert!(matches!(schedule, Resident(_)), "{shape:?}: {schedule:?}");
        let source = with_schedule(call, schedule).cuda_source().unwrap();
        let Some(compiled) = compile_or_skip("heat", &source, 90) else { return };
        assert!(compiled.entries.iter().all(|entry| entry.spill_bytes == 0), "{shape:?}");
    }
}
