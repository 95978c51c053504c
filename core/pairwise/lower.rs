//! From a traced kernel to its stages: adds the loads and the reduction, runs the passes, and cuts
//! the result by what each value depends on.

use std::cmp::Reverse;

use super::compiled::Signature;
use super::stages::Stages;
use super::{columns, patch};
use crate::Result;
use crate::cuda::writer::usual_roots;
use crate::element::Layout;
use crate::ir::passes::{self, Axes, Dependence};
use crate::ir::{Binary, Builder, Compare, Function, Scalar, Value};
use crate::reduce::Reduction;
use crate::view::{Inputs, Item, Position, Read, Reader};

/// The axes of a loop nest, outermost first. Without one, each side varies with both of its own.
const NEST: [Axes; 4] = [1, 2, 4, COLUMN];
const COLUMN: Axes = 8;
const TARGET: Axes = 1 | 2;
const SOURCE: Axes = 4 | COLUMN;

/// The stage that computes a value.
#[derive(Clone, Copy, PartialEq)]
enum Level {
    Uniform,
    Target,
    Source,
    Row,
    Pair,
}

impl Level {
    fn of(axes: Axes) -> Self {
        match axes {
            0 => Self::Uniform,
            _ if axes & SOURCE == 0 => Self::Target,
            _ if axes & TARGET == 0 => Self::Source,
            _ if axes & COLUMN == 0 => Self::Row,
            _ => Self::Pair,
        }
    }
}

/// The most bytes that are hoisted for a target or a source. A side with more would fit neither in
/// registers nor in a useful tile, so it passes only its index and is read where it lies.
const WIDEST_TARGET: usize = 512;
const WIDEST_SOURCE: usize = 768;

/// A kernel of more instructions gains too little by the usual step to be evaluated twice for it.
const HEAVIEST_USUAL: f64 = 64.0;

pub(super) fn lower(signature: &Signature, inputs: &Inputs) -> Result<Stages> {
    let Signature { kernel, mode, .. } = *signature;
    let output = signature
        .columns
        .as_ref()
        .map_or_else(|| kernel.output(), |(columns, _)| columns.narrowed.clone());
    let mut reduction = signature.reducer.build(kernel.name(), &output, mode)?;
    if signature.firsts.is_some() {
        reduction = reduction.unfinished();
    }
    let mut term = term(signature, inputs)?;
    let mut axes = if signature.nest.is_some() { NEST.to_vec() } else { vec![TARGET, SOURCE] };
    let indices = axes.len();
    axes.resize(term.function.parameters.len(), 0);
    let optimized = passes::optimize(&term.function, &axes, mode);

    let has_usual_step = reduction.usual_step.is_some();
    if signature.nest.is_some() {
        reduction.usual_step = None;
    } else if !reduction.is_histogram && !usual_roots(&optimized).is_empty() {
        reduction.usual_step.get_or_insert_with(|| never_void(&reduction.step));
    }
    axes.extend(reduction.identity.iter().map(|_| TARGET | SOURCE));
    term.function = passes::contract(&with_step(&optimized, &reduction, signature), &axes, mode);
    let mut stages = cut(term, &axes, indices, reduction, signature.near.has_cutoff());
    // The roots may have left the pair's stage.
    stages.usual.take_if(|usual| !has_usual_step && usual_roots(usual).is_empty());
    stages.patch = patch::patch(&stages);
    let Reduction { settle, merge, finish, .. } = &stages.reduction;
    let functions =
        [&stages.uniform, &stages.target, &stages.source, &stages.pair, settle, merge, finish];
    functions
        .into_iter()
        .chain(&stages.row)
        .chain(&stages.patch)
        .chain(&stages.usual)
        .chain(&stages.sieve)
        .try_for_each(Function::validate)?;
    Ok(stages)
}

/// A reduction's step, as its usual one.
fn never_void(step: &Function) -> Function {
    let mut builder = Builder::default();
    let parameters = builder.parameters_like(step, &step.parameters);
    let results = [builder.call(step, &parameters), vec![builder.bool(false)]].concat();
    builder.finish(results)
}

/// `(each side's indices, scalars) -> (what the kernel returns, the source's number,
/// whether the pair counts, the trap's number)`.
fn term(signature: &Signature, inputs: &Inputs) -> Result<Read> {
    let Signature { kernel, ref forms, .. } = *signature;
    let mut builder = Builder::default();
    let mut indices: Vec<_> = (0..if signature.nest.is_some() { 4 } else { 2 })
        .map(|_| builder.parameter(Scalar::U64))
        .collect();
    if let Some(chosen) = signature.chosen {
        let plane = builder.index(0);
        let index = builder.load(Scalar::U32, chosen, plane, indices[0]);
        indices[0] = builder.cast(index, Scalar::U64);
    }
    let mut reader = Reader::new(builder, inputs);
    let [target, source] = match &signature.nest {
        Some(nest) => nest.positions(&mut reader, std::array::from_fn(|axis| indices[axis])),
        None => [0, 1].map(|side| Position::at(reader.builder.name(indices[side], "index"))),
    };
    let mut number = source.index;
    if let Some((form, scalar)) = &signature.numbers {
        number = reader.read(form, &Layout::Scalar(*scalar), &source)?.scalars[0];
        number = reader.builder.cast(number, Scalar::U64);
    }
    let mut own = target.index;
    if let Some(first) = signature.firsts {
        own = reader.builder.binary(Binary::Add, own, reader.scalars[first]);
        number = reader.builder.binary(Binary::Add, number, reader.scalars[first + 1]);
    }
    if signature.skips_by_number {
        reader.guard = reader.builder.compare(Compare::Ne, number, own);
    }
    let only = Position::at(reader.builder.index(0));
    let positions = [&target, &source].into_iter().chain(std::iter::repeat(&only));
    let mut arguments = reader.arguments(kernel, forms.iter().zip(positions))?;
    let (targets, others) = arguments.split_at_mut(1);
    let is_near = signature.near.apply(&mut reader, [&mut targets[0], &mut others[0]])?;
    reader.guard = reader.builder.binary(Binary::And, reader.guard, is_near);
    let mut traced = kernel.trace()?;
    if let Some((wide, first)) = &signature.columns {
        traced.function = passes::columns(&traced.function, wide.range.clone(), columns::WIDTH);
        arguments.push(Item { scalars: vec![reader.scalars[*first]], tables: Vec::new() });
    }
    let results = [reader.call_traced(traced, arguments)?, vec![number, reader.guard]].concat();
    Ok(reader.finish(results))
}

/// `(what term takes, state) ->` the results of [`Stages::pair`] with the trap's number, then
/// whether the pair counts, and then those of [`Stages::usual`] if the reduction has such a step.
fn with_step(term: &Function, reduction: &Reduction, signature: &Signature) -> Function {
    let mut builder = Builder::default();
    let inputs = builder.parameters_like(term, &term.parameters);
    let state: Vec<_> =
        reduction.identity.iter().map(|start| builder.parameter(start.scalar())).collect();
    let results = builder.call(term, &inputs);
    let (numbered, last) = results.split_at(results.len() - 2);
    let (counts, trap) = (last[0], last[1]);
    let settings = &inputs[inputs.len() - signature.settings.len()..];
    let arguments = [&state, numbered, settings].concat();
    let step = |builder: &mut Builder, step: &Function, last_if_skipped: Value| {
        let stepped = builder.call_with(step, &arguments, None, Some(counts));
        let skipped = state.iter().copied().chain([last_if_skipped]);
        let each = stepped.into_iter().zip(skipped);
        each.map(|(new, old)| builder.select(counts, new, old)).collect::<Vec<_>>()
    };
    let no_bin = builder.integer(Scalar::U32, u32::MAX.into());
    let mut results = step(&mut builder, &reduction.step, no_bin);
    results.extend([trap, counts]);
    if let Some(usual_step) = &reduction.usual_step {
        let (no, no_trap) = (builder.bool(false), builder.integer(Scalar::U32, 0));
        let usual = step(&mut builder, usual_step, no);
        let traps = builder.compare(Compare::Ne, trap, no_trap);
        results.extend(&usual[..state.len()]);
        results.push(builder.binary(Binary::Or, usual[state.len()], traps));
    }
    builder.finish(results)
}

fn cut(read: Read, axes: &[Axes], indices: usize, reduction: Reduction, sieves: bool) -> Stages {
    let Read { function: whole, mut traps, buffer_names } = read;
    let state_len = reduction.identity.len();
    let (mut pair, others) =
        whole.results.split_at(state_len + usize::from(reduction.is_histogram) + 1);
    let (sieve, usual) = others.split_at(1);
    if let [rest @ .., trap] = pair
        && whole.is_zero(*trap)
    {
        pair = rest;
        traps.clear();
    }
    let dependence = Dependence::of_values(&whole, axes);
    let frontier = |outputs: &[Value], hoisted: &[Level]| {
        passes::frontier(&whole, &dependence, outputs, |axes| hoisted.contains(&Level::of(axes)))
    };
    let is_light = |outputs: &[Value]| {
        let hoisted = frontier(outputs, &[Level::Uniform, Level::Target, Level::Source]);
        let mut inputs: Vec<_> = hoisted.into_iter().map(|cut| cut.0).collect();
        inputs.extend(&whole.parameters);
        inputs.sort();
        inputs.dedup();
        let cost = passes::slice(&whole, &inputs, outputs).cost();
        !cost.has_loops && cost.instructions() <= HEAVIEST_USUAL
    };
    let usual = Some(usual).filter(|usual| !usual.is_empty() && is_light(usual));
    let sieve = sieves.then_some(sieve);
    let results = [pair, usual.unwrap_or_default(), sieve.unwrap_or_default()].concat();
    // The widest scalars first, so that a struct of them has no gaps.
    let at = |frontier: &[(Value, Axes)], level| {
        let mut values: Vec<_> =
            frontier.iter().filter(|cut| Level::of(cut.1) == level).map(|cut| cut.0).collect();
        values.sort_by_key(|&value| (Reverse(whole.scalar(value).bytes()), value));
        values.dedup();
        values
    };
    // What the pair stage takes, and what the row stage takes.
    let taken = |hoisted: &[Level]| {
        let of_pair = frontier(&results, &[hoisted, &[Level::Row]].concat());
        [frontier(&at(&of_pair, Level::Row), hoisted), of_pair].concat()
    };
    let mut hoisted = vec![Level::Uniform, Level::Target, Level::Source];
    let widest = taken(&hoisted);
    for (level, most) in [(Level::Target, WIDEST_TARGET), (Level::Source, WIDEST_SOURCE)] {
        if at(&widest, level).iter().map(|&value| whole.scalar(value).bytes()).sum::<usize>() > most
        {
            hoisted.retain(|&other| other != level);
        }
    }
    let inner = taken(&hoisted);
    let [target, source, row] =
        [Level::Target, Level::Source, Level::Row].map(|level| at(&inner, level));
    let outer = frontier(&[&target[..], &source].concat(), &[Level::Uniform]);
    let uniform = at(&[outer, inner].concat(), Level::Uniform);

    let (indices, rest) = whole.parameters.split_at(indices);
    let (target_indices, source_indices) = indices.split_at(indices.len() / 2);
    let (arguments, state) = rest.split_at(rest.len() - state_len);
    let stage = |inputs: &[&[Value]], outputs| {
        passes::branch(&passes::slice(&whole, &inputs.concat(), outputs))
    };
    let of_pair = |outputs| stage(&[&uniform, &target, &source, &row, state], outputs);
    Stages {
        uniform: stage(&[arguments], &uniform),
        target: stage(&[&uniform, target_indices], &target),
        source: stage(&[&uniform, source_indices], &source),
        row: (indices.len() == NEST.len()).then(|| stage(&[&uniform, &target, &source], &row)),
        pair: of_pair(pair),
        patch: None,
        usual: usual.map(of_pair),
        sieve: sieve.map(of_pair),
        reduction,
        traps,
        buffer_names,
    }
}
