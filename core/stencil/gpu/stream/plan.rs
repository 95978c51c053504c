//! Lays tiles over one grid, and cuts their walks so that they fill the GPU.

use super::tiling::{Fit, Tiling, Tilings};
use crate::Result;
use crate::cuda::{LAUNCH_SECONDS, Limits};
use crate::exec::{Arg, Entry, Launch, kernel_args};
use crate::stencil::gpu::sweep::Sweep;
use crate::stencil::job::Job;
use crate::stencil::lowered::unflatten;
use crate::storage::has_aligned_columns;

/// All that the source depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::stencil::gpu) struct Shape {
    pub(in crate::stencil::gpu) tiling: Tiling,
    /// Whether every register tile's rows can be moved as vectors.
    pub(super) is_aligned: bool,
}

#[derive(Clone, Copy)]
pub(in crate::stencil::gpu) struct Schedule {
    pub(in crate::stencil::gpu) shape: Shape,
    /// Along y and x.
    partition: [Partition; 2],
    walks: Walks,
    /// The planes that one block writes.
    planes: usize,
    pub(in crate::stencil::gpu) pass_seconds: f64,
}

/// What decides how the z axis is cut.
#[derive(Clone, Copy)]
struct Walks {
    fit: Fit,
    tiles: usize,
    extent: usize,
    /// The planes that a block walks beside those that it writes.
    ramp: usize,
    /// The part of a block's time for which the GPU is idle at the end of a pass.
    drain: f64,
}

kernel_args! {
    /// How an axis is cut into tiles. See `span_of` in the template.
    #[derive(Clone, Copy)]
    pub(super) struct Partition {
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
        y: Partition,
        x: Partition,
        /// The planes that one block writes.
        planes: usize as "i64",
        sweep: Sweep<'a>,
    }
}

impl Schedule {
    /// The fastest for this many steps, of two depths: the best for an endless grid, and one for
    /// small grids and few steps.
    pub(in crate::stencil::gpu) fn choose(job: &Job, steps: u64) -> Option<Self> {
        let tilings = Tilings::get(job)?;
        let deep = &Fit::best(tilings.fits.iter().copied())?;
        let shallow =
            tilings.fits.iter().rfind(|fit| 2 * fit.tiling.depth <= deep.tiling.depth.min(8));
        let plans =
            [deep].into_iter().chain(shallow).filter_map(|fit| Self::new(job, tilings, fit));
        plans.min_by(|a, b| a.seconds(steps).total_cmp(&b.seconds(steps)))
    }

    pub(in crate::stencil::gpu) fn of_depth(job: &Job, depth: u32) -> Option<Self> {
        let tilings = Tilings::get(job)?;
        Self::new(job, tilings, tilings.fits.iter().find(|fit| fit.tiling.depth == depth)?)
    }

    fn new(job: &Job, tilings: &Tilings, fit: &Fit) -> Option<Self> {
        let ramps =
            [tilings.reach[0][0], tilings.lag].map(|planes| planes * fit.tiling.depth as usize);
        Self::laid_out(job, tilings.reach, ramps, fit)
    }

    /// For a kernel with this `reach`, whose walks start and end so many planes beyond those that they write.
    pub(super) fn laid_out(
        job: &Job,
        reach: [[usize; 2]; 3],
        [behind, ahead]: [usize; 2],
        fit: &Fit,
    ) -> Option<Self> {
        let (tiling, lowered, [extent, height, width]) = (fit.tiling, job.lowered, job.shape);
        let is_periodic = lowered.is_periodic();
        // A tap is reflected at most once, a plane wraps at most once, and coordinates fit an `int`.
        let is_thick = (0..3).all(|axis| {
            is_periodic[axis] || reach[axis].iter().all(|&reach| reach < job.shape[axis])
        });
        let is_long = lowered.rank > 1 && extent.max(height * width) > 1 << 30;
        if !is_thick || is_long || is_periodic[0] && extent < behind.max(ahead) {
            return None;
        }
        let partition = [
            Partition::new(&tiling, 0, height, is_periodic[1])?,
            Partition::new(&tiling, 1, width, is_periodic[2])?,
        ];
        let tiles = partition[0].tiles * partition[1].tiles;

        // Blocks differ in speed, so the GPU drains for part of one's time. In 3D, long walks also
        // drift apart, and then no longer share their halos in the cache.
        let drain = if lowered.rank == 3 { 0.5 } else { 0.15 };
        let walks = Walks { fit: *fit, tiles, extent, ramp: behind + ahead, drain };
        let (planes, pass_seconds) = walks.best(job.limits());
        i32::try_from(tiles).ok()?;
        let is_aligned = width.is_multiple_of(tiling.register_tile[1] as usize)
            && has_aligned_columns(job.len());
        Some(Self { shape: Shape { tiling, is_aligned }, partition, walks, planes, pass_seconds })
    }

    /// Cuts the walks anew, for as many blocks as the GPU holds of the kernel as it was compiled.
    pub(in crate::stencil::gpu) fn refit(&mut self, entry: Entry, limits: &Limits) -> Result<()> {
        let at_once =
            entry.resident_blocks(self.shape.tiling.thread_count(), self.walks.fit.shared_bytes)?;
        self.walks.fit.blocks = (at_once / limits.sm_count).max(1);
        (self.planes, self.pass_seconds) = self.walks.best(limits);
        Ok(())
    }

    /// A guess at the time that this many steps take.
    pub(in crate::stencil::gpu) fn seconds(&self, steps: u64) -> f64 {
        steps.div_ceil(self.shape.tiling.depth.into()) as f64 * self.pass_seconds
    }

    /// The number of a recorded cell: by its tile, its plane, its thread and its place in the register tile.
    pub(in crate::stencil::gpu) fn receiver_key(&self, shape: [usize; 3], index: usize) -> u64 {
        let [z, y, x] = unflatten(index, shape);
        let Tiling { register_tile, threads, .. } = self.shape.tiling;
        let [register_tile, threads] =
            [register_tile.map(|cells| cells as usize), threads.map(|count| count as usize)];
        let ((row, y), (column, x)) = (self.partition[0].locate(y), self.partition[1].locate(x));
        let digits = [
            (row * self.partition[1].tiles + column, 1),
            (z, shape[0]),
            (y / register_tile[0], threads[0]),
            (x / register_tile[1], threads[1]),
            (y % register_tile[0], register_tile[0]),
            (x % register_tile[1], register_tile[1]),
        ];
        digits.into_iter().fold(0, |key, (digit, base)| key * base as u64 + digit as u64)
    }

    pub(in crate::stencil::gpu) fn launch(&self, entry: Entry, sweep: Sweep) -> Launch {
        self.launch_with(entry, &self.call(sweep))
    }

    pub(super) fn call<'a>(&self, sweep: Sweep<'a>) -> Call<'a> {
        Call { y: self.partition[0], x: self.partition[1], planes: self.planes, sweep }
    }

    /// For a kernel whose `arguments` hold the [`call`](Self::call).
    pub(super) fn launch_with(&self, entry: Entry, arguments: &impl Arg) -> Launch {
        let Walks { fit, tiles, extent, .. } = self.walks;
        let blocks = (tiles * extent.div_ceil(self.planes)) as u64;
        Launch::new(entry, blocks, fit.tiling.thread_count(), arguments)
            .with_shared(fit.shared_bytes)
    }
}

impl Walks {
    /// The planes that each block should write, and the seconds that a pass then takes.
    fn best(&self, limits: &Limits) -> (usize, f64) {
        // For each number of turns, the shortest walks that need no more.
        let at_once = (limits.sm_count * self.fit.blocks) as usize;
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
            (self.tiles * self.extent.div_ceil(planes)).div_ceil(limits.sm_count as usize) as f64;
        let together = blocks.min(self.fit.blocks.into());
        let turns = blocks / together;
        let turns = turns.ceil().min(turns + 0.5) + self.drain;
        // A block's start takes about as long as four planes.
        let cycles =
            turns * together * (planes + self.ramp + 4) as f64 * self.fit.plane_cycles(together);
        LAUNCH_SECONDS + cycles / limits.clock_hz as f64
    }
}

impl Partition {
    /// For y (0) or x (1), unless the axis is too short.
    fn new(tiling: &Tiling, axis: usize, extent: usize, is_periodic: bool) -> Option<Self> {
        let (span, pitch, register_tile) =
            (tiling.span(axis), tiling.useful(axis), tiling.register_tile[axis] as usize);
        let [halo, high] = tiling.tile_halos[axis];
        // Along x the written parts start at multiples of the pitch: memory takes whole sectors fastest.
        let lead = if is_periodic || axis == 1 { halo } else { 0 };
        let partition = |tiles, lead: usize, last_origin, last_start| {
            let first_origin = -(lead as i64);
            let partition =
                Self { tiles, pitch, halo, is_periodic, first_origin, last_origin, last_start };
            (extent >= register_tile).then_some(partition)
        };
        let against_wall = extent as i64 - span as i64;
        if is_periodic {
            partition(extent.div_ceil(pitch), lead, 0, 0)
        } else if extent > span {
            let before_last = (extent + lead - span).div_ceil(pitch);
            partition(before_last + 1, lead, against_wall, before_last * pitch + halo - lead)
        } else if extent.is_multiple_of(register_tile) {
            partition(1, 0, 0, 0)
        } else {
            // Whole register tiles can lie against only one of the walls, so each gets a tile. At the
            // other wall a part of a register tile is lost, and then a halo.
            let seam = halo + register_tile;
            partition(2, 0, against_wall, seam).filter(|_| seam + high + register_tile <= extent)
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
