//! Items with several positions.

use tilefuse::ErrorKind;
use tilefuse::prelude::*;

use super::{cloud, way};
use crate::support::devices;

#[derive(Clone, Copy, Element)]
struct Water {
    velocity: Vec3,
    #[position]
    oxygen: Vec3,
    #[position]
    hydrogens: [Vec3; 2],
}

/// The velocity is no position, so it must not move.
#[pairwise]
fn spring(own: Water, other: Water) -> f32 {
    own.oxygen.distance_squared(other.hydrogens[0])
        + 2.0 * own.hydrogens[0].distance_squared(other.hydrogens[1])
        + other.velocity.x
}

#[test]
fn all_positions_move_to_the_image_of_the_first() {
    let size = Vec3::splat(5.0);
    let water = |oxygen| Water {
        velocity: Vec3::X,
        oxygen,
        hydrogens: [oxygen + Vec3::X * 0.4, oxygen - Vec3::Y * 0.3],
    };
    let molecules: Vec<_> = cloud(80, -5.0, 10.0, 3).into_iter().map(water).collect();
    for radius in [Some(2.0), None] {
        let images = |own: Water| {
            let ways = molecules.iter().map(move |other| way(own.oxygen, other.oxygen, size));
            ways.filter(move |way| radius.is_none_or(|radius| way.length() < radius))
                .map(move |way| water(own.oxygen + way))
        };
        for device in devices() {
            let array = device.upload(&molecules).unwrap();
            let call = || {
                radius
                    .into_iter()
                    .fold(spring::over(&array, &array).periodic(size), |call, radius| {
                        call.within(radius)
                    })
            };
            let (sums, slopes) = (
                call().sum().unwrap().to_vec().unwrap(),
                call().grad_sources(1.0).unwrap().to_vec().unwrap(),
            );
            for ((&own, sum), slope) in molecules.iter().zip(sums).zip(slopes) {
                let expected: f32 = images(own).map(|other| spring(own, other)).sum();
                assert!((sum / expected - 1.0).abs() < 1e-5, "{sum} for {expected} on {device:?}");
                let expected: Vec3 =
                    images(own).map(|other| (own.hydrogens[0] - other.oxygen) * 2.0).sum();
                assert!(
                    slope.hydrogens[0].distance(expected) < 1e-3,
                    "{:?} for {expected:?} on {device:?}",
                    slope.hydrogens[0]
                );
            }
        }
    }
}

#[test]
fn positions_of_one_item_must_have_one_type() {
    #[derive(Clone, Copy, Element)]
    struct Mixed(#[position] Vec3, #[position] Vec2);
    #[pairwise]
    fn one(_: Vec3, _: Mixed) -> u32 {
        1
    }
    let cpu = Device::cpu();
    let (at, mixed) = (
        cpu.filled([1], Vec3::ZERO).unwrap(),
        cpu.filled([1], Mixed(Vec3::ZERO, Vec2::ZERO)).unwrap(),
    );
    let error = one::over(&at, &mixed).periodic(Vec3::<f32>::ONE).sum().unwrap_err();
    assert!(
        error.kind() == ErrorKind::Unsupported && error.to_string().contains("differ in type"),
        "{error}"
    );
}
