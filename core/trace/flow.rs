//! Control flow. All of it is labelled blocks, and conditional jumps to their ends.
//!
//! A jump notes its condition and the variables, and tracing goes on where the condition is false.
//! The end of the block merges the jumps with `Select`s, an earlier one winning. So the condition of
//! a jump need only be right where no earlier jump left its block, and names only the blocks within.

use std::collections::BTreeMap;

use super::data::{Data, merge};
use super::long;
use super::state::{Flow, Stop, Tracer, alive, die, with};
use super::term::Term;
use super::variable::Var;

/// An open block, by its depth.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Target(pub(super) usize);

pub(super) struct Frame {
    /// Variables from this one on began inside the block.
    pub(super) first_variable: Var,
    /// Holds where no jump has gone to the end of this block.
    pub(super) guard: Term,
    /// What each variable that the block has written held at its start.
    originals: BTreeMap<Var, Data>,
    exits: Vec<Exit>,
}

/// One way in which control reaches the end of a block.
pub(super) struct Exit {
    pub(super) condition: Term,
    /// The block itself, or one outside the loop of which the block is a trip.
    pub(super) target: Target,
    pub(super) value: Data,
    variables: BTreeMap<Var, Data>,
}

impl Tracer {
    /// The outermost block inside the innermost loop.
    fn first_frame(&self) -> usize {
        self.loops.last().map_or(0, |open| open.trip.0)
    }
}

pub(super) fn open() -> Target {
    let guard = Term::bool(true);
    with(|tracer| {
        let first_variable = Var(tracer.variables.len());
        let (originals, exits) = Default::default();
        tracer.frames.push(Frame { first_variable, guard, originals, exits });
        Target(tracer.frames.len() - 1)
    })
}

/// Remembers what a variable holds, in each block that is about to see its first write.
pub(super) fn note_write(variable: Var) {
    with(|tracer| {
        let first = tracer.first_frame();
        for frame in tracer.frames[first..].iter_mut().rev() {
            if frame.first_variable <= variable || frame.originals.contains_key(&variable) {
                break;
            }
            frame.originals.insert(variable, tracer.variables[variable.0].data.clone());
        }
    });
}

/// Whether control is here, given that it entered the block at `depth` and this trip of the loop.
pub(super) fn guard_from(depth: usize) -> Term {
    let guards: Vec<_> = with(|tracer| {
        tracer.frames[depth.max(tracer.first_frame())..].iter().map(|frame| frame.guard).collect()
    });
    let always = Term::bool(true);
    guards.into_iter().filter(|&guard| guard != always).fold(always, |all, guard| all & guard)
}

/// Jumps to the end of `target` with `value`, where `condition` holds.
pub(super) fn leave_if(condition: Term, target: Target, value: Data) -> Flow {
    alive()?;
    let depth = with(|tracer| target.0.max(tracer.first_frame()));
    let taken = guard_from(depth + 1) & condition;
    if !taken.is(false) {
        let guard = with(|tracer| tracer.frames[depth].guard) & !taken;
        with(|tracer| {
            let frame = &mut tracer.frames[depth];
            let now = |&variable: &Var| (variable, tracer.variables[variable.0].data.clone());
            let variables = frame.originals.keys().map(now).collect();
            frame.exits.push(Exit { condition: taken, target, value, variables });
            frame.guard = guard;
        });
    }
    if condition.is(true) { die() } else { Ok(()) }
}

pub(super) fn leave<T>(target: Target, value: Data) -> Flow<T> {
    leave_if(Term::bool(true), target, value).and(Err(Stop))
}

/// Ends the innermost block, merging the variables. Gives every way out of it, of which the last
/// needs no condition. `value` is that of the block's own end.
pub(super) fn join(value: Flow<Data>) -> Flow<Vec<Exit>> {
    let value = alive().and(value);
    let Frame { originals, mut exits, .. } = with(|tracer| tracer.frames.pop()).ok_or(Stop)?;
    if let Ok(value) = value {
        let target = Target(with(|tracer| tracer.frames.len()));
        let variables = originals.keys().map(|&variable| (variable, variable.peek())).collect();
        exits.push(Exit { condition: Term::bool(true), target, value, variables });
    }
    with(|tracer| tracer.is_dead = exits.is_empty());
    alive()?;
    for (variable, original) in &originals {
        let now = variable.peek();
        let merged = choose(exits.iter().map(|exit| {
            let then = exit.variables.get(variable).unwrap_or(original);
            (exit.condition, long::caught_up(then, &now))
        }))?;
        variable.name(&merged);
        variable.replace(merged);
    }
    Ok(exits)
}

/// The first value whose condition holds, or else the last.
pub(super) fn choose(mut cases: impl DoubleEndedIterator<Item = (Term, Data)>) -> Flow<Data> {
    let (_, last) = cases.next_back().ok_or(Stop)?;
    cases.try_rfold(last, |later, (condition, value)| merge(condition, &value, &later))
}

/// Ends the innermost block, and gives its value.
pub(super) fn close(value: Flow<Data>) -> Flow<Data> {
    choose(join(value)?.into_iter().map(|exit| (exit.condition, exit.value)))
}

/// A labelled block.
pub(super) fn block(body: impl FnOnce(Target) -> Flow<Data>) -> Flow<Data> {
    let target = open();
    close(body(target))
}

/// `if condition { yes() } else { no() }`.
pub(super) fn branch(
    condition: Term,
    yes: impl FnOnce() -> Flow<Data>,
    no: impl FnOnce() -> Flow<Data>,
) -> Flow<Data> {
    block(|end| {
        when(condition, || leave(end, yes()?))?;
        no()
    })
}

/// A block with no value, for `body` to leave early.
pub(super) fn until(body: impl FnOnce(Target) -> Flow) -> Flow {
    block(|end| body(end).map(|()| Data::Unset)).map(drop)
}

/// `if condition { body() }`.
pub(super) fn when(condition: Term, body: impl FnOnce() -> Flow) -> Flow {
    until(|end| leave_if(!condition, end, Data::Unset).and_then(|()| body()))
}

/// `first && second()`.
pub(super) fn both(first: Term, second: impl FnOnce() -> Flow<Term>) -> Flow<Term> {
    branch(first, || second().map(Data::from), || Ok(Term::bool(false).into()))?.term()
}
