//! Takes one step of a tile where the arrays lie, which spares a light stencil two copies of each cell.
//!
//! The tile is a run of the arrays. A tap is then a fixed distance away in all its cells but those near a wall, which
//! are put right afterwards.

use std::array::from_fn;
use std::ops::Range;

use super::edges::Outside;
use super::programs::Programs;
use super::rim::{Rim, in_lanes, update_lanes};
use super::tile::{Tile, shell, width};
use super::tiling::Tiling;
use super::transfer::Target;
use super::usual::Unusual;
use crate::cpu::{Columns, LANES, Machine, Streams};
use crate::stencil::job::Job;
use crate::stencil::lowered::{Field, Tap, flatten};
use crate::stencil::wall::{Image, image};

/// About how many cells a tile has.
const CELLS: usize = 1 << 16;

/// About how many cells can be copied to or from a tile in the time that it takes to find one tap of one cell.
const GATHER_COST: usize = 40;

/// The tiles for such a step, if it pays.
pub(super) fn tiling(job: &Job, programs: &Programs, unusual: &Unusual) -> Option<Tiling> {
    let (lowered, [_, height, width]) = (job.lowered, job.shape);
    let is_plain = |field: &Field| field.excess == [0; 3] && field.column.scalar.bytes() >= 4;
    let is_whole = lowered.outputs.iter().all(|column| column.scalar.bytes() >= 4);
    if programs.streamed.is_none()
        || job.grids != 1
        || !is_whole
        || !lowered.fields.iter().all(is_plain)
    {
        return None;
    }
    let (inner, others) = (interior(job), |axis: usize| {
        unusual[axis].iter().map(|range| (range.end - range.start) as usize).sum::<usize>()
    });
    let plain = (0..3).map(|axis| {
        inner[axis]
            .end
            .min(job.free[axis].end)
            .saturating_sub(inner[axis].start.max(job.free[axis].start) + others(axis))
    });
    let gathered = job.free.iter().map(Range::len).product::<usize>() - plain.product::<usize>();
    if GATHER_COST * gathered * lowered.taps.len()
        > job.len() * (lowered.fields.len() + lowered.outputs.len())
    {
        return None;
    }
    let most = [CELLS / (height * width), CELLS / width, CELLS];
    let own = from_fn(|axis| job.shape[axis].div_ceil(job.shape[axis].div_ceil(most[axis].max(1))));
    let step_cost = ((programs.cost * job.len() as f64) as u64).max(1);
    Some(Tiling {
        shape: job.shape,
        grids: 1,
        own,
        depth: 1,
        growth: [0; 3],
        reach: [0; 3],
        is_scattered: false,
        step_cost,
    })
}

/// The cells that read nothing past a wall.
fn interior(job: &Job) -> [Range<usize>; 3] {
    let reach = job.lowered.reach();
    from_fn(|axis| reach[axis][0]..job.shape[axis].saturating_sub(reach[axis][1]))
}

/// What one such step reads and writes.
pub(super) struct Step<'a> {
    pub(super) tile: &'a Tile<'a>,
    pub(super) buffers: &'a [Columns<'a>],
    pub(super) outside: &'a [Outside],
}

impl Step<'_> {
    /// # Safety
    ///
    /// No other thread may write the same tile of the `target` meanwhile, or one of another schedule.
    pub(super) unsafe fn run(&self, machine: &mut Machine, rim: &mut Rim, target: &Target) {
        let (tile, job, programs) =
            (self.tile, self.tile.schedule.job, self.tile.schedule.programs);
        let index = |cell: [i64; 3]| flatten(cell.map(|at| at as usize), job.shape);
        let own = index(tile.own.each_ref().map(|range| range.start))
            ..index(tile.own.each_ref().map(|range| range.end - 1)) + 1;
        // SAFETY: those are the tile's own cells, and the caller promises the rest.
        let cells =
            job.lowered.outputs.iter().map(|&column| unsafe { target.cells(column, own.clone()) });
        let mut outputs: Vec<_> = cells.collect();
        let has_streamed = self.stream(machine, own.clone(), &mut outputs).is_some();

        let (fixed, free) = shell(&tile.own, &job.free);
        for (field, output) in
            job.lowered.fields.iter().zip(&mut outputs).filter(|_| job.lowered.is_stepping)
        {
            let size = field.column.scalar.bytes();
            let old = self.buffers[field.buffer.0 as usize].contiguous(
                size,
                field.column.offset as u64,
                own.start as u64,
                own.len(),
            );
            let old: &[u32] = bytemuck::cast_slice(old.unwrap_or_default());
            let (new, halves): (&mut [u32], _) = (bytemuck::cast_slice_mut(output), size / 4);
            for slab in &fixed {
                let (len, first) =
                    (width(slab) * halves, |cell| (index(cell) - own.start) * halves);
                match len {
                    1 => tile.each_first(slab, |cell| new[first(cell)] = old[first(cell)]),
                    _ => tile.each_first(slab, |cell| {
                        new[first(cell)..][..len].copy_from_slice(&old[first(cell)..][..len])
                    }),
                }
            }
        }
        let (near_walls, inner) = shell(&free, &interior(job));
        let slabs = near_walls
            .into_iter()
            .chain(tile.unusual(&inner))
            .chain((!has_streamed).then(|| inner.clone()));
        in_lanes(tile, slabs, rim.cells(), |cells| {
            for (tap, &slot) in job.lowered.taps.iter().zip(&programs.taps) {
                cells
                    .iter()
                    .enumerate()
                    .for_each(|(lane, &cell)| machine.set_word(slot, lane, self.read(tap, cell)));
            }
            update_lanes(machine, tile, cells);
            for (output, &slot) in outputs.iter_mut().zip(&programs.new) {
                let size = slot.scalar().bytes();
                for (lane, &cell) in cells.iter().enumerate() {
                    machine.write_lanes(
                        slot,
                        lane..lane + 1,
                        &mut output[(index(cell) - own.start) * size..][..size],
                    );
                }
            }
        });
    }

    /// Writes those of the tile's `own` cells whose taps all lie in the arrays, unless they are too few.
    fn stream(
        &self,
        machine: &mut Machine,
        own: Range<usize>,
        outputs: &mut [&mut [u8]],
    ) -> Option<()> {
        let (job, program) =
            (self.tile.schedule.job, self.tile.schedule.programs.streamed.as_ref()?);
        let distance = |tap: &Tap| {
            (0..3).fold(0, |flat, axis| flat * job.shape[axis] as isize + tap.offset[axis] as isize)
        };
        let (least, most) = job
            .lowered
            .taps
            .iter()
            .map(distance)
            .fold((0, 0), |(least, most), one| (one.min(least), one.max(most)));
        let (start, end) = (
            own.start.max(least.unsigned_abs()),
            own.end.min(job.len().checked_sub(most as usize)?),
        );
        let blocks = end.checked_sub(start).filter(|&len| len >= LANES)? / LANES;
        // The last block overlaps the one before it.
        for (first, blocks) in [(start, blocks), (end - LANES, 1)] {
            let input = |tap: &Tap| {
                let (field, first) =
                    (&job.lowered.fields[tap.field], first.wrapping_add_signed(distance(tap)));
                let buffer = &self.buffers[field.buffer.0 as usize];
                buffer.contiguous(
                    field.column.scalar.bytes(),
                    field.column.offset as u64,
                    first as u64,
                    blocks * LANES,
                )
            };
            let inputs = job.lowered.taps.iter().map(input).collect::<Option<Vec<_>>>()?;
            machine.stream(
                program,
                Streams { inputs: &inputs, outputs, skipped: first - own.start },
                blocks,
            );
        }
        Some(())
    }

    /// The word that a `tap` of a `cell` reads.
    #[inline]
    fn read(&self, tap: &Tap, cell: [i64; 3]) -> u64 {
        let (job, mut index) = (self.tile.schedule.job, 0);
        let field = &job.lowered.fields[tap.field];
        for (axis, at) in cell.into_iter().enumerate() {
            let (extent, at) = (job.shape[axis] as i64, at + i64::from(tap.offset[axis]));
            match if (0..extent).contains(&at) {
                Image::Cell(at)
            } else {
                image(field.walls[axis], extent, at)
            } {
                Image::Cell(at) => index = index * extent + at,
                Image::Value(side) => return self.outside[tap.field][axis][side],
            }
        }
        self.buffers[field.buffer.0 as usize].word(
            field.column.scalar,
            field.column.offset as u64,
            index as u64,
        )
    }
}
