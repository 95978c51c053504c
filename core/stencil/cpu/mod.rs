//! Runs a stencil on the CPU.

use std::ops::Range;

use super::job::{Check, Job, Stepper, Watch};
use crate::pace::Progress;
use crate::storage::Storage;
use crate::{Error, ErrorKind, Result};

/// What the CPU keeps of a kernel.
#[derive(Default)]
pub(super) struct Plans;

pub(super) fn apply(_: &Job, _: &mut Storage, _: Option<Progress>) -> Result<()> {
    Err(unsupported())
}

pub(super) fn stepper(_: &Job, _: &Storage, _: u64, _: Watch) -> Result<Never> {
    Err(unsupported())
}

fn unsupported() -> Error {
    Error::new(ErrorKind::Unsupported, "the CPU does not run stencils")
}

pub(super) enum Never {}

impl Stepper for Never {
    fn depth(&self) -> u64 {
        match *self {}
    }

    fn steps_in_slice(&self) -> u64 {
        match *self {}
    }

    fn advance(&mut self, _: &mut Storage, _: Range<u64>) -> Result<Option<Check>> {
        match *self {}
    }
}
