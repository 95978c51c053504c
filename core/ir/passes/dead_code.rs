//! Keeps only what some values need.

use crate::ir::rewrite::Rewriter;
use crate::ir::{Builder, Function, Statement, Value};

/// The function without dead code, and with each loop variable that never changes replaced by its
/// value. Either can let more fold, so it repeats while the function shrinks.
pub(crate) fn clean(function: &Function) -> Function {
    let mut function = slice(function, &function.parameters, &function.results);
    loop {
        let cleaner = slice(&function, &function.parameters, &function.results);
        if cleaner.value_count() >= function.value_count() {
            return cleaner;
        }
        function = cleaner;
    }
}

/// The part of `function` that computes `outputs` from `inputs`, which become its parameters. All
/// are scalars defined outside any loop.
pub(crate) fn slice(function: &Function, inputs: &[Value], outputs: &[Value]) -> Function {
    let mut is_input = vec![false; function.value_count()];
    inputs.iter().for_each(|input| is_input[input.index()] = true);
    let (wanted, _) = needs(function, outputs, |value| is_input[value.index()]);
    let mut builder = Builder::default();
    let mut rewriter = Rewriter::new(function, &mut builder);
    rewriter.wanted = Some(&wanted);
    inputs.iter().for_each(|&input| rewriter.parameter(input));
    rewriter.run(&mut |_, _| None);
    let results = rewriter.values(outputs);
    builder.finish(results)
}

/// Walks back from `outputs`, stopping at constants and wherever `is_given`. Returns whether each
/// value must be computed, and the given values that were reached, in order of definition.
pub(super) fn needs(
    function: &Function,
    outputs: &[Value],
    is_given: impl Fn(Value) -> bool,
) -> (Vec<bool>, Vec<Value>) {
    needs_by(function, &sources(function), outputs, is_given)
}

/// The same, where each value is computed from these `sources`.
pub(super) fn needs_by(
    function: &Function,
    sources: &[Vec<Value>],
    outputs: &[Value],
    is_given: impl Fn(Value) -> bool,
) -> (Vec<bool>, Vec<Value>) {
    let (mut needed, mut given) = (vec![false; function.value_count()], Vec::new());
    let mut pending = outputs.to_vec();
    while let Some(value) = pending.pop() {
        if function.constant(value).is_some() {
            continue;
        }
        if is_given(value) {
            given.push(value);
        } else if !std::mem::replace(&mut needed[value.index()], true) {
            pending.extend(&sources[value.index()]);
        }
    }
    given.sort();
    given.dedup();
    (needed, given)
}

/// The values that each value is computed from. A loop's variable comes from what decides the
/// number of trips, too.
pub(super) fn sources(function: &Function) -> Vec<Vec<Value>> {
    let mut sources = vec![Vec::new(); function.value_count()];
    function.walk(&mut |statement| match statement {
        Statement::Let(value) => sources[value.index()] = function.op(*value).operands(),
        Statement::Loop(each) => {
            for variable in &each.carried {
                let from = vec![variable.initial, variable.next, each.enter, each.again];
                sources[variable.current.index()] = from.clone();
                sources[variable.last.index()] = from;
            }
        }
        Statement::When(when) => {
            for &(inside, outside) in &when.exports {
                sources[outside.index()] = vec![inside];
            }
        }
    });
    sources
}

/// The values that each value is among the `sources` of.
pub(super) fn users(function: &Function, sources: &[Vec<Value>]) -> Vec<Vec<Value>> {
    let mut users = vec![Vec::new(); function.value_count()];
    for (user, sources) in function.values().zip(sources) {
        sources.iter().for_each(|source| users[source.index()].push(user));
    }
    users
}
