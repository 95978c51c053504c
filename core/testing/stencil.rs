//! Shows and forces how a stencil is scheduled.

pub use crate::stencil::Wish;
use crate::{Result, Stencil};

/// Makes `call` use this schedule, where it fits.
pub fn with_wish<I, O>(mut call: Stencil<I, O>, wish: Wish) -> Stencil<I, O> {
    call.op.wish.value = Some(wish);
    call
}

/// The schedule that so many steps of `call` really get on its GPU, or on an H100.
pub fn stencil_schedule<I, O>(call: &Stencil<I, O>, steps: usize) -> Result<Wish> {
    call.op.schedule(steps as u64)
}
