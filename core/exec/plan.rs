//! What a call runs.

use std::cell::Cell;
use std::ops::{ControlFlow, Range};

use super::{Arg, Args, Entry, Executor, Slicing, TrapWord};
use crate::cluster::Ranks;
use crate::cuda::graph::Node;
use crate::cuda::log::with_log;
use crate::cuda::parts::Part;
use crate::cuda::{LaunchConfig, Memory};
use crate::{Device, Error, Result};

/// The steps of a call, in order, and the scratch memory that they use. Running it compiles nothing
/// that it names, and a plan with no host step can be run again.
///
/// The order of every sum follows from the plan, never from where the executor slices it.
pub(crate) struct Plan<'a> {
    pub(super) device: &'a Device,
    pub(super) steps: Vec<Step<'a>>,
    /// That of the sliced steps, whose units together are the call's progress.
    pub(super) slicing: Slicing,
    /// Those that cut it into the same slices.
    pub(super) peers: Option<&'a Ranks>,
    pub(super) trap: TrapWord,
    scratch: Vec<Memory>,
}

pub(super) enum Step<'a> {
    Launch(Launch),
    Sliced(Launch, Option<&'a Cell<u64>>),
    Tasks(u64, Box<Tasks<'a>>),
    CheckTrap(Box<dyn Fn(u64, u32) -> Error + 'a>),
    Host(Box<dyn FnMut(Executor) -> Result<()> + 'a>),
    Repeat { times: u64, blocks: u64, add: Box<AddSteps<'a>> },
}

type AddSteps<'a> = dyn Fn(&mut Plan<'a>, u64) + 'a;

type Tasks<'a> = dyn FnMut(Range<u64>, Executor) -> Result<ControlFlow<()>> + 'a;

/// A kernel over some units of work.
pub(crate) struct Launch {
    pub(super) entry: Entry,
    pub(super) args: Args,
    pub(super) units: Range<u64>,
    pub(super) units_per_block: u64,
    pub(super) threads: u32,
    pub(super) shared_bytes: u32,
    pub(super) part: Option<Box<Part>>,
}

impl Launch {
    /// A unit is a block.
    pub(crate) fn new(entry: Entry, blocks: u64, threads: u32, arguments: &impl Arg) -> Self {
        let args = Args::of(arguments);
        Self {
            entry,
            args,
            units: 0..blocks,
            units_per_block: 1,
            threads,
            shared_bytes: 0,
            part: None,
        }
    }

    /// A unit is a thread.
    pub(crate) fn threads(entry: Entry, count: usize, threads: u32, arguments: &impl Arg) -> Self {
        Self::new(entry, 0, threads, arguments).over(0..count as u64, threads.into())
    }

    pub(crate) fn over(self, units: Range<u64>, units_per_block: u64) -> Self {
        Self { units, units_per_block, ..self }
    }

    pub(crate) fn with_shared(self, shared_bytes: u32) -> Self {
        Self { shared_bytes, ..self }
    }

    /// Lets a loop on the `device` join it with its neighbours, as `describe` says.
    pub(crate) fn joinable(self, device: &Device, describe: impl FnOnce() -> Part) -> Self {
        let is_kept = device.as_gpu().and_then(|gpu| with_log(gpu, |log| log.is_keeping()));
        Self { part: (is_kept == Some(true)).then(|| describe().into()), ..self }
    }

    pub(super) fn config(&self, blocks: u64) -> LaunchConfig {
        LaunchConfig {
            blocks: blocks as u32,
            threads: self.threads,
            shared_bytes: self.shared_bytes,
        }
    }

    /// All its blocks, for a graph.
    pub(super) fn node(self) -> Result<Node> {
        self.entry.node(self.config(self.blocks()), self.args.values)
    }

    pub(crate) fn blocks(&self) -> u64 {
        (self.units.end - self.units.start).div_ceil(self.units_per_block)
    }
}

impl<'a> Plan<'a> {
    pub(crate) fn new(device: &'a Device, slicing: Slicing) -> Self {
        Self {
            device,
            steps: Vec::new(),
            slicing,
            peers: None,
            trap: TrapWord::NONE,
            scratch: Vec::new(),
        }
    }

    /// A plan with no steps.
    pub(crate) fn nothing(device: &'a Device) -> Self {
        Self::new(device, Slicing { first: 1, least: 1 })
    }

    /// Work that the host does or queues, for ranges that cover `0..units` in order, until it breaks.
    /// The executor that comes with a range is for that range's part of the progress.
    pub(crate) fn tasks(
        device: &'a Device,
        units: u64,
        slicing: Slicing,
        work: impl FnMut(Range<u64>, Executor) -> Result<ControlFlow<()>> + 'a,
    ) -> Self {
        Self { steps: vec![Step::Tasks(units, Box::new(work))], ..Self::new(device, slicing) }
    }

    /// For a plan that all these ranks run, with the same units and slicing. They meet between slices,
    /// so a cancellation on one stops all after the same unit.
    pub(crate) fn in_step_with(self, peers: Option<&'a Ranks>) -> Self {
        Self { peers, ..self }
    }

    /// Work that reads results back, and plans what follows from them.
    pub(crate) fn host(device: &'a Device, work: impl FnMut(Executor) -> Result<()> + 'a) -> Self {
        let mut plan = Self::nothing(device);
        plan.then(work);
        plan
    }

    /// Adds such work.
    pub(crate) fn then(&mut self, work: impl FnMut(Executor) -> Result<()> + 'a) {
        self.steps.push(Step::Host(Box::new(work)));
    }

    /// The address of so many bytes that live as long as the plan.
    pub(crate) fn scratch(&mut self, bytes: usize) -> Result<u64> {
        self.device.scratch(bytes).map(|memory| self.keep(memory))
    }

    /// The same for memory that exists.
    pub(crate) fn keep(&mut self, memory: Memory) -> u64 {
        self.scratch.push_mut(memory).address()
    }

    /// The address of the plan's [`TrapWord`], which is null unless its kernels `can_trap`.
    pub(crate) fn trap_word(&mut self, can_trap: bool) -> Result<u64> {
        self.trap = TrapWord::new(self.device, can_trap)?;
        Ok(self.trap.address())
    }

    /// Adds a launch that is short.
    pub(crate) fn launch(&mut self, launch: Launch) {
        self.steps.push(Step::Launch(launch));
    }

    /// Adds a launch that may be long. Its arguments have a [`FirstUnit`](super::FirstUnit), and its blocks
    /// can run apart.
    pub(crate) fn launch_in_slices(&mut self, launch: Launch) {
        self.steps.push(Step::Sliced(launch, None));
    }

    /// The same where an earlier block has lower items, so that a trap ends it at once. `finished` counts its units.
    pub(crate) fn launch_in_order(&mut self, launch: Launch, finished: &'a Cell<u64>) {
        self.steps.push(Step::Sliced(launch, Some(finished)));
    }

    /// Adds the steps that `add` makes for each of `0..times`, whose sliced launches have so many `blocks`
    /// in all. Those of a vast call are made as they run, since they would not fit in memory.
    pub(crate) fn repeat(&mut self, times: u64, blocks: u64, add: impl Fn(&mut Self, u64) + 'a) {
        if times <= 1024 {
            (0..times).for_each(|time| add(self, time));
        } else {
            self.steps.push(Step::Repeat { times, blocks, add: Box::new(add) });
        }
    }

    /// Ends the call if a kernel has trapped so far, with the `error` for the lowest item and its site.
    pub(crate) fn check_trap(&mut self, error: impl Fn(u64, u32) -> Error + 'a) {
        if self.trap.address() != 0 {
            self.steps.push(Step::CheckTrap(Box::new(error)));
        }
    }
}
