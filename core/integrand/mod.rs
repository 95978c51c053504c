//! Integrals: a batch of them, each with its own limits, parameters, error estimate and status.
//!
//! A builder holds an untyped `op`, which is checked and becomes a `job`. One of the `rules` writes
//! itself around the integrand as IR, with a `rule_builder`, and that is cut into the stages of a `method`.
//! `cpu` and `gpu` know only those stages, so a new rule needs no template. The few integrals that
//! need more than their rule get another `attempt`.
//!
//! `lowering` and `cumulative` make plain calls of the other kinds, and `nested` has the integral inside a kernel.

mod attempt;
mod builder;
mod calls;
mod check;
mod cpu;
mod cumulative;
mod estimate;
mod gpu;
mod gradient;
mod job;
mod jump;
mod lift;
mod locate;
mod lowering;
mod method;
mod nested;
pub(crate) mod op;
mod piece;
mod point;

mod rule;
mod rule_builder;
mod rules;
mod vegas;
mod wide;

pub use builder::{Integral, integral};
pub use estimate::{Estimate, Status};
pub use nested::{Integrable, quad};
pub use point::Point;
pub use rule::Rule;
