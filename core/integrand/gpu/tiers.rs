//! How many threads share an integral, and when it is handed to more.
//!
//! All of it follows from the kernel, the sizes and the device, since the order of sums does.

use std::ops::RangeInclusive;

use crate::cuda::Limits;
use crate::cuda::writer::Struct;
use crate::exec::SLICE;
use crate::integrand::job::Job;
use crate::integrand::method::{Method, Scheme};
use crate::ir::{Cost, Function, GUESSED_TRIPS, Scalar, Value};

/// The largest thread group.
pub(super) const BLOCK: u32 = 256;

/// The most bytes that a tier takes for regions or for partial sums, unless one list needs more.
pub(super) const SCRATCH: usize = 128 << 20;

/// The instructions that one thread may spend on an integral before a larger thread group is worth it.
const PATIENCE: f64 = (1 << 18) as f64;

/// The most that it may spend on a list of regions. A thread group cannot be stopped within an integral, so this
/// keeps a launch far below the seconds that a display's watchdog allows.
const MOST_IN_A_LAUNCH: f64 = (1 << 24) as f64;

/// The most lists of regions that go straight to the whole GPU if their cost is unknown.
const FEW_LISTS: usize = 4;

/// The most instructions in a sample of a light integrand.
const LIGHT: f64 = 160.0;

/// What compiled code depends on, beside the method.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Shape {
    /// So many threads for each integral: a power of two up to a warp, or a [`BLOCK`].
    ThreadGroups(u32),
    WholeGpu,
}

impl Shape {
    pub(super) fn group_size(self) -> u32 {
        match self {
            Self::ThreadGroups(group_size) => group_size,
            Self::WholeGpu => BLOCK,
        }
    }

    /// Those of a block.
    pub(super) fn threads(self) -> u32 {
        self.group_size().max(128)
    }
}

/// Thread groups of one size, which give up on an integral of more points or regions than their budget.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Tier {
    pub(super) group_size: u32,
    pub(super) budget: Option<u64>,
}

/// What a method asks of a GPU.
pub(super) struct Workload {
    pub(super) real: Scalar,
    pub(super) summands: usize,
    pub(super) unroll: u32,
    pub(super) state_bytes: usize,
    /// Whether it has many short levels of a light integrand with one component.
    is_brisk: bool,
    /// `None` for levels.
    pub(super) list: Option<List>,
    /// Of a point or a region.
    work: Cost,
}

#[derive(Clone, Copy)]
pub(super) struct List {
    pub(super) slot_bytes: usize,
    pub(super) room: usize,
    /// The samples in a region.
    pub(super) points: u64,
    pub(super) is_audited: bool,
}

impl Workload {
    pub(super) fn of(method: &Method) -> Self {
        let known = method.prepare.results.len() - 1;
        let bytes = |function: &Function, values: &[Value], alignment| {
            Struct::size(values.iter().map(|&value| function.scalar(value)), alignment)
        };
        let (work, summands, list) = match &method.scheme {
            Scheme::Levels(levels) => (&levels.term, levels.term.results.len() - 1, None),
            Scheme::Regions(regions) => {
                let work = &regions.evaluate;
                let parts = [&work.parameters[known..], &work.results[..work.results.len() - 1]];
                let widest = parts.concat().into_iter().map(|value| work.scalar(value).bytes());
                let is_audited = regions.audit.is_some();
                let alignment = widest.chain(is_audited.then_some(8)).max().unwrap_or(1);
                let [cell, region] = parts.map(|values| bytes(work, values, alignment));
                let (room, points) = (regions.room(), regions.points.max(1));
                let slot_bytes = cell.max(region) + regions.node_bytes();
                (work, regions.summands, Some(List { slot_bytes, room, points, is_audited }))
            }
        };
        let cost = work.cost();
        let is_light = list.is_none() && !cost.has_loops && cost.instructions() <= LIGHT;
        Self {
            real: work.scalar(work.results[0]),
            summands,
            unroll: if is_light && summands <= 8 { 4 } else { 1 },
            is_brisk: is_light && method.may_defer && summands <= 2,
            state_bytes: bytes(&method.start, &method.start.results, 1),
            list,
            work: cost,
        }
    }

    /// The instructions of a point or a region, with adding it up.
    pub(super) fn cost(&self, limits: &Limits) -> f64 {
        (2 + self.summands) as f64 + self.work.weighted(limits.f64_slowdown)
    }

    /// The blocks of thread groups with regions that an SM should have room for. A region needs many
    /// registers, and spilling them costs more than another block gains. That of a light integrand
    /// with one `f64` component just fits three.
    ///
    /// With levels it is 0, which leaves that to the compiler, unless blocks mostly wait at barriers.
    pub(super) fn resident(&self, shape: Shape) -> u32 {
        if self.list.is_none() {
            return if self.is_brisk && shape.group_size() == BLOCK { 4 } else { 0 };
        }
        // Assessing a sample costs about as much again.
        let is_light =
            |List { points, .. }| self.work.instructions() <= 2.0 * LIGHT * points as f64;
        let is_small = self.summands * self.real.bytes() <= 40 && shape.threads() < BLOCK;
        if is_small && !self.work.is_guess && self.list.is_some_and(is_light) { 3 } else { 1 }
    }

    /// How many points or regions take about one slice of time, or 0 if that cannot be told.
    pub(super) fn in_slice(&self, limits: &Limits) -> u64 {
        let rate = limits.instructions_per_second() / self.cost(limits);
        if self.work.is_guess { 0 } else { (SLICE.as_secs_f64() * rate) as u64 }
    }

    /// The tiers that an integral goes through until one finishes it. After them comes the whole GPU.
    pub(super) fn tiers(&self, job: &Job, limits: &Limits) -> Vec<Tier> {
        let (len, evaluations, forced) = (job.batch, &job.evaluations, job.forced.get());
        // A thread group cannot be stopped within an integral, so it is not risked on a few whose cost
        // is unknown. The whole GPU takes lists of regions one at a time.
        let few = if self.list.is_some() { FEW_LISTS } else { limits.sm_count as usize };
        let first = match (forced, self.list) {
            (Some(..=32), _) => forced.map(u32::next_power_of_two),
            (Some(..=BLOCK), _) => Some(BLOCK),
            (Some(_), _) => None,
            (None, _) if job.has_unknown_loop && len <= few => None,
            (None, None) => self.group_size_for_levels(len as u64, evaluations, limits),
            (None, Some(_)) => Some(group_size_for_regions(len as u64, limits)),
        };
        let Some(first) = first else { return Vec::new() };
        let (least, most) = (*evaluations.start(), *evaluations.end());
        let longer = if self.work.is_guess { job.longest_loop as f64 / GUESSED_TRIPS } else { 1.0 };
        let (cost, mut tiers) = (self.cost(limits) * longer.max(1.0), Vec::new());
        if let Some(List { room, points, slot_bytes, .. }) = self.list {
            // A singularity makes a long list with few splits a round, which more lanes would not help.
            let budgets = [(first, 64), (first, 512), (BLOCK, 8192)];
            let wanted = budgets
                .into_iter()
                .filter(|&(group_size, budget)| budget >= 16 * group_size as usize);
            for (group_size, budget) in wanted {
                let groups = (Shape::ThreadGroups(group_size).threads() / group_size) as usize;
                // Most rounds have too few regions to keep more than a warp busy.
                let affordable = (MOST_IN_A_LAUNCH / cost * f64::from(group_size.min(32))) as usize;
                let budget =
                    budget.min(affordable).min(room).min(SCRATCH / groups / slot_bytes) as u64;
                if budget >= (least / points).max(2) {
                    tiers.push(Tier { group_size, budget: Some(budget) });
                }
            }
        } else {
            for group_size in [first, BLOCK] {
                // Where there is a block of work for every SM, the whole GPU is no faster.
                let is_many = group_size == BLOCK && len >= 2 * limits.sm_count as usize;
                let patience = if is_many { 16.0 * PATIENCE } else { PATIENCE };
                let patient = (patience / cost).max(16.0) as u64 * u64::from(group_size);
                let budget = patient.max(least.saturating_mul(4));
                tiers.push(Tier { group_size, budget: (budget < most).then_some(budget) });
            }
        }
        tiers.dedup();
        tiers
    }

    /// The smallest thread group with which the batch fills the GPU, or `None` if blocks would not.
    fn group_size_for_levels(
        &self,
        len: u64,
        evaluations: &RangeInclusive<u64>,
        limits: &Limits,
    ) -> Option<u32> {
        let (least, most) = (*evaluations.start(), *evaluations.end());
        let share = |group_size: u32| least as f64 * self.cost(limits) / f64::from(group_size);
        let full = u64::from(limits.sm_count * limits.threads_per_sm / 2);
        // A warp waits for its slowest thread group, so where integrals differ it holds fewer.
        let lanes = [1, 4, 32].into_iter().skip(usize::from(least < most));
        let mut lanes = lanes.filter(|&group_size| share(group_size) <= PATIENCE);
        let suffices = |&group_size: &u32| {
            len.saturating_mul(group_size.into()) >= full || most <= 8 * u64::from(group_size)
        };
        // The GPU costs a few launches and a wait for each level.
        let is_few = len < 2 * u64::from(limits.sm_count);
        let longest = if is_few { PATIENCE / 16.0 } else { PATIENCE * 16.0 };
        lanes.find(suffices).or((share(BLOCK) <= longest).then_some(BLOCK))
    }
}

/// An integral starts with a few regions, so more lanes help only while the GPU has them to spare.
fn group_size_for_regions(len: u64, limits: &Limits) -> u32 {
    match len / u64::from(limits.sm_count) {
        0 => BLOCK,
        1..32 => 32,
        _ => 4,
    }
}
