//! Takes the steps of a loop: the first by its body, which is recorded, and the others by the recording.
//!
//! A step that fails has changed some arrays and not others. So the loop keeps a *checkpoint* of the state,
//! and goes from there to that step again, which gives the same bits. Across ranks that takes spread calls,
//! so all keep their checkpoints at the same step, and go back together.
//!
//! A GPU's [`Replay`] may learn of a trap many steps late, and joined calls cannot tell whose it is. Then
//! the loop first goes from the checkpoint call by call, to meet it again.

use std::ops::ControlFlow;
use std::panic;
use std::rc::Rc;
use std::time::Duration;

use super::checkpoint::Checkpoint;
use super::failure::{Failure, Place, first_failure};
use super::output::Output;
use super::replay::{Replay, Slice, explain_calls, run_inner};
use super::state::{arrays, with_layouts};
use super::taped::Taped;
use super::{Returned, State};
use crate::cluster::{Facts, Ranks, together};
use crate::exec::{Executor, Plan, Slicing};
use crate::graph::{self, Program, Recording, RunSteps, Suspended, Taping, in_step};
use crate::stencil::{cancelled, join};
use crate::storage::{Mark, Reusing, Storage};
use crate::{Array, Device, Error, ErrorKind, Result, explain, gil};

/// About the most work that a failure has to do again.
const BETWEEN_CHECKPOINTS: Duration = Duration::from_secs(10);

/// The same for steps in a graph, which take many times as long call by call. Their state is quick to copy.
const BETWEEN_CHECKPOINTS_OF_GRAPH: Duration = Duration::from_millis(250);

type Body<'a, S, R> = dyn Fn(&mut S, &Array<usize>) -> Result<R> + 'a;

pub(super) struct Loop<'a, S, R> {
    pub(super) state: &'a mut S,
    pub(super) body: Box<Body<'a, S, R>>,
    /// The number of the first step.
    pub(super) first: usize,
    /// Those that the loop is spread over.
    pub(super) ranks: Option<&'a Rc<Ranks>>,
    /// The steps that the body itself has taken.
    pub(super) recorded: usize,
    /// Whether it is in the body of another.
    pub(super) is_inner: bool,
}

/// A loop that is running.
struct Run<'a> {
    count: usize,
    program: &'a mut Option<Program>,
    output: &'a mut Output,
    replay: Option<Replay>,
    /// Whether it is yet to start one.
    may_replay: bool,
}

impl<'a, S: State, R: Returned> Loop<'a, S, R> {
    pub(super) fn ranks(&self) -> Option<&'a Ranks> {
        self.ranks.map(Rc::as_ref)
    }

    /// Fails unless all ranks end their loops in this `method`, with the same steps.
    pub(super) fn compare(&self, method: &str, count: usize) -> Result<()> {
        let Some(ranks) = self.ranks() else { return Ok(()) };
        let facts = Facts::new()
            .show("the call", format_args!("`{method}` of `repeat`"))
            .show("the steps", count)
            .show("`starting_at`", self.first);
        together(Some(ranks), || ranks.compare(&facts))
    }

    pub(super) fn device(&mut self) -> Device {
        arrays(self.state).first().map_or_else(Device::cpu, |array| array.device().clone())
    }

    /// Takes `count` steps within the body of another loop, which records them as one call.
    pub(super) fn run_within(mut self, count: usize) -> Result<()> {
        if count == 0 {
            return Ok(());
        }
        let (outer, mut program) = (Suspended::new(&arrays(self.state))?, None);
        let outcome = match self.ranks() {
            Some(ranks) => self.run_within_spread(ranks, count, &mut program),
            None => self
                .run_recorded(count, Executor::QUIET, &mut program, &mut Output::Nothing)
                .map(drop),
        };
        let program = outcome
            .and_then(|()| program.ok_or_else(|| Error::internal("a loop was not recorded")));
        let run_fused: RunSteps = match self.ranks {
            Some(_) => |program, state, steps| program.run_steps(state, steps, 0),
            None => run_inner,
        };
        let steps = self.first..self.first.saturating_add(count);
        outer.resume(&arrays(self.state), (steps, run_fused), program)
    }

    /// A rank cannot go back through spread calls alone, so this leaves a failure to the outer loop.
    fn run_within_spread(
        &mut self,
        ranks: &Ranks,
        count: usize,
        program: &mut Option<Program>,
    ) -> Result<()> {
        if ranks.has_failed() {
            let message = "the body of `repeat` cannot go on after a call has failed";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        self.compare("steps", count)?;
        (0..count).try_for_each(|taken| {
            let step = self.first.wrapping_add(taken);
            self.step(taken, program).map(drop).map_err(|error| in_step(step, &error))
        })
    }

    /// Takes `count` steps, or those until the `output` ends them. Gives their number, and the marks for an array of
    /// what they returned.
    ///
    /// It leaves the body for its caller to drop, since that may need Python's lock.
    pub(super) fn run(
        &mut self,
        count: usize,
        exec: Executor,
        output: &mut Output,
    ) -> Result<(usize, Vec<Mark>)> {
        if count == 0 {
            return together(self.ranks(), || exec.finish()).map(|()| (0, Vec::new()));
        }
        let (_reusing, mut program, mut start) = (Reusing::start(), None, Vec::new());
        for (array, layout) in with_layouts(self.state) {
            if Taping::of(&array.marks)?.is_some() || graph::is_taping() {
                start.push((array.snapshot()?, layout));
            }
            array.unshare()?;
        }
        if !graph::is_taping() {
            return Ok((self.run_recorded(count, exec, &mut program, output)?, Vec::new()));
        }
        let outcome = graph::untaped(|| self.run_recorded(count, exec, &mut program, output));
        let keep = |count| {
            let program = program.ok_or_else(|| Error::internal("a loop was not recorded"))?.into();
            let taped = Taped { program, start, row: output.layout(), first: self.first, count };
            Ok((count, taped.keep(arrays(self.state), self.ranks.is_some())?))
        };
        outcome.and_then(keep).inspect_err(graph::spoil_tapes)
    }

    /// The same for at least one step. It leaves the recording in `program`.
    fn run_recorded(
        &mut self,
        count: usize,
        exec: Executor,
        program: &mut Option<Program>,
        output: &mut Output,
    ) -> Result<usize> {
        let (device, ranks, mut place) = (self.device(), self.ranks(), Place::default());
        let mut checkpoint = together(ranks, || Checkpoint::of(self.state, &mut None, 0))?;
        let mut run = Run { count, program, output, replay: None, may_replay: ranks.is_none() };
        let failure = first_failure(ranks, &mut place, |place| {
            let slicing = Slicing { first: 1, least: 1 };
            let plan = Plan::tasks(&device, count as u64, slicing, |steps, _| {
                let has_graph = run.replay.as_ref().is_some_and(Replay::has_had_cycle);
                let due =
                    if has_graph { BETWEEN_CHECKPOINTS_OF_GRAPH } else { BETWEEN_CHECKPOINTS };
                checkpoint.renew_after(due, self.state, run.program, place.taken, ranks)?;
                let watched = exec.is_watched().then_some((steps.end - steps.start) as usize);
                let (mut end, mut watched) = (steps.end as usize, watched);
                loop {
                    let outcome = self.take_steps(&mut run, place, end, watched.take());
                    let has_trapped = run.replay.as_ref().map_or(Ok(false), Replay::has_trapped)?;
                    if !has_trapped && !run.program.as_mut().is_some_and(Program::retreat) {
                        return outcome;
                    }
                    run.replay.take().inspect(Replay::explain);
                    run.may_replay = false;
                    end = end.max(place.taken + usize::from(place.is_in_step));
                    *place = Place { taken: checkpoint.taken, is_in_step: true };
                    checkpoint.restore(self.state)?;
                    checkpoint.restore_memories(run.program);
                }
            });
            exec.run(plan.in_step_with(ranks))
        })?;
        match run.replay.take() {
            // It may yet become part of the outer loop's graph.
            ref replay if self.is_inner && !replay.as_ref().is_some_and(Replay::has_had_cycle) => {}
            Some(replay) => replay.explain(),
            None if ranks.is_some() => explain_calls(&device, "it is across ranks"),
            None if run.may_replay => explain_calls(&device, "it ended while it was recorded"),
            None => {}
        }
        let Some(Failure { error, place, panic }) = failure else { return Ok(place.taken) };
        let error = match error.kind() {
            ErrorKind::Cancelled if !place.is_in_step => {
                cancelled(&error, self.first as u64, place.taken as u64)
            }
            _ => self.go_back(&error, &checkpoint, place.taken, program),
        };
        panic.map_or(Err(error), |panic| panic::resume_unwind(panic))
    }

    /// Goes on from a `place` until at least `end` steps are taken. See [`Slice`] for `watched`.
    fn take_steps(
        &mut self,
        run: &mut Run,
        place: &mut Place,
        end: usize,
        watched: Option<usize>,
    ) -> Result<ControlFlow<()>> {
        while place.taken < end {
            let taken = place.taken;
            place.is_in_step = true;
            if let Some(program) = run.program.as_mut().filter(|_| taken >= Program::RECORDED)
                && let Some([depth, in_slice]) =
                    program.pace().map(|pace| pace.map(|steps| steps as usize))
                && run.count - taken >= depth
            {
                // The slicer's first slices are short, and each leap has a cost of its own.
                let least =
                    if taken == Program::RECORDED && watched.is_none() { in_slice } else { 0 };
                let steps = (end - taken)
                    .max(least)
                    .min(run.count - taken)
                    .div_ceil(depth)
                    .min((run.count - taken) / depth)
                    * depth;
                run.may_replay = false;
                program.leap(
                    &mut arrays(self.state),
                    self.first.wrapping_add(taken),
                    steps as u64,
                )?;
                *place = Place { taken: taken + steps, is_in_step: false };
                continue;
            }
            if let Some(program) = run.program.as_ref().filter(|_| taken == Program::RECORDED)
                && std::mem::take(&mut run.may_replay)
            {
                run.replay = Replay::new(program, &self.device(), self.first, run.count);
            }
            let (steps, flow) = match run.replay.as_mut().zip(run.program.as_mut()) {
                Some((replay, program)) => {
                    let slice = Slice { steps: taken..end, watched };
                    replay.advance(program, &mut arrays(self.state), slice, run.output)?
                }
                None => (1, run.output.take(taken, self.step(taken, run.program)?, self.ranks())?),
            };
            *place = Place { taken: taken + steps, is_in_step: false };
            if flow.is_break() {
                return Ok(flow);
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    /// Takes the step after so many, and gives what it returns.
    fn step(&mut self, taken: usize, program: &mut Option<Program>) -> Result<Option<Storage>> {
        if let Some(program) = program.as_mut().filter(|_| self.recorded == Program::RECORDED) {
            return self.replay(program, taken);
        }
        let (mut own, returned) = self.record(taken)?;
        if program.as_ref().is_some_and(|earlier| earlier.fingerprint != own.fingerprint) {
            let message = "the body of `repeat` must make the same calls with the same values and settings in each step, but \
                           the second step's differ; work out what changes in a kernel, from the step's number";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        explain::schedule("repeat", format_args!("{} calls a step", own.calls()));
        // A rank could not go back alone to find where joined calls have failed.
        if self.ranks.is_some() {
            own.forgo_leaps();
        } else if taken + 1 == Program::RECORDED {
            own.join_stages(&with_layouts(self.state), join);
        }
        (*program, self.recorded) = (Some(own), taken + 1);
        Ok(returned)
    }

    fn record(&mut self, taken: usize) -> Result<(Program, Option<Storage>)> {
        let step = Array::from_storage(Program::number(
            &arrays(self.state),
            self.first.wrapping_add(taken),
        )?);
        let places = |state: &mut S| {
            Vec::from_iter(
                arrays(state).iter().map(|array| (array.shape().to_vec(), array.device().clone())),
            )
        };
        let (before, cluster) = (places(self.state), self.ranks().map(Ranks::id));
        let recording = Recording::start(&arrays(self.state), step.storage(), cluster);
        let returned = gil::held(|| (self.body)(self.state, &step))?.__untyped().0;
        let program = recording.finish(&arrays(self.state), returned.as_ref())?;
        let Some((old, new)) =
            before.into_iter().zip(places(self.state)).find(|(old, new)| old != new)
        else {
            return Ok((program, returned));
        };
        let message = format!(
            "the body of `repeat` must leave each array of its state with its shape and on its device, but one \
             went from {:?} on {} to {:?} on {}; keep the largest shape, and mark the items that are not in use",
            old.0,
            old.1.name(),
            new.0,
            new.1.name()
        );
        Err(Error::new(ErrorKind::Shape, message))
    }

    fn replay(&mut self, program: &mut Program, taken: usize) -> Result<Option<Storage>> {
        let is_fused = taken >= Program::RECORDED;
        program.run(&mut arrays(self.state), self.first.wrapping_add(taken), is_fused)
    }

    /// Brings the state back to where it was after so many steps were `taken`, and adds that to the `error`.
    fn go_back(
        &mut self,
        error: &Error,
        checkpoint: &Checkpoint,
        taken: usize,
        program: &mut Option<Program>,
    ) -> Error {
        let ranks = self.ranks();
        let restore = |state: &mut S| together(ranks, || checkpoint.restore(state));
        let mut outcome = restore(self.state).map(|()| taken);
        let again = || {
            checkpoint.restore_memories(program);
            let Some(program) = program else { return Ok(()) };
            (checkpoint.taken..taken).try_for_each(|step| self.replay(program, step).map(drop))
        };
        if outcome.is_ok() && together(ranks, again).is_err() {
            outcome = restore(self.state).map(|()| checkpoint.taken);
        }
        let failing = self.first.wrapping_add(taken);
        let message = match outcome.map(|reached| self.first.wrapping_add(reached)) {
            Ok(reached) => {
                format!("in step {failing}: {error}; the state is as it was before step {reached}")
            }
            Err(second) => {
                format!("in step {failing}: {error}; the state could not be restored: {second}")
            }
        };
        Error::new(error.kind(), message)
    }
}
