//! Each natural spelling of an inverse power becomes one `rsqrt`, and stays in range in SI units.

use tilefuse::__testing;
use tilefuse::prelude::*;

use super::laws::{Body, Segment, biot_savart, gauss, gravity};
use crate::support::devices;

const G: f32 = 6.674e-11;

/// The operations for each pair, without negations, which are free.
fn operations<T, S, O>(call: &tilefuse::Pairwise<T, S, O>) -> Vec<String> {
    let stage = __testing::pair_stage(call).unwrap();
    let names = stage.lines().filter_map(|line| line.split(" = ").nth(1)?.split(' ').next());
    names.filter(|&name| name != "neg").map(str::to_owned).collect()
}

macro_rules! spellings {
    (|$d:ident, $m:ident, $r2:ident, $r:ident| $($name:ident: $law:expr,)*) => {
        $(
            #[pairwise]
            fn $name(point: Vec3, body: Body) -> Vec3 {
                let ($d, $m) = (body.position - point, body.mass);
                let $r2 = $d.length_squared();
                let $r = $r2.sqrt();
                let _ = $r;
                $law
            }
        )*

        #[test]
        fn every_spelling_is_one_rsqrt_and_thirteen_operations() {
            let (points, bodies) = sun_and_comet(&Device::cpu());
            $(
                let all = operations(&$name::over(&points, &bodies));
                let others: Vec<_> = all.iter().filter(|name| !["sub", "mul", "muladd"].contains(&&***name)).collect();
                assert_eq!(others, ["fastrsqrt"], "{}", stringify!($name));
                assert_eq!(all.len(), 13, "{}: {all:?}", stringify!($name));
            )*
        }

        #[test]
        fn f32_gravity_in_si_units_does_not_underflow() {
            for device in devices() {
                let (points, bodies) = sun_and_comet(&device);
                $(
                    let pull = $name::over(&points, &bodies).sum().unwrap().item().unwrap();
                    let expected = -f64::from(G) * 2e30 / 25e30 * 0.6;
                    let error = f64::from(pull.x) / expected - 1.0;
                    assert!(error.abs() < 2e-6, "{}: {pull:?} on {device:?}", stringify!($name));
                )*
            }
        }
    };
}

/// At 5e15 m the cube of the distance overflows `f32`, and its inverse is zero.
fn sun_and_comet(device: &Device) -> (Array<Vec3>, Array<Body>) {
    let sun = Body { position: Vec3::ZERO, mass: 2e30 };
    (device.upload(&[Vec3::new(3e15, 4e15, 0.0)]).unwrap(), device.upload(&[sun]).unwrap())
}

spellings! {
    |d, m, r2, r|
    times_root: d * (G * m) / (r2 * r),
    scalar_first: G * m / (r * r * r) * d,
    power_of_square: d * G * m * r2.powf(-1.5),
    over_power_of_square: d * (G * m / r2.powf(1.5)),
    reciprocal_cube: d * (G * m * (1.0 / r.powi(3))),
    negative_powi: d * r.powi(-3) * m * G,
    whole_powf: d * (G * m) / r.powf(3.0),
    cubed_reciprocal: { let inverse = r.recip(); d * (G * m * inverse * inverse * inverse) },
    root_of_cube: d * (G * m) / (r2 * r2 * r2).sqrt(),
    root_of_reciprocal: d * (G * m) * (1.0 / r2).sqrt().powi(3),
    three_divisions: d * (G * m / r / r / r),
    direction_and_size: d / r * (G * m / r2),
    normalized: d.normalize() * G * m / d.length_squared(),
    constant_below: d * m / (G.recip() * r2 * r),
    negated_twice: -(d * (-G * m)) / (r * r2),
}

#[test]
fn the_benchmark_laws_take_no_more_operations_than_by_hand() {
    let device = Device::cpu();
    let (points, bodies) = sun_and_comet(&device);
    let segments = device
        .filled([1], Segment { start: Vec3::ZERO, end: Vec3::ZERO, circulation: 0.0 })
        .unwrap();
    assert_eq!(operations(&gravity::over(&points, &bodies)).len(), 13);
    assert_eq!(operations(&gauss::over(&points, &bodies)).len(), 9);
    assert_eq!(operations(&biot_savart::over(&points, &segments, 0.0)).len(), 32);
}

#[test]
fn work_on_one_side_leaves_the_inner_loop() {
    #[pairwise]
    fn separable(x: f32, y: f32, k: f32) -> f32 {
        x.sin() * (x - y) * y.cos() / k * x.exp()
    }
    let xs = Device::cpu().upload(&[1.0]).unwrap();
    assert_eq!(operations(&separable::over(&xs, &xs, 2.0)).len(), 3);
}

#[test]
fn the_exact_mode_neither_fuses_nor_approximates() {
    let (points, bodies) = sun_and_comet(&Device::cpu());
    let operations = operations(&gravity::over(&points, &bodies).exact());
    assert!(
        operations.iter().all(|name| ["add", "sub", "mul", "div", "sqrt"].contains(&&**name)),
        "{operations:?}"
    );
}
