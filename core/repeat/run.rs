//! Takes the steps of a loop: the first by its body, which is recorded, and the others by the recording.
//!
//! A step that fails has changed some arrays and not others. So the loop keeps a *checkpoint* of the state,
//! and goes from there to that step again, which gives the same bits. Across ranks that takes spread calls,
//! so all keep their checkpoints at the same step, and go back together.

use std::iter::repeat;
use std::ops::ControlFlow;
use std::panic;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::failure::{Failure, Place, first_failure};
use super::state::{arrays, with_layouts};
use super::taped::Taped;
use super::{Returned, State};
use crate::cluster::{Facts, Ranks, least, together};
use crate::element::Layout;
use crate::exec::{Executor, Plan, Slicing};
use crate::graph::{self, Memory, Program, Recording, Suspended, Taping, in_step};
use crate::primitives::map::{copy, duplicate};
use crate::stencil::cancelled;
use crate::storage::{Mark, Reusing, Storage};
use crate::{Array, Device, Error, ErrorKind, Result, explain, gil};

/// About the most work that a failure has to do again.
const BETWEEN_CHECKPOINTS: Duration = Duration::from_secs(10);

type Body<'a, S, R> = dyn Fn(&mut S, &Array<usize>) -> Result<R> + 'a;

pub(super) struct Loop<'a, S, R> {
    pub(super) state: &'a mut S,
    pub(super) body: Box<Body<'a, S, R>>,
    /// The number of the first step.
    pub(super) first: usize,
    /// Those that the loop is spread over.
    pub(super) ranks: Option<&'a Rc<Ranks>>,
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
        let go_on = |_, _| Ok(ControlFlow::Continue(()));
        let outcome = match self.ranks() {
            Some(ranks) => self.run_within_spread(ranks, count, &mut program),
            None => self.run_recorded(count, Executor::QUIET, &mut program, go_on).map(drop),
        };
        let program = outcome
            .and_then(|()| program.ok_or_else(|| Error::internal("a loop was not recorded")));
        outer.resume(&arrays(self.state), self.first..self.first.saturating_add(count), program)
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

    /// Takes `count` steps, or those until `after` breaks. `after` gets the number of steps before each one, and what
    /// that returned. Gives their number, and the marks for an array of what they returned, whose items are like `row`.
    ///
    /// It leaves the body for its caller to drop, since that may need Python's lock.
    pub(super) fn run(
        &mut self,
        (count, row): (usize, Option<Layout>),
        exec: Executor,
        after: impl FnMut(usize, Option<Storage>) -> Result<ControlFlow<()>>,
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
            return Ok((self.run_recorded(count, exec, &mut program, after)?, Vec::new()));
        }
        let outcome = graph::untaped(|| self.run_recorded(count, exec, &mut program, after));
        let keep = |count| {
            let program = program.ok_or_else(|| Error::internal("a loop was not recorded"))?.into();
            let taped = Taped { program, start, row, first: self.first, count };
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
        mut after: impl FnMut(usize, Option<Storage>) -> Result<ControlFlow<()>>,
    ) -> Result<usize> {
        let (device, ranks, mut place) = (self.device(), self.ranks(), Place::default());
        let mut checkpoint = together(ranks, || Checkpoint::of(self.state, &mut None, 0))?;
        let failure = first_failure(ranks, &mut place, |place| {
            let slicing = Slicing { first: 1, least: 1 };
            let plan = Plan::tasks(&device, count as u64, slicing, |steps, _| {
                checkpoint.renew_if_due(self.state, program, place.taken, ranks)?;
                for _ in steps {
                    place.is_in_step = true;
                    let flow = after(place.taken, self.step(place.taken, program)?)?;
                    *place = Place { taken: place.taken + 1, is_in_step: false };
                    if flow.is_break() {
                        return Ok(flow);
                    }
                }
                Ok(ControlFlow::Continue(()))
            });
            exec.run(plan.in_step_with(ranks))
        })?;
        let Some(Failure { error, place, panic }) = failure else { return Ok(place.taken) };
        let error = match error.kind() {
            ErrorKind::Cancelled if !place.is_in_step => {
                cancelled(&error, self.first as u64, place.taken as u64)
            }
            _ => self.go_back(&error, &checkpoint, place.taken, program),
        };
        panic.map_or(Err(error), |panic| panic::resume_unwind(panic))
    }

    /// Takes the step after so many, and gives what it returns.
    fn step(&mut self, taken: usize, program: &mut Option<Program>) -> Result<Option<Storage>> {
        if let Some(program) = program.as_mut().filter(|_| taken >= Program::RECORDED) {
            return self.replay(program, taken);
        }
        let (own, returned) = self.record(taken)?;
        if program.as_ref().is_some_and(|earlier| earlier.fingerprint != own.fingerprint) {
            let message = "the body of `repeat` must make the same calls with the same values and settings in each step, but \
                           the second step's differ; work out what changes in a kernel, from the step's number";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        explain::schedule("repeat", format_args!("{} calls a step", own.calls()));
        *program = Some(own);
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
            let Some(program) = program else { return Ok(()) };
            let kept = checkpoint.memories.iter().cloned().chain(repeat(Memory::default()));
            program.memories().into_iter().zip(kept).for_each(|(memory, kept)| *memory = kept);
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

/// The state after so many steps were `taken`.
struct Checkpoint {
    copies: Vec<Storage>,
    /// For each array that is borrowed, its memory, which must hold the items again.
    borrowed: Vec<Option<Storage>>,
    /// They can change the order of a sum.
    memories: Vec<Memory>,
    taken: usize,
    time: Instant,
}

impl Checkpoint {
    fn of(state: &mut impl State, program: &mut Option<Program>, taken: usize) -> Result<Self> {
        let state = with_layouts(state);
        let copies =
            state.iter().map(|(array, layout)| duplicate(array, layout)).collect::<Result<_>>()?;
        let borrowed = state.iter().map(|(array, _)| array.alias()).collect();
        let memories =
            program.iter_mut().flat_map(Program::memories).map(|one| one.clone()).collect();
        Ok(Self { copies, borrowed, memories, taken, time: Instant::now() })
    }

    /// All `ranks` renew theirs or none does. If there is no room for a second copy, the first serves on.
    fn renew_if_due(
        &mut self,
        state: &mut impl State,
        program: &mut Option<Program>,
        taken: usize,
        ranks: Option<&Ranks>,
    ) -> Result<()> {
        let on_all = |holds: bool| least(ranks, holds.into()).map(|least| least == 1);
        if !on_all(self.time.elapsed() > BETWEEN_CHECKPOINTS)? {
            return Ok(());
        }
        let renewed = match Self::of(state, program, taken) {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => None,
            renewed => Some(renewed?),
        };
        match (on_all(renewed.is_some())?, renewed) {
            (true, Some(renewed)) => *self = renewed,
            _ => self.time = Instant::now(),
        }
        Ok(())
    }

    /// The state's own arrays go first, to make room.
    fn restore(&self, state: &mut impl State) -> Result<()> {
        arrays(state).into_iter().for_each(|array| *array = Storage::empty());
        for (((array, layout), kept), borrowed) in
            with_layouts(state).into_iter().zip(&self.copies).zip(&self.borrowed)
        {
            *array = match borrowed.as_ref().and_then(Storage::alias) {
                Some(mut memory) => copy(kept, &mut memory, &layout).map(|()| memory)?,
                None => duplicate(kept, &layout)?,
            };
        }
        Ok(())
    }
}
