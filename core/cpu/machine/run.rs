//! The loop that runs programs on a machine.

use std::ops::Range;

use super::{Machine, Pick, count_up};
use crate::cpu::level::Level;
use crate::cpu::program::{Action, Instruction, Program, Rare};
use crate::cpu::rows::{self, Lane, is_wide, row, split, word_of};
use crate::cpu::strip::Strip;
use crate::cpu::{
    Columns, Frame, LANES, Slide, Slot, Streamed, Streams, arrays, first_lanes, lanes_of,
};
use crate::ir::{Constant, Scalar, eval};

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
                    Strip {
                        steps,
                        rows,
                        words,
                        lanes: 0..1,
                        picks: &[],
                        stride: 0,
                        streams: &mut Streams::default(),
                    }
                    .run(self.level, wide);
                }
                Action::Rows(function) => function(self.level, rows, [output, a, b]),
                Action::Words(function) => words[output] = function(words[a], words[b]),
                Action::LoadRun { buffer, scalar } => {
                    let (slot, start) = (
                        Slot { scalar, varying: true, counts: false, at: output },
                        [words[a], words[b]],
                    );
                    let buffer = self.buffers[buffer];
                    self.load_lanes(slot, &buffer, start, LANES);
                }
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
            return Strip {
                steps,
                rows,
                words,
                lanes,
                picks,
                stride: 0,
                streams: &mut Streams::default(),
            }
            .run(self.level, *wide);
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
        Strip {
            steps,
            rows,
            words,
            lanes,
            picks: &[],
            stride: LANES,
            streams: &mut Streams::default(),
        }
        .run(self.level, wide);
    }

    /// Runs a program on so many `blocks` of [`LANES`] items, from the start of each of the `streams`.
    pub(crate) fn stream(
        &mut self,
        program: &Streamed,
        Streams { inputs, outputs, skipped }: Streams,
        blocks: usize,
    ) {
        self.words[Frame::ACTIVE] = u64::MAX;
        let (rows, words) = (&mut self.padded_rows[self.rows_start..], &mut self.words[..]);
        let (steps, streams) = (&program.steps, &mut Streams { inputs, outputs, skipped });
        Strip { steps, rows, words, lanes: 0..blocks, picks: &[], stride: 0, streams }
            .run(self.level, program.wide);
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
            Action::Count => count_up(self.level, rows::row_mut(rows, output), words[a]),
            Action::LoadWord { buffer, scalar } => {
                words[output] = self.buffers[buffer].word(scalar, words[a], words[b]);
            }
            Action::LoadLanes { buffer, scalar, mask } => {
                let (buffer, column, size) = (&self.buffers[buffer], words[a], scalar.bytes());
                match buffer.contiguous(size, column, words[c], LANES) {
                    Some(bytes) if size >= 4 => {
                        bytemuck::cast_slice_mut(&mut rows[output..])[..bytes.len()]
                            .copy_from_slice(bytes);
                    }
                    _ => gather(buffer, scalar, words[mask], rows, output, Column::Same(column), b),
                }
            }
            Action::LoadScattered { buffer, scalar, mask } => {
                gather(&self.buffers[buffer], scalar, words[mask], rows, output, Column::Row(a), b);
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

/// Where a load finds the column of each lane.
#[derive(Clone, Copy)]
enum Column {
    Same(u64),
    Row(usize),
}

fn gather(
    buffer: &Columns,
    scalar: Scalar,
    mask: u64,
    rows: &mut [u64],
    output: usize,
    column: Column,
    items: usize,
) {
    macro_rules! gather {
        ($lane:ty) => {{
            let (output, others) = split::<$lane>(rows, output);
            let items = others.row::<u64>(items);
            match column {
                Column::Same(column)
                    if scalar.bytes() >= 4
                        && mask.count_ones() >= 16
                        && let Some(all) =
                            buffer.contiguous(scalar.bytes(), column, 0, buffer.len) =>
                {
                    let all: &[$lane] = bytemuck::cast_slice(all);
                    for (lane, &item) in output.iter_mut().zip(items) {
                        *lane = usize::try_from(item)
                            .ok()
                            .and_then(|item| all.get(item))
                            .map_or(0, |&x| x);
                    }
                }
                Column::Same(column) => {
                    buffer.gather(scalar, mask, |lane| (column, items[lane]), output)
                }
                Column::Row(columns) => {
                    let columns = others.row::<u64>(columns);
                    buffer.gather(scalar, mask, |lane| (columns[lane], items[lane]), output);
                }
            }
        }};
    }
    if is_wide(scalar) { gather!(u64) } else { gather!(u32) }
}
