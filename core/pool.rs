//! The worker pool, on which all parallel work of the host runs.
//!
//! It is not rayon's global pool. That one has no threads in a forked child, so work there would
//! wait for ever, and it panics if its threads cannot start. A caller that is already in a rayon
//! pool, its own or this one, stays there.

use std::cell::Cell;
use std::sync::Mutex;
use std::{mem, process, thread};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::sync::lock;

thread_local! {
    static WAITS: Cell<usize> = const { Cell::new(0) };
    static USES: Cell<u64> = const { Cell::new(0) };
}

/// How many times this thread has given work to others.
pub(crate) fn uses() -> u64 {
    USES.get()
}

/// How many calls of [`install`] this thread is in. A worker that waits in one takes up other jobs, which
/// this tells from the job that waits.
pub(crate) fn waits() -> usize {
    WAITS.get()
}

/// Runs `work` where rayon's parallel iterators may be used.
pub(crate) fn install<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    /// Ends the wait, even if `work` panics.
    struct Waiting;
    impl Drop for Waiting {
        fn drop(&mut self) {
            WAITS.set(WAITS.get() - 1);
        }
    }
    WAITS.set(WAITS.get() + 1);
    USES.set(USES.get() + 1);
    let _waiting = Waiting;
    match pool() {
        Some(pool) => pool.install(work),
        None => work(),
    }
}

/// The number of threads that [`install`] has.
pub(crate) fn count() -> usize {
    pool().map_or_else(rayon::current_num_threads, ThreadPool::current_num_threads)
}

/// Runs `here` on the calling thread, and `elsewhere` on a worker meanwhile. A caller that is itself
/// a worker runs both: while it waited it would take up other work, which may need a lock that it holds.
pub(crate) fn overlap(here: impl FnOnce(), elsewhere: impl FnOnce() + Send) {
    USES.set(USES.get() + 1);
    let Some(pool) = pool() else {
        elsewhere();
        return here();
    };
    pool.in_place_scope(|scope| {
        scope.spawn(|_| elsewhere());
        here();
    });
}

/// That of this process, or `None` if the calling thread is a worker.
fn pool() -> Option<&'static ThreadPool> {
    static STARTED: Mutex<Option<(u32, &ThreadPool)>> = Mutex::new(None);
    if rayon::current_thread_index().is_some() {
        return None;
    }
    let mut started = lock(&STARTED);
    if started.is_none_or(|(owner, _)| owner != process::id()) {
        *started = Some((process::id(), Box::leak(Box::new(start(0)?))));
    }
    started.map(|(_, pool)| pool)
}

/// A pool of at most so many threads, where 0 is rayon's default. If not even two can start, the
/// calling thread becomes a pool by itself.
fn start(threads: usize) -> Option<ThreadPool> {
    let mut handles = Vec::new();
    let builder = ThreadPoolBuilder::new().num_threads(threads).spawn_handler(|worker| {
        let name = format!("tilefuse {}", worker.index());
        thread::Builder::new().name(name).spawn(|| worker.run()).map(|one| handles.push(one))
    });
    match builder.build() {
        Ok(pool) => {
            // A thread that is still starting holds locks, which a fork would leave locked.
            pool.broadcast(|_| ());
            return Some(pool);
        }
        Err(error) => log::warn!("only {} worker threads could start: {error}", handles.len()),
    }
    // Tracing and compiling need threads too, so half of those that could start are left free.
    let fewer = handles.len() / 2;
    handles.into_iter().for_each(|handle| drop(handle.join()));
    if fewer > 0 {
        return start(fewer);
    }
    mem::forget(ThreadPoolBuilder::new().num_threads(1).use_current_thread().build());
    None
}
