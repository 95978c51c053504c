//! Finds what the two sides of a call both read.
//!
//! Each use of an array or a number is bound as an input of its own, so the IR cannot tell that a
//! target's position and a source's come from one place until they name the same input.

use std::ops::Range;

use crate::ir::Buffer;
use crate::view::{Inputs, ViewSignature};

/// An input of a view.
enum Leaf<'a> {
    Buffer(&'a mut Buffer),
    Scalars(&'a mut Range<usize>),
}

/// Makes the sources' view name the targets' inputs wherever its own are equal to those. Says whether
/// the two then have an array in common.
pub(super) fn unify(views: &mut [ViewSignature], inputs: &Inputs) -> bool {
    let [targets, sources, ..] = views else { return false };
    let (mut buffers, mut ranges) = (Vec::new(), Vec::new());
    visit(targets, &mut |leaf| match leaf {
        Leaf::Buffer(buffer) => buffers.push(*buffer),
        Leaf::Scalars(range) => ranges.push(range.clone()),
    });
    let arrays: Vec<_> = inputs.buffers().map(std::ptr::from_ref).collect();
    let (array, mut has_aliases) = (|buffer: Buffer| arrays[buffer.0 as usize], false);
    visit(sources, &mut |leaf| match leaf {
        Leaf::Buffer(buffer) => {
            if let Some(&same) = buffers.iter().find(|&&other| array(other) == array(*buffer)) {
                (*buffer, has_aliases) = (same, true);
            }
        }
        Leaf::Scalars(range) => {
            let own = &inputs.scalars[range.clone()];
            if let Some(same) = ranges.iter().find(|&other| inputs.scalars[other.clone()] == *own) {
                range.clone_from(same);
            }
        }
    });
    has_aliases
}

fn visit(view: &mut ViewSignature, each: &mut dyn FnMut(Leaf)) {
    use ViewSignature::*;
    match view {
        Array(buffer) | Table(buffer) => each(Leaf::Buffer(buffer)),
        Value(scalars) | Indices(scalars) => each(Leaf::Scalars(scalars)),
        Fused(_) => {}
        Single(inner) | Rows { inner, .. } => visit(inner, each),
        Zip(parts) | Map { arguments: parts, .. } => {
            parts.iter_mut().for_each(|part| visit(part, each));
        }
        Product { shape, parts } => {
            each(Leaf::Scalars(shape));
            parts.iter_mut().for_each(|(_, part)| visit(part, each));
        }
        Slice { shape, starts, whole, inner } => {
            [shape, starts, whole].into_iter().for_each(|scalars| each(Leaf::Scalars(scalars)));
            visit(inner, each);
        }
        Broadcast { shape, own, inner, .. } => {
            [shape, own].into_iter().for_each(|scalars| each(Leaf::Scalars(scalars)));
            visit(inner, each);
        }
        Gather { values, indices, .. } => {
            visit(values, each);
            visit(indices, each);
        }
    }
}
