//! What a view is made of, without its sizes or data: all that compiled code depends on.

use std::ops::Range;
use std::panic::Location;

use super::FusedSignature;
use crate::ir::passes::FloatMode;
use crate::ir::{Buffer, Scalar};
use crate::trace::Kernel;

/// The places in [`Inputs::scalars`](super::Inputs) of a shape, or of another number for each axis.
pub(crate) type PerAxis = Range<usize>;

/// How to compute an item of a view from its position, given the call's [`Inputs`](super::Inputs).
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ViewSignature {
    /// The item of a buffer.
    Array(Buffer),
    /// The same element everywhere, from these scalars.
    Value(Range<usize>),
    /// The first item of another view, everywhere.
    Single(Box<ViewSignature>),
    /// A whole buffer as a slice, everywhere.
    Table(Buffer),
    /// The position's coordinates in a shape.
    Indices(PerAxis),
    /// A tuple of the items of views of one shape.
    Zip(Vec<ViewSignature>),
    /// A tuple with an item of each view. The shape is theirs, one after another.
    Product { shape: PerAxis, parts: Vec<(usize, ViewSignature)> },
    /// A box within another view.
    Slice { shape: PerAxis, starts: PerAxis, whole: PerAxis, inner: Box<ViewSignature> },
    /// Another view, repeated along new first axes and along each of its `own` that `is_stretched`.
    Broadcast { shape: PerAxis, own: PerAxis, is_stretched: Vec<bool>, inner: Box<ViewSignature> },
    /// The item of `values` whose number `indices` gives. `len` is the scalar that counts them.
    Gather {
        values: Box<ViewSignature>,
        len: usize,
        indices: Box<ViewSignature>,
        index: Scalar,
        at: &'static Location<'static>,
    },
    /// A slice of another view: as many items as the scalar `len` says, along its last axis.
    Rows { len: usize, inner: Box<ViewSignature> },
    /// What a kernel makes of the items of other views.
    Map { kernel: Kernel, mode: FloatMode, arguments: Vec<ViewSignature> },
    /// The result of another call, with the bits that it would have stored.
    Fused(FusedSignature),
}

impl ViewSignature {
    /// Whether an item is found from its coordinates, and not from its index alone.
    pub(crate) fn uses_coordinates(&self) -> bool {
        match self {
            Self::Array(_) | Self::Value(_) | Self::Single(_) | Self::Table(_) | Self::Fused(_) => {
                false
            }
            Self::Indices(_)
            | Self::Product { .. }
            | Self::Slice { .. }
            | Self::Broadcast { .. } => true,
            Self::Gather { indices: inner, .. } | Self::Rows { inner, .. } => {
                inner.uses_coordinates()
            }
            Self::Zip(parts) | Self::Map { arguments: parts, .. } => {
                parts.iter().any(Self::uses_coordinates)
            }
        }
    }

    /// The mode of a call over `views`: exact if it or any kernel that is fused into it asked for that.
    pub(crate) fn mode_of_call(views: &[Self], asked: FloatMode) -> FloatMode {
        if views.iter().any(Self::is_exact) { FloatMode::Exact } else { asked }
    }

    fn is_exact(&self) -> bool {
        match self {
            Self::Array(_) | Self::Value(_) | Self::Table(_) | Self::Indices(_) => false,
            Self::Single(inner)
            | Self::Slice { inner, .. }
            | Self::Broadcast { inner, .. }
            | Self::Rows { inner, .. } => inner.is_exact(),
            Self::Fused(fused) => fused.mode == FloatMode::Exact,
            Self::Zip(parts) => parts.iter().any(Self::is_exact),
            Self::Product { parts, .. } => parts.iter().any(|(_, part)| part.is_exact()),
            Self::Gather { values, indices, .. } => values.is_exact() || indices.is_exact(),
            Self::Map { mode, arguments, .. } => {
                *mode == FloatMode::Exact || arguments.iter().any(Self::is_exact)
            }
        }
    }
}
