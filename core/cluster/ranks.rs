//! Keeps the ranks in step, so that a failure on one is an error on all, and never a hang.
//!
//! A rank only ever waits for the others in a *collective*, or in a transfer straight after one. So a
//! rank that fails goes to one more collective with its error, and all others learn of it at their next.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

use super::link::{Link, Nudge, Parcel};
use crate::view::{Kind, Node};
use crate::{Device, Error, ErrorKind, Result};

/// One process's place among those that make the same calls.
pub(crate) struct Ranks {
    link: Box<dyn Link>,
    pub(crate) rank: usize,
    pub(crate) size: usize,
    pub(super) device: Device,
    state: Cell<State>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    BetweenCalls,
    InCall,
    /// All ranks know of an error, and meet no more in this call.
    Failed,
}

/// Why a rank has come to a collective. It is the last byte of its message.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Survey,
    Gather,
    Exchange,
    End,
    Failure,
}

/// The most bytes of an error's message that the other ranks get.
const LONGEST_MESSAGE: usize = 1 << 14;

/// Runs a call, or a part of one. If it is spread, it fails on all ranks or on none.
pub(crate) fn together<T>(ranks: Option<&Ranks>, call: impl FnOnce() -> Result<T>) -> Result<T> {
    let Some(ranks) = ranks.filter(|ranks| ranks.state.get() == State::BetweenCalls) else {
        return call();
    };
    ranks.state.set(State::InCall);
    let outcome = panic::catch_unwind(AssertUnwindSafe(call));
    let met = match &outcome {
        _ if ranks.has_failed() => Ok(Vec::new()),
        Ok(Ok(_)) => ranks.meet(Purpose::End, Vec::new()),
        Ok(Err(error)) => ranks.meet(Purpose::Failure, encode(error)),
        Err(_) => ranks.meet(Purpose::Failure, encode(&panicked())),
    };
    ranks.state.set(State::BetweenCalls);
    met.and(outcome.unwrap_or_else(|panic| panic::resume_unwind(panic)))
}

/// What a panic on one rank is to the others.
pub(crate) fn panicked() -> Error {
    Error::new(ErrorKind::Trap, "it panicked")
}

/// The least `number` that any rank has. A call that is not spread has only its own.
pub(crate) fn least(ranks: Option<&Ranks>, number: u64) -> Result<u64> {
    let Some(ranks) = ranks else { return Ok(number) };
    Ok(ranks.gather_numbers(number)?.into_iter().fold(number, u64::min))
}

/// The error for what cannot be spread.
pub(crate) fn refusal(what: &str, remedy: &str) -> Error {
    Error::new(ErrorKind::Unsupported, format!("`across` does not work with {what}; {remedy}"))
}

impl Ranks {
    pub(super) fn new(link: Box<dyn Link>, rank: usize, size: usize) -> Self {
        Self { link, rank, size, device: Device::cpu(), state: Cell::new(State::BetweenCalls) }
    }

    /// Tells these from the ranks of any other cluster that is alive.
    pub(crate) fn id(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    /// Whether this call's error came from a collective.
    pub(crate) fn has_failed(&self) -> bool {
        self.state.get() == State::Failed
    }

    /// Sends a call over `first` and `others` to this rank's device, unless it has an array.
    pub(crate) fn place(&self, first: &mut Node, others: &[Node]) {
        let is_free =
            |node: &Node| node.device().is_none() && !matches!(node.kind, Kind::Invalid(_));
        if is_free(first) && others.iter().all(is_free) {
            *first = first.clone().on(&self.device);
        }
    }

    /// Every rank's short `message`, in rank order.
    pub(crate) fn gather(&self, message: &[u8]) -> Result<Vec<Vec<u8>>> {
        self.meet(Purpose::Gather, message.to_vec())
    }

    /// Every rank's `number`, in rank order.
    pub(crate) fn gather_numbers(&self, number: u64) -> Result<Vec<u64>> {
        let all = self.gather(&number.to_ne_bytes())?;
        Ok(all.iter().map(|bytes| bytemuck::pod_read_unaligned(bytes)).collect())
    }

    /// Sends and receives parcels while `work` runs. Every rank must call it, with any or none.
    pub(crate) fn exchange(
        &self,
        sent: &[Parcel],
        received: &mut [Parcel],
        mut work: impl FnMut(Nudge) -> Result<()>,
    ) -> Result<()> {
        self.meet(Purpose::Exchange, Vec::new())?;
        // The transfers must end even if a progress callback panics.
        let mut outcome = Ok(Ok(()));
        self.link.exchange(sent, received, &mut |nudge| {
            outcome = panic::catch_unwind(AssertUnwindSafe(|| work(nudge)));
        });
        outcome.unwrap_or_else(|panic| panic::resume_unwind(panic))
    }

    /// All ranks see the same messages, so all get the same error: that of the lowest that has one.
    /// A cancellation comes last, since it promises that all is well so far.
    pub(super) fn meet(&self, purpose: Purpose, mut message: Vec<u8>) -> Result<Vec<Vec<u8>>> {
        message.push(purpose as u8);
        let mut all = self.link.gather(&message);
        let purposes: Vec<_> = all.iter_mut().map(|message| message.pop()).collect();
        let failed = (0..self.size)
            .filter(|&rank| purposes[rank] == Some(Purpose::Failure as u8))
            .min_by_key(|&rank| all[rank][0] == ErrorKind::Cancelled as u8);
        let error = match (failed, purposes.iter().position(|&other| other != purposes[0])) {
            (Some(rank), _) => decode(rank, &all[rank]),
            (None, Some(rank)) => Error::new(
                ErrorKind::InvalidArgument,
                format!("ranks 0 and {rank} are in different calls; make the same calls on all"),
            ),
            (None, None) => return Ok(all),
        };
        Err(self.failed(error))
    }

    /// Notes an error that every rank has found by itself.
    pub(super) fn failed(&self, error: Error) -> Error {
        self.state.set(State::Failed);
        error
    }
}

fn encode(error: &Error) -> Vec<u8> {
    let text = error.to_string().into_bytes().into_iter().take(LONGEST_MESSAGE);
    [error.kind() as u8].into_iter().chain(text).collect()
}

fn decode(rank: usize, message: &[u8]) -> Error {
    let kind = ErrorKind::ALL.into_iter().find(|&kind| kind as u8 == message[0]);
    let text = String::from_utf8_lossy(&message[1..]);
    Error::new(kind.unwrap_or(ErrorKind::Internal), format!("on rank {rank}: {text}"))
}
