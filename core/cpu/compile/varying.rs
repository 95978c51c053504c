//! Finds the values that may differ from lane to lane.

use crate::cpu::Slot;
use crate::ir::{Function, Loop, Op, Statement, Value};

/// Whether each value varies, by index.
///
/// A loop's variable is uniform if the lanes that are still in the loop agree on it, so a counter
/// is, however lanes leave. The only uniform arrays are lists of uniform items.
pub(super) fn varying(function: &Function, parameters: &[Slot]) -> Vec<bool> {
    let mut readers = vec![Vec::new(); function.value_count()];
    let mut pending: Vec<Value> = (function.parameters.iter().zip(parameters))
        .filter_map(|(&value, slot)| (slot.varying || slot.counts).then_some(value))
        .collect();
    let mut follows = |value: Value, sources: &[Value]| {
        if function.ty(value).is_array() && !matches!(function.op(value), Op::Array(_)) {
            pending.push(value);
        }
        sources.iter().for_each(|source| readers[source.index()].push(value));
    };
    function.walk(&mut |statement| match *statement {
        Statement::Let(value) => follows(value, &function.op(value).operands()),
        Statement::Loop(Loop { enter, ref carried, again, .. }) => {
            for variable in carried {
                follows(variable.current, &[variable.initial, variable.next]);
                follows(variable.last, &[variable.current, enter, again]);
            }
        }
        Statement::When(ref when) => {
            when.exports.iter().for_each(|&(inside, outside)| follows(outside, &[inside]));
        }
    });
    let mut varies = vec![false; function.value_count()];
    while let Some(value) = pending.pop() {
        if !std::mem::replace(&mut varies[value.index()], true) {
            pending.extend(&readers[value.index()]);
        }
    }
    varies
}
