//! Calls that take several plain ones: by a `tree`, as `matrix` products, round a `ring` of ranks, with the sides
//! `transposed`, or compiled for the length of their `rows`.

mod matrix;
mod ring;
mod rows;
mod transposed;
mod transposed_lists;
pub(crate) mod tree;

use std::hash::{DefaultHasher, Hash};

pub(super) use self::rows::LONGEST_ROW;
use super::op::Op;
use crate::cluster::refusal;
use crate::exec::Executor;
use crate::graph::{self, Rebind};
use crate::hook::Hook;
use crate::loops::columns;
use crate::reduce::{Reducer, Request};
use crate::storage::Storage;
use crate::view::Node;
use crate::{Error, ErrorKind, Result};

/// All that a builder was told of its pairs.
#[derive(Clone)]
pub(crate) struct Call<'a> {
    pub(crate) op: Op<'a>,
    pub(crate) tree: Option<tree::Settings>,
    /// Whether gradients are those of `log_sum_exp`.
    pub(crate) is_through_logarithm: bool,
}

impl graph::Call for Call<'static> {
    type With<'a> = Call<'a>;

    fn hash_settings(call: &Call, hasher: &mut DefaultHasher) {
        let Call { op, tree, is_through_logarithm } = call;
        let lists =
            op.lists().map(|lists| (lists.csr.target_offsets(), lists.csr.source_offsets()));
        (op.kernel, op.mode, op.skip_self, is_through_logarithm, lists).hash(hasher);
        format!("{:?}", (&op.near, tree.map(|tree| tree.tolerance))).hash(hasher);
    }

    fn rebound<'b>(
        &Call { ref op, tree, is_through_logarithm }: &Call,
        rebind: Rebind<'_, 'b>,
    ) -> Call<'b> {
        Call { op: op.with(|node| Node::rebound(node, rebind)), tree, is_through_logarithm }
    }
}

impl Call<'_> {
    pub(crate) fn cuda_source(&self, request: &Request) -> Result<String> {
        match self.tree {
            Some(tree) => tree.cuda_source(&self.op, request),
            None => self.clone().with_fixed_rows(None, Executor::QUIET, |call| {
                matrix::cuda_source(&call.op, request)?
                    .map_or_else(|| call.op.cuda_source(request), Ok)
            }),
        }
    }

    pub(crate) fn run(mut self, request: &Request, exec: Executor) -> Result<Storage> {
        self.prepare_spread(exec)?;
        if self.is_through_logarithm && request.reducer != Reducer::LogSumExp {
            let message =
                "`through_log_sum_exp` is for gradients; for the values, call `log_sum_exp`";
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        match (self.tree, exec.ranks.filter(|ranks| ranks.size > 1)) {
            (Some(tree), _) => self.sum_by(tree, request, exec).map(|(output, _)| output),
            (None, None) => {
                self.with_fixed_rows(None, exec, |call| matrix::run(&call, request, exec))
            }
            (None, Some(ranks)) => {
                columns::in_passes(self.op.kernel, request, exec, |pass, exec| {
                    ring::pass(&self.op, ranks, pass, exec)
                })
            }
        }
    }

    /// The sum by a `tree`, and what it did on this rank. It follows [`prepare_spread`](Self::prepare_spread).
    pub(crate) fn sum_by(
        &self,
        tree: tree::Settings,
        request: &Request,
        exec: Executor,
    ) -> Result<(Storage, Hook<tree::Report>)> {
        let sum = |op: &Op| tree.sum(op, request, exec.alone());
        match exec.ranks.filter(|ranks| ranks.size > 1) {
            Some(ranks) => {
                ring::with_all_sources(&self.op, ranks, (request, tree.tolerance), exec, sum)
            }
            None => sum(&self.op),
        }
    }

    /// Refuses what cannot be spread.
    pub(crate) fn prepare_spread(&mut self, exec: Executor) -> Result<()> {
        let Some(ranks) = exec.ranks else { return Ok(()) };
        if self.op.lists().is_some() {
            let remedy = "each rank holds its targets' lists, so leave it out";
            return Err(refusal("lists of sources", remedy));
        }
        let (targets, others) = self.op.arguments.split_at_mut(1);
        ranks.place(&mut targets[0], others);
        self.op.is_share = ranks.size > 1;
        Ok(())
    }
}
