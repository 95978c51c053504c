//! Sums over the targets for each source.

use super::Call;
use crate::exec::Executor;
use crate::pairwise::domain::Domain;
use crate::reduce::Reducer;
use crate::storage::Storage;
use crate::view::Node;
use crate::{Error, ErrorKind, Result};

impl<'a> Call<'a> {
    /// The kernel takes a source first. Also gives the sources that the sums belong to.
    pub(in crate::pairwise) fn sum_transposed(self, exec: Executor) -> Result<(Storage, Node<'a>)> {
        let (op, device) = (&self.op, Node::device_of(&self.op.arguments)?);
        let turned = op.lists().map(|lists| lists.transposed(&device, op));
        let (turned, mut sources) = (turned.transpose()?, op.arguments[1].clone());
        let mut call: Call = self;
        let op = &mut call.op;
        op.arguments.swap(0, 1);
        op.is_transposed = true;
        if let Some(turned) = &turned {
            sources = turned.sources.clone();
            op.skip_self &= turned.leaves_skipping;
            let (lists, targets) = turned.over(op.arguments[1].clone());
            (op.domain, op.arguments[0], op.arguments[1]) =
                (Domain::Lists(lists), sources.clone(), targets);
        }
        let has_tree = call.tree.is_some();
        let sums = call.run(&Reducer::Sum.into(), exec).map_err(|error| match error.kind() {
            ErrorKind::Unsupported if has_tree => Error::new(
                error.kind(),
                format!("for `grad_sources` the sides change places, so its targets are your sources: {error}"),
            ),
            _ => error,
        });
        Ok((sums?, sources))
    }
}
