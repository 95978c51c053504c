//! Floats have the same bits under every schedule, and however a run is split into calls.

use std::collections::HashMap;

use tilefuse::__testing::ScheduleOverride::Single;
use tilefuse::prelude::*;

use super::PLANES;
use super::reference::{self, cells};
use super::trial::{Trial, assert_same, noise, schedules, stencils, take, wishing};

stencils! {
    /// Has products to contract, sums to regroup, and work that neighbours could share.
    fn reacting(w: Window<f32, 2>, rate: f32) -> f32 {
        let u = w[[0, 0]];
        let sides = 0.11 * w[[-1, 0]] + 0.13 * w[[1, 0]] + 0.17 * w[[0, -1]] + 0.19 * w[[0, 1]];
        let drive = if w.step() % 3 == 1 { 0.01 } else { 0.0 };
        0.3 * u + sides + rate * u * (1.0 - u) / (1.0 + w[[1, 1]] * w[[1, 1]]).sqrt() + drive
    }
}

const WALLS: reference::Walls<f32, 2> =
    [(Boundary::Fixed(1), Boundary::Value(0.5)), (Boundary::Periodic, Boundary::Periodic)];

fn fraction(bits: u32) -> f32 {
    (bits >> 8) as f32 / (1 << 24) as f32
}

#[test]
fn every_schedule_and_split_gives_the_same_bits() {
    let (shape, steps) = ([45, 301], 11);
    let start: Vec<_> = cells(shape).map(|cell| fraction(noise(cell))).collect();
    let expected = (0..steps).fold(start.clone(), |items, step| {
        reference::step(shape, WALLS, items, step, |w| plain::reacting(w, 0.2))
    });
    let mut first_of_device = HashMap::new();
    for (device, forced) in schedules(&[Single]) {
        for split in [0, 4] {
            let mut grid = device.upload(&start).unwrap().reshape(shape).unwrap();
            for (first, count) in [(0, split), (split, steps - split)] {
                let call = reacting::over(&mut grid, 0.2).boundary(WALLS).starting_at(first);
                wishing!(forced, call).steps(count).unwrap();
            }
            let found = grid.to_vec().unwrap();
            assert!(found.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-5), "{device:?}");
            let bits: Vec<_> = found.into_iter().map(f32::to_bits).collect();
            let first = first_of_device.entry(device.name().to_owned()).or_insert(bits.clone());
            assert_same(shape, &bits, first, (&device, forced, split));
        }
    }
}

#[test]
fn exact_matches_the_plain_function() {
    Trial { walls: WALLS, grids: PLANES, emulated: &[] }.check(
        fraction,
        |w| plain::reacting(w, 0.2),
        |grid, run| take!(run, reacting::over(grid, 0.2).exact()),
    );
}
