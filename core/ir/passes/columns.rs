//! Makes a function with very many results give a few of them at a time.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::clean;
use crate::ir::rewrite::Rewriter;
use crate::ir::{Binary, Builder, Function, Op, Scalar, Statement, Type, Value, cost, fold};

/// `function` with one more parameter, `first`. Of this `range` of its results, which are of one
/// type, it gives only the `width` from `first` on. The others stay.
///
/// If they are the items of an array that a loop fills one by one, only those that are wanted are computed.
pub(crate) fn columns(function: &Function, range: Range<usize>, width: usize) -> Function {
    let mut builder = Builder::default();
    let rewriter = Rewriter::with_parameters(function, &mut builder);
    let mut picker = Picker { maps: maps(function), rewriter };
    let first = picker.rewriter.new.parameter(Scalar::U64);
    picker.rewriter.run(&mut |_, _| None);

    let (all, after) = (&function.results[range.clone()], &function.results[range.end..]);
    let (whole, copied) = (fold::array_of(function, all), picker.rewriter.values(all));
    let copied = picker.rewriter.new.array(copied);
    let mut results = picker.rewriter.values(&function.results[..range.start]);
    for column in 0..width {
        let column = picker.rewriter.new.index(column);
        let index = picker.rewriter.new.binary(Binary::Add, first, column);
        results.push(match whole {
            Some(array) => picker.item(array, index),
            None => picker.rewriter.new.get(copied, index),
        });
    }
    results.extend(picker.rewriter.values(after));
    clean(&builder.finish(results))
}

/// A loop that sets each item of an array in turn.
struct Map {
    counter: Value,
    item: Value,
    len: u32,
    /// The values that the loop defines.
    inside: HashSet<Value>,
}

/// Such loops, by the array that they leave.
fn maps(function: &Function) -> HashMap<Value, Map> {
    let always = |value| fold::truth(function, value) == Some(true);
    let mut maps = HashMap::new();
    for statement in &function.body {
        let Statement::Loop(each) = statement else { continue };
        let Some((counter, trips)) =
            cost::counter(function, each, each.again).filter(|_| always(each.enter))
        else {
            continue;
        };
        for variable in &each.carried {
            if let (&Op::Set { array, index, item, when }, Type::Array(_, len)) =
                (function.op(variable.next), function.ty(variable.next))
                && (array, index, u64::from(len)) == (variable.current, counter, trips)
                && always(when)
            {
                let variables = each.carried.iter().map(|variable| variable.current);
                let inside =
                    each.body.iter().flat_map(Statement::outputs).chain(variables).collect();
                maps.insert(variable.last, Map { counter, item, len, inside });
            }
        }
    }
    maps
}

struct Picker<'a> {
    rewriter: Rewriter<'a>,
    maps: HashMap<Value, Map>,
}

impl Picker<'_> {
    /// The item of an old array at a new index.
    fn item(&mut self, array: Value, index: Value) -> Value {
        if let Some(&Map { counter, item, len, .. }) = self.maps.get(&array) {
            let last = self.rewriter.new.index(len as usize - 1);
            let trip = self.rewriter.new.binary(Binary::Min, index, last);
            if let Some(item) = self.on_trip(array, item, &mut HashMap::from([(counter, trip)])) {
                return item;
            }
        }
        let array = self.rewriter.value(array);
        self.rewriter.new.get(array, index)
    }

    /// `value` on one trip of the loop that fills `array`, unless it needs the trips before.
    fn on_trip(
        &mut self,
        array: Value,
        value: Value,
        known: &mut HashMap<Value, Value>,
    ) -> Option<Value> {
        let (old, is_inside) =
            (self.rewriter.old, |value| self.maps[&array].inside.contains(&value));
        let new = match *old.op(value) {
            _ if known.contains_key(&value) => known[&value],
            _ if !is_inside(value) => self.rewriter.value(value),
            Op::Bound => return None,
            Op::Get { array: from, index } if !is_inside(from) => {
                let index = self.on_trip(array, index, known)?;
                self.item(from, index)
            }
            ref op => {
                op.operands()
                    .into_iter()
                    .try_for_each(|operand| self.on_trip(array, operand, known).map(drop))?;
                let builder = &mut *self.rewriter.new;
                let new = builder.push(op.map_operands(|operand| known[&operand]), old.ty(value));
                if old.is_risky(value) { builder.risky(new) } else { new }
            }
        };
        known.insert(value, new);
        Some(new)
    }
}
