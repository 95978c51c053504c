//! Copies a function so that each of its values may become several, with state that runs through
//! all its loops.

use crate::Result;
use crate::ir::{Binary, Builder, Compare, Function, Loop, Op, Operand, Scalar, Statement, Value};

/// The new values that stand for an old one.
pub(super) type Parts = Vec<Value>;

/// What a copy makes of each operation.
pub(super) trait Lift {
    /// Whether the copy is held to [`MOST_TRIPS`].
    const BOUNDS_LOOPS: bool = true;

    /// The new values for an old one, given those for each of its operands.
    fn define(&mut self, builder: &mut Builder, old: Value, operands: &[Parts]) -> Result<Parts>;

    /// Scalars that `define` may replace. Each loop carries them from trip to trip.
    fn state(&mut self) -> &mut [Value] {
        &mut []
    }
}

/// The trips that a copy's loops may take while floats decide when they end. A copy meets numbers that
/// the function was not written for, and a loop that waits for a term to vanish could wait for ever.
const MOST_TRIPS: i128 = 1 << 14;

/// The new values for each of `old`'s results, given those for each of its parameters, and whether a
/// loop was cut short.
pub(super) fn lift(
    builder: &mut Builder,
    old: &Function,
    arguments: Vec<Parts>,
    rules: &mut impl Lift,
) -> Result<(Vec<Parts>, Value)> {
    let [none, trips_left] = [0, MOST_TRIPS].map(|trips| builder.integer(Scalar::U32, trips));
    let values = vec![Vec::new(); old.value_count()];
    let mut copy = Copier { builder, old, rules, values, trips_left };
    for (parameter, argument) in old.parameters.iter().zip(arguments) {
        copy.values[parameter.index()] = argument;
    }
    copy.block(&old.body)?;
    let results = old.results.iter().map(|&result| copy.value(result)).collect::<Result<_>>()?;
    Ok((results, copy.builder.compare(Compare::Eq, copy.trips_left, none)))
}

/// `op` on these operands, in order.
pub(super) fn with_operands(op: &Op, operands: impl IntoIterator<Item = Value>) -> Op {
    let mut operands = operands.into_iter();
    op.map_operands(|old| operands.next().unwrap_or(old))
}

struct Copier<'a, L> {
    builder: &'a mut Builder,
    old: &'a Function,
    rules: &'a mut L,
    /// By old value.
    values: Vec<Parts>,
    trips_left: Value,
}

impl<L: Lift> Copier<'_, L> {
    fn value(&mut self, old: Value) -> Result<Vec<Value>> {
        // No block lists a constant.
        if self.values[old.index()].is_empty() {
            self.values[old.index()] = self.rules.define(self.builder, old, &[])?;
        }
        Ok(self.values[old.index()].clone())
    }

    fn block(&mut self, statements: &[Statement]) -> Result<()> {
        for statement in statements {
            match statement {
                &Statement::Let(old) => {
                    let operands = self.old.op(old).operands().into_iter();
                    let operands: Vec<_> =
                        operands.map(|operand| self.value(operand)).collect::<Result<_>>()?;
                    let parts = self.rules.define(self.builder, old, &operands)?;
                    if let (Some(name), Some(&first)) = (self.old.name(old), parts.first()) {
                        self.builder.name(first, name);
                    }
                    self.values[old.index()] = parts;
                }
                Statement::Loop(each) => self.repeat(each)?,
                Statement::When(_) => unreachable!("only the last pass makes branches"),
            }
        }
        Ok(())
    }

    fn repeat(&mut self, old: &Loop) -> Result<()> {
        let enter = self.value(old.enter)?[0];
        let initial = old.carried.iter().map(|variable| self.value(variable.initial));
        let initial: Vec<_> = initial.collect::<Result<_>>()?;
        self.builder.open_loop();
        let depth = self.builder.depth();
        self.trips_left = self.builder.carry(depth, self.trips_left);
        for (variable, initial) in old.carried.iter().zip(&initial) {
            let current = initial.iter().map(|&value| self.builder.carry(depth, value));
            self.values[variable.current.index()] = current.collect();
        }
        self.rules.state().iter_mut().for_each(|value| *value = self.builder.carry(depth, *value));

        self.block(&old.body)?;
        let mut again = self.value(old.again)?[0];
        if L::BOUNDS_LOOPS && !is_counted(self.old, old.again) {
            again = self.builder.emit(again & 1_usize.below(self.trips_left));
            self.trips_left = self.builder.emit(self.trips_left.maximum(1) - 1);
        }
        let mut next = vec![self.trips_left];
        for variable in &old.carried {
            next.extend(self.value(variable.next)?);
        }
        next.extend(&*self.rules.state());

        let last = self.builder.close_loop(enter, again, &next);
        self.trips_left = last[0];
        let mut last = last.into_iter().skip(1);
        for (variable, initial) in old.carried.iter().zip(&initial) {
            self.values[variable.last.index()] = last.by_ref().take(initial.len()).collect();
        }
        self.rules.state().iter_mut().zip(last).for_each(|(value, last)| *value = last);
        Ok(())
    }
}

/// Whether a loop goes on only while one integer is under another.
fn is_counted(function: &Function, again: Value) -> bool {
    match *function.op(again) {
        Op::Binary(Binary::And, a, b) => is_counted(function, a) || is_counted(function, b),
        Op::Compare(Compare::Lt | Compare::Le, a, _) => function.scalar(a).is_integer(),
        _ => false,
    }
}
