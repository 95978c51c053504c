//! What the calls of a loop keep from one step to the next, to be quicker.

use std::any::Any;
use std::cell::RefCell;
use std::rc::Rc;

use crate::pool;

thread_local! {
    static LENT: RefCell<Option<Lent>> = const { RefCell::new(None) };
}

/// A value of the calls' own choosing. A clone stays as it is, so that a loop can go back to it.
#[derive(Clone, Default)]
pub(crate) struct Memory(Option<Rc<dyn Any>>);

struct Lent {
    memory: Memory,
    /// How many calls have asked for it in this step.
    asked: usize,
    /// The [`pool::waits`] of the step. With more, the thread is at another job.
    waits: usize,
}

/// Puts back what was lent before, even after a panic.
struct Loan<'a>(&'a mut Memory, Option<Lent>);

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        *self.0 = LENT.replace(self.1.take()).map(|lent| lent.memory).unwrap_or_default();
    }
}

impl Memory {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Lends it to the calls of one `step`.
    pub(super) fn lend<R>(&mut self, step: impl FnOnce() -> R) -> R {
        let waits = pool::waits();
        let before = LENT.replace(Some(Lent { memory: std::mem::take(self), asked: 0, waits }));
        let _loan = Loan(self, before);
        step()
    }
}

/// What `work` makes of the loop's memory, and of how many calls came before it in this step. It is `None`
/// outside a loop.
pub(crate) fn with_memory<T: Any + Clone + Default, R>(
    work: impl FnOnce(&mut T, usize) -> R,
) -> Option<R> {
    let mut lent = LENT.with_borrow_mut(|lent| lent.take_if(|lent| lent.waits == pool::waits()))?;
    let kept = lent.memory.0.take().and_then(|kept| kept.downcast().ok());
    let mut value = kept.map(Rc::unwrap_or_clone).unwrap_or_default();
    let result = work(&mut value, lent.asked);
    LENT.set(Some(Lent { memory: Memory(Some(Rc::new(value))), asked: lent.asked + 1, ..lent }));
    Some(result)
}
