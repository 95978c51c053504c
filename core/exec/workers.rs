//! Shares a call's tasks between threads, each with a worker of its own.

use std::io::{self, Write};
use std::sync::{Mutex, Once};

use rayon::prelude::*;

use super::{Executor, OVERDUE};
use crate::sync::lock;
use crate::{Result, explain, pool};

/// The most memory that the workers of one call take together, unless one alone needs more.
const WORKER_BYTES: usize = 96 << 20;

/// A call shorter than this many nanoseconds is over before another thread would wake.
const WORTH_SHARING: u64 = 100_000;

/// A call longer than this many nanoseconds takes about a second without optimisation.
const WORTH_WARNING: u64 = 5_000_000;

/// The workers of one call. Each is made when it is first needed.
pub(crate) struct Workers<'a, W> {
    workers: Vec<Option<W>>,
    make: Box<dyn Fn() -> W + Sync + 'a>,
}

impl<'a, W: Send> Workers<'a, W> {
    /// A pool for a call of about `cost` nanoseconds on one thread, whose workers take `bytes` each.
    pub(crate) fn new(cost: u64, bytes: usize, make: impl Fn() -> W + Sync + 'a) -> Self {
        if cfg!(unoptimised) && cost > WORTH_WARNING {
            warn_unoptimised();
        }
        let threads = if cost < WORTH_SHARING { 1 } else { pool::count() };
        let size = threads.min(WORKER_BYTES / bytes.max(1)).max(1);
        Self { workers: (0..size).map(|_| None).collect(), make: Box::new(make) }
    }

    pub(crate) fn size(&self) -> usize {
        self.workers.len()
    }

    /// A worker for the calling thread.
    pub(crate) fn first(&mut self) -> &mut W {
        self.workers[0].get_or_insert_with(&self.make)
    }

    /// Does every task, and gives the least that any gave. Which worker does which is up to chance.
    pub(crate) fn run<T, R: Ord + Send>(
        &mut self,
        tasks: impl ExactSizeIterator<Item = T> + Send,
        work: impl Fn(&mut W, T) -> Option<R> + Sync,
    ) -> Option<R> {
        self.run_while(tasks, || true, work)
    }

    /// The same for tasks that may be far longer than those before them were. Once they are
    /// overdue, it reports the share of them that is done.
    pub(crate) fn run_polling<T, R: Ord + Send>(
        &mut self,
        mut tasks: impl ExactSizeIterator<Item = T> + Send,
        exec: Executor,
        work: impl Fn(&mut W, T) -> Option<R> + Sync,
    ) -> Result<Option<R>> {
        let (mut least, all) = (None, tasks.len());
        exec.run_pausing(OVERDUE, |deadline| {
            let found = self.run_while(&mut tasks, || !deadline.has_passed(), &work);
            least = least.take().into_iter().chain(found).min();
            (tasks.len() > 0).then(|| 1.0 - tasks.len() as f64 / all as f64)
        })?;
        Ok(least)
    }

    /// A worker takes a task, and then more while `has_time`.
    fn run_while<T, R: Ord + Send>(
        &mut self,
        tasks: impl ExactSizeIterator<Item = T> + Send,
        has_time: impl Fn() -> bool + Sync,
        work: impl Fn(&mut W, T) -> Option<R> + Sync,
    ) -> Option<R> {
        let (needed, make) = (self.size().min(tasks.len()), &self.make);
        let tasks = Mutex::new(tasks);
        let next = || lock(&tasks).next();
        let drain = |worker: &mut Option<W>| {
            let later = std::iter::from_fn(|| has_time().then(next).flatten());
            let tasks = next().into_iter().chain(later);
            tasks.filter_map(|task| work(worker.get_or_insert_with(make), task)).min()
        };
        match &mut self.workers[..needed] {
            [] => None,
            [worker] => drain(worker),
            all => pool::install(|| all.par_iter_mut().with_max_len(1).filter_map(drain).min()),
        }
    }
}

/// Says so once in each report of `explain`, and once in the log, or with no logger on stderr.
fn warn_unoptimised() {
    const ADVICE: &str = "was built without optimisation, so kernels on the CPU run about 100 times slower than they \
                          could. Use --release, or add this to your Cargo.toml:\n\n[profile.dev.package.tilefuse]\nopt-level = 3\n";
    static WARNED: Once = Once::new();
    explain::schedule("tilefuse", ADVICE);
    WARNED.call_once(|| {
        if log::log_enabled!(log::Level::Warn) {
            return log::warn!("tilefuse {ADVICE}");
        }
        // Unlike `eprintln!`, this does not panic when stderr is closed.
        let _ = writeln!(io::stderr(), "warning: tilefuse {ADVICE}");
    });
}

#[cfg(test)]
mod tests {
    use std::ops::ControlFlow;

    use super::super::{Options, Plan, Slicing};
    use super::*;
    use crate::Device;

    #[test]
    fn overdue_tasks_report_how_far_they_are_in_the_call() {
        let (mut fractions, cpu) = (Vec::new(), Device::cpu());
        let callback = |fraction| {
            fractions.push(fraction);
            ControlFlow::Continue(())
        };
        let plan = Plan::tasks(&cpu, 4, Slicing { first: 2, least: 2 }, |tasks, exec| {
            let work = |(): &mut (), _| {
                std::thread::sleep(OVERDUE);
                None::<()>
            };
            Workers::new(0, 0, || ()).run_polling(
                tasks.start as u32..tasks.end as u32,
                exec,
                work,
            )?;
            Ok(ControlFlow::Continue(()))
        });
        let options = Options { progress: Some(Box::new(callback)), ..Options::default() };
        options.execute(|exec| exec.run(plan)).unwrap();
        assert_eq!(fractions, [0.25, 0.5, 0.75, 1.0]);
    }
}
