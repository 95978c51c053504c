//! Panics, recorded as a number, and what is known of indices so that most need no check.

use std::collections::HashMap;

use super::flow;
use super::state::{Flow, alive, die, refuse, with};
use super::term::Term;
use crate::ir::{Binary, Op, Scalar, TrapSite};

#[derive(Default)]
pub(super) struct Traps {
    pub(super) sites: Vec<TrapSite>,
    numbers: HashMap<(String, &'static str, u32), usize>,
    /// The first site that failed in this trip of the innermost loop, once one can have.
    pub(super) number: Option<Term>,
    latest: Option<Check>,
    /// For an index that comes from a loop's counter, terms that it is always below.
    bounds: HashMap<Term, Vec<Term>>,
}

/// How the number last changed.
#[derive(Clone, Copy)]
struct Check {
    site: usize,
    before: Term,
    fails: Term,
    after: Term,
}

/// The number of the first site that failed, or 0.
pub(super) fn number() -> Term {
    with(|tracer| tracer.traps.number).unwrap_or_else(|| Term::integer(Scalar::U32, 0))
}

/// Panics with `message` unless `holds`.
pub(super) fn require(holds: Term, message: &str) -> Flow {
    require_at(holds, message, with(|tracer| tracer.line()))
}

/// The same, for a check that is written at this file and `line`.
pub(super) fn require_at(holds: Term, message: &str, line: (&'static str, u32)) -> Flow {
    alive()?;
    if holds.is(true) || with(|tracer| tracer.frames.iter().any(|frame| frame.guard == holds)) {
        return Ok(());
    }
    let fails = flow::guard_from(0) & !holds;
    if !fails.is(false) {
        let site = site(message, line);
        if site >> TrapSite::BITS != 0 {
            return refuse("this kernel can panic in too many places");
        }
        // Checks in a row at one site, as in an unrolled loop, share one choice.
        let (before, fails) = match with(|tracer| tracer.traps.latest) {
            Some(latest) if latest.site == site && latest.after == number() => {
                (latest.before, latest.fails | fails)
            }
            _ => (number(), fails),
        };
        let after = (before.is_zero() & fails).select(before.int(site as i128), before);
        with(|tracer| {
            tracer.traps.number = Some(after);
            tracer.traps.latest = Some(Check { site, before, fails, after });
        });
    }
    if holds.is(false) { die() } else { Ok(()) }
}

fn site(message: &str, (file, line): (&'static str, u32)) -> usize {
    with(|tracer| {
        let Traps { sites, numbers, .. } = &mut tracer.traps;
        *numbers.entry((message.to_owned(), file, line)).or_insert_with(|| {
            sites.push(TrapSite { message: message.to_owned(), file, line });
            sites.len()
        })
    })
}

/// Notes that `index < bound` wherever `index` is defined.
pub(super) fn note_below(index: Term, bound: Term) {
    with(|tracer| tracer.traps.bounds.entry(index).or_default().push(bound));
}

/// Gives `derived`, which is below `bound` whenever `index` is below `len`.
pub(super) fn derive(index: Term, len: Term, derived: Term, bound: Term) -> Term {
    if derived.known().is_none() && is_noted_below(index, len) {
        note_below(derived, bound);
    }
    derived
}

/// `index < bound`, which is a constant if a loop ensures it.
pub(super) fn below(index: Term, bound: Term) -> Term {
    if is_noted_below(index, bound) { Term::bool(true) } else { index.lt(bound) }
}

fn is_noted_below(index: Term, bound: Term) -> bool {
    let noted = with(|tracer| tracer.traps.bounds.get(&index).cloned()).unwrap_or_default();
    noted.into_iter().any(|noted| is_at_most(noted, bound))
}

fn is_at_most(a: Term, b: Term) -> bool {
    a == b
        || a.known().zip(b.known()).is_some_and(|(a, b)| a <= b)
        || matches!(a.op(), Op::Binary(Binary::Min, x, y) if is_at_most(Term(x), b) || is_at_most(Term(y), b))
}
