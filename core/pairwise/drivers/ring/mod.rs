//! A call whose targets and sources are spread over ranks.
//!
//! The ranks stand in a ring, and in each round send a block of their sources one place further than before. A
//! rank keeps the reduction's state for each of its targets, and merges into it that of each block, which it
//! works out while the next one arrives. A block travels as `cargo`. With a cutoff it is only the `halo` around
//! the `bounds` of the targets that it goes to.

mod bounds;
mod cargo;
mod halo;

use self::cargo::{Arrived, Cargo};
use self::halo::Halos;
use crate::cluster::{Facts, Ranks, Shares};
use crate::exec::Executor;
use crate::loops::{Block, Pass};
use crate::pairwise::domain::Domain;
use crate::pairwise::op::{Op, unequal_sides};
use crate::primitives::map::Parts;
use crate::primitives::reduce::{Partial, facts};
use crate::storage::Storage;
use crate::view::Node;
use crate::{Device, Result, explain};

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
    ring.go_round(&device, &mut partial, exec)?;
    if partial.is_histogram() { partial.finish_with_all(ranks, &device) } else { partial.finish() }
}

impl<'a> Ring<'a> {
    fn go_round(&self, device: &Device, partial: &mut Partial, exec: Executor) -> Result<()> {
        let Self { call, ranks, sources, .. } = self;
        let mut parts = Parts::new(device.clone(), false);
        let frame = parts.split(&call.arguments[1], &call.kernel.parameters()[1].layout)?;
        let facts = Facts::new().hash("the views that give the sources", parts.digest(&frame)?);
        ranks.compare(&facts)?;
        let (share, mut own) = (sources.shape(ranks.rank), call.clone());
        let arrays: Vec<_> = parts.all.iter().map(|part| &*part.items).collect();
        own.arguments[1] = parts.join(&frame, &share, &arrays);
        let halos = Halos::of(&own, ranks, exec.within(0.0..0.0))?;

        let behind = |places: usize| (ranks.rank + ranks.size - places) % ranks.size;
        let (mut going, mut coming, mut done) = (None::<Cargo>, None::<Cargo>, 0.0);
        let (mut sent_sources, mut sent_bytes) = (0, 0);
        for round in 0..ranks.size {
            let arrived = coming.take().filter(|cargo| cargo.len() > 0);
            let arrived = arrived.map(|cargo| cargo.unpack(&parts.all, device)).transpose()?;
            let (is_last, last_sent) = (round + 1 == ranks.size, going.take());
            if !is_last {
                let (to, from) = ((ranks.rank + round + 1) % ranks.size, behind(round + 1));
                let cargo = match last_sent.filter(|_| halos.is_none()) {
                    Some(whole) => whole.sent_on(to),
                    None => {
                        let needed = halos.as_ref().map(|halos| halos.needed_by(to));
                        Cargo::pack((&parts.all, &share), needed.transpose()?, to)?
                    }
                };
                let len = match halos {
                    Some(_) => ranks.gather_numbers(cargo.len() as u64)?[from] as usize,
                    None => sources.items(from).len(),
                };
                (sent_sources, sent_bytes) =
                    (sent_sources + cargo.len(), sent_bytes + cargo.bytes());
                coming = Some(Cargo::room((&parts.all, &sources.shape(from)), len, from)?);
                going = Some(cargo);
            }

            // An empty block counts a little, so that every round advances the fraction.
            let owner = behind(round);
            let weight =
                (sources.items(owner).len() + 1) as f64 / (sources.all_items() + ranks.size) as f64;
            let end = if is_last { 1.0 } else { done + weight };
            let sent = going.as_ref().map_or(&[][..], |cargo| &cargo.parcels);
            let received = coming.as_mut().map_or(&mut [][..], |cargo| &mut cargo.parcels);
            ranks.exchange(sent, received, |nudge| {
                nudge();
                let (mut call, exec) = (own.clone(), exec.within(done..end));
                if let Some(Arrived { shape, arrays, indices }) = &arrived {
                    call.arguments[1] = parts.join(&frame, shape, &Vec::from_iter(arrays));
                    call.domain = indices.as_ref().map_or(Domain::All, Domain::Sources);
                } else if round > 0 {
                    return exec.finish();
                }
                partial.add(exec.calling(nudge, |exec| self.block(owner, call, exec))?)
            })?;
            done = end;
        }
        let how =
            format_args!("sent {sent_bytes} bytes to other ranks, for {sent_sources} sources");
        explain::schedule(call.kernel.name(), how);
        Ok(())
    }

    /// The state of each of this rank's targets, after a `call` over sources that belong to `owner`.
    fn block(&self, owner: usize, mut call: Op, exec: Executor) -> Result<Storage> {
        let (mine, theirs) = (self.targets.items(self.ranks.rank), self.sources.items(owner));
        call.skip_self &= mine.start.max(theirs.start) < mine.end.min(theirs.end);
        let block = Some(Block {
            firsts: [mine.start, theirs.start],
            all_sources: self.sources.all_items(),
            is_aligned: mine == theirs && matches!(call.domain, Domain::All),
        });
        call.pass(Pass { block, ..self.pass }, exec)
    }
}
