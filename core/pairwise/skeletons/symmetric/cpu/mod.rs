//! Each pair once on the CPU.
//!
//! A few rows of targets stay in their lanes, and a row of sources is rotated past them with its states,
//! as on a GPU. Any thread may take any unit of a wave, and the result does not depend on which does.

mod programs;
mod worker;

use std::ops::{ControlFlow, Range};

use self::programs::Programs;
use self::worker::{Unit, Worker};
use super::tournament::Tournament;
use super::{GAIN, SCRATCH_BYTES};
use crate::Result;
use crate::cpu::{ColumnsMut, LANES};
use crate::exec::{Executor, Plan, Slicing, Workers};
use crate::ir::{Op, Unary};
use crate::loops::cpu::tally;
use crate::loops::stages::{Stages, Trap};
use crate::loops::{Compiled, Job, mirror};
use crate::memo::{id, memo};
use crate::reduce::RUN;
use crate::storage::{Storage, host};

/// The rows of targets that share each rotation of the sources.
const ROWS: usize = 8;
const TILE: usize = ROWS * LANES;

/// The steps of a run, after which the sources' states are flushed.
const STEPS: usize = RUN / ROWS;

/// About how many units a wave should have, to keep many threads busy. No sum may depend on their number.
const WAVE_UNITS: u64 = 1024;

/// About how many nanoseconds the first slice takes.
const FIRST_SLICE_COST: u64 = 2_000_000;

/// What each scalar of a source's state costs a pair, in operations: it is loaded, stored and rotated.
const STATE_COST: f64 = 2.5;

pub(super) struct Schedule {
    programs: &'static Programs,
    tournament: Tournament,
}

impl Schedule {
    /// `None` if the dense loop should be quicker, unless a test has `forced` the most slots.
    pub(super) fn choose(
        job: &Job,
        mirrored: &'static Compiled,
        forced: Option<u64>,
    ) -> Result<Option<Self>> {
        let items = job.targets as u64;
        let Tournament { tiles, .. } = Tournament::new(items, TILE as u64, 1);
        let states = mirror::touched(&mirrored.stages).into_iter().filter(|&part| part).count();
        let own = cost(&mirrored.stages) + 1.0 + STATE_COST * states as f64;
        // A tile that meets itself gains nothing.
        let own = own * (1.0 + 1.0 / tiles as f64);
        if forced.is_none() && own >= GAIN * 2.0 * cost(&job.compiled.stages) {
            return Ok(None);
        }
        let programs = memo(id(mirrored), |_| Programs::new(&mirrored.stages))?;
        let fitting = SCRATCH_BYTES / tiles / (8 * ROWS * programs.record_size()) as u64;
        let slots = forced.unwrap_or((2 * WAVE_UNITS).div_ceil(tiles)).min(fitting);
        let tournament = Tournament::new(items, TILE as u64, slots);
        Ok((fitting > 0 && programs.frame.lanes() == LANES)
            .then_some(Self { programs, tournament }))
    }

    pub(super) fn plan<'a>(self, job: &'a Job, output: &'a mut Storage) -> Result<Plan<'a>> {
        let Self { programs, tournament } = self;
        job.explain(format_args!(
            "each pair once: tiles of {TILE}, {} rounds at once",
            tournament.slots
        ));
        let (len, stride) = (output.len(), output.column_stride());
        let bytes = output.host_mut().unwrap_or_default();
        let (output, counts) = if job.compiled.stages.reduction.is_histogram {
            (None, tally::shared(&mut bytemuck::cast_slice_mut(bytes)[..len]))
        } else {
            let scalars = programs.output.iter().map(|slot| slot.scalar());
            (Some(ColumnsMut::new(bytes, len, stride, scalars)), &[][..])
        };
        let unit_cost =
            programs.fast.as_ref().unwrap_or(&programs.whole).cost().saturating_mul(TILE as u64);
        let (units, inputs, skip_self) = (tournament.units(), &job.inputs, job.skip_self);
        let mut workers =
            Workers::new(unit_cost.saturating_mul(units), programs.frame.bytes(), move || {
                Worker::new(programs, inputs, skip_self, counts)
            });
        let (size, threads) = (programs.record_size(), workers.size() as u64);
        let mut states =
            host::zeroed((tournament.slots * tournament.tiles) as usize * ROWS * size)?;
        states.chunks_exact_mut(size).for_each(|record| workers.first().reset(record));
        let mut call =
            Call { tournament, items: job.targets, size, workers, states, output, trap: None };
        let slicing = Slicing { first: threads * (FIRST_SLICE_COST / unit_cost), least: threads };
        Ok(Plan::tasks(job.device(), units, slicing, move |slice, exec| {
            let (wave, mut start) = (tournament.slots * tournament.round_units(), slice.start);
            while start < slice.end {
                let end = slice.end.min((start + 1).next_multiple_of(wave));
                call.add(start..end, exec)?;
                start = end;
            }
            if slice.end < units {
                return Ok(ControlFlow::Continue(()));
            }
            job.end_slice(call.trap).inspect(|_| call.finish())
        }))
    }
}

/// About how many simple operations on a row most pairs take.
fn cost(stages: &Stages) -> f64 {
    use Unary::{FastExp2, FastRecip, FastSqrt};
    let pair = stages.fast.as_ref().map_or(&stages.pair, |fast| &fast.pair);
    // These are one instruction only on a GPU.
    let is_slow =
        |&value: &_| matches!(pair.op(value), Op::Unary(FastExp2 | FastRecip | FastSqrt, _));
    pair.cost().instructions() + 4.0 * pair.computed().filter(is_slow).count() as f64
}

/// A call in progress.
struct Call<'a> {
    tournament: Tournament,
    items: usize,
    /// The number of `u64` in the saved state of a row.
    size: usize,
    workers: Workers<'a, Worker<'a>>,
    /// Those of each slot, row by row.
    states: Vec<u64>,
    /// A histogram has none.
    output: Option<ColumnsMut<'a>>,
    trap: Option<Trap>,
}

impl Call<'_> {
    /// Runs some units of one wave.
    fn add(&mut self, units: Range<u64>, exec: Executor) -> Result<()> {
        let Self { tournament, items, trap, .. } = *self;
        let mut states: Vec<_> = self.states.chunks_exact_mut(ROWS * self.size).map(Some).collect();
        let unit = |unit| {
            let (slot, tiles) = tournament.unit(unit);
            let [targets, sources] =
                tiles.map(|tile| tile as usize * TILE..items.min((tile as usize + 1) * TILE));
            // After a trap, only a lower pair matters.
            let is_needed =
                !sources.is_empty() && trap.is_none_or(|trap| targets.start as u64 <= trap.target);
            let [states, mirrors] =
                tiles.map(|tile| states[(slot * tournament.tiles + tile) as usize].take());
            Some(Unit { targets, sources, states: states.filter(|_| is_needed)?, mirrors })
        };
        let units: Vec<_> = units.filter_map(unit).collect();
        let found =
            self.workers.run_polling(units.into_iter(), exec, |worker, unit| worker.add(unit))?;
        self.trap = trap.into_iter().chain(found).min();
        Ok(())
    }

    /// Merges each item's slots in order, and writes its output.
    fn finish(&mut self) {
        let Self { tournament, items, size, ref states, ref mut output, .. } = *self;
        let Some(output) = output else { return };
        let rows = (0..items.div_ceil(LANES)).map(|row| (row, output.take(LANES)));
        self.workers.run(rows, |worker, (row, mut output)| {
            let slots = states.chunks_exact(tournament.tiles as usize * ROWS * size);
            let records = slots.map(|slot| &slot[row * size..][..size]);
            worker.finish(records, LANES.min(items - row * LANES), &mut output);
            None::<()>
        });
    }
}
