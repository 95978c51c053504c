//! Gradients at ties, at coincident points and vertical tangents, and through steps that leave the range.

use std::f64::consts::PI;

use tilefuse::prelude::*;

use super::{assert_near, with_one_emulator};
use crate::support::cpu_and_gpu;

/// Holds the slope of a law of one float to a closed form, in both modes, as an item and as a term of a long sum.
macro_rules! slope {
    (|$x:ident: $real:ty| $law:expr, $cases:expr) => {{
        #[elementwise]
        fn law($x: $real) -> $real {
            $law
        }
        #[pairwise]
        fn term(x: $real, zero: $real) -> $real {
            law(x + zero)
        }
        for device in cpu_and_gpu() {
            for (at, expected) in $cases {
                let [xs, zeros] =
                    [at, 0.0].map(|value: $real| device.filled([256], value).unwrap());
                let gradients = [
                    law::over(&xs).grad_argument::<$real>(0, 1.0),
                    law::over(&xs).exact().grad_argument(0, 1.0),
                    term::over(&xs, &zeros).grad_targets(1.0 / 256.0),
                ];
                for (way, gradient) in gradients.into_iter().enumerate() {
                    let (found, expected): (f64, f64) =
                        (gradient.unwrap().to_vec().unwrap()[0].into(), expected);
                    let is_right = found == expected
                        || (found / expected - 1.0).abs() < 200.0 * f64::from(<$real>::EPSILON);
                    assert!(
                        is_right,
                        "{} at {at}: {found:e}, not {expected:e}, in way {way} on {device:?}",
                        stringify!($law)
                    );
                }
            }
        }
    }};
}

#[test]
fn pieces_that_meet_smoothly_have_their_slope_at_the_tie() {
    slope!(|x: f64| x.max(0.0) + x.min(0.0), [(0.0, 1.0), (-0.0, 1.0), (2.0, 1.0)]);
    slope!(|x: f64| x.max(0.0) + (-x.abs()).exp().ln_1p(), [(0.0, 0.5)]);
    slope!(|x: f64| x.max(1.0) + (x.min(1.0) - x.max(1.0)).exp().ln_1p(), [(1.0, 0.5)]);
    slope!(|x: f32| x.clamp(0.0, 1.0) + x.clamp(1.0, 2.0), [(1.0, 1.0)]);
    slope!(
        |x: f32| x.max(x) + if x > 0.0 { x } else { 0.0 } + if x > 0.0 { 0.0 } else { x.exp_m1() },
        [(0.0, 2.0)]
    );
}

#[test]
fn a_step_that_leaves_the_range_spoils_no_slope_that_fits() {
    let fermi = |e: f64, heat: f64| -1.0 / (heat * (2.0 * (0.5 * e / heat).cosh()).powi(2));
    slope!(
        |e: f32| 1.0 / ((e / 0.03125).exp() + 1.0),
        [1.5, 2.5, -1.0].map(|e| (e, fermi(e.into(), 0.03125)))
    );
    slope!(|e: f64| 1.0 / (e.exp() + 1.0), [400.0, 700.0].map(|e: f64| (e, -(-e).exp())));
    slope!(|x: f32| 1e-30 * (x * 1e-35) / 1e-41, [(1e30, 1e-65 / f64::from(1e-41_f32))]);
    slope!(|x: f32| (1e20 * x).atan(), [(2.0, 0.25e-20)]);
    slope!(|x: f32| (x * 1e30).powf(-0.75), [(1.0, -0.75 * 1e30_f64.powf(-0.75))]);
    let tiny = 2_f64.powi(-1000);
    slope!(
        |x: f64| (x * 2_f64.powi(-1000)).powf(0.01),
        [(2_f64.powi(-60), 0.01 * (2_f64.powi(-60) * tiny).powf(0.01) * 2_f64.powi(60))]
    );
}

#[test]
fn so_it_is_within_a_loop() {
    #[elementwise]
    fn occupied(level: f32, energies: &[f32]) -> f32 {
        energies.iter().map(|e| 1.0 / ((e - level).exp() + 1.0)).sum()
    }
    for device in with_one_emulator() {
        let (level, energies) =
            (device.upload(&[0.0]).unwrap(), device.upload(&[60.0, 61.0]).unwrap());
        let found =
            occupied::over(&level, &energies).grad_argument::<f32>(0, 1.0).unwrap().item().unwrap();
        assert_near(
            &[f64::from(found) / ((-60_f64).exp() + (-61_f64).exp())],
            &[1.0],
            1e-5,
            device,
        );
    }
}

#[test]
fn and_from_one_trip_to_the_next() {
    #[elementwise]
    fn forward(x: f32, factors: &[f32]) -> f32 {
        factors.iter().fold(x, |y, factor| y * factor) * 1e-30
    }
    /// So many variables that the loop is run backward.
    #[elementwise]
    fn backward(x: f32, factors: &[f32]) -> f32 {
        let all = factors.iter().fold([x * 1e-30; 13], |all, factor| all.map(|y| y * factor));
        all[0] + all[12] + all.iter().sum::<f32>()
    }
    for device in with_one_emulator() {
        let (x, factors) = (device.upload(&[1e-5]).unwrap(), device.upload(&[1e20; 2]).unwrap());
        let found = [
            forward::over(&x, &factors).grad_argument::<f32>(0, 1.0),
            backward::over(&x, &factors).grad_argument(0, 1.0),
        ];
        assert_near(
            &found.map(|slope| f64::from(slope.unwrap().item().unwrap()) / 1e10),
            &[1.0, 15.0],
            1e-5,
            device,
        );
    }
}

/// Holds a law's gradient in `f32` to that in `f64`, wherever the plain function and the slope are in range.
macro_rules! at_all_scales {
    (|$r:ident, $m:ident, $unit:pat_param| $law:expr) => {{
        #[pairwise]
        fn law<T: Real>(at: Vec3<T>, (other, $m): (Vec3<T>, T), $unit: T) -> T {
            let $r = at.distance(other);
            $law
        }
        fn slope<T: Real>(device: &Device, r: f32, m: f32) -> (f64, f64) {
            let [r, m] = [r, m].map(|x| T::of(x.into()));
            let source = (Vec3::new(r, r * T::of(0.5), T::ZERO), m);
            let (at, sources) =
                (device.filled([256], Vec3::ZERO).unwrap(), device.filled([256], source).unwrap());
            let slopes = law::over::<T>(&at, &sources, r).grad_targets(T::of(1.0)).unwrap();
            (law(Vec3::ZERO, source, r).as_f64(), slopes.to_vec().unwrap()[0].x.as_f64())
        }
        let mut compared = 0;
        for r in (-18..=18).step_by(3).map(|k| 10_f32.powi(k)) {
            for m in (-30..=30).step_by(10).map(|k| 10_f32.powi(k)) {
                let (value, expected) = slope::<f64>(&Device::cpu(), r, m);
                for device in cpu_and_gpu() {
                    let (plain, found) = slope::<f32>(&device, r, m);
                    if (plain / value - 1.0).abs() < 1e-5 && (1e-34..1e37).contains(&expected.abs())
                    {
                        assert_near(
                            &[found / expected],
                            &[1.0],
                            2e-5,
                            (stringify!($law), r, m, device),
                        );
                        compared += 1;
                    }
                }
            }
        }
        assert!(compared > 20);
    }};
}

#[test]
fn a_pairwise_gradient_is_right_at_all_scales() {
    at_all_scales!(|r, m, _| m / r);
    at_all_scales!(|r, m, _| m / (r * r * r));
    at_all_scales!(|r, m, unit| m * (-r / unit).exp() / r);
    at_all_scales!(|r, m, unit| m * (-r * r / (T::of(2.0) * unit * unit)).exp());
    at_all_scales!(|r, m, unit| m * (r / unit + T::of(1.0)).ln());
}

#[test]
fn a_tree_keeps_them_or_says_that_it_cannot() {
    #[pairwise]
    fn potential(at: Vec3, (other, mass): (Vec3, f32)) -> f32 {
        mass / at.distance(other)
    }
    for device in cpu_and_gpu() {
        for size in [1e-12, 1e16] {
            let mut random = fastrand::Rng::with_seed(1);
            let mut point = || Vec3::new(random.f32(), random.f32(), random.f32()) * size;
            let at = device.from_fn([7000], |_| point()).unwrap();
            let bodies = device.from_fn([7000], |_| (point(), 1.0)).unwrap();
            let first = |slopes: tilefuse::Result<Array<Vec3>>| -> Vec<f64> {
                slopes.unwrap().to_vec().unwrap()[..50]
                    .iter()
                    .map(|slope| f64::from(slope.x * size * size))
                    .collect()
            };
            let by_tree = potential::over(&at, &bodies).tree(1e-3).grad_targets(1.0);
            let direct = first(potential::over(at.slice(..50), &bodies).grad_targets(1.0));
            match by_tree {
                Err(error) => assert_eq!(error.kind(), tilefuse::ErrorKind::Inaccurate, "{error}"),
                found => assert_near(&first(found), &direct, 1e-2, (size, &device)),
            }
        }
    }
}

#[test]
fn a_vertical_tangent_counts_only_where_something_moves_along_it() {
    slope!(|x: f64| 16.0 * x.sqrt() - (3.0 * x).sqrt(), [(0.0, f64::INFINITY)]);
    slope!(|x: f64| (x - x.min(5.0)).sqrt() + 3.0 * x, [(1.0, 3.0)]);
    slope!(|x: f64| (x * 0.0).cbrt() + x, [(1.0, 1.0)]);
    slope!(|x: f64| x * x.sqrt(), [(0.0, 0.0)]);
    slope!(|x: f64| x.sqrt() + x.powf(0.3), [(0.0, f64::INFINITY)]);
    slope!(|x: f32| x.acos(), [(1.0, f64::NEG_INFINITY)]);
}

#[test]
fn a_straight_chain_at_rest_feels_no_force() {
    #[elementwise]
    fn bend(arm: Vec3<f64>, other: Vec3<f64>) -> f64 {
        let cosine = arm.dot(other) / (arm.length() * other.length());
        (cosine.clamp(-1.0, 1.0).acos() - PI).powi(2)
    }
    for device in cpu_and_gpu() {
        let arms = device.upload(&[Vec3::X, Vec3::X * 0.3]).unwrap();
        let forces = bend::over(&arms, -Vec3::X).grad_argument::<Vec3<f64>>(0, 1.0).unwrap();
        assert_eq!(forces.to_vec().unwrap(), [Vec3::ZERO; 2]);
    }
}

#[pairwise]
fn matern(a: Vec3<f64>, b: Vec3<f64>, scale: f64) -> f64 {
    let r = 5_f64.sqrt() * ((a - b) / scale).length();
    (1.0 + r + r * r / 3.0) * (-r).exp()
}

/// Under its root is a factor that could be negative.
#[pairwise]
fn matern_by_squares(a: Vec3<f64>, b: Vec3<f64>, squared_scale: f64) -> f64 {
    let r = (5.0 * a.distance_squared(b) / squared_scale).sqrt();
    (1.0 + r + r * r / 3.0) * (-r).exp()
}

#[test]
fn a_smooth_function_of_the_distance_has_its_gradient_at_coincident_points() {
    let points: Vec<_> = (0..300)
        .map(|k| Vec3::new(f64::from(k % 7), f64::from(k % 5), f64::from(k % 4)) * 0.3)
        .collect();
    let pull = |a: Vec3<f64>, b: Vec3<f64>| {
        let r = 5_f64.sqrt() * a.distance(b);
        (a - b) * (-5.0 / 3.0 * (1.0 + r) * (-r).exp())
    };
    let expected: Vec<_> = points
        .iter()
        .flat_map(|&a| points.iter().map(|&b| pull(a, b)).sum::<Vec3<f64>>().to_array())
        .collect();
    for device in with_one_emulator() {
        let few = device.upload(&[Vec3::ZERO, Vec3::X, Vec3::Y]).unwrap();
        let by_scale =
            matern::over(&few, &few, 1.0).grad_argument::<f64>(2, 1.0).unwrap().item().unwrap();
        assert_near(&[by_scale], &[3.480_334_652_941_36], 1e-12, &device);

        let all = device.upload(&points).unwrap();
        let call = || matern::over(&all, &all, 1.0);
        for call in [
            call(),
            call().within(9.0),
            call().tree(1e-10),
            matern_by_squares::over(&all, &all, 1.0).tree(1e-10),
        ] {
            let found = call.grad_targets(1.0).unwrap().to_vec().unwrap();
            assert_near(
                &found.iter().flat_map(|v| v.to_array()).collect::<Vec<_>>(),
                &expected,
                1e-9,
                &device,
            );
        }
    }
}

#[test]
fn a_pole_has_no_gradient() {
    #[pairwise]
    fn potentials(a: Vec2<f64>, b: Vec2<f64>) -> [f64; 2] {
        [1.0 / a.distance(b), a.distance(b).ln()]
    }
    for device in cpu_and_gpu() {
        let point = device.upload(&[Vec2::X]).unwrap();
        for weight in [[1.0, 0.0], [0.0, 1.0]] {
            let found =
                potentials::over(&point, &point).grad_targets(weight).unwrap().item().unwrap();
            assert!(found.x.is_nan(), "{found:?} for {weight:?} on {device:?}");
        }
    }
}
