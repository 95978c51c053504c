//! Arrays from and to *tensors*: numbers of one type, with a shape and a stride for each axis.
//!
//! The last axes of a tensor are those of one item. Its numbers in row-major order are the item's scalars.

pub(crate) mod gpu;
#[cfg(feature = "python")]
pub(super) mod host;

/// Where a tensor's numbers lie. It has no empty axis, and no offset in it overflows.
pub(crate) struct Strided {
    /// That of the number whose indices are all 0.
    pub(crate) address: u64,
    /// The bytes of a number.
    pub(crate) size: usize,
    pub(crate) axes: Vec<Axis>,
}

#[derive(Clone, Copy)]
pub(crate) struct Axis {
    pub(crate) len: usize,
    /// In numbers. It may be zero or negative.
    pub(crate) stride: i64,
}

/// The same offsets in the same order, by as few axes as can give them. There is one at least.
fn merged(axes: &[Axis]) -> Vec<Axis> {
    let mut merged: Vec<Axis> = Vec::with_capacity(axes.len());
    for &axis in axes.iter().filter(|axis| axis.len != 1) {
        match merged.last_mut() {
            Some(outer) if axis.stride.checked_mul(axis.len as i64) == Some(outer.stride) => {
                *outer = Axis { len: outer.len * axis.len, ..axis };
            }
            _ => merged.push(axis),
        }
    }
    if merged.is_empty() {
        merged.push(Axis { len: 1, stride: 1 });
    }
    merged
}
