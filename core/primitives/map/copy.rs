//! Copies an array by a kernel, which can change how its scalars lie.

use std::slice;

use super::apply_into;
use crate::element::Layout;
use crate::ir::passes::FloatMode;
use crate::memo::memo;
use crate::storage::Storage;
use crate::trace::{Kernel, Parameter};
use crate::view::Node;
use crate::view::kernel_builder::KernelBuilder;
use crate::{Array, Device, Element, Result};

impl<T: Element> Array<T> {
    /// A copy on the same device.
    pub fn try_clone(&self) -> Result<Self> {
        let copy = if self.storage().is_interleaved() { copied } else { Storage::try_clone };
        copy(self.storage(), &T::__layout()).map(Self::from_storage)
    }
}

/// Copies the items, which have this `layout`, into an array of as many.
pub(crate) fn copy(from: &Storage, into: &mut Storage, layout: &Layout) -> Result<()> {
    apply_into(identity(layout)?, FloatMode::Exact, &[Node::array(from)], into)
}

/// The items of any view, which have this `layout`, as an array on `device`.
pub(super) fn stored_as(view: &Node, layout: &Layout, device: &Device) -> Result<Storage> {
    let mut own = Storage::allocate(device, &view.shape, layout.bytes())?;
    apply_into(identity(layout)?, FloatMode::Fast, slice::from_ref(view), &mut own).map(|()| own)
}

/// A copy that lies as the library's own arrays do.
pub(crate) fn copied(from: &Storage, layout: &Layout) -> Result<Storage> {
    let mut own = Storage::allocate(from.device(), from.shape(), layout.bytes())?;
    copy(from, &mut own, layout).map(|()| own)
}

/// `(item) -> item`, to make an array of a view.
pub(crate) fn identity(layout: &Layout) -> Result<Kernel> {
    let kernel = memo(layout.clone(), |layout| {
        let mut derived = KernelBuilder::default();
        let scalars = derived.take(&Parameter::of_layout("item", layout.clone())).scalars;
        derived.finish("copy", layout.clone(), scalars, Vec::new())
    })?;
    Ok(*kernel)
}
