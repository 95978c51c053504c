//! The passes of the default float mode, on random functions. A result may move about as far as
//! rounding errors in the function as written could move it, and no further.

use fastrand::Rng;

use super::{choose_axes, for_each_seed, run, valid};
use crate::ir::passes::{self, Axes, Demand, FloatMode, Scope, clean};
use crate::ir::rewrite::rewrite;
use crate::ir::{Binary, Compare, Constant, Function, Op, Scalar, Unary, random};

/// How many times the effect of a few ulps in each operation a pass may have.
const MARGIN: f64 = 8.0;

fn epsilon(scalar: Scalar) -> f64 {
    if scalar == Scalar::F32 { f32::EPSILON.into() } else { f64::EPSILON }
}

/// `function` with each float operation off by a few ulps. A value near the ends of the range, where
/// regrouping may overflow or underflow, becomes an arbitrary one.
fn perturbed(random: &mut Rng, function: &Function) -> Function {
    rewrite(function, &mut |rewriter, value| {
        let (op, scalar) = (function.op(value), function.scalar(value));
        if !scalar.is_float()
            || !matches!(op, Op::Binary(..) | Op::Math(..) | Op::Fma(..) | Op::Cast(_))
        {
            return None;
        }
        let op = op.map_operands(|operand| rewriter.value(operand));
        let builder = &mut *rewriter.new;
        let factor = 1.0 + f64::from(random.i8(-3..=3)) * epsilon(scalar);
        let [factor, arbitrary, zero, small, large] =
            [factor, 4.0 * random.f64() - 2.0, 0.0, 1e-12, 1e12].map(|x| builder.float(scalar, x));
        let exact = builder.push(op, scalar.into());
        let (mut result, size) =
            (builder.binary(Binary::Mul, exact, factor), builder.unary(Unary::Abs, exact));
        for (below, above, instead) in [(size, small, arbitrary), (large, size, arbitrary)] {
            let is_extreme = builder.compare(Compare::Lt, below, above);
            result = builder.select(is_extreme, instead, result);
        }
        let is_zero = builder.compare(Compare::Eq, exact, zero);
        Some(builder.select(is_zero, exact, result))
    })
}

/// How far `found` is from `expected`. NaN is infinitely far from any number.
pub(super) fn distance(found: f64, expected: f64) -> f64 {
    let is_same = found == expected || found.is_nan() && expected.is_nan();
    if is_same { 0.0 } else { (found - expected).abs().min(f64::INFINITY) }
}

/// Whether rounding errors in `function` can explain this `error` in its result at `place`.
pub(super) fn is_explained(
    random: &mut Rng,
    function: &Function,
    arguments: &[Constant],
    place: usize,
    error: f64,
) -> bool {
    let expected = run(function, arguments)[place].as_float();
    (0..200).any(|_| {
        let other = run(&perturbed(random, function), arguments)[place].as_float();
        let spread = distance(other, expected);
        // A quotient by what rounding left of a difference has no right digit, and may be infinite.
        let is_noise = expected != 0.0 && spread > expected.abs();
        error <= MARGIN * spread || error.is_infinite() && is_noise
    })
}

/// Checks `pass` on what the passes `before` it leave.
fn check(
    percent: u64,
    before: impl Fn(&Function, &Scope) -> Function,
    pass: impl Fn(&Function, &Scope) -> Function,
) {
    let (mut numbers, mut results) = (0, 0);
    for_each_seed(percent, |random| {
        let float = if random.u8(..3) == 0 { Scalar::F64 } else { Scalar::F32 };
        let written = clean(&valid(random::arithmetic(random, float, 14)));
        let axes = choose_axes(random, &written, &[0, 1, 2, 3, 3, 3]);
        let scope =
            Scope { is_guarded: true, ..Scope::new(&axes, &[Axes::MAX], &[Demand::MAGNITUDES]) };
        let old = clean(&before(&written, &scope));
        let new = valid(pass(&old, &scope));
        for _ in 0..4 {
            let arguments = random::arguments(random, &old);
            let pairs = run(&new, &arguments).into_iter().zip(run(&old, &arguments));
            for (place, (found, expected)) in pairs.enumerate() {
                let (found, expected) = (found.as_float(), expected.as_float());
                let error = distance(found, expected);
                let is_near =
                    error.is_finite() && error <= MARGIN * epsilon(float) * expected.abs();
                assert!(
                    error == 0.0
                        || is_near
                        || is_explained(random, &written, &arguments, place, error),
                    "result {place} is {found}, not {expected}, for {:?}\n{old}\n{new}",
                    arguments.iter().map(Constant::to_string).collect::<Vec<_>>()
                );
                results += 1;
                numbers += usize::from(expected.is_normal() && is_near);
            }
        }
        clean(&new).to_string() != clean(&old).to_string()
    });
    assert!(3 * numbers > 2 * results, "only {numbers} of {results} results agree as numbers");
}

fn as_written(function: &Function, _: &Scope) -> Function {
    function.clone()
}

#[test]
fn rounding_seldom_explains_a_mistake_in_the_third_digit() {
    let is_caught = |seed: &u64| {
        let random = &mut Rng::with_seed(*seed);
        let function = clean(&random::arithmetic(random, Scalar::F32, 14));
        let arguments = random::arguments(random, &function);
        let error = 0.01 * run(&function, &arguments)[0].as_float().abs();
        error.is_normal() && !is_explained(random, &function, &arguments, 0, error)
    };
    assert!((0..20).filter(is_caught).count() >= 14);
}

#[test]
fn approximate() {
    check(80, as_written, passes::approximate::approximate);
}

#[test]
fn merge_roots() {
    check(15, passes::approximate::approximate, |function, _| passes::roots::merge_roots(function));
}

#[test]
fn regroup_products() {
    let before = |function: &Function, scope: &Scope| {
        passes::roots::merge_roots(&clean(&passes::approximate::approximate(function, scope)))
    };
    check(60, before, passes::products::regroup_products);
}

#[test]
fn regroup_sums() {
    // It takes only sums of products or of one sign, so each term is made a product.
    let before = |function: &Function, _: &Scope| {
        rewrite(function, &mut |rewriter, value| {
            let Op::Binary(Binary::Add, a, b) = *function.op(value) else { return None };
            let [a, b] = [a, b].map(|term| {
                let (scalar, new) = (function.scalar(term), rewriter.value(term));
                let stays = !scalar.is_float()
                    || matches!(function.op(term), Op::Binary(Binary::Add | Binary::Mul, ..));
                let factor = (!stays).then(|| rewriter.new.float(scalar, 1.5));
                factor.map_or(new, |factor| rewriter.new.binary(Binary::Mul, new, factor))
            });
            Some(rewriter.new.binary(Binary::Add, a, b))
        })
    };
    check(35, before, passes::sums::regroup_sums);
}

#[test]
fn contract() {
    check(45, as_written, passes::contract::contract);
}

#[test]
fn expand_powers() {
    check(30, as_written, passes::powers::expand_powers);
}

#[test]
fn all_in_their_order() {
    fn unguarded<'a>(scope: &Scope<'a>) -> Scope<'a> {
        Scope { is_guarded: false, ..*scope }
    }
    check(80, as_written, |function, scope| {
        passes::branch(&passes::optimize(function, &unguarded(scope), FloatMode::Fast))
    });
    check(80, as_written, |function, scope| {
        let forms = passes::optimize_term(
            function,
            &unguarded(scope),
            scope.demands,
            function.results.len(),
        );
        passes::branch(&forms.checked)
    });
}
