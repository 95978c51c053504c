//! The reductions of a pairwise call, other than its sum.

use super::Pairwise;
use super::drivers::Call;
use crate::reduce::{Request, reductions};
use crate::{Array, Result};

impl<Target, Source, Output> Pairwise<'_, Target, Source, Output> {
    pub(super) fn reduce_by<R>(self, request: Result<Request>) -> Result<Array<R>> {
        let method = request.clone().ok();
        let results = self
            .options
            .run::<Call, _>(method, self.call, move |call, exec| call.run(&request.clone()?, exec));
        results.map(Array::from_storage)
    }
}

reductions!(Pairwise['a, Target, Source]);
