//! Which values have derivatives, and which should have but lose them.

use std::borrow::Cow;

use super::super::dead_code::{clean, needs_by, sources, users};
use crate::ir::rewrite::rewrite;
use crate::ir::{Function, Math, Op, Value};

/// Whether each value is a float that varies smoothly with a `chosen` parameter.
pub(super) fn active(function: &Function, chosen: &[bool]) -> Vec<bool> {
    let is_float = |value| function.scalar(value).is_float();
    let seeds = function.parameters.iter().zip(chosen).filter(|&(&p, &is)| is && is_float(p));
    let is_step = |value| {
        use Math::{Ceil, Floor, Round, RoundTiesEven, Trunc};
        matches!(function.op(value), Op::Math(Floor | Ceil | Trunc | Round | RoundTiesEven, _))
    };
    let reached = spread(function, seeds.map(|seed| *seed.0), |to| is_float(to) && !is_step(to));
    reached.iter().map(Option::is_some).collect()
}

/// The function as it is once a derivative has been taken in the `chosen` parameters: see [`Op::Varies`].
pub(super) fn once_varied<'a>(function: &'a Function, chosen: &[bool]) -> Cow<'a, Function> {
    if !function.computed().any(|value| matches!(function.op(value), Op::Varies { .. })) {
        return Cow::Borrowed(function);
    }
    let is_active = active(function, chosen);
    Cow::Owned(clean(&rewrite(function, &mut |rewriter, old| match *function.op(old) {
        Op::Varies { argument, order } if is_active[argument.index()] => {
            let op = Op::Varies { argument: rewriter.value(argument), order: order - 1 };
            Some(if order == 1 {
                rewriter.new.bool(true)
            } else {
                rewriter.new.push(op, function.ty(old))
            })
        }
        _ => None,
    })))
}

/// A conversion of an active float to its bits, from which a float that the results need is made. It
/// does not matter how a value with a stated derivative is made.
pub(crate) fn lost_in_bits(function: &Function, chosen: &[bool]) -> Option<Value> {
    let (is_active, mut seeds, mut floats) = (active(function, chosen), Vec::new(), Vec::new());
    for value in function.computed() {
        match *function.op(value) {
            Op::Bitcast(from) if is_active[from.index()] => seeds.push(value),
            Op::Bitcast(from) | Op::Cast(from) if function.scalar(value).is_float() => {
                floats.push((value, from));
            }
            _ => {}
        }
    }
    let origins = spread(function, seeds.into_iter(), |to| function.scalar(to).is_integer());
    let results = function.results.iter().filter(|&&result| function.scalar(result).is_float());
    let mut sources = sources(function);
    for value in function.computed() {
        if let Op::Sloped { argument, .. } = *function.op(value) {
            sources[value.index()] = vec![argument];
        }
    }
    let (needed, _) =
        needs_by(function, &sources, &results.copied().collect::<Vec<_>>(), |_| false);
    floats.iter().filter(|made| needed[made.0.index()]).find_map(|made| origins[made.1.index()])
}

/// For each value, a seed that flows into it through values that all `can_hold` one. Conditions and
/// indices only choose, so nothing flows from them. Conditions need no case here: no `bool` holds a seed.
pub(super) fn spread(
    function: &Function,
    seeds: impl Iterator<Item = Value>,
    can_hold: impl Fn(Value) -> bool,
) -> Vec<Option<Value>> {
    let mut sources = sources(function);
    for value in function.computed() {
        let sources = &mut sources[value.index()];
        match *function.op(value) {
            Op::Set { array, item, .. } => *sources = vec![array, item],
            Op::Get { array, .. } => *sources = vec![array],
            Op::Sloped { argument, .. } => *sources = vec![argument],
            Op::Load { .. } => sources.clear(),
            _ => {}
        }
    }
    let users = users(function, &sources);
    let mut origins = vec![None; function.value_count()];
    let mut pending: Vec<_> = seeds.map(|seed| (seed, seed)).collect();
    while let Some((value, seed)) = pending.pop() {
        if origins[value.index()].is_none() {
            origins[value.index()] = Some(seed);
            let users = users[value.index()].iter().filter(|&&user| can_hold(user));
            pending.extend(users.map(|&user| (user, seed)));
        }
    }
    origins
}
