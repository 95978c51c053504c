//! The typed face of a time loop.

use std::fmt;
use std::ops::ControlFlow;

use super::output::Output;
use super::run::Loop;
use super::{Returned, State};
use crate::exec::Options;
use crate::{Array, Element, Outcome, Result, graph};

/// A time loop over a `body` of ordinary calls, which changes the arrays of `state`. Its second argument
/// is the number of the step, in an array of rank 0.
///
/// It gives the same bits as the plain loop, but for the order of sums. The body runs only for the first two steps, to be recorded,
/// so it must make the same calls each time, and read nothing to the host. See `docs/loops.md`.
///
/// ```
/// use tilefuse::prelude::*;
///
/// let device = Device::best()?;
/// let mut pair = (device.upload(&[0])?, device.upload(&[1])?);
/// repeat(&mut pair, |(a, b), _| {
///     *a = (&*a + &*b).to_array()?;
///     std::mem::swap(a, b);
///     Ok(())
/// })
/// .steps(10)?;
/// assert_eq!(pair.0.item()?, 55);
/// # Ok::<(), tilefuse::Error>(())
/// ```
pub fn repeat<'a, S: State, R: Returned>(
    state: &'a mut S,
    body: impl Fn(&mut S, &Array<usize>) -> Result<R> + 'a,
) -> Repeat<'a, S, R> {
    Repeat {
        steps: Loop {
            state,
            body: Box::new(body),
            first: 0,
            ranks: None,
            recorded: 0,
            is_inner: false,
        },
        options: Options::default(),
    }
}

/// A time loop, as [`repeat`] returns it. Nothing runs until [`steps`](Self::steps), [`until`](Self::until)
/// or [`record`](Self::record).
#[must_use = "a loop does not run until you call `steps`, `until` or `record`"]
pub struct Repeat<'a, S, R> {
    steps: Loop<'a, S, R>,
    /// These never have the ranks, which would then meet no more after a failure, and could not go back.
    options: Options<'a>,
}

impl<'a, S: State, R: Returned> Repeat<'a, S, R> {
    /// Counts the steps from `step`, to go on with an earlier loop.
    pub fn starting_at(mut self, step: usize) -> Self {
        self.steps.first = step;
        self
    }

    /// Calls `report` with the fraction done, between steps, about every 100 ms and with 1 at the end, on this
    /// thread. If it breaks, the loop stops with [`ErrorKind::Cancelled`](crate::ErrorKind::Cancelled). The state then holds a whole step,
    /// and the error says which.
    pub fn progress(mut self, report: impl FnMut(f64) -> ControlFlow<()> + 'a) -> Self {
        self.options.progress = Some(Box::new(report));
        self
    }

    /// Makes this loop one with those of the other ranks, so that its body may hold calls that are `across`
    /// the same `cluster`, beside local ones. [`until`](Self::until) ends when the body returns true on all.
    ///
    /// Every rank must take the same steps. An error or a cancellation on one is an error on all, and leaves
    /// every state at the same step. See `docs/cluster.md`.
    #[cfg(feature = "mpi")]
    pub fn across(mut self, cluster: &'a crate::Cluster) -> Self {
        self.steps.ranks = Some(&cluster.ranks);
        self
    }

    /// Takes `count` steps.
    ///
    /// # Errors
    ///
    /// If a call of the body fails, or the body does what cannot be recorded. The state is then as it was
    /// before the step that the error names.
    pub fn steps(mut self, count: usize) -> Result<()> {
        if graph::is_recording() {
            self.steps.is_inner = true;
            let options = Options { ranks: self.steps.ranks, ..self.options };
            return options.refuse_in_recording().and_then(|()| self.steps.run_within(count));
        }
        self.steps.compare("steps", count)?;
        self.options.execute(|exec| self.steps.run(count, exec, &mut Output::Nothing)).map(drop)
    }
}

impl<S: State> Repeat<'_, S, Array<bool>> {
    /// Steps until the body returns true, in an array of one item, or until `max` steps are taken.
    ///
    /// ```
    /// # use tilefuse::prelude::*;
    /// #[elementwise]
    /// fn is_small(x: f64) -> bool {
    ///     x < 0.1
    /// }
    ///
    /// let mut x = Device::best()?.filled([], 1.0)?;
    /// let outcome = repeat(&mut x, |x, _| {
    ///     *x = (&*x * 0.5).to_array()?;
    ///     is_small::over(&*x).apply()
    /// })
    /// .until(100)?;
    /// assert!(outcome.converged && outcome.steps == 4);
    /// # Ok::<(), tilefuse::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`steps`](Self::steps). Not to converge is no error.
    pub fn until(mut self, max: usize) -> Result<Outcome> {
        graph::refuse_until()?;
        self.steps.compare("until", max)?;
        let mut output = Output::Flag(false);
        let (steps, _) = self.options.execute(|exec| self.steps.run(max, exec, &mut output))?;
        Ok(Outcome { converged: matches!(output, Output::Flag(true)), steps, change: f64::NAN })
    }
}

impl<S: State, T: Element> Repeat<'_, S, Array<T>> {
    /// Takes `count` steps, and gives what the body returned in each, along a new first axis. With no
    /// steps, that is the only axis.
    ///
    /// ```
    /// # use tilefuse::prelude::*;
    /// let mut xs = Device::best()?.upload(&[1, 2])?;
    /// let totals = repeat(&mut xs, |xs, _| {
    ///     *xs = (&*xs * 2).to_array()?;
    ///     xs.sum()
    /// })
    /// .record(3)?;
    /// assert_eq!(totals.to_vec()?, [6, 12, 24]);
    /// # Ok::<(), tilefuse::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`steps`](Self::steps). A loop that fails returns no rows.
    pub fn record(mut self, count: usize) -> Result<Array<T>> {
        graph::refuse("hold another loop's `record`", "record in the outer loop")?;
        self.steps.compare("record", count)?;
        let mut output = Output::Rows { count, layout: T::__layout(), rows: None };
        let (_, marks) = self.options.execute(|exec| self.steps.run(count, exec, &mut output))?;
        let mut rows = match output {
            Output::Rows { rows: Some(rows), .. } => rows,
            _ => self.steps.device().allocate::<T>(&[0])?,
        };
        rows.marks = marks;
        Ok(Array::from_storage(rows))
    }
}

impl<S, R> fmt::Debug for Repeat<'_, S, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Repeat").field("starting_at", &self.steps.first).finish_non_exhaustive()
    }
}
