//! The passes that may change no bit of any result, on random functions.

use fastrand::Rng;

use super::{choose_axes, for_each_seed, moved, run, valid};
use crate::ir::passes::*;
use crate::ir::random::{self, LEN};
use crate::ir::{Binary, Builder, Constant, Function, Scalar, Statement, Value};

fn any_function(random: &mut Rng) -> Function {
    valid(match random.u8(..4) {
        0 => random::arithmetic(random, Scalar::F32, 16),
        _ => random::mixed(random),
    })
}

/// Arguments of which a few are zeros, infinities, NaNs or extremes.
fn arguments(random: &mut Rng, function: &Function) -> Vec<Constant> {
    let mut arguments = random::arguments(random, function);
    for argument in &mut arguments {
        let scalar = argument.scalar();
        let floats = [0.0, -0.0, 1e-40, 3e38, f64::INFINITY, -f64::INFINITY, f64::NAN];
        *argument = match random.u8(..8) {
            0 if scalar.is_float() => Constant::float(scalar, random.choice(floats).unwrap()),
            0 => Constant::from_bits(scalar, random.u64(..)),
            _ => *argument,
        };
    }
    arguments
}

fn assert_same(random: &mut Rng, old: &Function, new: &Function) {
    for _ in 0..4 {
        let arguments = arguments(random, old);
        assert_eq!(run(old, &arguments), run(new, &arguments), "{arguments:?}\n{old}\n{new}");
    }
}

fn count(function: &Function, wanted: impl Fn(&Statement) -> bool) -> usize {
    let mut count = 0;
    function.walk(&mut |statement| count += usize::from(wanted(statement)));
    count
}

fn size(function: &Function) -> usize {
    count(function, |_| true)
}

/// What `values` are when `function` runs, found without any pass.
fn observe(function: &Function, values: &[Value], arguments: &[Constant]) -> Vec<Constant> {
    let mut observer = function.clone();
    observer.results = values.to_vec();
    run(&observer, arguments)
}

#[test]
fn mirroring_changes_no_bit_even_where_a_difference_is_zero() {
    for_each_seed(10, |random| {
        let (kernel, mut builder) = (any_function(random), Builder::default());
        let [a, b] = [(); 2].map(|()| builder.parameters_like(&kernel, &kernel.parameters));
        // Floats are differences of the two sides, as a pair's mostly are.
        let argument = |(&a, &b)| match builder.function().scalar(a).is_float() {
            true => builder.binary(Binary::Sub, b, a),
            false => a,
        };
        let differences: Vec<_> = a.iter().zip(&b).map(argument).collect();
        let results = builder.call(&kernel, &differences);
        let pair = builder.finish(results);
        let [old, new] = [false, true].map(|is_mirrored| {
            let mut builder = Builder::default();
            let forward = builder.parameters_like(&pair, &pair.parameters);
            let backward = [&forward[a.len()..], &forward[..a.len()]].concat();
            let results = match is_mirrored {
                true => mirror(&mut builder, &pair, [&forward, &backward], true),
                false => [&forward, &backward].map(|arguments| builder.call(&pair, arguments)),
            };
            valid(clean(&builder.finish(results.concat())))
        });
        for _ in 0..8 {
            let mut arguments = arguments(random, &old);
            for k in (0..a.len()).filter(|_| random.bool()) {
                arguments[a.len() + k] = arguments[k];
            }
            assert_eq!(run(&old, &arguments), run(&new, &arguments), "{arguments:?}\n{old}\n{new}");
        }
        new.cost().instructions() < old.cost().instructions()
    });
}

#[test]
fn clean_leaves_nothing_unused() {
    for_each_seed(90, |random| {
        let old = any_function(random);
        let new = valid(clean(&old));
        assert_same(random, &old, &new);
        let uses = new.use_counts();
        let is_unused = |statement: &Statement| matches!(statement, Statement::Let(value) if uses[value.index()] == 0);
        assert_eq!(count(&new, is_unused), 0, "{new}");
        size(&new) < size(&old)
    });
}

#[test]
fn the_exact_mode_changes_no_bit() {
    for_each_seed(90, |random| {
        let old = any_function(random);
        let axes = choose_axes(random, &old, &[0, 1, 2, 3]);
        let scope = Scope::new(&axes, &[3], &[Demand::MAGNITUDES]);
        let new = valid(branch(&valid(optimize(&old, &scope, FloatMode::Exact))));
        assert_same(random, &old, &new);
        size(&new) != size(&old)
    });
}

#[test]
fn branch_skips_only_what_is_not_needed() {
    for_each_seed(20, |random| {
        let old = clean(&any_function(random));
        let new = valid(branch(&old));
        assert_same(random, &old, &new);
        assert_same(random, &old, &valid(clean(&new)));
        count(&new, |statement| matches!(statement, Statement::When(_))) > 0
    });
}

#[test]
fn slice_goes_from_any_values_to_any_others() {
    for_each_seed(80, |random| {
        let old = clean(&any_function(random));
        let mut some_values = |one_in: u8| -> Vec<_> {
            let values = old.body.iter().flat_map(Statement::outputs);
            values.filter(|&value| !old.ty(value).is_array() && random.u8(..one_in) == 0).collect()
        };
        let (inputs, outputs) = ([some_values(5), old.parameters.clone()].concat(), some_values(3));
        let new = valid(slice(&old, &inputs, &outputs));
        let arguments = arguments(random, &old);
        let found = run(&new, &observe(&old, &inputs, &arguments));
        assert_eq!(found, observe(&old, &outputs, &arguments), "{inputs:?}\n{old}\n{new}");
        !outputs.is_empty() && size(&new) < size(&old)
    });
}

#[test]
fn a_cut_at_the_frontier_hoists_only_what_does_not_vary() {
    const INNER: Axes = 2;
    for_each_seed(60, |random| {
        let old = clean(&any_function(random));
        let axes = choose_axes(random, &old, &[0, 1, INNER]);
        let dependence = Dependence::of_values(&old, &axes);
        let cut = frontier(&old, &dependence, &old.results, |axes| axes & INNER == 0);
        let (values, cut_axes): (Vec<_>, Vec<_>) = cut.into_iter().unzip();
        let early = valid(slice(&old, &old.parameters, &values));
        let late = valid(slice(&old, &values, &old.results));

        let (first, others) = (arguments(random, &old), arguments(random, &old));
        let second = moved(&first, &others, &axes, INNER);
        let passed = moved(&run(&early, &first), &run(&early, &second), &cut_axes, INNER);
        assert_eq!(run(&late, &passed), run(&old, &second), "{axes:?}\n{old}\n{late}");
        size(&late) < size(&old)
    });
}

#[test]
fn jammed_calls_give_what_separate_ones_do() {
    const PLACES: [[u32; 2]; 4] = [[0, 0], [0, 1], [1, 0], [1, 1]];
    for_each_seed(30, |random| {
        let old = clean(&any_function(random));
        let axes = choose_axes(random, &old, &[0, 0, 0, 1, 2, 3]);
        // A set of parameters for each place. A call takes each from the first place that may share it.
        let mut builder = Builder::default();
        let mut parameter = |&value: &Value| builder.parameter(old.scalar(value));
        let parameters: [Vec<_>; 4] =
            PLACES.map(|_| old.parameters.iter().map(&mut parameter).collect());
        let given = PLACES.map(|_| arguments(random, &old));
        let sets = |[first, second]: [u32; 2]| {
            let set = move |axes: &Axes| (2 * (first & axes) + (second & axes >> 1)) as usize;
            axes.iter().map(set).enumerate()
        };
        let calls = PLACES.map(|place| Jammed {
            arguments: sets(place).map(|(k, set)| parameters[set][k]).collect(),
            place,
        });
        let results = jam(&mut builder, &old, &axes, &calls).concat();
        let new = valid(builder.finish(results));

        let call =
            |place| run(&old, &sets(place).map(|(k, set)| given[set][k]).collect::<Vec<_>>());
        assert_eq!(run(&new, &given.concat()), PLACES.map(call).concat(), "{axes:?}\n{old}\n{new}");
        let loops = |function| count(function, |statement| matches!(statement, Statement::Loop(_)));
        let shares_a_loop = loops(&new) < PLACES.len() * loops(&old);
        assert!(shares_a_loop || !gains_by_jamming(&old, &axes), "{axes:?}\n{old}");
        shares_a_loop
    });
}

#[test]
fn columns_are_those_of_the_whole() {
    const ITEMS: usize = LEN as usize;
    for_each_seed(20, |random| {
        let (old, width) = (clean(&valid(random::tabulating(random))), random.usize(1..ITEMS));
        let new = valid(columns(&old, 1..1 + ITEMS, width));
        let arguments = arguments(random, &old);
        let whole = run(&old, &arguments);
        for first in 0..ITEMS {
            let mut expected = vec![whole[0]];
            expected.extend((first..first + width).map(|k| whole[1 + k.min(ITEMS - 1)]));
            expected.push(whole[1 + ITEMS]);
            let first = Constant::from_bits(Scalar::U64, first as u64);
            assert_eq!(run(&new, &[&arguments[..], &[first]].concat()), expected, "{old}\n{new}");
        }
        let loops = |function| count(function, |statement| matches!(statement, Statement::Loop(_)));
        loops(&new) < loops(&old)
    });
}

#[test]
fn unrolling_and_rolling_keep_every_bit() {
    for_each_seed(20, |random| {
        let old = clean(&any_function(random));
        let unrolled = valid(unroll(&old).unwrap());
        assert_same(random, &old, &unrolled);
        assert_same(random, &old, &valid(roll(&unrolled)));
        size(&unrolled) != size(&old)
    });
}

#[test]
fn a_long_sum_and_like_results_roll_into_loops_of_one_size() {
    let sizes = [16, 300].map(|width| {
        let mut builder = Builder::default();
        let [x, y] =
            [(); 2].map(|()| Vec::from_iter((0..width).map(|_| builder.parameter(Scalar::F32))));
        let gaps: Vec<_> = (0..width).map(|k| builder.binary(Binary::Sub, x[k], y[k])).collect();
        let sum = gaps.iter().zip(&x).fold(builder.zero(Scalar::F32), |sum, (&gap, &x)| {
            let square = builder.binary(Binary::Mul, gap, gap);
            let sum = builder.binary(Binary::Add, square, sum);
            builder.binary(Binary::Sub, sum, x)
        });
        let results = gaps.iter().map(|&gap| builder.binary(Binary::Mul, gap, sum)).collect();
        let old = builder.finish(results);
        let rolled = valid(roll(&old));
        assert_same(&mut Rng::with_seed(1), &old, &rolled);
        assert_eq!(count(&rolled, |statement| matches!(statement, Statement::Loop(_))), 2);
        assert_eq!(size(&unroll(&rolled).unwrap()), size(&old));
        size(&rolled) - width
    });
    assert_eq!(sizes[0], sizes[1]);
}
