//! The gradient and the Laplacian of a `#[device]` function, in kernels and on the host.

use tilefuse::prelude::*;
use tilefuse::special::{
    bessel_i, bessel_j, bessel_k, bessel_y, elliptic_e, elliptic_k, gamma, spherical_j,
};
use tilefuse::{ErrorKind, Function};

use super::{assert_near, differences, noise, with_one_emulator};
use crate::support::{assert_fails, cpu_and_gpu};

type Point = Vec3<f64>;

fn points(count: usize) -> Vec<Point> {
    noise(3 * count, 7).chunks(3).map(|x| Vec3::new(x[0] - 0.5, x[1] + 0.2, x[2] - 1.5)).collect()
}

#[device]
fn orbital<T: Real>(at: Vec3<T>, decay: T) -> T {
    (-decay * at.length()).exp()
}

#[elementwise]
fn local_energy<T: Real>(at: Vec3<T>, decay: T) -> T {
    let kinetic = T::of(-0.5) * orbital::function::<T>().laplacian(at, decay) / orbital(at, decay);
    kinetic - at.length().recip()
}

#[test]
fn a_local_energy_and_its_gradients_have_their_closed_forms() {
    let (walkers, decay) = (points(5), 0.8);
    let energy = |at: &Point| -0.5 * decay * decay + (decay - 1.0) / at.length();
    let energies: Vec<_> = walkers.iter().map(energy).collect();
    let plain: Vec<_> = walkers.iter().map(|&at| local_energy(at, decay)).collect();
    assert_near(&plain, &energies, 1e-13, "host");
    assert!((local_energy(Vec3::new(0.3_f32, 0.1, 0.9), 1.0) + 0.5).abs() < 1e-5);
    for device in with_one_emulator() {
        let array = device.upload(&walkers).unwrap();
        let call = || local_energy::over(&array, decay);
        assert_near(&call().apply().unwrap().to_vec().unwrap(), &energies, 1e-13, &device);
        let by_decay = call().grad_argument::<f64>(1, 1.0).unwrap().item().unwrap();
        let expected = walkers.iter().map(|at| 1.0 / at.length() - decay).sum();
        assert_near(&[by_decay], &[expected], 1e-12, &device);
        let by_place = call().grad_argument::<Point>(0, 1.0).unwrap().to_vec().unwrap();
        for (found, at) in by_place.iter().zip(&walkers) {
            let expected = *at * (1.0 - decay) / at.length().powi(3);
            assert_near(&found.to_array(), &expected.to_array(), 1e-12, &device);
        }
    }
}

#[derive(Clone, Copy, Element)]
struct Morse {
    depth: f64,
    stiffness: f64,
}

#[device]
fn morse(at: Point, other: Point, shape: &Morse) -> f64 {
    shape.depth * (1.0 - (-shape.stiffness * (at.distance(other) - 1.0)).exp()).powi(2)
}

#[pairwise]
fn morse_energy(at: Point, other: Point, shape: Morse) -> f64 {
    morse(at, other, &shape)
}

#[pairwise]
fn morse_force(at: Point, other: Point, shape: Morse) -> Point {
    -morse::function().gradient(at, other, &shape)
}

#[test]
fn forces_match_the_gradient_of_the_energy_and_have_gradients() {
    let (atoms, shape) = (points(6), Morse { depth: 2.0, stiffness: 1.3 });
    let weight = Vec3::new(1.0, -2.0, 0.5);
    let loss = |shape: &[f64]| {
        let shape = Morse { depth: shape[0], stiffness: shape[1] };
        let on = |&at| atoms[3..].iter().map(|&to| morse_force(at, to, shape)).sum::<Point>();
        atoms[..3].iter().map(on).sum::<Point>().dot(weight)
    };
    for device in with_one_emulator() {
        let all = device.upload(&atoms).unwrap();
        let forces = morse_force::over(&all, &all, shape).sum().unwrap().to_vec().unwrap();
        let expected = morse_energy::over(&all, &all, shape).grad_targets(-1.0).unwrap();
        for (found, expected) in forces.iter().zip(expected.to_vec().unwrap()) {
            assert_near(&found.to_array(), &expected.to_array(), 1e-12, &device);
        }
        let [some, others] = [&atoms[..3], &atoms[3..]].map(|half| device.upload(half).unwrap());
        let slopes = morse_force::over(&some, &others, shape).grad_argument::<Morse>(2, weight);
        let Morse { depth, stiffness } = slopes.unwrap().item().unwrap();
        assert_near(&[depth, stiffness], &differences(&[2.0, 1.3], loss), 1e-9, &device);
    }
}

/// Smooth functions of a distance, each with its second derivative at zero.
const CURVATURES: [f64; 8] = [-0.25, -0.25, -0.125, -0.25, -5.0, -0.125, -0.25, -0.25];

#[device]
fn radial(d: Point, scale: f64, form: usize) -> f64 {
    let q = d.length() / scale;
    match form {
        0 => (-0.5 * q * q).exp(),
        1 => (-0.5 * d.length_squared() / (scale * scale)).exp(),
        2 => (q * q + scale * scale).sqrt().recip() * 4.0,
        3 => (1.0 + q) * (-q).exp(),
        4 => (1.0 - q).max(0.0).powi(4) * (1.0 + 4.0 * q),
        5 => bessel_j(0, q),
        6 => ((d.x.hypot(d.y).powi(2) + d.z * d.z).sqrt() / scale).cos(),
        _ => (d.x.abs().hypot(d.y).hypot(d.z) / scale).cos(),
    }
}

#[pairwise]
fn radial_slope(a: Point, b: Point, form: usize) -> Point {
    radial::function().gradient(a - b, 2.0, form)
}

/// Its third derivative at zero is in both the length and a coordinate.
#[device]
fn lobe(d: Point, scale: f64) -> f64 {
    (1.0 + d.x) * radial(d, scale, 0)
}

#[elementwise]
fn lobe_laplacian(d: Point, scale: f64) -> f64 {
    lobe::function().laplacian(d, scale)
}

#[test]
fn a_laplacian_has_its_gradient_at_a_distance_of_zero() {
    for device in cpu_and_gpu() {
        let origin = device.upload(&[Point::ZERO]).unwrap();
        let call = || lobe_laplacian::over(&origin, 2.0);
        let by_place = call().grad_argument::<Point>(0, 1.0).unwrap().item().unwrap();
        let by_scale = call().grad_argument::<f64>(1, 1.0).unwrap().item().unwrap();
        assert_near(&by_place.to_array(), &[-1.25, 0.0, 0.0], 1e-14, &device);
        assert_near(&[by_scale], &[0.75], 1e-14, &device);
    }
}

#[test]
fn smooth_functions_of_a_distance_have_their_hessians_at_zero() {
    let weight = Vec3::new(1.0, -2.0, 0.5);
    for (form, curvature) in CURVATURES.into_iter().enumerate() {
        assert_near(
            &[radial::function().laplacian(Vec3::ZERO, 2.0, form)],
            &[3.0 * curvature],
            1e-14,
            form,
        );
        for device in cpu_and_gpu() {
            let origin = device.upload(&[Point::ZERO]).unwrap();
            let call = || radial_slope::over(&origin, &origin, form);
            assert_eq!(call().sum().unwrap().item().unwrap(), Vec3::ZERO);
            let found = call().grad_targets(weight).unwrap().item().unwrap();
            assert_near(&found.to_array(), &(weight * curvature).to_array(), 1e-14, form);
        }
    }
}

#[device]
fn spheroid(d: Point) -> f64 {
    (2.0 * d.x.hypot(d.y)).hypot(d.z).cos()
}

#[test]
fn a_zero_length_of_a_multiple_of_another_has_no_second_derivative() {
    assert!(spheroid::function().laplacian(Vec3::ZERO).is_nan());
    assert_eq!(spheroid::function().gradient(Vec3::ZERO), Vec3::ZERO);
    let on_axis = spheroid::function().laplacian(Vec3::Z);
    assert_near(&[on_axis], &[-1.0_f64.cos() - 8.0 * 1.0_f64.sin()], 1e-14, "on the axis");
}

#[device]
fn elementary([x, y]: [f64; 2], number: usize) -> f64 {
    [
        x.abs().sqrt() * y.cbrt() + x.hypot(y) + x.copysign(y) * y,
        x.abs().powf(y) + x.abs().powf(y - 1.0) + y.powf(-1.5) + y.powf(2.5),
        x / (y * y.sqrt()) + x.powi(-3) + x.powi(5) + (y % x) * y,
        x.exp() * y.exp2() + (x * y).exp_m1() + y.ln() * y.log2() + x.ln_1p(),
        x.sin() * y.cos() + x.tan() + x.asin() + 2.0 * x.acos() + y.atan() + x.atan2(y),
        x.sinh() + y.cosh() + (x * y).tanh() + y.asinh() + (1.0 + y).acosh() + x.atanh(),
        erf(x) + erfc(y) + ln_gamma(x) + ln_gamma(7.0 * y),
        x.min(y) * x.max(y).sin() + x.mul_add(y, x).powi(2) + x.floor() * y * y,
        if x > 0.0 { x.ln() * y } else { (-x).sqrt() * y + x.max(0.0).powf(0.3) },
    ][number]
}

#[elementwise]
fn elementary_laplacian(at: [f64; 2], number: usize) -> f64 {
    elementary::function().laplacian(at, number)
}

#[test]
fn every_maths_function_has_its_second_and_third_derivatives() {
    let pair = |at: &[f64]| [at[0], at[1]];
    for (number, at) in (0..9).flat_map(|number| [(number, [0.3, 1.0]), (number, [-0.5, 1.7])]) {
        let slope =
            |k: usize| move |at: &[f64]| elementary::function().gradient(pair(at), number)[k];
        let expected = differences(&at, slope(0))[0] + differences(&at, slope(1))[1];
        assert_near(&[elementary_laplacian(at, number)], &[expected], 1e-8, (number, at));
        let expected = differences(&at, |at| elementary_laplacian(pair(at), number));
        for device in cpu_and_gpu() {
            let array = device.upload(&[at]).unwrap();
            let found =
                elementary_laplacian::over(&array, number).grad_argument::<[f64; 2]>(0, 1.0);
            assert_near(&found.unwrap().item().unwrap(), &expected, 1e-8, (number, at));
        }
    }
}

#[device]
fn cylinder(x: f64, kind: usize, order: i32) -> f64 {
    match kind {
        0 => bessel_j(order, x),
        1 => bessel_y(order, x),
        2 => bessel_i(order, x),
        3 => bessel_k(order, x),
        _ => spherical_j(order, x),
    }
}

#[device]
fn other_special(x: f64, kind: usize) -> f64 {
    [elliptic_k(x), elliptic_e(x), gamma(x + 1.0), gamma(x + 30.0) * 1e-31][kind]
}

#[test]
fn special_functions_have_their_second_derivatives() {
    for (kind, n) in (0..5).flat_map(|kind| [0, 1, 2, 5, 40, 90].map(|order| (kind, order))) {
        for x in [0.05, 0.7, 1.0, 2.0, 4.0, 10.0, 33.0, 91.0, 200.0] {
            let function = cylinder::function();
            let (value, slope) = (cylinder(x, kind, n), function.gradient(x, kind, n));
            // The terms of the differential equation.
            let (order, sign) = (f64::from(n), if matches!(kind, 2 | 3) { -1.0 } else { 1.0 });
            let extra = f64::from(kind == 4);
            let terms = [
                function.laplacian(x, kind, n),
                (1.0 + extra) * slope / x,
                (sign - order * (order + extra) / (x * x)) * value,
            ];
            let size = terms.iter().fold(0.0, |size, term| term.abs().max(size));
            let is_solved = terms.iter().sum::<f64>().abs() <= 1e-10 * size;
            assert!(is_solved, "kind {kind} of order {n} at {x}: {terms:?}");
        }
    }
    for (kind, expected) in [(0, [-0.5, 0.0, 0.25]), (2, [0.5, 0.0, 0.25]), (4, [-5.0, 0.0, 2.0])] {
        let expected = expected.map(|term| if kind == 4 { term / 15.0 } else { term });
        for x in [0.0, 1e-13] {
            let found = [0, 1, 2].map(|order| cylinder::function().laplacian(x, kind, order));
            assert_near(&found, &expected, 1e-12, (kind, x));
        }
    }
    for (kind, x) in (0..4).flat_map(|kind| [-2.3, 0.0, 0.5, 0.9].map(|x| (kind, x))) {
        let expected = differences(&[x], |x| other_special::function().gradient(x[0], kind));
        assert_near(&[other_special::function().laplacian(x, kind)], &expected, 1e-8, (kind, x));
    }
}

/// Many directions, with loops, an array that is written, and a table.
#[device]
fn chain(places: [f64; 24], weights: &[f64], sweeps: usize) -> f64 {
    let mut u = places;
    for _ in 0..sweeps {
        for k in 1..weights.len() {
            u[k] += weights[k] * (u[k - 1] * u[k]).sin();
        }
    }
    let mut sum = 0.0;
    for i in 0..24 {
        for j in 0..i {
            sum += (1.0 + (u[i] - u[j]).powi(2)).ln();
        }
    }
    sum
}

#[elementwise]
fn chain_slopes(places: [f64; 24], weights: &[f64], sweeps: usize) -> ([f64; 24], f64) {
    let chain = chain::function();
    (chain.gradient(places, &weights[1..], sweeps), chain.laplacian(places, &weights[1..], sweeps))
}

#[test]
fn loops_arrays_and_tables_have_derivatives_in_many_directions() {
    let (at, weights): ([f64; 24], _) = (noise(24, 1).try_into().unwrap(), noise(9, 2));
    let whole = |at: &[f64]| <[f64; 24]>::try_from(at).unwrap();
    let (gradient, laplacian) = chain_slopes(at, &weights, 2);
    assert_near(
        &gradient,
        &differences(&at, |at| chain(whole(at), &weights[1..], 2)),
        1e-9,
        "host",
    );
    let along = |k: usize| {
        let moved = |x: f64| std::array::from_fn(|j| if j == k { x } else { at[j] });
        differences(&[at[k]], |x| chain::function().gradient(moved(x[0]), &weights[1..], 2)[k])[0]
    };
    assert_near(&[laplacian], &[(0..24).map(along).sum()], 1e-9, "host");
    let expected = differences(&at[..4], |first| {
        let (gradient, laplacian) = chain_slopes(whole(&[first, &at[4..]].concat()), &weights, 2);
        gradient[3] + 0.5 * laplacian
    });
    for device in cpu_and_gpu() {
        let (array, table) = (device.upload(&[at]).unwrap(), device.upload(&weights).unwrap());
        let call = || chain_slopes::over(&array, &table, 2);
        let found = call().apply().unwrap().item().unwrap();
        assert_near(&found.0, &gradient, 1e-12, &device);
        assert_near(&[found.1], &[laplacian], 1e-12, &device);
        let weight: ([f64; 24], f64) = (std::array::from_fn(|k| f64::from(k == 3)), 0.5);
        let found = call().grad_argument::<[f64; 24]>(0, weight).unwrap().item().unwrap();
        assert_near(&found[..4], &expected, 1e-8, &device);
    }
}

#[device]
fn quartic(x: f64) -> f64 {
    x.powi(4)
}

#[device]
fn curvature(of: Function<(f64,), f64>, x: f64) -> f64 {
    of.laplacian(x)
}

#[device]
fn quartic_curvature(x: f64) -> f64 {
    curvature(quartic::function(), x)
}

#[device]
fn wave(at: Vec2<f64>, numbers: &[f64]) -> Complex<f64> {
    let phase = numbers[0] * at.x + numbers[1] * at.y;
    Complex::new(phase.cos(), phase.sin())
}

#[device]
fn mixed((x, y, count): (f32, Option<f64>, u32)) -> f64 {
    x as f64 * y.unwrap_or(0.0) * count as f64
}

#[elementwise]
fn assorted(x: f64) -> (f64, f64, Complex<f64>, (f32, Option<f64>, u32)) {
    let (at, numbers) = (Vec2::splat(x - 2.0), [x, 3.0]);
    (
        quartic_curvature::function().gradient(x),
        quartic_curvature::function().laplacian(x),
        wave::function().laplacian(at, &numbers[..]),
        mixed::function().gradient((3.0, Some(x), 5)),
    )
}

#[test]
fn derivatives_nest_and_take_any_element() {
    let expected = (48.0, 24.0, Complex::new(-13.0, 0.0), (10.0, Some(15.0), 0));
    assert_eq!(assorted(2.0), expected);
    for device in with_one_emulator() {
        let x = device.upload(&[2.0]).unwrap();
        assert_eq!(assorted::over(&x).apply().unwrap().item().unwrap(), expected);
    }
}

#[device]
fn countdown(x: f64, mut left: u32) -> f64 {
    assert!(x < 5.0, "too far");
    let mut power = 1.0;
    while left != 0 {
        (power, left) = (power * x, left.wrapping_sub(2));
    }
    power
}

#[elementwise]
fn guarded(x: f64, count: u32) -> f64 {
    // With an odd count the loop would never end.
    if count & 1 == 0 { countdown::function().laplacian(x, count) } else { 0.0 }
}

#[device]
fn next(x: f64) -> f64 {
    f64::from_bits(x.to_bits() + 1)
}

#[elementwise]
fn through_bits(x: f64) -> f64 {
    next::function().gradient(x)
}

#[elementwise]
fn endless(x: f64) -> f64 {
    endless::function().gradient(x)
}

#[test]
fn mistakes_are_errors_and_only_where_they_are_reached() {
    for device in cpu_and_gpu() {
        let [near, far] = [2.0, 7.0].map(|x| device.upload(&[x]).unwrap());
        assert_eq!(guarded::over(&near, 6).apply().unwrap().item().unwrap(), 12.0);
        for x in [&near, &far] {
            assert_eq!(guarded::over(x, 3).apply().unwrap().item().unwrap(), 0.0);
        }
        let trapped = guarded::over(&far, 6).apply().and_then(|array| array.item());
        assert_fails(trapped, ErrorKind::Trap, "too far");
        assert_fails(through_bits::over(&near).apply(), ErrorKind::Unsupported, "from the bits");
        assert_fails(endless::over(&near).apply(), ErrorKind::Unsupported, "of itself");
    }
}

#[test]
#[should_panic(expected = "too far")]
fn the_host_panics_where_the_function_would() {
    guarded(7.0, 6);
}
