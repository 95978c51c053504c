//! Tells the user's callback how far a call is, and ends the call if that breaks.

use std::cell::{Cell, RefCell};
use std::hash::Hash;
use std::ops::{ControlFlow, Range};
use std::rc::Rc;
use std::time::Instant;

use super::{Executor, SLICE};
use crate::cluster::{Ranks, together};
use crate::graph::{self, Back, Call, Fusible, Manner, Outputs, Results};
use crate::{Error, ErrorKind, Result, gil};

/// What every builder has beside its operation.
#[derive(Default)]
pub(crate) struct Options<'a> {
    pub(crate) progress: Option<Box<dyn FnMut(f64) -> ControlFlow<()> + 'a>>,
    pub(crate) ranks: Option<&'a Rc<Ranks>>,
    pub(crate) fusible: Option<Box<Fusible>>,
    pub(crate) writes: bool,
}

/// Takes a fraction of the whole call.
pub(super) type Monitor<'a> = &'a dyn Fn(f64, When) -> Result<()>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum When {
    Now,
    /// If the callback has not been called for a [`SLICE`].
    IfDue,
}

impl Options<'_> {
    /// Lets a loop fuse the call with others, as `describe` says. If that fails, the call itself will.
    pub(crate) fn fusing(mut self, describe: impl FnOnce() -> Result<Fusible>) -> Self {
        if graph::is_recording() && self.ranks.is_none() {
            self.fusible = describe().ok().map(Box::new);
        }
        self
    }

    /// For a method that changes the arrays which its call may write.
    pub(crate) fn writing(self) -> Self {
        Self { writes: true, ..self }
    }

    /// Makes a `call`, which `run` does. `method` stands for that, with all its own settings. The body of a loop also
    /// records it, and that of a gradient keeps it for the `rule` that gives its adjoint.
    pub(crate) fn call<C: Call, R: Outputs>(
        self,
        method: impl Hash,
        mut call: C::With<'_>,
        run: impl for<'a> Fn(C::With<'a>, Options) -> Result<R> + 'static,
        rule: impl for<'a> Fn(C::With<'a>, Results, &mut Back) -> Result<()> + Clone + 'static,
    ) -> Result<R> {
        let manner = Manner { writes: self.writes, is_spread: self.ranks.is_some() };
        manner.unshare::<C>(&mut call)?;
        if !graph::is_recording() {
            return graph::taped::<C, R>(call, manner, |call| run(call, self), &rule);
        }
        self.refuse_in_recording()?;
        let ranks = self.ranks.cloned();
        graph::record::<C, R>((method, ranks.is_some()), self.fusible, call, move |call| {
            let options = Options { ranks: ranks.as_ref(), ..Options::default() };
            graph::taped::<C, R>(call, manner, |call| run(call, options), &rule)
        })
    }

    /// The same for a call that needs only its executor.
    pub(crate) fn run<C: Call, R: Outputs>(
        self,
        method: impl Hash,
        call: C::With<'_>,
        run: impl for<'a> Fn(C::With<'a>, Executor) -> Result<R> + 'static,
        rule: impl for<'a> Fn(C::With<'a>, Results, &mut Back) -> Result<()> + Clone + 'static,
    ) -> Result<R> {
        self.call::<C, R>(
            method,
            call,
            move |call, options| options.execute(|exec| run(call, exec)),
            rule,
        )
    }

    /// A call in the body of a loop has no progress of its own, and no other ranks than the loop.
    pub(crate) fn refuse_in_recording(&self) -> Result<()> {
        if self.ranks.is_some_and(|ranks| !graph::is_across(ranks.id())) {
            graph::refuse(
                "hold a call with `across`, unless the loop is across that cluster too",
                "write `repeat(..).across(&cluster)`",
            )?;
        }
        if self.progress.is_some() {
            graph::refuse("hold a call with `progress`", "give that to `repeat` itself")?;
        }
        Ok(())
    }

    /// Runs a call. If it is spread, it fails on all ranks or on none.
    pub(crate) fn execute<T>(self, call: impl FnOnce(Executor) -> Result<T>) -> Result<T> {
        debug_assert!(
            !graph::is_recording(),
            "a call in a loop's body is neither recorded nor refused"
        );
        let (progress, ranks) = (self.progress, self.ranks.map(Rc::as_ref));
        let monitor = progress.map(|callback| {
            let state = RefCell::new((callback, 0.0_f64, Instant::now()));
            move |fraction: f64, when| {
                let (callback, last, time) = &mut *state.borrow_mut();
                // The fractions that the user sees rise, and only the last is 1.
                let fraction = fraction.max(last.next_up());
                if fraction > 1.0
                    || when == When::IfDue && (fraction == 1.0 || time.elapsed() < SLICE)
                {
                    return Ok(());
                }
                let flow = gil::held(|| callback(fraction));
                (*last, *time) = (fraction, Instant::now());
                if flow.is_continue() {
                    return Ok(());
                }
                let message =
                    format!("cancelled by the progress callback at {:.0}%", 100.0 * fraction);
                Err(Error::new(ErrorKind::Cancelled, message))
            }
        });
        let monitor = monitor.as_ref().map(|monitor| monitor as Monitor);
        gil::released_for_call(|signals| {
            together(ranks, || {
                let is_interruptible = signals?;
                call(Executor { ranks, monitor, is_interruptible, ..Executor::QUIET })
            })
        })
    }
}

impl Executor<'_> {
    pub(crate) fn is_watched(self) -> bool {
        self.monitor.is_some()
    }

    /// For work that makes this `part` of the executor's progress.
    pub(crate) fn within(self, part: Range<f64>) -> Self {
        Self { span: [part.start, part.end].map(|fraction| self.of_call(fraction)), ..self }
    }

    /// For the part of this `number`, of so many equal ones.
    pub(crate) fn part(self, number: usize, parts: usize) -> Self {
        self.within(number as f64 / parts as f64..(number + 1) as f64 / parts as f64)
    }

    /// For work that reports nothing, and so cannot be cancelled.
    pub(crate) fn unwatched(self) -> Self {
        Self { monitor: None, is_interruptible: false, ..self }
    }

    /// For work of a spread call that each rank does by itself.
    pub(crate) fn alone(self) -> Self {
        Self { ranks: None, ..self }
    }

    /// Runs `work` in slices, and calls `between` after each.
    pub(crate) fn calling<T>(self, between: &dyn Fn(), work: impl FnOnce(Executor) -> T) -> T {
        let monitor = |fraction, when| {
            between();
            self.monitor.map_or(Ok(()), |monitor| monitor(fraction, when))
        };
        work(Executor { monitor: Some(&monitor), ..self })
    }

    /// For `work` that may end well short of the executor's part, and leave the rest to what follows.
    /// Its end is reported as no progress. Gives the fraction of the part that it got to before that.
    pub(crate) fn open_ended(self, work: impl FnOnce(Executor) -> Result<()>) -> Result<f64> {
        let reached = Cell::new(0.0_f64);
        let monitor = |fraction: f64, when| {
            reached.update(|reached| if fraction < 1.0 { reached.max(fraction) } else { reached });
            self.tell(reached.get(), when)
        };
        let monitor = self.monitor.map(|_| &monitor as Monitor);
        work(Executor { monitor, span: [0.0, 1.0], ..self }).map(|()| reached.get())
    }

    /// For a host step that knows how far it is. It fails if the user cancels.
    pub(crate) fn report(self, fraction: f64) -> Result<()> {
        self.tell(fraction, When::Now)
    }

    /// The same, if there has been no report for a slice of time.
    pub(crate) fn report_if_due(self, fraction: f64) -> Result<()> {
        self.tell(fraction, When::IfDue)
    }

    /// Keeps the callback hearing from a step that cannot say how far it is.
    pub(crate) fn poll(self) -> Result<()> {
        self.report_if_due(0.0)
    }

    /// Reports that the executor's part is done.
    pub(crate) fn finish(self) -> Result<()> {
        self.report(1.0)
    }

    fn tell(self, fraction: f64, when: When) -> Result<()> {
        if self.is_interruptible {
            gil::check_signals()?;
        }
        self.monitor.map_or(Ok(()), |monitor| monitor(self.of_call(fraction), when))
    }

    fn of_call(self, fraction: f64) -> f64 {
        let [start, end] = self.span;
        end - (1.0 - fraction) * (end - start)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_poll_speaks_only_after_a_silence_and_can_cancel() {
        let mut fractions = Vec::new();
        let callback = |fraction| {
            fractions.push(fraction);
            super::super::break_if(fractions.len() == 2)
        };
        let outcome =
            Options { progress: Some(Box::new(callback)), ..Options::default() }.execute(|exec| {
                exec.part(1, 4).finish()?;
                exec.poll()?;
                std::thread::sleep(SLICE);
                exec.poll()
            });
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Cancelled);
        assert_eq!(fractions, [0.5, 0.5_f64.next_up()]);
    }
}
