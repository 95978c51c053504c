//! Writes an elementwise kernel's results over its first argument, which a trap leaves as it was.
//!
//! A kernel that can trap either has all its items *checked* before any is written, or has its results
//! *staged* in another array. The passes of both are cut from one function, so they give the same bits.

use std::iter;

use super::compiled::{Compiled, Output, Signature};
use super::copy::replacement;
use super::op::{Job, Op, check_shapes};
use crate::element::Layout;
use crate::exec::{Executor, Options};
use crate::graph::{Fusible, Reading, Stage};
use crate::ir;
use crate::ir::passes::FloatMode;
use crate::memo::{id, memo};
use crate::storage::Storage;
use crate::trace::Kernel;
use crate::view::{Access, Inputs, Node, Region, about_argument};
use crate::{Device, Error, ErrorKind, Result, explain};

/// The passes of an update that can trap.
struct Passes {
    /// It only finds traps.
    check: Pass,
    /// It writes in place, and takes it that nothing traps.
    write: Pass,
    /// It reads the array as one more input, and writes whole items to a new one.
    stage: Pass,
}

struct Pass {
    compiled: Compiled,
    /// For each item, those that it runs, and the bytes that it loads and stores.
    instructions: f64,
    bytes: usize,
}

/// What memory costs on a device, in instructions for a byte.
struct Prices {
    moved: f64,
    /// The host's system clears each new page, where a GPU's pool has memory ready.
    allocated: f64,
}

/// The items that an update replaces.
struct Target<'a> {
    /// One, or one for each member of a tuple.
    arrays: Vec<&'a mut Storage>,
    is_tuple: bool,
    part: Option<Region>,
}

impl Op<'_> {
    pub(crate) fn update(self, options: Options) -> Result<()> {
        let mut written = 0;
        // Each rank adds its own count to an error that may have come from another.
        options.execute(|exec| self.update_share(exec, &mut written)).map_err(|error| {
            if error.kind() != ErrorKind::Cancelled {
                return error;
            }
            let message = format!("{error}; the first {written} items are updated, and no others");
            Error::new(error.kind(), message)
        })
    }

    /// What a loop needs to know to join it with a stencil.
    pub(crate) fn fusible_update(&self) -> Result<Fusible> {
        let (arrays, layouts) = match (&self.first.0, self.kernel.output()) {
            (Access::Write(array, None), layout) => (vec![&**array], vec![layout]),
            (Access::WriteEach(arrays), Layout::Struct(members)) => (
                arrays.iter().map(|array| &**array).collect(),
                members.into_iter().map(|member| member.layout).collect(),
            ),
            _ => return Ok(Reading::Items.into()),
        };
        let is_tuple = matches!(self.first.0, Access::WriteEach(_));
        let job = in_place((&arrays, is_tuple, None), self.kernel, self.mode, &self.later)?;
        let producer =
            memo(id(job.compiled), |_| Ok(job.compiled.out_of_place().producer()))?.as_ref().ok();
        let stage = producer.and_then(|producer| {
            Stage::new(producer, (&job.inputs, &arrays), &job.shape, layouts).ok()
        });
        Ok(Fusible {
            stage: stage.map(|stage| (self.kernel.name(), Ok(stage))),
            ..Reading::Items.into()
        })
    }

    fn update_share(mut self, exec: Executor, written: &mut u64) -> Result<()> {
        self.agree("update", exec)?;
        let Self { kernel, first, later, mode } = self;
        let mut target = match first.0 {
            Access::Write(array, part) => Target { arrays: vec![array], is_tuple: false, part },
            Access::WriteEach(arrays) => Target { arrays, is_tuple: true, part: None },
            Access::Read(mistake) => {
                Job::applying(kernel, mode, mistake, &later)?;
                return Err(Error::internal("an update of what cannot be written"));
            }
        };
        let mut job = target.job(kernel, mode, &later)?;
        let compiled = job.compiled;
        // Only a call that is fused into this one can read the arrays that it writes.
        let is_read = |array: &Storage| job.inputs.buffers().any(|input| input.id() == array.id());
        let is_read = target.arrays.iter().any(|array| is_read(array));
        if compiled.trap.is_none() && !is_read {
            return agree_to_write(exec).and_then(|()| target.write(&job, exec, written));
        }
        let passes = memo(id(compiled), |_| Ok(Passes::of(compiled)))?;
        let prices = Prices::on(job.inputs.device());
        let staging = if is_read {
            Some(Storage::allocate(job.inputs.device(), &job.shape, compiled.output_bytes)?)
        } else {
            target.staging(passes, &prices, &job)?
        };
        if let Some(staging) = staging {
            explain::schedule(kernel.name(), format_args!("results staged in a new array"));
            job.compiled = &passes.stage.compiled;
            return target.replace(job, staging, exec);
        }
        explain::schedule(kernel.name(), format_args!("items checked before any is written"));
        let [check, write] = [&passes.check, &passes.write].map(|pass| pass.cost(&prices));
        let checked = check / (check + write);
        job.compiled = &passes.check.compiled;
        target.run(&job, exec.within(0.0..checked))?;
        agree_to_write(exec)?;
        job.compiled = &passes.write.compiled;
        target.write(&job, exec.within(checked..1.0), written)
    }
}

/// No rank writes if any has failed. All must come, since one's views may trap where another's cannot.
fn agree_to_write(exec: Executor) -> Result<()> {
    exec.ranks.map_or(Ok(()), |ranks| ranks.gather(&[]).map(drop))
}

/// The job that writes in place, over what a [`Target`] has.
fn in_place<'b>(
    (arrays, is_tuple, part): (&[&Storage], bool, Option<&Region>),
    kernel: Kernel,
    mode: FloatMode,
    later: &[Node<'b>],
) -> Result<Job<'b>> {
    // The array is no input, since it is written to. A value with no scalars keeps its place.
    let (device, whole) = (arrays[0].device(), arrays[0].shape());
    let mut inputs = Inputs::new(device.clone());
    for array in arrays {
        let about = |error| about_argument(kernel, kernel.parameters()[0].name, &error);
        inputs.check_device(array.device()).map_err(about)?;
    }
    let nothing = Node::nothing(&[]);
    let views = Node::bind_arguments(kernel, iter::once(&nothing).chain(later), &mut inputs)?;
    let shape = part.map_or(whole, |part| &part.shape);
    check_shapes(kernel, (0, shape), later)?;
    let output = match part {
        None if is_tuple => Output::Each,
        None => Output::Whole,
        Some(Region { starts, shape }) => Output::Part {
            shape: inputs.push_sizes(shape),
            starts: inputs.push_sizes(starts),
            whole: inputs.push_sizes(whole),
        },
    };
    Job::new(Signature { kernel, mode, views, output }, inputs, shape.to_vec())
}

impl Target<'_> {
    fn job<'b>(&self, kernel: Kernel, mode: FloatMode, later: &[Node<'b>]) -> Result<Job<'b>> {
        let arrays = Vec::from_iter(self.arrays.iter().map(|array| &**array));
        in_place((&arrays, self.is_tuple, self.part.as_ref()), kernel, mode, later)
    }

    fn run(&mut self, job: &Job, exec: Executor) -> Result<()> {
        exec.run(job.plan(&mut self.arrays, self.part.as_ref())?)
    }

    /// The same, and says how many items were `written` if it is cancelled.
    fn write(&mut self, job: &Job, exec: Executor, written: &mut u64) -> Result<()> {
        self.run(job, exec).inspect_err(|_| *written = job.finished.get())
    }

    /// Whether a new array can simply take this one's place.
    fn can_swap(&self) -> bool {
        self.part.is_none() && !self.is_tuple && !self.arrays[0].is_borrowed()
    }

    /// An array for the results, if staging them is the quicker way and there is room.
    fn staging(&self, passes: &Passes, prices: &Prices, job: &Job) -> Result<Option<Storage>> {
        let bytes = job.compiled.output_bytes;
        let copying = if self.can_swap() { 0.0 } else { 2.0 * prices.moved };
        let staged = passes.stage.cost(prices) + bytes as f64 * (prices.allocated + copying);
        let checked = passes.check.cost(prices) + passes.write.cost(prices);
        if staged >= checked || job.compiled.new.is_empty() {
            return Ok(None);
        }
        match Storage::allocate(job.inputs.device(), &job.shape, bytes) {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => Ok(None),
            staging => staging.map(Some),
        }
    }

    /// Runs the `job` that stages the results, and then makes them the items.
    fn replace(mut self, job: Job, mut staging: Storage, exec: Executor) -> Result<()> {
        let layout = job.compiled.kernel.output();
        {
            let mut job = job;
            self.arrays.iter().try_for_each(|array| job.inputs.borrow(array).map(drop))?;
            exec.run(job.plan(&mut [&mut staging], None)?)?;
        }
        agree_to_write(exec)?;
        if self.can_swap() {
            self.arrays[0].exchange(&mut staging);
            return Ok(());
        }
        let copy = replacement(&layout)?;
        self.run(&self.job(copy, FloatMode::Exact, &[Node::array(&staging)])?, Executor::QUIET)
    }
}

impl Passes {
    fn of(compiled: &Compiled) -> Self {
        Self {
            check: Pass::of(compiled.with_results(Vec::new(), compiled.trap)),
            write: Pass::of(compiled.with_results(compiled.new.clone(), None)),
            stage: Pass::of(compiled.out_of_place()),
        }
    }
}

impl Pass {
    fn of(compiled: Compiled) -> Self {
        let function = compiled.with_loads();
        let loads =
            function.computed().filter(|&value| matches!(function.op(value), ir::Op::Load { .. }));
        let stores = compiled.new.iter().map(|(column, _)| column.scalar);
        let bytes =
            loads.map(|load| function.scalar(load)).chain(stores).map(|one| one.bytes()).sum();
        Self { instructions: function.cost().instructions(), bytes, compiled }
    }

    /// It is over 0.
    fn cost(&self, prices: &Prices) -> f64 {
        1.0 + self.instructions + prices.moved * self.bytes as f64
    }
}

impl Prices {
    fn on(device: &Device) -> Self {
        let allocated = if device.is_gpu() { 0.0 } else { 10.0 };
        Self { moved: device.instructions_per_byte(), allocated }
    }
}
