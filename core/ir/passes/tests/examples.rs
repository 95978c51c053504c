//! The passes on hand-built functions: what they make, and that it means the same.

use crate::ir::Function;
use crate::ir::passes::*;
use crate::ir::{Binary, Builder, Constant, Math, Op, Scalar, Statement, Unary, Value, interpret};

use Binary::{Add, Div, Mul, Sub};

/// A function of `f32` parameters.
fn build<const N: usize>(body: impl FnOnce(&mut Builder, [Value; N]) -> Vec<Value>) -> Function {
    let mut builder = Builder::default();
    let parameters = [(); N].map(|()| builder.parameter(Scalar::F32));
    let results = body(&mut builder, parameters);
    builder.finish(results)
}

/// As the terms of a sum get them, where the parameters vary along axes 1 and 2.
fn all_passes(function: &Function, axes: &[Axes]) -> Function {
    let (scope, summed) = (Scope::new(axes, &[1, 2], &[Demand::SIGNS]), function.results.len());
    let optimized = branch(&optimize_term(function, &scope, &[Demand::SIGNS], summed).checked);
    optimized.validate().unwrap();
    optimized
}

fn fast(function: &Function) -> Function {
    all_passes(function, &vec![3; function.parameters.len()])
}

/// The guarded form, with its tests of the inputs last, and with the least that may be demanded.
fn guarded(function: &Function, axes: &[Axes]) -> Function {
    let (scope, summed) = (Scope::new(axes, &[1, 2], &[Demand::SIGNS]), function.results.len());
    optimize_term(function, &scope, &[Demand::MAGNITUDES], summed).guarded.unwrap().function
}

fn run(function: &Function, arguments: &[f32]) -> Vec<f32> {
    let arguments: Vec<_> =
        arguments.iter().map(|&x| Constant::float(Scalar::F32, x.into())).collect();
    interpret::run(function, &arguments, &[]).into_iter().map(|x| x.as_float() as f32).collect()
}

fn count(function: &Function, wanted: impl Fn(&Op) -> bool) -> usize {
    let mut count = 0;
    function.walk(&mut |statement| {
        count +=
            usize::from(matches!(statement, Statement::Let(value) if wanted(function.op(*value))));
    });
    count
}

#[test]
fn a_compensated_sum_survives() {
    let function = build(|b, [sum, term]| {
        let total = b.binary(Add, sum, term);
        let taken = b.binary(Sub, total, sum);
        vec![total, b.binary(Sub, term, taken)]
    });
    assert_eq!(run(&fast(&function), &[1e8, 1.0]), [1e8, 1.0]);
}

#[test]
fn a_product_with_two_uses_is_not_fused() {
    let function = build(|b, [x, y]| {
        let product = b.binary(Mul, x, y);
        let negated = b.unary(Unary::Neg, product);
        vec![b.binary(Add, product, y), b.fma(x, y, negated)]
    });
    let fused =
        count(&guarded(&function, &[1, 2]), |op| matches!(op, Op::Fma(..) | Op::MulAdd(..)));
    assert_eq!(fused, 1);
}

#[test]
fn powers_keep_their_meaning_at_zero_and_below() {
    let root_squared = build(|b, [x]| {
        let (root, one) = (b.math(Math::Sqrt, &[x]), b.float(Scalar::F32, 1.0));
        let square = b.binary(Mul, root, root);
        vec![b.binary(Div, one, square)]
    });
    assert!(run(&fast(&root_squared), &[-4.0])[0].is_nan());

    let root_of_square = build(|b, [x]| {
        let (square, one) = (b.binary(Mul, x, x), b.float(Scalar::F32, 1.0));
        let root = b.math(Math::Sqrt, &[square]);
        vec![b.binary(Div, one, root)]
    });
    assert_eq!(run(&fast(&root_of_square), &[-4.0]), [0.25]);

    let over_its_root = build(|b, [x]| {
        let root = b.math(Math::Sqrt, &[x]);
        vec![b.binary(Div, x, root)]
    });
    assert!(run(&fast(&over_its_root), &[0.0])[0].is_nan());

    let apart = build(|b, [x, y]| {
        let root = b.math(Math::Sqrt, &[x]);
        vec![b.binary(Div, y, x), b.binary(Div, y, root)]
    });
    assert_eq!(run(&fast(&apart), &[-4.0, 1.0])[0], -0.25);
}

#[test]
fn constants_are_not_multiplied_out_of_range() {
    let function = build(|b, [x]| {
        let tiny = b.float(Scalar::F32, 1e-30);
        let once = b.binary(Mul, x, tiny);
        vec![b.binary(Mul, once, tiny)]
    });
    assert_eq!(run(&fast(&function), &[1e35]), run(&function, &[1e35]));
}

#[test]
fn a_quotient_that_is_truncated_is_not_approximated() {
    let function = build(|b, [x, y]| {
        let quotient = b.binary(Div, x, y);
        vec![b.math(Math::Floor, &[quotient])]
    });
    assert_eq!(run(&fast(&function), &[41.0, 41.0]), [1.0]);
}

#[test]
fn factors_and_terms_of_one_side_are_grouped() {
    let function = build(|b, [target, source, uniform]| {
        let pair = b.binary(Sub, target, source);
        let squares = [source, pair, uniform, target].map(|x| b.binary(Mul, x, x));
        [(Mul, [source, pair, uniform, source]), (Add, squares)]
            .map(|(op, all)| {
                all.into_iter().reduce(|chain, next| b.binary(op, chain, next)).unwrap()
            })
            .into()
    });
    let axes = [1, 2, 0];
    let optimized = guarded(&function, &axes);
    let (dependence, results) = (Dependence::of_values(&optimized, &axes), &optimized.results[..2]);
    let cut = frontier(&optimized, &dependence, results, |axes| axes != 3);
    let inputs: Vec<_> = cut.into_iter().map(|(value, _)| value).collect();
    // The difference and its product; the sum of each side's terms, and the square fused with that.
    assert_eq!(count(&slice(&optimized, &inputs, results), |_| true), 4);
    assert_eq!(run(&optimized, &[7.0, 2.0, 3.0])[..2], [60.0, 87.0]);
}

#[test]
fn only_costly_arms_get_a_branch() {
    let has_branch = |function: Math| {
        let function = build(|b, [x, y]| {
            let (is_less, arm) = (b.compare(crate::ir::Compare::Lt, x, y), b.math(function, &[x]));
            vec![b.select(is_less, y, arm)]
        });
        fast(&function).body.iter().any(|statement| matches!(statement, Statement::When(_)))
    };
    assert!(has_branch(Math::Sin) && !has_branch(Math::Floor));
}

#[test]
fn the_validator_refuses_a_wrong_type_and_an_early_use() {
    let mixed = build(|b, [x]| {
        let wide = b.cast(x, Scalar::F64);
        vec![b.binary(Add, x, wide)]
    });
    assert!(mixed.validate().unwrap_err().to_string().contains("is ill typed"));

    let mut reversed = build(|b, [x]| {
        let square = b.binary(Mul, x, x);
        vec![b.binary(Sub, square, x)]
    });
    reversed.body.reverse();
    assert!(
        reversed.validate().unwrap_err().to_string().contains("is used where it is not defined")
    );
}
