//! Takes a loop's later steps on a GPU, with as little of the host as they allow.
//!
//! Each step runs under a [`Log`]. The first shows whether traps can be read after a slice and not after each call.
//! Then the log keeps what the steps queue until the state is at addresses where it has been before. The steps between are
//! a [`Cycle`], which takes the rest.

use std::ops::{ControlFlow, Range};

use super::output::Output;
use crate::cuda::log::{Command, Log, Obstacle, TOO_LARGE, with_log};
use crate::exec::{Counter, Cycle, Executor, TrapWord, break_if};
use crate::graph::{self, Program, in_step};
use crate::storage::Storage;
use crate::{Device, Error, Result, explain};

/// A graph takes about as long to build as it saves in so many steps, and in so many calls.
const FEWEST_STEPS: usize = 16;
const FEWEST_CALLS: usize = 32;

/// An `until` that has taken so many steps may be expected to take enough more.
const STEPS_BEFORE_UNTIL: usize = 8;

/// A watched loop's slices must have so many steps, since a cycle is not cut.
const SHORTEST_SLICE: usize = 8;

const MOST_LOGGED: usize = 16;
const MOST_STATE_BYTES: usize = 128 << 20;

/// The most calls of an inner loop that become part of the outer one's graph.
const MOST_INNER_CALLS: usize = 256;

const TOO_FEW: Obstacle = "the loop has too few steps to gain from a graph";

/// Where each array of the state lies.
type Places = Vec<[u64; 4]>;

pub(super) struct Replay {
    device: Device,
    /// The number of the loop's first step, and how many it may take.
    first: usize,
    count: usize,
    cycle: Option<Cycle>,
    log: Log,
    /// The steps that were logged, or those of the cycle, each with the places that it started from.
    places: Vec<Places>,
    commands: Vec<Vec<Command>>,
    counter: Option<Counter>,
    /// Whether it is yet to be seen if the loop may have a trap word of its own.
    may_defer: bool,
    trap: Option<TrapWord>,
    /// How the cycle ran, if there has been one.
    manner: Option<String>,
}

/// The steps that are asked for, counted from the loop's first.
pub(super) struct Slice {
    pub(super) steps: Range<usize>,
    /// How many the whole slice has, if the user waits to hear of its end.
    pub(super) watched: Option<usize>,
}

/// Says that the steps of a loop on this `device` are not replayed.
pub(super) fn explain_calls(device: &Device, obstacle: Obstacle) {
    if device.is_gpu() {
        let how =
            format_args!("the body is run call by call, and not as a graph, since {obstacle}");
        explain::schedule("repeat", how);
    }
}

impl Replay {
    /// For a `program` that is to take `count` steps from the number `first`, unless it is not on one GPU.
    pub(super) fn new(
        program: &Program,
        device: &Device,
        first: usize,
        count: usize,
    ) -> Option<Self> {
        let gpu = device.as_gpu()?;
        if !program.is_on_one_device {
            explain_calls(device, "it has arrays on another device");
            return None;
        }
        Some(Self {
            device: device.clone(),
            first,
            count,
            cycle: None,
            log: Log::new(gpu),
            places: Vec::new(),
            commands: Vec::new(),
            counter: None,
            may_defer: true,
            trap: None,
            manner: None,
        })
    }

    /// Takes one step or more, which may go past the `slice`. Gives their number, and whether the loop ends.
    ///
    /// If it [has trapped](Self::has_trapped), what it gives and what it leaves mean nothing.
    pub(super) fn advance(
        &mut self,
        program: &mut Program,
        state: &mut [&mut Storage],
        slice: Slice,
        output: &mut Output,
    ) -> Result<(usize, ControlFlow<()>)> {
        let taken = slice.steps.start;
        match self.cycle.take() {
            Some(cycle)
                if cycle.steps() <= self.count - taken && program.check_outside().is_ok() =>
            {
                return self.run_cycle(cycle, program, state, slice.steps, output);
            }
            Some(_) => self.log.give_up(TOO_FEW),
            None if self.log.is_keeping() || self.log.obstacle.is_some() => {}
            None => self.consider(program, state, &slice, output),
        }
        let needs_counter = self.log.is_keeping() && !matches!(output, Output::Nothing);
        if self.counter.is_none() && (needs_counter || program.reads_argument) {
            let step = self.first.wrapping_add(taken);
            self.counter = Some(Counter::new(&self.device, step, output.is_flag())?);
        }
        let start = places(state);
        let (returned, commands) = self.step(program, state, output);
        if program.remembers() {
            self.log.note_read();
        }
        let flow = match (&self.counter, output) {
            (Some(counter), Output::Flag(is_done)) => {
                *is_done = returned.and_then(|_| counter.status())?.is_done;
                break_if(*is_done)
            }
            (Some(_), _) => returned.map(|_| ControlFlow::Continue(()))?,
            (None, output) => output.take(taken, returned?, None)?,
        };
        if self.log.seen.can_trap && self.log.trap_word.is_none() {
            self.defer_traps()?;
        } else if self.log.is_keeping() && flow.is_continue() {
            self.places.push(start);
            self.commands.push(commands);
            self.look_for_cycle(state);
        }
        self.may_defer = false;
        Ok((1, flow))
    }

    /// Starts to keep the steps, if that is now worth while.
    fn consider(
        &mut self,
        program: &Program,
        state: &[&mut Storage],
        slice: &Slice,
        output: &Output,
    ) {
        let left = self.count - slice.steps.start;
        if state.iter().map(|array| array.bytes()).sum::<usize>() > MOST_STATE_BYTES {
            self.log.give_up(TOO_LARGE);
        } else if left >= FEWEST_STEPS
            && left.saturating_mul(program.all_calls()) >= FEWEST_CALLS
            && slice.watched.is_none_or(|steps| steps >= SHORTEST_SLICE)
            && (!output.is_flag() || slice.steps.start >= STEPS_BEFORE_UNTIL)
        {
            self.log.keep();
        }
    }

    /// Takes a step, and gives what it returns unless the counter has taken that.
    fn step(
        &mut self,
        program: &mut Program,
        state: &mut [&mut Storage],
        output: &Output,
    ) -> (Result<Option<Storage>>, Vec<Command>) {
        let (first, trap) = (self.first, self.log.trap_word);
        self.log.watch(|| {
            let number = self.counter.as_ref().map(|counter| counter.number.share());
            let returned = program.run_with(state, number, true)?;
            let Some(counter) = &self.counter else {
                return Ok(returned.filter(|_| !matches!(output, Output::Nothing)));
            };
            counter.close(output.closing(returned.as_ref(), first, trap)?).map(|()| None)
        })
    }

    /// After a trap the kernels that follow run on, so that is only for steps in which they can do no harm.
    fn defer_traps(&mut self) -> Result<()> {
        let seen = self.log.seen;
        if seen.trusts_inputs {
            self.log.give_up("a call can trap, and a kernel might not end on what that leaves");
        } else if seen.reads || !self.may_defer {
            self.log.give_up("a call can trap, and must be waited for");
        } else {
            self.log.trap_word = Some(self.trap.insert(TrapWord::own(&self.device)?).address());
        }
        Ok(())
    }

    fn look_for_cycle(&mut self, state: &[&mut Storage]) {
        let now = places(state);
        let Some(start) = self.places.iter().rposition(|earlier| *earlier == now) else {
            if self.places.len() == MOST_LOGGED {
                self.log.give_up("its arrays take too many steps to come back to their places");
            }
            return;
        };
        if !self.log.has_all_but(&Vec::from_iter(now.iter().map(|place| place[0]))) {
            return self.log.give_up("a call keeps memory from one step to the next");
        }
        let counter = self.counter.as_ref().filter(|counter| counter.has_flag());
        match Cycle::new(&self.device, &self.commands[start..], counter) {
            Ok(cycle) => self.manner = Some(self.cycle.insert(cycle).manner()),
            Err(error) => {
                log::warn!("a loop's steps cannot be replayed: {error}");
                self.log.give_up("its kernels could not be made ready for that");
            }
        }
        self.places.drain(..start);
        self.commands.clear();
    }

    fn run_cycle(
        &mut self,
        mut cycle: Cycle,
        program: &mut Program,
        state: &mut [&mut Storage],
        steps: Range<usize>,
        output: &mut Output,
    ) -> Result<(usize, ControlFlow<()>)> {
        let most = self.count - steps.start;
        let (taken, end) = match self.counter.as_ref().filter(|counter| counter.has_flag()) {
            Some(counter) => cycle.run_until(counter, steps.len(), most)?,
            None => (cycle.run(steps.len(), most)?, None),
        };
        let Some(is_done) = end else {
            self.cycle = Some(cycle);
            return Ok((taken, ControlFlow::Continue(())));
        };
        // Part of the way through the cycle the arrays lie elsewhere, and the host must catch up with that.
        let beyond = taken % cycle.steps();
        self.log.is_dry = true;
        (0..beyond).try_for_each(|_| self.step(program, state, output).0.map(drop))?;
        if places(state) != self.places[beyond] {
            return Err(Error::internal("a loop's arrays are not where its graph left them"));
        }
        *output = Output::Flag(is_done);
        Ok((taken, ControlFlow::Break(())))
    }

    /// Whether a call has trapped that was not waited for. To tell, it waits for all.
    pub(super) fn has_trapped(&self) -> Result<bool> {
        self.trap.as_ref().map_or(Ok(false), |word| Ok(Executor::QUIET.take_trap(word)?.is_some()))
    }

    pub(super) fn has_had_cycle(&self) -> bool {
        self.manner.is_some()
    }

    pub(super) fn explain(&self) {
        match &self.manner {
            Some(manner) => explain::schedule("repeat", format_args!("the body is {manner}")),
            None => explain_calls(&self.device, self.log.obstacle.unwrap_or(TOO_FEW)),
        }
        if self.trap.is_some() {
            explain::schedule(
                "repeat",
                "traps are read after many steps, and no call waits for them",
            );
        }
    }
}

fn places(state: &[&mut Storage]) -> Places {
    state.iter().map(|array| array.as_argument()).collect()
}

/// Takes the `steps` of a loop within a fused step of another, whose graph they become part of if they are few.
pub(super) fn run_inner(
    program: &mut Program,
    state: &mut [&mut Storage],
    steps: Range<usize>,
) -> Result<()> {
    if let Some([depth, _]) = program.pace().filter(|pace| pace[0] <= steps.len() as u64) {
        let leapt = steps.len() - steps.len() % depth as usize;
        program.leap(state, steps.start, leapt as u64)?;
        return program.run_steps(state, steps.start + leapt..steps.end, 0);
    }
    let device = state.first().map_or_else(Device::cpu, |array| array.device().clone());
    let is_short = steps.len().saturating_mul(program.all_calls()) <= MOST_INNER_CALLS;
    let joins_outer = |outer: &mut Log| {
        if !is_short {
            outer.give_up("it has a long inner loop, which is replayed by itself");
        }
        outer.is_keeping()
    };
    let is_joined = device.as_gpu().and_then(|gpu| with_log(gpu, joins_outer)) == Some(true);
    let is_own = !is_joined && !graph::is_taping();
    let Some(mut replay) =
        is_own.then(|| Replay::new(program, &device, steps.start, steps.len())).flatten()
    else {
        return program.run_steps(state, steps, 0);
    };
    // Only a loop with a checkpoint can go back for a trap.
    replay.may_defer = false;
    let mut taken = 0;
    while taken < steps.len() {
        let slice = Slice { steps: taken..steps.len(), watched: None };
        let outcome = replay.advance(program, state, slice, &mut Output::Nothing);
        taken += outcome.map_err(|error| in_step(steps.start + taken, &error))?.0;
    }
    Ok(())
}
