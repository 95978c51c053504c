//! From a traced kernel to its stages: adds the loads and the reduction, runs the passes, and cuts
//! the result by what each value depends on.

use std::cmp::Reverse;

use super::compiled::Signature;
use super::stages::Stages;
use crate::Result;
use crate::element::Layout;
use crate::ir::passes::{self, Axes, Dependence};
use crate::ir::{Binary, Builder, Compare, Function, Scalar, Value};
use crate::reduce::Reduction;
use crate::view::{Inputs, Position, Read, Reader};

const UNIFORM: Axes = 0;
const TARGET: Axes = 1;
const SOURCE: Axes = 2;
const PAIR: Axes = TARGET | SOURCE;

/// The most bytes that are hoisted for a target or a source. A side with more would fit neither in
/// registers nor in a useful tile, so it passes only its index and is read where it lies.
const WIDEST_TARGET: usize = 512;
const WIDEST_SOURCE: usize = 768;

pub(super) fn lower(signature: &Signature, inputs: &Inputs) -> Result<Stages> {
    let Signature { kernel, mode, .. } = *signature;
    let reduction = signature.reducer.build(kernel.name(), &kernel.output(), mode)?;
    let mut term = term(signature, inputs)?;
    let mut axes = vec![UNIFORM; term.function.parameters.len()];
    axes[..2].copy_from_slice(&[TARGET, SOURCE]);
    let optimized = passes::optimize(&term.function, &axes, mode);

    axes.extend(reduction.identity.iter().map(|_| PAIR));
    term.function = passes::contract(&with_step(&optimized, &reduction, signature), &axes, mode);
    let stages = cut(term, &axes, reduction);
    let Reduction { settle, merge, finish, .. } = &stages.reduction;
    let functions =
        [&stages.uniform, &stages.target, &stages.source, &stages.pair, settle, merge, finish];
    functions.into_iter().try_for_each(Function::validate)?;
    Ok(stages)
}

/// `(target's index, source's index, scalars) -> (what the kernel returns, the source's number,
/// whether the pair counts, the trap's number)`.
fn term(signature: &Signature, inputs: &Inputs) -> Result<Read> {
    let Signature { kernel, ref forms, .. } = *signature;
    let mut builder = Builder::default();
    let [target, source] = [(); 2].map(|()| {
        let index = builder.parameter(Scalar::U64);
        Position::at(builder.name(index, "index"))
    });
    let mut reader = Reader::new(builder, inputs);
    let mut number = source.index;
    if let Some((form, scalar)) = &signature.numbers {
        number = reader.read(form, &Layout::Scalar(*scalar), &source)?.scalars[0];
        number = reader.builder.cast(number, Scalar::U64);
    }
    if signature.skips_by_number {
        reader.guard = reader.builder.compare(Compare::Ne, number, target.index);
    }
    let only = Position::at(reader.builder.index(0));
    let positions = [&target, &source].into_iter().chain(std::iter::repeat(&only));
    let mut arguments = reader.arguments(kernel, forms.iter().zip(positions))?;
    let (targets, others) = arguments.split_at_mut(1);
    let is_near = signature.near.apply(&mut reader, kernel, &targets[0], &mut others[0]);
    reader.guard = reader.builder.binary(Binary::And, reader.guard, is_near);
    let results = [reader.call(kernel, arguments)?, vec![number, reader.guard]].concat();
    Ok(reader.finish(results))
}

/// `(what term takes, state) -> state`, then the bin of a histogram, and then the trap's number.
fn with_step(term: &Function, reduction: &Reduction, signature: &Signature) -> Function {
    let mut builder = Builder::default();
    let inputs: Vec<_> =
        term.parameters.iter().map(|&value| builder.parameter(term.scalar(value))).collect();
    let mut state: Vec<_> =
        reduction.identity.iter().map(|start| builder.parameter(start.scalar())).collect();
    let results = builder.call(term, &inputs);
    let (numbered, last) = results.split_at(results.len() - 2);
    let (counts, trap) = (last[0], last[1]);
    let settings = &inputs[inputs.len() - signature.settings.len()..];
    let stepped = builder.call_with(
        &reduction.step,
        &[&state, numbered, settings].concat(),
        None,
        Some(counts),
    );
    state.push(builder.integer(Scalar::U32, u32::MAX.into()));
    let mut results: Vec<_> =
        stepped.into_iter().zip(state).map(|(new, old)| builder.select(counts, new, old)).collect();
    results.push(trap);
    builder.finish(results)
}

fn cut(read: Read, axes: &[Axes], reduction: Reduction) -> Stages {
    let Read { function: mut whole, mut traps, buffer_names } = read;
    let state_len = reduction.identity.len();
    if whole
        .results
        .last()
        .is_some_and(|&trap| whole.constant(trap).is_some_and(|number| number.bits() == 0))
    {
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
        buffer_names,
    }
}
