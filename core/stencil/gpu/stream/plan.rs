//! Lays tiles over one grid, and cuts their walks so that they fill the card.

use super::tiling::{Fit, Tiling, Tilings};
use crate::Result;
use crate::cuda::LAUNCH_SECONDS;
use crate::cuda::Limits;
use crate::exec::{Entry, Launch, kernel_args};
use crate::stencil::gpu::sweep::Sweep;
use crate::stencil::job::Job;
use crate::storage::has_aligned_planes;

/// All that the source depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::stencil::gpu) struct Shape {
    pub(in crate::stencil::gpu) tiling: Tiling,
    /// Whether every patch's rows can be moved as vectors.
    pub(super) is_aligned: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(in crate::stencil::gpu) struct Schedule {
    pub(in crate::stencil::gpu) shape: Shape,
    /// Along y and x.
    cuts: [Cuts; 2],
    walks: Walks,
    /// The planes that one block writes.
    planes: usize,
    pub(in crate::stencil::gpu) pass_seconds: f64,
}

/// What decides how the z axis is cut.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Walks {
    fit: Fit,
    tiles: usize,
    extent: usize,
    /// The planes that a block walks beside those that it writes.
    ramp: usize,
    /// The part of a block's time for which the card is idle at the end of a pass.
    drain: f64,
}

kernel_args! {
    /// How an axis is cut into tiles. See `span_of` in the template.
    #[derive(Clone, Copy, Debug, PartialEq)]
    pub(super) struct Cuts {
        tiles: usize as "i64",
        /// From one tile's origin to the next one's, but for the last.
        pitch: usize,
        /// The cells before a tile's first that it writes. The first tile of a walled axis writes them too.
        halo: usize,
        is_periodic: bool,
        first_origin: i64,
        last_origin: i64,
        /// The first cell that the last tile writes.
        last_start: usize as "i64",
    }

    pub(super) struct Call<'a> {
        y: Cuts,
        x: Cuts,
        /// The planes that one block writes.
        planes: usize as "i64",
        sweep: Sweep<'a>,
    }
}

impl Schedule {
    /// The fastest for this many steps, of two depths: the best for an endless grid, and one for
    /// small grids and few steps.
    pub(in crate::stencil::gpu) fn choose(
        job: &Job,
        tilings: &Tilings,
        limits: &Limits,
        steps: u64,
    ) -> Option<Self> {
        let deep = &Fit::best(tilings.fits.iter().copied())?;
        let shallow =
            tilings.fits.iter().rfind(|fit| 2 * fit.tiling.depth <= deep.tiling.depth.min(8));
        let plans = [deep]
            .into_iter()
            .chain(shallow)
            .filter_map(|fit| Self::new(job, tilings, fit, limits));
        plans.min_by(|a, b| a.seconds(steps).total_cmp(&b.seconds(steps)))
    }

    pub(in crate::stencil::gpu) fn of_depth(
        job: &Job,
        tilings: &Tilings,
        limits: &Limits,
        depth: u32,
    ) -> Option<Self> {
        Self::new(job, tilings, tilings.fits.iter().find(|fit| fit.tiling.depth == depth)?, limits)
    }

    fn new(job: &Job, tilings: &Tilings, fit: &Fit, limits: &Limits) -> Option<Self> {
        let (tiling, lowered, [extent, height, width]) = (fit.tiling, job.lowered, job.shape);
        let is_periodic = lowered.is_periodic();
        let [behind, ahead] =
            [tilings.reach[0][0], tilings.lag].map(|planes| planes * tiling.depth as usize);
        // A tap is reflected at most once, a plane wraps at most once, and coordinates fit an `int`.
        let is_thick = (0..3).all(|axis| {
            is_periodic[axis] || tilings.reach[axis].iter().all(|&reach| reach < job.shape[axis])
        });
        let is_long = lowered.rank > 1 && extent.max(height * width) > 1 << 30;
        if !is_thick || is_long || is_periodic[0] && extent < behind.max(ahead) {
            return None;
        }
        let cuts = [
            Cuts::new(&tiling, 0, height, is_periodic[1])?,
            Cuts::new(&tiling, 1, width, is_periodic[2])?,
        ];
        let tiles = cuts[0].tiles * cuts[1].tiles;

        // Blocks differ in speed, so the card drains for part of one's time. In 3D, long walks also
        // drift apart, and then no longer share their halos in the cache.
        let drain = if lowered.rank == 3 { 0.5 } else { 0.15 };
        let walks = Walks { fit: *fit, tiles, extent, ramp: behind + ahead, drain };
        let (planes, pass_seconds) = walks.best(limits);
        i32::try_from(tiles).ok()?;
        let is_aligned =
            width.is_multiple_of(tiling.patch[1] as usize) && has_aligned_planes(job.len());
        Some(Self { shape: Shape { tiling, is_aligned }, cuts, walks, planes, pass_seconds })
    }

    /// Cuts the walks anew, for as many blocks as the card holds of the kernel as it was compiled.
    pub(in crate::stencil::gpu) fn settle(&mut self, entry: Entry, limits: &Limits) -> Result<()> {
        let at_once =
            entry.resident_blocks(self.shape.tiling.thread_count(), self.walks.fit.shared_bytes)?;
        self.walks.fit.blocks = (at_once / limits.processors).max(1);
        (self.planes, self.pass_seconds) = self.walks.best(limits);
        Ok(())
    }

    /// A guess at the time that this many steps take.
    pub(in crate::stencil::gpu) fn seconds(&self, steps: u64) -> f64 {
        steps.div_ceil(self.shape.tiling.depth.into()) as f64 * self.pass_seconds
    }

    /// The number of a recorded cell: by its tile, its plane, its thread and its place in the patch.
    pub(in crate::stencil::gpu) fn receiver_key(
        &self,
        [extent, height, width]: [usize; 3],
        index: usize,
    ) -> u64 {
        let Tiling { patch, threads, .. } = self.shape.tiling;
        let [patch, threads] =
            [patch.map(|cells| cells as usize), threads.map(|count| count as usize)];
        let (row, y) = self.cuts[0].locate(index / width % height);
        let (column, x) = self.cuts[1].locate(index % width);
        let digits = [
            (row * self.cuts[1].tiles + column, 1),
            (index / width / height, extent),
            (y / patch[0], threads[0]),
            (x / patch[1], threads[1]),
            (y % patch[0], patch[0]),
            (x % patch[1], patch[1]),
        ];
        digits.into_iter().fold(0, |key, (digit, base)| key * base as u64 + digit as u64)
    }

    pub(in crate::stencil::gpu) fn launch(&self, entry: Entry, sweep: Sweep) -> Launch {
        let (Walks { fit, tiles, extent, .. }, [y, x], planes) =
            (self.walks, self.cuts, self.planes);
        let blocks = (tiles * extent.div_ceil(planes)) as u64;
        Launch::new(entry, blocks, fit.tiling.thread_count(), &Call { y, x, planes, sweep })
            .with_shared(fit.shared_bytes)
    }
}

impl Walks {
    /// The planes that each block should write, and the seconds that a pass then takes.
    fn best(&self, limits: &Limits) -> (usize, f64) {
        // For each number of turns, the shortest walks that need no more.
        let at_once = (limits.processors * self.fit.blocks) as usize;
        let timed = |blocks: usize| {
            let planes = self.extent.div_ceil((blocks / self.tiles).max(1));
            (planes, self.pass_seconds(planes, limits))
        };
        let others =
            [at_once / 4, at_once / 2].into_iter().chain((2..=16).map(|turns| turns * at_once));
        others
            .map(timed)
            .fold(timed(at_once), |best, other| if other.1 < best.1 { other } else { best })
    }

    fn pass_seconds(&self, planes: usize, limits: &Limits) -> f64 {
        let blocks =
            (self.tiles * self.extent.div_ceil(planes)).div_ceil(limits.processors as usize) as f64;
        let together = blocks.min(self.fit.blocks.into());
        let turns = blocks / together;
        let turns = turns.ceil().min(turns + 0.5) + self.drain;
        // A block's start takes about as long as four planes.
        let cycles =
            turns * together * (planes + self.ramp + 4) as f64 * self.fit.plane_cycles(together);
        LAUNCH_SECONDS + cycles / limits.clock_hz as f64
    }
}

impl Cuts {
    /// For y (0) or x (1), unless the axis is too short.
    fn new(tiling: &Tiling, axis: usize, extent: usize, is_periodic: bool) -> Option<Self> {
        let (span, pitch, patch) =
            (tiling.span(axis), tiling.useful(axis), tiling.patch[axis] as usize);
        let [halo, high] = tiling.halos[axis];
        // Along x the written parts start at multiples of the pitch: memory takes whole sectors fastest.
        let lead = if is_periodic || axis == 1 { halo } else { 0 };
        let cuts = |tiles, lead: usize, last_origin, last_start| {
            let first_origin = -(lead as i64);
            let cuts =
                Self { tiles, pitch, halo, is_periodic, first_origin, last_origin, last_start };
            (extent >= patch).then_some(cuts)
        };
        let against_wall = extent as i64 - span as i64;
        if is_periodic {
            cuts(extent.div_ceil(pitch), lead, 0, 0)
        } else if extent > span {
            let before_last = (extent + lead - span).div_ceil(pitch);
            cuts(before_last + 1, lead, against_wall, before_last * pitch + halo - lead)
        } else if extent.is_multiple_of(patch) {
            cuts(1, 0, 0, 0)
        } else {
            // Whole patches can lie against only one of the walls, so each gets a tile. At the
            // other wall a part of a patch is lost, and then a halo.
            let seam = halo + patch;
            cuts(2, 0, against_wall, seam).filter(|_| seam + high + patch <= extent)
        }
    }

    /// The tile that writes a cell, and the cell's place in it.
    fn locate(&self, at: usize) -> (usize, usize) {
        if !self.is_periodic && at >= self.last_start {
            return (self.tiles - 1, (at as i64 - self.last_origin) as usize);
        }
        let from_first = (at as i64 - self.first_origin) as usize;
        let tile = from_first.saturating_sub(self.halo) / self.pitch;
        (tile, from_first - tile * self.pitch)
    }
}
