//! Mutable variables. Each holds the data that it has on the path being traced.

use std::mem;

use super::data::Data;
use super::place::storable;
use super::state::{self, Flow, with};
use super::term::Term;
use super::{flow, long, loops};

/// A handle to a variable. A later variable has a greater one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Var(pub(super) usize);

pub(super) struct Variable {
    pub(super) data: Data,
    /// The number of open loops that carry it, or began before it did.
    pub(super) depth: usize,
    pub(super) name: &'static str,
}

/// One use of a variable.
#[derive(Clone, Copy)]
pub(super) struct Access {
    pub(super) variable: Var,
    pub(super) writes: bool,
}

impl Var {
    pub(super) fn new(data: impl Into<Data>, name: &'static str) -> Self {
        let data = long::renewed(&storable(&data.into()));
        state::name(&data, name);
        with(|tracer| {
            tracer.variables.push(Variable { data, depth: tracer.loops.len(), name });
            Self(tracer.variables.len() - 1)
        })
    }

    pub(super) fn get(self) -> Data {
        self.access(false);
        self.peek()
    }

    /// The data, with no loop learning that it was used.
    pub(super) fn peek(self) -> Data {
        with(|tracer| tracer.variables[self.0].data.clone())
    }

    pub(super) fn term(self) -> Flow<Term> {
        self.get().term()
    }

    pub(super) fn set(self, value: impl Into<Data>) {
        let value = long::renewed(&storable(&value.into()));
        self.update(|data| *data = value);
    }

    /// Changes the data, and notes what it was for the blocks around.
    pub(super) fn update<R>(self, change: impl FnOnce(&mut Data) -> R) -> R {
        self.access(true);
        flow::note_write(self);
        let mut data = self.replace(Data::Unset);
        let result = change(&mut data);
        self.name(&data);
        self.replace(data);
        result
    }

    /// Swaps the data, with no block or loop learning of it.
    pub(super) fn replace(self, data: Data) -> Data {
        with(|tracer| mem::replace(&mut tracer.variables[self.0].data, data))
    }

    pub(super) fn name(self, data: &Data) {
        state::name(data, with(|tracer| tracer.variables[self.0].name));
    }

    /// Gives a variable that has never been used the shape of `like`, as if it had always had it.
    pub(super) fn seed(self, like: &Data) {
        if matches!(self.peek(), Data::Unset) {
            self.replace(long::renewed(&like.map(&mut Term::zero)));
        }
    }

    /// Whether control is here, given that the variable is still in scope.
    pub(super) fn guard(self) -> Term {
        flow::guard_from(with(|tracer| {
            tracer.frames.partition_point(|frame| frame.first_variable <= self)
        }))
    }

    fn access(self, writes: bool) {
        with(|tracer| {
            if let Some(accesses) = &mut tracer.accesses {
                accesses.push(Access { variable: self, writes });
            }
        });
        loops::carry(self);
    }
}

/// Runs `action`, and lists the variables that it used.
pub(super) fn watch<R>(action: impl FnOnce() -> R) -> (R, Vec<Access>) {
    let outer = with(|tracer| tracer.accesses.replace(Vec::new()));
    let result = action();
    with(|tracer| {
        let seen = mem::replace(&mut tracer.accesses, outer).unwrap_or_default();
        tracer.accesses.iter_mut().for_each(|outer| outer.extend(&seen));
        (result, seen)
    })
}
