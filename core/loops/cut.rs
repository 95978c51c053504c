//! Cuts a kernel with its reduction into stages, by what each value depends on.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::stages::{Fast, Stages};
use crate::ir::passes::{self, Axes, Dependence};
use crate::ir::{Function, TrapSite, Value};
use crate::reduce::{Reduction, SCREENED};

/// The axes of a grid loop, outermost first. Without one, each side varies with both of its own.
pub(crate) const GRID_AXES: [Axes; 4] = [1, 2, 4, COLUMN];
const COLUMN: Axes = 8;
pub(crate) const TARGET: Axes = 1 | 2;
pub(crate) const SOURCE: Axes = 4 | COLUMN;
/// What the reduction's state varies with, beside both sides.
pub(crate) const STATE: Axes = 16;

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

/// A kernel of more instructions gains too little by the speculative step to be evaluated twice for it,
/// unless that step screens it in a cheaper form.
pub(crate) const HEAVIEST_SPECULATIVE: f64 = 64.0;

/// A function of `(each side's indices, scalars, state)`, and the values of it that stages give.
pub(crate) struct Whole {
    pub(crate) function: Function,
    /// It ends with the trap's number.
    pub(crate) pair: Vec<Value>,
    pub(crate) cutoff_predicate: Option<Value>,
    pub(crate) speculative: Option<Vec<Value>>,
    /// Like `pair`, and whether the target and the source fit.
    pub(crate) fast: Option<(Vec<Value>, [Value; 2])>,
}

pub(crate) fn cut(
    whole: Whole,
    axes: &[Axes],
    (indices, hoists_all): (usize, bool),
    (reduction, is_ready): (Reduction, Option<Function>),
    (mut traps, buffer_names): (Vec<TrapSite>, Vec<String>),
) -> Stages {
    let Whole { function: whole, mut pair, cutoff_predicate, speculative, mut fast } = whole;
    if pair.pop_if(|trap| whole.is_zero(*trap)).is_some() {
        fast.iter_mut().for_each(|fast| fast.0.truncate(pair.len()));
        traps.clear();
    }
    fast.take_if(|fast| fast.0 == pair);
    let dependence = Dependence::of_values(&whole, axes);
    let frontier = |outputs: &[Value], hoisted: &[Level]| {
        passes::frontier(&whole, &dependence, outputs, |axes| hoisted.contains(&Level::of(axes)))
    };
    let cost = |outputs: &[Value]| {
        let hoisted = frontier(outputs, &[Level::Uniform, Level::Target, Level::Source]);
        let mut inputs: Vec<_> = hoisted.into_iter().map(|cut| cut.0).collect();
        inputs.extend(&whole.parameters);
        inputs.sort();
        inputs.dedup();
        passes::slice(&whole, &inputs, outputs).cost()
    };
    let speculative = speculative.filter(|speculative| {
        let (cost, full) =
            (cost(speculative), cost(&pair).instructions() - reduction.step.cost().instructions());
        let heaviest =
            if cost.instructions() < 0.9 * full { SCREENED } else { HEAVIEST_SPECULATIVE };
        !cost.has_loops && cost.instructions() <= heaviest
    });
    let (hot, fits) = fast.as_ref().map_or((&[][..], &[][..]), |(pair, fits)| (pair, fits));
    let results =
        [&pair, speculative.as_deref().unwrap_or_default(), cutoff_predicate.as_slice(), hot]
            .concat();
    let is_hot: HashSet<_> =
        frontier(hot, &[Level::Uniform, Level::Target, Level::Source]).into_iter().collect();
    // The widest scalars first, so that a struct of them has no gaps, and those that are read most together.
    let at = |frontier: &[(Value, Axes)], level| {
        let mut cuts: Vec<_> = frontier.iter().filter(|cut| Level::of(cut.1) == level).collect();
        cuts.sort_by_cached_key(|&cut| {
            (Reverse(whole.scalar(cut.0).bytes()), !is_hot.contains(cut), cut.0)
        });
        cuts.dedup();
        cuts.into_iter().map(|cut| cut.0).collect::<Vec<_>>()
    };
    // What the pair stage takes, and what the row stage takes.
    let taken = |hoisted: &[Level]| {
        let of_pair = frontier(&results, &[hoisted, &[Level::Row]].concat());
        [frontier(&at(&of_pair, Level::Row), hoisted), of_pair].concat()
    };
    let mut hoisted = vec![Level::Uniform, Level::Target, Level::Source];
    let widest = taken(&hoisted);
    for (level, most) in [(Level::Target, WIDEST_TARGET), (Level::Source, WIDEST_SOURCE)] {
        let bytes = at(&widest, level).into_iter().map(|value| whole.scalar(value).bytes());
        if !hoists_all && bytes.sum::<usize>() > most {
            hoisted.retain(|&other| other != level);
        }
    }
    let inner = taken(&hoisted);
    let [target, source, row] =
        [Level::Target, Level::Source, Level::Row].map(|level| at(&inner, level));
    let outer = frontier(&[&target[..], &source, fits].concat(), &[Level::Uniform]);
    let uniform = at(&[outer, inner].concat(), Level::Uniform);

    let (indices, rest) = whole.parameters.split_at(indices);
    let (target_indices, source_indices) = indices.split_at(indices.len() / 2);
    let (arguments, state) =
        rest.split_at(rest.len() - axes.iter().filter(|&&axes| axes & STATE != 0).count());
    let stage = |inputs: &[&[Value]], outputs: &[Value]| {
        passes::branch(&passes::slice(&whole, &inputs.concat(), outputs))
    };
    let of_pair = |outputs: &[Value]| stage(&[&uniform, &target, &source, &row, state], outputs);
    let test = |inputs: [&[Value]; 3], fits| passes::slice(&whole, &inputs.concat(), &[fits]);
    let fast = is_ready.filter(|_| fast.is_some()).map(|is_ready| Fast {
        pair: of_pair(hot),
        target_fits: test([&uniform, &target, target_indices], fits[0]),
        source_fits: test([&uniform, &source, source_indices], fits[1]),
        is_ready,
    });
    Stages {
        uniform: stage(&[arguments], &uniform),
        target: stage(&[&uniform, target_indices], &target),
        source: stage(&[&uniform, source_indices], &source),
        row: (indices.len() == GRID_AXES.len()).then(|| stage(&[&uniform, &target, &source], &row)),
        pair: of_pair(&pair),
        register_tile: None,
        speculative: speculative.map(|speculative| of_pair(&speculative)),
        fast,
        cutoff_predicate: cutoff_predicate.map(|cutoff_predicate| of_pair(&[cutoff_predicate])),
        reduction,
        traps,
        buffer_names,
    }
}
