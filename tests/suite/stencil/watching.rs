//! `until` and `record`, which look at the grid between steps.

use std::collections::HashMap;
use std::f64::consts::PI;

use tilefuse::__testing::ScheduleOverride::{self, Single};
use tilefuse::prelude::*;

use super::kernels::{box2, plain};
use super::reference::{self, cells};
use super::trial::{assert_same, noise, schedules, wishing};

const EMULATED: &[ScheduleOverride] =
    &[Single, ScheduleOverride::Stream(3), ScheduleOverride::Resident(3)];

#[stencil]
fn jacobi(u: Window<f64, 2>, weight: f64) -> f64 {
    weight * (u[[-1, 0]] + u[[1, 0]] + u[[0, -1]] + u[[0, 1]])
}

/// The interior of the grid, and the mode on it.
const INTERIOR: [usize; 2] = [13, 150];
const MODE: [f64; 2] = [1.0, 3.0];

fn angle(axis: usize) -> f64 {
    MODE[axis] * PI / (INTERIOR[axis] + 1) as f64
}

fn mode(device: &Device) -> Array<f64> {
    let height = |[i, j]: [usize; 2]| (angle(0) * i as f64).sin() * (angle(1) * j as f64).sin();
    device.from_fn(INTERIOR.map(|extent| extent + 2), height).unwrap()
}

#[test]
fn a_jacobi_mode_decays_at_its_rate_and_stops_alike_under_every_schedule() {
    let rate = (angle(0).cos() + angle(1).cos()) / 2.0;
    let mut first_of_device = HashMap::new();
    for (device, forced) in schedules(EMULATED) {
        // The first ends by its tolerance, and the others at a limit that is no multiple of a depth.
        for (tolerance, most) in [(5e-3, 1000), (1e-9, 31), (1e-9, 1)] {
            let mut grid = mode(&device);
            let start = grid.to_vec().unwrap();
            let call = jacobi::over(&mut grid, 0.25).boundary(Boundary::Fixed(1));
            let outcome = wishing!(forced, call).until(tolerance, most).unwrap();
            let context = format!("{outcome:?} on {device:?} with {forced:?}");
            assert_eq!(outcome.converged, most == 1000, "{context}");
            assert_eq!(outcome.converged, outcome.change < tolerance, "{context}");
            assert!(outcome.steps == most || outcome.converged && outcome.steps < 100, "{context}");

            let (found, factor) = (grid.to_vec().unwrap(), rate.powi(outcome.steps as i32));
            assert!(found.iter().zip(&start).all(|(u, old)| (u - factor * old).abs() < 1e-12));
            let peak = start.iter().fold(0.0, |peak, u| u.abs().max(peak));
            assert!((outcome.change - peak * (factor / rate - factor)).abs() < 1e-12, "{context}");

            let all = (outcome.steps, outcome.change, found);
            let first =
                first_of_device.entry((device.name().to_owned(), most)).or_insert(all.clone());
            assert!(all == *first, "{context}");
        }
    }
}

#[test]
fn a_run_that_blows_up_has_not_converged() {
    for (device, forced) in schedules(EMULATED) {
        let mut grid = mode(&device);
        let call = jacobi::over(&mut grid, 1e20).boundary(Boundary::Fixed(1));
        let outcome = wishing!(forced, call).until(1e-6, 100_000).unwrap();
        assert!(
            !outcome.converged && outcome.change.is_nan() && outcome.steps < 100,
            "{outcome:?}"
        );
    }
}

#[test]
fn fixed_cells_are_no_change_whatever_they_hold() {
    let shape @ [height, width] = [40, 300];
    for (device, forced) in schedules(EMULATED) {
        // Nothing reads the outer of two fixed layers.
        let is_unread = |[i, j]: [usize; 2]| i % (height - 1) == 0 || j % (width - 1) == 0;
        let start = |cell| if is_unread(cell) { f64::NAN } else { 1.0 };
        let mut grid = device.from_fn(shape, start).unwrap();
        let call = jacobi::over(&mut grid, 0.25).boundary(Boundary::Fixed(2));
        let outcome = wishing!(forced, call).until(1e-9, 50).unwrap();
        assert_eq!((outcome.converged, outcome.change), (true, 0.0), "{device:?} {forced:?}");
    }
}

#[test]
fn one_changing_cell_is_seen_wherever_it_lies() {
    let shape @ [height, width] = [40, 300];
    for (device, forced) in schedules(EMULATED) {
        for spike in [[1, 1], [height - 2, width - 2], [17, 127], [32, 256]] {
            let mut grid = device.from_fn(shape, |cell| f64::from(cell == spike)).unwrap();
            let call = jacobi::over(&mut grid, 0.25).boundary(Boundary::Fixed(1));
            let outcome = wishing!(forced, call).until(0.5, 1).unwrap();
            assert_eq!((outcome.converged, outcome.change), (false, 1.0), "{device:?} {forced:?}");
        }
    }
}

#[test]
fn record_gives_the_chosen_cells_after_every_step() {
    let walls = [(Boundary::Fixed(1), Boundary::Clamp), (Boundary::Periodic, Boundary::Periodic)];
    let schedules = schedules(EMULATED);
    for (shape @ [height, width], steps) in [([2, 1], 3), ([41, 290], 11)] {
        // Corners, a fixed cell, one cell twice, and a whole row, which crosses every seam.
        let mut chosen = vec![[height - 1, width - 1], [0, 0], [1, 0], [height - 1, width - 1]];
        chosen.extend((0..width).rev().map(|j| [height / 2, j]));
        let (mut items, mut expected) = (cells(shape).map(noise).collect::<Vec<_>>(), Vec::new());
        for step in 0..steps {
            items = reference::step(shape, walls, items, step, plain::box2);
            expected.extend(chosen.iter().map(|[i, j]| items[i * width + j]));
        }
        for (device, forced) in &schedules {
            let mut grid = device.from_fn(shape, noise).unwrap();
            let call = box2::over(&mut grid).boundary(walls);
            let traces = wishing!(*forced, call).record(steps, &chosen).unwrap();
            assert_eq!(traces.shape(), [steps, chosen.len()]);
            assert_same(
                [steps, chosen.len()],
                &traces.to_vec().unwrap(),
                &expected,
                (device, forced),
            );
            assert_same(shape, &grid.to_vec().unwrap(), &items, (device, forced));
        }
    }
}
