//! Recorded calls, and how they run again.

use std::mem;

use super::operands::{Recorded, Slots, missing};
use crate::Result;
use crate::storage::Storage;
use crate::view::Operand;

pub(super) type Run = dyn Fn(Vec<Operand>) -> Result<Vec<Storage>>;

/// One thing that a recorded body did.
pub(super) enum Op {
    /// A call, and the slots of its new arrays.
    Call {
        operands: Vec<Recorded>,
        run: Box<Run>,
        outputs: Vec<usize>,
    },
    /// An array that came from the host, as it was then.
    Make(usize, Storage),
    Reshape(usize, Vec<usize>),
    Drop(usize),
}

/// What a body does to some arrays, its *state*, which start in the first slots. The next holds its argument.
pub(crate) struct Program {
    pub(super) ops: Vec<Op>,
    /// Between runs, they hold only the arrays from outside that it reads.
    pub(super) slots: Vec<Option<Storage>>,
    /// The other slots.
    pub(super) own: Vec<usize>,
    /// The slot of each array of the state at the end, and of the array that the body returns.
    pub(super) state: Vec<usize>,
    pub(super) returned: Option<usize>,
    pub(super) reads_argument: bool,
    /// It differs, but for chance, if the calls or their arguments do.
    pub(crate) fingerprint: u64,
}

impl Program {
    pub(crate) fn calls(&self) -> usize {
        self.ops.iter().filter(|op| matches!(op, Op::Call { .. })).count()
    }

    /// Does what the body did, and gives what it returned. After an error, the arrays of the `state` are unspecified.
    pub(crate) fn run(
        &mut self,
        state: &mut [&mut Storage],
        argument: impl FnOnce() -> Result<Storage>,
    ) -> Result<Option<Storage>> {
        let slots = &mut self.slots[..];
        slots[state.len()] = self.reads_argument.then(argument).transpose()?;
        for (slot, array) in slots.iter_mut().zip(state.iter_mut()) {
            *slot = Some(mem::replace(array, Storage::empty()));
        }
        if let Err(error) = self.ops.iter().try_for_each(|op| op.run(slots)) {
            self.own.iter().for_each(|&slot| slots[slot] = None);
            return Err(error);
        }
        for (&slot, array) in self.state.iter().zip(state) {
            **array = slots[slot].take().ok_or_else(missing)?;
        }
        Ok(self.returned.and_then(|slot| slots[slot].take()))
    }
}

impl Op {
    fn run(&self, slots: &mut Slots) -> Result<()> {
        match *self {
            Self::Call { ref operands, ref run, ref outputs } => {
                let places = || operands.iter().flat_map(Recorded::written);
                let mut written: Vec<_> = places().filter_map(|&slot| slots[slot].take()).collect();
                let mut next = written.iter_mut();
                let bound = operands.iter().map(|operand| operand.bind(slots, &mut next));
                let made = run(bound.collect::<Result<_>>()?)?;
                for (&slot, array) in places().zip(written).chain(outputs.iter().zip(made)) {
                    slots[slot] = Some(array);
                }
            }
            Self::Make(slot, ref items) => slots[slot] = Some(items.duplicate()?),
            Self::Reshape(slot, ref shape) => {
                slots[slot].as_mut().ok_or_else(missing)?.set_shape(shape)
            }
            Self::Drop(slot) => slots[slot] = None,
        }
        Ok(())
    }
}
