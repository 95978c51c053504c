//! Finds where a loop has failed. Ranks meet only in spread calls and between slices, so when they learn
//! of a failure, some may be steps past it.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};

use crate::cluster::{Ranks, least, panicked, together};
use crate::{Error, Result};

/// How far a loop has got.
#[derive(Clone, Copy, Default)]
pub(super) struct Place {
    pub(super) taken: usize,
    /// Whether it is part of the way through the next step.
    pub(super) is_in_step: bool,
}

/// The earliest on any rank.
pub(super) struct Failure {
    pub(super) error: Error,
    pub(super) place: Place,
    /// This rank's own, which must wait until all ranks have gone back.
    pub(super) panic: Option<Box<dyn Any + Send>>,
}

/// Runs the `steps` of a loop, which keep their `place` up to date, and gives their failure on any rank.
pub(super) fn first_failure(
    ranks: Option<&Ranks>,
    place: &mut Place,
    steps: impl FnOnce(&mut Place) -> Result<()>,
) -> Result<Option<Failure>> {
    let Some(peers) = ranks else {
        return Ok(steps(place).err().map(|error| Failure { error, place: *place, panic: None }));
    };
    let mut own = None;
    let steps =
        || steps(place).inspect_err(|error| own = (!peers.has_failed()).then(|| error.clone()));
    let (shared, panic) = match panic::catch_unwind(AssertUnwindSafe(|| together(ranks, steps))) {
        Ok(Ok(())) => return Ok(None),
        Ok(Err(error)) => (error, None),
        Err(panic) => (own.insert(panicked()).clone(), Some(panic)),
    };
    // Of ranks that have taken as many steps, one that has begun the next comes first.
    let order = 2 * place.taken as u64 + u64::from(!place.is_in_step);
    let first = together(ranks, || least(ranks, order))?;
    // The shared error is the lowest rank's, which may be from a later step.
    let earliest = together(ranks, || own.filter(|_| order == first).map_or(Ok(()), Err));
    let place = Place { taken: (first / 2) as usize, is_in_step: first % 2 == 0 };
    Ok(Some(Failure { error: earliest.err().unwrap_or(shared), place, panic }))
}
