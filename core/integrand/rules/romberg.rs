//! Romberg's method: trapezoid sums on one axis, extrapolated to a step of zero.
//!
//! The grid is bent by a parabola. On an even one, a wave whose period divides the step looks like
//! a constant at level after level; on this one its aliases differ, so the levels disagree.

use super::converge::{Advanced, Reading, Sequence};
use super::unbounded::stretch;
use super::{Bound, Recipe, Settings};
use crate::integrand::piece::call;
use crate::integrand::rule_builder::RuleBuilder;
use crate::ir::{Operand, Scalar, Value};
use crate::{Element, Real, Result, elementwise};

/// The spacing of the points varies by this much either way. Past a third, it spans an octave.
const BEND: f64 = 0.381_966_011_250_105;
/// The columns of the table. More would gain nothing in `f64`.
const COLUMNS: usize = 7;
/// No fewer intervals are believed.
const LEAST_INTERVALS: u32 = 64;
const DEFAULT_EVALUATIONS: u64 = (1 << 20) + 1;
/// The scalars of a [`Grid`].
const GRID: usize = 2;

pub(super) struct Romberg;

pub(super) fn bind(settings: &Settings) -> Bound {
    let most = settings.max_evaluations.unwrap_or(DEFAULT_EVALUATIONS).max(2);
    Bound { recipe: Recipe::Romberg, evaluations: most.min(u64::from(LEAST_INTERVALS) + 1)..=most }
}

/// A level. The first samples the limits, and each later one the middles of the last's intervals.
#[derive(Clone, Copy, Element)]
struct Grid<T: Real> {
    count: u32,
    step: T,
}

/// One component's last row of the table, and the trapezoid sum of its absolute value.
#[derive(Clone, Copy, Element)]
struct Row {
    columns: [f64; COLUMNS],
    size: f64,
}

/// The point numbered `k`, and its weight for a unit step.
#[elementwise]
fn node<T: Real>(grid: Grid<T>, k: T, lower: T, upper: T) -> (T, T) {
    let (is_first, half, bend) = (grid.step == T::ONE, T::of(0.5), T::of(BEND));
    let place = if is_first { k } else { (k + k + T::ONE) * grid.step };
    let rest = T::ONE - place;
    let (x, slope) =
        stretch(lower, upper, place * bend.mul_add(rest, T::ONE), rest * (T::ONE - bend * place));
    let weight = slope * bend.mul_add(rest - place, T::ONE) * if is_first { half } else { T::ONE };
    // An infinite limit counts as zero. If that is wrong it is a step, which the levels show.
    if x.is_finite() { (x, weight) } else { (stretch(lower, upper, half, half).0, T::ZERO) }
}

/// The next level, and whether this one may be believed.
#[elementwise]
fn halve<T: Real>(grid: Grid<T>) -> (Grid<T>, bool) {
    let count = if grid.step == T::ONE { 1 } else { 2 * grid.count };
    (Grid { count, step: T::of(0.5) * grid.step }, count >= LEAST_INTERVALS)
}

#[elementwise]
fn extrapolate(row: Row, totals: [f64; 2], step: f64) -> (Reading, Row) {
    let mut columns = [0.5 * row.columns[0] + step * totals[0]; COLUMNS];
    let mut power = 1.0;
    for column in 1..COLUMNS {
        power *= 4.0;
        let (fine, coarse) = (columns[column - 1], row.columns[column - 1]);
        // A column that has too few levels yet repeats the one before it.
        let is_filled = power * step * step <= 1.0;
        columns[column] =
            if is_filled { fine + (fine - coarse) * (power - 1.0).recip() } else { fine };
    }
    let size = 0.5 * row.size + step * totals[1];
    (Reading { value: columns[COLUMNS - 1], size, cut: 0.0 }, Row { columns, size })
}

impl Sequence for Romberg {
    fn start(rule: &mut RuleBuilder) -> Vec<Value> {
        let grid = vec![rule.builder.integer(Scalar::U32, 2), rule.builder.float(rule.float, 1.0)];
        [grid, vec![rule.emit(0.0); (COLUMNS + 1) * rule.components]].concat()
    }

    fn term(rule: &mut RuleBuilder, state: &[Value], k: Value) -> Result<Vec<Value>> {
        let node =
            call!(rule, node::<T>(state[..GRID], rule.emit(k.to(rule.float)), rule.limits(0)))?;
        let sample = rule.sample(&node[..1], None);
        let mut term = Vec::new();
        for value in sample.values {
            term.extend([node[1] * value, (node[1] * value).size()].map(|each| rule.emit(each)));
        }
        term.push(sample.trap);
        Ok(term)
    }

    fn advance(rule: &mut RuleBuilder, state: &[Value], totals: &[Value]) -> Result<Advanced> {
        let (grid, rows) = state.split_at(GRID);
        let mut state = call!(rule, halve::<T>(grid))?;
        let (is_ripe, step) = (state.remove(GRID), rule.builder.cast(grid[1], Scalar::F64));
        let mut readings = Vec::new();
        for (row, totals) in rows.chunks(COLUMNS + 1).zip(totals.chunks(2)) {
            let mut results = call!(rule, extrapolate(row, totals, step))?;
            state.extend(results.split_off(results.len() - row.len()));
            readings.extend(results);
        }
        Ok(Advanced { state, readings, is_ripe })
    }
}
