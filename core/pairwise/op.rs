//! One pairwise call without its types: checks it, and sends it to the loop skeleton that suits it.

use super::all_pairs;
use super::columns::Columns;
use super::compiled::{Compiled, Signature};
use super::job::Job;
use super::lists::{self, Lists};
use super::near::{self, Near};
use super::nest::Nest;
use super::stages::Trap;
use super::tree;
use super::workload::Shape;
use crate::cluster::{Ranks, together};
use crate::device::note_cpu_call;
use crate::element::Flat;
use crate::ir::TrapSite;
use crate::ir::passes::FloatMode;
use crate::pace::{self, Progress};
use crate::reduce::{Reducer, Request};
use crate::storage::Storage;
use crate::trace::Kernel;
use crate::view::{Form, Inputs, Node};
use crate::{Device, Error, ErrorKind, Result};

pub(crate) struct Call<'a> {
    pub(super) kernel: Kernel,
    /// The targets, the sources, and then the later arguments.
    pub(super) arguments: Vec<Node<'a>>,
    pub(super) lists: Option<Lists<'a>>,
    pub(super) near: Near,
    pub(crate) tree: Option<tree::Settings>,
    pub(super) subset: Subset<'a>,
    pub(super) skip_self: bool,
    /// Whether the sources are the items of a whole-array reduction, and the one target is made up.
    pub(super) is_whole_array: bool,
    /// Whether the targets are the user's sources, and the sources their targets.
    pub(super) is_transposed: bool,
    /// Whether gradients are those of `log_sum_exp`.
    pub(super) is_through_logarithm: bool,
    pub(crate) mode: FloatMode,
    pub(crate) progress: Option<Progress<'a>>,
    pub(crate) ranks: Option<&'a Ranks>,
    pub(super) block: Option<Block>,
    /// The shape that a test asks for in place of the best one.
    pub(crate) wish: Option<Shape>,
}

/// Where a call lies in one that is spread. Its output is the reduction's state.
#[derive(Clone, Copy)]
pub(super) struct Block {
    /// The index of its first target, and of its first source.
    pub(super) firsts: [usize; 2],
    pub(super) all_sources: usize,
    /// Whether the targets have the same indices as the sources.
    pub(super) is_aligned: bool,
}

/// Which pairs a call over all pairs takes. Those that it leaves out do not change the indices.
#[derive(Clone, Copy)]
pub(super) enum Subset<'a> {
    All,
    /// The targets of these indices, which the array holds too. The output has one axis.
    Targets(&'a [u32], &'a Storage),
    /// The first two sources, so that each target meets one even with `skip_self`.
    FirstSources,
}

impl<'a> Call<'a> {
    pub(crate) fn new(kernel: Kernel, arguments: Vec<Node<'a>>, lists: Option<Lists<'a>>) -> Self {
        let (near, mode) = (Near::default(), FloatMode::Fast);
        Self {
            kernel,
            arguments,
            lists,
            near,
            tree: None,
            subset: Subset::All,
            skip_self: false,
            is_whole_array: false,
            is_transposed: false,
            is_through_logarithm: false,
            mode,
            progress: None,
            ranks: None,
            block: None,
            wish: None,
        }
    }

    /// The same call, with another callback.
    pub(super) fn again<'b>(&self, progress: Option<Progress<'b>>) -> Call<'b>
    where
        'a: 'b,
    {
        let (arguments, lists, near) =
            (self.arguments.clone(), self.lists.clone(), self.near.clone());
        Call { arguments, lists, near, progress, ..*self }
    }

    /// Finds the mistakes in the arguments, with nothing traced. Gives the mode that it runs in.
    pub(super) fn check(&self) -> Result<FloatMode> {
        let mut inputs = Inputs::new(Node::device_of(&self.arguments)?);
        let forms = Node::bind_arguments(self.kernel, &self.arguments, &mut inputs)?;
        self.check_shapes()?;
        let targets = self.arguments[0].len();
        self.lists
            .as_ref()
            .map_or(Ok(()), |lists| lists.check(self.kernel.name(), targets, self.skip_self))?;
        Ok(Form::mode_of_call(&forms, self.mode))
    }

    pub(crate) fn cuda_source(&self, request: &Request) -> Result<String> {
        if let Some(tree) = self.tree {
            return tree.cuda_source(self, request);
        }
        let job = self.job(request)?;
        match (&self.lists, &job.compiled.signature.nest) {
            (Some(_), _) => lists::cuda_source(&job),
            _ if self.near.has_own_loop() => near::cuda_source(&job),
            (None, Some(nest)) => nest.cuda_source(&job),
            (None, None) => all_pairs::cuda_source(&job),
        }
    }

    pub(crate) fn reduce(self, reducer: Reducer) -> Result<Storage> {
        self.answer(Ok(reducer.into()))
    }

    pub(crate) fn answer(self, request: Result<Request>) -> Result<Storage> {
        together(self.ranks, || self.reduce_in_step(&request?))
    }

    fn reduce_in_step(mut self, request: &Request) -> Result<Storage> {
        self.prepare_spread()?;
        if self.is_through_logarithm && request.reducer != Reducer::LogSumExp {
            let message =
                "`through_log_sum_exp` is for gradients; for the values, call `log_sum_exp`";
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        if let Some(tree) = self.tree {
            return tree.sum(self, request).map(|(output, _)| output);
        }
        if let Some(columns) = Columns::of(self.kernel, &request.reducer) {
            return self.reduce_by_columns(request, &columns);
        }
        let progress = self.progress.take();
        self.reduce_once(request, 0, progress)
    }

    /// One pass over the pairs. Of a wide output it gives the columns from `first_column` on.
    pub(super) fn reduce_once(
        &self,
        request: &Request,
        first_column: usize,
        progress: Option<Progress>,
    ) -> Result<Storage> {
        if let Some(ranks) = self.ranks {
            return self.reduce_across(ranks, request, first_column, progress);
        }
        let device = Node::device_of(&self.arguments)?;
        let mut job =
            self.job_on(device.clone(), device != Device::cpu(), request, first_column)?;
        job.progress = progress;
        let compiled = job.compiled.clone();
        let (reduction, shape) = (&compiled.stages.reduction, self.target_shape());
        // With no pairs no stage may run: what was hoisted is work that Rust would not have done.
        let has_pairs = job.targets > 0 && job.sources > usize::from(job.skip_self);
        let mut output = match (reduction.is_histogram, has_pairs) {
            (true, _) => Storage::filled(&device, &[request.bins], &u64::__layout(), &[0])?,
            (false, true) => Storage::allocate(&device, shape, compiled.output_bytes)?,
            (false, false) => {
                Storage::filled(&device, shape, &reduction.output, &reduction.of_nothing())?
            }
        };
        if !has_pairs {
            return pace::finish(job.progress).map(|()| output);
        }
        if device == Device::cpu() {
            note_cpu_call(self.kernel.name(), || self.cuda_source(request))?;
        }
        let trap = match (&self.lists, &compiled.signature.nest) {
            (Some(lists), _) => lists.run(job, &mut output)?,
            _ if self.near.has_own_loop() => self.near.run(job, &mut output)?,
            (_, Some(nest)) => nest.run(job, &output)?,
            _ => all_pairs::run(job, &mut output)?,
        };
        let Some(mut trap) = trap else { return Ok(output) };
        if let Subset::Targets(indices, _) = self.subset {
            trap.target = indices[trap.target as usize].into();
        }
        if let Some(Block { firsts: [target, source], .. }) = self.block {
            (trap.target, trap.source) = (trap.target + target as u64, trap.source + source as u64);
        }
        if self.is_transposed {
            if let Some(lists) = &self.lists {
                trap.source = lists.number_at(trap.source)?;
            }
            (trap.target, trap.source) = (trap.source, trap.target);
        }
        let (Trap { target, source, site }, sites) = (trap, &compiled.stages.traps);
        Err(match self.is_whole_array {
            true => TrapSite::error_of(sites, site, "a reduction", format_args!("item {source}")),
            false => {
                let pair = format_args!("target {target} and source {source}");
                TrapSite::error_of(sites, site, self.kernel, pair)
            }
        })
    }

    fn target_shape(&self) -> &[usize] {
        match self.subset {
            Subset::Targets(_, indices) => indices.shape(),
            _ => &self.arguments[0].shape,
        }
    }

    /// The job that a GPU would get.
    pub(crate) fn job(&self, request: &Request) -> Result<Job<'a>> {
        self.job_on(Node::device_of(&self.arguments)?, true, request, 0)
    }

    /// Checks the call, and compiles its kernel if that is new.
    fn job_on(
        &self,
        device: Device,
        is_for_cuda: bool,
        request: &Request,
        first_column: usize,
    ) -> Result<Job<'a>> {
        let mut inputs = Inputs::new(device);
        let forms = Node::bind_arguments(self.kernel, &self.arguments, &mut inputs)?;
        self.check_shapes()?;
        let numbers = self.lists.as_ref().and_then(|lists| lists.numbers.as_ref());
        let (chosen, most_sources) = match self.subset {
            Subset::All => (None, usize::MAX),
            Subset::Targets(_, indices) => (Some(inputs.borrow(indices)?), usize::MAX),
            Subset::FirstSources => (None, 2),
        };
        let is_all_pairs = self.lists.is_none()
            && !self.near.has_own_loop()
            && !self.skip_self
            && matches!(self.subset, Subset::All);
        let shapes = [0, 1].map(|side| &self.arguments[side].shape[..]);
        let is_shifted = self.block.is_some_and(|block| !block.is_aligned);
        let all_sources = self.block.map_or(self.arguments[1].len(), |block| block.all_sources);
        let signature = Signature {
            nest: (is_for_cuda && is_all_pairs)
                .then(|| Nest::bind(shapes, &forms, &mut inputs))
                .flatten(),
            kernel: self.kernel,
            is_for_cuda,
            is_whole_array: self.is_whole_array,
            mode: Form::mode_of_call(&forms, self.mode),
            forms,
            numbers: numbers
                .map(|(node, scalar)| node.bind(&mut inputs).map(|form| (form, *scalar)))
                .transpose()?,
            chosen,
            firsts: self.block.map(|block| inputs.push_sizes(&block.firsts).start),
            skips_by_number: self.skip_self
                && (numbers.is_some() || chosen.is_some() || is_shifted),
            near: self.near.bind(
                self.kernel,
                self.lists.is_some(),
                self.is_transposed,
                &mut inputs,
            )?,
            columns: Columns::of(self.kernel, &request.reducer)
                .map(|columns| (columns, inputs.push_sizes(&[first_column]).start)),
            reducer: request.reducer.for_numbers_under(numbers.is_none().then_some(all_sources)),
            settings: inputs.push(request.settings.iter().copied()),
        };
        let job = Job {
            skip_self: self.skip_self && !signature.skips_by_number,
            compiled: Compiled::get(signature, &inputs)?,
            inputs,
            targets: self.target_shape().iter().product(),
            sources: self.arguments[1].len().min(most_sources),
            progress: None,
            wish: self.wish,
        };
        let check = |lists: &Lists| lists.check(self.kernel.name(), job.targets, self.skip_self);
        self.lists.as_ref().map_or(Ok(()), check).map(|()| job)
    }

    fn check_shapes(&self) -> Result<()> {
        let (name, targets, sources) =
            (self.kernel.name(), self.arguments[0].len(), self.arguments[1].len());
        let is_whole = self.lists.is_none() && self.ranks.is_none() && self.block.is_none();
        if self.skip_self && is_whole && targets != sources {
            return Err(unequal_sides(self.kernel, targets, sources));
        }
        let Some(position) =
            (2..self.arguments.len()).find(|&k| !self.arguments[k].shape.is_empty())
        else {
            return Ok(());
        };
        let message = format!(
            "`{}` of `{name}` is the same for all pairs, so it takes a value or an array of rank 0, \
             not one of shape {:?}; `zip` data for each item with the targets or the sources, or \
             declare a table as `&[T]`",
            self.kernel.parameters()[position].name,
            self.arguments[position].shape,
        );
        Err(Error::new(ErrorKind::Shape, message))
    }
}

pub(super) fn unequal_sides(kernel: Kernel, targets: usize, sources: usize) -> Error {
    let message = format!(
        "`skip_self` pairs each target of `{}` with the source of the same index, but there are \
         {targets} targets and {sources} sources",
        kernel.name(),
    );
    Error::new(ErrorKind::Shape, message)
}
