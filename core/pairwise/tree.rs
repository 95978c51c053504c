//! The method that makes a pairwise sum a tree code.

use super::drivers::tree::Settings;
use crate::hook::Hook;
use crate::{Element, Pairwise};

impl<Target, Source, Output: Element> Pairwise<'_, Target, Source, Output> {
    /// Makes [`sum`](Self::sum) a tree code, whose time grows about in step with the number of items.
    ///
    /// The L2 error of each field of the result over all targets, against the direct sum and relative
    /// to it, is under `tolerance`. A vector or a complex number is one field, and gradients are held
    /// too. The call sums directly where that is quicker. Both sides need a position, as for
    /// [`within`](Self::within), and a source may have several, such as the ends of a segment.
    ///
    /// The kernel must be smooth away from its source. The error is checked on a sample of the
    /// targets, which can miss a narrow feature that touches very few of them.
    ///
    /// The call fails with [`Inaccurate`](crate::ErrorKind::Inaccurate) if the kernel oscillates or jumps and there
    /// are too many pairs to sum directly, or if the tolerance is too fine for its floats: 1e-6 is the least in `f32`,
    /// and 1e-14 in `f64`. [`with_index`](Self::with_index) keeps the tree for later calls.
    ///
    /// ```
    /// # use tilefuse::prelude::*;
    /// #[pairwise]
    /// fn potential(x: Vec2<f64>, y: Vec2<f64>) -> f64 {
    ///     1.0 / x.distance(y)
    /// }
    ///
    /// let points = Device::best()?.from_fn([70, 70], |[i, j]| Vec2::new(i as f64, j as f64))?;
    /// let direct = potential::over(&points, &points).skip_self().sum()?.to_vec()?;
    /// let tree = potential::over(&points, &points).skip_self().tree(1e-4).sum()?.to_vec()?;
    /// assert!((tree[0] / direct[0] - 1.0).abs() < 1e-3);
    /// # Ok::<(), tilefuse::Error>(())
    /// ```
    pub fn tree(mut self, tolerance: impl Into<f64>) -> Self {
        self.call.tree = Some(Settings { tolerance: tolerance.into(), forcing: Hook::NONE });
        self
    }
}
