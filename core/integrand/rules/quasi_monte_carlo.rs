//! Randomised quasi-Monte Carlo: several scrambles of Sobol's points, whose spread gives the error.
//!
//! A level adds points to one of these replicates. A round has a level for each, and doubles them.

use std::array;

use super::sobol::{self, scramble};
use super::tilt::{self, WORTH_A_START, tilted};
use super::tolerance::{Tally, tolerances};
use super::unbounded::stretch;
use super::{Bound, Recipe, Settings};
use crate::element::Flat;
use crate::integrand::Status;
use crate::integrand::draft::{Draft, Stages, Verdict, piece};
use crate::integrand::method::{MOST_POINTS, Method};
use crate::ir::{Binary, Buffer, Scalar, Value};
use crate::storage::Storage;
use crate::view::Inputs;
use crate::{Element, Real, Result, elementwise};

const REPLICATES: usize = 16;

/// Student's t for 99.9%, on both sides, with one degree of freedom fewer than there are replicates.
const CONFIDENCE: f64 = 4.073;

/// The points of each replicate in the first round, which is never believed alone.
const FIRST_POINTS: u64 = 128;

/// While nothing has been seen, replicates grow until they have this many points.
const SEARCHED: u64 = 4096;

/// Replicates that are not enough with this many points may start again with tilted ones.
const TILTED_AT: u64 = 1 << 15;

/// The default `max_evaluations`, times the number of axes.
const DEFAULT_COORDINATES: u64 = 1 << 26;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::integrand) struct QuasiMonteCarlo {
    /// A [`sobol::table`], and then for each axis the key of each replicate.
    words: Buffer,
}

pub(super) fn bind(settings: &Settings, inputs: &mut Inputs) -> Result<Bound> {
    let mut table = sobol::table(settings.rank);
    let (seed, keys) = (sobol::mix(settings.seed), (settings.rank * REPLICATES) as u64);
    table.extend((0..keys).map(|key| sobol::mix(seed.wrapping_add(key)) as u32));
    let mut words = Storage::allocate(inputs.device(), &[table.len()], size_of::<u32>())?;
    words.store(|k| table[k])?;

    let least = 2 * FIRST_POINTS * REPLICATES as u64;
    let default = (DEFAULT_COORDINATES / settings.rank.max(4) as u64).next_power_of_two();
    let most = settings.max_evaluations.unwrap_or(default.max(least)).max(REPLICATES as u64);
    let recipe = Recipe::QuasiMonteCarlo(QuasiMonteCarlo { words: inputs.own(words) });
    Ok(Bound { recipe, evaluations: least.min(most)..=most })
}

#[derive(Clone, Copy, Element)]
struct Course {
    status: Status,
    evaluations: u64,
    /// The points of each replicate before this round, and those that the round adds.
    done: u64,
    count: u32,
    replicate: u32,
    /// Whether the points are tilted, and whether that begins with this round.
    is_tilted: bool,
    starts_again: bool,
}

/// What is known of one component.
#[derive(Clone, Copy, Element)]
struct Record {
    /// These two are as the last whole round left them.
    value: f64,
    error: f64,
    /// The sum of the samples' sizes.
    size: f64,
    /// That of this round's samples' distances from `value`.
    scatter: f64,
    /// The sum of each replicate's samples. They take turns at the front.
    sums: [f64; REPLICATES],
}

#[elementwise]
fn begin(max_evaluations: u64) -> Course {
    let points = ((max_evaluations / (2 * REPLICATES as u64)) | 1).min(FIRST_POINTS);
    let count = 1u32 << (63 - points.leading_zeros());
    Course {
        status: Status::Exhausted,
        evaluations: 0,
        done: 0,
        count,
        replicate: 0,
        is_tilted: false,
        starts_again: false,
    }
}

/// A point's coordinate, strictly between the limits, the stretch there, and its place in `[0, 1]`.
/// `words` are those of its index's bytes.
#[elementwise]
fn place<T: Real>(lower: T, upper: T, words: [u32; 4], key: u32, tilt: f64) -> (T, T, T) {
    let digits = scramble(words[0] ^ words[1] ^ words[2] ^ words[3], key);
    // The middle of one of the finest cells for which both `t` and `1 - t` are exact.
    let t = if T::EPSILON.as_f64() > f64::EPSILON {
        T::of(f64::from(f32::from_bits((digits >> 9) | 0x3f80_0000)))
            - T::of(1.0 - 1.0 / 16_777_216.0)
    } else {
        T::of(f64::from(digits).mul_add(1.0 / 4_294_967_296.0, 0.5 / 4_294_967_296.0))
    };
    let (t, rest, lean) =
        if tilt == 1.0 { (t, T::ONE - t, T::ONE) } else { tilted(t, T::of(tilt)) };
    let (x, slope) = stretch(lower, upper, t, rest);
    (x.max(lower.next_up()).min(upper.next_down()), slope * lean, t)
}

/// A point's index, and what changes the keys each time that the sequence's 2^32 points are spent.
#[elementwise]
fn locate(course: Course, k: u32) -> ([u64; 4], u32) {
    // A round never crosses a multiple of 2^32.
    let index = (course.done as u32).wrapping_add(k);
    let items = [0u32, 1, 2, 3].map(|byte| u64::from(256 * byte + ((index >> (8 * byte)) & 255)));
    (items, ((course.done >> 32) as u32).wrapping_mul(0x9e37_79b9))
}

#[elementwise]
fn summands<T: Real>(sample: T, value: f64) -> [T; 3] {
    [sample, sample.abs(), (sample - T::of(value)).abs()]
}

/// Adds a level's totals. Also gives the mean size, and the error that rounding makes.
#[elementwise]
fn add(record: Record, totals: [f64; 3], course: Course, epsilon: f64) -> (Record, f64, f64) {
    let mut sums: [f64; REPLICATES] = array::from_fn(|k| record.sums[(k + 1) % REPLICATES]);
    sums[REPLICATES - 1] += totals[0];
    let (size, scatter) = (record.size + totals[1], record.scatter + totals[2]);
    let (replicates, added) = (REPLICATES as f64, f64::from(course.count));
    let points = course.done as f64 + added;
    let each = (replicates * points).recip();
    let rounding = 4.0 * epsilon * size * each;
    if course.replicate + 1 < REPLICATES as u32 {
        return (Record { size, scatter, sums, ..record }, size * each, rounding);
    }

    let mean = sums.iter().sum::<f64>() / replicates;
    // In units of the size, so that no square overflows or vanishes.
    let unit = size.max(f64::MIN_POSITIVE).recip();
    let squares: f64 = sums.iter().map(|&sum| ((sum - mean) * unit).powi(2)).sum();
    let spread = CONFIDENCE * (squares / (replicates * (replicates - 1.0))).sqrt() * size / points;
    // Every replicate may have as many points on each side of a step. They then agree, though the
    // step's place is known only to within a few samples.
    let grain = 8.0 * each * scatter / (replicates * added);
    // No error falls faster than the power 3/2 of the points: a spread that does is small by chance.
    let ratio = course.done as f64 / points;
    let error = spread.max(grain).max(record.error * ratio * ratio.sqrt());
    let error = if course.done == 0 { spread } else { error };
    (Record { value: mean / points, error, size, scatter: 0.0, sums }, size * each, rounding)
}

/// Adds a component to a tally, and gives its whole error.
#[elementwise]
fn weigh(tally: Tally, error: f64, (size, rounding): (f64, f64), tolerance: f64) -> (Tally, f64) {
    let is_met = error + rounding <= tolerance;
    let tally = Tally {
        is_finite: tally.is_finite && size.is_finite(),
        is_zero: tally.is_zero && size == 0.0,
        is_met: tally.is_met && is_met,
        is_seen: tally.is_seen || error < 0.1 * size,
        can_improve: tally.can_improve || (!is_met && (rounding < tolerance || error > rounding)),
    };
    (tally, error + rounding)
}

#[elementwise]
fn decide(course: Course, tally: Tally, max_evaluations: u64, tilt: f64) -> Course {
    let evaluations = course.evaluations + u64::from(course.count);
    if tally.is_finite && course.replicate + 1 < REPLICATES as u32 {
        return Course {
            evaluations,
            replicate: course.replicate + 1,
            starts_again: false,
            ..course
        };
    }
    let done = course.done + u64::from(course.count);
    let is_open = course.done == 0 || tally.can_improve;
    let status = if !tally.is_finite {
        Status::NonFinite
    } else if tally.is_zero {
        Status::AllZero
    } else if is_open {
        Status::Exhausted
    } else if tally.is_met {
        Status::Converged
    } else {
        Status::Roundoff
    };
    // A tail of a peak can be under `abs_tol`, so an error must be small beside what was seen too.
    let is_searching = !tally.is_seen && done < SEARCHED;
    let count = done.min(u64::from(MOST_POINTS));
    let is_affordable = count * REPLICATES as u64 <= max_evaluations.saturating_sub(evaluations);
    let goes_on = tally.is_finite && (is_open || is_searching) && is_affordable;
    let starts_again = goes_on
        && done == TILTED_AT
        && !course.is_tilted
        && tilt > WORTH_A_START
        && max_evaluations / 4 > evaluations;
    let (done, count) = if starts_again { (0, count / 4) } else { (done, count) };
    Course {
        status,
        evaluations,
        done,
        count: if goes_on { count as u32 } else { 0 },
        replicate: 0,
        is_tilted: course.is_tilted || starts_again,
        starts_again,
    }
}

impl QuasiMonteCarlo {
    /// The state is a [`Course`], a [`Record`] for each component, each one's whole error, and
    /// for few axes the moments of [`tilt::fit`] and each axis's tilt.
    pub(super) fn write(&self, mut draft: Draft) -> Result<Method> {
        let course = draft.parameters_of(&Course::__layout(), "course");
        let records: Vec<_> = (0..draft.components)
            .map(|_| draft.parameters_of(&Record::__layout(), "record"))
            .collect();
        let errors = draft.parameters_of(&f64::__layout().repeated(draft.components), "error");
        let values: Vec<_> = records.iter().map(|record| record[0]).collect();
        let axes = Some(draft.lower.len()).filter(|&rank| rank <= tilt::MOST_AXES);
        let moments = draft
            .parameters_of(&f64::__layout().repeated(axes.map_or(0, |rank| rank + 1)), "moment");
        let tilts = draft.parameters_of(&f64::__layout().repeated(axes.unwrap_or(0)), "tilt");
        let state = [&course[..], &records.concat(), &errors, &moments, &tilts].concat();

        let mut start = draft.call(begin::__kernel(), &[draft.max_evaluations], &[])?;
        start.resize(state.len() - tilts.len(), draft.builder.zero(Scalar::F64));
        start.resize(state.len(), draft.builder.float(Scalar::F64, 1.0));
        let k = draft.builder.parameter(Scalar::U32);
        let term = self.term(&mut draft, &course, &values, &tilts, k)?;
        let totals = draft.parameters_of(&f64::__layout().repeated(term.len() - 1), "total");
        let next = judge(&mut draft, &course, &records, [&moments, &tilts], &totals)?;

        let stages = Stages::levels(&state, course[3], (k, term), (&totals, next));
        let verdict = Verdict { values, errors, evaluations: course[1], status: course[0] };
        draft.finish(start, stages, state, verdict)
    }

    /// The [`summands`] of each component, those of the moments if there are `tilts`, and the trap.
    fn term(
        &self,
        draft: &mut Draft,
        course: &[Value],
        values: &[Value],
        tilts: &[Value],
        k: Value,
    ) -> Result<Vec<Value>> {
        let (table, rank) = (draft.table(self.words, "sobol"), draft.lower.len());
        let located = draft.call(locate::__kernel(), &[course, &[k]].concat(), &[])?;
        let replicate = draft.builder.cast(course[4], Scalar::U64);
        let (mut x, mut slopes, mut places) = (Vec::new(), Vec::new(), Vec::new());
        for axis in 0..rank {
            let builder = &mut draft.builder;
            let mut load = |start: usize, item: Value| {
                let start = builder.index(start);
                let item = builder.binary(Binary::Add, item, start);
                builder.load(Scalar::U32, table.buffer, table.start, item)
            };
            let mut arguments = vec![draft.lower[axis], draft.upper[axis]];
            arguments.extend(located[..4].iter().map(|&item| load(axis * sobol::WORDS, item)));
            let key = load(rank * sobol::WORDS + axis * REPLICATES, replicate);
            arguments.push(builder.binary(Binary::Xor, key, located[4]));
            arguments
                .push(tilts.get(axis).copied().unwrap_or_else(|| builder.float(Scalar::F64, 1.0)));
            let placed = draft.call(piece!(draft, place), &arguments, &[])?;
            x.push(placed[0]);
            slopes.push(placed[1]);
            places.push(placed[2]);
        }
        let sample = draft.sample(&x, None);
        let mut term = Vec::new();
        for (sample, &value) in sample.values.into_iter().zip(values) {
            // One slope at a time, since their product alone could overflow.
            let sample =
                slopes.iter().fold(sample, |a, &b| draft.builder.binary(Binary::Mul, a, b));
            term.extend(draft.call(piece!(draft, summands), &[sample, value], &[])?);
        }
        if !tilts.is_empty() {
            let (builder, sizes) = (&mut draft.builder, term.iter().copied().skip(1).step_by(3));
            let mass = sizes.reduce(|a, b| builder.binary(Binary::Add, a, b));
            term.extend(mass);
            term.extend(
                places.into_iter().filter_map(|t| Some(builder.binary(Binary::Mul, mass?, t))),
            );
        }
        term.push(sample.trap);
        Ok(term)
    }
}

/// The state after a level.
fn judge(
    draft: &mut Draft,
    course: &[Value],
    records: &[Vec<Value>],
    [moments, tilts]: [&[Value]; 2],
    totals: &[Value],
) -> Result<Vec<Value>> {
    let epsilon = draft.epsilon(1.0);
    let (mut next, mut scales) = (Vec::new(), Vec::new());
    for (record, totals) in records.iter().zip(totals.chunks(3)) {
        let arguments = [record, totals, course, &[epsilon]].concat();
        let mut added = draft.call(add::__kernel(), &arguments, &[])?;
        scales.push(added.split_off(record.len()));
        next.push(added);
    }
    let firsts = |rows: &[Vec<Value>]| rows.iter().map(|row| row[0]).collect::<Vec<_>>();
    let tolerances = tolerances(draft, &firsts(&next), &firsts(&scales));

    let mut tally = Tally::start(draft);
    let mut errors = Vec::new();
    for ((record, scales), tolerance) in next.iter().zip(&scales).zip(tolerances) {
        let arguments = [&tally, &record[1..2], scales, &[tolerance]].concat();
        tally = draft.call(weigh::__kernel(), &arguments, &[])?;
        errors.extend(tally.pop());
    }
    let added = moments.iter().zip(&totals[3 * records.len()..]);
    let moments: Vec<_> = added.map(|(&a, &b)| draft.builder.binary(Binary::Add, a, b)).collect();
    let (fitted, strength) = tilt::fit(draft, &moments)?;
    let arguments = [course, &tally, &[draft.max_evaluations, strength]].concat();
    let course = draft.call(decide::__kernel(), &arguments, &[])?;

    let (starts_again, builder) = (course[course.len() - 1], &mut draft.builder);
    let zero = builder.zero(Scalar::F64);
    let records: Vec<_> =
        next.concat().into_iter().map(|kept| builder.select(starts_again, zero, kept)).collect();
    let tilts =
        fitted.into_iter().zip(tilts).map(|(new, &old)| builder.select(starts_again, new, old));
    Ok([course, records, errors, moments, tilts.collect()].concat())
}
