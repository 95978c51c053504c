//! A call whose targets and sources are spread over ranks.
//!
//! The blocks of sources travel round a ring. A rank keeps the reduction's state for each of its
//! targets, and merges into it that of each block, which it works out while the next one arrives.

use std::ops::ControlFlow;

use super::call::{Block, Call, unequal_sides};
use super::columns::Columns;
use super::partial::Partial;
use crate::Result;
use crate::cluster::{Facts, Parcel, Ranks, Shares, refusal};
use crate::ir::passes::FloatMode;
use crate::map::{Part, Parts};
use crate::pace::{self, Progress};
use crate::reduce::Request;
use crate::storage::{Storage, host};
use crate::view::Node;

/// One pass over all ranks' pairs.
struct Ring<'a> {
    call: &'a Call<'a>,
    ranks: &'a Ranks,
    request: &'a Request,
    first_column: usize,
    mode: FloatMode,
    targets: Shares,
    sources: Shares,
}

impl Call<'_> {
    /// Refuses what cannot be spread. With one rank there is nothing to send, so the call is a plain one.
    pub(super) fn prepare_spread(&mut self) -> Result<()> {
        let Some(ranks) = self.ranks else { return Ok(()) };
        if self.tree.is_some() {
            return Err(refusal(
                "`tree`",
                "take the direct sum, or give each rank all the sources",
            ));
        } else if self.lists.is_some() {
            return Err(refusal(
                "lists of sources",
                "each rank holds its targets' lists, so leave it out",
            ));
        }
        let (targets, others) = self.arguments.split_at_mut(1);
        ranks.place(&mut targets[0], others);
        self.ranks = self.ranks.filter(|ranks| ranks.size > 1);
        Ok(())
    }

    /// [`reduce_once`](Self::reduce_once), over the sources of all ranks.
    pub(super) fn reduce_across(
        &self,
        ranks: &Ranks,
        request: &Request,
        first_column: usize,
        progress: Option<Progress>,
    ) -> Result<Storage> {
        let (mode, device) = (self.check()?, Node::device_of(&self.arguments)?);
        let [targets, sources] = [0, 1].map(|side| &self.arguments[side].shape);
        let settings: Vec<_> = request.settings.iter().map(|setting| setting.bits()).collect();
        let mut facts = Facts::of_call(self.kernel, request.reducer.name())
            .hash(
                "the reduction's settings",
                (request.reducer.fingerprint(), settings, request.bins),
            )
            .show("`skip_self`", self.skip_self)
            .show("`exact`", mode == FloatMode::Exact)
            .show("`within` and `periodic`", self.near.settings())
            .shape("the targets", targets)
            .shape(if self.is_whole_array { "the items" } else { "the sources" }, sources);
        // A pair must have the values of its target's rank, and here that is the rank that it is sent from.
        let later = self.arguments.iter().zip(self.kernel.parameters()).skip(2);
        for (node, parameter) in later.filter(|_| self.is_transposed) {
            let mut parts = Parts::new(device.clone(), false);
            let frame = parts.argument(node, &parameter.layout)?;
            let about = format!("`{}`, which `grad_sources` needs to be the same", parameter.name);
            facts = facts.hash(&about, parts.digest(&frame)?);
        }
        ranks.compare(&facts)?;
        let (targets, sources) = (ranks.shares(targets)?, ranks.shares(sources)?);
        if self.skip_self && targets.all_items() != sources.all_items() {
            return Err(unequal_sides(self.kernel, targets.all_items(), sources.all_items()));
        }
        let ring = Ring { call: self, ranks, request, first_column, mode, targets, sources };
        let reducer = request.reducer.for_numbers_under(Some(ring.sources.all_items()));
        let term = Columns::of(self.kernel, &reducer)
            .map_or_else(|| self.kernel.output(), |wide| wide.narrowed);
        let mut partial = Partial::new(self.kernel, reducer, term, mode)?;
        if self.is_whole_array {
            partial.add(ring.block(ranks.rank, self.arguments[1].clone(), progress)?)?;
        } else {
            ring.go_round(Parts::new(device.clone(), false), &mut partial, progress)?;
        }
        if self.is_whole_array || partial.is_histogram() {
            partial.finish_with_all(ranks, &device)
        } else {
            partial.finish()
        }
    }
}

impl<'a> Ring<'a> {
    fn go_round(
        &self,
        mut parts: Parts<'a>,
        partial: &mut Partial,
        mut progress: Option<Progress>,
    ) -> Result<()> {
        let Self { call, ranks, sources, .. } = self;
        let frame = parts.split(&call.arguments[1], &call.kernel.parameters()[1].layout)?;
        ranks.compare(
            &Facts::new().hash("the views that give the sources", parts.digest(&frame)?),
        )?;
        let (next, previous) =
            ((ranks.rank + 1) % ranks.size, (ranks.rank + ranks.size - 1) % ranks.size);
        let packed = |part: &Part| part.items.to_bytes(0..part.items.len(), &part.layout);
        let mut held: Vec<_> = parts.all.iter().map(packed).collect::<Result<_>>()?;
        let (mut owner, mut done) = (ranks.rank, 0.0);
        for round in 0..ranks.size {
            let (shape, mut arrived) = (sources.shape(owner), Vec::new());
            for (part, bytes) in parts.all.iter().zip(&held).filter(|_| round > 0) {
                arrived.push(Storage::from_bytes(
                    part.items.device(),
                    &part.shape(&shape),
                    &part.layout,
                    bytes,
                )?);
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
                received.push(Parcel {
                    rank: previous,
                    bytes: host::zeroed(len * part.layout.bytes())?,
                });
            }
            // An empty block counts a little, so that every round advances the fraction.
            let share =
                (sources.items(owner).len() + 1) as f64 / (sources.all_items() + ranks.size) as f64;
            let end = if round + 1 == ranks.size { 1.0 } else { done + share };
            ranks.exchange(&sent, &mut received, |nudge| {
                let mut report = pace::within(&mut progress, done..end);
                let nudging = move |fraction| {
                    nudge();
                    report.as_mut().map_or(ControlFlow::Continue(()), |report| report(fraction))
                };
                nudge();
                partial.add(self.block(
                    owner,
                    parts.join(&frame, &shape, &arrays),
                    Some(Box::new(nudging)),
                )?)
            })?;
            held = received.into_iter().map(|parcel| parcel.bytes).collect();
            (owner, done) = (coming, end);
        }
        Ok(())
    }

    /// The state of each of this rank's targets, over the `sources` that belong to `owner`.
    fn block(&self, owner: usize, sources: Node, progress: Option<Progress>) -> Result<Storage> {
        let (mine, theirs) = (self.targets.items(self.ranks.rank), self.sources.items(owner));
        let mut call = self.call.again(None);
        (call.arguments[1], call.ranks, call.mode) = (sources, None, self.mode);
        call.skip_self &= mine.start.max(theirs.start) < mine.end.min(theirs.end);
        call.block = Some(Block {
            firsts: [mine.start, theirs.start],
            all_sources: self.sources.all_items(),
            is_aligned: mine == theirs,
        });
        call.reduce_once(self.request, self.first_column, progress)
    }
}
