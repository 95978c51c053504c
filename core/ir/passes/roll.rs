//! Loop rerolling: long runs of like operations become loops, in their own order.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::mem::discriminant;

use super::{WIDE, clean};
use crate::ir::rewrite::Rewriter;
use crate::ir::{Binary, Builder, Compare, Function, Op, Scalar, Statement, Value};

/// The fewest trips of a loop.
const FEWEST_TRIPS: usize = 8;

/// The most links of a chain in one trip.
const LONGEST_PERIOD: usize = 8;

/// `function` with the same bits in every result. A long sum, or a chain of another operation, becomes a
/// loop. So does a long run of like results, which are then the items of an array that the loop fills.
pub(crate) fn roll(function: &Function) -> Function {
    roll_from(function, FEWEST_TRIPS, FEWEST_TRIPS)
}

/// The same, for only the runs over wide items. Shorter ones are quicker in registers.
pub(crate) fn roll_wide(function: &Function) -> Function {
    // The first links of a chain are often folded, or unlike the rest.
    roll_from(function, WIDE - 4, WIDE + 1)
}

fn roll_from(function: &Function, fewest_trips: usize, fewest_results: usize) -> Function {
    let shapes = shapes(function);
    let mut chains = chains(function, &shapes, fewest_trips);
    let mut builder = Builder::default();
    let mut rewriter = Rewriter::with_parameters(function, &mut builder);
    rewriter.run(&mut |rewriter, value| chains.remove(&value).map(|chain| chain.write(rewriter)));
    let mut results = Vec::new();
    for run in function.results.chunk_by(|a, b| shapes[a.index()] == shapes[b.index()]) {
        let is_plain = matches!(function.op(run[0]), Op::Constant(_) | Op::Bound | Op::Get { .. });
        results.extend(match run.len() < fewest_results || is_plain {
            true => rewriter.values(run),
            false => fill(&mut rewriter, run),
        });
    }
    clean(&builder.finish(results))
}

/// Writes the `k`th of several old values once, as a function of `k`.
pub(super) struct Indexer {
    k: Value,
    known: HashMap<Vec<Value>, Value>,
}

impl Indexer {
    pub(super) fn new(k: Value) -> Self {
        Self { k, known: HashMap::new() }
    }

    /// The `values` are scalars of one type, which `rewriter` has copied. The more alike they are, the
    /// shorter this is: where they differ, it picks from an array of them.
    pub(super) fn pick(&mut self, rewriter: &mut Rewriter, values: &[Value]) -> Value {
        let (old, first) = (rewriter.old, values[0]);
        if values.iter().all(|&value| value == first) {
            return rewriter.value(first);
        } else if let Some(&known) = self.known.get(values) {
            return known;
        }
        let is_alike = |&value: &Value| kind(old, value) == kind(old, first);
        let new = if let Some((base, start, step)) = progression(old, values) {
            let (scalar, base) = (old.scalar(first), base.map(|base| rewriter.value(base)));
            let builder = &mut *rewriter.new;
            let [start, step] = [start, step].map(|number| builder.integer(scalar, number));
            let k = builder.cast(self.k, scalar);
            let distance = builder.binary(Binary::Mul, k, step);
            base.into_iter().chain([start]).fold(distance, |a, b| builder.binary(Binary::Add, b, a))
        } else if is_operation(old, first) && values.iter().all(is_alike) {
            let operands: Vec<_> = values.iter().map(|&value| old.op(value).operands()).collect();
            let mut places = 0..;
            let op = old.op(first).map_operands(|_| {
                let place = places.next().unwrap_or_default();
                self.pick(rewriter, &Vec::from_iter(operands.iter().map(|own| own[place])))
            });
            let new = rewriter.new.push(op, old.ty(first));
            if values.iter().any(|&value| old.is_risky(value)) {
                rewriter.new.risky(new)
            } else {
                new
            }
        } else {
            let items = rewriter.values(values);
            let array = rewriter.new.array(items);
            rewriter.new.get(array, self.k)
        };
        self.known.insert(values.to_vec(), new);
        new
    }
}

/// Whether like values can be taken apart into their operands.
fn is_operation(function: &Function, value: Value) -> bool {
    !matches!(function.op(value), Op::Constant(_) | Op::Bound | Op::Get { .. } | Op::Len(_))
}

/// An operation without its operands, and the types that it takes and gives.
fn kind(function: &Function, value: Value) -> (Op, Scalar, Option<Scalar>) {
    let (op, any) = (function.op(value), function.values().next().unwrap_or(value));
    let taken = op.operands().first().map(|&operand| function.scalar(operand));
    (op.map_operands(|_| any), function.scalar(value), taken)
}

/// If integers are evenly spaced: the value that all add to, if any, the first addend, and the step.
fn progression(function: &Function, values: &[Value]) -> Option<(Option<Value>, i128, i128)> {
    let known = |value| function.constant(value).map(|number| number.as_integer());
    let scalar = function.scalar(values[0]);
    if scalar.is_float() || scalar == Scalar::Bool {
        return None;
    }
    let parts = |value| match (known(value), function.op(value)) {
        (Some(number), _) => (None, number),
        (_, &Op::Binary(Binary::Add, base, addend)) if let Some(n) = known(addend) => {
            (Some(base), n)
        }
        _ => (Some(value), 0),
    };
    let ((base, start), (_, second)) = (parts(values[0]), parts(values[1]));
    let is_in_place =
        |(&value, k): (&Value, i128)| parts(value) == (base, start + k * (second - start));
    values.iter().zip(0..).all(is_in_place).then_some((base, start, second - start))
}

/// A hash of each value's expression, which is the same for those that differ only in what they read.
pub(super) fn shapes(function: &Function) -> Vec<u64> {
    let (mut shapes, hasher) = (Vec::new(), BuildHasherDefault::<DefaultHasher>::default());
    for value in function.values() {
        shapes.push(match function.op(value) {
            Op::Load { buffer, .. } => hasher.hash_one((buffer, function.scalar(value))),
            op if is_operation(function, value) => {
                let operands = op.operands().into_iter().map(|operand| shapes[operand.index()]);
                hasher.hash_one((kind(function, value), operands.collect::<Vec<u64>>()))
            }
            op => hasher.hash_one((discriminant(op), function.scalar(value))),
        });
    }
    shapes
}

/// An operation, and the place of the operand that the link before it gave.
#[derive(Clone, Copy)]
struct Link {
    value: Value,
    place: usize,
}

/// Links that repeat every `period`.
struct Chain {
    links: Vec<Link>,
    period: usize,
}

/// Those that are worth a loop, by their last value.
fn chains(function: &Function, shapes: &[u64], fewest_trips: usize) -> HashMap<Value, Chain> {
    use Binary::{Add, And, Max, Min, Mul, Or, Sub};
    let (uses, mut lengths) = (function.use_counts(), vec![0_usize; function.value_count()]);
    let mut links = HashMap::new();
    let outside_loops = || {
        function.body.iter().filter_map(|statement| match *statement {
            Statement::Let(value) => Some(value),
            _ => None,
        })
    };
    for value in outside_loops() {
        let places = match function.op(value) {
            Op::Binary(Add | And | Max | Min | Mul | Or, ..) => 0..2,
            Op::Binary(Sub, ..) => 0..1,
            Op::Fma(..) => 2..3,
            _ => continue,
        };
        let operands = function.op(value).operands();
        let length = |place: &usize| {
            let operand = operands[*place].index();
            if uses[operand] == 1 { lengths[operand] } else { 0 }
        };
        let place = places.rev().max_by_key(length).unwrap_or_default();
        lengths[value.index()] = 1 + length(&place);
        links.insert(value, Link { value, place });
    }

    let mut chains = HashMap::new();
    for end in outside_loops().rev().filter(|end| lengths[end.index()] >= fewest_trips) {
        let (mut all, mut next) = (Vec::new(), end);
        while all.len() < lengths[end.index()]
            && let Some(link) = links.remove(&next)
        {
            next = function.op(next).operands()[link.place];
            all.push(link);
        }
        let shape = |link: &Link| {
            let mut operands = function.op(link.value).operands();
            operands.remove(link.place);
            let others: Vec<_> = operands.iter().map(|operand| shapes[operand.index()]).collect();
            (kind(function, link.value), link.place, others)
        };
        let (shapes, mut start) = (Vec::from_iter(all.iter().map(shape)), 0);
        while start < all.len() {
            let repeated = |period: usize| {
                let rest = &shapes[start..];
                let same = rest.iter().skip(period).zip(rest).take_while(|(a, b)| a == b).count();
                (1 + same / period, period)
            };
            let found =
                (1..=LONGEST_PERIOD).rev().map(repeated).filter(|found| found.0 >= fewest_trips);
            let (trips, period) =
                found.max_by_key(|(trips, period)| trips * period).unwrap_or((1, 1));
            if trips > 1 {
                let links = all[start..][..trips * period].iter().rev().copied().collect();
                chains.insert(all[start].value, Chain { links, period });
            }
            start += trips * period;
        }
    }
    chains
}

impl Chain {
    fn write(&self, rewriter: &mut Rewriter) -> Value {
        let (old, first) = (rewriter.old, self.links[0]);
        let initial = rewriter.value(old.op(first.value).operands()[first.place]);
        counted(rewriter, self.links.len() / self.period, initial, |rewriter, indexer, so_far| {
            (0..self.period).fold(so_far, |so_far, phase| {
                let Link { value, place } = self.links[phase];
                let like = self.links[phase..].iter().step_by(self.period);
                let is_risky = like.clone().any(|link| old.is_risky(link.value));
                let operands: Vec<_> = like.map(|link| old.op(link.value).operands()).collect();
                let mut places = 0..;
                let op = old.op(value).map_operands(|_| match places.next().unwrap_or_default() {
                    own if own == place => so_far,
                    other => indexer
                        .pick(rewriter, &Vec::from_iter(operands.iter().map(|all| all[other]))),
                });
                let new = rewriter.new.push(op, old.ty(value));
                if is_risky { rewriter.new.risky(new) } else { new }
            })
        })
    }
}

/// The same `values`, from an array that a loop fills.
fn fill(rewriter: &mut Rewriter, values: &[Value]) -> Vec<Value> {
    let (zero, yes) = (rewriter.new.zero(rewriter.old.scalar(values[0])), rewriter.new.bool(true));
    let empty = rewriter.new.fill(zero, values.len() as u32);
    let array = counted(rewriter, values.len(), empty, |rewriter, indexer, array| {
        let item = indexer.pick(rewriter, values);
        rewriter.new.set(array, indexer.k, item, yes)
    });
    let builder = &mut *rewriter.new;
    let item = |k| {
        let k = builder.index(k);
        builder.get(array, k)
    };
    (0..values.len()).map(item).collect()
}

/// The last value of a variable that `trip` changes so many times.
fn counted(
    rewriter: &mut Rewriter,
    trips: usize,
    initial: Value,
    trip: impl FnOnce(&mut Rewriter, &mut Indexer, Value) -> Value,
) -> Value {
    let [zero, one, end] = [0, 1, trips].map(|number| rewriter.new.index(number));
    let enter = rewriter.new.bool(true);
    rewriter.new.open_loop();
    let [variable, k] =
        [initial, zero].map(|start| rewriter.new.carry(rewriter.new.depth(), start));
    let next = trip(rewriter, &mut Indexer::new(k), variable);
    let after = rewriter.new.binary(Binary::Add, k, one);
    let again = rewriter.new.compare(Compare::Lt, after, end);
    rewriter.new.close_loop(enter, again, &[next, after])[0]
}
