//! Running sums, and the filter that counts with them.
//!
//! Both back ends cut the items into *segments*, by their number alone. One pass adds up each segment,
//! and a second scans it from the total of those before. So the bits repeat.

mod cpu;
mod gpu;

use std::panic::Location;

use super::map::{held, identity, mapped};
use crate::element::Layout;
use crate::exec::Executor;
use crate::ir::Scalar;
use crate::reduce::require_summable;
use crate::storage::Storage;
use crate::view::{Inputs, Node};
use crate::{Error, ErrorKind, Result};

/// The inclusive scan of `items`, which have this `layout`.
pub(crate) fn cumulative_sum(items: Node, layout: &Layout, exec: Executor) -> Result<Storage> {
    require_summable("cumulative_sum", "these items", layout)?;
    let terms = held(items, layout, exec.within(0.0..0.5))?;
    let mut sums = Storage::allocate(terms.device(), terms.shape(), layout.bytes())?;
    if terms.device().is_gpu() {
        gpu::cumulative_sum(&terms, &sums, layout)?;
    } else {
        cpu::cumulative_sum(&terms, &mut sums, layout);
    }
    exec.finish().map(|()| sums)
}

/// The rising places at which a `mask` holds, in the type `index`: `u32` or `u64`.
pub(crate) fn indices(mask: &Storage, index: Scalar) -> Result<Storage> {
    if mask.device().is_gpu() { gpu::indices(mask, index) } else { cpu::indices(mask, index) }
}

/// Those of `items` for which `mask` holds. The user asked for them `at` that place. `store` makes an
/// array of a view.
pub(crate) fn filter(
    (items, layout): (Node, &Layout),
    mask: Node,
    at: &'static Location<'static>,
    exec: Executor,
    store: impl FnOnce(Node, Executor) -> Result<Storage>,
) -> Result<Storage> {
    let (items, mask) = (items.checked()?, mask.checked()?);
    if mask.shape != items.shape {
        let message = format!(
            "the mask of `filter` must have the items' shape, {:?}, not {:?}",
            items.shape, mask.shape
        );
        return Err(Error::new(ErrorKind::Shape, message));
    }
    let device = Node::device_of([&items, &mask])?;
    let mask = held(mask.or_on(&device), &Layout::Scalar(Scalar::Bool), exec.within(0.0..0.5))?;
    Inputs::new(device)
        .check_device(mask.device())
        .map_err(|error| Error::new(error.kind(), format!("the mask of `filter`: {error}")))?;
    let index = if u32::try_from(mask.len()).is_ok() { Scalar::U32 } else { Scalar::U64 };
    let kept = indices(&mask, index)?;
    let kept = items.gather(Node::array(&kept), index, at);
    store(mapped(identity(layout)?.named("filter"), kept, Vec::new()), exec.within(0.5..1.0))
        .map_err(|error| match error.kind() {
            ErrorKind::Trap => Error::new(
                ErrorKind::Trap,
                format!("{error} (counting only the items that are kept)"),
            ),
            _ => error,
        })
}
