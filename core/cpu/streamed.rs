//! Programs that read and write arrays where they lie, with no copy to a row.

use std::collections::{HashMap, HashSet};

use bytemuck::Pod;

use super::program::{Action, Instruction};
use super::rows::is_wide;
use super::step::Step;
use super::strip::Operation::{self, *};
use super::{Program, Slot};

/// Each operation that can read one operand from a stream, that operand, and the operation that does.
const FROM_STREAMS: [(Operation, usize, Operation); 8] = [
    (TakeRow, 0, TakeStream),
    (AddRow, 0, AddStream),
    (SubRow, 0, SubStream),
    (MulRow, 0, MulStream),
    (AddProductRowWord, 0, AddProductStreamWord),
    (SubProductRowWord, 0, SubProductStreamWord),
    (MulAddWordRow, 1, MulAddWordStream),
    (MulAddRowWord, 0, MulAddStreamWord),
];

/// Runs of one column each. They are numbered from the inputs on through the outputs.
#[derive(Default)]
pub(crate) struct Streams<'a, 's> {
    pub(crate) inputs: &'a [&'a [u8]],
    pub(crate) outputs: &'a mut [&'s mut [u8]],
    /// The items at the start of each output that are not part of its stream.
    pub(crate) skipped: usize,
}

impl Streams<'_, '_> {
    #[inline(always)]
    pub(super) fn read<T: Pod>(&self, number: u32, first: usize, len: usize) -> &[T] {
        let (bytes, first) = match self.inputs.get(number as usize) {
            Some(&input) => (input, first),
            None => (&*self.outputs[number as usize - self.inputs.len()], self.skipped + first),
        };
        bytemuck::cast_slice(&bytes[first * size_of::<T>()..][..len * size_of::<T>()])
    }

    /// `number` counts among the outputs alone.
    #[inline(always)]
    pub(super) fn written<T: Pod>(&mut self, number: u32, first: usize, len: usize) -> &mut [T] {
        let (bytes, first) = (&mut self.outputs[number as usize], self.skipped + first);
        bytemuck::cast_slice_mut(&mut bytes[first * size_of::<T>()..][..len * size_of::<T>()])
    }
}

/// A strip whose varying parameters and results are [`Streams`].
pub(crate) struct Streamed {
    pub(super) wide: bool,
    pub(super) steps: Box<[Step]>,
}

impl Streamed {
    /// `program`, if it is one strip. It has a stream for each of the `inputs`. Its `old` parameters and its
    /// `new` results each come with the number of an output.
    pub(crate) fn new(
        program: &Program,
        inputs: &[Slot],
        old: &[(usize, Slot)],
        new: &[(usize, Slot)],
    ) -> Option<Self> {
        let [Instruction { action: Action::Strip { wide, ref steps }, .. }] =
            program.instructions[..]
        else {
            return None;
        };
        let row = |slot: Slot| {
            let fits = slot.is_row() && slot.scalar.bytes() >= 4 && is_wide(slot.scalar) == wide;
            fits.then(|| (slot.at << usize::from(!wide)) as u32)
        };
        let old = old.iter().map(|&(output, slot)| (inputs.len() + output, slot));
        let numbered = |(number, slot): (usize, Slot)| Some((row(slot)?, number as u32));
        let mut unread: HashMap<_, _> =
            inputs.iter().copied().enumerate().chain(old).map(numbered).collect::<Option<_>>()?;
        let results: HashMap<_, _> = new.iter().copied().map(numbered).collect::<Option<_>>()?;

        let mut streamed = Vec::new();
        for (at, &step) in steps.iter().enumerate() {
            let later: HashSet<u32> = steps[at + 1..].iter().flat_map(|step| step.rows()).collect();
            let (load, bare, store) = step.parts();
            if step.rows().iter().all(|row| !unread.contains_key(row) && !results.contains_key(row))
            {
                streamed.push(step);
                continue;
            }
            let take = load.map(|row| Step::new(TakeRow, [row, 0, 0], 1));
            for step in take.into_iter().chain((!bare.is(Store)).then_some(bare)) {
                read_streams(step, &mut unread, &mut streamed);
            }
            let Some(stored) = store.or(bare.is(Store).then_some(bare.operands[0])) else {
                // A result that is changed in its row would be missed.
                if bare.is(AccumulateRowRow) && results.contains_key(&bare.operands[1]) {
                    return None;
                }
                continue;
            };
            if later.contains(&stored) {
                streamed.push(Step::new(Store, [stored, 0, 0], 1));
            }
            if let Some(&output) = results.get(&stored) {
                let own = output + inputs.len() as u32;
                for (row, stream) in
                    unread.extract_if(|row, stream| *stream == own && later.contains(row))
                {
                    streamed.push(Step::new(CopyStream, [stream, row, 0], 0));
                }
                streamed.push(Step::new(StoreStream, [output, 0, 0], 0));
            }
        }
        Some(Self { wide, steps: fused(streamed).into() })
    }
}

/// Adds a `step` with no extras to `steps`. The rows that are `unread` are not yet filled from their streams.
fn read_streams(step: Step, unread: &mut HashMap<u32, u32>, steps: &mut Vec<Step>) {
    let direct = FROM_STREAMS.into_iter().find(|form| step.is(form.0));
    if let Some((_, operand, code)) = direct
        && let Some(&stream) = unread.get(&step.operands[operand])
    {
        let mut operands = step.operands;
        operands[operand] = stream;
        return steps.push(Step::new(code, operands, 0));
    }
    for row in step.rows() {
        steps.extend(unread.remove(&row).map(|stream| Step::new(CopyStream, [stream, row, 0], 0)));
    }
    steps.push(step);
}

/// The same in fewer `steps`: an operation on a stream takes on a load before it, and a sum or a store after it.
fn fused(steps: Vec<Step>) -> Vec<Step> {
    let is_streaming =
        |step: Step| step.is(AddTwoStreams) || FROM_STREAMS[1..].iter().any(|form| step.is(form.2));
    let mut fewer: Vec<Step> = Vec::new();
    for mut step in steps {
        match fewer.last_mut().filter(|last| last.parts().2.is_none()) {
            Some(last) if last.is(AddStream) && step.is(AddStream) => {
                let (load, first) = (last.parts().0, last.operands[0]);
                *last = Step::new(AddTwoStreams, [first, step.operands[0], 0], 0);
                load.into_iter().for_each(|stream| last.load_first(stream));
            }
            Some(last) if is_streaming(*last) && step.is(StoreStream) => {
                last.then_store(step.operands[0])
            }
            Some(last) if last.is(TakeStream) && is_streaming(step) => {
                step.load_first(last.operands[0]);
                *last = step;
            }
            _ => fewer.push(step),
        }
    }
    fewer
}
