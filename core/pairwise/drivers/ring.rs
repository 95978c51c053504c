//! A call whose targets and sources are spread over ranks.
//!
//! The blocks of sources travel round a ring. A rank keeps the reduction's state for each of its
//! targets, and merges into it that of each block, which it works out while the next one arrives.

use crate::Result;
use crate::cluster::{Facts, Parcel, Ranks, Shares};
use crate::exec::Executor;
use crate::loops::{Block, Pass};
use crate::pairwise::op::{Op, unequal_sides};
use crate::primitives::map::{Part, Parts};
use crate::primitives::reduce::{Partial, facts};
use crate::storage::{Storage, host};
use crate::view::Node;

struct Ring<'a> {
    call: Op<'a>,
    ranks: &'a Ranks,
    pass: Pass<'a>,
    targets: Shares,
    sources: Shares,
}

/// One pass of `op` over the sources of all ranks.
pub(super) fn pass(op: &Op, ranks: &Ranks, pass: Pass, exec: Executor) -> Result<Storage> {
    let (mode, device) = (op.check()?, Node::device_of(&op.arguments)?);
    let [targets, sources] = [0, 1].map(|side| &op.arguments[side].shape);
    let mut facts = facts(op.kernel, pass.request, mode)
        .show("`skip_self`", op.skip_self)
        .show("`within` and `periodic`", op.near.settings())
        .shape("the targets", targets)
        .shape("the sources", sources);
    // A pair must have the values of its target's rank, and here that is the rank that it is sent from.
    let later = op.arguments.iter().zip(op.kernel.parameters()).skip(2);
    for (node, parameter) in later.filter(|_| op.is_transposed) {
        let mut parts = Parts::new(device.clone(), false);
        let frame = parts.argument(node, &parameter.layout)?;
        let about = format!("`{}`, which `grad_sources` needs to be the same", parameter.name);
        facts = facts.hash(&about, parts.digest(&frame)?);
    }
    ranks.compare(&facts)?;
    let (targets, sources) = (ranks.shares(targets)?, ranks.shares(sources)?);
    if op.skip_self && targets.all_items() != sources.all_items() {
        return Err(unequal_sides(op.kernel, targets.all_items(), sources.all_items()));
    }
    let mut partial = Partial::new(op.kernel, (pass, sources.all_items()), mode)?;
    let ring = Ring { call: Op { mode, ..op.clone() }, ranks, pass, targets, sources };
    ring.go_round(Parts::new(device.clone(), false), &mut partial, exec)?;
    if partial.is_histogram() { partial.finish_with_all(ranks, &device) } else { partial.finish() }
}

impl<'a> Ring<'a> {
    fn go_round(&self, mut parts: Parts<'a>, partial: &mut Partial, exec: Executor) -> Result<()> {
        let Self { call, ranks, sources, .. } = self;
        let frame = parts.split(&call.arguments[1], &call.kernel.parameters()[1].layout)?;
        let facts = Facts::new().hash("the views that give the sources", parts.digest(&frame)?);
        ranks.compare(&facts)?;
        let (next, previous) =
            ((ranks.rank + 1) % ranks.size, (ranks.rank + ranks.size - 1) % ranks.size);
        let packed = |part: &Part| part.items.to_bytes(0..part.items.len(), &part.layout);
        let mut held: Vec<_> = parts.all.iter().map(packed).collect::<Result<_>>()?;
        let (mut owner, mut done) = (ranks.rank, 0.0);
        for round in 0..ranks.size {
            let (shape, mut arrived) = (sources.shape(owner), Vec::new());
            for (part, bytes) in parts.all.iter().zip(&held).filter(|_| round > 0) {
                let (device, shape) = (part.items.device(), part.shape(&shape));
                arrived.push(Storage::from_bytes(device, &shape, &part.layout, bytes)?);
            }
            let arrays: Vec<&Storage> = match round {
                0 => parts.all.iter().map(|part| &*part.items).collect(),
                _ => arrived.iter().collect(),
            };

            let (coming, mut sent, mut received) =
                ((owner + ranks.size - 1) % ranks.size, Vec::new(), Vec::new());
            for (part, bytes) in parts.all.iter().zip(held).filter(|_| round + 1 < ranks.size) {
                let len: usize = part.shape(&sources.shape(coming)).iter().product();
                sent.push(Parcel { rank: next, bytes });
                let bytes = host::zeroed(len * part.layout.bytes())?;
                received.push(Parcel { rank: previous, bytes });
            }
            // An empty block counts a little, so that every round advances the fraction.
            let share =
                (sources.items(owner).len() + 1) as f64 / (sources.all_items() + ranks.size) as f64;
            let end = if round + 1 == ranks.size { 1.0 } else { done + share };
            ranks.exchange(&sent, &mut received, |nudge| {
                nudge();
                let sources = parts.join(&frame, &shape, &arrays);
                let block = |exec: Executor| self.block(owner, sources, exec);
                partial.add(exec.within(done..end).calling(nudge, block)?)
            })?;
            held = received.into_iter().map(|parcel| parcel.bytes).collect();
            (owner, done) = (coming, end);
        }
        Ok(())
    }

    /// The state of each of this rank's targets, over the `sources` that belong to `owner`.
    fn block(&self, owner: usize, sources: Node, exec: Executor) -> Result<Storage> {
        let (mine, theirs) = (self.targets.items(self.ranks.rank), self.sources.items(owner));
        let mut call = self.call.clone();
        call.arguments[1] = sources;
        call.skip_self &= mine.start.max(theirs.start) < mine.end.min(theirs.end);
        let block = Some(Block {
            firsts: [mine.start, theirs.start],
            all_sources: self.sources.all_items(),
            is_aligned: mine == theirs,
        });
        call.pass(Pass { block, ..self.pass }, exec)
    }
}
