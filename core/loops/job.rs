//! A call that is checked and compiled, as each loop skeleton gets it.

use std::fmt;
use std::sync::Arc;

use super::compiled::Compiled;
use super::workload::Shape;
use crate::cuda::Limits;
use crate::explain;
use crate::pace::Progress;
use crate::view::Inputs;

pub(crate) struct Job<'a> {
    pub(crate) compiled: Arc<Compiled>,
    pub(super) inputs: Inputs<'a>,
    /// How many there are.
    pub(super) targets: usize,
    pub(super) sources: usize,
    /// Whether the skeleton must leave out the pairs of equal index. It need not if the stages
    /// [do](super::compiled::Signature::skips_by_number).
    pub(super) skip_self: bool,
    pub(super) progress: Option<Progress<'a>>,
    pub(super) wish: Option<Shape>,
}

impl Job<'_> {
    /// Tells the user how the call is laid out.
    pub(super) fn explain(&self, how: fmt::Arguments) {
        let (name, targets, sources) =
            (self.compiled.signature.kernel.name(), self.targets, self.sources);
        explain::schedule(name, format_args!("{targets} targets and {sources} sources, {how}"));
    }

    /// The limits to schedule CUDA for.
    pub(super) fn limits(&self) -> &Limits {
        self.inputs.device().limits()
    }
}
