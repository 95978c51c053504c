//! Watches what a thread does with arrays, and refuses whatever could not be done again.

use std::cell::RefCell;
use std::fmt::Display;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::operands::{Recorded, nothing};
use super::program::{Inner, Op, Program, RecordedCall, RunSteps};
use super::{Call, Fusible, Memory, Outputs, Placed, Reading, Stage};
use crate::element::Layout;
use crate::ir::passes::FloatMode;
use crate::storage::{ArrayId, Storage, Watch};
use crate::view::{Kind, Node, Offer, Operand, Reason};
use crate::{Device, Error, ErrorKind, Result, pool};

thread_local! {
    /// It is taken out while a call runs, so that the library's own calls within that one are not recorded.
    static RECORDER: RefCell<Option<Box<Recorder>>> = const { RefCell::new(None) };
}

struct Recorder {
    /// The slot of each array that is alive.
    known: FxHashMap<ArrayId, usize>,
    /// For each slot, the array if it is from outside, and so can only be read.
    slots: Vec<Option<Storage>>,
    /// For each slot whose array is alive. Only a change that is not recorded shows.
    watches: Vec<Option<Watch>>,
    /// The [`pool::waits`] of the body. With more, the thread is at another job.
    waits: usize,
    /// The id of the cluster that the loop is spread over.
    cluster: Option<usize>,
    argument: usize,
    reads_argument: bool,
    /// That of the first array, unless another has been on another.
    device: Option<Device>,
    /// Whether the body is that of a gradient within a loop's body.
    is_gradient: bool,
    /// An array with a later id was made during the recording.
    start: ArrayId,
    ops: Vec<Op>,
    hasher: DefaultHasher,
    /// The first error, which counts even if the body goes on.
    failure: Option<Error>,
}

/// What `work` gives, unless this thread is not recording.
fn with_recorder<R>(work: impl FnOnce(&mut Recorder) -> R) -> Option<R> {
    RECORDER
        .try_with(|recorder| {
            recorder.borrow_mut().as_deref_mut().filter(|own| own.waits == pool::waits()).map(work)
        })
        .ok()
        .flatten()
}

pub(crate) fn is_recording() -> bool {
    with_recorder(|_| ()).is_some()
}

/// Whether this thread records a loop that is spread over the `cluster` with this id.
pub(crate) fn is_across(cluster: usize) -> bool {
    with_recorder(|recorder| recorder.cluster).flatten() == Some(cluster)
}

/// Fails if this thread is recording, in which case the body cannot do `what`.
pub(crate) fn refuse(what: impl Display, remedy: &str) -> Result<()> {
    with_recorder(|recorder| recorder.refuse(what, remedy)).map_or(Ok(()), Err)
}

/// The same for a `method` that reads to the host.
pub(crate) fn refuse_read(method: &str) -> Result<()> {
    let remedy =
        "pass the array on to the next kernel, or return it from the body, for `until` or `record`";
    refuse(format_args!("read to the host, as `{method}` does"), remedy)
}

/// The same for an `until`.
pub(crate) fn refuse_until() -> Result<()> {
    refuse("hold an `until`, whose outcome is on the host", "take a fixed number of `steps`")
}

/// Runs a `call`, which ends in `method`, and keeps it. This thread must be recording.
pub(crate) fn record<C: Call, R: Outputs>(
    method: impl Hash,
    fusible: Option<Box<Fusible>>,
    call: C::With<'_>,
    run: impl for<'a> Fn(C::With<'a>) -> Result<R> + 'static,
) -> Result<R> {
    let mut recorder = RECORDER.take().ok_or_else(lost)?;
    // An array that a view owns is kept until the recorder is back, to hear of its end.
    let (mut operands, mut owned) = (Vec::new(), Vec::new());
    let settings: C::With<'static> = C::rebound(&call, &mut |operand| {
        for leaf in operand.node().leaves() {
            if let Kind::Owned(array) = leaf {
                owned.push(array.clone());
            }
        }
        operands.push(Recorded::of(operand, &mut |array, is_written| {
            recorder.slot_of(array, is_written)
        }));
        nothing()
    });
    let Fusible { result, reader, stage } =
        fusible.map_or_else(|| Reading::Arrays.into(), |own| *own);
    let result =
        result.map(|(name, offer)| (name, offer.and_then(|offer| recorder.view_of(&offer))));
    let outcome = recorder.failure.clone().map_or_else(|| run(call), Err);
    match &outcome {
        Ok(made) => {
            (method, &operands).hash(&mut recorder.hasher);
            C::hash_settings(&settings, &mut recorder.hasher);
            let outputs: Vec<_> = made.arrays().iter().map(|array| recorder.open(array)).collect();
            let writes = operands.iter().flat_map(Recorded::written).copied();
            let writes = if outputs.is_empty() { writes.collect() } else { outputs.clone() };
            let stage = stage.map(|(name, stage)| {
                (name, stage.and_then(|stage| recorder.place(name, stage, writes)))
            });
            let run = Box::new(move |operands: Vec<Operand>| {
                let mut operands = operands.into_iter();
                run(C::rebound(&settings, &mut |_| operands.next().unwrap_or_else(nothing)))
                    .map(R::into_arrays)
            });
            recorder.ops.push(Op::Call(RecordedCall {
                operands,
                run,
                outputs,
                result,
                reader,
                stage,
            }));
        }
        Err(error) => recorder.failure = Some(error.clone()),
    }
    RECORDER.set(Some(recorder));
    outcome
}

/// Notes an array whose items, which have this `layout`, have just come from the host.
pub(crate) fn made(array: &Storage, layout: impl FnOnce() -> Layout) -> Result<()> {
    let note = |recorder: &mut Recorder| {
        let layout = layout();
        (array.shape(), array.to_bytes(0..array.len(), &layout)?).hash(&mut recorder.hasher);
        let op = Op::Make(recorder.open(array), array.try_clone(&layout)?, layout);
        recorder.ops.push(op);
        Ok(())
    };
    with_recorder(note).unwrap_or(Ok(()))
}

/// Notes that an array has a new shape.
pub(crate) fn reshaped(array: &Storage) {
    with_recorder(|recorder| {
        let slot = recorder.slot_of(array, true);
        recorder.ops.push(Op::Reshape(slot, array.shape().to_vec()));
    });
}

/// Notes that an array is no more.
pub(crate) fn dropped(array: &Storage) {
    with_recorder(|recorder| {
        if recorder.known.contains_key(&array.id()) || array.id() < recorder.start {
            let slot = recorder.close(array);
            recorder.ops.push(Op::Drop(slot));
        }
    });
}

impl Recorder {
    fn refuse(&mut self, what: impl Display, remedy: &str) -> Error {
        let message = format!("the body of `repeat` cannot {what}; {remedy}");
        self.failure.get_or_insert(Error::new(ErrorKind::Unsupported, message)).clone()
    }

    fn view_of(&self, offer: &Offer) -> Result<Node<'static>, Reason> {
        let table = |id| Some(Kind::Recorded { slot: *self.known.get(&id)?, is_table: true });
        offer.view(FloatMode::Fast, table).ok_or("an argument of its own is stored")
    }

    fn place(
        &self,
        name: &'static str,
        stage: Stage,
        writes: Vec<usize>,
    ) -> Result<Placed, Reason> {
        let reads = stage.arrays.iter().map(|(id, _)| self.known.get(id).copied());
        let reads = reads.collect::<Option<_>>().ok_or("an argument of its own is stored")?;
        Ok(Placed { name, stage, reads, writes })
    }

    fn refuse_change_outside(&mut self) -> Error {
        if self.is_gradient {
            let what =
                "change an outer array within `value_and_grad`, or keep one that is made there";
            return self.refuse(what, "do that before or after `value_and_grad`");
        }
        self.refuse("change an array that is not in its state", "add that array to the state")
    }

    /// Gives an array the next slot.
    fn open(&mut self, array: &Storage) -> usize {
        self.device.take_if(|device| device != array.device());
        self.known.insert(array.id(), self.slots.len());
        self.watches.push(Some(array.watch()));
        self.slots.push(None);
        self.slots.len() - 1
    }

    /// Gives the slot of an array that leaves it.
    fn close(&mut self, array: &Storage) -> usize {
        let slot = self.slot_of(array, true);
        self.known.remove(&array.id());
        if self.watches[slot].take().is_some_and(|watch| watch.has_changed()) {
            self.refuse_other_thread();
        }
        slot
    }

    fn refuse_other_thread(&mut self) {
        let remedy =
            "make its calls on its own thread, and to choose a pool, call `repeat` in that";
        self.refuse("change an array on another thread", remedy);
    }

    fn slot_of(&mut self, array: &Storage, is_written: bool) -> usize {
        let slot = self.known.get(&array.id()).copied().unwrap_or_else(|| {
            if array.id() > self.start {
                self.refuse(
                    "use an array that is borrowed in it or made on another thread",
                    "make that array before the loop",
                );
            }
            let slot = self.open(array);
            self.slots[slot] = Some(array.share());
            slot
        });
        if is_written && self.slots[slot].is_some() {
            self.refuse_change_outside();
        }
        self.reads_argument |= slot == self.argument;
        slot
    }
}

/// This thread records for as long as it lives.
pub(crate) struct Recording {
    /// That of a job which waits while this thread is at another.
    waiting: Option<Box<Recorder>>,
}

impl Recording {
    /// The body may change the arrays of the `state`, and read its `argument`.
    pub(crate) fn start(
        state: &[&mut Storage],
        argument: &Storage,
        cluster: Option<usize>,
    ) -> Self {
        let mut recorder = Recorder {
            known: FxHashMap::default(),
            slots: Vec::new(),
            watches: Vec::new(),
            waits: pool::waits(),
            cluster,
            argument: state.len(),
            reads_argument: false,
            device: state.first().map(|array| array.device().clone()),
            is_gradient: false,
            start: ArrayId::new(),
            ops: Vec::new(),
            hasher: DefaultHasher::new(),
            failure: None,
        };
        for array in state.iter().map(|array| &**array).chain([argument]) {
            recorder.open(array);
        }
        Self { waiting: RECORDER.replace(Some(Box::new(recorder))) }
    }

    /// The same for the body of a gradient, which only reads its `inputs`.
    pub(crate) fn of_gradient(inputs: &[&mut Storage]) -> Self {
        let recording = Self::start(inputs, &Storage::empty(), None);
        with_recorder(|recorder| recorder.is_gradient = true);
        recording
    }

    /// The body has left this `state`, and `returned` that array.
    pub(crate) fn finish(
        self,
        state: &[&mut Storage],
        returned: Option<&Storage>,
    ) -> Result<Program> {
        let mut recorder = RECORDER.take().ok_or_else(lost)?;
        let state: Vec<_> = state.iter().map(|array| recorder.slot_of(array, true)).collect();
        let returned = returned.map(|array| recorder.slot_of(array, true));
        let is_kept = |slot: &usize| {
            state.contains(slot) || returned == Some(*slot) || *slot == recorder.argument
        };
        if recorder.known.values().any(|slot| recorder.slots[*slot].is_none() && !is_kept(slot)) {
            recorder.refuse_change_outside();
        }
        if recorder.watches.iter().flatten().any(Watch::has_changed) {
            recorder.refuse_other_thread();
        }
        let is_on_one_device = recorder.device.is_some();
        let Recorder { slots, watches, reads_argument, ops, mut hasher, failure, .. } = *recorder;
        (&state, returned).hash(&mut hasher);
        let ids = slots.iter().flatten().map(Storage::id).collect();
        let own = (0..slots.len()).filter(|&slot| slots[slot].is_none()).collect();
        let outside = watches
            .into_iter()
            .zip(&slots)
            .filter_map(|(watch, array)| watch.filter(|_| array.is_some()))
            .collect();
        let program = Program {
            ops,
            fusion: None,
            whole: None,
            has_stumbled: false,
            memory: Memory::default(),
            slots,
            outside,
            own,
            state,
            returned,
            reads_argument,
            is_on_one_device,
            fingerprint: (hasher.finish(), ids),
        };
        failure.map_or(Ok(program), Err)
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        RECORDER.set(self.waiting.take());
    }
}

/// A recording that waits for a loop within its body, which makes recordings of its own.
pub(crate) struct Suspended {
    recorder: Box<Recorder>,
    /// The slots of the inner loop's state.
    state: Vec<usize>,
}

impl Suspended {
    /// This thread must be recording.
    pub(crate) fn new(state: &[&mut Storage]) -> Result<Self> {
        let mut recorder = RECORDER.take().ok_or_else(lost)?;
        Ok(Self { state: state.iter().map(|array| recorder.close(array)).collect(), recorder })
    }

    /// The inner loop has left this `state`, after these `steps` of its `program`. A fused step takes them by `run_fused`.
    pub(crate) fn resume(
        self,
        state: &[&mut Storage],
        (steps, run_fused): (Range<usize>, RunSteps),
        program: Result<Program>,
    ) -> Result<()> {
        let Self { mut recorder, state: inputs } = self;
        let outputs = state.iter().map(|array| recorder.open(array)).collect();
        let outcome = program.map(|mut program| {
            recorder.device.take_if(|_| !program.is_on_one_device);
            // Its arrays from outside are lent to it for each run.
            let lent = program.take_outside().into_iter();
            let lent: Vec<_> =
                lent.map(|(own, array)| (own, recorder.slot_of(&array, false))).collect();
            (program.fingerprint.0, &steps, &inputs, &lent).hash(&mut recorder.hasher);
            recorder.ops.push(Op::Loop(Inner { program, steps, run_fused, inputs, outputs, lent }));
        });
        recorder.failure = recorder.failure.take().or(outcome.clone().err());
        RECORDER.set(Some(recorder));
        outcome
    }
}

fn lost() -> Error {
    Error::internal("a recording was lost")
}
