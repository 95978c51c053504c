//! What all the workers of a call share.

use std::cell::RefCell;
use std::sync::Arc;

use super::direct;
use super::layout::TileLayout;
use super::programs::Programs;
use super::tiling::Tiling;
use super::usual::{Tests, Unusual};
use super::worker::Worker;
use crate::exec::Workers;
use crate::memo::{id, memo};
use crate::stencil::job::{CHECK_EVERY, Job};
use crate::{Result, pool};

/// The usual update is taken unless more than this share of the cells need the whole one too.
const MOST_UNUSUAL: f64 = 0.125;

/// How many choices of tiles a thread keeps. Making one takes longer than a small call does.
const RECENT: usize = 32;

/// The programs, the shape, and the grids, the steps and the threads.
type Key = (usize, [usize; 3], [usize; 3]);

thread_local! {
    static CHOSEN: RefCell<Vec<(Key, Tiling, Arc<TileLayout>)>> = const { RefCell::new(Vec::new()) };
}

pub(super) struct Schedule<'a> {
    pub(super) job: &'a Job<'a>,
    pub(super) programs: &'a Programs,
    pub(super) tiling: Tiling,
    pub(super) layout: Arc<TileLayout>,
    pub(super) unusual: Unusual,
    /// Whether a pass is one [`direct`] step.
    pub(super) is_direct: bool,
}

impl<'a> Schedule<'a> {
    /// For a call that takes at most `most_steps` at once. If it `is_watched`, it reads its tiles between steps.
    pub(super) fn new(job: &'a Job, most_steps: u64, is_watched: bool) -> Result<Self> {
        let (programs, unusual) = programs(job)?;
        let is_forced = job.forced.get().is_some();
        let key = (
            id(programs),
            job.shape,
            [job.grids, most_steps.min(CHECK_EVERY) as usize, pool::count()],
        );
        let find = |all: &RefCell<Vec<(Key, Tiling, Arc<TileLayout>)>>| {
            all.borrow()
                .iter()
                .find(|chosen| chosen.0 == key && !is_forced)
                .map(|chosen| (chosen.1, chosen.2.clone()))
        };
        let (tiling, layout) = CHOSEN.try_with(find).ok().flatten().unwrap_or_else(|| {
            let tiling = Tiling::choose(job, programs.cost, most_steps);
            let layout = Arc::new(TileLayout::new(job.lowered, programs, &tiling));
            let _ = CHOSEN.try_with(|all| {
                let mut all = all.borrow_mut();
                all.splice(..0, (!is_forced).then(|| (key, tiling, layout.clone())));
                all.truncate(RECENT);
            });
            (tiling, layout)
        });
        let may_be_direct = tiling.depth == 1 && !is_watched && !is_forced;
        let direct = may_be_direct.then(|| direct::tiling(job, programs, &unusual)).flatten();
        Ok(Self {
            job,
            programs,
            tiling: direct.unwrap_or(tiling),
            layout,
            unusual,
            is_direct: direct.is_some(),
        })
    }

    /// The number of `u64` that a worker's tile takes.
    pub(super) fn area(&self) -> usize {
        if self.is_direct { 0 } else { self.layout.size }
    }

    pub(super) fn workers(&self, steps: u64) -> Workers<'_, Worker<'_>> {
        let bytes = self.programs.frame.bytes() + 8 * self.area();
        Workers::new(self.tiling.step_cost.saturating_mul(steps), bytes, || Worker::new(self))
    }
}

/// The programs for a `job`, and where their inner update does not serve.
fn programs(job: &Job) -> Result<(&'static Programs, Unusual)> {
    let lowered = job.lowered;
    if let Some(tests) = memo(id(lowered), |_| Tests::of(lowered))? {
        let (answers, mut unusual) = tests.run(job);
        let usual = memo((id(lowered), answers), |(_, answers)| {
            let with = |(update, axes)| Ok((Programs::new(lowered, Some(&update))?, axes));
            tests.built_in(lowered, answers).map(with).transpose()
        })?;
        if let Some((programs, axes)) = usual {
            (0..3).filter(|&axis| !axes[axis]).for_each(|axis| unusual[axis].clear());
            let share = |axis: usize| {
                unusual[axis].iter().map(|range| range.end - range.start).sum::<i64>() as f64
                    / job.shape[axis] as f64
            };
            if (0..3).map(share).sum::<f64>() <= MOST_UNUSUAL {
                return Ok((programs, unusual));
            }
        }
    }
    let inner = lowered.inner.as_ref();
    let programs = memo(id(lowered), |_| Programs::new(lowered, inner.map(|inner| &inner.update)))?;
    let margins = |axis: usize| {
        let ([low, high], extent) =
            (inner.map_or([0; 2], |inner| inner.margins[axis]), job.shape[axis] as i64);
        let first = extent.min(low as i64);
        [0..first, first.max(extent - high as i64)..extent]
            .into_iter()
            .filter(|range| !range.is_empty())
            .collect()
    };
    Ok((programs, [0, 1, 2].map(margins)))
}
