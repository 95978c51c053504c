//! What a launch says of its arrays, so that it can be [joined](crate::cuda::parts) with its neighbours.

use super::Bound;
use crate::cuda::Limits;
use crate::cuda::parts::Access;
use crate::ir::{Function, Op, Value};
use crate::storage::Storage;

/// Whether the GPU has a thread for each of so many items at once. Then a kernel takes little longer than its launch.
pub(crate) fn is_small(items: usize, limits: &Limits) -> bool {
    items <= (limits.sm_count * limits.threads_per_sm) as usize
}

pub(crate) fn access(array: &Storage, is_own_item: bool, writes: bool) -> Access {
    let addresses = array.pointer()..array.pointer() + array.bytes() as u64;
    Access { addresses, own_item_of: is_own_item.then(|| array.id().number()), writes }
}

/// The loads of a `function`, in which `own` is the thread's index.
pub(crate) fn reads_of(function: &Function, own: Option<Value>, inputs: Bound) -> Vec<Access> {
    let loads = function.computed().filter_map(|value| match *function.op(value) {
        Op::Load { buffer, item, .. } => Some((buffer.0 as usize, Some(item) == own)),
        _ => None,
    });
    let (mut loads, arrays) = (Vec::from_iter(loads), Vec::from_iter(inputs.buffers()));
    loads.sort_unstable();
    loads.dedup();
    loads.into_iter().map(|(buffer, is_own)| access(arrays[buffer], is_own, false)).collect()
}
