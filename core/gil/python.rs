//! Releases the lock and takes it again, through pyo3.

use std::cell::Cell;
use std::time::{Duration, Instant};

use pyo3::{PyErr, Python, ffi};

use crate::{Error, ErrorKind, Result};

/// Taking the lock from a busy thread takes Python's switch interval of 5 ms, so it is done seldom.
const BETWEEN_CHECKS: Duration = Duration::from_millis(50);

const INTERRUPTED: &str = "interrupted by a signal";

thread_local! {
    /// When this thread last had the lock, if the library has released it.
    static RELEASED: Cell<Option<Instant>> = const { Cell::new(None) };
    /// What a signal's handler raised, while the call that it ended unwinds.
    static INTERRUPTION: Cell<Option<PyErr>> = const { Cell::new(None) };
}

/// Puts back what [`RELEASED`] was, even after a panic.
struct Restore(Option<Instant>);

impl Drop for Restore {
    fn drop(&mut self) {
        RELEASED.set(self.0);
    }
}

/// What passes through `Python::detach`.
struct OnThisThread<T>(T);

// SAFETY: `detach` runs its closure on the calling thread. It asks for `Send` only to keep out what needs
// the lock, and the module's rule for the user's closures sees to that.
unsafe impl<T> Send for OnThisThread<T> {}

impl<T> OnThisThread<T> {
    fn into_inner(self) -> T {
        self.0
    }
}

/// Whether this is one of Python's threads, and the library has not released its lock. Any other thread
/// must leave the lock alone: the one that holds it may be waiting for that thread.
fn may_release() -> bool {
    // SAFETY: both may be called without the lock, and the second is called only while Python runs.
    RELEASED.get().is_none()
        && unsafe {
            ffi::Py_IsInitialized() != 0 && !ffi::PyGILState_GetThisThreadState().is_null()
        }
}

/// Runs `work` with the lock released. It gets what `first` made of the lock, if that was held until now.
fn release<F, R>(first: impl FnOnce(Python) -> F, work: impl FnOnce(Option<F>) -> R) -> R {
    let (mut work, mut outcome) = (Some(work), None);
    let mut run = |made| outcome = work.take().map(|work| work(made));
    let attempt = |py: Python| {
        let mut made = Some(first(py));
        detached(py, &mut || run(made.take()));
    };
    if may_release().then(|| Python::try_attach(attempt)).flatten().is_none() {
        run(None);
    }
    outcome.expect("the work has run in one of the two ways")
}

/// It is not generic, so that pyo3's code is not compiled again for each call.
fn detached(py: Python, work: &mut dyn FnMut()) {
    let (_restore, work) = (Restore(RELEASED.replace(Some(Instant::now()))), OnThisThread(work));
    py.detach(move || work.into_inner()());
}

/// Lets other Python threads run during `work`, which calls nothing of the user's.
pub(crate) fn released<R>(work: impl FnOnce() -> R) -> R {
    release(|_| (), |_| work())
}

/// The same for a `call`. It is told of a signal that has come already, and else whether to [`check_signals`].
/// A call within another does not, so that the outer one stops where it can.
pub(crate) fn released_for_call<R>(call: impl FnOnce(Result<bool>) -> R) -> R {
    release(run_handlers, |signals| call(signals.map_or(Ok(false), |none| none.map(|()| true))))
}

/// Runs a closure of the user's with the lock, if the library has released that.
pub(crate) fn held<R>(users: impl FnOnce() -> R) -> R {
    if RELEASED.get().is_none() {
        return users();
    }
    let _restore = Restore(RELEASED.take());
    Python::attach(|_| users())
}

/// Runs the handlers of the signals that have come, if that is due, and fails if one raises an exception.
pub(crate) fn check_signals() -> Result<()> {
    if RELEASED.get().is_none_or(|last| last.elapsed() < BETWEEN_CHECKS) {
        return Ok(());
    }
    let outcome = held(|| Python::attach(run_handlers));
    RELEASED.set(Some(Instant::now()));
    outcome
}

fn run_handlers(py: Python) -> Result<()> {
    py.check_signals().map_err(|raised| {
        INTERRUPTION.set(Some(raised));
        Error::new(ErrorKind::Cancelled, INTERRUPTED)
    })
}

/// The exception by which a signal has cancelled a call on this thread, if the `message` is that call's.
pub(crate) fn take_interruption(message: &str) -> Option<PyErr> {
    INTERRUPTION.take().filter(|_| message.contains(INTERRUPTED))
}
