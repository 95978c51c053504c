//! Neighbour lists: those that the user reads, and those that an index keeps.

use std::fmt;
use std::sync::Mutex;

use super::cutoff::index::Index;
use super::cutoff::lister;
use super::pairwise;
use crate::cluster::refusal;
use crate::memo::memo;
use crate::trace::Parameter;
use crate::view::Node;
use crate::{Array, Element, Error, ErrorKind, IntoView, Pairwise, Ragged, Result, graph};

/// What calls with a cutoff or a tree can [keep](Pairwise::with_index) from one to the next: the order of the
/// items in space, and a neighbour list with a skin, or the trees and their accuracy settings.
///
/// It only makes them faster. Each call checks that the list still holds all its pairs, and makes a new one if
/// not. So any kernel, positions, cutoff and box may be given the same index. Inside [`repeat`](crate::repeat())
/// none is needed.
///
/// ```
/// use tilefuse::prelude::*;
///
/// #[pairwise]
/// fn one(_target: Vec2, _source: Vec2) -> u32 {
///     1
/// }
///
/// let (device, mut index) = (Device::best()?, SpatialIndex::new());
/// for (spacing, counts) in [(1.0, [1, 2, 1]), (0.99, [1, 2, 1]), (0.5, [2, 2, 2])] {
///     let points = device.from_fn([3], |[i]| Vec2::X * spacing * i as f32)?;
///     let pairs = one::over(&points, &points).skip_self().within(1.5);
///     assert_eq!(pairs.with_index(&mut index).sum()?.to_vec()?, counts);
/// }
/// # Ok::<(), tilefuse::Error>(())
/// ```
#[derive(Default)]
pub struct SpatialIndex(pub(super) Mutex<Index>);

impl SpatialIndex {
    /// An index that holds nothing yet.
    pub fn new() -> Self {
        Self::default()
    }
}

impl fmt::Debug for SpatialIndex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SpatialIndex").finish_non_exhaustive()
    }
}

/// The pairwise call that gives 1 for each pair. With a cutoff, its [`lists`](Pairwise::lists) are neighbour
/// lists, and its [`sum`](Pairwise::sum) counts the neighbours.
///
/// ```
/// use tilefuse::prelude::*;
///
/// let sites = Device::best()?.from_fn([4], |[i]| [i as f32])?;
/// let ring = neighbours(&sites, &sites).skip_self().within(1.5).periodic([4.0]).lists()?;
/// assert_eq!(ring.to_vecs()?, [[1, 3], [0, 2], [1, 3], [0, 2]]);
/// # Ok::<(), tilefuse::Error>(())
/// ```
pub fn neighbours<'a, Target: Element, Source: Element>(
    targets: impl IntoView<'a, Item = Target>,
    sources: impl IntoView<'a, Item = Source>,
) -> Pairwise<'a, Target, Source, u32> {
    let kernel = memo([Target::__layout(), Source::__layout()], |[target, source]| {
        let sides = [("targets", target), ("sources", source)];
        lister::counting(
            "neighbours",
            &sides.map(|(name, layout)| Parameter::of_layout(name, layout.clone())),
        )
    });
    match kernel {
        Ok(&kernel) => pairwise(kernel, targets, sources, Vec::new()),
        Err(error) => {
            let mut call = pairwise(unbuilt::__kernel(), targets, sources, Vec::new());
            call.call.op.arguments[0] = Node::invalid(error.kind(), error.to_string());
            call
        }
    }
}

/// Stands in a call that is already a mistake.
#[tilefuse_macros::pairwise]
fn unbuilt(_targets: (), _sources: ()) -> u32 {
    0
}

impl<'a, Target, Source, Output: Element> Pairwise<'a, Target, Source, Output> {
    /// Keeps the work of finding the pairs within a cutoff, or of building a tree, in `index` for later calls.
    /// The same pairs count, but a sum may add them in another order. See [`SpatialIndex`].
    pub fn with_index(mut self, index: &'a mut SpatialIndex) -> Self {
        // A loop has an index of its own.
        self.call.op.index = (!graph::is_recording()).then_some(&index.0);
        self
    }

    /// For each target, in row-major order, the rising indices of the sources within the cutoff. The kernel
    /// does not run. A source is listed once, however many of its images are near. See [`neighbours`].
    ///
    /// # Errors
    ///
    /// If there is no cutoff, a position is not finite, or the lists do not fit the device's memory.
    pub fn lists(self) -> Result<Ragged<u32>> {
        graph::refuse(
            "make `lists`, whose length may change",
            "use `within`, which keeps a list by itself",
        )?;
        let call = self.call;
        self.options.execute(|exec| {
            if exec.ranks.is_some() {
                return Err(refusal("`lists`", "give each rank the sources that its targets need"));
            } else if call.tree.is_some() {
                return Err(Error::new(
                    ErrorKind::Unsupported,
                    "a `tree` has no `lists`; use `within`",
                ));
            }
            let (indices, offsets) = lister::lists(&call.op, exec)?;
            Ragged::from_parts(Array::from_storage(indices), offsets)
        })
    }
}
