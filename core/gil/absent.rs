//! Without the feature `python` there is no lock, and there are no signals.

use crate::Result;

pub(crate) fn released<R>(work: impl FnOnce() -> R) -> R {
    work()
}

pub(crate) fn released_for_call<R>(call: impl FnOnce(Result<bool>) -> R) -> R {
    call(Ok(false))
}

pub(crate) fn held<R>(users: impl FnOnce() -> R) -> R {
    users()
}

pub(crate) fn check_signals() -> Result<()> {
    Ok(())
}
