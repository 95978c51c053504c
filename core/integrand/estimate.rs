//! What an integral comes to.

use crate::element::{Column, Flat, Layout, scalars};
use crate::ir::Scalar;
use crate::storage::Storage;
use crate::{Element, Result};

/// An integral, with how far it may be off and why its rule stopped.
#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[non_exhaustive]
pub struct Estimate<V: Element> {
    /// The best value that was found.
    pub value: V,
    /// For each number in `value`, an estimate of its absolute error. A fixed rule gives infinity.
    pub error: V,
    /// At how many points the integrand was sampled.
    pub evaluations: usize,
    /// Whether the tolerance was met.
    pub status: Status,
}

/// Why the work on an integral stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Element)]
#[non_exhaustive]
pub enum Status {
    /// The estimated error is within the tolerance.
    Converged,
    /// It is not, and the evaluations or the memory that were allowed are spent.
    Exhausted,
    /// It is not, and the float type can do no better. An integral that diverges may end so too.
    Roundoff,
    /// A limit was NaN, or a sample was NaN or infinite: see
    /// [`non_finite_point`](crate::Integral::non_finite_point). The value is NaN.
    NonFinite,
    /// Every sample was zero. So is the integral, unless it has a feature that lies between them.
    AllZero,
    /// The rule is a fixed one, which does not estimate its error.
    Unchecked,
}

/// What an attempt leaves for a status: a [`Status`], or why it has deferred the integral. No call
/// returns one of the latter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Code(pub(super) u8);

impl Code {
    /// The codes of deferred integrals are this one and those above it.
    pub(super) const DEFERRED: Self = Self(100);
    /// A sample was not finite, perhaps only for want of range.
    pub(super) const OVERFLOWED: Self = Self(100);
    /// Evenly spread points fall short, since the integrand is far from even.
    pub(super) const UNEVEN: Self = Self(101);
    /// They may have missed a peak, or seen only its foot.
    pub(super) const PEAKED: Self = Self(102);

    pub(super) fn of(status: Status) -> Self {
        Self(scalars(&status)[0] as u8)
    }

    /// Where it lies in estimates of this `layout`.
    pub(super) fn column(layout: &Layout) -> Column {
        layout.columns()[layout.width() - 1]
    }
}

const _: () = assert!(size_of::<Status>() == size_of::<Code>());

/// The numbers in one column of floats of some estimates.
pub(super) fn floats_in(estimates: &Storage, column: Column) -> Result<Vec<f64>> {
    let number = |bytes: &[u8]| match column.scalar {
        Scalar::F32 => bytemuck::pod_read_unaligned::<f32>(bytes).into(),
        _ => bytemuck::pod_read_unaligned::<f64>(bytes),
    };
    Ok(estimates.column_bytes(column)?.chunks(column.scalar.bytes()).map(number).collect())
}

/// The `evaluations` of estimates of this `layout`.
pub(super) fn evaluations_in(estimates: &Storage, layout: &Layout) -> Result<Vec<u64>> {
    let bytes = estimates.column_bytes(layout.columns()[layout.width() - 2])?;
    Ok(bytes.chunks(size_of::<u64>()).map(bytemuck::pod_read_unaligned).collect())
}

/// That of an `Estimate` of such values.
pub(super) fn layout(value: &Layout) -> Layout {
    let mut layout = Estimate::<f32>::__layout();
    if let Layout::Struct(fields) = &mut layout {
        fields[..2].iter_mut().for_each(|field| field.layout = value.clone());
    }
    layout
}
