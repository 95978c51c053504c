//! Tapes: the calls whose results vary with the inputs of a gradient, each with the rule for its adjoint.
//!
//! An array that varies has a [`Mark`] for each tape that it varies on. A tape is *open* while it takes calls,
//! and is closed to be walked backward. The rules make ordinary calls, which any tape that is still open takes
//! in turn, and that gives the higher orders.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use rustc_hash::FxHashMap;

use crate::storage::{Mark, Storage};
use crate::sync::lock;
use crate::view::{Kind, Node};
use crate::{Error, ErrorKind, Result, pool};

thread_local! {
    static TAPES: RefCell<Vec<Rc<Tape>>> = const { RefCell::new(Vec::new()) };
    /// The [`pool::waits`] at which calls are not taped. With more, the thread is at another job.
    static PAUSED: Cell<Option<usize>> = const { Cell::new(None) };
}

/// The ids of all threads' tapes, and their number, which spares every other call the lock.
static ALIVE: Mutex<Vec<u64>> = Mutex::new(Vec::new());
static COUNT: AtomicUsize = AtomicUsize::new(0);

/// It gets the adjoint of each result that has one, and passes them on to the arguments.
type Rule = dyn Fn(Adjoints, &mut Back) -> Result<()>;

/// An adjoint has the items of its array, in any shape. Only their floats mean anything.
pub(crate) type Adjoints = Vec<Option<Storage>>;

#[derive(Default)]
struct Tape {
    id: u64,
    /// The [`pool::waits`] of its gradient's body.
    waits: usize,
    is_open: Cell<bool>,
    /// The variables that each call made, and its rule.
    entries: RefCell<Vec<(Vec<usize>, Rc<Rule>)>>,
    variables: Cell<usize>,
    /// That of a call which left its arrays unknown. It counts even if the body goes on.
    failure: RefCell<Option<Error>>,
}

impl Tape {
    fn new_mark(&self) -> Mark {
        Mark { tape: self.id, variable: self.variables.replace(self.variables.get() + 1) }
    }

    fn variable(&self, marks: &[Mark]) -> Option<usize> {
        marks.iter().find(|mark| mark.tape == self.id).map(|mark| mark.variable)
    }
}

/// Those of the job that this thread is at. It may hold more, of jobs that wait for the pool.
fn own_tapes() -> Vec<Rc<Tape>> {
    let is_own = |tape: &&Rc<Tape>| tape.waits == pool::waits();
    TAPES.with_borrow(|tapes| tapes.iter().filter(is_own).cloned().collect())
}

/// Whether a call that this thread makes now may need a tape, or be refused for want of one.
pub(crate) fn may_tape() -> bool {
    COUNT.load(Ordering::Relaxed) > 0 && PAUSED.get() != Some(pool::waits())
}

/// Whether this thread is in the body of a gradient, even if its calls are paused.
pub(crate) fn has_open_tape() -> bool {
    COUNT.load(Ordering::Relaxed) > 0 && own_tapes().iter().any(|tape| tape.is_open.get())
}

pub(crate) fn is_taping() -> bool {
    may_tape() && has_open_tape()
}

/// Runs `work`, whose calls no tape takes.
pub(crate) fn untaped<R>(work: impl FnOnce() -> R) -> R {
    let _restore = Pause(PAUSED.replace(Some(pool::waits())));
    work()
}

/// It holds what to go back to.
struct Pause(Option<usize>);

impl Drop for Pause {
    fn drop(&mut self) {
        PAUSED.set(self.0);
    }
}

/// The marks of all that a view reads.
pub(crate) fn marks_of(view: &Node) -> Vec<Mark> {
    let marks = |leaf: &Kind| match leaf {
        Kind::Array(array) | Kind::Table(array) => array.marks.clone(),
        Kind::Owned(array) => array.storage().marks.clone(),
        _ => Vec::new(),
    };
    view.leaves().into_iter().flat_map(marks).collect()
}

/// The error for `what` the body of a gradient cannot do with arrays that vary.
pub(crate) fn no_gradient(what: impl std::fmt::Display, remedy: &str) -> Error {
    Error::new(ErrorKind::Unsupported, format!("`value_and_grad` cannot {what}; {remedy}"))
}

/// The open tapes that take a call.
pub(crate) struct Taping(Vec<Rc<Tape>>);

impl Taping {
    /// For a call that reads arrays with these `marks`. It is `None` if none of them varies.
    pub(crate) fn of(marks: &[Mark]) -> Result<Option<Self>> {
        if marks.is_empty() || !may_tape() {
            return Ok(None);
        }
        let mut tapes = own_tapes();
        let is_foreign = |mark: &Mark| {
            tapes.iter().all(|tape| tape.id != mark.tape) && lock(&ALIVE).contains(&mark.tape)
        };
        if marks.iter().any(is_foreign) {
            let what = "follow an array to another thread";
            return Err(no_gradient(what, "make the calls of its body on the body's own thread"));
        }
        tapes.retain(|tape| tape.is_open.get() && tape.variable(marks).is_some());
        Ok((!tapes.is_empty()).then_some(Self(tapes)))
    }

    /// Those of a new result.
    pub(crate) fn new_marks(&self) -> Vec<Mark> {
        self.0.iter().map(|tape| tape.new_mark()).collect()
    }

    /// Keeps a call, whose `results` have these marks.
    pub(crate) fn keep(
        self,
        results: &[Vec<Mark>],
        rule: impl Fn(Adjoints, &mut Back) -> Result<()> + 'static,
    ) {
        let rule: Rc<Rule> = Rc::new(rule);
        for tape in self.0 {
            let variables = results.iter().filter_map(|marks| tape.variable(marks)).collect();
            tape.entries.borrow_mut().push((variables, rule.clone()));
        }
    }
}

/// Makes the gradients that are being taken fail with this `error`, of a call that writes in place.
pub(crate) fn spoil_tapes(error: &Error) {
    for tape in own_tapes().iter().filter(|tape| tape.is_open.get()) {
        tape.failure.borrow_mut().get_or_insert_with(|| error.clone());
    }
}

/// A tape, and the walk back along it.
pub(crate) struct Back {
    tape: Rc<Tape>,
    /// By variable, the sum of what has reached it so far.
    adjoints: FxHashMap<usize, Storage>,
    /// The most bytes that a loop's checkpoints may take, if the user has said.
    pub(crate) budget: Option<usize>,
    _pause: Pause,
    /// The open tapes that were paused when this one was made. They are closed while it lives, to take none of its calls.
    paused: Vec<Rc<Tape>>,
}

/// A place on a tape, and the variables that start there.
pub(crate) struct Start {
    entries: usize,
    variables: Vec<usize>,
}

impl Back {
    pub(crate) fn new(budget: Option<usize>) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let id = NEXT.fetch_add(1, Ordering::Relaxed);
        let tape = Rc::new(Tape { id, waits: pool::waits(), ..Tape::default() });
        lock(&ALIVE).push(tape.id);
        COUNT.fetch_add(1, Ordering::Relaxed);
        let mut paused = if may_tape() { Vec::new() } else { own_tapes() };
        paused.retain(|tape| tape.is_open.replace(false));
        TAPES.with_borrow_mut(|tapes| tapes.push(tape.clone()));
        Self { tape, adjoints: FxHashMap::default(), budget, _pause: Pause(PAUSED.take()), paused }
    }

    /// Makes the `arrays` new variables.
    pub(crate) fn start(&self, arrays: &mut [Storage]) -> Start {
        let mark = |array: &mut Storage| {
            let mark = self.tape.new_mark();
            array.marks.retain(|other| other.tape != mark.tape);
            array.marks.push(mark);
            mark.variable
        };
        let entries = self.tape.entries.borrow().len();
        Start { entries, variables: arrays.iter_mut().map(mark).collect() }
    }

    /// Runs `work` with the tape open.
    pub(crate) fn forward<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        self.tape.is_open.set(true);
        let outcome = work();
        self.tape.is_open.set(false);
        outcome.and_then(|made| self.tape.failure.take().map_or(Ok(made), Err))
    }

    /// Walks back to the `start`, and gives the adjoints of its variables.
    pub(crate) fn backward(&mut self, start: Start) -> Result<Adjoints> {
        while self.tape.entries.borrow().len() > start.entries {
            let Some((variables, rule)) = self.tape.entries.borrow_mut().pop() else { break };
            let adjoints = self.take_all(&variables);
            if adjoints.iter().any(Option::is_some) {
                rule(adjoints, self)?;
            }
        }
        Ok(self.take_all(&start.variables))
    }

    fn take_all(&mut self, variables: &[usize]) -> Adjoints {
        variables.iter().map(|variable| self.adjoints.remove(variable)).collect()
    }

    /// Whether anything that a view reads varies on this tape.
    pub(crate) fn wants(&self, view: &Node) -> bool {
        self.tape.variable(&marks_of(view)).is_some()
    }

    /// Adds to the adjoint of an `array`, by `sum` if it has one already.
    pub(crate) fn add(
        &mut self,
        array: &Storage,
        adjoint: Storage,
        sum: impl FnOnce(Storage, Storage) -> Result<Storage>,
    ) -> Result<()> {
        let Some(variable) = self.tape.variable(&array.marks) else { return Ok(()) };
        let total = match self.adjoints.remove(&variable) {
            Some(earlier) => sum(earlier, adjoint)?,
            None => adjoint,
        };
        self.adjoints.insert(variable, total);
        Ok(())
    }

    /// The same items, as a constant of this tape. They still vary on any other.
    pub(super) fn constant(&self, array: &Storage) -> Storage {
        let mut constant = array.share();
        constant.marks.retain(|mark| mark.tape != self.tape.id);
        constant
    }
}

impl Drop for Back {
    fn drop(&mut self) {
        TAPES.with_borrow_mut(|tapes| tapes.retain(|tape| tape.id != self.tape.id));
        self.paused.iter().for_each(|tape| tape.is_open.set(true));
        lock(&ALIVE).retain(|&id| id != self.tape.id);
        COUNT.fetch_sub(1, Ordering::Relaxed);
    }
}
