//! The default float mode keeps out of the places where one rounding or regrouping ruins a result.

use tilefuse::prelude::*;

use super::in_each_shape;
use crate::support::devices;

#[test]
fn products_that_were_ordered_with_care_stay_in_range() {
    #[pairwise]
    fn in_si_units(t: f32, nu: f32, [h, c, k, e, a, m, sigma]: [f32; 7]) -> [f32; 4] {
        let planck = 2.0 * h * nu * nu * nu / (c * c) / ((h * nu / (k * t)).exp() - 1.0);
        let (near, far) = (nu * 6e-25 - t * 1e-20, nu * 3e-4 - t);
        let cube = near * near * near;
        let london = e * (a / cube) * (a / cube);
        let tide = 6.674e-11 * m / (far * far) * (m / far);
        let sixth =
            sigma / near * sigma / near * sigma / near * sigma / near * sigma / near * sigma / near;
        [planck, london, tide, sixth]
    }
    let constants = [6.626e-34, 2.998e8, 1.381e-23, 2.5e-18, 1.6e-30, 2e30, 3.4e-10];
    for device in devices() {
        let (t, nu) = (device.upload(&[5800.0]).unwrap(), device.upload(&[5e14]).unwrap());
        let found = in_si_units::over(&t, &nu, constants).sum().unwrap().item().unwrap();
        for (found, expected) in found.into_iter().zip(in_si_units(5800.0, 5e14, constants)) {
            assert!(
                (found / expected - 1.0).abs() < 1e-5,
                "{found:e} for {expected:e} on {device:?}"
            );
        }
    }
}

#[pairwise]
fn inverse_root(a: f64, (b, weight): (f64, f64)) -> f64 {
    weight / (a + b).sqrt()
}

#[test]
fn a_root_in_f64_is_accurate_within_a_long_run() {
    let targets: Vec<_> = (-600..600).map(|k| 3.25_f64.powi(k)).collect();
    let sources: Vec<_> = (0..64).map(|k| (0.0, f64::from(k == 9))).collect();
    for device in devices() {
        let (a, b) = (device.upload(&targets).unwrap(), device.upload(&sources).unwrap());
        let many = in_each_shape(|| inverse_root::over(&a, &b)).swap_remove(0);
        for (found, &a) in many.sum().unwrap().to_vec().unwrap().into_iter().zip(&targets) {
            let ulps = found.to_bits().abs_diff(inverse_root(a, (0.0, 1.0)).to_bits());
            assert!(ulps <= 2, "{ulps} ulps at {a:e} on {device:?}");
        }
    }
}

#[test]
fn a_root_in_f64_that_is_discarded_spoils_nothing() {
    #[pairwise]
    fn dome(a: f64, b: f64) -> f64 {
        let inside = 1.0 - (a - b) * (a - b);
        if inside > 0.0 { 1.0 / inside.sqrt() } else { 0.0 }
    }
    #[pairwise]
    fn clipped(a: f64, b: f64) -> f64 {
        (1.0 / (a - b).sqrt()).clamp(0.0, 9.0).max(0.0)
    }
    let xs: Vec<_> = (0..300).map(|k| f64::from(k % 40) / 16.0).collect();
    for device in devices() {
        let array = device.upload(&xs).unwrap();
        let laws: [(_, fn(_, _) -> _); 2] =
            [(dome::over(&array, &array), dome), (clipped::over(&array, &array), clipped)];
        for (call, law) in laws {
            for (found, &a) in call.sum().unwrap().to_vec().unwrap().into_iter().zip(&xs) {
                let expected: f64 = xs.iter().map(|&b| law(a, b)).sum();
                assert!(
                    (found / expected - 1.0).abs() < 1e-13,
                    "{found} for {expected} on {device:?}"
                );
            }
        }
    }
}

#[test]
fn a_root_in_f64_keeps_its_rare_cases_within_a_long_run() {
    // Each target is rare with the one source that adds nothing to it, or with all.
    let targets = [1.0, 0.0, 1e-310, 5e-324, -1e-310, -0.5, 1e308, f64::INFINITY, f64::NAN, 2.5];
    let sources: Vec<_> = (0..7000).map(|k| ((f64::from(k) - 1077.0).abs(), 1.5)).collect();
    let expected = targets.map(|a| sources.iter().map(|&b| inverse_root(a, b)).sum::<f64>());
    for device in devices() {
        let (a, b) = (device.upload(&targets).unwrap(), device.upload(&sources).unwrap());
        for call in in_each_shape(|| inverse_root::over(&a, &b)) {
            assert!(call.cuda_source().unwrap().contains("fast_wide_rsqrt"));
            for (found, expected) in call.sum().unwrap().to_vec().unwrap().into_iter().zip(expected)
            {
                let is_same = found == expected || found.is_nan() && expected.is_nan();
                assert!(
                    is_same || (found / expected - 1.0).abs() < 1e-13,
                    "{found:e} for {expected:e} on {device:?}"
                );
            }
        }
    }
}

#[test]
fn equal_products_cancel_where_zero_matters() {
    #[pairwise]
    fn on_the_line(point: Vec3, (start, end): (Vec3, Vec3)) -> (Vec3, f32) {
        let normal = (point - start).cross(point - end);
        let size = normal.length_squared();
        let (a, b) = (point.x - start.x, point.x + start.y);
        (if size == 0.0 { Vec3::ZERO } else { normal / size }, (a * a - b * b).sqrt())
    }
    for device in devices() {
        let points = device.from_fn([100], |[i]| Vec3::splat(0.007 * i as f32)).unwrap();
        let segment = device.upload(&[(Vec3::ZERO, Vec3::splat(0.7))]).unwrap();
        assert_eq!(
            on_the_line::over(&points, &segment).sum().unwrap().to_vec().unwrap(),
            [(Vec3::ZERO, 0.0); 100]
        );
    }
}

#[test]
fn bins_and_angles_are_right_at_their_edges() {
    #[pairwise]
    fn edges(x: f32, origin: f32, width: f32) -> (u32, f32, u32, f32) {
        let d = Vec3::new(origin, origin, x - origin);
        let wide = (f64::from(d.z) / f64::from(width + 8.0) * 49.0 / 41.0).abs();
        let bin = (d.z / width).min(1e6) as u32;
        (bin, (-d.z / width).abs().floor(), wide as u32, (d.z / d.length()).acos())
    }
    let xs: Vec<f32> = (1..1000).map(|k| 41.0 * k as f32).collect();
    let expected: Vec<_> = xs.iter().map(|&x| edges(x, 0.0, 41.0)).collect();
    for device in devices() {
        let (targets, origin) = (device.upload(&xs).unwrap(), device.upload(&[0.0]).unwrap());
        assert_eq!(edges::over(&targets, &origin, 41.0).sum().unwrap().to_vec().unwrap(), expected);
    }
}

#[test]
fn a_periodic_cutoff_is_exact_and_symmetric_across_the_edge() {
    #[pairwise]
    fn count(_: Vec2, _: Vec2) -> u32 {
        1
    }
    // Pairs a rounding to either side of the cutoff, each on a line of its own.
    let across = (1..100).map(|k| (0.01 * k as f32, 24.0 + 0.01 * k as f32)).collect();
    let half = |x: f32| [(x, (x + 12.5).next_up()), (x, (x + 12.5).next_down()), (x, x + 12.5)];
    let cases: [(Vec<_>, f32); 2] =
        [(across, 1.0), ([0.0, 0.5, 3.0, -7.25].into_iter().flat_map(half).collect(), 12.5)];
    for (pairs, radius) in cases {
        let atoms: Vec<_> = pairs
            .iter()
            .zip(0..)
            .flat_map(|(&(a, b), k)| [a, b].map(|x| Vec2::new(x, 100.0 * k as f32)))
            .collect();
        let is_near = |&(a, b): &(f32, f32)| {
            let gap = f64::from(b) - f64::from(a);
            [u32::from((gap.min(25.0 - gap) as f32) < radius); 2]
        };
        let expected: Vec<_> = pairs.iter().flat_map(is_near).collect();
        for device in devices() {
            let atoms = device.upload(&atoms).unwrap();
            let call = count::over(&atoms, &atoms)
                .skip_self()
                .within(radius)
                .periodic(Vec2::new(25.0, f32::INFINITY));
            assert_eq!(call.sum().unwrap().to_vec().unwrap(), expected, "{device:?}");
        }
    }
}
