//! A call whose targets and sources are spread over ranks.
//!
//! The ranks stand in a ring, and in each round send a block of their sources one place further than before. A
//! rank keeps the reduction's state for each of its targets, and merges into it that of each block, which it
//! works out while the next one arrives. A block travels as `cargo`. With a cutoff it is only the `halo` around
//! the `bounds` of the targets that it goes to. A tree needs all sources at once, so a rank must `gather` them.

mod bounds;
mod cargo;
mod gather;
mod halo;

use self::cargo::{Cargo, Sources};
pub(super) use self::gather::with_all_sources;
use self::halo::Halos;
use crate::cluster::{Facts, Ranks, Shares};
use crate::exec::Executor;
use crate::loops::{Block, Pass};
use crate::pairwise::domain::Domain;
use crate::pairwise::op::{Op, unequal_sides};
use crate::primitives::map::{Frame, Parts};
use crate::primitives::reduce::{Partial, facts};
use crate::reduce::Request;
use crate::storage::Storage;
use crate::view::{Held, Node};
use crate::{Device, Result, explain};

/// A call that all ranks have agreed on.
struct Ring<'a> {
    call: Op<'a>,
    ranks: &'a Ranks,
    device: Device,
    targets: Shares,
    sources: Shares,
    /// This rank's sources, and how their view is made of them.
    parts: Parts<'a>,
    frame: Frame<'a>,
}

/// One pass of `op` over the sources of all ranks.
pub(super) fn pass(op: &Op, ranks: &Ranks, pass: Pass, exec: Executor) -> Result<Storage> {
    let ring = Ring::new(op, ranks, pass.request, None)?;
    let (own, all_sources) = (ring.own(), ring.sources.all_items());
    let mut partial = Partial::new(op.kernel, (pass, all_sources), ring.call.mode)?;
    let halos = Halos::of(&ring.call_over(&own), ranks, exec.within(0.0..0.0))?;
    ring.go_round(halos.as_ref(), exec, |owner, sources, exec| {
        let (mine, theirs) = (ring.targets.items(ranks.rank), ring.sources.items(owner));
        let mut call = ring.call_over(sources);
        call.skip_self &= mine.start.max(theirs.start) < mine.end.min(theirs.end);
        let is_aligned = mine == theirs && sources.indices.is_none();
        let block = Some(Block { firsts: [mine.start, theirs.start], all_sources, is_aligned });
        partial.add(call.pass(Pass { block, ..pass }, exec)?)
    })?;
    match partial.is_histogram() {
        true => partial.finish_with_all(ranks, &ring.device),
        false => partial.finish(),
    }
}

impl<'a> Ring<'a> {
    /// Every rank must call it. The `tolerance` is that of a tree, if the call has one.
    fn new(
        op: &Op<'a>,
        ranks: &'a Ranks,
        request: &Request,
        tolerance: Option<f64>,
    ) -> Result<Self> {
        let (mode, device) = (op.check()?, Node::device_of(&op.arguments)?);
        let [targets, sources] = [0, 1].map(|side| &op.arguments[side].shape);
        let mut facts = facts(op.kernel, request, mode)
            .show("`skip_self`", op.skip_self)
            .show("`within` and `periodic`", op.near.settings())
            .show("`tree`", tolerance)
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
        let mut parts = Parts::new(device.clone(), false);
        let frame = parts.split(&op.arguments[1], &op.kernel.parameters()[1].layout)?;
        let facts = Facts::new().hash("the views that give the sources", parts.digest(&frame)?);
        ranks.compare(&facts)?;
        Ok(Self { call: Op { mode, ..op.clone() }, ranks, device, targets, sources, parts, frame })
    }

    /// This rank's share of the sources.
    fn own(&self) -> Sources<'_> {
        let arrays = self.parts.all.iter().map(|part| Held::Borrowed(&part.items)).collect();
        Sources { shape: self.sources.shape(self.ranks.rank), arrays, indices: None }
    }

    /// The call of this rank's targets over some `sources`.
    fn call_over<'b>(&'b self, sources: &'b Sources) -> Op<'b> {
        let arrays: Vec<&Storage> = sources.arrays.iter().map(|array| &**array).collect();
        let domain = sources.indices.as_ref().map_or(Domain::All, Domain::Sources);
        let mut call = Op { domain, ..self.call.clone() };
        call.arguments[1] = self.parts.join(&self.frame, &sources.shape, &arrays);
        call
    }

    /// Every rank must call it. `visit` gets each block with its owner: first this rank's own, and then all others
    /// that are not empty.
    fn go_round(
        &self,
        halos: Option<&Halos>,
        exec: Executor,
        mut visit: impl FnMut(usize, &Sources, Executor) -> Result<()>,
    ) -> Result<()> {
        let Self { call, ranks, device, sources, parts, .. } = self;
        let share = sources.shape(ranks.rank);
        let behind = |places: usize| (ranks.rank + ranks.size - places) % ranks.size;
        let (mut going, mut coming, mut done) = (None::<Cargo>, None::<Cargo>, 0.0);
        let (mut sent_sources, mut sent_bytes) = (0, 0);
        for round in 0..ranks.size {
            let arrived = coming.take().filter(|cargo| cargo.len() > 0);
            let arrived = arrived.map(|cargo| cargo.unpack(&parts.all, device)).transpose()?;
            let block = if round == 0 { Some(self.own()) } else { arrived };
            let (is_last, last_sent) = (round + 1 == ranks.size, going.take());
            if !is_last {
                let (to, from) = ((ranks.rank + round + 1) % ranks.size, behind(round + 1));
                let cargo = match last_sent.filter(|_| halos.is_none()) {
                    Some(whole) => whole.sent_on(to),
                    None => {
                        let needed = halos.map(|halos| halos.needed_by(to));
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
                let exec = exec.within(done..end);
                let Some(block) = &block else { return exec.finish() };
                exec.calling(nudge, |exec| visit(owner, block, exec))
            })?;
            done = end;
        }
        let how =
            format_args!("sent {sent_bytes} bytes to other ranks, for {sent_sources} sources");
        explain::schedule(call.kernel.name(), how);
        Ok(())
    }
}
