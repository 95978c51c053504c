//! Takes one tile through the steps of a pass.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use super::Schedule;
use super::blocks::{Block, each_span};
use super::direct;
use super::edges::{Edges, Outside};
use super::layout::Turn;
use super::rim::Rim;
use super::tile::{Region, Tile};
use super::transfer::{Recorder, Target, load};
use crate::cpu::{Columns, LANES, Lane, Machine, is_wide, lanes_of, word_of};
use crate::ir::Constant;
use crate::stencil::job::Trap;
use crate::stencil::lowered::flatten;

/// Some steps of the whole grid, no more than the tiling's depth.
pub(super) struct Pass<'a, 'r> {
    /// Those of the inputs, and then the grid that is stepped.
    buffers: &'a [Columns<'a>],
    target: Target<'a>,
    steps: Range<u64>,
    /// The bits of the largest change in the last step, if that is wanted.
    pub(super) change: Option<AtomicU64>,
    pub(super) recorder: Option<&'a Recorder<'r>>,
}

impl<'a> Pass<'a, '_> {
    pub(super) fn new(buffers: &'a [Columns<'a>], target: Target<'a>, steps: Range<u64>) -> Self {
        Self { buffers, target, steps, change: None, recorder: None }
    }
}

/// Workers lie side by side and write to themselves for every block, so they share no cache line.
#[repr(align(128))]
pub(super) struct Worker<'a> {
    schedule: &'a Schedule<'a>,
    machine: Machine<'a>,
    /// For each field.
    outside: Vec<Outside>,
    block: Block,
    rim: Rim,
}

impl<'a> Worker<'a> {
    pub(super) fn new(schedule: &'a Schedule) -> Self {
        let Schedule { job, programs, .. } = schedule;
        let mut machine =
            Machine::with_area(&programs.frame, &job.inputs.columns(), schedule.area());
        for (&slot, &value) in programs.arguments.iter().zip(&job.inputs.scalars) {
            machine.set(slot, value);
        }
        let (outside, block, rim) = Default::default();
        let mut worker = Self { schedule, machine, outside, block, rim };
        worker.prepare(0);
        let word = |uniform: Option<usize>| {
            uniform.map_or(0, |k| word_of(worker.machine.get(programs.uniforms[k], 0)))
        };
        let fields = job.lowered.fields.iter();
        worker.outside = fields.map(|field| field.outside.map(|sides| sides.map(word))).collect();
        worker
    }

    /// Does a pass's work on the tile with this number, or gives the least trap that it met.
    ///
    /// That may be in the halo, but is always of a real cell whose every earlier step was right.
    ///
    /// # Safety
    ///
    /// No other worker may run this tile of the pass meanwhile, or run it on another schedule.
    pub(super) unsafe fn run(&mut self, pass: &Pass, number: usize) -> Option<Trap> {
        let schedule @ Schedule { programs, tiling, layout, .. } = self.schedule;
        let tile = Tile::new(schedule, number);
        if schedule.is_direct {
            if programs.step.is_some() {
                self.prepare(pass.steps.start);
            }
            let step = direct::Step { tile: &tile, buffers: pass.buffers, outside: &self.outside };
            // SAFETY: the caller promises the same.
            unsafe { step.run(&mut self.machine, &mut self.rim, &pass.target) };
            return None;
        }
        let depth = (pass.steps.end - pass.steps.start) as usize;
        let region = tile.read(depth, tiling.reach);
        for source in &layout.sources {
            let area = bytemuck::cast_slice_mut(self.machine.area());
            load(&tile, &region, (source, self.outside[source.field]), pass.buffers, area);
        }
        for (level, step) in pass.steps.clone().enumerate() {
            let (turn, left) = (&layout.turns[level % 2], depth - 1 - level);
            if programs.step.is_some() {
                self.prepare(step);
            }
            if let Some((cell, site)) = self.step(&tile, tile.stepped(left), turn) {
                return Some(Trap { step, cell, site });
            }
            self.mend(&tile, turn, left);
            if let Some(recorder) = pass.recorder {
                let area = bytemuck::cast_slice(self.machine.area());
                recorder.record(&tile, step, &turn.new, area);
            }
        }
        let turn = &layout.turns[(depth - 1) % 2];
        if let Some(change) = &pass.change {
            change.fetch_max(self.change(&tile, turn), Ordering::Relaxed);
        }
        let area = bytemuck::cast_slice(self.machine.area());
        // SAFETY: the caller promises the same.
        unsafe { pass.target.store(&tile, &turn.new, area) };
        None
    }

    fn prepare(&mut self, step: u64) {
        let Schedule { job, programs, .. } = self.schedule;
        if let Some(slot) = programs.step {
            let step = job.first_step.wrapping_add(step);
            self.machine.set(slot, Constant::from_bits(slot.scalar(), step));
        }
        self.machine.run(&programs.prepare, 1);
    }

    /// Updates a region, and may spoil any cell outside it. Gives the lowest cell that trapped, and its site.
    fn step(&mut self, tile: &Tile, region: Region, turn: &Turn) -> Option<(u64, u32)> {
        let Some((ref program, slot)) = self.schedule.programs.plane else {
            return self.update(tile, &region, turn);
        };
        // Each plane starts on a line, so its update spoils none that came before.
        let [planes, rows, columns] = region;
        let each = planes.filter_map(|z| {
            self.machine.set(slot, Constant::from_bits(slot.scalar(), tile.coordinate(0, z)));
            self.machine.run(program, 1);
            self.update(tile, &[z..z + 1, rows.clone(), columns.clone()], turn)
        });
        each.min()
    }

    /// The same once all uniforms are set.
    fn update(&mut self, tile: &Tile, region: &Region, turn: &Turn) -> Option<(u64, u32)> {
        let mut trap = None;
        match &turn.slide {
            Some(slide) => each_span(tile, region, |span| self.machine.slide(slide, span)),
            None => trap = self.in_blocks(tile, region, turn),
        }
        if self.schedule.programs.inner.is_some() {
            trap = self.rim.update(&mut self.machine, tile, region, turn);
        }
        trap
    }

    /// Takes the first update block by block.
    fn in_blocks(&mut self, tile: &Tile, region: &Region, turn: &Turn) -> Option<(u64, u32)> {
        let (programs, machine) = (self.schedule.programs, &mut self.machine);
        let update = programs.first_update();
        let has_coordinates = update.coordinates.iter().any(Option::is_some);
        // The plane and the row that all lanes hold, if they agree.
        let (mut least, mut held) = (None, None);
        self.block.each(tile, region, programs.frame.lanes(), |block| {
            if has_coordinates {
                let straight = block.straight(tile);
                let row = straight.map(|[z, y, _]| [z, y]);
                for (axis, &slot) in update.coordinates.iter().enumerate() {
                    match (slot, straight) {
                        (Some(slot), Some([.., x])) if axis == 2 => machine.set_indices(slot, x),
                        (Some(slot), Some(cell)) if held != row => {
                            machine.row(slot).fill(cell[axis] as u64);
                        }
                        (Some(slot), None) => {
                            block.coordinates(tile, axis, machine.row(slot));
                        }
                        _ => {}
                    }
                }
                held = row;
            }
            machine.fetch(&turn.taps, block.position);
            machine.run(&update.program, block.active);
            machine.deposit(&turn.results, block.position);
            if let Some(trap) = programs.trap.filter(|_| programs.inner.is_none())
                && machine.first_nonzero(trap, block.active).is_some()
            {
                let here = least_trap(tile, block, machine.row(trap));
                least = least.into_iter().chain(here).min();
            }
        });
        least
    }

    fn mend(&mut self, tile: &Tile, turn: &Turn, steps: usize) {
        for (field, (old, new)) in turn.old.iter().zip(&turn.new).enumerate() {
            let outside = self.outside[field];
            let edges = Edges { tile, field, outside, old: old.start, new: new.start };
            let mend = if is_wide(new.scalar) { Edges::mend::<u64> } else { Edges::mend::<u32> };
            mend(&edges, self.machine.area(), steps);
        }
    }

    /// The bits of the largest change among the tile's own cells that are not fixed.
    fn change(&mut self, tile: &Tile, turn: &Turn) -> u64 {
        let (programs, machine, mut most) = (self.schedule.programs, &mut self.machine, 0);
        let Some((ref program, result)) = programs.change else { return most };
        self.block.each(tile, &tile.stepped(0), programs.frame.lanes(), |block| {
            machine.fetch(&turn.compared, block.position);
            machine.run(program, block.active);
            most = most.max(match is_wide(result.scalar()) {
                true => largest::<u64>(block, machine.row(result)),
                false => largest::<u32>(block, machine.row(result)),
            });
        });
        most
    }
}

fn largest<T: Lane + Ord>(block: &Block, lanes: &[T; LANES]) -> u64 {
    let runs = block.runs.iter().filter_map(|(run, _)| lanes[run.clone()].iter().copied().max());
    runs.max().map_or(0, Lane::to_word)
}

/// Where a halo wraps, the lowest cell need not be in the lowest lane.
fn least_trap(tile: &Tile, block: &Block, sites: &[u32; LANES]) -> Option<(u64, u32)> {
    let (mut cells, shape) = ([[0; LANES]; 3], tile.schedule.job.shape);
    (0..3).for_each(|axis| block.coordinates(tile, axis, &mut cells[axis]));
    let index = |lane: usize| flatten([0, 1, 2].map(|axis| cells[axis][lane] as usize), shape);
    let trapped = lanes_of(block.active).filter(|&lane| sites[lane] != 0);
    trapped.map(|lane| (index(lane) as u64, sites[lane])).min()
}
