//! Builds cell lists on the host, and loops over them with a target in each lane.

use rayon::prelude::*;

use super::grid::Grid;
use super::locate::Locator;
use crate::cpu::{Machine, PlanesMut, Program, Slot, Team, first_lanes};
use crate::ir::{Constant, Scalar};
use crate::pace::{self, Beat, Pacer, Pulse};
use crate::pairwise::cpu::plan::{Lanes, Plan};
use crate::pairwise::job::Job;
use crate::pairwise::stages::Trap;
use crate::pairwise::tally::{Counts, Tally};
use crate::reduce::RUN;
use crate::storage::{Storage, host};
use crate::{Result, workers};

/// About how many nanoseconds it takes to find a target's sources, when they are few.
const TARGET_COST: u64 = 2000;

/// How many blocks of items are located between two beats.
const BLOCKS_TO_A_BEAT: usize = 1024;

/// A kernel's stages, with both a target and a source in each lane, and its locators on their frame.
pub(super) struct Programs {
    plan: Plan,
    locators: [(Locator, Program); 2],
    /// What a locator gives.
    located: Vec<Slot>,
}

impl Programs {
    fn new(job: &Job) -> Result<Self> {
        let (mut plan, locators) =
            (Plan::new(&job.compiled.stages, Lanes::Both)?, Locator::of_sides(job)?);
        let located = plan.frame.varying_like(&locators[0].function, &locators[0].function.results);
        let parameters = [&[plan.target_index], &plan.arguments[..]].concat();
        let [targets, sources] = locators.map(|locator| {
            let program = plan.frame.compile(&locator.function, &parameters, &located);
            program.map(|program| (locator, program))
        });
        Ok(Self { plan, locators: [targets?, sources?], located })
    }

    /// The position of each item of a side.
    fn locate(
        &self,
        machine: &mut Machine,
        job: &Job,
        side: usize,
        beat: Beat,
    ) -> Result<Vec<[f64; 3]>> {
        let ((locator, program), len) = (&self.locators[side], [job.targets, job.sources][side]);
        let (mut positions, fault) = (host::with_capacity(len)?, self.located[3]);
        let lanes = self.plan.frame.lanes();
        for first in (0..len).step_by(lanes) {
            if first.is_multiple_of(BLOCKS_TO_A_BEAT * lanes) {
                beat()?;
            }
            let count = lanes.min(len - first);
            machine.set_indices(self.plan.target_index, first);
            machine.run(program, first_lanes(count));
            if let Some((lane, fault)) = machine.first_nonzero(fault, first_lanes(count)) {
                return Err(locator.error(job, first + lane, fault));
            }
            let position = |lane| [0, 1, 2].map(|k| machine.get(self.located[k], lane).as_float());
            positions.extend((0..count).map(position));
        }
        Ok(positions)
    }
}

/// The sources in the order of their slots, and then of their indices.
struct Cells {
    grid: Grid,
    members: Vec<Member>,
    /// Where each slot's members start, and then where the last end.
    starts: Vec<u32>,
}

struct Member {
    reduced: [f64; 3],
    index: u32,
    row: u32,
}

impl Cells {
    fn new(grid: Grid, mut positions: Vec<[f64; 3]>, beat: Beat) -> Result<Self> {
        workers::install(|| {
            positions.par_iter_mut().for_each(|position| *position = grid.reduce(*position))
        });
        let mut places = host::with_capacity(positions.len())?;
        workers::install(|| {
            places.par_extend(positions.par_iter().enumerate().map(|(index, &reduced)| {
                let (slot, row) = grid.place(reduced);
                (slot, index as u32, row)
            }))
        });
        beat()?;
        workers::install(|| places.par_sort_unstable());
        beat()?;
        let mut starts = host::zeroed::<u32>(grid.slots as usize + 1)?;
        places.iter().for_each(|&(slot, ..)| starts[slot as usize + 1] += 1);
        (1..starts.len()).for_each(|slot| starts[slot] += starts[slot - 1]);
        let mut members = host::with_capacity(places.len())?;
        workers::install(|| {
            members.par_extend((places.par_iter()).map(|&(_, index, row)| Member {
                reduced: positions[index as usize],
                index,
                row,
            }))
        });
        Ok(Self { grid, members, starts })
    }

    /// Once each, the sources that count for a target, and perhaps some just beyond the cutoff.
    fn near(&self, target: [f64; 3]) -> impl Iterator<Item = u32> {
        let may_count = self.grid.sieve(target);
        self.grid.runs(self.grid.window(target)).flat_map(move |(slots, row)| {
            let [start, end] = [slots.start, slots.end].map(|k| self.starts[k as usize] as usize);
            (self.members[start..end].iter())
                .filter(move |one| row.is_none_or(|row| one.row == row) && may_count(one.reduced))
                .map(|one| one.index)
        })
    }
}

/// What the threads of one call share.
struct Call<'a> {
    plan: &'a Plan,
    cells: Cells,
    targets: Vec<[f64; 3]>,
    skip_self: bool,
}

impl Call<'_> {
    /// Reduces the block of targets from `first` on, or gives its lowest pair that trapped.
    fn block(
        &self,
        (machine, tally): &mut (Machine, Tally),
        first: usize,
        output: &mut PlanesMut,
    ) -> Option<Trap> {
        let plan = self.plan;
        let count = plan.frame.lanes().min(self.targets.len() - first);
        let (active, mut trap) = (first_lanes(count), None::<Trap>);
        let sources_of = |target: usize| {
            let is_kept = move |&source: &u32| !self.skip_self || source as usize != target;
            self.cells.near(self.targets[target]).filter(is_kept).fuse()
        };
        let mut lists: Vec<_> = (first..first + count).map(sources_of).collect();
        plan.reset(machine);
        machine.set_indices(plan.target_index, first);
        machine.run(&plan.target, active);
        for step in 1_usize.. {
            let mut counted = 0;
            for (lane, list) in lists.iter_mut().enumerate() {
                // A lane with no more pairs reads the first source, which is sure to exist.
                let source = list.next().inspect(|_| counted |= 1 << lane).unwrap_or(0);
                machine.set_lane(
                    plan.source_index,
                    lane,
                    Constant::from_bits(Scalar::U64, source.into()),
                );
            }
            if counted == 0 {
                break;
            }
            machine.run(&plan.source, active);
            plan.add_pairs(machine, tally, active, counted);
            if let Some((lane, site)) = plan.first_trap(machine, counted) {
                let source = machine.get(plan.source_index, lane).bits();
                let found = Trap { target: (first + lane) as u64, source, site };
                trap = Some(trap.map_or(found, |known| known.min(found)));
            }
            if step.is_multiple_of(RUN) {
                machine.run(&plan.settle, active);
            }
        }
        machine.run(&plan.settle, active);
        machine.copy(&plan.state, &plan.merged);
        plan.finish(machine, count, output);
        trap
    }
}

/// Fills `output`, or gives the lowest pair that trapped.
pub(super) fn run(mut job: Job, grid: &Grid, output: &mut Storage) -> Result<Option<Trap>> {
    let (compiled, progress) = (job.compiled.clone(), job.progress.take());
    let programs = compiled.near.programs.get_or_init(|| Programs::new(&job));
    let programs = programs.as_ref().map_err(Clone::clone)?;
    let (plan, buffers) = (&programs.plan, job.inputs.planes());
    let counts = Counts::new(plan.bin.map_or(0, |_| output.len()))?;
    let hire = || {
        let mut machine = plan.machine(&job.inputs.scalars, &buffers);
        machine.run(&plan.uniform, 1);
        (machine, counts.tally())
    };
    let mut team = Team::new(TARGET_COST * job.targets as u64, plan.frame.bytes(), &hire);
    let pulse = Pulse::new(progress);
    let beat = &|| pulse.beat();
    let targets = programs.locate(&mut team.first().0, &job, 0, beat)?;
    let cells = Cells::new(*grid, programs.locate(&mut team.first().0, &job, 1, beat)?, beat)?;

    let plane_stride = output.plane_stride();
    let bytes = output.host_mut().unwrap_or_default();
    let mut items = plan.output(bytes, job.targets, plane_stride);
    let call = Call { plan, cells, targets, skip_self: job.skip_self };

    let lanes = plan.frame.lanes();
    let (blocks, mut trap) = (job.targets.div_ceil(lanes) as u64, None);
    let mut pacer = Pacer::new(blocks, 0, team.size() as u64, pulse.progress());
    pacer.run_until_break(blocks, |slice| {
        let tasks =
            (slice.start as usize..slice.end as usize).map(|block| (block, items.take(lanes)));
        trap = team.run_beating(tasks, beat, |worker, (block, mut items)| {
            call.block(worker, block * lanes, &mut items)
        })?;
        // Slices go by target, so the first with a trap has the lowest.
        Ok(pace::break_if(trap.is_some()))
    })?;
    drop(team);
    counts.write(bytes);
    pacer.finish_unless(trap)
}
