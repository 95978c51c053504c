//! Each pass keeps a function valid, and keeps its meaning.
//!
//! `TILEFUSE_PASS_CASES` sets how many random functions each pass gets.

mod derivatives;
mod exact;
mod examples;
mod linear;
mod rounding;

use fastrand::Rng;

use super::Axes;
use crate::ir::{Constant, Function, interpret};

/// Runs `case` on each seed. It says whether the pass had anything to do: a test of functions that the
/// pass leaves alone would show nothing. So it goes on until it had, for `percent` of the usual number.
fn for_each_seed(percent: u64, mut case: impl FnMut(&mut Rng) -> bool) {
    let cases = std::env::var("TILEFUSE_PASS_CASES").map_or(400, |count| count.parse().unwrap());
    let (mut tried, mut changed) = (0, 0);
    while tried < cases || 100 * changed < percent * cases {
        assert!(tried < 4 * cases, "the pass changed {changed} of {tried} functions");
        changed += u64::from(case(&mut Rng::with_seed(tried)));
        tried += 1;
    }
    println!("the pass changed {changed} of {tried} functions");
}

fn valid(function: Function) -> Function {
    function.validate().unwrap_or_else(|error| panic!("{error} in\n{function}"));
    function
}

/// The results, with one NaN standing for all.
fn run(function: &Function, arguments: &[Constant]) -> Vec<Constant> {
    assert_eq!(arguments.len(), function.parameters.len());
    let canonical = |result: Constant| match result.scalar() {
        float if float.is_float() && result.as_float().is_nan() => Constant::float(float, f64::NAN),
        _ => result,
    };
    interpret::run(function, arguments, &[]).into_iter().map(canonical).collect()
}

fn choose_axes(random: &mut Rng, function: &Function, choices: &[Axes]) -> Vec<Axes> {
    function.parameters.iter().map(|_| *random.choice(choices).unwrap()).collect()
}

/// `arguments`, but with `others` for the parameters that vary along `axis`.
fn moved(arguments: &[Constant], others: &[Constant], axes: &[Axes], axis: Axes) -> Vec<Constant> {
    (0..axes.len()).map(|k| if axes[k] & axis == 0 { arguments[k] } else { others[k] }).collect()
}
