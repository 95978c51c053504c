//! Many small all-pairs problems in one call.

use std::fmt;
use std::sync::Arc;

use crate::Result;
use crate::spatial::lists::Csr;

/// Cuts targets and sources into groups, so that group `g` of the targets meets only group `g` of
/// the sources. Pass it to [`View::in_batches`](crate::View::in_batches).
///
/// Keep it from call to call: its first use on a GPU plans the work, and later ones reuse the plan.
///
/// ```
/// use tilefuse::prelude::*;
///
/// #[pairwise]
/// fn gap(a: f32, b: f32) -> f32 {
///     (a - b).abs()
/// }
///
/// let xs = Device::best()?.upload(&[0.0, 1.0, 10.0, 12.0, 15.0])?;
/// let molecules = Batches::new([0, 2, 5], [0, 2, 5])?;
/// let gaps = gap::over(&xs, xs.in_batches(&molecules)).sum()?;
/// assert_eq!(gaps.to_vec()?, [1.0, 1.0, 7.0, 5.0, 8.0]);
/// # Ok::<(), tilefuse::Error>(())
/// ```
pub struct Batches {
    pub(super) csr: Arc<Csr>,
}

impl Batches {
    /// Group `g` of each side goes from its offset `g` up to its offset `g + 1`, and may be empty.
    ///
    /// # Errors
    ///
    /// If a side's offsets do not start at 0, or fall, or the sides have unequally many.
    pub fn new(
        target_offsets: impl AsRef<[usize]>,
        source_offsets: impl AsRef<[usize]>,
    ) -> Result<Self> {
        Csr::of_batches(target_offsets.as_ref().to_vec(), source_offsets.as_ref().to_vec())
            .map(|csr| Self { csr: Arc::new(csr) })
    }
}

impl fmt::Debug for Batches {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batches")
            .field("groups", &(self.csr.source_offsets().len() - 1))
            .field("pairs", &self.csr.pairs())
            .finish()
    }
}
