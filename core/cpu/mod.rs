//! The CPU back end: an interpreter that runs an IR function on [`LANES`] items at once.
//!
//! A pattern lays out its values as [`Slot`]s of a [`Frame`], and compiles each of its functions to
//! a [`Program`] from some slots to others. Each thread then runs them on a [`Machine`] of its own.
//!
//! # How values are held
//!
//! - A **word** is a `u64`. It holds a uniform value, which is the same in all lanes and is
//!   computed once, or a `bool` as one bit for each lane. So a uniform `bool` is 0 or all ones.
//! - A **row** holds a varying number, in 64 bits a lane if it is *wide* and else in 32. In rows
//!   and words alike, an integer of 8 or 16 bits is extended to 32 as its sign says.
//! - An **array** holds its first item for every lane, then its second, and so on.
//!
//! # Why it is fast
//!
//! A row fits in the processor's vector registers. Most arithmetic, comparisons and selections run
//! in [`strip`]s, which keep the latest value there, so a chain of operations costs no store. Other
//! operations are [`kernels`] or [`maths`] from rows to a row, and the rare ones go lane by lane
//! through [`ir::eval`](crate::ir::eval). A program that is one strip can be [`Streamed`] through arrays.

mod arrays;
mod columns;
mod compile;
mod frame;
mod kernels;
mod level;
mod machine;
mod maths;
mod program;
mod rows;
mod slide;
mod step;
mod streamed;
mod strip;
#[cfg(test)]
pub(crate) mod tests;
mod vectors;

pub(crate) use columns::{Columns, ColumnsMut};
pub(crate) use frame::{Frame, Slot};
pub(crate) use machine::{Machine, Pick, Records};
pub(crate) use program::Program;
pub(crate) use rows::{Lane, is_wide, word_of};
pub(crate) use slide::Slide;
pub(crate) use streamed::{Streamed, Streams};

/// The number of items that a program works on at once: one for each bit of a word.
pub(crate) const LANES: usize = 64;

/// The mask of the first `count` lanes.
pub(crate) fn first_lanes(count: usize) -> u64 {
    if count < LANES { (1 << count) - 1 } else { u64::MAX }
}

/// The lanes of a mask, lowest first.
pub(crate) fn lanes_of(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}
