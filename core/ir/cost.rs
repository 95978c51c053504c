//! A rough count of the GPU instructions that a function takes, for choosing schedules.

use super::{Binary, Compare, Function, Loop, Op, Scalar, Statement, Unary, Value};

/// The number of trips assumed for a loop whose bound is not a constant.
pub(crate) const GUESSED_TRIPS: f64 = 64.0;

/// About how many instructions a GPU issues while it moves a byte of memory. It decides roundings,
/// which all devices share, so it is not the device's own ratio.
const INSTRUCTIONS_A_BYTE: f64 = 10.0;

/// The fewest instructions of a long operation.
const LONG: f64 = 8.0;

/// What one call of a function costs, with every branch taken but the [rare](Unary::Rare) ones.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Cost {
    /// The instructions that are not on `f64`, and those that are.
    pub(crate) single: f64,
    pub(crate) double: f64,
    pub(crate) has_loops: bool,
    /// Whether it has a branch or a loop, or a long operation, most of which branch to rare cases.
    pub(crate) may_branch: bool,
    /// Whether the count rests on a guess at some loop's trips.
    pub(crate) is_guess: bool,
}

impl Cost {
    pub(crate) fn instructions(self) -> f64 {
        self.single + self.double
    }

    /// In `f32` instructions, on a GPU where one on `f64` takes `f64_slowdown` times as long.
    pub(crate) fn weighted(self, f64_slowdown: u32) -> f64 {
        self.single + self.double * f64::from(f64_slowdown)
    }
}

impl Function {
    pub(crate) fn cost(&self) -> Cost {
        of_block(self, &self.body)
    }

    /// Whether its instructions take a GPU less time than its loads and so many `other_bytes` do.
    pub(crate) fn waits_for_memory(&self, other_bytes: usize) -> bool {
        let loads = self.computed().filter(|&value| matches!(self.op(value), Op::Load { .. }));
        let bytes = other_bytes + loads.map(|value| self.scalar(value).bytes()).sum::<usize>();
        self.cost().weighted(2) <= INSTRUCTIONS_A_BYTE * bytes as f64
    }
}

pub(super) fn of_block(function: &Function, block: &[Statement]) -> Cost {
    let mut cost = Cost::default();
    for statement in block {
        let (body, mut times) = (of_block(function, statement.body()), 1.0);
        match *statement {
            Statement::Let(value) if function.scalar(value) == Scalar::F64 => {
                cost.double += instructions(function, value);
            }
            Statement::Let(value) => cost.single += instructions(function, value),
            Statement::When(ref when) if function.is_rare(when.condition) => times = 0.0,
            Statement::When(_) => {}
            Statement::Loop(ref each) => {
                let trips = most_trips(function, each, each.again);
                cost.has_loops = true;
                cost.is_guess |= trips.is_none();
                times = trips.unwrap_or(GUESSED_TRIPS);
            }
        }
        cost.may_branch |=
            !matches!(*statement, Statement::Let(value) if instructions(function, value) < LONG);
        cost.single += times * body.single;
        cost.double += times * body.double;
        cost.has_loops |= body.has_loops;
        cost.is_guess |= body.is_guess;
    }
    cost
}

/// The bound of a loop that goes on only while a counter is under a constant.
fn most_trips(function: &Function, each: &Loop, again: Value) -> Option<f64> {
    match *function.op(again) {
        Op::Binary(Binary::And, a, b) => {
            most_trips(function, each, a).or_else(|| most_trips(function, each, b))
        }
        _ => counter(function, each, again).map(|(_, bound)| bound as f64),
    }
}

/// If `condition` says that a variable that counts up from zero stays under a constant, those two.
pub(super) fn counter(function: &Function, each: &Loop, condition: Value) -> Option<(Value, u64)> {
    let is =
        |value, number| function.constant(value).is_some_and(|constant| constant.bits() == number);
    let Op::Compare(Compare::Lt, next, bound) = *function.op(condition) else { return None };
    let counter = each.carried.iter().find(|variable| variable.next == next)?;
    let Op::Binary(Binary::Add, before, step) = *function.op(next) else { return None };
    let counts = before == counter.current && is(step, 1) && is(counter.initial, 0);
    counts.then_some((counter.current, function.constant(bound)?.bits()))
}

fn instructions(function: &Function, value: Value) -> f64 {
    let scalar = function.scalar(value);
    let count = match function.op(value) {
        Op::Unary(Unary::Neg | Unary::Abs | Unary::Not | Unary::Rare(_), _)
        | Op::Bitcast(_)
        | Op::Len(_) => 0,
        Op::Unary(Unary::ApproxRsqrt | Unary::FastRecip | Unary::FastRsqrt, _)
            if scalar == Scalar::F64 =>
        {
            8
        }
        Op::Unary(Unary::ApproxRsqrt | Unary::ApproxSqrt, _) => 4,
        Op::Binary(Binary::ApproxDiv, ..) => 7,
        Op::Binary(Binary::Div, ..) if scalar.is_float() => 10,
        Op::Binary(Binary::Div | Binary::Rem, ..) => 24,
        Op::Math(function, _) => function.cost(),
        Op::Load { .. } | Op::Get { .. } | Op::Set { .. } => 4,
        Op::Array(items) if items.iter().any(|&item| function.constant(item).is_none()) => {
            items.len() as u32
        }
        _ => 1,
    };
    count.into()
}
