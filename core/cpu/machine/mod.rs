//! One thread's memory, and how a pattern moves values in and out of it.

mod records;
mod run;
mod transfer;

use std::cell::Cell;
use std::hint::black_box;
use std::mem;

pub(crate) use self::records::Records;
use super::level::Level;
use super::rows::{self, Lane, is_wide, row, row_mut, word_of};
use super::{Columns, Frame, LANES, Slot, lanes_of};
use crate::ir::{Constant, Scalar};

/// Rows start on a cache line, so that no vector straddles two.
const LINE: usize = 64;

/// The most `u64` that a thread keeps for its next machine.
const MOST_KEPT: usize = 1 << 17;

thread_local! {
    /// Clearing an area would take as long as a small call does.
    static SPARE: Cell<Vec<u64>> = const { Cell::new(Vec::new()) };
}

static LANE_NUMBERS: [u32; LANES] = {
    let (mut numbers, mut lane) = ([0; LANES], 0);
    while lane < LANES {
        numbers[lane] = lane as u32;
        lane += 1;
    }
    numbers
};

/// The memory of a [`Frame`], and the buffers that its programs read.
pub(crate) struct Machine<'a> {
    level: Level,
    words: Vec<u64>,
    /// Padding, from `rows_start` on the rows, and from `area_start` on the area.
    padded_rows: Vec<u64>,
    rows_start: usize,
    area_start: usize,
    arrays: Vec<u64>,
    lanes: usize,
    buffers: Vec<Columns<'a>>,
}

/// A plan to copy one lane of some varying slots to uniform ones, sorted for speed.
#[derive(Debug, Default)]
pub(crate) struct Pick {
    narrow: Vec<(usize, usize)>,
    wide: Vec<(usize, usize)>,
    masks: Vec<(usize, usize)>,
}

impl Pick {
    pub(crate) fn new(varying: &[Slot], uniform: &[Slot]) -> Self {
        let mut pick = Self::default();
        for (from, to) in varying.iter().zip(uniform) {
            debug_assert!(from.varying && !to.varying && from.scalar == to.scalar);
            let list = match from.scalar {
                Scalar::Bool => &mut pick.masks,
                scalar if is_wide(scalar) => &mut pick.wide,
                _ => &mut pick.narrow,
            };
            list.push((from.at, to.at));
        }
        pick
    }
}

impl<'a> Machine<'a> {
    pub(crate) fn new(frame: &Frame, buffers: &[Columns<'a>]) -> Self {
        Self::with_area(frame, buffers, 0)
    }

    /// A machine with an area of `size` more `u64` behind its rows, for the pattern's own use. It
    /// starts on a cache line, and a [`Slide`](super::Slide) works in it without copying. Its contents are unspecified.
    pub(crate) fn with_area(frame: &Frame, buffers: &[Columns<'a>], size: usize) -> Self {
        let mut padded_rows = SPARE.try_with(Cell::take).unwrap_or_default();
        padded_rows.resize(padded_rows.len().max(frame.rows_size + size + LINE / 8), 0);
        padded_rows[..frame.rows_size + LINE / 8].fill(0);
        let rows_start = padded_rows.as_ptr().addr().wrapping_neg() % LINE / 8;
        for (&(word, wide), &at) in &frame.constant_rows {
            rows::fill(&mut padded_rows[rows_start..], at, wide, word);
        }
        let (level, words, lanes) = (frame.level, frame.words.clone(), frame.lanes());
        let arrays = vec![0; frame.arrays_size * lanes];
        let area_start = rows_start + frame.rows_size;
        Self {
            level,
            words,
            padded_rows,
            rows_start,
            area_start,
            arrays,
            lanes,
            buffers: buffers.to_vec(),
        }
    }

    pub(crate) fn area(&mut self) -> &mut [u64] {
        &mut self.padded_rows[self.area_start..]
    }

    /// The lanes of a varying number.
    #[inline]
    pub(crate) fn row<T: Lane>(&mut self, slot: Slot) -> &mut [T; LANES] {
        debug_assert!(slot.is_row() && is_wide(slot.scalar) == (size_of::<T>() == 8));
        row_mut(self.rows_mut(), slot.at)
    }

    /// The same, to read.
    #[inline]
    pub(crate) fn lanes<T: Lane>(&self, slot: Slot) -> &[T; LANES] {
        row(self.rows(), slot.at)
    }

    /// Fills rows from the area, where each starts at a lane of its own width, plus `shift`.
    pub(crate) fn fetch(&mut self, places: &[(Slot, usize)], shift: usize) {
        self.exchange(
            places,
            shift,
            #[inline(always)]
            |row, lanes| row.copy_from_slice(lanes),
        );
    }

    /// The reverse of [`Self::fetch`].
    pub(crate) fn deposit(&mut self, places: &[(Slot, usize)], shift: usize) {
        self.exchange(
            places,
            shift,
            #[inline(always)]
            |row, lanes| lanes.copy_from_slice(row),
        );
    }

    /// [`Self::fetch`] with a shift for each of the first lanes.
    pub(crate) fn fetch_each(&mut self, places: &[(Slot, usize)], shifts: &[usize]) {
        self.exchange_each::<true>(places, shifts);
    }

    /// The reverse of [`Self::fetch_each`].
    pub(crate) fn deposit_each(&mut self, places: &[(Slot, usize)], shifts: &[usize]) {
        self.exchange_each::<false>(places, shifts);
    }

    fn exchange_each<const TO_ROWS: bool>(&mut self, places: &[(Slot, usize)], shifts: &[usize]) {
        fn copy<T: Lane, const TO_ROWS: bool>(
            row: &mut [T],
            area: &mut [T],
            first: usize,
            shifts: &[usize],
        ) {
            for (lane, &shift) in row.iter_mut().zip(shifts) {
                let cell = &mut area[first + shift];
                if TO_ROWS { *lane = *cell } else { *cell = *lane }
            }
        }
        let (rows, area) = self.padded_rows.split_at_mut(self.area_start);
        for &(slot, first) in places {
            let rows = &mut rows[self.rows_start..];
            if is_wide(slot.scalar) {
                copy::<u64, TO_ROWS>(row_mut::<u64>(rows, slot.at), area, first, shifts);
            } else {
                let area = bytemuck::cast_slice_mut(area);
                copy::<u32, TO_ROWS>(row_mut::<u32>(rows, slot.at), area, first, shifts);
            }
        }
    }

    /// Gives `copy` each half or whole of a row that is [`LANES`] `u32` long, and its place.
    #[inline(always)]
    fn exchange(
        &mut self,
        places: &[(Slot, usize)],
        shift: usize,
        copy: impl Fn(&mut [u32], &mut [u32]),
    ) {
        let (rows, area) = self.padded_rows.split_at_mut(self.area_start);
        let rows: &mut [u32] = bytemuck::cast_slice_mut(&mut rows[self.rows_start..]);
        let area: &mut [u32] = bytemuck::cast_slice_mut(area);
        self.level.vectorize(
            #[inline(always)]
            move || {
                for &(slot, lane) in places {
                    let halves = 1 + usize::from(is_wide(slot.scalar));
                    for half in 0..halves {
                        let row = &mut rows[2 * slot.at + half * LANES..][..LANES];
                        copy(row, &mut area[halves * (lane + shift) + half * LANES..][..LANES]);
                    }
                }
            },
        );
    }

    /// Gives every lane of a slot one value.
    pub(crate) fn set(&mut self, slot: Slot, value: Constant) {
        debug_assert_eq!(slot.scalar, value.scalar());
        if slot.is_row() {
            rows::fill(self.rows_mut(), slot.at, is_wide(slot.scalar), word_of(value));
        } else {
            self.words[slot.at] = word_of(value);
        }
    }

    /// Gives every lane of each slot its value.
    pub(crate) fn set_all(&mut self, slots: &[Slot], values: &[Constant]) {
        slots.iter().zip(values).for_each(|(&slot, &value)| self.set(slot, value));
    }

    /// Sets a varying `bool`, with one bit for each lane.
    #[inline]
    pub(crate) fn set_mask(&mut self, slot: Slot, mask: u64) {
        debug_assert!(slot.varying && slot.scalar == Scalar::Bool);
        self.words[slot.at] = mask;
    }

    /// A varying `bool`, with one bit for each lane.
    #[inline]
    pub(crate) fn mask(&self, slot: Slot) -> u64 {
        debug_assert!(slot.varying && slot.scalar == Scalar::Bool);
        self.words[slot.at]
    }

    /// Makes a varying `u64` count up from `first`.
    pub(crate) fn set_indices(&mut self, slot: Slot, first: usize) {
        debug_assert!(slot.varying && slot.scalar == Scalar::U64);
        count_up(self.level, row_mut(self.rows_mut(), slot.at), first as u64);
    }

    /// Makes a varying `u32` count from `first` by `step`, and wrap around.
    #[inline]
    pub(crate) fn set_counts(&mut self, slot: Slot, first: u32, step: u32) {
        debug_assert!(slot.varying && slot.scalar == Scalar::U32);
        let level = self.level;
        let counts = row_mut::<u32>(self.rows_mut(), slot.at);
        level.vectorize(
            #[inline(always)]
            move || {
                // Hidden, or the compiler makes one chain of scalar additions of it.
                for (count, lane) in counts.iter_mut().zip(black_box(&LANE_NUMBERS)) {
                    *count = first.wrapping_add(step.wrapping_mul(*lane));
                }
            },
        );
    }

    /// Sets one lane of a varying slot.
    pub(crate) fn set_lane(&mut self, slot: Slot, lane: usize, value: Constant) {
        debug_assert!(slot.varying && slot.scalar == value.scalar());
        if slot.is_row() {
            rows::set_lane(self.rows_mut(), slot.at, is_wide(slot.scalar), lane, word_of(value));
        } else {
            self.words[slot.at] = self.words[slot.at] & !(1 << lane) | value.bits() << lane;
        }
    }

    /// A uniform `u64`.
    #[inline]
    pub(crate) fn word(&self, slot: Slot) -> u64 {
        debug_assert!(!slot.varying && slot.scalar == Scalar::U64);
        self.words[slot.at]
    }

    pub(crate) fn get(&self, slot: Slot, lane: usize) -> Constant {
        let bits = match slot.scalar {
            Scalar::Bool => self.words[slot.at] >> lane,
            scalar if slot.varying => rows::lane(self.rows(), slot.at, is_wide(scalar), lane),
            _ => self.words[slot.at],
        };
        Constant::from_bits(slot.scalar, bits)
    }

    /// The lowest lane of `active` in which a varying `u32` is not zero, and that number.
    #[inline]
    pub(crate) fn first_nonzero(&self, slot: Slot, active: u64) -> Option<(usize, u32)> {
        debug_assert!(slot.varying && slot.scalar == Scalar::U32);
        let lanes = row::<u32>(self.rows(), slot.at);
        if lanes.iter().fold(0, |any, lane| any | lane) == 0 {
            return None;
        }
        lanes_of(active).map(|lane| (lane, lanes[lane])).find(|&(_, number)| number != 0)
    }

    #[inline]
    pub(crate) fn pick(&mut self, pick: &Pick, lane: usize) {
        let (rows, words) = (&self.padded_rows[self.rows_start..], &mut self.words[..]);
        let narrow: &[u32] = bytemuck::cast_slice(rows);
        pick.narrow.iter().for_each(|&(from, to)| words[to] = narrow[2 * from + lane].into());
        pick.wide.iter().for_each(|&(from, to)| words[to] = rows[from + lane]);
        pick.masks
            .iter()
            .for_each(|&(from, to)| words[to] = (words[from] >> lane & 1).wrapping_neg());
    }

    /// Gives each lane of some varying slots what the lane `BY` above it had, around the end. That is at most 8.
    pub(crate) fn rotate<const BY: usize>(&mut self, slots: &[Slot]) {
        #[inline(always)]
        fn rotate<T: Lane, const BY: usize>(row: &mut [T; LANES]) {
            // A vector at a time, so that each store is aligned and nothing calls `memmove`.
            const PART: usize = 8;
            let mut last = [row[0]; PART];
            for (k, lane) in last.iter_mut().enumerate() {
                *lane = row[(LANES - PART + BY + k) % LANES];
            }
            for part in 0..LANES / PART {
                let lanes = *row[part * PART + BY..].first_chunk().unwrap_or(&last);
                row.as_chunks_mut().0[part] = lanes;
            }
        }
        let (rows, words) = (&mut self.padded_rows[self.rows_start..], &mut self.words[..]);
        self.level.vectorize(
            #[inline(always)]
            move || {
                for slot in slots {
                    match slot.scalar {
                        Scalar::Bool => words[slot.at] = words[slot.at].rotate_right(BY as u32),
                        scalar if is_wide(scalar) => rotate::<u64, BY>(row_mut(rows, slot.at)),
                        _ => rotate::<u32, BY>(row_mut(rows, slot.at)),
                    }
                }
            },
        );
    }

    /// Copies slots to others of the same kinds.
    pub(crate) fn copy(&mut self, from: &[Slot], to: &[Slot]) {
        for (from, to) in from.iter().zip(to) {
            let memory = if from.is_row() { self.rows_mut() } else { &mut self.words };
            memory.copy_within(from.at..from.at + from.size(), to.at);
        }
    }

    /// Copies slots to `record`, which is as long as their [sizes](Slot::size) together.
    pub(crate) fn save(&self, slots: &[Slot], mut record: &mut [u64]) {
        for slot in slots {
            let memory = if slot.is_row() { self.rows() } else { &self.words };
            let part;
            (part, record) = record.split_at_mut(slot.size());
            part.copy_from_slice(&memory[slot.at..][..slot.size()]);
        }
    }

    /// Fills slots from what any machine [saved](Self::save) from slots of the same kinds.
    pub(crate) fn restore(&mut self, slots: &[Slot], mut record: &[u64]) {
        for slot in slots {
            let memory = if slot.is_row() { self.rows_mut() } else { &mut self.words };
            let part;
            (part, record) = record.split_at(slot.size());
            memory[slot.at..][..slot.size()].copy_from_slice(part);
        }
    }

    fn rows(&self) -> &[u64] {
        &self.padded_rows[self.rows_start..]
    }

    fn rows_mut(&mut self) -> &mut [u64] {
        &mut self.padded_rows[self.rows_start..]
    }
}

fn count_up(level: Level, indices: &mut [u64; LANES], first: u64) {
    level.vectorize(
        #[inline(always)]
        move || {
            for (lane, index) in indices.iter_mut().enumerate() {
                *index = first.wrapping_add(lane as u64);
            }
        },
    );
}

impl Drop for Machine<'_> {
    fn drop(&mut self) {
        if self.padded_rows.len() <= MOST_KEPT {
            let _ = SPARE.try_with(|spare| spare.set(mem::take(&mut self.padded_rows)));
        }
    }
}
