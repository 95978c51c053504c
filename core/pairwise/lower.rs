//! From a traced kernel to its stages: adds the loads and the reduction, runs the passes, and cuts
//! the result by what each value depends on.

use std::cmp::Reverse;

use super::stages::{Reduction, Stages};
use super::sum;
use crate::Result;
use crate::element::Layout;
use crate::ir::passes::{self, Axes, Dependence, FloatMode};
use crate::ir::{Buffer, Builder, Function, Scalar, TrapSite, Value};
use crate::trace::Kernel;

const UNIFORM: Axes = 0;
const TARGET: Axes = 1;
const SOURCE: Axes = 2;
const PAIR: Axes = TARGET | SOURCE;

/// The most bytes that are hoisted for a target or a source. A side with more would fit neither in
/// registers nor in a useful tile, so it passes only its index and is read where it lies.
const WIDEST_TARGET: usize = 512;
const WIDEST_SOURCE: usize = 768;

/// How a later argument reaches the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Passing {
    /// As parameters of the uniform stage.
    Scalars,
    /// As the one item of a buffer.
    Item,
    Table,
}

/// The stages of `kernel`, and a name for each of their buffers. Those are the targets, the
/// sources, each argument that is an item, and then each table.
pub(super) fn lower(
    kernel: Kernel,
    mode: FloatMode,
    passing: &[Passing],
) -> Result<(Stages, Vec<String>)> {
    let (step, reduction) = sum::sum(kernel.name(), &kernel.output(), mode)?;
    let traced = kernel.trace()?;
    let (term, buffer_names) = with_loads(kernel, &traced.function, passing);
    let mut axes = vec![UNIFORM; term.parameters.len()];
    axes[..2].copy_from_slice(&[TARGET, SOURCE]);
    let term = passes::optimize(&term, &axes, mode);

    axes.extend(reduction.identity.iter().map(|_| PAIR));
    let whole = passes::contract(&with_step(&term, &step, &reduction), &axes, mode);
    let stages = cut(whole, &axes, reduction, traced.traps);
    let Reduction { settle, merge, finish, .. } = &stages.reduction;
    let functions =
        [&stages.uniform, &stages.target, &stages.source, &stages.pair, settle, merge, finish];
    functions.into_iter().try_for_each(Function::validate)?;
    Ok((stages, buffer_names))
}

/// `(target's index, source's index, scalars of arguments) -> what the kernel returns`.
fn with_loads(kernel: Kernel, traced: &Function, passing: &[Passing]) -> (Function, Vec<String>) {
    let (parameters, mut builder) = (kernel.parameters(), Builder::default());
    let (mut buffers, mut tables, mut arguments) = (Vec::new(), Vec::new(), Vec::new());
    for (side, name) in parameters.iter().zip(["targets", "sources"]) {
        let index = builder.parameter(Scalar::U64);
        builder.name(index, "index");
        arguments.extend(load_item(
            &mut builder,
            &side.layout,
            Buffer(buffers.len() as u32),
            index,
        ));
        buffers.push(name.to_owned());
    }
    for (parameter, passing) in parameters[2..].iter().zip(passing) {
        match passing {
            Passing::Scalars => {
                arguments.extend(
                    parameter.layout.planes().iter().map(|plane| builder.parameter(plane.scalar)),
                );
            }
            Passing::Item => {
                let only = builder.index(0);
                arguments.extend(load_item(
                    &mut builder,
                    &parameter.layout,
                    Buffer(buffers.len() as u32),
                    only,
                ));
                buffers.push(parameter.name.to_owned());
            }
            Passing::Table => tables.push(parameter.name.to_owned()),
        }
    }
    let results = builder.call_with(traced, &arguments, Buffer(buffers.len() as u32), None);
    buffers.extend(tables);
    (builder.finish(results), buffers)
}

fn load_item(builder: &mut Builder, layout: &Layout, buffer: Buffer, item: Value) -> Vec<Value> {
    let load = |plane: &crate::element::Plane| {
        let offset = builder.index(plane.offset);
        builder.load(plane.scalar, buffer, offset, item)
    };
    layout.planes().iter().map(load).collect()
}

/// `(what term takes, state) -> state`, and then the trap's number if `term` gives one.
fn with_step(term: &Function, step: &Function, reduction: &Reduction) -> Function {
    let mut builder = Builder::default();
    let inputs: Vec<_> =
        term.parameters.iter().map(|&value| builder.parameter(term.scalar(value))).collect();
    let state: Vec<_> =
        reduction.identity.iter().map(|start| builder.parameter(start.scalar())).collect();
    let mut output = builder.call(term, &inputs);
    let trap = output.split_off(step.parameters.len() - state.len());
    let state = builder.call(step, &[state, output].concat());
    builder.finish([state, trap].concat())
}

fn cut(
    mut whole: Function,
    axes: &[Axes],
    reduction: Reduction,
    mut traps: Vec<TrapSite>,
) -> Stages {
    let state_len = reduction.identity.len();
    let never_traps = |trap: &Value| whole.constant(*trap).is_some_and(|number| number.bits() == 0);
    if whole.results.get(state_len).is_some_and(never_traps) {
        whole.results.pop();
        traps.clear();
    }
    let dependence = Dependence::of_values(&whole, axes);
    let frontier = |outputs: &[Value], hoisted: &[Axes]| {
        passes::frontier(&whole, &dependence, outputs, |axes| hoisted.contains(&axes))
    };
    // The widest scalars first, so that a struct of them has no gaps.
    let side = |frontier: &[(Value, Axes)], side: Axes| {
        let mut values: Vec<_> =
            frontier.iter().filter(|cut| cut.1 == side).map(|cut| cut.0).collect();
        values.sort_by_key(|&value| (Reverse(whole.scalar(value).bytes()), value));
        values.dedup();
        values
    };
    let mut hoisted = vec![UNIFORM, TARGET, SOURCE];
    let widest = frontier(&whole.results, &hoisted);
    for (axes, most) in [(TARGET, WIDEST_TARGET), (SOURCE, WIDEST_SOURCE)] {
        if side(&widest, axes).iter().map(|&value| whole.scalar(value).bytes()).sum::<usize>()
            > most
        {
            hoisted.retain(|&other| other != axes);
        }
    }
    let inner = frontier(&whole.results, &hoisted);
    let (target, source) = (side(&inner, TARGET), side(&inner, SOURCE));
    let uniform =
        side(&[frontier(&[&target[..], &source].concat(), &[UNIFORM]), inner].concat(), UNIFORM);

    let (indices, rest) = whole.parameters.split_at(2);
    let (arguments, state) = rest.split_at(rest.len() - state_len);
    let stage = |inputs: &[&[Value]], outputs| {
        passes::branch(&passes::slice(&whole, &inputs.concat(), outputs))
    };
    Stages {
        uniform: stage(&[arguments], &uniform),
        target: stage(&[&uniform, &indices[..1]], &target),
        source: stage(&[&uniform, &indices[1..]], &source),
        pair: stage(&[&uniform, &target, &source, state], &whole.results),
        reduction,
        traps,
    }
}
