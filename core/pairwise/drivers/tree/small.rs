//! Holds each target to its own sum of magnitudes, which the L2 norm does not do for small results.
//!
//! The targets are ranked by the size of their result, and checked against the direct sum at ranks that rise
//! geometrically. Where one is off, every result that so large an error could spoil is summed directly.

use super::effort::MARGIN;
use super::estimate::{Numbers, size};
use super::fields::{Field, Fields, numbers};
use super::problem::{Problem, gathered};
use crate::element::{Flat, Layout, scalars};
use crate::exec::Executor;
use crate::ir::Unary;
use crate::ir::passes::{self, FloatMode};
use crate::memo::memo;
use crate::pairwise::domain::Domain;
use crate::primitives::argsort::argsort;
use crate::primitives::map::mapped;
use crate::primitives::reduce::sum_of;
use crate::spatial::tree::Engine;
use crate::storage::{Storage, host};
use crate::trace::Kernel;
use crate::view::Node;
use crate::view::kernel_builder::{self, KernelBuilder};
use crate::{Error, Result};

/// The most that a target may be off, in tolerances of its own sum of magnitudes. A sample must do better.
const AIM: f64 = 100.0;
const SAMPLED: f64 = 0.25 * AIM;

/// Each rank that is checked is about this many times the last.
const STRIDE: f64 = 1.1;

/// What was done, in targets.
#[derive(Default)]
pub(super) struct Mended {
    pub(super) checked: usize,
    pub(super) summed: usize,
}

struct Ranking<'a> {
    problem: &'a Problem<'a>,
    fields: &'static Fields,
    norms: Vec<f64>,
    output: &'a Storage,
    /// For each target, its least field as a share of that field's norm.
    sizes: Storage,
    /// The `u32` index of the target of each rank.
    order: Storage,
}

/// Replaces the results in `output` that are too small for the tree's error.
pub(super) fn mend(
    engine: &impl Engine,
    problem: &Problem,
    output: &mut Storage,
    exec: Executor,
) -> Result<Mended> {
    let (ranking, mut mended) = (Ranking::new(problem, output)?, Mended::default());
    // Results that are exactly zero may be most of them, and are seldom wrong.
    let mut starts = vec![0, ranking.count_up_to(0.0)?];
    loop {
        let (checked, spoilt) = ranking.check(&starts, exec.within(0.0..0.0))?;
        mended.checked += checked;
        let Some(spoilt) = spoilt else { break };
        // It at least doubles, so that a long tail takes few rounds.
        mended.summed = ranking.count_up_to(spoilt)?.max(2 * mended.summed + 1).min(output.len());
        starts = vec![mended.summed];
    }
    if mended.summed == 0 {
        return Ok(mended);
    }
    let (order, layout) = (ranking.order, problem.call.kernel.output());
    let first =
        problem.stored(Node::array(&order).slice(vec![0], &[mended.summed]), &u32::__layout())?;
    let mut indices = host::with_capacity(mended.summed)?;
    first.load(|_, index: u32| indices.push(index))?;
    let mut sorted = problem.stored(gathered(Node::array(output), &order), &layout)?;
    sorted.copy_items(0, &problem.direct(Domain::Targets(&indices, &first), exec)?, &layout)?;
    let mut places = engine.invert(&order)?;
    places.set_shape(output.shape());
    *output = problem.stored(gathered(Node::array(&sorted), &places), &layout)?;
    Ok(mended)
}

impl<'a> Ranking<'a> {
    fn new(problem: &'a Problem, output: &'a Storage) -> Result<Self> {
        let (fields, results) = (Fields::of(&problem.call.kernel.output())?, Node::array(output));
        let norms = fields.norms(&results)?;
        let sizes = fields.least(&results, &norms)?;
        let order = argsort(Node::array(&sizes), &f32::__layout(), Executor::QUIET)?;
        let order = problem.apply(narrowed::__kernel(), &[Node::array(&order)])?;
        Ok(Self { problem, fields, norms, output, sizes, order })
    }

    /// How many targets have no more than this `size`.
    fn count_up_to(&self, size: f64) -> Result<usize> {
        let bound = Node::value(f32::__layout(), scalars(&(size as f32)));
        let ones = mapped(is_up_to::__kernel(), Node::array(&self.sizes), vec![bound]);
        let mut count = 0;
        sum_of(ones, &u32::__layout(), FloatMode::Fast, Executor::QUIET)?
            .load(|_, sum: u32| count = sum)?;
        Ok(count as usize)
    }

    /// Checks some ranks from each of these `starts` on. Gives their number, and if any is off, the size up
    /// to which results may be.
    fn check(&self, starts: &[usize], exec: Executor) -> Result<(usize, Option<f64>)> {
        let (problem, kernel, len) = (self.problem, self.problem.call.kernel, self.output.len());
        let steps =
            std::iter::successors(Some(0), |&step| Some((step as f64 * STRIDE) as usize + 1));
        let from = |&start: &usize| {
            steps.clone().map(move |step| start + step).take_while(|&rank| rank < len)
        };
        let mut ranks: Vec<_> = starts.iter().flat_map(from).map(|rank| rank as u32).collect();
        ranks.sort_unstable();
        ranks.dedup();
        if ranks.is_empty() {
            return Ok((0, None));
        }
        let (ranks, mut targets) = (problem.device.upload(&ranks)?, Vec::new());
        let indices = problem
            .stored(gathered(Node::array(&self.order), ranks.storage()), &u32::__layout())?;
        indices.load(|_, index: u32| targets.push(index))?;
        let at = |array, layout: &Layout| {
            numbers(&problem.stored(gathered(Node::array(array), &indices), layout)?, layout)
        };
        let (found, direct) =
            (at(self.output, &kernel.output())?, problem.sum_at(kernel, &targets, exec)?);
        let gaps: Numbers = found
            .iter()
            .zip(&direct)
            .map(|(a, b)| a.iter().zip(b).map(|(a, b)| a - b).collect())
            .collect();

        let allowed = SAMPLED * problem.settings.tolerance;
        // The largest error of a pick's fields that are off by this `measure`, as a share of the field's norm.
        let error = |k: usize, measure: &Numbers| {
            let of = |(field, norm): (&Field, &f64)| {
                let [gap, size] = [&gaps, measure].map(|all| size(&all[field.scalars.clone()], k));
                (gap > allowed * size).then(|| gap / norm)
            };
            self.fields.all.iter().zip(&self.norms).filter_map(of).reduce(f64::max)
        };
        // A sum of magnitudes is at least the sum, so most calls need none.
        if (0..targets.len()).all(|k| error(k, &direct).is_none()) {
            return Ok((targets.len(), None));
        }
        let magnitudes = problem.sum_at(magnitudes(kernel)?, &targets, exec)?;
        let sizes =
            at(&self.sizes, &f32::__layout())?.pop().ok_or_else(|| Error::internal("no sizes"))?;
        let spoilt = (0..targets.len())
            .filter_map(|k| Some(sizes[k].max(error(k, &magnitudes)? / (MARGIN * allowed))));
        Ok((2 * targets.len(), spoilt.reduce(f64::max)))
    }
}

#[tilefuse_macros::elementwise]
fn narrowed(index: usize) -> u32 {
    index as u32
}

#[tilefuse_macros::elementwise]
fn is_up_to(size: f32, bound: f32) -> u32 {
    (size <= bound) as u32
}

/// A kernel with the same parameters, which gives the magnitude of each scalar of the result.
fn magnitudes(kernel: Kernel) -> Result<Kernel> {
    let derive = |&kernel: &Kernel| {
        let (parameters, mut derived) = (kernel.parameters(), KernelBuilder::default());
        let (whole, _) = kernel_builder::open(&kernel.trace()?.function, &parameters);
        let terms =
            passes::slice(&whole, &whole.parameters, &whole.results[..kernel.output().width()]);
        let items: Vec<_> = parameters.iter().map(|parameter| derived.take(parameter)).collect();
        let terms = derived.call(&terms, &items, &[], None);
        let sizes = terms.into_iter().map(|term| derived.builder.unary(Unary::Abs, term)).collect();
        derived.finish(
            format!("{}_magnitudes", kernel.name()).leak(),
            kernel.output(),
            sizes,
            Vec::new(),
        )
    };
    memo(kernel, derive).copied()
}
