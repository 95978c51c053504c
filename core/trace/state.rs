//! The state of the trace that this thread is running.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt::Display;
use std::panic::Location;

use super::data::Data;
use super::flow::Frame;
use super::function::Callee;
use super::kernel::Purpose;
use super::long::SHORT;
use super::loops::OpenLoop;
use super::place::Place;
use super::term::Term;
use super::trap::Traps;
use super::unrolling::Unrolling;
use super::variable::{Access, Variable};
use super::window::Grid;
use crate::ir::{Builder, Value};
use crate::{Error, ErrorKind};

/// Control does not reach this point: it jumped or panicked, or the trace has failed.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stop;

/// The result of a step after which control may be gone.
pub(super) type Flow<T = ()> = Result<T, Stop>;

#[derive(Default)]
pub(super) struct Tracer {
    pub(super) builder: Builder,
    /// What each handle of a staged function stands for.
    pub(super) handles: Vec<Place>,
    pub(super) variables: Vec<Variable>,
    pub(super) frames: Vec<Frame>,
    pub(super) loops: Vec<OpenLoop>,
    pub(super) calls: Vec<Caller>,
    /// The functions that have been named as values.
    pub(super) callees: Vec<Callee>,
    pub(super) traps: Traps,
    pub(super) grid: Grid,
    pub(super) unrolling: Unrolling,
    /// Staged functions run on through code that control cannot reach, and record nothing.
    pub(super) is_dead: bool,
    pub(super) error: Option<Error>,
    /// The user's expression that is being recorded.
    pub(super) location: Option<&'static Location<'static>>,
    /// Whether the running staged function shows no names or lines: it is tilefuse's own, or `#[track_caller]`.
    pub(super) is_hidden: bool,
    pub(super) purpose: Purpose,
    /// Effort that makes no IR value, counted in values.
    pub(super) overhead: usize,
    /// The best name for each term so far, and the depth of calls at which it was given.
    pub(super) names: HashMap<Term, (usize, String)>,
    /// The last lineage given to a long array.
    pub(super) lineage: u64,
    /// The file and line at which the bits of a float were taken, for each such value.
    pub(super) bits_taken: HashMap<Value, (&'static str, u32)>,
    /// Whether `quad` has been called.
    pub(super) has_integral: bool,
    /// The uses of variables, while someone is watching.
    pub(super) accesses: Option<Vec<Access>>,
}

/// What to restore when a call returns.
pub(super) struct Caller {
    pub(super) location: Option<&'static Location<'static>>,
    pub(super) is_hidden: bool,
    /// An address on the host's stack, to measure its use.
    pub(super) stack: usize,
}

thread_local! {
    static TRACER: RefCell<Tracer> = RefCell::default();
}

/// Borrows the tracer. `action` must not compute with terms, which borrow it too.
pub(super) fn with<R>(action: impl FnOnce(&mut Tracer) -> R) -> R {
    TRACER.with_borrow_mut(action)
}

impl Tracer {
    /// The file and line of the expression that is being recorded.
    pub(super) fn line(&self) -> (&'static str, u32) {
        self.location.map_or(("?", 0), |location| (location.file(), location.line()))
    }

    /// How much has been traced.
    pub(super) fn size(&self) -> usize {
        self.builder.function().value_count() + self.overhead
    }
}

/// Succeeds where control can be.
pub(super) fn alive() -> Flow {
    with(|tracer| if tracer.is_dead || tracer.error.is_some() { Err(Stop) } else { Ok(()) })
}

/// Ends the path that is being traced.
pub(super) fn die<T>() -> Flow<T> {
    with(|tracer| tracer.is_dead = true);
    Err(Stop)
}

/// Fails the whole trace, at the current line.
pub(super) fn refuse<T>(reason: impl Display) -> Flow<T> {
    with(|tracer| {
        let (file, line) = tracer.line();
        let message = format!("{file}:{line}: {reason}");
        tracer.error.get_or_insert_with(|| Error::new(ErrorKind::Unsupported, message));
    });
    die()
}

/// Offers names for the terms of a variable. The name from the outermost function wins.
pub(super) fn name(data: &Data, root: &str) {
    if root.is_empty() || with(|tracer| tracer.is_hidden) {
        return;
    }
    match data {
        Data::Scalar(term) => with(|tracer| {
            let depth = tracer.calls.len();
            if tracer.names.get(term).is_none_or(|(best, _)| depth < *best) {
                tracer.names.insert(*term, (depth, root.to_owned()));
            }
        }),
        Data::Record(fields) => {
            for (field, data) in fields.iter() {
                name(data, &format!("{root}_{}", field.replace(' ', "_")));
            }
        }
        Data::Array(items) if items.len() <= SHORT => {
            items.iter().enumerate().for_each(|(k, item)| name(item, &format!("{root}_{k}")));
        }
        Data::Long(long) => name(&long.columns, root),
        _ => {}
    }
}
