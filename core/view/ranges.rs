//! The ranges that cut a slice from a view.

use std::ops::{
    Bound, Range, RangeBounds, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive,
};

/// A range for each axis: one range of any kind, an array of ranges of one kind, or a tuple of up to
/// six of any kinds.
///
/// This trait is sealed.
pub trait Ranges: Resolve {}

impl<R: Resolve> Ranges for R {}

type Bounds = (Bound<usize>, Bound<usize>);

/// Seals [`Ranges`].
pub trait Resolve: Sized {
    fn bounds(&self) -> Vec<Bounds>;

    /// The first index and the extent on each axis of `shape`, or what is wrong.
    fn resolve(self, shape: &[usize]) -> Result<(Vec<usize>, Vec<usize>), String> {
        let bounds = self.bounds();
        if bounds.len() != shape.len() {
            return Err(format!(
                "a slice of the shape {shape:?} needs {} ranges, not {}",
                shape.len(),
                bounds.len()
            ));
        }
        let axis = |(axis, ((start, end), &extent)): (usize, (Bounds, &usize))| {
            let start = if let Bound::Included(start) = start { start } else { 0 };
            let end = match end {
                Bound::Included(last) => last.saturating_add(1),
                Bound::Excluded(end) => end,
                Bound::Unbounded => extent,
            };
            (start <= end && end <= extent).then(|| (start, end - start)).ok_or_else(|| {
                format!("the range {start}..{end} does not fit axis {axis} of the shape {shape:?}")
            })
        };
        bounds.into_iter().zip(shape).enumerate().map(axis).collect()
    }
}

macro_rules! ranges {
    ($($range:ty),*) => {$(
        impl Resolve for $range {
            fn bounds(&self) -> Vec<Bounds> {
                vec![(self.start_bound().cloned(), self.end_bound().cloned())]
            }
        }
    )*};
}

ranges!(
    Range<usize>,
    RangeFrom<usize>,
    RangeFull,
    RangeInclusive<usize>,
    RangeTo<usize>,
    RangeToInclusive<usize>
);

impl<R: Resolve, const AXES: usize> Resolve for [R; AXES] {
    fn bounds(&self) -> Vec<Bounds> {
        self.iter().flat_map(R::bounds).collect()
    }
}

macro_rules! tuples {
    ($(($($range:ident $index:tt),*))*) => {$(
        impl<$($range: Resolve),*> Resolve for ($($range,)*) {
            fn bounds(&self) -> Vec<Bounds> {
                [$(self.$index.bounds()),*].concat()
            }
        }
    )*};
}

tuples! {
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
}
