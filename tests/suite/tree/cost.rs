//! A tree is never much dearer than the direct sum, and what it keeps makes it cheaper.

use tilefuse::__testing::tree_sum;
use tilefuse::prelude::*;

use super::clouds::{charges, cube, rounded};
use super::laws::{energy, potential};
use super::relative_error;
use crate::support::devices;

#[test]
fn a_kernel_that_oscillates_too_fast_is_summed_directly_at_little_more_cost() {
    #[pairwise]
    fn wave(at: Vec2, other: Vec2) -> f32 {
        (300.0 * at.distance(other)).cos()
    }
    for len in [2000, 25_000] {
        let points = rounded::<f32>(&cube(len, 1));
        let points = Device::cpu().from_fn([len], |[i]| points[i].truncate()).unwrap();
        let (outcome, told) =
            tilefuse::explain(|| tree_sum(wave::over(&points, &points).tree(1e-2), false));
        let (_, report) = outcome.unwrap();
        assert!(
            report.is_direct && report.evaluations as f64 <= 1.2 * (len * len) as f64,
            "{len}: {report:?}"
        );
        assert!(told.to_string().contains("the direct sum"));
    }
}

#[test]
fn a_crowd_at_one_place_is_not_summed_with_itself() {
    for device in devices() {
        let (len, mut points) = (4000, cube(100, 1));
        points.resize(len, points[0]);
        let (at, items) = (
            device.upload(&rounded::<f32>(&points)).unwrap(),
            device.upload(&charges::<f32>(&points)).unwrap(),
        );
        let call = || potential::over(&at, &items, 0.01).skip_self();
        let (found, report) = tree_sum(call().tree(1e-3), true).unwrap();
        assert!(relative_error(&found, &call().sum().unwrap()) <= 1e-3);
        assert!((report.evaluations as usize) < len * len / 3, "{}", report.evaluations);
    }
}

#[test]
fn a_kept_tree_is_one_linear_operator_and_follows_its_points() {
    #[pairwise]
    fn field(at: Vec2<f64>, (other, charge): (Vec2<f64>, f64)) -> f64 {
        charge / at.distance(other)
    }
    for device in devices() {
        let (mut index, len) = (SpatialIndex::new(), 700);
        let points = |seed| {
            device.upload(&Vec::from_iter(cube(len, seed).iter().map(|at| at.truncate()))).unwrap()
        };
        let mut product = |at: &Array<Vec2<f64>>, charge: fn(f64) -> f64| {
            let charges = device.from_fn([len], |[i]| charge(i as f64)).unwrap();
            let call = || field::over(at, zip((at, &charges))).skip_self();
            let (found, report) = tree_sum(call().tree(1e-3).with_index(&mut index), true).unwrap();
            assert!(relative_error(&found, &call().sum().unwrap()) <= 1e-3);
            (found, report.attempts)
        };
        let at = points(1);
        let (a, _) = product(&at, |i| (2.0 * i).sin());
        let (b, _) = product(&at, |i| i / 700.0);
        let (both, attempts) = product(&at, |i| (2.0 * i).sin() + i / 700.0);
        assert!(relative_error(&both, &(&a + &b).to_array().unwrap()) < 1e-13 && attempts == 1);
        product(&points(2), |_| 1.0);
    }
}

#[test]
fn a_loop_keeps_its_trees() {
    let items = Device::cpu().upload(&charges::<f32>(&cube(20_000, 1))).unwrap();
    let (call, mut total) = (
        || energy::over(&items, &items).skip_self(),
        items.device().filled([20_000], 0.0).unwrap(),
    );
    repeat(&mut total, |total, _| {
        *total = (&*total + &call().tree(1e-2).sum()?).to_array()?;
        Ok(())
    })
    .steps(4)
    .unwrap();
    assert!(relative_error(&total, &(&call().sum().unwrap() * 4.0).to_array().unwrap()) <= 1e-2);
}
