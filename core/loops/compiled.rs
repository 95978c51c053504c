//! Keeps what is made for a kernel on its first call, so that later calls only look it up.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use super::columns::Columns;
use super::stages::Stages;
use super::workload::Workload;
use super::{all_pairs, lists, lower, near, nest, tree};
use crate::Result;
use crate::ir::passes::FloatMode;
use crate::ir::{Buffer, Scalar};
use crate::memo::Memo;
use crate::reduce::Reducer;
use crate::trace::Kernel;
use crate::view::{Form, Inputs};

/// All that a kernel's stages depend on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Signature {
    pub(super) kernel: Kernel,
    pub(super) mode: FloatMode,
    pub(super) is_for_cuda: bool,
    pub(super) is_whole_array: bool,
    /// One for each parameter.
    pub(super) forms: Vec<Form>,
    /// The number of each source and its type, if that is not its index.
    pub(super) numbers: Option<(Form, Scalar)>,
    /// The `u32` index of each target, if only some are taken.
    pub(super) chosen: Option<Buffer>,
    /// For a block of a spread call, the scalar that counts the targets before it. The next counts the sources.
    pub(super) firsts: Option<usize>,
    /// Whether a pair is left out if the source's number is the target's index.
    pub(super) skips_by_number: bool,
    pub(super) near: near::Form,
    pub(super) nest: Option<nest::Nest>,
    /// For a wide output: its columns, and the scalar that says which of them is the first.
    pub(super) columns: Option<(Columns, usize)>,
    pub(super) reducer: Reducer,
    /// The scalars that the reduction's step takes last.
    pub(super) settings: Range<usize>,
}

/// The stages of one signature, and what each loop skeleton has made of them.
pub(crate) struct Compiled {
    pub(super) signature: Signature,
    pub(crate) stages: Stages,
    pub(crate) workload: Workload,
    pub(super) output_bytes: usize,
    pub(super) all_pairs: all_pairs::Cache,
    pub(super) lists: lists::Cache,
    pub(super) near: near::Cache,
    pub(super) nest: nest::Cache,
    pub(super) tree: tree::Cache,
}

impl Compiled {
    pub(super) fn get(signature: Signature, inputs: &Inputs) -> Result<Arc<Self>> {
        static ALL: LazyLock<Memo<Signature, Compiled>> = LazyLock::new(Memo::default);
        ALL.get(signature, |signature| {
            let stages = lower::lower(signature, inputs)?;
            Ok(Arc::new(Self {
                signature: signature.clone(),
                workload: Workload::of(&stages),
                output_bytes: stages.reduction.output.bytes(),
                stages,
                all_pairs: Default::default(),
                lists: Default::default(),
                near: Default::default(),
                nest: Default::default(),
                tree: Default::default(),
            }))
        })
    }
}
