//! Finds the runs of calls over one grid, such as the stages of a leapfrog scheme, that can share a pass
//! over memory. `stencil/chain/` joins them.

use std::any::Any;

use super::operands::{Recorded, Slots, missing, slots_of};
use super::program::{Op, Program, RecordedCall};
use crate::element::Layout;
use crate::ir::Constant;
use crate::storage::{ArrayId, Storage};
use crate::view::{Inputs, Producer, Reason};
use crate::{Device, Result, explain};

/// The most calls in a run, which bounds the search for the longest.
const MOST_STAGES: usize = 16;

const ALONE: Reason =
    "the next call is not one stencil step or an elementwise call that could join it";

/// A call that works each cell out from those around it, as data.
pub(crate) struct Stage {
    /// A `&'static Producer`, or what a stencil makes of itself.
    pub(crate) code: Box<dyn Any>,
    pub(crate) device: Device,
    pub(crate) shape: Vec<usize>,
    pub(crate) scalars: Vec<Constant>,
    /// For each buffer, its array, and whether that has a column's plain layout and an item for each cell.
    pub(crate) arrays: Vec<(ArrayId, bool)>,
    /// That of each array that it fills.
    pub(crate) layouts: Vec<Layout>,
}

impl Stage {
    /// The `code` reads the buffers of the `inputs`, and then the arrays that are `written` in place.
    pub(crate) fn new(
        code: impl Any,
        (inputs, written): (&Inputs, &[&Storage]),
        shape: &[usize],
        layouts: Vec<Layout>,
    ) -> Result<Self, Reason> {
        if written.iter().any(|array| array.is_borrowed()) {
            return Err("it writes to borrowed memory");
        }
        let len: usize = shape.iter().product();
        let arrays = inputs.buffers().chain(written.iter().copied());
        let describe =
            |array: &Storage| (array.id(), array.has_plain_columns() && array.len() == len);
        Ok(Self {
            code: Box::new(code),
            device: inputs.device().clone(),
            shape: shape.to_vec(),
            scalars: inputs.scalars.clone(),
            arrays: arrays.map(describe).collect(),
            layouts,
        })
    }
}

/// A [`Stage`] within a body.
pub(crate) struct Placed {
    pub(crate) name: &'static str,
    pub(crate) stage: Stage,
    /// The slot of each buffer, and of each array that it fills.
    pub(crate) reads: Vec<usize>,
    pub(crate) writes: Vec<usize>,
}

impl Placed {
    fn is_stencil(&self) -> bool {
        !self.stage.code.is::<&Producer>()
    }
}

/// Consecutive stages.
pub(crate) struct Run<'a> {
    pub(crate) stages: Vec<&'a Placed>,
    pub(crate) results: Vec<Kept>,
    /// The slots that are the same in every step.
    pub(crate) constant: &'a [usize],
    /// If the run is the whole body, the slot of the step's number. Its results are then the next step's arrays.
    pub(crate) step: Option<usize>,
}

impl Run<'_> {
    fn names(&self) -> String {
        Vec::from_iter(self.stages.iter().map(|placed| format!("`{}`", placed.name))).join(", ")
    }
}

/// An array that a [`Run`] leaves.
pub(crate) struct Kept {
    /// The slot that has its items after the last stage.
    pub(crate) slot: usize,
    pub(crate) layout: Layout,
    /// The slot whose array it is to replace, unless it is new.
    pub(crate) replaces: Option<usize>,
    /// Whether nothing else writes to that from one step to the next.
    pub(crate) is_private: bool,
}

/// A [`Run`] as one call.
pub(crate) trait Joined {
    /// How many steps it takes at once, and about how many take a slice of time.
    fn pace(&self) -> [u64; 2];

    /// A single step that fails leaves the arrays as they were. The error need not be that of the stages themselves.
    fn run(&mut self, slots: &mut Slots, steps: u64) -> Result<()>;

    /// Drops the copies of its results that it keeps from one run to the next, for when others may change those.
    fn drop_spares(&mut self);
}

/// Gives a run as one call, and says how it runs.
pub(crate) type Join = fn(&Run) -> Result<(Box<dyn Joined>, String), Reason>;

/// Ops that a fused step runs as one call.
pub(super) struct Stages {
    pub(super) ops: Vec<Op>,
    /// It is given up if it fails.
    pub(super) joined: Option<Box<dyn Joined>>,
}

impl Stages {
    pub(super) fn run(&mut self, slots: &mut Slots, is_fused: bool) -> Result<()> {
        let outcome = self.joined.as_mut().filter(|_| is_fused).map(|joined| joined.run(slots, 1));
        self.joined.take_if(|_| matches!(outcome, Some(Err(_))));
        let is_left = |op: &&mut Op| !matches!(outcome, Some(Ok(()))) || matches!(op, Op::Drop(_));
        self.ops.iter_mut().filter(is_left).try_for_each(|op| op.run(slots, None, false))
    }
}

impl Op {
    fn placed(&self) -> Option<&Placed> {
        match self {
            Self::Call(RecordedCall { stage: Some((_, Ok(placed))), .. }) => Some(placed),
            _ => None,
        }
    }

    /// Whether it needs the array in a `slot`.
    pub(super) fn needs(&self, slot: usize) -> bool {
        match self {
            Self::Call(call) => {
                let mut views = call.operands.iter().filter_map(Recorded::view);
                views.any(|view| slots_of(view).contains(&slot)) || self.changed().contains(&slot)
            }
            Self::Loop(inner) => {
                inner.inputs.contains(&slot) || inner.lent.iter().any(|lent| lent.1 == slot)
            }
            Self::Stages(stages) => stages.ops.iter().any(|op| op.needs(slot)),
            &Self::Reshape(own, _) => own == slot,
            Self::Make(..) | Self::Drop(_) => false,
        }
    }
}

impl Program {
    /// Joins what it can. The `state` is as the body leaves it.
    pub(crate) fn join_stages(&mut self, state: &[(&mut Storage, Layout)], join: Join) {
        let constant: Vec<_> =
            (0..self.slots.len()).filter(|slot| !self.own.contains(slot)).collect();
        if let Some(run) = self.as_one_run(state, &constant) {
            self.whole = attempt(&run, join).ok();
        }
        // Runs that start before `explained` are parts of one that has been.
        let (mut start, mut explained) = (0, 0);
        while start < self.ops.len() && self.whole.is_none() {
            let is_part = |op: &&Op| op.placed().is_some() || matches!(op, Op::Drop(_));
            let parts = self.ops[start..].iter().take_while(is_part).zip(start + 1..);
            let ends = parts.filter(|(op, _)| op.placed().is_some()).map(|(_, end)| end);
            let ends: Vec<_> = ends.take(MOST_STAGES).collect();
            let runs = ends
                .iter()
                .rev()
                .filter_map(|&end| Some((end, self.run_of(start..end, &constant)?)));
            let (mut found, mut longest) = (None, None);
            for (end, run) in
                runs.filter(|(_, run)| run.stages.iter().any(|placed| placed.is_stencil()))
            {
                match attempt(&run, join) {
                    Ok(joined) => {
                        found = Some((end, joined));
                        break;
                    }
                    Err(_) if run.stages.len() == 1 => longest.get_or_insert((run.names(), ALONE)),
                    Err(reason) => longest.get_or_insert((run.names(), reason)),
                };
            }
            if let Op::Call(RecordedCall { stage: Some((name, Err(reason))), .. }) =
                &self.ops[start]
            {
                longest = Some((format!("`{name}`"), reason));
            }
            if let Some((names, reason)) = longest.filter(|_| start >= explained) {
                explain::schedule("repeat", format_args!("{names}: not joined, since {reason}"));
                explained = ends.last().copied().unwrap_or(start);
            }
            if let Some((end, joined)) = found {
                self.replace(start..end, joined);
                explained = 0;
            }
            start += 1;
        }
    }

    /// Puts one call in the place of these ops. An older array is dropped after it, where fusion can put that off.
    fn replace(&mut self, ops: std::ops::Range<usize>, joined: Box<dyn Joined>) {
        let outputs = self.ops[ops.clone()].iter().flat_map(|op| match op {
            Op::Call(call) => &call.outputs[..],
            _ => &[],
        });
        let (made, start) = (Vec::from_iter(outputs.copied()), ops.start);
        let is_later = |op: &Op| matches!(op, Op::Drop(slot) if !made.contains(slot));
        let (later, ops): (Vec<_>, _) = self.ops.drain(ops).partition(is_later);
        let stages = Op::Stages(Stages { ops, joined: Some(joined) });
        self.ops.splice(start..start, [stages].into_iter().chain(later));
    }

    /// The run of these ops, unless it ends in an array that a later call might not need stored.
    fn run_of<'a>(&'a self, ops: std::ops::Range<usize>, constant: &'a [usize]) -> Option<Run<'a>> {
        self.ops[ops.start].placed()?;
        let stages: Vec<_> = self.ops[ops.clone()].iter().filter_map(Op::placed).collect();
        let outlives = |slot| self.state.contains(&slot) || self.returned == Some(slot);
        if let Op::Call(RecordedCall { result: Some((_, Ok(view))), outputs, .. }) =
            &self.ops[ops.end - 1]
            && view.is_pointwise()
            && !outlives(outputs[0])
        {
            return None;
        }
        let others = || self.ops[..ops.start].iter().chain(&self.ops[ops.end..]);
        let mut results = Vec::<Kept>::new();
        for placed in &stages {
            for (&slot, layout) in placed.writes.iter().zip(&placed.stage.layouts) {
                let is_needed =
                    outlives(slot) || self.ops[ops.end..].iter().any(|op| op.needs(slot));
                if is_needed && results.iter().all(|kept| kept.slot != slot) {
                    let is_private = self.state.get(slot) == Some(&slot)
                        && others().all(|op| !op.changed().contains(&slot));
                    let replaces = placed.reads.contains(&slot).then_some(slot);
                    results.push(Kept { slot, layout: layout.clone(), replaces, is_private });
                }
            }
        }
        Some(Run { stages, results, constant, step: None })
    }

    fn as_one_run<'a>(
        &'a self,
        state: &[(&mut Storage, Layout)],
        constant: &'a [usize],
    ) -> Option<Run<'a>> {
        let calls = self.ops.iter().filter(|op| !matches!(op, Op::Drop(_)));
        let stages: Vec<_> = calls.map(Op::placed).collect::<Option<_>>()?;
        let Stage { shape, device, .. } = &stages.first()?.stage;
        let mut results = Vec::new();
        for (own, (&slot, (array, layout))) in self.state.iter().zip(state).enumerate() {
            if slot != own || stages.iter().any(|placed| placed.writes.contains(&slot)) {
                if array.is_borrowed() || array.shape() != shape || array.device() != device {
                    return None;
                }
                results.push(Kept {
                    slot,
                    layout: layout.clone(),
                    replaces: Some(own),
                    is_private: true,
                });
            }
        }
        let is_whole = self.returned.is_none() && stages.len() <= MOST_STAGES;
        is_whole.then_some(Run { stages, results, constant, step: Some(state.len()) })
    }

    /// If its whole body is joined, the [pace](Joined::pace) of [`leap`](Self::leap).
    pub(crate) fn pace(&self) -> Option<[u64; 2]> {
        self.whole.as_ref().filter(|_| !super::is_taping()).map(|whole| whole.pace())
    }

    /// Takes many `steps` from the number `first`, a multiple of those that it takes at once. After an
    /// error, the arrays of the `state` are unspecified, and it must [`retreat`](Self::retreat).
    pub(crate) fn leap(
        &mut self,
        state: &mut [&mut Storage],
        first: usize,
        steps: u64,
    ) -> Result<()> {
        let number = self.reads_argument.then(|| Self::number(state, first)).transpose()?;
        self.begin(state, number)?;
        let whole = self.whole.as_mut().ok_or_else(missing)?;
        let outcome = whole.run(&mut self.slots, steps);
        self.has_stumbled = outcome.is_err();
        self.slots[state.len()] = None;
        for (slot, array) in self.slots.iter_mut().zip(state) {
            **array = slot.take().ok_or_else(missing)?;
        }
        outcome
    }

    pub(super) fn drop_spares(&mut self) {
        let own = self.ops.iter_mut().filter_map(|op| {
            if let Op::Stages(stages) = op { stages.joined.as_mut() } else { None }
        });
        own.chain(&mut self.whole).for_each(|joined| joined.drop_spares());
    }

    /// Gives up the leaps of its inner loops, for a loop that could not [`retreat`](Self::retreat).
    pub(crate) fn forgo_leaps(&mut self) {
        self.whole = None;
        for op in &mut self.ops {
            if let Op::Loop(inner) = op {
                inner.program.forgo_leaps();
            }
        }
    }

    /// Gives up each leap that has failed, in inner loops too, and says whether there was one. Only the
    /// plain calls can tell where they fail, and they may need less memory.
    pub(crate) fn retreat(&mut self) -> bool {
        let mut any = std::mem::take(&mut self.has_stumbled);
        self.whole.take_if(|_| any);
        for op in &mut self.ops {
            if let Op::Loop(inner) = op {
                any |= inner.program.retreat();
            }
        }
        any
    }
}

/// Explains a run if it is joined.
fn attempt(run: &Run, join: Join) -> Result<Box<dyn Joined>, Reason> {
    let (joined, how) = join(run)?;
    explain::schedule("repeat", format_args!("{}: joined, {how}", run.names()));
    Ok(joined)
}
