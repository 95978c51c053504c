//! The error of each maths function, and its behaviour at the edges.

use fastrand::Rng;

use super::{combinations, edges, function, is_nan, levels, run};
use crate::cpu::level::Level;
use crate::ir::Scalar::{self, F32, F64};
use crate::ir::{Constant, Function, Math, Unary, eval};

const SAMPLES: usize = 6000;

/// The most ulps by which the `f32` form differs from the true value, and the `f64` form from the
/// host's, which may itself be off by one or two.
fn bounds(math: Math) -> [f64; 2] {
    use Math::*;
    match math {
        Pow | Log10 => [0.51, 1.0],
        Exp | Exp2 | Ln | Log2 | Ln1p | Hypot | Erf => [1.2, 1.0],
        Sin | Cos | ExpM1 | Cosh => [2.0, 2.0],
        Asin | Acos | Atan | Atan2 | Sinh => [2.5, 3.0],
        Tan | Tanh => [3.5, 4.0],
        Erfc => [5.0, 6.0],
        _ => [0.0; 2],
    }
}

/// The error of `found` in units of the last place of `truth`. A result that must be a zero, an
/// infinity or a NaN is either right or infinitely wrong.
fn ulps(found: Constant, truth: f64) -> f64 {
    let rounded = Constant::float(found.scalar(), truth);
    if truth == 0.0 || !rounded.as_float().is_finite() || !found.as_float().is_finite() {
        let same = found == rounded || is_nan(found) && is_nan(rounded);
        return if same { 0.0 } else { f64::INFINITY };
    }
    let size = Constant::float(found.scalar(), truth.abs());
    let below = Constant::from_bits(found.scalar(), size.bits().max(1) - 1).as_float();
    let above = Constant::from_bits(found.scalar(), size.bits() + 1).as_float();
    let unit = if above.is_finite() { above - size.as_float() } else { size.as_float() - below };
    (found.as_float() - truth).abs() / unit
}

/// An argument from one of the regions where some function is hard.
fn sample(random: &mut Rng, scalar: Scalar) -> Constant {
    let unit = 2.0 * random.f64() - 1.0;
    let value = match random.u8(..8) {
        0 => {
            // The host's `pow` tells a signalling NaN from the quiet one that it widens to.
            let any = Constant::from_bits(scalar, random.u64(..)).as_float();
            if any.is_nan() { f64::NAN } else { any }
        }
        1 => unit,
        2 => 6.0 * unit,
        3 => 30.0 * unit,
        4 => unit * if scalar == F32 { 160.0 } else { 1100.0 },
        5 => unit * random.f64().mul_add(70.0, -35.0).exp2(),
        6 => 1.0 + unit * (-30.0 * random.f64()).exp2(),
        _ => (30.0 * random.f64()).exp2().round() * std::f64::consts::FRAC_PI_2,
    };
    Constant::float(scalar, value)
}

fn cases(scalar: Scalar, arity: usize) -> Vec<Vec<Constant>> {
    let mut random = Rng::with_seed(7);
    let mut cases = combinations(&vec![edges(scalar); arity]);
    cases.extend((0..SAMPLES).map(|_| (0..arity).map(|_| sample(&mut random, scalar)).collect()));
    cases
}

/// The results with all arguments varying, once the first few are seen not to depend on that.
fn results(level: Level, function: &Function, cases: &[Vec<Constant>]) -> Vec<Constant> {
    let varying = run(level, function, u32::MAX, cases, &[]).concat();
    let uniform = run(level, function, 0, &cases[..cases.len().min(2000)], &[]).concat();
    let same = varying.iter().zip(uniform).all(|(&a, b)| a == b || is_nan(a) && is_nan(b));
    assert!(same, "uniform and varying values differ in\n{function}");
    varying
}

fn assert_within(bound: f64, what: String, errors: impl Iterator<Item = (f64, Vec<Constant>)>) {
    let (worst, case) = errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
    let at: Vec<_> = case.iter().map(|argument| argument.as_float()).collect();
    println!("{what}: {worst:.2} ulp at {at:?}");
    assert!(worst <= bound, "{what} is off by {worst} ulp at {at:?}");
}

#[test]
fn every_function_is_within_its_bound() {
    for (width, scalar) in [F32, F64].into_iter().enumerate() {
        for &math in Math::ALL {
            let function = function(&vec![scalar; math.arity()], |b, p| vec![b.math(math, p)]);
            let cases = cases(scalar, math.arity());
            for level in levels() {
                let is_ours = crate::cpu::maths::math(math, scalar, level).is_some();
                let errors = results(level, &function, &cases).into_iter().zip(&cases);
                let errors = errors.map(|(found, case)| {
                    let (x, y) = (case[0], case[case.len() - 1]);
                    let truth = match is_ours {
                        true => math.host_f64(x.as_float(), y.as_float()),
                        false => eval::math(math, x, y).as_float(),
                    };
                    (ulps(found, truth), case.clone())
                });
                let bound = if is_ours { bounds(math)[width] } else { 0.0 };
                assert_within(bound, format!("{math:?} on {scalar} at {level:?}"), errors);
            }
        }
    }
}

#[test]
fn the_fast_forms_are_within_two_ulps_or_flush() {
    let cases = cases(F32, 1);
    let exp2: fn(f64) -> f64 = f64::exp2;
    let forms = [(Unary::FastExp2, exp2), (Unary::FastRsqrt, |x| x.sqrt().recip())];
    for (op, truth) in forms {
        let function = function(&[F32], |b, p| vec![b.unary(op, p[0])]);
        for level in levels() {
            let errors = results(level, &function, &cases).into_iter().zip(&cases);
            let errors = errors.map(|(found, case)| {
                let flush = |x: f64| {
                    if (x as f32).is_subnormal() || x as f32 == 0.0 { 0_f64.copysign(x) } else { x }
                };
                let x = case[0].as_float();
                (ulps(found, truth(x)).min(ulps(found, flush(truth(flush(x))))), case.clone())
            });
            assert_within(2.0, format!("{op:?} at {level:?}"), errors);
        }
    }
}

#[test]
fn results_that_users_expect_to_be_exact_are() {
    let mut expected = vec![
        (Math::Exp, [0.0, 0.0], 1.0),
        (Math::Cos, [0.0, 0.0], 1.0),
        (Math::Erfc, [0.0, 0.0], 1.0),
        (Math::Tanh, [25.0, 0.0], 1.0),
        (Math::Hypot, [3.0, 4.0], 5.0),
        (Math::Pow, [49.0, 0.5], 7.0),
    ];
    for n in 0..=10 {
        let (power, of) = (f64::from(n), |base: i64| base.pow(n) as f64);
        expected.extend([(Math::Exp2, [power, 0.0], of(2)), (Math::Log2, [of(2), 0.0], power)]);
        expected.push((Math::Log10, [of(10), 0.0], power));
        expected.extend([-5, -3, 2, 6, 10].map(|base| (Math::Pow, [base as f64, power], of(base))));
    }
    for scalar in [F32, F64] {
        for &(math, arguments, value) in &expected {
            let function = function(&[scalar; 2], |b, p| vec![b.math(math, &p[..math.arity()])]);
            let case = [arguments.map(|x| Constant::float(scalar, x)).into()];
            let found = results(Level::best(), &function, &case);
            assert_eq!(found, [Constant::float(scalar, value)], "{math:?} of {arguments:?}");
        }
    }
}
