//! Plans the launches that take some targets through all the sources.

use super::batches::Batches;
use super::lower::Lowered;
use super::schedule::{BLOCK_TARGETS, STEP, Shape};
use super::source;
use crate::Result;
use crate::cuda::writer::Names;
use crate::cuda::{LAUNCH_SECONDS, Memory};
use crate::exec::{Bound, Code, Executor, FirstUnit, Launch, Plan, Slicing, Source, kernel_args};
use crate::ir::Scalar;
use crate::memo::id;
use crate::storage::Storage;
use crate::view::Inputs;

/// The most memory for a batch of each side.
const SCRATCH_BYTES: usize = 184 << 20;

/// The longest list of spoilt targets.
const MOST_SPOILT: usize = 1 << 20;

/// The threads of a block that does not multiply.
const PACKERS: usize = 128;

/// The bytes that such a block clears.
const CLEARED: usize = 16 * PACKERS;

/// About how many launches a call takes as long as, beside its pairs.
const OVERHEAD: f64 = 24.0;

/// About how many instructions could run while a warp stops for the plain function, beside what its width costs.
const STOP: f64 = 3000.0;

/// The stops that any group is allowed.
const LEAST_PATIENCE: usize = 16;

/// The share of the plain skeleton's time that a failure may waste.
const AFFORDABLE: f64 = 0.18;

kernel_args! {
    #[derive(Clone, Copy)]
    pub(super) struct Call<'a> {
        first_unit: FirstUnit,
        /// The targets in order, or null for all.
        chosen: u64 as "const u32*",
        /// The batch's targets, their blocks, and the places that its arrays have for them.
        first_target: usize,
        targets: usize,
        blocks: usize,
        pitch: usize,
        first_source: usize,
        sources: usize,
        all_sources: usize,
        group_len: usize,
        groups: usize,
        patience: usize,
        /// Whether nothing has been done for these targets yet.
        is_first: bool,
        centres: u64 as "double*",
        target_records: &'a Memory as "Record<Target>*",
        target_slices: &'a Memory as "char*",
        stream: &'a Memory as "char*",
        column_sizes: &'a Memory as "Real*",
        partials: &'a Memory,
        totals: &'a Memory,
        are_spoilt: &'a Memory as "u32*",
        /// That of the list of spoilt targets, whose top bit says that all are. Then that of the stops for the plain function.
        counts: &'a Memory as "u64*",
        spoilt: &'a Memory as "u32*",
        most_spoilt: usize,
        inputs: Bound<'a>,
    }
}

/// A call that is lowered.
pub(super) struct Job<'a> {
    pub(super) lowered: &'static Lowered,
    pub(super) inputs: Inputs<'a>,
    /// How many there are.
    pub(super) targets: usize,
    pub(super) sources: usize,
    pub(super) skip_self: bool,
    /// About how many instructions the plain skeleton takes for a pair.
    pub(super) plain_cost: f64,
    /// The scratch memory that a test gives it, whatever the plain skeleton would cost.
    pub(super) forced: Option<usize>,
}

/// Those that a sweep takes, in order.
#[derive(Clone, Copy)]
pub(super) enum Targets<'a> {
    All,
    Sample(&'a [u32]),
    Spoilt(&'a [u32]),
}

impl Job<'_> {
    pub(super) fn shapes(&self) -> Vec<Shape> {
        let shape = |number| Shape::of(self.lowered, number, self.inputs.device().limits());
        (0..self.lowered.epilogues.len()).map(shape).collect()
    }

    /// The seconds that a pair takes here, and in the plain skeleton.
    fn seconds(&self) -> [f64; 2] {
        let (lowered, shapes) = (self.lowered, self.shapes());
        let costs = shapes.iter().zip(&lowered.epilogues).map(|(shape, own)| shape.cost(own.cost));
        let packed = shapes.iter().flat_map(Shape::packed_bytes).sum::<usize>();
        let limits = self.inputs.device().limits();
        // Packing reads each number twice, and writes it.
        let packing = 4.0 * packed as f64 * limits.instructions_per_byte()
            / self.targets.min(self.sources) as f64;
        let own = costs.sum::<f64>() * if lowered.are_means { 1.6 } else { 1.0 };
        [own + packing, self.plain_cost].map(|cost| cost / limits.instructions_per_second())
    }

    pub(super) fn is_quicker(&self) -> bool {
        let (limits, [own, plain]) = (self.inputs.device().limits(), self.seconds());
        let is_possible = limits.has_tensor_cores(self.lowered.matrices.real == Scalar::F64)
            && self.shapes().iter().all(Shape::is_possible);
        let overhead = OVERHEAD * LAUNCH_SECONDS / (self.targets as f64 * self.sources as f64);
        is_possible
            && (self.forced.is_some() || own + overhead < plain && overhead < AFFORDABLE * plain)
    }

    /// Whether a result may seem to cancel only because its groups are long.
    pub(super) fn has_gaps(&self) -> bool {
        self.lowered.matrices.columns.iter().any(|columns| columns.parts.results.len() > 2)
    }

    /// How often a warp can stop for the plain function, in a group of so many sources, before the plain skeleton is quicker.
    fn affordable_stops(&self, shape: &Shape, group_len: usize) -> f64 {
        let ([own, plain], limits) = (self.seconds(), self.inputs.device().limits());
        let gain = (plain - own) * limits.instructions_per_second() * group_len as f64;
        // A ranking takes its best sources anew in each group.
        let needed = 4 * shape.ranks.min(1) + 5 * shape.ranks;
        gain.max(0.0) / (STOP + 15.0 * self.lowered.plain_cost) + needed as f64
    }

    /// Writes the results of some targets to `output`. Gives those that are spoilt in order, unless they are more than `most`.
    pub(super) fn sweep(
        &self,
        which: Targets,
        output: &Storage,
        most: usize,
        exec: Executor,
    ) -> Result<Option<Vec<u32>>> {
        let (device, lowered, shapes) = (self.inputs.device(), self.lowered, self.shapes());
        let chosen = match which {
            Targets::All => None,
            Targets::Sample(chosen) | Targets::Spoilt(chosen) => Some(chosen),
        };
        let (targets, list) = (
            chosen.map_or(self.targets, <[u32]>::len),
            chosen.map(|all| device.scratch_of(all)).transpose()?,
        );
        let total_bytes =
            if lowered.reducing.is_some() { 0 } else { 3 * size_of::<f64>() * lowered.results };
        let memory = [total_bytes + size_of::<u32>(), self.forced.unwrap_or(SCRATCH_BYTES)];
        let batches = Batches::new(
            &shapes,
            [targets, self.sources],
            memory,
            chosen.is_some() && self.has_gaps(),
            device.limits(),
        );
        let Batches { targets: pitch, sources: batch, group_len } = batches;
        let (groups, most_spoilt) = (batch / group_len, most.min(MOST_SPOILT));
        let stops = self.affordable_stops(&shapes[0], group_len);
        let room = |count: usize, bytes: &dyn Fn(&Shape) -> usize| {
            device.scratch((count * shapes.iter().map(bytes).max().unwrap_or(0)).max(1))
        };
        let streams = shapes.iter().map(|shape| shape.stream_bytes(groups, group_len));
        let stream_blocks = streams.max().unwrap_or(0).div_ceil(CLEARED);
        let centres = Storage::allocate(device, &[lowered.matrices.centres.1], size_of::<f64>())?;
        let call = Call {
            first_unit: FirstUnit,
            chosen: list.as_ref().map_or(0, Memory::address),
            first_target: 0,
            targets: 0,
            blocks: 0,
            pitch,
            first_source: 0,
            sources: 0,
            all_sources: self.sources,
            group_len,
            groups,
            patience: LEAST_PATIENCE + (2.0 * stops) as usize,
            is_first: true,
            centres: centres.pointer(),
            target_records: &room(pitch, &|shape| shape.record_bytes[0])?,
            target_slices: &room(pitch, &|shape| shape.packed_bytes()[0])?,
            stream: &device.scratch(stream_blocks * CLEARED)?,
            column_sizes: &room(groups, &|shape| 8 * shape.tiles() * size_of::<f64>())?,
            partials: &room(groups * pitch, &|shape| shape.partial_bytes)?,
            totals: &room(pitch, &|_| total_bytes)?,
            are_spoilt: &room(pitch, &|_| size_of::<u32>())?,
            counts: &device.scratch_of(&[0_u64; 2])?,
            spoilt: &room(most_spoilt, &|_| size_of::<u32>())?,
            most_spoilt,
            inputs: Bound { state: Some(&centres), ..Bound::new(output, &self.inputs) },
        };
        let codes =
            (0..shapes.len()).map(|number| self.code(number)).collect::<Result<Vec<_>>>()?;
        exec.launch(Launch::new(
            codes[0].entry("clear"),
            stream_blocks as u64,
            PACKERS as u32,
            &call,
        ))?;
        if centres.len() > 0 {
            exec.launch(Launch::new(codes[0].entry("centres"), centres.len() as u64, 32, &call))?;
        }
        let count = targets.div_ceil(pitch);
        for number in 0..count {
            let (first, own) = (number * pitch, pitch.min(targets - number * pitch));
            let blocks = own.div_ceil(BLOCK_TARGETS);
            let call = Call { first_target: first, targets: own, blocks, ..call };
            exec.part(number, count).run(self.plan(
                call,
                codes.iter().copied().zip(&shapes),
                number == 0,
            ))?;
            // A long call that is lost should end soon.
            if count >= 8 && exec.read::<u64>(call.counts, 1)?[0] > most_spoilt as u64 {
                return Ok(None);
            }
        }
        let counts = exec.read::<u64>(call.counts, 2)?;
        let warps = shapes.len()
            * shapes[0].passes
            * targets.div_ceil(STEP)
            * self.sources.div_ceil(group_len);
        let spoilt = counts[0];
        if matches!(which, Targets::Sample(_))
            && self.forced.is_none()
            && counts[1] as f64 > stops * warps as f64
        {
            return Ok(None);
        } else if spoilt == 0 || spoilt > most_spoilt as u64 {
            return Ok((spoilt == 0).then(Vec::new));
        }
        let mut spoilt = exec.read::<u32>(call.spoilt, spoilt as usize)?;
        spoilt.sort_unstable();
        Ok(Some(spoilt))
    }

    fn code(&self, number: usize) -> Result<&'static Code> {
        let (lowered, name) = (self.lowered, self.lowered.name);
        Code::load(self.inputs.device(), (id(lowered), number, self.skip_self), || {
            let text = source::write(self, number, &Names::spell(name))?;
            Ok(Source { name, entries: source::entries(lowered), text })
        })
    }

    /// That of one batch of targets.
    fn plan<'s>(
        &self,
        mut call: Call,
        passes: impl ExactSizeIterator<Item = (&'static Code, &'s Shape)> + Clone,
        is_first_batch: bool,
    ) -> Plan<'_> {
        let (device, has_columns) = (self.inputs.device(), self.lowered.reducing.is_none());
        let batch = call.groups * call.group_len;
        let keeps_sources = passes.len() == 1 && self.sources <= batch && !is_first_batch;
        let all_groups = |shape: &Shape| {
            self.sources.div_ceil(call.group_len * shape.block_groups()) * shape.passes
        };
        let units = passes.clone().map(|(_, shape)| all_groups(shape) * call.blocks).sum::<usize>();
        let seconds = self.seconds()[0] * call.targets as f64 * self.sources as f64;
        let slicing =
            Slicing::of(units as u64, Some(2.0 * seconds), 4 * u64::from(device.limits().sm_count));
        let mut plan = Plan::new(device, slicing);
        let results = if has_columns { self.lowered.results } else { 1 };
        let mut last = None;
        for (code, shape) in passes {
            let launch = |entry, blocks: usize, call: &Call| {
                Launch::new(code.entry(entry), blocks as u64, PACKERS as u32, call)
            };
            plan.launch(launch("targets", 4 * call.blocks, &call));
            for first_source in (0..self.sources).step_by(batch) {
                let sources = batch.min(self.sources - first_source);
                // A reduction's states are kept for every group, even one that the last batch leaves empty.
                let groups =
                    if has_columns { sources.div_ceil(call.group_len) } else { call.groups };
                let own = Call { first_source, sources, groups, ..call };
                if !keeps_sources {
                    plan.launch(launch("sources", (4 * sources).div_ceil(PACKERS), &own));
                    if has_columns {
                        let blocks = (groups * shape.tiles()) as u64;
                        plan.launch(Launch::new(
                            code.entry("columns"),
                            blocks,
                            4 * PACKERS as u32,
                            &own,
                        ));
                    }
                }
                let (blocks, threads) = (
                    groups.div_ceil(shape.block_groups()) * call.blocks * shape.passes,
                    BLOCK_TARGETS * shape.split,
                );
                plan.launch_in_slices(
                    Launch::new(code.entry("pairs"), blocks as u64, threads as u32, &own)
                        .with_shared(shape.shared_bytes as u32),
                );
                if has_columns {
                    plan.launch(launch("collect", results * call.blocks, &own));
                }
                call.is_first = false;
            }
            last = Some([
                launch("finish", results * call.blocks, &call),
                launch("report", call.blocks, &call),
            ]);
        }
        last.into_iter().flatten().for_each(|launch| plan.launch(launch));
        plan
    }
}
