//! Forces how integrals are spread over a GPU.

use crate::Integral;

/// Makes each integral of `call` start with so many threads. More than a block has means the whole GPU.
pub fn with_group_size<X, V>(mut call: Integral<X, V>, threads: u32) -> Integral<X, V> {
    call.op.forced.value = Some(threads);
    call
}
