//! Takes the steps of a loop: the first by its body, which is recorded, and the others by the recording.
//!
//! A step that fails has changed some arrays and not others. So the loop keeps a *checkpoint* of the state,
//! and goes from there to that step again, which gives the same bits.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use super::state::{arrays, with_layouts};
use super::{Returned, State};
use crate::exec::{Executor, Plan, Slicing};
use crate::graph::{Program, Recording, Suspended};
use crate::primitives::map::{copy, duplicate};
use crate::stencil::cancelled;
use crate::storage::{Reusing, Storage};
use crate::{Array, Device, Error, ErrorKind, Result, explain};

/// About the most work that a failure has to do again.
const BETWEEN_CHECKPOINTS: Duration = Duration::from_secs(10);

type Body<'a, S, R> = dyn Fn(&mut S, &Array<usize>) -> Result<R> + 'a;

pub(super) struct Loop<'a, S, R> {
    pub(super) state: &'a mut S,
    pub(super) body: Box<Body<'a, S, R>>,
    /// The number of the first step.
    pub(super) first: usize,
}

impl<S: State, R: Returned> Loop<'_, S, R> {
    pub(super) fn device(&mut self) -> Device {
        arrays(self.state).first().map_or_else(Device::cpu, |array| array.device().clone())
    }

    /// Takes `count` steps within the body of another loop, which records them as one call.
    pub(super) fn run_within(mut self, count: usize) -> Result<()> {
        if count == 0 {
            return Ok(());
        }
        let (outer, mut program) = (Suspended::new(&arrays(self.state))?, None);
        let outcome = self.run_recorded(count, Executor::QUIET, &mut program, |_, _| {
            Ok(ControlFlow::Continue(()))
        });
        let program =
            outcome.and_then(|_| program.ok_or_else(|| Error::internal("a loop was not recorded")));
        outer.resume(&arrays(self.state), self.first..self.first.saturating_add(count), program)
    }

    /// Takes `count` steps, or those until `after` breaks, and gives their number. `after` gets the
    /// number of steps before each one, and what that returned.
    pub(super) fn run(
        mut self,
        count: usize,
        exec: Executor,
        after: impl FnMut(usize, Option<Storage>) -> Result<ControlFlow<()>>,
    ) -> Result<usize> {
        if count == 0 {
            return exec.finish().map(|()| 0);
        }
        let _reusing = Reusing::start();
        self.run_recorded(count, exec, &mut None, after)
    }

    /// The same for at least one step. It leaves the recording in `program`.
    fn run_recorded(
        &mut self,
        count: usize,
        exec: Executor,
        program: &mut Option<Program>,
        mut after: impl FnMut(usize, Option<Storage>) -> Result<ControlFlow<()>>,
    ) -> Result<usize> {
        let (device, first, mut taken) = (self.device(), self.first, 0);
        let mut checkpoint = Checkpoint::of(self.state, 0)?;
        let plan =
            Plan::tasks(&device, count as u64, Slicing { first: 1, least: 1 }, |steps, _| {
                if checkpoint.time.elapsed() > BETWEEN_CHECKPOINTS {
                    checkpoint.renew(self.state, taken)?;
                }
                for _ in steps {
                    match self.step(taken, program).and_then(|returned| after(taken, returned)) {
                        Ok(flow) => {
                            taken += 1;
                            if flow.is_break() {
                                return Ok(flow);
                            }
                        }
                        Err(error) => {
                            return Err(self.go_back(&error, &checkpoint, taken, program));
                        }
                    }
                }
                Ok(ControlFlow::Continue(()))
            });
        match exec.run(plan) {
            Err(error) if error.kind() == ErrorKind::Cancelled => {
                Err(cancelled(&error, first as u64, taken as u64))
            }
            outcome => outcome.map(|()| taken),
        }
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
        let before = places(self.state);
        let recording = Recording::start(&arrays(self.state), step.storage());
        let returned = (self.body)(self.state, &step)?.__untyped().0;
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
        let mut outcome = checkpoint.restore(self.state).map(|()| taken);
        let mut again = |program: &mut Program| {
            (checkpoint.taken..taken).try_for_each(|step| self.replay(program, step).map(drop))
        };
        if outcome.is_ok() && program.as_mut().is_some_and(|program| again(program).is_err()) {
            outcome = checkpoint.restore(self.state).map(|()| checkpoint.taken);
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
    taken: usize,
    time: Instant,
}

impl Checkpoint {
    fn of(state: &mut impl State, taken: usize) -> Result<Self> {
        let state = with_layouts(state);
        let copies =
            state.iter().map(|(array, layout)| duplicate(array, layout)).collect::<Result<_>>()?;
        let borrowed = state.iter().map(|(array, _)| array.alias()).collect();
        Ok(Self { copies, borrowed, taken, time: Instant::now() })
    }

    /// If there is no room for a second copy, the first serves on.
    fn renew(&mut self, state: &mut impl State, taken: usize) -> Result<()> {
        match Self::of(state, taken) {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => self.time = Instant::now(),
            renewed => *self = renewed?,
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
