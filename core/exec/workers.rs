//! Shares a call's tasks between threads, each with a worker of its own.

use std::sync::{Mutex, Once};
use std::time::Instant;

use rayon::prelude::*;

use super::{Executor, OVERDUE};
use crate::sync::lock;
use crate::{Result, pool};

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

    /// The same for tasks that may be far longer than those before them were. It polls `exec`
    /// whenever they are overdue.
    pub(crate) fn run_polling<T, R: Ord + Send>(
        &mut self,
        mut tasks: impl ExactSizeIterator<Item = T> + Send,
        exec: Executor,
        work: impl Fn(&mut W, T) -> Option<R> + Sync,
    ) -> Result<Option<R>> {
        let mut least = None;
        loop {
            let deadline = Instant::now() + OVERDUE;
            let found = self.run_while(&mut tasks, || Instant::now() < deadline, &work);
            least = least.into_iter().chain(found).min();
            if tasks.len() == 0 {
                return Ok(least);
            }
            exec.poll()?;
        }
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

fn warn_unoptimised() {
    static WARNED: Once = Once::new();
    WARNED.call_once(|| {
        use std::io::Write;
        // Unlike `eprintln!`, this does not panic when stderr is closed.
        let _ = writeln!(
            std::io::stderr(),
            "warning: tilefuse was built without optimisation, so kernels on the CPU run about 100 \
             times slower than they could. Use --release, or add this to your Cargo.toml:\n\n\
             [profile.dev.package.tilefuse]\nopt-level = 3\n"
        );
    });
}
