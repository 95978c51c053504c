//! Each target is held to its own sum of magnitudes, however small that is.

use tilefuse::prelude::*;

use super::clouds::{cube, rounded};
use super::settings;

#[pairwise]
fn density(at: Vec3, sample: Vec3, width: f32) -> (f32, f32) {
    (1.0 / (1.0 + at.distance(sample)), (-at.distance_squared(sample) / width).exp())
}

#[test]
fn the_tails_of_a_density_are_right() {
    for setting in settings() {
        let samples = rounded::<f32>(&cube(setting.len, 1));
        let around = rounded::<f32>(&cube(setting.len, 2));
        for (outliers, width) in [(setting.len, 0.08), (20, 0.3), (setting.len / 2, 0.02)] {
            let place = |[i]: [usize; 1]| around[i] * if i < outliers { 3.0 } else { 1.0 };
            let (at, samples) =
                (setting.device.from_fn([setting.len], place).unwrap(), setting.upload(&samples));
            let call = || density::over(&at, &samples, width);
            let found = setting.sum(call(), 1e-3).unwrap().0.to_vec().unwrap();
            for (found, direct) in found.into_iter().zip(call().sum().unwrap().to_vec().unwrap()) {
                assert!(
                    (found.1 - direct.1).abs() <= 0.1 * direct.1,
                    "{width}: {found:?}, not {direct:?}"
                );
            }
        }
    }
}
