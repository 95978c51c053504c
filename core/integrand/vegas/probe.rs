//! How the host samples an integrand at places of its own choice.
//!
//! The work for one integral is an `async` function, which waits for each set of samples. So it reads
//! as a plain loop, and yet all integrals share each launch.

use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

use rayon::prelude::*;

use super::axis::Span;
use crate::integrand::attempt::{Attempt, LEAST_SHARE, STAGED_BYTES, Solver};
use crate::integrand::estimate::floats_in;
use crate::integrand::rules::pilot;
use crate::ir::Scalar;
use crate::storage::Storage;
use crate::sync::lock;
use crate::{Result, pool};

/// An integral's points are sent in runs of two to this power.
const RUN_BITS: u32 = 8;

/// For each component, the logarithm of its size at each point.
pub(super) type Logs = Vec<Vec<f64>>;

/// One integral's way to the device.
pub(super) struct Probe {
    pub(super) spans: Vec<Span>,
    pub(super) components: usize,
    /// The samples so far, and the most that it will take.
    pub(super) spent: u64,
    pub(super) budget: u64,
    /// A logarithm larger than this in size may have been spoilt by the range of floats.
    range: f64,
    mailbox: Arc<Mutex<Mailbox>>,
}

#[derive(Default)]
struct Mailbox {
    /// The places, and whether the integrand is to be widened.
    question: Option<(Arc<Vec<f64>>, bool)>,
    answer: Option<Logs>,
}

impl Probe {
    /// The samples at `places` in the unit cube, which has one point's axes after another's, unless
    /// they are over the budget. One that is not finite says nothing, and counts as zero.
    pub(super) async fn logs(&mut self, places: Vec<f64>) -> Option<Logs> {
        let (rank, count) = (self.spans.len(), places.len() / self.spans.len());
        self.spent = Some(self.spent + count as u64).filter(|&spent| spent <= self.budget)?;
        let places = Arc::new(places);
        let mut logs = self.ask(Arc::clone(&places), false).await;

        // Where a peak's foot has underflowed, wide floats still show which way is up.
        let is_sound = |k: usize| logs.iter().all(|logs| logs[k].abs() < self.range);
        let doubtful: Vec<_> = (0..count).filter(|&k| !is_sound(k)).collect();
        let again = doubtful.iter().flat_map(|k| &places[k * rank..][..rank]).copied().collect();
        for (logs, wide) in logs.iter_mut().zip(self.ask(Arc::new(again), true).await) {
            for (&k, log) in doubtful.iter().zip(wide) {
                logs[k] = if log.is_finite() { log } else { f64::NEG_INFINITY };
            }
        }
        Some(logs)
    }

    /// The places of points that are given by their coordinates.
    pub(super) fn places(&self, points: &[f64]) -> Vec<f64> {
        points.iter().zip(self.spans.iter().cycle()).map(|(&x, span)| span.place(x)).collect()
    }

    async fn ask(&self, places: Arc<Vec<f64>>, is_wide: bool) -> Logs {
        if places.is_empty() {
            return vec![Vec::new(); self.components];
        }
        lock(&self.mailbox).question = Some((places, is_wide));
        poll_fn(|_| lock(&self.mailbox).answer.take().map_or(Poll::Pending, Poll::Ready)).await
    }
}

/// What `work` comes to for each of the attempt's members, which have `spent` so many samples.
pub(super) fn together<F: Future<Output: Send> + Send>(
    solver: &mut Solver,
    attempt: Attempt,
    spent: &[u64],
    work: impl Fn(Probe) -> F,
) -> Result<Vec<F::Output>> {
    let (settings, members) = (solver.call.settings()?, attempt.members.unwrap_or_default());
    let (rank, columns) = (settings.rank, solver.layout().columns());
    let components = solver.call.kernel.output().width();
    let range = if settings.float == Scalar::F32 { 44.0 } else { 354.0 };

    // Any points will do to learn which limits are infinite.
    let anywhere = vec![0.37; rank * rank];
    let questions: Vec<_> = members.iter().map(|&member| (member, &anywhere[..])).collect();
    let (found, firsts) = launch(solver, &questions, false)?;
    let openings = floats_in(&found, columns[0])?;
    let start = |(first, &spent): (usize, &u64)| {
        let item = |axis| first + (axis + rank - first % rank) % rank;
        let spans = (0..rank).map(|axis| Span::new(openings[item(axis)].abs() as u8)).collect();
        let probe = Probe { spans, components, spent, budget: 0, range, mailbox: Arc::default() };
        (Arc::clone(&probe.mailbox), (Box::pin(work(probe)), None))
    };
    let (mailboxes, mut tasks): (Vec<_>, Vec<_>) = firsts.into_iter().zip(spent).map(start).unzip();

    while tasks.iter().any(|(_, output)| output.is_none()) {
        let open = tasks.par_iter_mut().filter(|(_, output)| output.is_none());
        pool::install(|| {
            open.for_each(|(task, output)| {
                if let Poll::Ready(done) =
                    task.as_mut().poll(&mut Context::from_waker(Waker::noop()))
                {
                    *output = Some(done);
                }
            })
        });
        for is_wide in [false, true] {
            let take = |k: usize| {
                let (places, _) = lock(&mailboxes[k]).question.take_if(|one| one.1 == is_wide)?;
                Some((k, places))
            };
            let asked: Vec<_> = (0..members.len()).filter_map(take).collect();
            let longest = asked.iter().map(|(_, places)| places.len() / rank).max().unwrap_or(1);
            for group in asked.chunks((STAGED_BYTES / (longest * solver.layout().bytes())).max(1)) {
                let questions: Vec<_> =
                    group.iter().map(|(k, at)| (members[*k], &at[..])).collect();
                let (found, firsts) = launch(solver, &questions, is_wide)?;
                let all = columns[components..2 * components]
                    .iter()
                    .map(|&column| floats_in(&found, column));
                let all: Logs = all.collect::<Result<_>>()?;
                for ((k, places), first) in group.iter().zip(firsts) {
                    let own = all.iter().map(|logs| logs[first..][..places.len() / rank].to_vec());
                    lock(&mailboxes[*k]).answer = Some(own.collect());
                }
            }
        }
    }
    Ok(tasks.into_iter().filter_map(|(_, output)| output).collect())
}

/// The pilot rule's estimates for some integrals and their places, and the first item of each.
fn launch(
    solver: &mut Solver,
    questions: &[(u64, &[f64])],
    is_wide: bool,
) -> Result<(Storage, Vec<usize>)> {
    let run = solver.call.settings()?.rank << RUN_BITS;
    let (mut members, mut firsts, mut places) = (Vec::new(), Vec::new(), Vec::new());
    for &(integral, own) in questions {
        firsts.push(members.len() << RUN_BITS);
        members.resize(members.len() + own.len().div_ceil(run), integral);
        places.extend_from_slice(own);
        places.extend(own.iter().cycle().take(members.len() * run - places.len()));
    }
    let attempt = Attempt {
        members: Some(&members),
        copies: RUN_BITS,
        is_exact: is_wide,
        ..Attempt::default()
    };
    let (found, _) = solver.run(attempt, LEAST_SHARE, &mut |settings, inputs| {
        pilot::bind(&places, is_wide, settings, inputs)
    })?;
    Ok((found, firsts))
}
