//! Keeps neighbour lists between calls, and chooses when to make one and with what skin.
//!
//! Each choice follows from the calls so far and never from a clock, so the bits repeat.

mod snapshot;

use std::any::Any;
use std::sync::Arc;

use self::snapshot::{Present, Snapshot};
use crate::exec::Executor;
use crate::loops::Pass;
use crate::pairwise::domain::Domain;
use crate::pairwise::op::Op;
use crate::spatial::neighbours::NeighbourList;
use crate::sync::lock;
use crate::{ErrorKind, Result, graph};

/// The skins to choose from, as shares of the cutoff.
const SKINS: [f64; 7] = [0.05, 0.08, 0.12, 0.16, 0.21, 0.27, 0.35];
const FIRST_SKIN: f64 = 0.12;

/// About what it costs to make a list, and to run over cell lists, against one run over a list with no skin.
const LISTING_COST: f64 = 8.0;
const CELLS_COST: f64 = 4.0;

/// The most calls that go by before it tries a list again.
const LONGEST_REST: u32 = 64;

/// The lists of some calls. Those that read the same positions come to share one.
#[derive(Clone, Default)]
pub(crate) struct Index {
    entries: Vec<Entry>,
    /// The entry that made a list last.
    newest: usize,
    /// What drivers keep. They are numbered as the entries are.
    others: Vec<Option<Arc<dyn Any + Send + Sync>>>,
}

/// What is known of one call that recurs.
#[derive(Clone, Default)]
struct Entry {
    snapshot: Option<Arc<Snapshot>>,
    skin: Option<f64>,
    /// The calls that the list has served.
    age: u32,
    /// The calls that are yet to go without a list, and how many did last time.
    rest: u32,
    last_rest: u32,
}

/// The list to run a `pass` of `op` over, if it has an index or is in a loop, and a list pays.
pub(in crate::pairwise) fn list_for(
    op: &Op,
    pass: Pass,
    exec: Executor,
) -> Result<Option<Arc<NeighbourList>>> {
    let is_suited = matches!(op.domain, Domain::All)
        && op.near.cutoff.is_some()
        && op.near.bands.is_none()
        && pass.block.is_none_or(|block| block.is_aligned)
        && op.arguments[..2].iter().all(|side| side.len() > 1);
    if !is_suited {
        return Ok(None);
    }
    let serve =
        |index: &mut Index, entry| index.serve(entry, &Present::of(op)?, exec.within(0.0..0.0));
    let found = with_index(op, serve).unwrap_or(Ok(None));
    // Cell lists need less memory, and give any other error in its usual words.
    found.or_else(|error| if error.kind() == ErrorKind::Cancelled { Err(error) } else { Ok(None) })
}

/// What `work` makes of all that a driver keeps for `op`, if that has an index or is in a loop.
pub(in crate::pairwise) fn with_kept<K: Any + Clone + Default + Send + Sync, R>(
    op: &Op,
    work: impl FnOnce(&mut K) -> R,
) -> Option<R> {
    with_index(op, |index, number| {
        index.others.resize(index.others.len().max(number + 1), None);
        let kept = index.others[number].take().and_then(|kept| kept.downcast().ok());
        let mut kept = kept.map_or_else(K::default, Arc::unwrap_or_clone);
        let made = work(&mut kept);
        index.others[number] = Some(Arc::new(kept));
        made
    })
}

/// `work` also gets the number of the call's entry.
fn with_index<R>(op: &Op, work: impl FnOnce(&mut Index, usize) -> R) -> Option<R> {
    match op.index {
        Some(index) => Some(work(&mut lock(index), usize::from(op.is_transposed))),
        None => graph::with_memory(work),
    }
}

impl Index {
    fn serve(
        &mut self,
        number: usize,
        present: &Present,
        exec: Executor,
    ) -> Result<Option<Arc<NeighbourList>>> {
        self.entries.resize_with(self.entries.len().max(number + 1), Entry::default);
        let newest = self.entries[self.newest].snapshot.clone().filter(|_| self.newest != number);
        let entry = &mut self.entries[number];
        let own = entry.snapshot.take();
        let newest =
            newest.filter(|newest| own.as_ref().is_none_or(|own| !Arc::ptr_eq(own, newest)));
        if let Some(own) = own {
            let (serves, moved) = present.judge(&own, exec)?;
            if serves {
                return Ok(Some(entry.keep(own, entry.age.saturating_add(1))));
            }
            entry.adapt(moved, present.space.dimensions);
        }
        if let Some(rest) = entry.rest.checked_sub(1) {
            entry.rest = rest;
            return Ok(None);
        }
        if let Some(newest) = newest
            && present.judge(&newest, exec)?.0
        {
            return Ok(Some(entry.keep(newest, 1)));
        }
        match present.snapshot(entry.skin.unwrap_or(FIRST_SKIN), exec) {
            Ok(Some(made)) => {
                self.newest = number;
                Ok(Some(entry.keep(Arc::new(made), 1)))
            }
            failed => {
                entry.start_resting();
                failed.map(|_| None)
            }
        }
    }
}

impl Entry {
    fn keep(&mut self, snapshot: Arc<Snapshot>, age: u32) -> Arc<NeighbourList> {
        self.age = age;
        self.snapshot.insert(snapshot).list.clone()
    }

    /// Chooses the next skin, now that the items have `moved` too far for this one.
    fn adapt(&mut self, moved: f64, dimensions: usize) {
        // One jump says little of the steps to come.
        let speed = moved.clamp(0.0, 2.0 * self.skin.unwrap_or(FIRST_SKIN)) / f64::from(self.age);
        let cost = |skin: f64| {
            (1.0 + skin).powi(dimensions as i32) * (1.0 + LISTING_COST * (speed / skin).min(1.0))
        };
        self.skin = SKINS.into_iter().min_by(|&a, &b| cost(a).total_cmp(&cost(b)));
        if self.skin.is_some_and(|skin| cost(skin) < CELLS_COST) {
            self.last_rest = 0;
        } else {
            self.start_resting();
        }
    }

    fn start_resting(&mut self) {
        self.last_rest = (2 * self.last_rest).clamp(1, LONGEST_REST);
        (self.rest, self.skin) = (self.last_rest, None);
    }
}
