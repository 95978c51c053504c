//! Sums over the targets for each source.

use crate::pairwise::Call;
use crate::reduce::Reducer;
use crate::storage::Storage;
use crate::view::Node;
use crate::{Error, ErrorKind, Result};

impl<'a> Call<'a> {
    /// The kernel takes a source first. Also gives the sources that the sums belong to.
    pub(super) fn sum_transposed(mut self) -> Result<(Storage, Node<'a>)> {
        let device = Node::device_of(&self.arguments)?;
        let turned = self.lists.take().map(|lists| {
            lists.transposed(&device, self.kernel, &self.arguments[1], self.skip_self)
        });
        let (turned, mut sources) = (turned.transpose()?, self.arguments[1].clone());
        let mut call: Call = self;
        call.arguments.swap(0, 1);
        call.is_transposed = true;
        if let Some(turned) = &turned {
            sources = turned.sources.clone();
            call.skip_self &= turned.leaves_skipping();
            let (lists, targets) = turned.over(call.arguments[1].clone());
            (call.lists, call.arguments[0], call.arguments[1]) =
                (Some(lists), sources.clone(), targets);
        }
        let has_tree = call.tree.is_some();
        let sums = call.reduce(Reducer::Sum).map_err(|error| match error.kind() {
            ErrorKind::Unsupported if has_tree => Error::new(
                error.kind(),
                format!("for `grad_sources` the sides change places, so its targets are your sources: {error}"),
            ),
            _ => error,
        });
        Ok((sums?, sources))
    }
}
