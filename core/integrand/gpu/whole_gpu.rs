//! Launches `templates/integrand/whole_gpu/`, a level or a round at a time.

use super::tiers::{BLOCK, List, SCRATCH, Shape};
use super::{Batch, Run};
use crate::Result;
use crate::cuda::Memory;
use crate::exec::{
    Bound, Code, EndUnit, Executor, FirstUnit, Launch, Plan, Slicing, kernel_args, trap_in,
};

/// The most integrals whose levels share launches.
const GROUP: usize = 256;

/// The regions that a block sums or splits.
const REGIONS_IN_PART: u64 = 1024;

/// The instructions of a thread that make a part of a level worth its block.
const WORTH_A_BLOCK: f64 = 1024.0;

kernel_args! {
    pub(super) struct Call<'a> {
        /// The launch's part of the step's cells or blocks.
        begin: FirstUnit,
        end: EndUnit,
        /// With regions: those so far, and how many the last round evaluated.
        len: u32,
        added: u32,
        room: u32,
        slots: u64 as "Slot*",
        chosen: u64 as "u32*",
        /// For each part of the list, how many of its regions need splitting.
        needs: u64 as "u32*",
        /// With levels: the blocks that each integral has in this one, and the most that it ever has.
        parts: u32,
        most_parts: u32,
        /// The fewest regions or points that are worth a block.
        part: u32,
        /// These have an item for each integral, and `sums` one for each of its parts.
        indices: u64 as "const u64*",
        reports: u64 as "Report*",
        states: u64 as "State*",
        sums: u64 as "Totals*",
        inputs: Bound<'a>,
    }
}

/// As in the template.
#[derive(Clone, Copy)]
struct Report {
    trap: Option<u32>,
    count: u64,
    allowed: u64,
}

/// The memory of some integrals, and the arguments of their launches.
struct WholeGpu<'a> {
    code: &'static Code,
    exec: Executor<'a>,
    /// The indices, the reports, and then the rest.
    memory: [Memory; 7],
    call: Call<'a>,
}

impl WholeGpu<'_> {
    fn step(&self, entry: &'static str, blocks: u64) -> Launch {
        let threads = if matches!(entry, "begin" | "reopen") { 1 } else { BLOCK };
        Launch::new(self.code.entry(entry), blocks, threads, &self.call)
    }

    fn launch(&self, entry: &'static str, blocks: u64) -> Result<()> {
        self.exec.launch(self.step(entry, blocks))
    }

    fn begin(&self, indices: &[u64]) -> Result<Vec<Report>> {
        self.exec.write(&self.memory[0], indices)?;
        self.launch("begin", indices.len() as u64)?;
        self.read(indices.len())
    }

    fn read(&self, len: usize) -> Result<Vec<Report>> {
        let report = |[trap, counts]: [u64; 2]| Report {
            trap: trap_in(trap).map(|(_, site)| site),
            count: counts & u64::from(u32::MAX),
            allowed: counts >> 32,
        };
        Ok(self.exec.read(&self.memory[1], len)?.into_iter().map(report).collect())
    }
}

impl<'a> Run<'a> {
    /// Does all of `batch`, but for those past an integral that traps.
    pub(super) fn by_whole_gpu(&mut self, batch: &Batch) -> Result<()> {
        let mut offsets: Vec<_> = (0..batch.len as u32).collect();
        if let Some(marks) = &batch.offsets {
            offsets = self.exec.read(marks, offsets.len())?;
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

    /// For `members` integrals of `parts` each.
    fn gpu(&self, members: usize, parts: usize, part: u64) -> Result<WholeGpu<'a>> {
        let (room, slot_bytes) =
            self.workload.list.map_or((0, 0), |list| (list.room, list.slot_bytes));
        let each = |bytes: usize| self.device.scratch(members * bytes);
        let memory = [
            each(size_of::<u64>())?,
            each(size_of::<[u64; 2]>())?,
            each(self.workload.state_bytes)?,
            each(parts * self.workload.summands * size_of::<f64>())?,
            each(room * slot_bytes)?,
            each(room * size_of::<u32>() / 2)?,
            each(parts.min(room) * size_of::<u32>())?,
        ];
        let [indices, reports, states, sums, slots, chosen, needs] =
            memory.each_ref().map(Memory::address);
        let (room, most_parts, part, inputs) =
            (room as u32, parts as u32, part as u32, self.inputs);
        let call = Call {
            begin: FirstUnit,
            end: EndUnit,
            len: 0,
            added: 0,
            room,
            slots,
            chosen,
            needs,
            parts: 0,
            most_parts,
            part,
            indices,
            reports,
            states,
            sums,
            inputs,
        };
        Ok(WholeGpu { code: self.code(Shape::WholeGpu)?, exec: self.exec, memory, call })
    }

    fn levels(&mut self, indices: &[u64]) -> Result<()> {
        let limits = self.device.limits();
        let fitting = SCRATCH / 4 / (self.workload.summands * size_of::<f64>());
        let most_parts = (64 * limits.sm_count as usize).min(fitting).max(1);
        let group = (fitting / most_parts).clamp(1, GROUP).min(indices.len());
        let part = (WORTH_A_BLOCK / self.workload.cost(limits)).ceil() as u64 * u64::from(BLOCK);
        let mut gpu = self.gpu(group, most_parts, part)?;
        for indices in indices.chunks(group) {
            let (mut reports, mut spent) = (gpu.begin(indices)?, 0);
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
                gpu.call.parts = parts as u32;
                let launch = gpu.step("sum", members * parts);
                self.in_slices(launch, points.div_ceil(parts), members, [spent, spent + points])?;
                gpu.launch("judge", members)?;
                reports = gpu.read(indices.len())?;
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
        let mut gpu = self.gpu(1, most_parts, REGIONS_IN_PART)?;
        for &index in indices {
            let mut report = gpu.begin(&[index])?[0];
            let (mut len, mut spent) = (0, 0);
            while report.trap.is_none() && if len == 0 { report.count } else { report.allowed } > 0
            {
                let (added, block) = (report.count, u64::from(BLOCK));
                gpu.call.len = len as u32;
                let samples = [spent, spent + added].map(|regions| regions * list.points);
                self.in_slices(gpu.step("evaluate", 0).over(0..added, block), block, 1, samples)?;
                len += if len == 0 { added } else { added / 2 };
                spent += added;
                (gpu.call.len, gpu.call.added) = (len as u32, added as u32);
                let parts = len.div_ceil(REGIONS_IN_PART);
                gpu.launch("sum", parts)?;
                gpu.launch("judge", 1)?;
                if list.is_audited {
                    gpu.launch("audit", len.div_ceil(block))?;
                    gpu.launch("reopen", 1)?;
                }
                gpu.launch("survey", parts)?;
                gpu.launch("split", parts)?;
                report = gpu.read(1)?[0];
            }
            if let Some(site) = report.trap {
                self.note_trap(index, site);
                break;
            }
            self.finished += 1;
        }
        Ok(())
    }

    /// Runs a `launch` whose blocks have `each` points or regions, for `members` integrals. Each has
    /// `spent` so many samples before and after it.
    fn in_slices(&self, launch: Launch, each: u64, members: u64, spent: [u64; 2]) -> Result<()> {
        let (limits, most) = (self.device.limits(), *self.job.evaluations.end() as f64 + 1.0);
        let slicing = Slicing {
            first: self.workload.in_slice(limits) / each,
            least: 4 * u64::from(limits.sm_count),
        };
        let mut plan = Plan::new(self.device, slicing);
        plan.launch_in_slices(launch);
        let [start, end] =
            spent.map(|spent| self.fraction(members as f64 * (spent as f64 / most).min(0.999)));
        self.exec.within(start..end).run(plan)
    }
}
