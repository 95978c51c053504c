//! The sum, as IR.
//!
//! An integer's state is its total. A float's is a `total` and a `run`, whose exact sum is the sum
//! so far. Terms go into the run, at one instruction each. Flushing the compensated sum moves the run into the total
//! and leaves behind what that rounds off, so the error is that of one short run, however many terms
//! there are. In the exact mode terms go into the total, and the run collects every rounding error.

use std::slice::from_ref;

use super::numbers::{Terms, columns, declare};
use super::{Reduction, WarmUp};
use crate::element::Layout;
use crate::ir::passes::FloatMode;
use crate::ir::{Binary, Builder, Compare, Constant, Function, Scalar, Value};
use crate::{Error, ErrorKind, Result};

/// Refuses `terms` of this `layout` if they hold anything but numbers.
pub(crate) fn require_summable(method: &str, terms: &str, layout: &Layout) -> Result<()> {
    let Some((path, what)) = layout.first_non_number() else { return Ok(()) };
    let message = format!(
        "`{method}` cannot add up {terms}: `output{path}` is {what}; return a number in its place, \
         such as `u32::from(condition)` to count"
    );
    Err(Error::new(ErrorKind::Unsupported, message))
}

/// The sum of what `kernel` returns.
pub(super) fn sum(Terms { kernel, layout: output, mode, .. }: Terms) -> Result<Reduction> {
    require_summable("sum", &format!("what `{kernel}` returns"), output)?;
    let sums = Sums { columns: columns(output) };
    let is_exact = mode == FloatMode::Exact;

    let step = sums.function(1, true, |builder, states, term| match *states[0] {
        [total, run] if is_exact => {
            let (total, error) = two_sum(builder, total, term[0]);
            vec![total, builder.binary(Binary::Add, run, error)]
        }
        [total, run] => vec![total, builder.binary(Binary::Add, run, term[0])],
        ref total => vec![builder.binary(Binary::Add, total[0], term[0])],
    });
    let flush = sums.function(1, false, |builder, states, _| match *states[0] {
        [total, run] if is_exact => {
            let run = finite_or_zero(builder, run);
            let (_, error) = two_sum(builder, total, run);
            vec![rounded(builder, total, run), finite_or_zero(builder, error)]
        }
        [total, run] => {
            let (sum, left) = fast_two_sum(builder, total, run);
            vec![sum, finite_or_zero(builder, left)]
        }
        ref total => total.to_vec(),
    });
    let merge = sums.function(2, false, |builder, states, _| match (states[0], states[1]) {
        (&[total, run], &[other_total, other_run]) => {
            let (total, error) = two_sum(builder, total, other_total);
            let (error, runs) =
                (finite_or_zero(builder, error), builder.binary(Binary::Add, run, other_run));
            vec![total, builder.binary(Binary::Add, runs, error)]
        }
        (total, other) => vec![builder.binary(Binary::Add, total[0], other[0])],
    });
    let finish = sums.function(1, false, |builder, states, _| match *states[0] {
        [total, run] => vec![rounded(builder, total, run)],
        ref total => total.to_vec(),
    });
    let identity = sums.columns.iter().flat_map(|&(scalar, _)| match scalar.is_float() {
        // As in std: from -0 a sum of one term is that term, whichever zero it is.
        true => {
            vec![Constant::float(scalar, if is_exact { -0.0 } else { 0.0 }), Constant::zero(scalar)]
        }
        false => vec![Constant::zero(scalar)],
    });
    Ok(Reduction {
        identity: identity.collect(),
        step,
        flush_finite: (!is_exact).then(|| sums.flush_finite()),
        flush,
        merge,
        finish,
        output: output.clone(),
        is_histogram: false,
        speculative_step: None,
        warm_up: WarmUp::default(),
    })
}

/// The type of each scalar that is summed, and the end of its name.
struct Sums {
    columns: Vec<(Scalar, String)>,
}

impl Sums {
    fn flush_finite(&self) -> Function {
        let flush = self.function(1, false, |builder, states, _| match *states[0] {
            [total, run] => <[_; 2]>::from(fast_two_sum(builder, total, run)).into(),
            ref total => total.to_vec(),
        });
        let mut builder = Builder::default();
        let state = builder.parameters_like(&flush, &flush.parameters);
        let mut results = builder.call(&flush, &state);
        let floats = results.iter().filter(|&&part| builder.function().scalar(part).is_float());
        let runs: Vec<_> = floats.copied().skip(1).step_by(2).collect();
        results.push(builder.is_finite(&runs));
        builder.finish(results)
    }

    /// A function of some states and perhaps a term, that applies `rule` to each scalar's share of them.
    fn function(
        &self,
        states: usize,
        takes_term: bool,
        rule: impl Fn(&mut Builder, &[&[Value]], &[Value]) -> Vec<Value>,
    ) -> Function {
        let mut builder = Builder::default();
        let mut parameters = |float_parts: &[&str]| -> Vec<Vec<Value>> {
            let column = |column: &(Scalar, String)| {
                let parts = float_parts.iter().take(if column.0.is_float() { 2 } else { 1 });
                parts.flat_map(|part| declare(&mut builder, part, from_ref(column))).collect()
            };
            self.columns.iter().map(column).collect()
        };
        let states: Vec<_> = (0..states).map(|_| parameters(&["total", "run"])).collect();
        let term = parameters(if takes_term { &["term"] } else { &[] });
        if takes_term {
            builder.parameter(Scalar::U64);
        }
        let mut results = Vec::new();
        for (column, term) in term.iter().enumerate() {
            let states: Vec<_> = states.iter().map(|state| &state[column][..]).collect();
            results.extend(rule(&mut builder, &states, term));
        }
        builder.finish(results)
    }
}

/// The rounded sum, and what the rounding lost, which is exact if the total is the larger (Dekker's).
fn fast_two_sum(builder: &mut Builder, total: Value, run: Value) -> (Value, Value) {
    let sum = builder.binary(Binary::Add, total, run);
    let taken = builder.binary(Binary::Sub, sum, total);
    (sum, builder.binary(Binary::Sub, run, taken))
}

/// The rounded sum, and exactly what the rounding lost (Knuth's two-sum).
fn two_sum(builder: &mut Builder, a: Value, b: Value) -> (Value, Value) {
    let sum = builder.binary(Binary::Add, a, b);
    let from_b = builder.binary(Binary::Sub, sum, a);
    let from_a = builder.binary(Binary::Sub, sum, from_b);
    let lost_of_a = builder.binary(Binary::Sub, a, from_a);
    let lost_of_b = builder.binary(Binary::Sub, b, from_b);
    (sum, builder.binary(Binary::Add, lost_of_a, lost_of_b))
}

/// Beside an infinite total the rounding error is NaN, which must not get into the total.
fn finite_or_zero(builder: &mut Builder, error: Value) -> Value {
    let (zero, is_finite) =
        (builder.zero(builder.function().scalar(error)), builder.is_finite(&[error]));
    builder.select(is_finite, error, zero)
}

/// `total + run`, keeping the sign of a zero total.
fn rounded(builder: &mut Builder, total: Value, run: Value) -> Value {
    let zero = builder.float(builder.function().scalar(run), 0.0);
    let (is_zero, sum) =
        (builder.compare(Compare::Eq, run, zero), builder.binary(Binary::Add, total, run));
    builder.select(is_zero, total, sum)
}
