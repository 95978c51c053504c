//! The methods that give a pairwise call a cutoff or a periodic box.

use std::panic::Location;

use crate::loops::near::Periods;
use crate::{Element, Pairwise, Real, Vec2, Vec3};

/// A [periodic](Pairwise::periodic) box, of `f32` or `f64`.
///
/// | Type | Meaning |
/// |---|---|
/// | [`Vec2`], [`Vec3`], `[T; 1..=3]` | The length along each axis. An infinite one leaves its axis open. |
/// | `[Vec2; 1..=2]`, `[Vec3; 1..=3]` | The edges of a box that may be slanted. With fewer edges than axes, the other directions are open. |
///
/// This trait is sealed.
pub trait BoxSize: sealed::IntoPeriods {}

mod sealed {
    pub trait IntoPeriods {
        fn into_periods(self) -> super::Periods;
    }
}

macro_rules! box_size {
    ($($ty:ty),* => |$given:ident| $periods:expr) => {$(
        impl<T: Real> BoxSize for $ty {}

        impl<T: Real> sealed::IntoPeriods for $ty {
            fn into_periods(self) -> Periods {
                let $given = self;
                $periods
            }
        }
    )*};
}

box_size!([T; 1], [T; 2], [T; 3] => |lengths| Periods::Lengths(widened(lengths)));
box_size!(Vec2<T>, Vec3<T> => |lengths| Periods::Lengths(widened(lengths.to_array())));
box_size!([Vec2<T>; 1], [Vec2<T>; 2], [Vec3<T>; 1], [Vec3<T>; 2], [Vec3<T>; 3] => |edges| {
    Periods::Edges(edges.map(|edge| widened(edge.to_array())).to_vec())
});

fn widened<T: Real, const N: usize>(numbers: [T; N]) -> Vec<f64> {
    numbers.map(T::as_f64).to_vec()
}

impl<Target, Source, Output: Element> Pairwise<'_, Target, Source, Output> {
    /// Keeps only the pairs that are strictly nearer than `radius`, and finds them by cell lists.
    ///
    /// Each side needs a position: a [`Vec2`], a [`Vec3`] or a `[T; 1..=3]`, by itself or in a tuple, or
    /// the first field marked `#[position]`. The radius is rounded to the positions' float type. The call fails if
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

    /// Keeps only the pairs that are strictly nearer than the larger of their two radii.
    ///
    /// A radius is a float field marked `#[radius]`, and is 0 on a side that has none. The call fails if
    /// one is negative or not finite. With [`within`](Self::within) too, a pair must pass both tests.
    ///
    /// ```
    /// # use tilefuse::prelude::*;
    /// #[derive(Clone, Copy, Element)]
    /// struct Lamp {
    ///     #[position]
    ///     at: Vec2,
    ///     #[radius]
    ///     range: f32,
    /// }
    ///
    /// #[pairwise]
    /// fn lights(_spot: Vec2, _lamp: Lamp) -> u32 {
    ///     1
    /// }
    ///
    /// let device = Device::best()?;
    /// let spots = device.from_fn([3], |[i]| Vec2::X * i as f32)?;
    /// let lamps = device.upload(&[0.5, 1.5].map(|range| Lamp { at: Vec2::ZERO, range }))?;
    /// assert_eq!(lights::over(&spots, &lamps).within_radii().sum()?.to_vec()?, [2, 1, 0]);
    /// # Ok::<(), tilefuse::Error>(())
    /// ```
    #[track_caller]
    pub fn within_radii(mut self) -> Self {
        self.call.op.near.radii = Some(Location::caller());
        self
    }

    /// Shows the kernel each source at its image nearest to the target, in this [box](BoxSize). With a
    /// cutoff, it shows every image that is within that, and `skip_self` keeps an item's other images.
    ///
    /// Positions are found as for [`within`](Self::within), and need not lie in the box. A source's
    /// other marked positions move with its first.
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
        self.call.op.near.periods = Some(size.into_periods());
        self
    }
}
