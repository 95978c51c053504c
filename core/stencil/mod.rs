//! Stencils: each cell of a grid from the cells around it, for one step or many.
//!
//! A builder is an untyped call, which is checked and becomes a `job`. The first call of a kernel is
//! `lowered` to the update of one cell, with the cells that it reads as parameters. `cpu` or `gpu`
//! takes that over the grid. Every schedule runs the same update, so all give the same bits.

mod gpu;
mod job;
mod lowered;
mod wall;
