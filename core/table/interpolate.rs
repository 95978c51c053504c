//! Multilinear interpolation on the host. `trace/library/lookup.rs` records the same operations.

use std::array;

use num_complex::Complex;

use crate::{Mat2, Mat3, Real, Vec2, Vec3, Vec4};

/// An item that is made of floats of one type.
#[diagnostic::on_unimplemented(
    message = "a table of `{Self}` cannot be interpolated",
    note = "its items must be floats, or complex numbers, vectors, matrices or arrays of them"
)]
pub trait Interpolate: Copy {
    /// The type of its floats, and of a position.
    type Float: Real;

    /// The item a `fraction` of the way from `near` to `far`.
    fn between(near: Self, far: Self, fraction: Self::Float) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T: Real> Interpolate for T {
    type Float = T;

    fn between(near: T, far: T, fraction: T) -> T {
        // The first form keeps a constant, and the last an infinity or a step that overflows.
        let step = far - near;
        if step.is_finite() {
            near + fraction * step
        } else if fraction == T::ZERO {
            near
        } else {
            (T::ONE - fraction) * near + fraction * far
        }
    }
}

impl<T: Interpolate, const N: usize> Interpolate for [T; N] {
    type Float = T::Float;

    fn between(near: Self, far: Self, fraction: T::Float) -> Self {
        array::from_fn(|k| T::between(near[k], far[k], fraction))
    }
}

macro_rules! by_fields {
    ($($name:ident { $($field:ident),* })*) => {$(
        impl<T: Interpolate> Interpolate for $name<T> {
            type Float = T::Float;

            fn between(near: Self, far: Self, fraction: T::Float) -> Self {
                Self { $($field: Interpolate::between(near.$field, far.$field, fraction)),* }
            }
        }
    )*};
}

by_fields! {
    Complex { re, im }
    Vec2 { x, y }
    Vec3 { x, y, z }
    Vec4 { x, y, z, w }
    Mat2 { x_axis, y_axis }
    Mat3 { x_axis, y_axis, z_axis }
}

/// The two nodes of an axis that a position lies between.
pub(super) struct Bracket<T> {
    extent: usize,
    near: usize,
    far: usize,
    /// How far the position is from `near`. It is 0 at a node and past an edge.
    fraction: T,
}

impl<T: Real> Bracket<T> {
    pub(super) fn new(position: T, extent: usize) -> Self {
        // The nodes are found among integers, since an `f32` cannot count those of a long axis.
        let last = extent - 1;
        let near = (position.as_f64() as usize).min(last);
        let is_outside = position < T::ZERO || position > T::of(last as f64);
        let fraction = if is_outside { T::ZERO } else { position - position.floor() };
        if near == last {
            // Looking back gives the last node the slope of the cell before it.
            Self { extent, near, far: last.saturating_sub(1), fraction: -fraction }
        } else {
            Self { extent, near, far: near + 1, fraction }
        }
    }
}

/// Interpolates along the axes that have `brackets`. `outer` is the row-major number on those before.
pub(super) fn within<T: Interpolate>(
    items: &[T],
    outer: usize,
    brackets: &[Bracket<T::Float>],
) -> T {
    let Some((bracket, inner)) = brackets.split_first() else { return items[outer] };
    let at = |node| within(items, outer * bracket.extent + node, inner);
    T::between(at(bracket.near), at(bracket.far), bracket.fraction)
}
