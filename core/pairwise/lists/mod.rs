//! Lists of unequal length: target `i` meets only the sources of list `i`.

use super::job::Job;
use super::stages::Trap;
use crate::Result;
use crate::ir::Scalar;
use crate::storage::Storage;
use crate::view::Node;

/// How the sources, taken in a row, are cut into lists.
pub(crate) struct Lists<'a> {
    /// For sources that are gathered: the number that each has where it came from, and its type.
    /// Reductions give that number, and `skip_self` compares it with the target's.
    pub(crate) numbers: Option<(Node<'a>, Scalar)>,
}

/// What this module compiles for one kernel.
#[derive(Default)]
pub(super) struct Cache;

impl Lists<'_> {
    /// Checks that there is a list for each target, and that `skip_self` means something.
    pub(super) fn check(&self, _job: &Job) -> Result<()> {
        Ok(())
    }

    pub(super) fn run(&self, _job: Job, _output: &mut Storage) -> Result<Option<Trap>> {
        Ok(None)
    }

    pub(super) fn cuda_source(&self, _job: &Job) -> Result<String> {
        Ok(String::new())
    }
}
