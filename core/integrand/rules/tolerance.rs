//! How close a value must be, which is the same for every rule that converges.

use crate::integrand::draft::Draft;
use crate::ir::{Binary, Scalar, Unary, Value};

/// The error that each component may have, from the totals of its value and of its size.
///
/// Each is held to `rel_tol` of itself, or where it cancels, of as much of its size as the largest
/// component has left. So a small component is still right, and one that is zero by symmetry or
/// only by rounding can still converge.
pub(super) fn tolerances(draft: &mut Draft, values: &[Value], sizes: &[Value]) -> Vec<Value> {
    let epsilon = if draft.float == Scalar::F32 { f32::EPSILON.into() } else { f64::EPSILON };
    let builder = &mut draft.builder;
    let mut norm = builder.float(Scalar::F64, 0.0);
    for &value in values {
        let size = builder.unary(Unary::Abs, value);
        norm = builder.binary(Binary::Max, norm, size);
    }
    let epsilon = builder.float(Scalar::F64, 4.0 * epsilon);
    let fraction = builder.binary(Binary::Min, epsilon, draft.rel_tol);
    let noise = builder.binary(Binary::Mul, fraction, norm);
    let least = builder.binary(Binary::Max, draft.abs_tol, noise);
    let tolerance = |&size: &Value| {
        let scale = builder.binary(Binary::Min, size, norm);
        let relative = builder.binary(Binary::Mul, draft.rel_tol, scale);
        let tolerance = builder.binary(Binary::Max, least, relative);
        builder.name(tolerance, "tolerance")
    };
    sizes.iter().map(tolerance).collect()
}
