//! One sum by a tree, at one effort.
//!
//! The targets' points, proxies and lists take several times the memory of the targets. So many
//! targets are cut into batches that lie together in space, each with a tree of its own.

use std::iter::once;
use std::slice::from_ref;
use std::sync::Arc;

use super::effort::{Effort, Leaves};
use super::fields::{Fields, reciprocals};
use super::kept::Kept;
use super::problem::{Problem, gathered};
use crate::element::Flat;
use crate::exec::Executor;
use crate::ir::TrapSite;
use crate::loops::Job;
use crate::loops::stages::Trap;
use crate::pairwise::skeletons::ranges::{self, Skipping, Sums};
use crate::reduce::Reducer;
use crate::spatial::tree::{Engine, Grown, Growth};
use crate::storage::Storage;
use crate::view::Node;
use crate::{Error, ErrorKind, Result};

/// The most points or records, so that a place among them and among partial sums fits in 32 bits.
const MOST_POINTS: usize = 1 << 31;

/// The leaves of the tree that only orders the targets, for each batch.
const LEAVES_TO_A_BATCH: usize = 64;

pub(super) struct Attempt<'a, E> {
    pub(super) engine: &'a E,
    pub(super) problem: &'a Problem<'a>,
    /// Targets in batches keep no trees.
    pub(super) kept: Option<&'a mut Kept>,
    pub(super) effort: Effort,
    pub(super) leaves: Leaves,
    /// The most targets in a batch.
    pub(super) batch: usize,
    /// The most pairs that the attempt is worth.
    pub(super) most_pairs: f64,
    /// Those that have been summed.
    pub(super) pairs: u64,
    /// See [`Engine::interpolate`]. The first batch finds them for all.
    pub(super) scales: Vec<f64>,
}

/// Both are by the targets' index.
pub(super) struct Outcome {
    pub(super) output: Storage,
    /// See [`Engine::interpolate`].
    pub(super) tails: Storage,
}

/// What all batches meet.
struct Sources<T> {
    grown: Arc<Grown<T>>,
    /// `None` if they are read where they lie.
    records: Option<Storage>,
}

struct Batch<'a> {
    targets: Node<'a>,
    /// Which of the user's targets they are, unless they are all.
    indices: Option<&'a Storage>,
    /// For each target, the place of the source that it leaves out.
    own_sources: Option<Storage>,
}

impl<E: Engine> Attempt<'_, E> {
    /// `None` if it would take more pairs than it is worth.
    pub(super) fn run(&mut self, exec: Executor) -> Result<Option<Outcome>> {
        let (engine, problem) = (self.engine, self.problem);
        let targets = problem.call.arguments[0].clone();
        problem.make_room();
        if targets.len() <= self.batch {
            let sources = self.sources()?;
            // A rank has more sources than targets, and its own come first.
            let own = |all: Storage| match all.len() == targets.len() {
                true => Ok(all),
                false => problem
                    .stored(Node::array(&all).slice(vec![0], &[targets.len()]), &u32::__layout()),
            };
            let own_sources = self.source_places(&sources)?.map(own).transpose()?;
            let batch = Batch { targets, indices: None, own_sources };
            return self.sum(batch, &sources, exec);
        }
        self.kept = None;
        let growth =
            Growth { leaf: self.batch / LEAVES_TO_A_BATCH, decay: None, has_extent: false };
        let order = self.grow(0, &targets, growth)?.order.share();
        let Some(sorted) = self.sum_batches(&order, exec)? else { return Ok(None) };
        problem.make_room();
        let mut places = engine.invert(&order)?;
        places.set_shape(&targets.shape);
        let unsorted = |sorted: Storage, layout| {
            problem.stored(gathered(Node::array(&sorted), &places), &layout)
        };
        let output = unsorted(sorted.output, problem.call.kernel.output())?;
        Ok(Some(Outcome { output, tails: unsorted(sorted.tails, f32::__layout())? }))
    }

    /// The outcome in the targets' `order`.
    fn sum_batches(&mut self, order: &Storage, exec: Executor) -> Result<Option<Outcome>> {
        let (problem, len, sources) = (self.problem, order.len(), self.sources()?);
        let (layout, source_places) = (problem.call.kernel.output(), self.source_places(&sources)?);
        let mut output = Storage::allocate(&problem.device, &[len], layout.bytes())?;
        let mut tails = Storage::allocate(&problem.device, &[len], size_of::<f32>())?;
        let new_indices = |view: Node| problem.stored(view, &u32::__layout());
        let batch_len = len.div_ceil(len.div_ceil(self.batch));
        for first in (0..len).step_by(batch_len) {
            let places = first..len.min(first + batch_len);
            let indices = new_indices(Node::array(order).slice(vec![first], &[places.len()]))?;
            let own = |all| new_indices(gathered(Node::array(all), &indices));
            let batch = Batch {
                targets: gathered(problem.call.arguments[0].clone(), &indices),
                indices: Some(&indices),
                own_sources: source_places.as_ref().map(own).transpose()?,
            };
            let [start, end] = [places.start, places.end].map(|place| place as f64 / len as f64);
            let Some(part) = self.sum(batch, &sources, exec.within(start..end))? else {
                return Ok(None);
            };
            output.copy_items(first, &part.output, &layout)?;
            tails.copy_items(first, &part.tails, &f32::__layout())?;
        }
        Ok(Some(Outcome { output, tails }))
    }

    fn grow(&mut self, side: usize, items: &Node, growth: Growth) -> Result<Arc<Grown<E::Tree>>> {
        let (engine, leaves, parts) = (self.engine, self.leaves, self.problem.parts);
        let places = self.problem.apply(parts.locate[side], from_ref(items))?;
        let grow = |places: &Storage| {
            let grown = engine.grow(places, growth)?;
            let Some(finer) = leaves.refit(growth, grown.proxies as f64 / items.len() as f64)
            else {
                return Ok(grown);
            };
            drop(grown);
            engine.grow(places, finer)
        };
        let grown = match &mut self.kept {
            Some(kept) => kept.tree(
                side,
                (places, &parts.locate[side].output()),
                (parts.space, growth),
                grow,
            )?,
            None => Arc::new(grow(&places)?),
        };
        if items.len() + grown.proxies > MOST_POINTS {
            let message = format!(
                "the tree of `{}` has over {MOST_POINTS} items and proxies on one side; work in \
                 smaller parts",
                self.problem.call.kernel.name()
            );
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        Ok(grown)
    }

    fn sources(&mut self) -> Result<Sources<E::Tree>> {
        let (engine, problem, arguments) =
            (self.engine, self.problem, &self.problem.call.arguments);
        let grown = self.grow(1, &arguments[1], self.leaves.of_sources(self.effort))?;
        problem.make_room();
        let Some(record) = problem.parts.record else {
            return Ok(Sources { grown, records: None });
        };
        let arguments = [&[gathered(arguments[1].clone(), &grown.order)], &arguments[2..]].concat();
        let mut records =
            problem.apply_in(&[grown.order.len() + grown.proxies], record, &arguments)?;
        if let Some(weights) = problem.parts.weights {
            engine.place_proxies(&grown.tree, &mut records)?;
            engine.spread(&grown.tree, &mut records, weights)?;
        }
        Ok(Sources { grown, records: Some(records) })
    }

    fn source_places(&self, sources: &Sources<E::Tree>) -> Result<Option<Storage>> {
        self.problem.call.skip_self.then(|| self.engine.invert(&sources.grown.order)).transpose()
    }

    /// What keeps the channels of one field from hiding those of another, whose units are smaller.
    fn scales_of(&self, channels: Node) -> Result<Vec<f64>> {
        let Problem { call, parts, .. } = self.problem;
        if Fields::of(&call.kernel.output())?.all.len() == 1 {
            return Ok(vec![1.0; parts.channels]);
        }
        Ok(reciprocals(&Fields::of(&parts.field.output())?.norms(&channels)?))
    }

    fn sum(
        &mut self,
        Batch { targets, indices, mut own_sources }: Batch,
        sources: &Sources<E::Tree>,
        exec: Executor,
    ) -> Result<Option<Outcome>> {
        let (engine, problem) = (self.engine, self.problem);
        let (parts, arguments) = (problem.parts, &problem.call.arguments);
        let grown = self.grow(0, &targets, self.leaves.of_targets(self.effort))?;
        problem.exec.poll()?;
        let lists = match self.kept.as_ref().and_then(|kept| kept.lists.clone()) {
            Some(lists) => lists,
            None => Arc::new(engine.walk(&grown.tree, &sources.grown.tree)?),
        };
        self.kept.iter_mut().for_each(|kept| kept.lists = Some(lists.clone()));
        let pairs = lists.1;
        if (self.pairs + pairs) as f64 > self.most_pairs {
            return Ok(None);
        }
        self.pairs += pairs;
        problem.make_room();

        let records = match &sources.records {
            Some(records) => Node::array(records),
            None => gathered(arguments[1].clone(), &sources.grown.order),
        };
        let sorted = [gathered(targets.clone(), &grown.order)];
        let mut points =
            problem.apply_in(&[targets.len() + grown.proxies], parts.locate[0], &sorted)?;
        engine.place_proxies(&grown.tree, &mut points)?;
        let job = problem.field(Node::array(&points), records.clone()).job(&Reducer::Sum.into())?;
        let skipping = (own_sources.as_ref())
            .map(|source_places| Skipping { target_order: &grown.order, source_places });
        let (sites, orders) = (&job.compiled.stages.traps, || once(&grown.order).chain(indices));
        let on_trap = &|trap: Trap| match TrapSite::numbered(sites, trap.site) {
            Ok(site) => problem.explain_trap(orders(), trap.target as usize, site),
            Err(unknown) => unknown,
        };
        let Sums { mut channels, mut is_skipped } =
            ranges::sum(&Job { on_trap, ..job }, &lists.0, skipping, exec)?;
        if self.scales.is_empty() {
            self.scales = self.scales_of(Node::array(&channels).slice(vec![0], &[points.len()]))?;
        }
        let tails = engine.interpolate(&grown, &points, &mut channels, &self.scales)?;
        drop((lists, points));

        let mut places = engine.invert(&grown.order)?;
        let by_target = own_sources.iter_mut().chain(&mut is_skipped).chain([&mut places]);
        by_target.for_each(|array| array.set_shape(&targets.shape));
        let channels = gathered(Node::array(&channels), &places);
        let (mut combine, mut arguments) =
            (parts.combine, [&[targets, channels], &arguments[2..]].concat());
        if let Some((own_sources, is_skipped)) = own_sources.as_ref().zip(is_skipped.as_ref()) {
            arguments.extend([gathered(records, own_sources), Node::array(is_skipped)]);
            combine = parts.combine_without_self;
        }
        Ok(Some(Outcome { output: problem.apply(combine, &arguments)?, tails }))
    }
}
