//! Launches `templates/integrand/card.cu`, a level or a round at a time.

use std::ops::Range;
use std::sync::Arc;

use super::plan::{BLOCK, List, SCRATCH, Shape};
use super::{Batch, Run};
use crate::Result;
use crate::cuda::{Launch, Memory, Module, trap_in};
use crate::pace::Pacer;

/// The most integrals whose levels share launches.
const GROUP: usize = 256;

/// The regions that a block sums or splits.
const REGIONS_IN_PART: u64 = 1024;

/// The instructions of a thread that make a part of a level worth its block.
const WORTH_A_BLOCK: f64 = 1024.0;

/// The module's kernels, in order. Levels have the first three, and only an audit has the last two.
#[derive(Clone, Copy)]
enum Step {
    Begin,
    Sum,
    Judge,
    Evaluate,
    Survey,
    Split,
    Audit,
    Reopen,
}

/// As in the template.
#[derive(Clone, Copy)]
struct Report {
    trap: Option<u32>,
    count: u64,
    allowed: u64,
}

/// The memory of some integrals, and the parameter of their launches.
struct Card {
    module: Arc<Module>,
    indices: Memory,
    reports: Memory,
    _scratch: Vec<Memory>,
    /// The first two are a launch's range, and the next change with the level or the round.
    words: Vec<u64>,
}

impl Card {
    fn launch(&self, step: Step, blocks: u64) -> Result<()> {
        let threads = if matches!(step, Step::Begin | Step::Reopen) { 1 } else { BLOCK };
        let launch = Launch { blocks: blocks as u32, threads, shared_bytes: 0 };
        self.reports.gpu().launch(&self.module, step as usize, launch, &self.words)
    }

    fn begin(&self, indices: &[u64]) -> Result<Vec<Report>> {
        self.indices.gpu().write(&self.indices, 0, bytemuck::cast_slice(indices))?;
        self.launch(Step::Begin, indices.len() as u64)?;
        self.read(indices.len())
    }

    fn read(&self, len: usize) -> Result<Vec<Report>> {
        let mut words = vec![[0_u64; 2]; len];
        self.reports.gpu().read(&self.reports, 0, bytemuck::cast_slice_mut(&mut words))?;
        let report = |[trap, counts]: [u64; 2]| Report {
            trap: trap_in(trap).map(|(_, site)| site),
            count: counts & u64::from(u32::MAX),
            allowed: counts >> 32,
        };
        Ok(words.into_iter().map(report).collect())
    }
}

impl Run<'_, '_> {
    /// Does all of `batch`, but for those past an integral that traps.
    pub(super) fn by_card(&mut self, batch: &Batch) -> Result<()> {
        let mut offsets: Vec<_> = (0..batch.len as u32).collect();
        if let Some(marks) = &batch.offsets {
            self.gpu.read(marks, 0, bytemuck::cast_slice_mut(&mut offsets))?;
            offsets.sort_unstable();
        }
        let indices = offsets.into_iter().map(|offset| batch.first + u64::from(offset));
        let indices: Vec<_> = indices.filter(|&index| self.matters(index)).collect();
        match self.workload.list {
            _ if indices.is_empty() => Ok(()),
            Some(list) => self.regions(list, &indices),
            None => self.levels(&indices),
        }
    }

    fn matters(&self, index: u64) -> bool {
        self.trap.is_none_or(|(lowest, _)| index < lowest)
    }

    /// For `members` integrals of `parts` each. `words` are those before the `indices`.
    fn card(
        &self,
        members: usize,
        parts: usize,
        mut words: Vec<u64>,
        mut scratch: Vec<Memory>,
    ) -> Result<Card> {
        let each = |bytes: usize| self.gpu.allocate(members * bytes);
        let (indices, reports) = (each(size_of::<u64>())?, each(size_of::<[u64; 2]>())?);
        let states = each(self.workload.state_bytes)?;
        let sums = each(parts * self.workload.summands * size_of::<f64>())?;
        words.extend([&indices, &reports, &states, &sums].map(Memory::address));
        words.extend(&self.inputs);
        scratch.extend([states, sums]);
        Ok(Card { module: self.module(Shape::Card)?, indices, reports, _scratch: scratch, words })
    }

    fn levels(&mut self, indices: &[u64]) -> Result<()> {
        let limits = self.gpu.limits();
        let fitting = SCRATCH / 4 / (self.workload.summands * size_of::<f64>());
        let most_parts = (64 * limits.processors as usize).min(fitting).max(1);
        let group = (fitting / most_parts).clamp(1, GROUP).min(indices.len());
        let part = (WORTH_A_BLOCK / self.workload.cost(limits)).ceil() as u64 * u64::from(BLOCK);
        let words = vec![0, 0, 0, most_parts as u64, part];
        let mut card = self.card(group, most_parts, words, Vec::new())?;
        for indices in indices.chunks(group) {
            let (mut reports, mut spent) = (card.begin(indices)?, 0);
            let members = indices.len() as u64;
            loop {
                for (&index, report) in indices.iter().zip(&reports) {
                    report.trap.into_iter().for_each(|site| self.note_trap(index, site));
                }
                let mut live =
                    indices.iter().zip(&reports).filter(|&(&index, _)| self.matters(index));
                if live.all(|(_, report)| report.count == 0) {
                    break;
                }
                let points = reports.iter().map(|report| report.count).max().unwrap_or(0);
                let parts = points.div_ceil(part).min(most_parts as u64);
                card.words[2] = parts;
                let (blocks, each) = (members * parts, points.div_ceil(parts));
                let share = |done: u64| spent as f64 + points as f64 * done as f64 / blocks as f64;
                self.paced(blocks, each, members, share, |blocks| {
                    card.words[0] = blocks.start;
                    card.launch(Step::Sum, blocks.end - blocks.start)
                })?;
                card.launch(Step::Judge, members)?;
                reports = card.read(indices.len())?;
                spent += points;
            }
            if !indices.iter().all(|&index| self.matters(index)) {
                break;
            }
            self.finished += members;
        }
        Ok(())
    }

    fn regions(&mut self, list: List, indices: &[u64]) -> Result<()> {
        let most_parts = list.room.div_ceil(REGIONS_IN_PART as usize);
        let sizes = [list.room * list.slot_bytes, list.room * 2, most_parts * size_of::<u32>()];
        let scratch: Vec<_> =
            sizes.into_iter().map(|bytes| self.gpu.allocate(bytes)).collect::<Result<_>>()?;
        let mut words = vec![0, 0, 0, 0, list.room as u64];
        words.extend(scratch.iter().map(Memory::address).chain([REGIONS_IN_PART]));
        let mut card = self.card(1, most_parts, words, scratch)?;
        for &index in indices {
            let mut report = card.begin(&[index])?[0];
            let (mut len, mut spent) = (0, 0);
            while report.trap.is_none() && if len == 0 { report.count } else { report.allowed } > 0
            {
                let (added, block) = (report.count, u64::from(BLOCK));
                card.words[2] = len;
                let share = |done: u64| ((spent + added.min(done * block)) * list.points) as f64;
                self.paced(added.div_ceil(block), block, 1, share, |blocks| {
                    card.words[0] = blocks.start * block;
                    card.words[1] = added.min(blocks.end * block);
                    card.launch(Step::Evaluate, blocks.end - blocks.start)
                })?;
                len += if len == 0 { added } else { added / 2 };
                spent += added;
                (card.words[2], card.words[3]) = (len, added);
                let parts = len.div_ceil(REGIONS_IN_PART);
                card.launch(Step::Sum, parts)?;
                card.launch(Step::Judge, 1)?;
                if list.is_audited {
                    card.launch(Step::Audit, len.div_ceil(block))?;
                    card.launch(Step::Reopen, 1)?;
                }
                card.launch(Step::Survey, parts)?;
                card.launch(Step::Split, parts)?;
                report = card.read(1)?[0];
            }
            if let Some(site) = report.trap {
                self.note_trap(index, site);
                break;
            }
            self.finished += 1;
        }
        Ok(())
    }

    /// Launches `blocks` of `each` points or regions in slices of time, for `members` integrals.
    /// `spent` gives how many samples each has had once so many blocks are done.
    fn paced(
        &mut self,
        blocks: u64,
        each: u64,
        members: u64,
        spent: impl Fn(u64) -> f64,
        mut launch: impl FnMut(Range<u64>) -> Result<()>,
    ) -> Result<()> {
        let limits = self.gpu.limits();
        let least = 4 * u64::from(limits.processors);
        let first = (self.workload.in_slice(limits) / each).max(least);
        let most = *self.job.evaluations.end() as f64 + 1.0;
        Pacer::new(blocks, first, least, None).run(blocks, |slice| {
            let done = slice.end;
            launch(slice)?;
            if blocks > first || self.progress.is_some() {
                self.gpu.synchronize()?;
            }
            self.report(members as f64 * (spent(done) / most).min(0.999))
        })
    }
}
