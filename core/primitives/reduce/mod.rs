//! A reduction of all the items of a view: a pairwise call with one target, whose sources they are.

use super::Call;
use crate::element::Layout;
use crate::trace::Kernel;
use crate::view::Node;
use crate::{Result, derivative};

impl<'a> Call<'a> {
    /// `kernel` takes `()` and an item, and gives the item.
    pub(crate) fn whole(kernel: Kernel, items: Node<'a>) -> Self {
        Self { is_whole_array: true, ..Self::new(kernel, vec![Node::nothing(&[]), items], None) }
    }

    /// The same for the parts of a gradient, which have a `layout` but no type.
    pub(crate) fn of_gradient(items: Node<'a>, layout: &Layout) -> Result<Self> {
        let (parts, all) = (vec![Layout::NOTHING, layout.clone()], (0..layout.width()).map(Some));
        Ok(Self::whole(derivative::picking(parts, layout.clone(), all.collect())?, items))
    }
}
