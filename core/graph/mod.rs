//! Calls as data. While a thread is recording, each call that it makes runs as usual, and is also kept as
//! an `Op` that names its arrays by *slot*. The [`Program`] of those borrows nothing, and can run again.
//!
//! A `tape` keeps calls too, with their arrays, for a gradient to walk back along.

mod call;
mod fusion;
mod memory;
mod operands;
mod program;
mod recorder;
mod stages;
mod tape;
mod taped;

pub(crate) use call::{Call, Outputs, Rebind};
pub(crate) use fusion::{Fusible, Reading};
pub(crate) use memory::{Memory, with_memory};
pub(crate) use program::{Program, RunSteps, in_step};
pub(crate) use recorder::{
    Recording, Suspended, dropped, is_across, is_recording, made, record, refuse, refuse_read,
    refuse_until, reshaped,
};
pub(crate) use stages::{Joined, Placed, Run, Stage};
pub(crate) use tape::{
    Adjoints, Back, Taping, has_open_tape, is_taping, marks_of, no_gradient, spoil_tapes, untaped,
};
pub(crate) use taped::{Manner, Results, taped};
