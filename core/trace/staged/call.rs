//! The start and end of a staged function, and closures.

use std::rc::Rc;

use super::{Label, Raw, Sym, close_with, locate};
use crate::trace::data::Data;
use crate::trace::place::{Place, Step};
use crate::trace::state::{Caller, Flow, alive, refuse, with};
use crate::trace::{flow, limits};

/// The size of the stack that a trace runs on.
pub(in crate::trace) const STACK_BYTES: usize = 128 << 20;

/// Calls are inlined, so one that is this deep is taken for recursion with no constant end.
const DEEPEST_CALL: usize = 256;

/// The field of a closure that holds its body, and the one that holds the variables it moved in.
const CODE: &str = "closure code";
const STATE: &str = "closure state";

/// Starts the staged function of a function or a closure in `module`. `None` means that it need not run.
pub fn enter<T>(output: Sym<T>, module: &str, tracks_caller: bool) -> Option<Label<T>> {
    let is_hidden = tracks_caller || module.starts_with("tilefuse::");
    push_call(is_hidden).ok().map(|()| Label(flow::open(), output))
}

fn push_call(is_hidden: bool) -> Flow {
    alive()?;
    let stack = std::ptr::from_ref(&is_hidden).addr();
    let (depth, stack_used) = with(|tracer| {
        let used = tracer.calls.first().map_or(0, |first| first.stack.abs_diff(stack));
        (tracer.calls.len(), used)
    });
    if depth >= DEEPEST_CALL || stack_used > STACK_BYTES / 2 {
        return refuse(format_args!(
            "recursion in a kernel must end after a constant number of calls, at most \
             {DEEPEST_CALL} deep; write a loop"
        ));
    }
    limits::check_size()?;
    with(|tracer| {
        tracer.calls.push(Caller { location: tracer.location, is_hidden: tracer.is_hidden, stack });
        tracer.is_hidden = is_hidden;
        tracer.overhead += 1;
    });
    Ok(())
}

/// Ends the staged function that [`enter`] started.
#[track_caller]
pub fn exit<T>(_: Label<T>, value: Sym<T>) -> Raw {
    locate();
    pop_call(value.raw())
}

fn pop_call(value: Raw) -> Raw {
    let value = close_with(value);
    with(|tracer| {
        if let Some(caller) = tracer.calls.pop() {
            (tracer.location, tracer.is_hidden) = (caller.location, caller.is_hidden);
        }
    });
    value
}

/// A closure. `state` has the mutable variables that it moves in, and `body` gets their places.
pub fn closure(state: &[Raw], body: impl Fn(&[Raw], &[Raw]) -> Raw + 'static) -> Raw {
    new_closure(state, Box::new(body))
}

type Body = dyn Fn(&[Raw], &[Raw]) -> Raw;

fn new_closure(state: &[Raw], body: Box<Body>) -> Raw {
    let count = state.len();
    let code = move |this: Place, arguments: Vec<Data>| {
        let this = if count == 0 { this } else { this.writable()? };
        let mut moved = this.step(Step::Field(STATE))?;
        let mut state = Vec::new();
        for _ in 0..count {
            state.push(Raw::of(moved.step(Step::Field("0"))?));
            moved = moved.step(Step::Field("1"))?;
        }
        body(&state, &arguments.into_iter().map(Raw::of).collect::<Vec<_>>()).read()
    };
    Raw::record(|| {
        // A chain of pairs, because the variables may be of any number and of different types.
        let state = state
            .iter()
            .try_rfold(Data::unit(), |rest, first| Ok(Data::pair(first.read()?, rest)))?;
        Ok(Data::record([(CODE, Data::ClosureBody(Rc::new(code))), (STATE, state)]))
    })
}

/// `callee(arguments)`, where `callee` is the place of a closure.
#[track_caller]
pub fn apply(callee: Raw, arguments: &[Raw]) -> Raw {
    locate();
    Raw::record(|| {
        let arguments =
            arguments.iter().map(|argument| argument.read()).collect::<Flow<Vec<_>>>()?;
        Closure(callee.place()?.peeled()?).call(arguments)
    })
}

/// A closure that can be called any number of times.
#[derive(Clone)]
pub(in crate::trace) struct Closure(pub(in crate::trace) Place);

impl Closure {
    pub(in crate::trace) fn call(&self, arguments: impl Into<Vec<Data>>) -> Flow<Data> {
        match self.0.step(Step::Field(CODE))?.read()? {
            Data::ClosureBody(code) => code(self.0.clone(), arguments.into()),
            other => other.unexpected("a closure"),
        }
    }
}
