//! One thread's memory, and the loop that runs programs on it.

use std::hint::black_box;
use std::ops::Range;

use super::level::Level;
use super::program::{Action, Instruction, Program, Rare};
use super::rows::{self, Lane, is_wide, row, row_mut, split, word_of};
use super::strip::Strip;
use super::{Frame, LANES, Planes, PlanesMut, Slide, Slot, arrays, first_lanes, lanes_of};
use crate::ir::{Constant, Scalar, eval};

/// Rows start on a cache line, so that no vector straddles two.
const LINE: usize = 64;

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
    buffers: &'a [Planes<'a>],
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

/// Moving values in and out.
impl<'a> Machine<'a> {
    pub(crate) fn new(frame: &Frame, buffers: &'a [Planes<'a>]) -> Self {
        Self::with_area(frame, buffers, 0)
    }

    /// A machine with an area of `size` more `u64` behind its rows, for the pattern's own use. It
    /// starts on a cache line, and a [`Slide`] works in it without copying.
    pub(crate) fn with_area(frame: &Frame, buffers: &'a [Planes<'a>], size: usize) -> Self {
        let mut padded_rows = vec![0_u64; frame.rows_size + size + LINE / 8];
        let rows_start = padded_rows.as_ptr().addr().wrapping_neg() % LINE / 8;
        for (&(word, wide), &at) in &frame.constant_rows {
            rows::fill(&mut padded_rows[rows_start..], at, wide, word);
        }
        let (level, words, lanes) = (frame.level, frame.words.clone(), frame.lanes());
        let arrays = vec![0; frame.arrays_size * lanes];
        let area_start = rows_start + frame.rows_size;
        Self { level, words, padded_rows, rows_start, area_start, arrays, lanes, buffers }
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
        let level = self.level;
        let indices = row_mut::<u64>(self.rows_mut(), slot.at);
        level.vectorize(
            #[inline(always)]
            move || {
                for (lane, index) in indices.iter_mut().enumerate() {
                    *index = first as u64 + lane as u64;
                }
            },
        );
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

    pub(crate) fn get(&self, slot: Slot, lane: usize) -> Constant {
        let bits = match slot.scalar {
            Scalar::Bool => self.words[slot.at] >> lane,
            scalar if slot.varying => rows::lane(self.rows(), slot.at, is_wide(scalar), lane),
            _ => self.words[slot.at],
        };
        Constant::from_bits(slot.scalar, bits)
    }

    /// The lowest lane of `active` in which a varying `u32` is not zero.
    #[inline]
    pub(crate) fn first_nonzero(&self, slot: Slot, active: u64) -> Option<usize> {
        debug_assert!(slot.varying && slot.scalar == Scalar::U32);
        let lanes = row::<u32>(self.rows(), slot.at);
        if lanes.iter().fold(0, |any, lane| any | lane) == 0 {
            return None;
        }
        lanes_of(active).find(|&lane| lanes[lane] != 0)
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

    /// Writes the first `count` lanes of varying slots as the next items of `output`.
    pub(crate) fn write(&self, slots: &[Slot], count: usize, output: &mut PlanesMut) {
        for (&slot, (scalar, bytes)) in slots.iter().zip(output.advance(count)) {
            debug_assert!(slot.varying && slot.scalar == scalar);
            let bits = (0..LANES).map(|lane| self.get(slot, lane).bits());
            match scalar.bytes() {
                1 => bytes.iter_mut().zip(bits).for_each(|(byte, bits)| *byte = bits as u8),
                2 => (bytes.as_chunks_mut().0.iter_mut().zip(bits))
                    .for_each(|(pair, bits)| *pair = (bits as u16).to_ne_bytes()),
                _ => {
                    let lanes: &[u8] = bytemuck::cast_slice(&self.rows()[slot.at..]);
                    bytes.copy_from_slice(&lanes[..bytes.len()]);
                }
            }
        }
    }

    fn rows(&self) -> &[u64] {
        &self.padded_rows[self.rows_start..]
    }

    fn rows_mut(&mut self) -> &mut [u64] {
        &mut self.padded_rows[self.rows_start..]
    }
}

/// Running programs.
impl Machine<'_> {
    /// Runs a program for the lanes of `active`, which has some, and none past [`Frame::lanes`].
    /// Other lanes may hold anything: they keep no loop going, and their results mean nothing. So
    /// a program with a uniform result needs lane 0.
    #[inline]
    pub(crate) fn run(&mut self, program: &Program, active: u64) {
        debug_assert!(active != 0 && active & !first_lanes(self.lanes) == 0);
        self.words[Frame::ACTIVE] = active;
        let mut next = 0;
        while let Some(instruction) = program.instructions.get(next) {
            next += 1;
            let (rows, words) = (&mut self.padded_rows[self.rows_start..], &mut self.words[..]);
            let &Instruction { ref action, output, inputs: [a, b, _] } = instruction;
            // So few cases are told apart by tests, which cost far less than a jump through a table.
            match *action {
                Action::Strip { wide, ref steps } => {
                    Strip { steps, rows, words, lanes: 0..1, picks: &[], stride: 0 }
                        .run(self.level, wide);
                }
                Action::Rows(function) => function(self.level, rows, [output, a, b]),
                Action::Words(function) => words[output] = function(words[a], words[b]),
                _ => next = self.run_control(instruction).unwrap_or(next),
            }
        }
    }

    /// Runs an instruction that the main loop does not, and gives where it jumps to.
    #[inline(never)]
    fn run_control(&mut self, instruction: &Instruction) -> Option<usize> {
        let &Instruction { ref action, output, inputs: [a, b, c] } = instruction;
        let words = &mut self.words[..];
        match *action {
            Action::Choose => words[output] = words[a] & words[b] | !words[a] & words[c],
            Action::Skip { to } => {
                words[output] = words[a] & words[b];
                return (words[output] == 0).then_some(to);
            }
            Action::Repeat { to } => {
                words[output] = words[a] & words[b];
                return (words[output] != 0).then_some(to);
            }
            _ => self.run_other(instruction),
        }
        None
    }

    /// For each of `lanes` in turn, [picks](Self::pick) that lane and [runs](Self::run) a program.
    pub(crate) fn sweep(
        &mut self,
        pick: &Pick,
        lanes: Range<usize>,
        program: &Program,
        active: u64,
    ) {
        // Plain arithmetic is one strip, which need not be left between runs.
        if let [Instruction { action: Action::Strip { wide, steps }, .. }] =
            &program.instructions[..]
            && let (picks, other) =
                if *wide { (&pick.wide, &pick.narrow) } else { (&pick.narrow, &pick.wide) }
            && other.is_empty()
            && pick.masks.is_empty()
        {
            self.words[Frame::ACTIVE] = active;
            let (rows, words) = (&mut self.padded_rows[self.rows_start..], &mut self.words[..]);
            return Strip { steps, rows, words, lanes, picks, stride: 0 }.run(self.level, *wide);
        }
        for lane in lanes {
            self.pick(pick, lane);
            self.run(program, active);
        }
    }

    /// Runs a slide with each of `shifts`, and up to [`LANES`] past them. The first is even.
    pub(crate) fn slide(&mut self, slide: &Slide, shifts: Range<usize>) {
        debug_assert!(shifts.start.is_multiple_of(2));
        self.words[Frame::ACTIVE] = u64::MAX;
        let Slide { wide, ref steps } = *slide;
        let first = self.area_start + if wide { shifts.start } else { shifts.start / 2 };
        let (rows, words) = (&mut self.padded_rows[first..], &mut self.words[..]);
        let lanes = 0..shifts.len().div_ceil(LANES);
        Strip { steps, rows, words, lanes, picks: &[], stride: LANES }.run(self.level, wide);
    }

    /// Kept apart so that the loop of the common instructions stays small.
    #[inline(never)]
    fn run_other(&mut self, instruction: &Instruction) {
        let (rows, words) = (&mut self.padded_rows[self.rows_start..], &mut self.words[..]);
        let &Instruction { ref action, output, inputs } = instruction;
        let [a, b, c] = inputs;
        match *action {
            Action::EvaluateWord(ref rare) => {
                words[output] = evaluate(rare, |k, _| words[inputs[k]])
            }
            Action::HostMath { function, wide, mask } => {
                let (mask, at) = (words[mask], [output, a, b]);
                if wide {
                    each_lane(rows, mask, at, |x, y| function.host_f64(x, y));
                } else {
                    each_lane(rows, mask, at, |x, y| function.host_f32(x, y));
                }
            }
            Action::EvaluateLanes { ref rare, mask } => {
                for lane in lanes_of(words[mask]) {
                    let word = evaluate(rare, |k, wide| rows::lane(rows, inputs[k], wide, lane));
                    rows::set_lane(rows, output, is_wide(rare.result), lane, word);
                }
            }
            Action::FirstLane { wide } => words[output] = rows::lane(rows, a, wide, 0),
            Action::Len { buffer } => words[output] = self.buffers[buffer].len as u64,
            Action::FindRun => words[output] = find_run(self.level, row(rows, a)),
            Action::LoadWord { buffer, scalar } => {
                words[output] = self.buffers[buffer].word(scalar, words[a], words[b]);
            }
            Action::LoadLanes { buffer, scalar, mask } => {
                let (buffer, plane, size) = (&self.buffers[buffer], words[a], scalar.bytes());
                match buffer.contiguous(size, plane, words[c]) {
                    Some(bytes) if size >= 4 => {
                        bytemuck::cast_slice_mut(&mut rows[output..])[..bytes.len()]
                            .copy_from_slice(bytes);
                    }
                    _ => gather(buffer, scalar, words[mask], rows, output, Plane::Same(plane), b),
                }
            }
            Action::LoadScattered { buffer, scalar, mask } => {
                gather(&self.buffers[buffer], scalar, words[mask], rows, output, Plane::Row(a), b);
            }
            Action::LookUp(ref table) => {
                let items = table.items(words);
                words[output] = items[words[a].min(items.len() as u64 - 1) as usize];
            }
            Action::Array { ref action, wide, len } => {
                let run = if wide { arrays::run::<u64> } else { arrays::run::<u32> };
                let (arrays, lanes) = (&mut self.arrays[..], self.lanes);
                run(action, len, output, inputs, arrays::Memory { arrays, rows, words, lanes });
            }
            _ => unreachable!("the main loop runs {action:?}"),
        }
    }
}

/// `input` gives a word from an input's position and whether it is wide.
fn evaluate(rare: &Rare, input: impl Fn(usize, bool) -> u64) -> u64 {
    let known = |value| {
        let position = rare.operands.iter().position(|operand| operand.0 == value)?;
        let scalar = rare.operands[position].1;
        Some(Constant::from_bits(scalar, input(position, is_wide(scalar))))
    };
    word_of(eval::op(&rare.op, rare.result, known).expect("a rare operation is on scalars"))
}

fn each_lane<T: Lane>(rows: &mut [u64], mask: u64, at: [usize; 3], f: impl Fn(T, T) -> T) {
    let (output, others) = split(rows, at[0]);
    let (a, b) = (others.row(at[1]), others.row(at[2]));
    lanes_of(mask).for_each(|lane| output[lane] = f(a[lane], b[lane]));
}

fn find_run(level: Level, indices: &[u64; LANES]) -> u64 {
    level.vectorize(
        #[inline(always)]
        || {
            let mut differences = 0;
            for (lane, &index) in indices.iter().enumerate() {
                differences |= index ^ indices[0].wrapping_add(lane as u64);
            }
            if differences == 0 { indices[0] } else { u64::MAX }
        },
    )
}

/// Where a load finds the plane of each lane.
#[derive(Clone, Copy)]
enum Plane {
    Same(u64),
    Row(usize),
}

fn gather(
    buffer: &Planes,
    scalar: Scalar,
    mask: u64,
    rows: &mut [u64],
    output: usize,
    plane: Plane,
    items: usize,
) {
    macro_rules! gather {
        ($lane:ty) => {{
            let (output, others) = split::<$lane>(rows, output);
            let items = others.row::<u64>(items);
            match plane {
                Plane::Same(plane) => {
                    buffer.gather(scalar, mask, |lane| (plane, items[lane]), output)
                }
                Plane::Row(planes) => {
                    let planes = others.row::<u64>(planes);
                    buffer.gather(scalar, mask, |lane| (planes[lane], items[lane]), output);
                }
            }
        }};
    }
    if is_wide(scalar) { gather!(u64) } else { gather!(u32) }
}
