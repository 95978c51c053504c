//! Randomised quasi-Monte Carlo: several scrambles of Sobol's points, whose spread gives the error.
//!
//! A level adds points to one of these replicates. A round has a level for each, and doubles them.

use super::points::{Draw, Mixture, Points, REPLICATES, Sequence};
use super::replicates::{Reading, Record, SUMMANDS, add, summands};
use super::tolerance::{Known, Tally, status, tolerances};
use super::{Bound, Recipe, Settings, outskirts, table};
use crate::element::Flat;
use crate::integrand::estimate::Code;
use crate::integrand::method::{MOST_POINTS, Method, Scheme};
use crate::integrand::piece::call;
use crate::integrand::rule_builder::{RuleBuilder, Verdict};
use crate::integrand::{Status, vegas};
use crate::ir::{Buffer, Operand, Scalar, Value};
use crate::view::Inputs;
use crate::{Element, Result, elementwise};

/// The points of each replicate in the first round, which is never believed alone. Grids have cost
/// many samples already, so with them it starts with more.
const FIRST_POINTS: u64 = 128;
const FIRST_POINTS_ON_GRIDS: u64 = 1024;

/// While nothing has been seen of a component, replicates grow until they have this many points.
const SEARCHED: u64 = 4096;

/// The default `max_evaluations`, times the number of axes.
const DEFAULT_COORDINATES: u64 = 1 << 26;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::integrand) struct QuasiMonteCarlo {
    points: Points,
    spread: Spread,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Spread {
    /// With the place among the inputs' scalars of the fewest samples after which it may defer to
    /// grids, and then of the most.
    Even(usize),
    /// With a [`Share`] for each member.
    OnGrids(Buffer),
}

/// The grids of an integral, which take turns, and the samples that they have cost.
#[derive(Clone, Copy, Element)]
pub(in crate::integrand) struct Share {
    pub(in crate::integrand) first: u64,
    pub(in crate::integrand) count: u64,
    pub(in crate::integrand) spent: u64,
    /// The most that a sample on a known peak weighs, beside the mean.
    pub(in crate::integrand) heaviest: f64,
}

pub(in crate::integrand) fn max_evaluations(settings: &Settings) -> u64 {
    let default = (DEFAULT_COORDINATES / settings.rank.max(4) as u64).next_power_of_two();
    settings.max_evaluations.unwrap_or(default.max(fewest(FIRST_POINTS))).max(REPLICATES as u64)
}

/// The samples of the first two rounds.
fn fewest(first_points: u64) -> u64 {
    2 * first_points * REPLICATES as u64
}

pub(super) fn bind(settings: &Settings, inputs: &mut Inputs) -> Result<Bound> {
    let sequence = Sequence::new(settings.rank, settings.seed, 0);
    let points = Points::bind(&sequence, &[], settings, inputs)?;
    let (first, last) = vegas::starts_after(settings).into_inner();
    let spread = Spread::Even(inputs.push_sizes(&[first, last]).start);
    Ok(QuasiMonteCarlo { points, spread }.bound(settings))
}

/// The sequence of the `points` has one more axis than the integrand, which chooses a grid.
pub(in crate::integrand) fn bind_on_grids(
    points: Points,
    shares: &[Share],
    settings: &Settings,
    inputs: &mut Inputs,
) -> Result<Bound> {
    let spread = Spread::OnGrids(table(inputs, shares.len(), |member| shares[member])?);
    Ok(QuasiMonteCarlo { points, spread }.bound(settings))
}

#[derive(Clone, Copy, Element)]
struct Course {
    status: Status,
    evaluations: u64,
    /// The points of each replicate before this round, and those that the round adds.
    done: u64,
    count: u32,
    replicate: u32,
    is_deferred: bool,
    is_peaked: bool,
}

#[elementwise]
fn begin(first_points: u64, spent: u64, max_evaluations: u64) -> Course {
    let points = (((max_evaluations - spent) / (2 * REPLICATES as u64)) | 1).min(first_points);
    Course {
        status: Status::Exhausted,
        evaluations: spent,
        done: 0,
        count: 1u32 << (63 - points.leading_zeros()),
        replicate: 0,
        is_deferred: false,
        is_peaked: false,
    }
}

/// A point's index, and what changes the keys each time that the sequence's 2^32 points are spent.
#[elementwise]
fn locate(course: Course, k: u32) -> (u32, u32) {
    // A round never crosses a multiple of 2^32.
    ((course.done as u32).wrapping_add(k), ((course.done >> 32) as u32).wrapping_mul(0x9e37_79b9))
}

#[elementwise]
fn share_of(member: usize, shares: &[Share]) -> Share {
    shares.get(member).map_or(Share { first: 0, count: 1, spent: 0, heaviest: 0.0 }, |&share| share)
}

/// The grid that a point's `digits` choose.
#[elementwise]
fn choose(share: Share, digits: u32) -> u64 {
    share.first + ((share.count * u64::from(digits)) >> 32)
}

/// Whether any component asks for more than its tolerance does.
#[derive(Clone, Copy, Element)]
struct Doubts {
    /// It was zero at every sample, and has had no search for peaks.
    is_blank: bool,
    /// It is blank, or has what may be the foot of a peak, or a halo.
    is_peaked: bool,
    /// It would gain by grids.
    is_uneven: bool,
}

/// A component's tally, and the doubts with its own. One that is written as a constant hides nothing.
/// Its error includes the mass in the [`outskirts`], which is `unseen`.
#[elementwise]
fn weigh(
    doubts: Doubts,
    reading: Reading,
    [tolerance, unseen]: [f64; 2],
    [is_constant, is_on_grids]: [bool; 2],
) -> (Tally, Doubts) {
    let Reading { error, rounding, size, is_uneven, has_outliers, is_flat } = reading;
    let is_met = error <= tolerance;
    let tally = Tally {
        is_finite: size.is_finite(),
        is_zero: size == 0.0,
        is_met,
        // A tail of a peak can be under `abs_tol`, so an error must be small beside what was seen too.
        is_seen: !(error >= 0.1 * size || has_outliers || is_flat),
        can_improve: !is_met && (rounding < tolerance || error > 2.0 * rounding),
    };
    let is_blank = !is_constant && !is_on_grids && size == 0.0;
    let has_halo = unseen > 0.5 * tolerance.max(rounding);
    let doubts = Doubts {
        is_blank: doubts.is_blank || is_blank,
        is_peaked: doubts.is_peaked || is_blank || has_halo || has_outliers || error.is_infinite(),
        is_uneven: doubts.is_uneven || is_uneven && error > 3.0 * tolerance,
    };
    (tally, doubts)
}

/// It defers only when it has taken from the `first` to the `last` number of samples.
#[elementwise]
fn decide(
    course: Course,
    tally: Tally,
    doubts: Doubts,
    [first, last]: [u64; 2],
    most: u64,
) -> Course {
    let evaluations = course.evaluations + u64::from(course.count);
    if tally.is_finite && course.replicate + 1 < REPLICATES as u32 {
        return Course { evaluations, replicate: course.replicate + 1, ..course };
    }
    let done = course.done + u64::from(course.count);
    let is_open = course.done == 0 || tally.can_improve;
    let is_searching = !tally.is_seen && done < SEARCHED;
    let count = done.min(u64::from(MOST_POINTS));
    let is_affordable = count * REPLICATES as u64 <= most.saturating_sub(evaluations);
    let needs_grids = doubts.is_peaked || doubts.is_uneven;
    let is_deferred = tally.is_finite && needs_grids && first <= evaluations && evaluations <= last;
    let goes_on = tally.is_finite && (is_open || is_searching) && is_affordable && !is_deferred;
    let count = if goes_on { count as u32 } else { 0 };
    Course {
        status: status(tally, course.done == 0 || doubts.is_blank),
        evaluations,
        done,
        count,
        replicate: 0,
        is_deferred,
        is_peaked: doubts.is_peaked,
    }
}

impl QuasiMonteCarlo {
    fn first_points(&self) -> u64 {
        if matches!(self.spread, Spread::Even(_)) { FIRST_POINTS } else { FIRST_POINTS_ON_GRIDS }
    }

    fn bound(self, settings: &Settings) -> Bound {
        let most = max_evaluations(settings);
        let evaluations = fewest(self.first_points()).min(most)..=most;
        Bound { recipe: Recipe::QuasiMonteCarlo(self), evaluations }
    }

    /// The state is a [`Course`], a [`Record`] for each component, and each one's whole error.
    pub(super) fn write(&self, mut rule: RuleBuilder) -> Result<Method> {
        let course = rule.parameters_of(&Course::__layout(), "course");
        let records: Vec<_> = (0..rule.components)
            .map(|_| rule.parameters_of(&Record::__layout(), "record"))
            .collect();
        let errors = rule.for_each_component::<f64>("error");
        let state = [&course[..], &records.concat(), &errors].concat();

        let (none, zero) = (rule.builder.index(0), rule.builder.zero(Scalar::F64));
        let (share, [spent, heaviest], defers) = match self.spread {
            Spread::Even(at) => (None, [none, zero], [rule.scalars[at], rule.scalars[at + 1]]),
            Spread::OnGrids(shares) => {
                let (member, shares) = (rule.index, rule.table(shares, "shares"));
                let share = call!(rule, share_of(member, shares))?;
                (Some(share.clone()), [share[2], share[3]], [none; 2])
            }
        };
        let mut start = call!(rule, begin(self.first_points(), spent, rule.max_evaluations))?;
        start.resize(state.len(), zero);
        // It comes before the term, whose sample must be the last.
        let unseen = match share {
            None => outskirts::masses(&mut rule)?,
            Some(_) => vec![zero; rule.components],
        };
        let k = rule.builder.parameter(Scalar::U32);
        let term = self.term(&mut rule, &course, &records, share.as_deref(), k)?;
        let totals = rule.for_each_component::<[f64; SUMMANDS]>("total");
        let next =
            self.judge(&mut rule, &course, &records, (defers, heaviest, &unseen), &totals)?;

        let stages = Scheme::levels(&state, course[3], (k, term), (&totals, next));
        let [peaked, uneven] = [Code::PEAKED, Code::UNEVEN].map(|code| rule.code(code));
        let all_zero = rule.status(Status::AllZero);
        let error = |k: usize| {
            let may_hide = share.is_none() && !rule.hides_nothing(k);
            let is_blank =
                if may_hide { records[k][3].equals(0) } else { course[0].equals(all_zero) };
            // With many axes, points that all miss are no sign that there is little to hit.
            rule.emit(is_blank.pick(f64::INFINITY, errors[k]))
        };
        let verdict = Verdict {
            values: records.iter().map(|record| record[0]).collect(),
            errors: (0..errors.len()).map(error).collect(),
            evaluations: course[1],
            status: rule.emit(course[5].pick(course[6].pick(peaked, uneven), course[0])),
        };
        rule.finish(start, stages, state, verdict)
    }

    /// The [`summands`] of each component, and the trap.
    fn term(
        &self,
        rule: &mut RuleBuilder,
        course: &[Value],
        records: &[Vec<Value>],
        share: Option<&[Value]>,
        k: Value,
    ) -> Result<Vec<Value>> {
        let located = call!(rule, locate(course, k))?;
        let draw = Draw { index: located[0], replicate: course[4], salt: located[1] };
        let mut mixture = None;
        if let Some(share) = share {
            let digits = self.points.digits(rule, draw, rule.rank)?;
            let chosen = call!(rule, choose(share, digits))?[0];
            mixture = Some(Mixture { first: share[0], count: share[1], chosen });
        }
        let (sample, mut term) = (self.points.sample(rule, draw, mixture)?, Vec::new());
        for (value, record) in sample.values.into_iter().zip(records) {
            term.extend(call!(rule, summands::<T>(value, record[0], record[2]))?);
        }
        term.push(sample.trap);
        Ok(term)
    }

    /// The state after a level.
    fn judge(
        &self,
        rule: &mut RuleBuilder,
        course: &[Value],
        records: &[Vec<Value>],
        (defers, heaviest, unseen): ([Value; 2], Value, &[Value]),
        totals: &[Value],
    ) -> Result<Vec<Value>> {
        let epsilon = rule.epsilon(1.0);
        let (mut next, mut readings, mut known) = (Vec::new(), Vec::new(), Vec::new());
        for ((record, totals), &unseen) in records.iter().zip(totals.chunks(SUMMANDS)).zip(unseen) {
            let mut added = call!(rule, add(record, totals, course[2..5], epsilon, heaviest))?;
            let mut reading = added.split_off(record.len());
            reading[0] = rule.emit(reading[0] + unseen);
            known.push(Known {
                value: added[0],
                error: reading[0],
                blur: reading[0],
                size: reading[2],
                is_erratic: rule.builder.bool(false),
            });
            next.extend(added);
            readings.push(reading);
        }
        let is_searched = rule.emit((SEARCHED as usize / 2).at_most(course[2]));
        let tolerances = tolerances(rule, &known, is_searched)?;

        let (mut each, mut doubts) = (Vec::new(), vec![rule.builder.bool(false); 3]);
        let is_on_grids = matches!(self.spread, Spread::OnGrids(_));
        for (k, (reading, tolerance)) in readings.iter().zip(tolerances).enumerate() {
            each.push(call!(
                rule,
                weigh(doubts, reading, tolerance, unseen[k], rule.hides_nothing(k), is_on_grids)
            )?);
            let with_own = each[k].split_off(5);
            if !rule.passengers.contains(&k) {
                doubts = with_own;
            }
        }
        let tally = Tally::of_all(rule, &each)?;
        let course = call!(rule, decide(course, tally, doubts, defers, rule.max_evaluations))?;
        Ok([course, next, known.iter().map(|known| known.error).collect()].concat())
    }
}
