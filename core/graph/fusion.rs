//! Fuses the calls of a recorded body: a result that is not kept becomes a view in each call that reads it.

use std::collections::HashMap;

use super::operands::{Recorded, slots_of};
use super::program::{Op, RecordedCall};
use super::stages::Stage;
use crate::explain;
use crate::view::{Kind, Node, Offer, Reads, Reason};

/// How a call can take part in fusion.
pub(crate) struct Fusible {
    /// If it makes one array: the kernel's name, and how a reader would compute that instead.
    pub(crate) result: Option<(&'static str, Result<Offer, Reason>)>,
    pub(crate) reader: Reading,
    /// If it works on the cells of a grid: the kernel's name, and how it would share a pass with others.
    pub(crate) stage: Option<(&'static str, Result<Stage, Reason>)>,
}

/// How a call reads its arguments.
#[derive(Default)]
pub(crate) enum Reading {
    /// In a way that takes no fused view.
    #[default]
    Arrays,
    /// Each item of each view once. It can write an array that those read.
    Items,
    /// As a stencil does: each item so many times, if the argument is an array whose columns it taps.
    Taps(Vec<Option<f64>>),
}

impl From<Reading> for Fusible {
    fn from(reader: Reading) -> Self {
        Self { result: None, reader, stage: None }
    }
}

/// The ops to run, and the operands of those that others are fused into.
pub(super) struct Fusion {
    pub(super) order: Vec<usize>,
    pub(super) operands: HashMap<usize, Vec<Recorded>>,
}

/// A fusion in progress.
struct Fuser<'a> {
    ops: &'a [Op],
    operands: HashMap<usize, Vec<Recorded>>,
    /// The results of calls that have others fused into them.
    results: HashMap<usize, Node<'static>>,
}

impl Fusion {
    /// The slots that are `kept` must hold their arrays after the `ops`.
    pub(super) fn of(ops: &[Op], kept: &[usize]) -> Self {
        let mut fuser = Fuser { ops, operands: HashMap::new(), results: HashMap::new() };
        let (mut order, mut gone) = (Vec::new(), Vec::new());
        for (place, op) in ops.iter().enumerate() {
            match op {
                Op::Call(RecordedCall { result: Some((name, view)), outputs, .. }) => {
                    let view = fuser.results.remove(&place).map_or_else(|| view.clone(), Ok);
                    let fused = match view {
                        _ if kept.contains(&outputs[0]) => Err("it outlives the step"),
                        view => view.and_then(|view| fuser.fuse(place, outputs[0], &view)),
                    };
                    let how = match fused {
                        Ok(0) => "is left out, since nothing reads its result".to_owned(),
                        Ok(1) => "is fused into the call that reads it".to_owned(),
                        Ok(calls) => format!("is fused into the {calls} calls that read it"),
                        Err(reason) => format!("is stored, since {reason}"),
                    };
                    explain::schedule("repeat", format_args!("`{name}` {how}"));
                    if fused.is_ok() { gone.push(outputs[0]) } else { order.push(place) }
                }
                Op::Reshape(slot, _) if gone.contains(slot) => {}
                _ => order.push(place),
            }
        }
        // An array now lives until the last call that reads it through a fused view.
        let reads = |&place: &usize| {
            let views = fuser.operands_of(place).iter().filter_map(Recorded::view);
            views.flat_map(slots_of).map(move |slot| (slot, place))
        };
        let last_read: HashMap<_, _> = order.iter().flat_map(reads).collect();
        order.sort_by_key(|&place| match &ops[place] {
            Op::Drop(slot) => (last_read.get(slot).map_or(place, |&last| last.max(place)), 1),
            _ => (place, 0),
        });
        Self { order, operands: fuser.operands }
    }
}

impl Fuser<'_> {
    fn operands_of(&self, place: usize) -> &[Recorded] {
        match (self.operands.get(&place), &self.ops[place]) {
            (Some(operands), _) | (_, Op::Call(RecordedCall { operands, .. })) => operands,
            _ => &[],
        }
    }

    /// Puts the `view` of the `slot` that the op at `place` fills into its readers, and gives their number.
    fn fuse(&mut self, place: usize, slot: usize, view: &Node<'static>) -> Result<usize, Reason> {
        let (inputs, mut readers, mut reads) = (slots_of(view), Vec::new(), Reads::default());
        let mut is_stale = false;
        for (later, op) in self.ops.iter().enumerate().skip(place + 1) {
            let changed = op.changed();
            let changes_input = changed.iter().any(|slot| inputs.contains(slot));
            let mut views = self.operands_of(later).iter().filter_map(Recorded::view);
            match op {
                &Op::Drop(dropped) if dropped == slot => break,
                _ if changed.contains(&slot) => return Err("it is changed afterwards"),
                Op::Loop(inner) if inner.lent.iter().any(|lent| lent.1 == slot) => {
                    return Err("an inner loop reads it");
                }
                Op::Stages(_) if op.needs(slot) => return Err("calls that share a pass read it"),
                Op::Call(call) if views.any(|view| slots_of(view).contains(&slot)) => {
                    if is_stale || changes_input && !call.can_stage() {
                        return Err("an array that it reads is changed before its result is read");
                    }
                    reads.items += items_read(&call.reader, self.operands_of(later), slot, view)?;
                    reads.calls += 1;
                    readers.push((later, call));
                }
                _ => {}
            }
            is_stale |= changes_input;
        }
        if !readers.is_empty() {
            view.pays(reads)?;
        }
        let replaced = |node: &Node<'static>| {
            node.with_leaves(&mut |leaf| match *leaf {
                Kind::Recorded { slot: own, .. } if own == slot => view.kind.clone(),
                _ => leaf.clone(),
            })
        };
        let mut all = Vec::new();
        for &(later, _) in &readers {
            let one = |operand: &Recorded| {
                operand.view().map_or_else(|| operand.clone(), |own| Recorded::Read(replaced(own)))
            };
            let operands: Vec<_> = self.operands_of(later).iter().map(one).collect();
            if !Node::fit_one_launch(operands.iter().filter_map(Recorded::view)) {
                return Err("a call that reads it has no room for more arguments");
            }
            all.push((later, operands));
        }
        self.operands.extend(all);
        for &(later, call) in &readers {
            if let Some((_, Ok(own))) = &call.result {
                let result = replaced(self.results.get(&later).unwrap_or(own));
                self.results.insert(later, result);
            }
        }
        Ok(readers.len())
    }
}

/// How many items of the `view` that is to stand for `slot` a call would work out.
fn items_read(
    reader: &Reading,
    operands: &[Recorded],
    slot: usize,
    view: &Node,
) -> Result<f64, Reason> {
    let (mut items, mut aligned) = (0.0, 0.0_f64);
    let views = operands.iter().enumerate().filter_map(|(k, operand)| Some((k, operand.view()?)));
    for (k, operand) in views.filter(|(_, operand)| slots_of(operand).contains(&slot)) {
        let (has_aligned, others) = uses(operand, slot)?;
        let len = operand.len() as f64;
        match reader {
            Reading::Arrays => return Err("a call that takes no fused argument reads it"),
            _ if view.shape.is_empty() => items = f64::INFINITY,
            Reading::Items => {
                items += len * others as f64;
                aligned = aligned.max(if has_aligned { len } else { 0.0 });
            }
            Reading::Taps(taps) => match (taps[k], &operand.kind) {
                (Some(taps), Kind::Recorded { .. }) if view.is_pointwise() => items += len * taps,
                _ => return Err("a stencil reads an array more quickly"),
            },
        }
    }
    Ok(items + aligned)
}

/// Whether an item of a view reads the same item of a `slot`, and how many other reads of it there are.
fn uses(view: &Node, slot: usize) -> Result<(bool, usize), Reason> {
    let (mut has_aligned, mut others) = (false, 0);
    for part in view.parts() {
        let (is_aligned, more) = uses(part, slot)?;
        (has_aligned, others) = (has_aligned || is_aligned, others + more);
    }
    match view.kind {
        Kind::Recorded { slot: own, is_table: false } => Ok((own == slot, 0)),
        Kind::Recorded { .. } | Kind::Rows(_) if slots_of(view).contains(&slot) => {
            Err("it is read as a slice, or by a stencil that is itself a view")
        }
        Kind::Zip(_) | Kind::Map { .. } | Kind::On(..) => Ok((has_aligned, others)),
        _ => Ok((false, others + usize::from(has_aligned))),
    }
}
