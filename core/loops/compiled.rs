//! Keeps what is made for a kernel on its first call, so that later calls only look it up.

use std::ops::Range;

use super::columns::WideColumns;
use super::near::NearSignature;
use super::stages::Stages;
use super::workload::Workload;
use super::{grid, lower};
use crate::Result;
use crate::ir::passes::{FloatMode, WIDE};
use crate::ir::{Buffer, Scalar};
use crate::memo::memo;
use crate::reduce::{Reducer, Request};
use crate::trace::Kernel;
use crate::view::{Inputs, ViewSignature};

/// All that a kernel's stages depend on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Signature {
    pub(crate) kernel: Kernel,
    pub(crate) mode: FloatMode,
    pub(crate) is_for_cuda: bool,
    pub(crate) is_whole_array: bool,
    /// One for each parameter.
    pub(crate) views: Vec<ViewSignature>,
    /// The number of each source and its type, if that is not its index.
    pub(crate) source_ids: Option<(ViewSignature, Scalar)>,
    /// The `u32` index of each target, if only some are taken.
    pub(crate) chosen: Option<Buffer>,
    /// For a block of a spread call, the scalar that counts the targets before it. The next counts the sources.
    pub(crate) firsts: Option<usize>,
    /// Whether a pair is left out if the source's id is the target's index.
    pub(crate) skips_by_id: bool,
    /// Whether the stages add a pair and its [mirror](super::mirror) at once.
    pub(crate) is_mirrored: bool,
    pub(crate) near: NearSignature,
    pub(crate) grid_loop: Option<grid::GridLoop>,
    /// For a wide output: its columns, and the scalar that says which of them is the first.
    pub(crate) columns: Option<(WideColumns, usize)>,
    pub(crate) reducer: Reducer,
    /// The scalars that the reduction's step takes last.
    pub(crate) settings: Range<usize>,
}

/// What one pass over the pairs gives.
#[derive(Clone, Copy)]
pub(crate) struct Pass<'a> {
    pub(crate) request: &'a Request,
    /// Of a wide output, it gives the columns from this one on.
    pub(crate) first_column: usize,
    /// Whether it gives all columns, however many they are.
    pub(crate) is_whole: bool,
    pub(crate) block: Option<Block>,
}

/// Where a call lies in one that is spread. Its output is the reduction's state.
#[derive(Clone, Copy)]
pub(crate) struct Block {
    /// The index of its first target, and of its first source.
    pub(crate) firsts: [usize; 2],
    pub(crate) all_sources: usize,
    /// Whether the targets have the same indices as the sources.
    pub(crate) is_aligned: bool,
}

impl<'a> From<&'a Request> for Pass<'a> {
    fn from(request: &'a Request) -> Self {
        Self { request, first_column: 0, is_whole: false, block: None }
    }
}

impl Signature {
    /// That of all pairs on the inputs' device. It adds their last scalars. `sources` is how many there
    /// are, unless they have ids of their own.
    pub(crate) fn dense(
        kernel: Kernel,
        mode: FloatMode,
        views: Vec<ViewSignature>,
        (pass, sources): (Pass, Option<usize>),
        inputs: &mut Inputs,
    ) -> Self {
        let Pass { request, first_column, is_whole, block } = pass;
        Self {
            kernel,
            mode: ViewSignature::mode_of_call(&views, mode),
            is_for_cuda: inputs.device().is_gpu(),
            is_whole_array: false,
            views,
            source_ids: None,
            chosen: None,
            skips_by_id: false,
            is_mirrored: false,
            near: NearSignature::default(),
            grid_loop: None,
            firsts: block.map(|block| inputs.push_sizes(&block.firsts).start),
            columns: WideColumns::of(kernel, &request.reducer)
                .filter(|_| !is_whole)
                .map(|columns| (columns, inputs.push_sizes(&[first_column]).start)),
            reducer: request
                .reducer
                .for_ids_under(sources.map(|own| block.map_or(own, |block| block.all_sources))),
            settings: inputs.push(request.settings.iter().copied()),
        }
    }

    /// Whether loops over wide items are unrolled, and all of an item is hoisted. On the CPU, a trip
    /// and its loads cost many times its arithmetic.
    pub(super) fn unrolls(&self) -> bool {
        let is_wide = self.kernel.widest_parameter().max(self.kernel.output().width()) > WIDE;
        is_wide && !self.is_for_cuda && !self.is_whole_array && self.columns.is_none()
    }
}

/// The stages of one signature.
pub(crate) struct Compiled {
    pub(crate) signature: Signature,
    pub(crate) stages: Stages,
    pub(crate) workload: Workload,
    pub(crate) output_bytes: usize,
}

impl Compiled {
    pub(crate) fn get(signature: Signature, inputs: &Inputs) -> Result<&'static Self> {
        memo(signature, |signature| {
            let stages = lower::lower(signature, inputs)?;
            let (workload, output_bytes) = (Workload::of(&stages), stages.reduction.output.bytes());
            Ok(Self { signature: signature.clone(), stages, workload, output_bytes })
        })
    }
}
