//! Copies an array by a kernel, which can change how its scalars lie.

use std::slice;

use super::{Op, apply_into};
use crate::element::Layout;
use crate::exec::{Executor, Options};
use crate::ir::passes::FloatMode;
use crate::memo::memo;
use crate::storage::Storage;
use crate::trace::{Kernel, Parameter};
use crate::view::kernel_builder::KernelBuilder;
use crate::view::{Held, Kind, Node, Operand};
use crate::{Device, Result};

/// A new array of the same items, which have this `layout`.
pub(crate) fn duplicate(array: &Storage, layout: &Layout) -> Result<Storage> {
    if array.is_interleaved() { copied(array, layout) } else { array.try_clone(layout) }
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

/// Writes the items of a view, which have this `layout`, over those of an array or of a box of one.
pub(crate) fn assign<'a>(into: Operand<'a>, items: Node<'a>, layout: &Layout) -> Result<()> {
    replacing(into, items, layout)?.update(Options::default())
}

/// The call that does that.
pub(crate) fn replacing<'a>(into: Operand<'a>, items: Node<'a>, layout: &Layout) -> Result<Op<'a>> {
    Ok(Op { kernel: replacement(layout)?, first: into, later: vec![items], mode: FloatMode::Fast })
}

/// `(old, new) -> new`, for an update.
pub(super) fn replacement(layout: &Layout) -> Result<Kernel> {
    let kernel = memo(layout.clone(), |layout| {
        let mut derived = KernelBuilder::default();
        let [_, new] =
            ["self", "items"].map(|name| derived.take(&Parameter::of_layout(name, layout.clone())));
        derived.finish("assign", layout.clone(), new.scalars, Vec::new())
    })?;
    Ok(*kernel)
}

/// The items of a view, which have this `layout`, as an array: the view's own, if it is nothing more.
pub(crate) fn held<'a>(view: Node<'a>, layout: &Layout, exec: Executor) -> Result<Held<'a>> {
    match view.kind {
        Kind::Array(array) => Ok(Held::Borrowed(array)),
        _ => to_array(view, layout, exec).map(Held::Owned),
    }
}

/// The same as a new array.
pub(crate) fn to_array(view: Node, layout: &Layout, exec: Executor) -> Result<Storage> {
    storing(view, layout)?.apply(exec)
}

/// The call that does that.
pub(crate) fn storing<'a>(view: Node<'a>, layout: &Layout) -> Result<Op<'a>> {
    if matches!(view.kind, Kind::Map { .. } | Kind::Invalid(_)) {
        return Op::of_view(view);
    }
    let (kernel, mode) = (identity(layout)?, FloatMode::Fast);
    Ok(Op { kernel, first: view.into(), later: Vec::new(), mode })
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
