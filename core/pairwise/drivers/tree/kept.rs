//! What one sum by a tree leaves for the next.

use std::any::Any;
use std::sync::Arc;

use super::effort::Effort;
use crate::Result;
use crate::element::Layout;
use crate::exec::Executor;
use crate::ir::{Compare, Scalar};
use crate::memo::memo;
use crate::pairwise::measure::{exactly, greatest};
use crate::spatial::tree::{Grown, Growth, InteractionLists, Space};
use crate::storage::Storage;
use crate::trace::{Kernel, Parameter};
use crate::view::Node;
use crate::view::kernel_builder::KernelBuilder;

/// So many calls are summed directly after a tree has failed, before it is tried again.
const DIRECT_CALLS: u32 = 64;

/// Each result is still checked, so none of this can make one wrong.
#[derive(Clone, Default)]
pub(crate) struct Kept {
    /// The kernel and the tolerance that the next two are for.
    call: Option<(Kernel, f64)>,
    /// That of the last tree that passed.
    pub(super) effort: Option<Effort>,
    direct_calls: u32,
    /// The last tree of each side.
    trees: [Option<Arc<Placed>>; 2],
    /// Those of both trees, and the pairs in them.
    pub(super) lists: Option<Arc<(InteractionLists, u64)>>,
}

/// A tree, and all that it follows from.
struct Placed {
    places: Storage,
    shape: (Space, Growth),
    /// The [`Grown`] of some engine.
    grown: Arc<dyn Any + Send + Sync>,
}

impl Kept {
    /// Starts a call, and says whether it should try a tree.
    pub(super) fn begin(&mut self, kernel: Kernel, tolerance: f64) -> bool {
        if self.call.replace((kernel, tolerance)) != Some((kernel, tolerance)) {
            (self.effort, self.direct_calls) = (None, 0);
        }
        self.direct_calls = self.direct_calls.saturating_sub(1);
        self.direct_calls == 0
    }

    pub(super) fn note_failure(&mut self) {
        *self = Self { call: self.call, direct_calls: DIRECT_CALLS, ..Self::default() };
    }

    /// The tree of a `side` whose items have these `places`, which `grow` makes unless the last one had them too.
    pub(super) fn tree<T: Any + Send + Sync>(
        &mut self,
        side: usize,
        (places, layout): (Storage, &Layout),
        shape: (Space, Growth),
        grow: impl FnOnce(&Storage) -> Result<Grown<T>>,
    ) -> Result<Arc<Grown<T>>> {
        if let Some(last) = &self.trees[side]
            && (last.shape, last.places.shape(), last.places.device())
                == (shape, places.shape(), places.device())
            && let Ok(grown) = last.grown.clone().downcast()
            && are_equal([&last.places, &places], layout)?
        {
            return Ok(grown);
        }
        (self.trees[side], self.lists) = (None, None);
        let grown = Arc::new(grow(&places)?);
        self.trees[side] = Some(Arc::new(Placed { places, shape, grown: grown.clone() }));
        Ok(grown)
    }
}

fn are_equal(arrays: [&Storage; 2], layout: &Layout) -> Result<bool> {
    let differs = memo(layout.clone(), |layout| {
        let mut derived = KernelBuilder::default();
        let [a, b] = ["a", "b"]
            .map(|name| derived.take(&Parameter::of_layout(name, layout.clone())).scalars);
        let each: Vec<_> =
            a.into_iter().zip(b).map(|(a, b)| derived.builder.compare(Compare::Ne, a, b)).collect();
        let differs = derived.builder.any(each);
        let [one, zero] = [1.0, 0.0].map(|number| derived.builder.float(Scalar::F64, number));
        let differs = derived.builder.select(differs, one, zero);
        derived.finish("tree_has_moved", Layout::Scalar(Scalar::F64), vec![differs], Vec::new())
    })?;
    Ok(greatest(exactly(*differs, arrays.map(Node::array).to_vec()), Executor::QUIET)? == 0.0)
}
