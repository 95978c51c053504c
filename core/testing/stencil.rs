//! Shows and forces how a stencil is scheduled.

pub use crate::stencil::ScheduleOverride;
use crate::{Result, Stencil};

/// Makes `call` use this schedule, where it fits.
pub fn with_schedule<I, O>(mut call: Stencil<I, O>, forced: ScheduleOverride) -> Stencil<I, O> {
    call.op.forced.value = Some(forced);
    call
}

/// The schedule that so many steps of `call` really get on its GPU, or on an H100.
pub fn stencil_schedule<I, O>(call: &Stencil<I, O>, steps: usize) -> Result<ScheduleOverride> {
    call.op.schedule(steps as u64)
}
