//! `Random`, in kernels and on the host.

use tilefuse::ErrorKind;
use tilefuse::prelude::*;

use crate::support::with_one_emulator;

#[elementwise]
fn draws([item]: [usize; 1], seed: u64, step: u32) -> (u64, f32, f64, i64, [f32; 2]) {
    let mut random = Random::new(seed, item as u64).at(step);
    let first = random.bits();
    // Items differ in how many they draw.
    for _ in 0..item % 3 {
        random.bits();
    }
    (
        first,
        random.uniform(),
        random.uniform(),
        random.integer(-2..4),
        [random.normal(), random.normal()],
    )
}

#[test]
fn every_device_draws_what_the_host_does() {
    assert_eq!(draws([0], 0, 0).0, 0xe169_c58d_6627_e8d5);
    for device in with_one_emulator() {
        let found = draws::over(indices([500]).on(&device), 9, 4).apply().unwrap();
        for (item, (a, b, c, d, normals)) in found.to_vec().unwrap().into_iter().enumerate() {
            let expected = draws([item], 9, 4);
            assert_eq!((a, b, c, d), (expected.0, expected.1, expected.2, expected.3));
            assert!(Vec2::from(normals).distance(expected.4.into()) < 1e-5);
        }
    }
}

#[test]
fn the_draws_have_their_distributions() {
    const LEN: usize = 200_000;
    let [now, next] = [0, 1].map(|step| {
        draws::over(indices([LEN]).on(&Device::cpu()), 1, step).apply().unwrap().to_vec().unwrap()
    });
    let assert_mean = |of: &dyn Fn(usize) -> f64, mean: f64, variance: f64| {
        let found = (0..LEN).map(of).sum::<f64>() / LEN as f64;
        assert!((found - mean).abs() < 4.0 * (variance / LEN as f64).sqrt(), "{found} for {mean}");
    };
    assert!(now.iter().all(|one| (0.0..1.0).contains(&one.1) && (0.0..1.0).contains(&one.2)));
    assert_mean(&|k| now[k].1.into(), 0.5, 1.0 / 12.0);
    assert_mean(&|k| now[k].2, 0.5, 1.0 / 12.0);
    for face in -2..4 {
        assert_mean(&|k| f64::from(now[k].3 == face), 1.0 / 6.0, 5.0 / 36.0);
    }
    for (power, mean, variance) in [(1, 0.0, 1.0), (2, 1.0, 2.0), (4, 3.0, 96.0)] {
        assert_mean(&|k| now[k].4[0].powi(power).into(), mean, variance);
    }
    // Draws, streams and steps are independent.
    assert_mean(&|k| (now[k].4[0] * now[k].4[1]).into(), 0.0, 1.0);
    assert_mean(&|k| (now[k].4[0] * now[(k + 3) % LEN].4[0]).into(), 0.0, 1.0);
    assert_mean(&|k| (now[k].4[0] * next[k].4[0]).into(), 0.0, 1.0);
}

#[test]
fn a_generator_can_be_kept_in_an_array_and_refuses_an_empty_range() {
    #[elementwise]
    fn rolled((mut random, _): (Random, i64), faces: i64) -> (Random, i64) {
        let face = random.integer(0..faces);
        (random, face)
    }
    let mut expected = (Random::new(5, 6), 0);
    let mut dice = Device::cpu().upload(&[expected]).unwrap();
    for _ in 0..3 {
        rolled::over(&mut dice, 1000).update().unwrap();
        expected = rolled(expected, 1000);
        assert_eq!(dice.item().unwrap(), expected);
    }
    assert_eq!(rolled::over(&mut dice, 0).update().unwrap_err().kind(), ErrorKind::Trap);
}
