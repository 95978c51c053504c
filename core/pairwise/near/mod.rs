//! Neighbourhoods: which sources a target meets, when that is not all of them.

use super::job::Job;
use super::stages::Trap;
use crate::Result;
use crate::ir::Value;
use crate::storage::Storage;
use crate::trace::Kernel;
use crate::view::{Inputs, Item, Reader};

/// What the builder was told.
#[derive(Default)]
pub(super) struct Near<'a>(std::marker::PhantomData<&'a ()>);

/// The part of that which changes a kernel's stages.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Form;

/// What this module compiles for one kernel.
#[derive(Default)]
pub(super) struct Cache;

impl<'a> Near<'a> {
    /// Checks the settings, and adds those that the stages read to `inputs`.
    pub(super) fn bind(
        &self,
        _kernel: Kernel,
        _has_lists: bool,
        _inputs: &mut Inputs<'a>,
    ) -> Result<Form> {
        Ok(Form)
    }

    /// Whether [`run`](Self::run) has a better loop than the one over all pairs.
    pub(super) fn has_own_loop(&self) -> bool {
        false
    }

    pub(super) fn run(&self, _job: Job, _output: &mut Storage) -> Result<Option<Trap>> {
        Ok(None)
    }

    pub(super) fn cuda_source(&self, _job: &Job) -> Result<String> {
        Ok(String::new())
    }
}

impl Form {
    /// Moves the source to where the kernel sees it, and gives whether the pair counts.
    pub(super) fn apply(
        &self,
        reader: &mut Reader,
        _kernel: Kernel,
        _target: &Item,
        _source: &mut Item,
    ) -> Value {
        reader.builder.bool(true)
    }
}
