//! Copies a function so that each of its values may become several, with state that runs through
//! all its loops.

use crate::Result;
use crate::ir::{Builder, Function, Loop, Op, Statement, Value};
use crate::trace::Kernel;

/// What a copy makes of each operation.
pub(super) trait Lift {
    /// The new values for an old one, given those for each of its operands.
    fn define(
        &mut self,
        builder: &mut Builder,
        old: Value,
        operands: &[Vec<Value>],
    ) -> Result<Vec<Value>>;

    /// Scalars that `define` may replace. Each loop carries them from trip to trip.
    fn state(&mut self) -> &mut [Value];

    /// Whether the copy of a loop takes another trip, given whether the old one would.
    fn again(&mut self, _: &mut Builder, _: &Loop, again: Value) -> Value {
        again
    }
}

/// The new values for each of `old`'s results, given those for each of its parameters.
pub(super) fn lift(
    builder: &mut Builder,
    old: &Function,
    arguments: Vec<Vec<Value>>,
    rules: &mut impl Lift,
) -> Result<Vec<Vec<Value>>> {
    let mut copy = Copier { builder, old, rules, values: vec![Vec::new(); old.value_count()] };
    for (parameter, argument) in old.parameters.iter().zip(arguments) {
        copy.values[parameter.index()] = argument;
    }
    copy.block(&old.body)?;
    old.results.iter().map(|&result| copy.value(result)).collect()
}

/// The scalars of what one of the library's own `#[elementwise]` functions returns. It cannot trap.
pub(super) fn inline(
    builder: &mut Builder,
    piece: Kernel,
    scalars: &[Value],
) -> Result<Vec<Value>> {
    Ok(builder.call(&super::draft::traced(piece, scalars.len())?, scalars))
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
    values: Vec<Vec<Value>>,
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
                    self.values[old.index()] = self.rules.define(self.builder, old, &operands)?;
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
        for (variable, initial) in old.carried.iter().zip(&initial) {
            let current = initial.iter().map(|&value| self.builder.carry(depth, value));
            self.values[variable.current.index()] = current.collect();
        }
        self.rules.state().iter_mut().for_each(|value| *value = self.builder.carry(depth, *value));

        self.block(&old.body)?;
        let again = self.value(old.again)?[0];
        let again = self.rules.again(self.builder, old, again);
        let mut next = Vec::new();
        for variable in &old.carried {
            next.extend(self.value(variable.next)?);
        }
        next.extend(&*self.rules.state());

        let mut last = self.builder.close_loop(enter, again, &next).into_iter();
        for (variable, initial) in old.carried.iter().zip(&initial) {
            self.values[variable.last.index()] = last.by_ref().take(initial.len()).collect();
        }
        self.rules.state().iter_mut().zip(last).for_each(|(value, last)| *value = last);
        Ok(())
    }
}
