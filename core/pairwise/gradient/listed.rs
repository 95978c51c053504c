//! A call works out only the sources that its lists gather, and so must its rule, since the others might trap.

use crate::Result;
use crate::adjoint::can_fail;
use crate::ir::Scalar;
use crate::pairwise::domain::read;
use crate::pairwise::drivers::Call;
use crate::storage::{Storage, host};
use crate::view::{Kind, Node};

impl Call<'_> {
    /// Runs a `rule` on the same call, in which a source that is listed stands in for each that is not.
    /// Those get an adjoint of zero. With no pair at all there is nothing to pass on.
    pub(super) fn with_listed_sources(self, rule: impl FnOnce(Call) -> Result<()>) -> Result<()> {
        let (op, items) = (&self.op, &self.op.arguments[1]);
        let (Some(lists), Kind::Gather { values, indices, index, at }) = (op.lists(), &items.kind)
        else {
            return rule(self);
        };
        let Some((ids, scalar)) = &lists.source_ids else { return rule(self) };
        if !can_fail(values)? {
            return rule(self);
        }
        let (ids, mut is_listed) = (read(ids, *scalar)?, host::zeroed::<u8>(values.len())?);
        for (target, list) in lists.csr.lists_from(0) {
            for &id in ids[list].iter().filter(|&&id| !(op.skip_self && id == target as u64)) {
                is_listed.get_mut(id as usize).into_iter().for_each(|flag| *flag = 1);
            }
        }
        let Some(first) = is_listed.iter().position(|&flag| flag != 0) else { return Ok(()) };
        let device = Node::device_of(&op.arguments)?;
        let mut places = Storage::allocate(&device, &values.shape, size_of::<u64>())?;
        places.store(|k| if is_listed[k] != 0 { k } else { first } as u64)?;

        let mut call: Call = self.clone();
        let listed = (**values).clone().gather(Node::array(&places), Scalar::U64, at);
        call.op.arguments[1] = listed.gather((**indices).clone(), *index, at);
        rule(call)
    }
}
