//! The reductions of a pairwise call, other than its sum.

use super::Pairwise;
use crate::reduce::{Request, reductions};
use crate::{Array, Result};

impl<Target, Source, Output> Pairwise<'_, Target, Source, Output> {
    pub(super) fn reduce_by<R>(self, request: Result<Request>) -> Result<Array<R>> {
        self.call.reduce_with(request, self.options).map(Array::from_storage)
    }
}

reductions!(Pairwise['a, Target, Source]);
