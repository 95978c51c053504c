//! The methods that give a pairwise call a cutoff or a periodic box.

use std::panic::Location;

use crate::{Element, Pairwise, Real, Vec2, Vec3};

/// The size of a [periodic](Pairwise::periodic) box: a [`Vec2`] or a [`Vec3`], of `f32` or `f64`.
///
/// This trait is sealed.
pub trait BoxSize: sealed::Lengths {}

mod sealed {
    pub trait Lengths {
        fn lengths(self) -> Vec<f64>;
    }
}

macro_rules! box_size {
    ($name:ident { $($axis:ident),* }) => {
        impl<T: Real> BoxSize for $name<T> {}

        impl<T: Real> sealed::Lengths for $name<T> {
            fn lengths(self) -> Vec<f64> {
                vec![$(self.$axis.as_f64()),*]
            }
        }
    };
}

box_size!(Vec2 { x, y });
box_size!(Vec3 { x, y, z });

impl<Target, Source, Output: Element> Pairwise<'_, Target, Source, Output> {
    /// Keeps only the pairs that are strictly nearer than `radius`, and finds them by cell lists.
    ///
    /// Each side needs a position: a [`Vec2`] or a [`Vec3`] by itself or in a tuple, or the first field
    /// marked `#[position]`. The radius is rounded to the positions' float type. The call fails if
    /// it is not positive and finite, or if a position is not finite.
    ///
    /// ```
    /// # use tilefuse::prelude::*;
    /// #[pairwise]
    /// fn one(_target: Vec2, _source: Vec2) -> u32 {
    ///     1
    /// }
    ///
    /// let points = Device::best()?.from_fn([4], |[i]| Vec2::new(i as f32, 0.0))?;
    /// let neighbours = one::over(&points, &points).skip_self().within(2.0).sum()?;
    /// assert_eq!(neighbours.to_vec()?, [1, 2, 2, 1]);
    /// # Ok::<(), tilefuse::Error>(())
    /// ```
    #[track_caller]
    pub fn within(mut self, radius: impl Into<f64>) -> Self {
        self.call.op.near.cutoff = Some((radius.into(), Location::caller()));
        self
    }

    /// Shows the kernel each source at its image nearest to the target, in a box of this size.
    ///
    /// Positions are found as for [`within`](Self::within), and need not lie in the box. A source's
    /// other marked positions move with its first. An infinite
    /// length leaves its axis open. The call fails if a cutoff is more than half of a length.
    ///
    /// ```
    /// # use tilefuse::prelude::*;
    /// #[pairwise]
    /// fn gap(target: Vec2, source: Vec2) -> f32 {
    ///     target.distance(source)
    /// }
    ///
    /// let points = Device::best()?.upload(&[Vec2::new(0.5, 0.0), Vec2::new(9.5, 0.0)])?;
    /// let gaps = gap::over(&points, &points).periodic(Vec2::new(10.0, f32::INFINITY)).sum()?;
    /// assert!((gaps.to_vec()?[0] - 1.0).abs() < 1e-6);
    /// # Ok::<(), tilefuse::Error>(())
    /// ```
    pub fn periodic(mut self, size: impl BoxSize) -> Self {
        self.call.op.near.size = Some(size.lengths());
        self
    }
}
