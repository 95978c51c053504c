//! Blocks, jumps, loops, patterns and panics.

use super::{Raw, Sym, hole, locate};
use crate::trace::data::Data;
use crate::trace::flow::{self, Target};
use crate::trace::pattern::Pattern;
use crate::trace::state::{Flow, alive, die, with};
use crate::trace::stream::Stream;
use crate::trace::term::Term;
use crate::trace::{loops, trap};

/// An open block whose value is a `T`.
pub struct Label<T>(pub(super) Target, pub(super) Sym<T>);

impl<T> Clone for Label<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Label<T> {}

impl<T> Label<T> {
    /// A hole of the block's type.
    pub fn hole(self) -> Sym<T> {
        self.1
    }
}

/// Runs a step that has no value. Where it ends the path, the tracer knows.
fn perform(step: impl FnOnce() -> Flow) {
    _ = alive().and_then(|()| step());
}

/// Starts a block.
pub fn open<T>() -> Label<T> {
    Label(flow::open(), hole())
}

/// Ends the innermost block, whose own end has `value`.
#[track_caller]
pub fn close<T>(_: Label<T>, value: Sym<T>) -> Sym<T> {
    locate();
    value.holding(close_with(value.raw()))
}

pub(super) fn close_with(value: Raw) -> Raw {
    flow::close(alive().and_then(|()| value.read())).map_or(Raw::NOTHING, Raw::of)
}

/// Ends the innermost block, which is only left by jumps with no value.
#[track_caller]
pub fn rejoin(_: Label<()>) {
    locate();
    _ = flow::close(die());
}

/// Jumps to the end of a block.
pub fn leave<T>(label: Label<T>, value: Sym<T>) {
    jump(label.0, value.raw());
}

fn jump(target: Target, value: Raw) {
    perform(|| flow::leave(target, value.read()?));
}

/// Jumps to the end of a block, unless `condition` holds.
pub fn leave_unless(label: Label<()>, condition: Sym<bool>) {
    perform(|| flow::leave_if(!condition.raw().read()?.term()?, label.0, Data::unit()));
}

/// Starts a block that `left` leaves at once if it decides `left && ..`, or `left || ..`.
pub fn short_circuit(left: Sym<bool>, is_or: bool) -> Label<bool> {
    let label = open();
    perform(|| {
        let left = left.raw().read()?.term()?;
        flow::leave_if(if is_or { left } else { !left }, label.0, Term::bool(is_or).into())
    });
    label
}

/// Marks a point that rustc knows control cannot reach.
pub fn unreachable<T>() -> Sym<T> {
    perform(die);
    hole()
}

/// `loop { trip() }`.
#[track_caller]
pub fn forever(trip: &dyn Fn()) {
    locate();
    let site = with(|tracer| tracer.location);
    perform(|| {
        loops::repeat_or_unroll(site, Term::bool(true), &|| {
            trip();
            alive().map(|()| Term::bool(true))
        })
    });
}

/// `while condition() { trip() }`. The test moves to the end of the trip, so that no work is done
/// past the last one.
#[track_caller]
pub fn while_loop(condition: &dyn Fn() -> Sym<bool>, trip: &dyn Fn()) {
    locate();
    let test = || alive().and_then(|()| condition().raw().read()?.term());
    let site = with(|tracer| tracer.location);
    perform(|| {
        loops::repeat_or_unroll(site, test()?, &|| {
            trip();
            test()
        })
    });
}

/// `for item in items { trip(item) }`.
#[track_caller]
pub fn for_loop(items: Raw, trip: &dyn Fn(Raw)) {
    locate();
    perform(|| {
        Stream::of(&items.place()?)?.each(&|item| {
            trip(Raw::of(item));
            alive()
        })
    });
}

/// The values of a pattern's names. If it does not match, control goes to the end of `otherwise`.
#[track_caller]
pub fn destructure<const N: usize>(
    place: Raw,
    pattern: &Pattern,
    otherwise: Option<Label<()>>,
) -> [Raw; N] {
    locate();
    let mut names = [Raw::NOTHING; N];
    destructure_into(place, pattern, otherwise, &mut names);
    names
}

fn destructure_into(
    place: Raw,
    pattern: &Pattern,
    otherwise: Option<Label<()>>,
    names: &mut [Raw],
) {
    perform(|| {
        let mut bound = vec![Data::Unset; names.len()];
        let matches = pattern.test(&place.place()?, false, &mut bound)?;
        names.iter_mut().zip(bound).for_each(|(name, data)| *name = Raw::of(data));
        otherwise.map_or(Ok(()), |label| flow::leave_if(!matches, label.0, Data::unit()))
    });
}

/// `assert!(condition, message)`.
#[track_caller]
pub fn assert(condition: Sym<bool>, message: &str) {
    locate();
    perform(|| trap::require(condition.raw().read()?.term()?, message));
}
