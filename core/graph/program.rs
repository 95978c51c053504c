//! Recorded calls, and how they run again.

use std::mem;
use std::ops::Range;

use super::fusion::{Fusion, Reading};
use super::operands::{Recorded, Slots, missing, slots_of};
use super::stages::Stages;
use super::{Joined, Memory, Placed, is_taping};
use crate::element::{Layout, scalars};
use crate::ir::Scalar;
use crate::storage::{ArrayId, Mark, Storage, Watch};
use crate::view::{Node, Operand, Reason};
use crate::{Device, Error, ErrorKind, Result};

pub(super) type Run = dyn Fn(Vec<Operand>) -> Result<Vec<Storage>>;

/// One thing that a recorded body did.
pub(super) enum Op {
    Call(RecordedCall),
    /// An array that came from the host, as it was then.
    Make(usize, Storage, Layout),
    Loop(Inner),
    Stages(Stages),
    Reshape(usize, Vec<usize>),
    Drop(usize),
}

pub(super) struct RecordedCall {
    pub(super) operands: Vec<Recorded>,
    pub(super) run: Box<Run>,
    /// The slots of its new arrays.
    pub(super) outputs: Vec<usize>,
    /// See [`Fusible`](super::Fusible).
    pub(super) result: Option<(&'static str, Result<Node<'static>, Reason>)>,
    pub(super) reader: Reading,
    pub(super) stage: Option<(&'static str, Result<Placed, Reason>)>,
}

/// Takes some steps of a program, all fused. An error names its step.
pub(crate) type RunSteps = fn(&mut Program, &mut [&mut Storage], Range<usize>) -> Result<()>;

/// A loop within a body.
pub(super) struct Inner {
    pub(super) program: Program,
    pub(super) steps: Range<usize>,
    pub(super) run_fused: RunSteps,
    /// The slots of its state, before and after.
    pub(super) inputs: Vec<usize>,
    pub(super) outputs: Vec<usize>,
    /// For each array that it reads, its own slot and the outer body's.
    pub(super) lent: Vec<(usize, usize)>,
}

/// What a body does to some arrays, its *state*, which start in the first slots. The next holds the step's number.
pub(crate) struct Program {
    pub(super) ops: Vec<Op>,
    /// It is worked out when it is first run.
    pub(super) fusion: Option<Fusion>,
    /// All its ops as one call of many steps, and whether that has just failed.
    pub(super) whole: Option<Box<dyn Joined>>,
    pub(super) has_stumbled: bool,
    /// Only fused steps use it, and any other empties it.
    pub(super) memory: Memory,
    /// Between runs, they hold only the arrays from outside that it reads.
    pub(super) slots: Vec<Option<Storage>>,
    pub(super) outside: Vec<Watch>,
    /// The other slots.
    pub(super) own: Vec<usize>,
    /// The slot of each array of the state at the end, and of the array that the body returns.
    pub(super) state: Vec<usize>,
    pub(super) returned: Option<usize>,
    pub(crate) reads_argument: bool,
    /// Whether all its arrays are on the device of the first.
    pub(crate) is_on_one_device: bool,
    /// A hash of the calls, their arguments and their settings, and the arrays from outside.
    pub(crate) fingerprint: (u64, Vec<ArrayId>),
}

impl Program {
    /// The steps of a loop that its body itself takes. With two, a body that depends on the host shows.
    pub(crate) const RECORDED: usize = 2;

    pub(crate) fn calls(&self) -> usize {
        self.ops.iter().filter(|op| matches!(op, Op::Call(_) | Op::Stages(_))).count()
    }

    /// The same with those of all the steps of its inner loops.
    pub(crate) fn all_calls(&self) -> usize {
        let inner = self.ops.iter().map(|op| match op {
            Op::Loop(inner) => inner.program.all_calls().saturating_mul(inner.steps.len()),
            _ => 0,
        });
        inner.fold(self.calls(), usize::saturating_add)
    }

    /// Its own memory, and that of each loop within it.
    pub(crate) fn memories(&mut self) -> Vec<&mut Memory> {
        let inner = self.ops.iter_mut().flat_map(|op| match op {
            Op::Loop(inner) => inner.program.memories(),
            _ => Vec::new(),
        });
        inner.chain([&mut self.memory]).collect()
    }

    /// Whether a call has used one of those, so that the host may treat the next step otherwise.
    pub(crate) fn remembers(&mut self) -> bool {
        self.memories().iter().any(|memory| !memory.is_empty())
    }

    /// Empties those.
    pub(super) fn forget(&mut self) {
        self.memories().into_iter().for_each(|memory| *memory = Memory::default());
        self.drop_spares();
    }

    /// Keeps the arrays from outside as they are now, whatever becomes of them, and gives their marks.
    pub(crate) fn keep_outside(&mut self) -> Result<Vec<Mark>> {
        let mut marks = Vec::new();
        for (slot, array) in self.take_outside() {
            self.lend([(slot, array.snapshot()?)]);
            marks.extend(&array.marks);
        }
        Ok(marks)
    }

    /// Takes away the arrays from outside, each with its slot, for someone else to [`lend`](Self::lend) for each run.
    pub(crate) fn take_outside(&mut self) -> Vec<(usize, Storage)> {
        self.outside.clear();
        self.forget();
        self.slots
            .iter_mut()
            .enumerate()
            .filter_map(|(slot, array)| Some((slot, array.take()?)))
            .collect()
    }

    pub(crate) fn lend(&mut self, arrays: impl IntoIterator<Item = (usize, Storage)>) {
        arrays.into_iter().for_each(|(slot, array)| self.slots[slot] = Some(array));
    }

    /// The number of a `step`, as an array on the device of the `state`.
    pub(crate) fn number(state: &[&mut Storage], step: usize) -> Result<Storage> {
        let device = state.first().map_or_else(Device::cpu, |array| array.device().clone());
        Storage::filled(&device, &[], &Layout::Scalar(Scalar::U64), &scalars(&step))
    }

    /// Moves the `state` and the step's `number` into their slots.
    pub(super) fn begin(
        &mut self,
        state: &mut [&mut Storage],
        number: Option<Storage>,
    ) -> Result<()> {
        self.check_outside()?;
        self.slots[state.len()] = number;
        for (slot, array) in self.slots.iter_mut().zip(state.iter_mut()) {
            *slot = Some(mem::replace(array, Storage::empty()));
        }
        Ok(())
    }

    /// Does what the body did, and gives what it returned. After an error, the arrays of the `state` are unspecified.
    ///
    /// Fusion can change the order of a sum, so a step that is taken again must be taken as it was.
    pub(crate) fn run(
        &mut self,
        state: &mut [&mut Storage],
        step: usize,
        is_fused: bool,
    ) -> Result<Option<Storage>> {
        let number = self.reads_argument.then(|| Self::number(state, step)).transpose()?;
        self.run_with(state, number, is_fused)
    }

    /// The same for some `steps`, which are fused but for so many of the first. An error names its step.
    pub(crate) fn run_steps(
        &mut self,
        state: &mut [&mut Storage],
        steps: Range<usize>,
        unfused: usize,
    ) -> Result<()> {
        steps.enumerate().try_for_each(|(taken, step)| {
            self.run(state, step, taken >= unfused).map(drop).map_err(|error| in_step(step, &error))
        })
    }

    pub(crate) fn check_outside(&self) -> Result<()> {
        if self.outside.iter().any(Watch::has_changed) {
            let message = "an array that the body of `repeat` reads has changed while the loop ran; end the loop first";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        Ok(())
    }

    /// Like [`run`](Self::run), with the step's `number` in an array, which it needs if it `reads_argument`.
    pub(crate) fn run_with(
        &mut self,
        state: &mut [&mut Storage],
        number: Option<Storage>,
        is_fused: bool,
    ) -> Result<Option<Storage>> {
        self.begin(state, number)?;
        // A call that is fused into another has no rule for its adjoint.
        let (slots, is_fused) = (&mut self.slots[..], is_fused && !is_taping());
        let (ops, kept) = (&mut self.ops, self.state.iter().copied().chain(self.returned));
        let outcome = if is_fused {
            let fusion = self.fusion.get_or_insert_with(|| Fusion::of(ops, &Vec::from_iter(kept)));
            let mut order = fusion.order.iter();
            self.memory.lend(|| {
                order.try_for_each(|place| ops[*place].run(slots, fusion.operands.get(place), true))
            })
        } else {
            ops.iter_mut().try_for_each(|op| op.run(slots, None, false))
        };
        if !is_fused {
            self.forget();
        }
        let slots = &mut self.slots[..];
        if let Err(error) = outcome {
            self.own.iter().for_each(|&slot| slots[slot] = None);
            return Err(error);
        }
        slots[state.len()] = None;
        for (&slot, array) in self.state.iter().zip(state) {
            **array = slots[slot].take().ok_or_else(missing)?;
        }
        Ok(self.returned.and_then(|slot| slots[slot].take()))
    }
}

impl Op {
    /// The slots whose items it writes, or takes away.
    pub(super) fn changed(&self) -> Vec<usize> {
        match self {
            Self::Call(call) => call.operands.iter().flat_map(Recorded::written).copied().collect(),
            Self::Loop(inner) => inner.inputs.clone(),
            Self::Stages(stages) => stages.ops.iter().flat_map(Self::changed).collect(),
            _ => Vec::new(),
        }
    }

    /// A call that has others fused into it takes their `operands` in place of its own.
    pub(super) fn run(
        &mut self,
        slots: &mut Slots,
        operands: Option<&Vec<Recorded>>,
        is_fused: bool,
    ) -> Result<()> {
        match *self {
            Self::Call(ref call) => call.run(slots, operands)?,
            Self::Make(slot, ref items, ref layout) => slots[slot] = Some(items.try_clone(layout)?),
            Self::Loop(ref mut inner) => inner.run(slots, is_fused)?,
            Self::Stages(ref mut stages) => stages.run(slots, is_fused)?,
            Self::Reshape(slot, ref shape) => {
                slots[slot].as_mut().ok_or_else(missing)?.set_shape(shape)
            }
            Self::Drop(slot) => slots[slot] = None,
        }
        Ok(())
    }
}

impl RecordedCall {
    /// Whether it can put its results in a new array, so that its views may read the old one.
    pub(super) fn can_stage(&self) -> bool {
        matches!((&self.reader, &self.operands[0]), (Reading::Items, Recorded::Write(_, None)))
    }

    fn run(&self, slots: &mut Slots, fused: Option<&Vec<Recorded>>) -> Result<()> {
        let operands = fused.unwrap_or(&self.operands);
        let places = || operands.iter().flat_map(Recorded::written);
        let mut written: Vec<_> = places().filter_map(|&slot| slots[slot].take()).collect();
        let views = || fused.into_iter().flatten().filter_map(Recorded::view);
        for (&slot, array) in places().zip(&written) {
            slots[slot] = views().any(|view| slots_of(view).contains(&slot)).then(|| array.share());
        }
        let mut next = written.iter_mut();
        let bound = operands.iter().map(|operand| operand.bind(slots, &mut next));
        let made = (self.run)(bound.collect::<Result<_>>()?)?;
        for (&slot, array) in places().zip(written).chain(self.outputs.iter().zip(made)) {
            slots[slot] = Some(array);
        }
        Ok(())
    }
}

/// Names the `step` of an inner loop in which an `error` came.
pub(crate) fn in_step(step: usize, error: &Error) -> Error {
    Error::new(error.kind(), format!("in step {step}: {error}"))
}

impl Inner {
    fn run(&mut self, slots: &mut Slots, is_fused: bool) -> Result<()> {
        let mut state: Vec<_> = self.inputs.iter().filter_map(|&slot| slots[slot].take()).collect();
        let mut arrays: Vec<_> = state.iter_mut().collect();
        self.trade(slots);
        self.program.drop_spares();
        let outcome = match is_fused {
            true => (self.run_fused)(&mut self.program, &mut arrays, self.steps.clone()),
            false => self.program.run_steps(&mut arrays, self.steps.clone(), Program::RECORDED),
        };
        self.trade(slots);
        self.outputs.iter().zip(state).for_each(|(&slot, array)| slots[slot] = Some(array));
        outcome
    }

    /// Lends the arrays that it reads, or gives them back.
    fn trade(&mut self, slots: &mut Slots) {
        self.lent
            .iter()
            .for_each(|&(own, outer)| mem::swap(&mut self.program.slots[own], &mut slots[outer]));
    }
}
