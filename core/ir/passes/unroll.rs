//! Unrolls the loops of constant length, and replaces local arrays by their items.
//!
//! A loop over wide items then looks the same however it was spelled. [`roll`](super::roll()) makes it short again.

use std::collections::HashMap;

use super::clean;
use crate::ir::rewrite::Rewriter;
use crate::ir::{Builder, Function, Loop, Op, Statement, Type, Value};

/// The most statements that are written out. It is enough for a few loops over 4,096 numbers.
const MOST_STATEMENTS: usize = 1 << 19;

/// The most statements for each parameter and result, of a function that goes over them only a few times.
const MOST_PER_SCALAR: usize = 128;

/// `function` with the same bits in every result, unless that would be too long.
pub(crate) fn unroll(function: &Function) -> Option<Function> {
    unroll_within(function, MOST_STATEMENTS)
}

/// The same, if it has loops and is then no longer than its parameters and results account for.
pub(crate) fn unroll_wide(function: &Function) -> Option<Function> {
    let room = MOST_PER_SCALAR * (function.parameters.len() + function.results.len());
    function.cost().has_loops.then(|| unroll_within(function, room.min(MOST_STATEMENTS)))?
}

fn unroll_within(function: &Function, room: usize) -> Option<Function> {
    let mut builder = Builder::default();
    let rewriter = Rewriter::with_parameters(function, &mut builder);
    let mut unroller = Unroller { rewriter, arrays: HashMap::new(), room };
    unroller.block(&function.body)?;
    let results = unroller.rewriter.values(&function.results);
    Some(clean(&builder.finish(results)))
}

struct Unroller<'a> {
    rewriter: Rewriter<'a>,
    /// The new items of each old array that is held as items.
    arrays: HashMap<Value, Vec<Value>>,
    room: usize,
}

/// What stands for an old value.
#[derive(Clone)]
enum Held {
    One(Value),
    Items(Vec<Value>),
}

impl Unroller<'_> {
    fn block(&mut self, block: &[Statement]) -> Option<()> {
        for statement in block {
            self.room = self.room.checked_sub(1)?;
            let is_done = match statement {
                Statement::Let(value) => self.on_items(*value).map(|new| self.bind(*value, new)),
                Statement::Loop(each) => self.trips(each),
                Statement::When(_) => None,
            };
            if is_done.is_none() {
                self.copy(statement);
            }
        }
        Some(())
    }

    /// An operation on arrays, if it can be done on their items.
    fn on_items(&mut self, value: Value) -> Option<Held> {
        let (old, Self { rewriter, arrays, .. }) = (self.rewriter.old, &mut *self);
        let mut known = |index| {
            let index = rewriter.value(index);
            rewriter.new.function().constant(index).map(|index| index.bits() as usize)
        };
        Some(match (old.op(value), old.ty(value)) {
            (&Op::Get { array, index }, _) => {
                let items = arrays.get(&array)?;
                Held::One(items[known(index)?.min(items.len() - 1)])
            }
            (&Op::Set { array, index, item, when }, _) => {
                let (index, mut items) = (known(index)?, arrays.get(&array)?.clone());
                let [when, item] = [when, item].map(|old| rewriter.value(old));
                if let Some(before) = items.get_mut(index) {
                    *before = rewriter.new.select(when, item, *before);
                }
                Held::Items(items)
            }
            (Op::Array(items), _) => Held::Items(rewriter.values(items)),
            (&Op::Fill(item), Type::Array(_, len)) => {
                Held::Items(vec![rewriter.value(item); len as usize])
            }
            (&Op::Select(condition, a, b), Type::Array(..)) => {
                let (condition, a, b) = (rewriter.value(condition), self.held(a), self.held(b));
                self.select(condition, a, b)
            }
            _ => return None,
        })
    }

    /// Writes out a loop's trips. It gives `None` if their number is not constant.
    fn trips(&mut self, each: &Loop) -> Option<()> {
        let enter = self.rewriter.value(each.enter);
        // A loop inside might never end where Rust would not have entered this one.
        let has_loops = each.body.iter().any(|statement| matches!(statement, Statement::Loop(_)));
        if has_loops && self.truth(enter) != Some(true) {
            return None;
        }
        let initial: Vec<_> = each.carried.iter().map(|one| self.held(one.initial)).collect();
        let (mut values, mut again) = (initial.clone(), self.truth(enter) != Some(false));
        while again {
            each.carried.iter().zip(values).for_each(|(one, value)| self.bind(one.current, value));
            self.room = self.room.checked_sub(1)?;
            self.block(&each.body)?;
            values = each.carried.iter().map(|one| self.held(one.next)).collect();
            let condition = self.rewriter.value(each.again);
            again = self.truth(condition)?;
        }
        for ((variable, last), initial) in each.carried.iter().zip(values).zip(initial) {
            let last = self.select(enter, last, initial);
            self.bind(variable.last, last);
        }
        Some(())
    }

    /// Copies a statement as it is, with real arrays for those that it reads.
    fn copy(&mut self, statement: &Statement) {
        let mut operands = Vec::new();
        statement.walk(&mut |inner| operands.extend(inner.operands(self.rewriter.old)));
        for operand in operands {
            if let Some(items) = self.arrays.get(&operand) {
                let array = self.rewriter.new.array(items.clone());
                self.rewriter.bind(operand, array);
            }
        }
        self.rewriter.block(std::slice::from_ref(statement), &mut |_, _| None);
        statement.outputs().iter().for_each(|output| drop(self.arrays.remove(output)));
    }

    fn select(&mut self, condition: Value, a: Held, b: Held) -> Held {
        let builder = &mut *self.rewriter.new;
        if let (Held::Items(a), Held::Items(b)) = (&a, &b) {
            let items = a.iter().zip(b).map(|(&a, &b)| builder.select(condition, a, b));
            return Held::Items(items.collect());
        }
        let [a, b] = [a, b].map(|held| match held {
            Held::One(value) => value,
            Held::Items(items) => builder.array(items),
        });
        Held::One(builder.select(condition, a, b))
    }

    fn truth(&self, new: Value) -> Option<bool> {
        self.rewriter.new.function().constant(new).map(|known| known.as_bool())
    }

    fn held(&mut self, old: Value) -> Held {
        match self.arrays.get(&old) {
            Some(items) => Held::Items(items.clone()),
            None => Held::One(self.rewriter.value(old)),
        }
    }

    fn bind(&mut self, old: Value, new: Held) {
        match new {
            Held::Items(items) => drop(self.arrays.insert(old, items)),
            Held::One(value) => {
                self.arrays.remove(&old);
                self.rewriter.bind(old, value);
            }
        }
    }
}
