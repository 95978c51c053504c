//! The default float mode loses no range, no digits and no decision. `tests/random/floats` tries the same
//! on random formulas.

use std::f32::consts::PI;

use tilefuse::prelude::*;

use crate::support::{cpu_and_gpu, with_one_emulator};

#[track_caller]
fn assert_near(found: f32, expected: f32, what: impl std::fmt::Debug) {
    assert!((found / expected - 1.0).abs() < 2e-6, "{what:?}: {found:e}, not {expected:e}");
}

/// Holds a law of `(x, y, [a, b])` to its plain function in each pattern, and in sums of any length.
macro_rules! in_each_pattern {
    ($devices:expr, $cases:expr, |$x:ident, $y:ident, $shared:pat_param| $law:expr) => {{
        #[pairwise]
        fn law($x: f32, $y: f32, $shared: [f32; 2]) -> f32 {
            $law
        }
        #[elementwise]
        fn item(x: f32, y: f32, shared: [f32; 2]) -> f32 {
            law(x, y, shared)
        }
        #[stencil]
        fn cell(x: Window<f32, 1>, y: f32, shared: [f32; 2]) -> f32 {
            law(x[[0]], y, shared)
        }
        #[integrand]
        fn sample(one: f32, x: f32, y: f32, shared: [f32; 2]) -> f32 {
            law(x * one, y * one, shared)
        }
        for device in $devices {
            for (x, y, shared) in $cases {
                let [xs, ys] = [x, y].map(|value| device.filled([256], value).unwrap());
                let integral = sample::over(0.5, 1.5, x, y, shared).rule(Rule::Midpoint(1));
                let first =
                    |array: tilefuse::Result<Array<f32>>| array.unwrap().to_vec().unwrap()[0];
                let found = [
                    first(law::over(&xs, &ys, shared).sum()) / 256.0,
                    first(law::over(&xs, ys.slice(..1), shared).sum()),
                    first(law::over(&xs, &ys, shared).max()),
                    first(item::over(&xs, &ys, shared).apply()),
                    first(cell::over(&xs, y, shared).boundary(Boundary::Clamp).apply()),
                    integral.integrate(&device).unwrap().item().unwrap().value,
                ];
                let expected = law(x, y, shared);
                for (pattern, found) in found.into_iter().enumerate() {
                    if found != expected {
                        assert_near(found, expected, (stringify!($law), x, y, pattern, &device));
                    }
                }
            }
        }
    }};
}

#[test]
fn products_stay_in_range() {
    let sun_and_earth = [(1.496e11, 0.0, [1.989e30, 5.97e24])];
    in_each_pattern!(with_one_emulator(), sun_and_earth, |x, y, [a, b]| 6.674e-11 * a
        / ((x - y) * (x - y))
        * b);
    in_each_pattern!(cpu_and_gpu(), [(5e14, 1.0, [6.626e-34, 2.998e8])], |nu, y, [h, c]| h
        * (nu * y)
        / (c * c));
    in_each_pattern!(cpu_and_gpu(), [(0.0, 3e-10, [9.27e-24, 0.0])], |x, y, [moment, _]| {
        1e-7 * moment / (x - y).abs().powi(3) * moment
    });
    in_each_pattern!(cpu_and_gpu(), [(1e-24, 1.0, [3e-26, 1e-9])], |mass, y, [molecule, dx]| {
        mass * y / molecule / (dx * dx * dx)
    });
}

#[test]
fn a_sum_that_cancels_keeps_its_order() {
    in_each_pattern!(
        cpu_and_gpu(),
        [(5_400_000.0, 1.0, [-5.4e6, 0.2])],
        |x, y, [shift, antenna]| x + y + shift + antenna
    );
    in_each_pattern!(with_one_emulator(), [(5_400_000.0, 1.0, [0.2, 0.0])], |x, y, [offset, _]| x
        * y
        + x * -y.abs()
        + offset);
}

#[test]
fn subnormal_and_huge_operands_count() {
    let divisors =
        [(3e18, 0.0, [3.8e26, 0.0]), (1e-21, 0.0, [1e-30, 0.0]), (0.0, 0.0, [1e-35, 1e-40])];
    in_each_pattern!(with_one_emulator(), divisors, |x, y, [power, least]| {
        power / (4.0 * PI * (x - y) * (x - y) + least)
    });
    in_each_pattern!(
        cpu_and_gpu(),
        [(1e-30, 1.0, [1e-41, 0.0]), (1e30, 1.0, [3e38, 0.0])],
        |x, y, [h, _]| x * y / h
    );
    in_each_pattern!(cpu_and_gpu(), [(3e-21, 1e-21, [0.0; 2])], |x, y, _| ((x - y) * (x - y))
        .sqrt());
}

#[test]
fn a_sum_of_terms_that_underflow_is_not_lost() {
    #[pairwise]
    fn bell(x: f32, (y, weight): (f32, f32)) -> f32 {
        weight * (-(x - y) * (x - y)).exp()
    }
    for device in with_one_emulator() {
        // The first target is near the sources, and the others so far that each exponential is subnormal.
        let targets = device.from_fn([256], |[i]| if i == 0 { 0.0 } else { 9.5 }).unwrap();
        let sums = bell::over(&targets, &device.filled([512], (0.0, 1e9)).unwrap()).sum().unwrap();
        let sums = sums.to_vec().unwrap();
        assert_near(sums[0], 512e9, &device);
        assert!(
            (sums[255] / (512.0 * bell(9.5, (0.0, 1e9))) - 1.0).abs() < 2e-5,
            "{sums:?} on {device:?}"
        );
    }
}

#[test]
fn a_logarithm_keeps_its_digits_near_one() {
    in_each_pattern!(cpu_and_gpu(), [(100.001, 1.0, [100.0, 0.0])], |x, y, [before, _]| (x * y
        / before)
        .ln());
}

#[test]
fn the_edge_of_a_domain_does_not_move() {
    let edges = || (1..=40).map(|k| (k as f32 * 0.07, 1.0, [k as f32 * 0.07, 0.0]));
    in_each_pattern!(cpu_and_gpu(), edges(), |x, y, [r, _]| (r * r - (x * y) * x).sqrt());
    in_each_pattern!(cpu_and_gpu(), edges(), |z, y, [depth, _]| (1.0 - z * y / depth).powf(0.7));
    in_each_pattern!(cpu_and_gpu(), edges(), |z, y, _| (Vec3::Z * (z * y))
        .normalize()
        .dot(Vec3::Z)
        .acos());
}

#[test]
fn nor_does_a_pole() {
    let poles = (1..=12).map(|k| (k as f32 * 0.1, 1.3, [k as f32 * 0.1 * 1.3, 0.0]));
    in_each_pattern!(with_one_emulator(), poles.clone(), |x, y, [h, _]| (1.0 / (1.0 - x * y / h))
        .atan());
}

#[test]
fn a_constant_state_has_no_flux_difference() {
    #[stencil]
    fn change(h: Window<f32, 1>, g: f32, dx: f32) -> [f32; 3] {
        let pressure = |h: f32| 0.5 * g * h * h;
        [
            (pressure(h[[1]]) - pressure(h[[-1]])) / dx,
            -0.3 * h[[-1]] + 0.3 * h[[1]],
            1.0 - h[[0]] / dx,
        ]
    }
    for device in with_one_emulator() {
        for depth in (1..30).map(|k| 0.13 * k as f32) {
            let lake = device.filled([3], depth).unwrap();
            let found = change::over(&lake, 9.81, depth).boundary(Boundary::Clamp).apply().unwrap();
            assert_eq!(found.to_vec().unwrap(), [[0.0; 3]; 3], "{depth} on {device:?}");
        }
    }
}

#[test]
fn ties_on_a_lattice_fall_as_in_a_plain_loop() {
    #[pairwise]
    fn inside(a: Vec3, b: Vec3, h: f32) -> u32 {
        u32::from(a.distance(b) / h < 1.0)
    }
    #[pairwise]
    fn one(_: Vec3, _: Vec3) -> u32 {
        1
    }
    #[pairwise]
    fn gap(a: Vec3, b: Vec3) -> f32 {
        a.distance(b)
    }
    for device in with_one_emulator() {
        let lattice =
            device.from_fn([7, 7, 7], |cell| Vec3::from(cell.map(|k| k as f32)) * 0.1).unwrap();
        let sites = lattice.to_vec().unwrap();
        let count = |law: &dyn Fn(Vec3, Vec3) -> u32| -> Vec<u32> {
            sites.iter().map(|&a| sites.iter().map(|&b| law(a, b)).sum()).collect()
        };
        for radius in [0.1 * 3.0, 0.1 * 2_f32.sqrt(), 0.1 * 6_f32.sqrt()] {
            let by_ratio = inside::over(&lattice, &lattice, radius).sum().unwrap();
            assert_eq!(
                by_ratio.to_vec().unwrap(),
                count(&|a, b| inside(a, b, radius)),
                "{device:?}"
            );
            let by_cells = one::over(&lattice, &lattice).within(radius).sum().unwrap();
            assert_eq!(
                by_cells.to_vec().unwrap(),
                count(&|a, b| u32::from(a.distance(b) < radius)),
                "{device:?}"
            );
        }
        let nearest = gap::over(&lattice, &lattice).smallest::<20>().unwrap().to_vec().unwrap();
        for (&site, found) in sites.iter().zip(nearest) {
            let mut all: Vec<_> = sites.iter().map(|&other| gap(site, other)).enumerate().collect();
            all.sort_by(|a, b| a.1.total_cmp(&b.1));
            assert_eq!(found.map(Option::unwrap), all[..20], "{device:?}");
        }
    }
}

#[test]
fn a_few_items_out_of_range_spoil_no_other_sum() {
    #[pairwise]
    fn pull(at: Vec3, (position, mass): (Vec3, f32)) -> (Vec3, u32) {
        let d = position - at;
        (d * mass / d.length().powi(3), 1)
    }
    let mut random = fastrand::Rng::with_seed(1);
    let mut bodies: Vec<_> =
        (0..1500).map(|_| (Vec3::new(random.f32(), random.f32(), random.f32()), 1.0)).collect();
    // Two so near that the inverse cube overflows, one so far that it underflows, and one very light.
    bodies[7] = (Vec3::X * 1e-14, 1e-6);
    bodies[700] = (Vec3::X * 2e-14, 1e-30);
    bodies[1400] = (Vec3::Y * 1e12, 1e26);
    let targets: Vec<_> = bodies.iter().map(|body| body.0).collect();
    for device in with_one_emulator() {
        let (at, sources) = (device.upload(&targets).unwrap(), device.upload(&bodies).unwrap());
        let found = pull::over(&at, &sources).skip_self().sum().unwrap().to_vec().unwrap();
        for target in [0, 7, 8, 700, 1400, 1499] {
            let wide = |v: Vec3| Vec3::from(v.to_array().map(f64::from));
            let term = |(position, mass): &(Vec3, f32)| {
                let d = wide(*position) - wide(targets[target]);
                if d == Vec3::ZERO { d } else { d * f64::from(*mass) / d.length().powi(3) }
            };
            let (expected, size) = (
                bodies.iter().map(term).sum(),
                bodies.iter().map(|body| term(body).length()).sum::<f64>(),
            );
            let (sum, count) = found[target];
            assert!(
                wide(sum).distance(expected) < 2e-6 * size && count == 1499,
                "{target}: {sum:?} for {expected:?} on {device:?}"
            );
        }
    }
}
