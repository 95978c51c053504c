//! What an integral comes to.

use super::piece::call;
use crate::element::{Column, Flat, Layout, scalars};
use crate::ir::{Builder, Operand, Scalar, Value};
use crate::storage::Storage;
use crate::trace::Kernel;
use crate::view::Node;
use crate::{Element, Result, device, elementwise};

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

/// The status of a sum of two integrals.
#[device]
pub(super) fn worse(a: Status, b: Status) -> Status {
    let rank = |status: Status| match status {
        Status::AllZero => 0,
        Status::Converged => 1,
        Status::Roundoff => 2,
        Status::Exhausted => 3,
        Status::Unchecked => 4,
        Status::NonFinite => 5,
    };
    if rank(a) < rank(b) { b } else { a }
}

/// Whether the `errors` of the floats among some `values` are within the relative and the absolute tolerance.
pub(super) fn is_within(
    builder: &mut Builder,
    values: &[Value],
    errors: &[Value],
    tolerances: &[Value],
) -> Result<Value> {
    let each =
        values.iter().zip(errors).filter(|pair| builder.function().scalar(*pair.0).is_float());
    let each: Vec<_> = each.map(|(&value, &error)| [value, error]).collect();
    let each: Vec<_> =
        each.iter().map(|pair| pair.map(|x| builder.emit(x.size().to(Scalar::F64)))).collect();
    let largest =
        builder.emit(each.iter().fold(0.0.formula(), |largest, pair| largest.maximum(pair[0])));
    each.iter().try_fold(builder.bool(true), |all, pair| {
        let is_met = call!(builder, is_met(pair, largest, tolerances))?[0];
        Ok(builder.emit(all & is_met))
    })
}

/// A number that cancels to within its error is held to the tolerance of the largest beside it.
#[elementwise]
fn is_met([size, error]: [f64; 2], largest: f64, [relative, absolute]: [f64; 2]) -> bool {
    error <= absolute.max(relative * if size <= error { largest } else { size })
}

/// The relative and the absolute tolerance, as an argument.
pub(super) fn tolerances<'a>(both: [f64; 2]) -> Node<'a> {
    Node::value(<[f64; 2]>::__layout(), scalars(&both))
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

/// The layout of the value, if this is that of an `Estimate`.
pub(super) fn value_in(estimate: &Layout) -> Option<&Layout> {
    let Layout::Struct(fields) = estimate else { return None };
    fields.first().map(|field| &field.layout).filter(|value| layout(value) == *estimate)
}

/// The layout of an integrand's integral.
pub(super) fn value_of(integrand: Kernel) -> Layout {
    let output = integrand.output();
    value_in(&output).unwrap_or(&output).clone()
}

/// That of an `Estimate` of such values.
pub(super) fn layout(value: &Layout) -> Layout {
    let mut layout = Estimate::<f32>::__layout();
    if let Layout::Struct(fields) = &mut layout {
        fields[..2].iter_mut().for_each(|field| field.layout = value.clone());
    }
    layout
}
