//! A reduction of all the items of a view: a loop over pairs with one target, whose sources they are.

mod partial;

pub(crate) use self::partial::{Partial, facts};
use crate::element::Layout;
use crate::exec::Executor;
use crate::ir::TrapSite;
use crate::ir::passes::FloatMode;
use crate::loops::dense::Dense;
use crate::loops::small::Small;
use crate::loops::stages::Trap;
use crate::loops::{Block, Job, Pass, Signature, Skeleton, columns};
use crate::reduce::{Reducer, Request};
use crate::storage::Storage;
use crate::trace::Kernel;
use crate::view::{Inputs, Node, ViewSignature};
use crate::{Result, derivative};

pub(crate) struct Op<'a> {
    /// It takes `()` and an item, and gives the item.
    pub(crate) kernel: Kernel,
    pub(crate) items: Node<'a>,
    pub(crate) mode: FloatMode,
}

/// The sum of `items` that have a `layout` but no type, as the parts of a gradient do.
pub(crate) fn sum_of(
    items: Node,
    layout: &Layout,
    mode: FloatMode,
    exec: Executor,
) -> Result<Storage> {
    reduced(items, layout, mode, Reducer::Sum, exec)
}

/// The same for any reduction.
pub(crate) fn reduced(
    items: Node,
    layout: &Layout,
    mode: FloatMode,
    reducer: Reducer,
    exec: Executor,
) -> Result<Storage> {
    let (parts, all) = (vec![Layout::NOTHING, layout.clone()], (0..layout.width()).map(Some));
    let kernel = derivative::picking(parts, layout.clone(), all.collect())?;
    Op { kernel, items, mode }.run(&reducer.into(), exec)
}

impl<'a> Op<'a> {
    /// If the call is spread, each rank gets the result for the items of all.
    pub(crate) fn run(mut self, request: &Request, exec: Executor) -> Result<Storage> {
        exec.ranks.into_iter().for_each(|ranks| ranks.place(&mut self.items, &[]));
        columns::in_passes(self.kernel, request, exec, |pass, exec| {
            let Some(ranks) = exec.ranks.filter(|ranks| ranks.size > 1) else {
                return self.pass(pass, exec);
            };
            let (inputs, views) = self.bind()?;
            let mode = ViewSignature::mode_of_call(&views, self.mode);
            let facts = facts(self.kernel, request, mode).shape("the items", &self.items.shape);
            ranks.compare(&facts)?;
            let shares = ranks.shares(&self.items.shape)?;
            let (firsts, all_sources) = ([0, shares.items(ranks.rank).start], shares.all_items());
            let mut partial = Partial::new(self.kernel, (pass, all_sources), mode)?;
            let block = Some(Block { firsts, all_sources, is_aligned: false });
            partial.add(self.pass(Pass { block, ..pass }, exec)?)?;
            partial.finish_with_all(ranks, inputs.device())
        })
    }

    fn bind(&self) -> Result<(Inputs<'a>, Vec<ViewSignature>)> {
        let mut inputs = Inputs::new(Node::device_of([&self.items])?);
        let views =
            Node::bind_arguments(self.kernel, [&Node::nothing(&[]), &self.items], &mut inputs)?;
        Ok((inputs, views))
    }

    fn job(&self, pass: Pass, is_for_cuda: bool) -> Result<Job<'a>> {
        let ((mut inputs, views), len) = (self.bind()?, self.items.len());
        let dense = Signature::dense(self.kernel, self.mode, views, (pass, Some(len)), &mut inputs);
        let is_for_cuda = is_for_cuda || dense.is_for_cuda;
        Job::new(Signature { is_whole_array: true, is_for_cuda, ..dense }, inputs, [1, len])
    }

    fn pass(&self, pass: Pass, exec: Executor) -> Result<Storage> {
        let (job, first) =
            (self.job(pass, false)?, pass.block.map_or(0, |block| block.firsts[1] as u64));
        job.note(|| self.job(pass, true).and_then(|job| skeleton(&job).source(&job)))?;
        let sites = &job.compiled.stages.traps;
        let on_trap = &|Trap { source, site, .. }| {
            TrapSite::error_of(sites, site, "a reduction", format_args!("item {}", first + source))
        };
        let job = Job { on_trap, ..job };
        job.run(skeleton(&job), (&[], pass.request.bins), exec)
    }
}

fn skeleton(job: &Job) -> &'static dyn Skeleton {
    if Small::suits(job) { &Small } else { &Dense }
}
