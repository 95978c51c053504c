//! Where a tile's fields lie in a machine's area. It is the same for all tiles of a call.

use std::collections::HashMap;
use std::ops::Range;

use super::programs::Programs;
use super::tiling::Tiling;
use crate::cpu::{LANES, Slide, Slot, is_wide};
use crate::ir::Scalar;
use crate::stencil::lowered::{Lowered, Offset, Tap};

/// This many lanes of either width are whole cache lines.
pub(super) const LINE: usize = 16;

/// Rows this long are padded to whole lines, so that taps in other rows are aligned.
const WORTH_ALIGNING: usize = 128;

/// One scalar of every cell of a tile, each in a lane.
#[derive(Clone, Copy)]
pub(super) struct Layer {
    pub(super) scalar: Scalar,
    /// The first, counted in lanes of its own width.
    pub(super) start: usize,
}

/// A layer that is filled from a field, at some offset from each cell.
pub(super) struct Feed {
    pub(super) field: usize,
    pub(super) shift: Offset,
    pub(super) layer: Layer,
}

/// What a step works on. Two of these take turns.
pub(super) struct Turn {
    /// The stepped grid as it is read. An `apply` has none.
    pub(super) old: Vec<Layer>,
    pub(super) new: Vec<Layer>,
    /// Each slot with the lane that it takes for the tile's first cell.
    pub(super) taps: Vec<(Slot, usize)>,
    pub(super) results: Vec<(Slot, usize)>,
    /// Both `old` and `new`, for the change.
    pub(super) compared: Vec<(Slot, usize)>,
    /// The first update, if it can run on the layers themselves and does no harm on any lane.
    pub(super) slide: Option<Slide>,
}

pub(super) struct TileLayout {
    pub(super) strides: [usize; 3],
    pub(super) sources: Vec<Feed>,
    pub(super) turns: [Turn; 2],
    /// The number of `u64` in the area.
    pub(super) size: usize,
}

impl Layer {
    /// Where in the area the lanes of `count` cells lie.
    pub(super) fn bytes(self, position: usize, count: usize) -> Range<usize> {
        let size = self.scalar.bytes().max(4);
        (self.start + position) * size..(self.start + position + count) * size
    }
}

impl TileLayout {
    pub(super) fn new(lowered: &Lowered, programs: &Programs, tiling: &Tiling) -> Self {
        let [planes, height, width] =
            [0, 1, 2].map(|axis| tiling.own[axis] + 2 * tiling.halo(axis));
        let pitch = if width < WORTH_ALIGNING { width } else { width.next_multiple_of(LINE) };
        let alignment = if programs.plane.is_some() { LINE } else { 1 };
        let strides = [(height * pitch).next_multiple_of(alignment), pitch, 1];
        // A run of lanes may start a line before its first cell and end a row after its last.
        let lanes = (planes * strides[0] + LANES).next_multiple_of(LINE);
        let farthest: usize = (0..3).map(|axis| tiling.reach[axis] * strides[axis]).sum();
        let mut size = farthest.next_multiple_of(LINE);
        let mut layer = |scalar: Scalar| {
            let lanes_in_a_word = if is_wide(scalar) { 1 } else { 2 };
            let start = size * lanes_in_a_word;
            size += lanes / lanes_in_a_word;
            Layer { scalar, start }
        };

        let stepped = if lowered.is_stepping { lowered.outputs.len() } else { 0 };
        let (mut sources, mut numbers) = (Vec::new(), HashMap::new());
        let mut source = |field: usize, shift: Offset| {
            *numbers.entry((field, shift)).or_insert_with(|| {
                let layer = layer(lowered.fields[field].column.scalar);
                sources.push(Feed { field, shift, layer });
                sources.len() - 1
            })
        };
        for field in 0..stepped {
            source(field, [0; 3]);
        }
        let place = |&Tap { field, offset }: &Tap| match tiling.is_scattered {
            true => (source(field, offset), 0),
            false => {
                let along = |axis: usize| offset[axis] as isize * strides[axis] as isize;
                (source(field, [0; 3]), (0..3).map(along).sum())
            }
        };
        let taps: Vec<(usize, isize)> = lowered.taps.iter().map(place).collect();
        let first: Vec<_> = sources[..stepped].iter().map(|source| source.layer).collect();
        let second: Vec<_> = lowered.outputs.iter().map(|column| layer(column.scalar)).collect();

        let update = programs.first_update();
        let never_traps = programs.trap.is_none() || programs.inner.is_some();
        let is_plain = never_traps && update.coordinates.iter().all(Option::is_none);
        let turn = |old: &[Layer], new: &[Layer]| {
            let tap = |(&slot, &(source, distance)): (&Slot, &(usize, isize))| {
                let layer = old.get(source).unwrap_or(&sources[source].layer);
                (slot, layer.start.wrapping_add_signed(distance))
            };
            let taps: Vec<_> = programs.taps.iter().zip(&taps).map(tap).collect();
            let (results, before) = (places(&programs.new, new), places(&programs.old, old));
            let all = [&taps[..], &results].concat();
            let slide =
                Slide::new(&programs.frame, &update.program, &all, size).filter(|_| is_plain);
            let compared = [&before[..], &results].concat();
            Turn { old: old.to_vec(), new: new.to_vec(), taps, results, compared, slide }
        };
        let back = if lowered.is_stepping { turn(&second, &first) } else { turn(&[], &second) };
        let turns = [turn(&first, &second), back];
        if turns.iter().any(|turn| turn.slide.is_some()) {
            size += lanes + programs.frame.bytes() / 8;
        }
        Self { strides, sources, turns, size }
    }
}

fn places(slots: &[Slot], layers: &[Layer]) -> Vec<(Slot, usize)> {
    slots.iter().zip(layers).map(|(&slot, layer)| (slot, layer.start)).collect()
}
