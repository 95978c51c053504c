//! The states of a loop from its last trip to its first, in a time of `n log n`.
//!
//! Trips are taken in *runs*, and a trip's state is found from the start of its run. The number of a run is read
//! as digits. The checkpoint of level `l` is the state at that number with its `l` lowest digits cleared. So
//! a step back by one run renews only the levels of the digits that change, each from the one above it.
//!
//! The last trip has the number whose bits are all set. So threads whose loops differ in length still renew
//! each level at the same time, and none waits for another.
//!
//! Each variable has its own checkpoints, which are dead code unless a trip's derivative needs that variable.

use super::Reverse;
use crate::ir::{Binary, Builder, Carried, Loop, Op, Operand, Scalar, Type, Unary, Value};

/// A run has two to this power of trips.
const RUN_BITS: usize = 3;

/// The most levels above the lowest. Digits are single bits up to 32,768 trips, and then grow.
const MOST_LEVELS: usize = 12;

/// A state so large that its checkpoints would hold more than [`ROOM`] numbers has fewer, down to this many.
const FEWEST_LEVELS: usize = 4;
const ROOM: usize = 4096;

/// How the runs of one loop are numbered. All are new values.
pub(super) struct Schedule {
    trips: Value,
    /// The bits of a digit.
    width: Value,
    digits: Value,
}

/// For each variable that is no counter.
pub(super) struct Checkpoints {
    /// Its value as the run starts, which is level 0.
    starts: Vec<Value>,
    /// An array of its values at the levels from 1 on, in a row.
    stacks: Vec<Value>,
}

impl Checkpoints {
    pub(super) fn parts(&self) -> Vec<Value> {
        [&self.starts[..], &self.stacks].concat()
    }

    pub(super) fn of_parts(parts: &[Value]) -> Self {
        let (starts, stacks) = parts.split_at(parts.len() / 2);
        Self { starts: starts.to_vec(), stacks: stacks.to_vec() }
    }

    /// Makes the starts those of a `level` of at least 1.
    fn restore(&mut self, builder: &mut Builder, level: Value) {
        let (zero, yes) = (builder.index(0), builder.bool(true));
        for (start, &stack) in self.starts.iter_mut().zip(&self.stacks) {
            let ty = builder.function().ty(*start);
            let (first, end) = (builder.emit((level - 1) * len(ty)), builder.index(len(ty)));
            *start = match ty {
                Type::Scalar(_) => builder.get(stack, first),
                Type::Array(..) => builder.count(zero..end, &[*start], |builder, k, array| {
                    let place = builder.emit(first + k);
                    let item = builder.get(stack, place);
                    vec![builder.set(array[0], k, item, yes)]
                })[0],
            };
        }
    }

    /// Keeps the starts as those of `level`.
    fn save(&mut self, builder: &mut Builder, level: Value) {
        let (zero, yes, is_stacked) =
            (builder.index(0), builder.bool(true), builder.is_not_zero(level));
        for (&start, stack) in self.starts.iter().zip(&mut self.stacks) {
            let ty = builder.function().ty(start);
            let (first, end) = (builder.emit((level - 1) * len(ty)), builder.index(len(ty)));
            let end = builder.select(is_stacked, end, zero);
            *stack = match ty {
                Type::Scalar(_) => builder.set(*stack, first, start, is_stacked),
                Type::Array(..) => builder.count(zero..end, &[*stack], |builder, k, stack| {
                    let (place, item) = (builder.emit(first + k), builder.get(start, k));
                    vec![builder.set(stack[0], place, item, yes)]
                })[0],
            };
        }
    }
}

fn len(ty: Type) -> usize {
    if let Type::Array(_, len) = ty { len as usize } else { 1 }
}

impl Reverse<'_> {
    /// The schedule of a loop of so many `trips`, and its checkpoints before any trip is visited.
    pub(super) fn schedule(&mut self, each: &Loop, trips: Value) -> (Schedule, Checkpoints) {
        let kept = each.carried.iter().filter(|variable| self.step_of(variable).is_none());
        let initials: Vec<_> = kept.map(|variable| variable.initial).collect();
        let (starts, builder) = (self.rewriter.values(&initials), &mut *self.rewriter.new);
        let types: Vec<_> = starts.iter().map(|&start| builder.function().ty(start)).collect();
        let size: usize = types.iter().copied().map(len).sum();
        let levels = (ROOM / size.max(1)).clamp(FEWEST_LEVELS, MOST_LEVELS);
        let stack = |&ty: &Type| {
            let zero = builder.zero(ty.scalar());
            builder.fill(zero, (levels * len(ty)) as u32)
        };
        let mut checkpoints = Checkpoints { starts, stacks: types.iter().map(stack).collect() };

        let last_run = builder.emit((trips.maximum(1) - 1) >> RUN_BITS);
        let (all, unused) = (
            builder.index(Scalar::U64.bits() as usize),
            builder.unary(Unary::LeadingZeros, last_run),
        );
        let width = builder.emit(((all - unused + (levels - 1)) / levels).maximum(1));
        let digits = builder.emit((all - unused + width - 1) / width);
        checkpoints.save(builder, digits);
        (Schedule { trips, width, digits }, checkpoints)
    }

    /// The loop's variables before `trip`, which is the last or else the one before that of the previous visit.
    pub(super) fn visit(
        &mut self,
        each: &Loop,
        &Schedule { trips, width, digits }: &Schedule,
        checkpoints: &mut Checkpoints,
        trip: Value,
    ) -> Vec<Value> {
        let builder = &mut *self.rewriter.new;
        let visited = builder.emit(trips - 1 - trip);
        let changed_bits = builder.emit((visited ^ (visited - 1)) >> RUN_BITS);
        let changed_bits = builder.unary(Unary::CountOnes, changed_bits);
        let stale = builder.emit(((changed_bits + width - 1) / width).minimum(digits));
        // The trip at which the checkpoint of a level stands.
        let place = |builder: &mut Builder, level: Value| {
            let (one, number) = (builder.index(1), builder.unary(Unary::Not, visited));
            let behind = number & ((one << (level * width + RUN_BITS)) - 1);
            builder.emit(trip - behind.minimum(trip))
        };

        let enter = builder.is_not_zero(stale);
        let mut renewed = Checkpoints::of_parts(&builder.open_loop_with(&checkpoints.parts()));
        let above = builder.carry(builder.depth(), stale);
        let level = builder.emit(above - 1);
        renewed.restore(builder, above);
        let (from, to) = (place(builder, above), place(builder, level));
        renewed.starts = self.advance(each, &renewed.starts, from, to);
        let builder = &mut *self.rewriter.new;
        renewed.save(builder, level);
        let (again, nexts) = (builder.is_not_zero(level), [renewed.parts(), vec![level]].concat());
        let lasts = builder.close_loop(enter, again, &nexts);
        *checkpoints = Checkpoints::of_parts(&lasts[..lasts.len() - 1]);

        let lowest = builder.index(0);
        let start = place(builder, lowest);
        let kept = self.advance(each, &checkpoints.starts, start, trip);
        self.with_counters(each, &kept, trip)
    }

    /// Takes the variables that are no counters from before the trip `from` to before the trip `to`.
    fn advance(&mut self, each: &Loop, kept: &[Value], from: Value, to: Value) -> Vec<Value> {
        let builder = &mut *self.rewriter.new;
        let (enter, currents) = (builder.emit(from.below(to)), builder.open_loop_with(kept));
        let trip = builder.carry(builder.depth(), from);
        let state = self.with_counters(each, &currents, trip);
        let (_, nexts) = self.trip(each, &state);
        let nexts = each.carried.iter().zip(nexts).filter(|(v, _)| self.step_of(v).is_none());
        let mut nexts: Vec<_> = nexts.map(|(_, next)| next).collect();
        let builder = &mut *self.rewriter.new;
        nexts.push(builder.emit(trip + 1));
        let again = builder.emit((trip + 1).below(to));
        builder.close_loop(enter, again, &nexts)[..kept.len()].to_vec()
    }

    /// All variables before `trip`, given those that are no counters.
    fn with_counters(&mut self, each: &Loop, kept: &[Value], trip: Value) -> Vec<Value> {
        let mut kept = kept.iter().copied();
        let value = |variable: &Carried| {
            let Some((op, step)) = self.step_of(variable) else { return kept.next() };
            let (initial, step) =
                (self.rewriter.value(variable.initial), self.rewriter.value(step));
            let builder = &mut *self.rewriter.new;
            let change = builder.emit(trip.to(builder.function().scalar(step)) * step);
            Some(builder.binary(op, initial, change))
        };
        each.carried.iter().filter_map(value).collect()
    }

    /// How each trip changes a counter, which is an integer that moves by a constant.
    fn step_of(&self, variable: &Carried) -> Option<(Binary, Value)> {
        let old = self.rewriter.old;
        let Op::Binary(op @ (Binary::Add | Binary::Sub), before, step) = *old.op(variable.next)
        else {
            return None;
        };
        let is_counter = before == variable.current && old.constant(step)?.scalar().is_integer();
        is_counter.then_some((op, step))
    }
}
