//! The stages of a chain in one pass, for one step or several: `templates/chained/`.
//!
//! `pipeline` says when each version of a column is made and read, `tiling` what that takes, `source` writes
//! the kernel, and `places` finds room for each pass's columns. The tiles are laid out as for one stencil.

mod pipeline;
mod places;
mod source;
mod tiling;

use std::fmt;
use std::ops::Range;

use self::pipeline::Pipeline;
use self::places::Places;
use super::Schedule;
use super::plan::Call;
use super::tiling::{Fit, LONGEST_REACH};
use crate::cuda::LAUNCH_SECONDS;
use crate::exec::{Code, Entry, Executor, Source, TrapWord, kernel_args};
use crate::memo::{id, memo};
use crate::stencil::chain::{Chain, Stage, Traffic};
use crate::stencil::gpu::sweep::Sweep;
use crate::stencil::job::{Job, ScheduleOverride};
use crate::storage::Storage;
use crate::view::Reason;
use crate::{Error, ErrorKind, Result, explain};

/// The steps in a pass that are tried.
const DEPTHS: [u32; 6] = [1, 2, 3, 4, 6, 8];

/// The most columns that a pass loads and stores, each of which takes a word of the launch.
const MOST_COLUMNS: usize = 128;

/// A stage with more has no room in the registers.
const MOST_TAPS: usize = 255;

/// The model of a pass overstates its time by about this much, against that of a pass for each call.
const MODEL_MARGIN: f64 = 1.4;

/// The most tilings that are compiled, and the bytes of spills that end the search.
const MOST_TRIED: usize = 3;
const FEW_SPILLED: u32 = 16;

kernel_args! {
    struct Arguments<'a> {
        call: Call<'a>,
        /// Where each column is loaded from, and then where each is stored.
        columns: &'a [u64] as "u64[COLUMNS]",
        /// Whether no pass follows.
        is_last: bool,
    }
}

/// The schedule, laid out for one grid.
#[derive(Clone, Copy)]
pub(in crate::stencil) struct Chained {
    pipeline: &'static Pipeline,
    schedule: Schedule,
}

impl Chained {
    /// A grid that the cache holds, with so many bytes for a cell, gains nothing from fewer passes.
    pub(in crate::stencil) fn may_pay(job: &Job, cell_bytes: usize) -> bool {
        let limits = job.limits();
        let is_large = job.len().saturating_mul(cell_bytes) > limits.l2_bytes as usize / 2;
        job.forced.get().map_or(is_large && limits.copies_asynchronously(), |forced| {
            matches!(forced, ScheduleOverride::Chained(_))
        })
    }

    /// The fastest for the grid of a `job`, of the depths that it `allows`.
    pub(in crate::stencil) fn choose(
        chain: &'static Chain,
        job: &Job,
        allows: impl Fn(u64) -> bool,
        is_carried: bool,
    ) -> Result<Self, Reason> {
        if !Self::may_pay(job, chain.apart.iter().map(|link| link.0).max().unwrap_or(0)) {
            return Err(match job.limits().copies_asynchronously() {
                true => "the grid is small enough for the cache",
                false => "the GPU is older than the A100",
            });
        }
        let is_vast = |Stage { lowered, .. }: &Stage| {
            lowered.taps.len() > MOST_TAPS
                || lowered.reach().as_flattened().iter().any(|&reach| reach > LONGEST_REACH)
        };
        if chain.stages.is_empty() || chain.stages.iter().any(is_vast) {
            return Err("they read too many cells, or only copy");
        } else if chain.stages.iter().any(|stage| stage.makes.is_empty()) {
            return Err("one is run only for its checks");
        }
        let all = Self::all(chain, job, allows, is_carried);
        if all.is_empty() {
            return Err("they need too many registers, or the grid is too thin");
        }
        let (is_dense, apart) = (
            chain.columns.iter().all(|stored| stored.traffic == Traffic::Dense),
            seconds_apart(chain, job),
        );
        let pays = |one: &Self| {
            let is_plain = chain.apart.len() == 1 && is_dense && one.depth() == 1;
            !is_plain && (job.forced.get().is_some() || one.step_seconds() < MODEL_MARGIN * apart)
        };
        // Registers are hard to foresee, and spills cost more than the next best tiling does.
        let mut tried = Vec::new();
        for one in all.into_iter().take_while(pays).take(MOST_TRIED) {
            let spilled = match job.inputs.device().is_gpu() {
                true => one
                    .load(job)
                    .and_then(Entry::spill_bytes)
                    .inspect_err(|error| log::warn!("stencils cannot be joined: {error}"))
                    .map_err(|_| "their kernel could not be loaded")?,
                false => 0,
            };
            if spilled <= FEW_SPILLED {
                return Ok(one);
            }
            tried.push((spilled, one));
        }
        tried
            .into_iter()
            .min_by_key(|one| one.0)
            .map(|one| one.1)
            .ok_or("a pass for each is quicker")
    }

    /// Those that fit, the fastest first.
    fn all(
        chain: &'static Chain,
        job: &Job,
        allows: impl Fn(u64) -> bool,
        is_carried: bool,
    ) -> Vec<Self> {
        let limits = job.limits();
        let forced = job.forced.get();
        let is_tried = |&depth: &u32| {
            allows(depth.into())
                && forced
                    .is_none_or(|forced| depth == 1 || forced == ScheduleOverride::Chained(depth))
        };
        let tilings = DEPTHS.into_iter().filter(is_tried).filter_map(|depth| {
            let tilings = memo((id(chain), depth, is_carried, *limits), |_| {
                let pipeline = Pipeline::new(chain, depth, is_carried);
                let has_room = pipeline.loads().count() + pipeline.stores.len() <= MOST_COLUMNS;
                let fits: Vec<Fit> =
                    if has_room { pipeline.fits(job.lowered.rank, limits) } else { Vec::new() };
                Ok((pipeline, fits))
            });
            tilings.ok()
        });
        let all = tilings.flat_map(|(pipeline, fits)| {
            let (margins, ramps) = (pipeline.margins()[0], pipeline.ramps());
            let wraps_twice =
                job.lowered.is_periodic()[0] && margins.iter().any(|&planes| planes > job.shape[0]);
            let laid_out = move |fit| {
                Schedule::laid_out(job, pipeline.reach(), ramps, fit).filter(|_| !wraps_twice)
            };
            fits.iter().filter_map(laid_out).map(move |schedule| Self { pipeline, schedule })
        });
        let rank =
            |one: &Self| (forced.is_some() && one.depth() == 1, one.step_seconds().to_bits());
        let mut all: Vec<_> = all.collect();
        all.sort_by_key(rank);
        all
    }

    pub(in crate::stencil) fn source(&self) -> Result<String> {
        source::source(self.pipeline, self.schedule.shape)
    }

    fn load(&self, job: &Job) -> Result<Entry> {
        let (pipeline, shape, name) =
            (self.pipeline, self.schedule.shape, job.lowered.kernel.name());
        let write = || Ok(Source { name, entries: &["chain"], text: self.source()? });
        Ok(Code::load(job.inputs.device(), (id(pipeline), shape), write)?
            .entry("chain")
            .bounded_if(true))
    }

    pub(in crate::stencil) fn depth(&self) -> u64 {
        self.pipeline.depth.into()
    }

    /// A guess at the seconds that a step takes.
    pub(in crate::stencil) fn step_seconds(&self) -> f64 {
        self.schedule.pass_seconds / self.depth() as f64
    }

    /// Whether a spare holds items from one pass to the next.
    pub(in crate::stencil) fn has_twins(&self) -> bool {
        self.pipeline.traffic.iter().any(|traffic| traffic.has_twins())
    }

    /// Takes a multiple of its depth in `steps`, on the inputs of a `job`. Each result has a spare, which is `ready` if the
    /// last run left it so. Gives for each result whether it is now in its spare, or in the array that it replaces.
    pub(in crate::stencil) fn run(
        mut self,
        job: &Job,
        spares: &[&Storage],
        steps: Range<u64>,
        are_ready: bool,
        exec: Executor,
    ) -> Result<Vec<bool>> {
        let (pipeline, device, name) =
            (self.pipeline, job.inputs.device(), job.lowered.kernel.name());
        let (chain, entry) = (pipeline.chain, self.load(job)?);
        self.schedule.refit(entry, job.limits())?;
        explain::schedule(name, format_args!("{} cells, {self}", job.len()));

        let inputs: Vec<_> = job.inputs.buffers().collect();
        let trap = TrapWord::new(
            device,
            chain.stages.iter().any(|stage| !stage.lowered.traps.is_empty()),
        )?;
        let mut places = Places::new(pipeline, &inputs, spares, are_ready, exec)?;
        for start in steps.clone().step_by(pipeline.depth as usize) {
            let (end, is_last) = (start + self.depth(), start + self.depth() >= steps.end);
            let loaded = |places: &Places| {
                Vec::from_iter(pipeline.loads().map(|(_, load)| {
                    let (array, column) = (inputs[load.variable.0.0 as usize], load.variable.1);
                    let unmoved =
                        || array.pointer() + (column.offset * array.column_stride()) as u64;
                    chain
                        .column_replacing(load.variable)
                        .map_or_else(unmoved, |column| places.address(column))
                }))
            };
            let mut columns = places.advance(is_last, loaded)?;
            columns.extend(pipeline.stores.iter().map(|store| places.address(store.column)));
            let sweep =
                Sweep { trap: trap.address(), ..Sweep::new(job, None, spares[0], start..end) };
            let arguments =
                Arguments { call: self.schedule.call(sweep), columns: &columns, is_last };
            exec.launch(self.schedule.launch_with(entry, &arguments))?;
        }
        match exec.take_trap(&trap)? {
            None => places.settle(),
            Some(_) => Err(Error::new(
                ErrorKind::Trap,
                format!("`{name}` or a call that is joined with it failed"),
            )),
        }
    }
}

/// A guess at the time of a step in which each call has a pass of its own.
fn seconds_apart(chain: &Chain, job: &Job) -> f64 {
    let limits = job.limits();
    let bytes_per_second =
        limits.bytes_per_cycle() * f64::from(limits.sm_count) * limits.clock_hz as f64;
    let for_cell = |&(bytes, instructions): &(usize, f64)| {
        (bytes as f64 / bytes_per_second).max(instructions / limits.instructions_per_second())
    };
    chain.apart.iter().map(|link| LAUNCH_SECONDS + job.len() as f64 * for_cell(link)).sum()
}

impl fmt::Display for Chained {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Pipeline { chain, depth, traffic, .. } = self.pipeline;
        let counted = |count: usize, what: &str| {
            format!("{count} {what}{}", if count == 1 { "" } else { "s" })
        };
        let (stages, steps) =
            (counted(chain.stages.len(), "stage"), counted(*depth as usize, "step"));
        write!(f, "{stages} streamed along the first axis, {steps} at a time")?;
        let count = |is_one: fn(&&Traffic) -> bool| traffic.iter().filter(is_one).count();
        let counts = [
            (count(|one| matches!(one, Traffic::Renamed { .. })), "renamed"),
            (count(|one| matches!(one, Traffic::Unchanged)), "left in place"),
            (
                count(|one| matches!(one, Traffic::Sparse { .. })),
                "moved only where a condition holds",
            ),
        ];
        counts
            .into_iter()
            .filter(|one| one.0 > 0)
            .try_for_each(|(count, how)| write!(f, ", {} {how}", counted(count, "column")))
    }
}
