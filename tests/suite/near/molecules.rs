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

#[test]
fn marks_are_found_inside_marked_fields_and_options() {
    #[derive(Clone, Copy, Element)]
    struct Atom(#[position] Vec3, Vec3);
    #[derive(Clone, Copy, Element)]
    struct Molecule(#[position] Atom, Option<Atom>, #[position] Option<Vec3>);
    #[pairwise]
    fn seen(_: Vec3, Molecule(first, second, site): Molecule) -> [f32; 5] {
        let (second, site) = (second.unwrap_or(first), site.unwrap_or(first.0));
        [first.0.x, first.1.x, second.0.x, second.1.x, site.x]
    }
    let atom = |x| Atom(Vec3::X * x, Vec3::X);
    for device in devices() {
        let at = device.upload(&[Vec3::ZERO]).unwrap();
        let molecule =
            device.upload(&[Molecule(atom(9.0), Some(atom(9.5)), Some(Vec3::X * 8.5))]).unwrap();
        let found = seen::over(&at, &molecule).periodic(Vec3::splat(10.0)).sum().unwrap();
        assert_eq!(found.item().unwrap(), [-1.0, 1.0, -0.5, 1.0, -1.5]);
    }
}

#[test]
fn a_mark_that_cannot_move_is_refused() {
    #[derive(Clone, Copy, Element)]
    struct Charged(#[position] Vec3, #[position] [Vec4; 2]);
    #[pairwise]
    fn one(_: Vec3, _: Charged) -> u32 {
        1
    }
    let cpu = Device::cpu();
    let (at, charged) = (
        cpu.upload(&[Vec3::ZERO]).unwrap(),
        cpu.upload(&[Charged(Vec3::ZERO, [Vec4::ZERO; 2])]).unwrap(),
    );
    let error = one::over(&at, &charged).periodic(Vec3::<f32>::ONE).sum().unwrap_err();
    assert!(
        error.kind() == ErrorKind::Unsupported && error.to_string().contains("cannot move"),
        "{error}"
    );
}

#[test]
fn no_image_is_rounded_past_the_cutoff() {
    #[pairwise]
    fn beyond(a: Vec3, b: Vec3, radius: f32) -> (u32, f32) {
        (u32::from(a.distance(b) >= radius), (1.0 - a.distance(b) / radius).powf(1.5))
    }
    for device in devices() {
        for (side, spacing, corner) in [(4, 1.1, 0.5), (7, 0.3, 0.5), (6, 0.37, 40.25)] {
            let point = |cell: [usize; 3]| Vec3::from(cell.map(|k| k as f32 + corner)) * spacing;
            let points = device.from_fn([side; 3], point).unwrap();
            for radius in [spacing, spacing * 2_f32.sqrt()] {
                let call = beyond::over(&points, &points, radius)
                    .within(radius)
                    .periodic(Vec3::splat(side as f32 * spacing));
                let found = call.sum().unwrap().to_vec().unwrap();
                assert!(
                    found.iter().all(|&(count, overlap)| count == 0 && overlap >= 1.0),
                    "{found:?} on {device:?}"
                );
            }
        }
    }
}
