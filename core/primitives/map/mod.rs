//! Runs a kernel on each item of some views. It serves `#[elementwise]`, and the other patterns' own steps.
//!
//! The first `op` of a kernel is lowered to one function, which `compiled` keeps, and `cpu` or `gpu` plans.
//! An `update` writes in place.

mod compiled;
mod copy;
mod cpu;
mod gpu;
mod op;
mod parts;
mod places;
mod rows;
mod runs;
mod update;

pub(crate) use copy::{
    assign, copied, copy, duplicate, held, identity, replacing, storing, to_array,
};
pub(crate) use cpu::plan_batches;
pub(crate) use gpu::{Compute, seconds};
pub(crate) use op::{Job, Op, apply_into, mapped, stored};
pub(crate) use parts::{Frame, Part, Parts};
pub(crate) use rows::{columns_as_rows, row_as_array, rows_as_columns};
