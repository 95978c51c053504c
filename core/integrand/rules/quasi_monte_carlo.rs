//! Randomised quasi-Monte Carlo: several scrambles of Sobol's points, whose spread gives the error.
//!
//! A level adds points to one of these replicates. A round has a level for each, and doubles them.

use super::points::{Draw, Mixture, Points, REPLICATES, Sequence};
use super::replicates::{Reading, Record, SUMMANDS, add, summands};
use super::tolerance::{Known, Tally, tolerances};
use super::{Bound, Recipe, Settings, table};
use crate::element::Flat;
use crate::integrand::estimate::Code;
use crate::integrand::method::{MOST_POINTS, Method};
use crate::integrand::rule_builder::{RuleBuilder, Stages, Verdict, piece};
use crate::integrand::{Status, vegas};
use crate::ir::{Buffer, Compare, Scalar, Value};
use crate::view::Inputs;
use crate::{Element, Result, elementwise};

/// The points of each replicate in the first round, which is never believed alone. Grids have cost
/// many samples already, so with them it starts with more.
const FIRST_POINTS: u64 = 128;
const FIRST_POINTS_ON_GRIDS: u64 = 1024;

/// While nothing has been seen, replicates grow until they have this many points.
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
    /// With the place among the inputs' scalars of the samples after which it may defer to grids.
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
    let spread = Spread::Even(inputs.push_sizes(&[vegas::starts_after(settings)]).start);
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
    shares.get(member).map_or(Share { first: 0, count: 1, spent: 0 }, |&share| share)
}

/// The grid that a point's `digits` choose.
#[elementwise]
fn choose(share: Share, digits: u32) -> u64 {
    share.first + ((share.count * u64::from(digits)) >> 32)
}

/// Adds a component to a tally, and to whether any would gain by grids.
#[elementwise]
fn weigh(tally: Tally, needs_grids: bool, reading: Reading, tolerance: f64) -> (Tally, bool) {
    let Reading { error, rounding, size, is_uneven, has_outliers } = reading;
    let is_met = error <= tolerance;
    let tally = Tally {
        is_finite: tally.is_finite && size.is_finite(),
        is_zero: tally.is_zero && size == 0.0,
        is_met: tally.is_met && is_met,
        is_seen: tally.is_seen || error < 0.1 * size && !has_outliers,
        can_improve: tally.can_improve
            || !is_met && (rounding < tolerance || error > 2.0 * rounding),
    };
    (tally, needs_grids || is_uneven && error > 3.0 * tolerance)
}

/// It defers only just when it has taken `defers_at` samples.
#[elementwise]
fn decide(course: Course, tally: Tally, needs_grids: bool, defers_at: u64, most: u64) -> Course {
    let evaluations = course.evaluations + u64::from(course.count);
    if tally.is_finite && course.replicate + 1 < REPLICATES as u32 {
        return Course { evaluations, replicate: course.replicate + 1, ..course };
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
    let is_affordable = count * REPLICATES as u64 <= most.saturating_sub(evaluations);
    let is_deferred = tally.is_finite && needs_grids && evaluations == defers_at;
    let goes_on = tally.is_finite && (is_open || is_searching) && is_affordable && !is_deferred;
    let count = if goes_on { count as u32 } else { 0 };
    Course { status, evaluations, done, count, replicate: 0, is_deferred }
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

        let none = rule.builder.index(0);
        let (share, spent, defers_at) = match self.spread {
            Spread::Even(defers_at) => (None, none, rule.scalars[defers_at]),
            Spread::OnGrids(shares) => {
                let (member, shares) = (rule.index, rule.table(shares, "shares"));
                let share = rule.call(share_of::__kernel(), &[member], &[shares])?;
                (Some(share.clone()), share[2], none)
            }
        };
        let first_points = rule.builder.index(self.first_points() as usize);
        let arguments = [first_points, spent, rule.max_evaluations];
        let mut start = rule.call(begin::__kernel(), &arguments, &[])?;
        start.resize(state.len(), rule.builder.zero(Scalar::F64));
        let k = rule.builder.parameter(Scalar::U32);
        let term = self.term(&mut rule, &course, &records, share.as_deref(), k)?;
        let totals = rule.for_each_component::<[f64; SUMMANDS]>("total");
        let next = judge(&mut rule, &course, &records, defers_at, &totals)?;

        let stages = Stages::levels(&state, course[3], (k, term), (&totals, next));
        let (peaked, all_zero) = (rule.code(Code::PEAKED), rule.status(Status::AllZero));
        let builder = &mut rule.builder;
        // With many axes, points that all miss are no sign that there is little to hit.
        let is_blank = builder.compare(Compare::Eq, course[0], all_zero);
        let unknown = builder.float(Scalar::F64, f64::INFINITY);
        let verdict = Verdict {
            values: records.iter().map(|record| record[0]).collect(),
            errors: errors.iter().map(|&error| builder.select(is_blank, unknown, error)).collect(),
            evaluations: course[1],
            status: builder.select(course[5], peaked, course[0]),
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
        let located = rule.call(locate::__kernel(), &[course, &[k]].concat(), &[])?;
        let draw = Draw { index: located[0], replicate: course[4], salt: located[1] };
        let mut mixture = None;
        if let Some(share) = share {
            let digits = self.points.digits(rule, draw, rule.lower.len())?;
            let chosen = rule.call(choose::__kernel(), &[share, &[digits]].concat(), &[])?[0];
            mixture = Some(Mixture { first: share[0], count: share[1], chosen });
        }
        let (sample, mut term) = (self.points.sample(rule, draw, mixture)?, Vec::new());
        for (value, record) in sample.values.into_iter().zip(records) {
            term.extend(rule.call(piece!(rule, summands), &[value, record[0], record[2]], &[])?);
        }
        term.push(sample.trap);
        Ok(term)
    }
}

/// The state after a level.
fn judge(
    rule: &mut RuleBuilder,
    course: &[Value],
    records: &[Vec<Value>],
    defers_at: Value,
    totals: &[Value],
) -> Result<Vec<Value>> {
    let epsilon = rule.epsilon(1.0);
    let (mut next, mut readings, mut known) = (Vec::new(), Vec::new(), Vec::new());
    for (record, totals) in records.iter().zip(totals.chunks(SUMMANDS)) {
        let arguments = [record, totals, &course[2..5], &[epsilon]].concat();
        let mut added = rule.call(add::__kernel(), &arguments, &[])?;
        let reading = added.split_off(record.len());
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
    let searched = rule.builder.index(SEARCHED as usize / 2);
    let is_searched = rule.builder.compare(Compare::Le, searched, course[2]);
    let tolerances = tolerances(rule, &known, is_searched)?;

    let mut tally = Tally::start(rule);
    tally.push(rule.builder.bool(false));
    for (reading, tolerance) in readings.iter().zip(tolerances) {
        tally = rule.call(weigh::__kernel(), &[&tally[..], reading, &[tolerance]].concat(), &[])?;
    }
    let arguments = [course, &tally, &[defers_at, rule.max_evaluations]].concat();
    let course = rule.call(decide::__kernel(), &arguments, &[])?;
    Ok([course, next, known.iter().map(|known| known.error).collect()].concat())
}
