//! The first panels of an integral that has breakpoints or a half period of its own.

use super::panel::{Panel, QUARTERS, anchors_inside, count_below, quarter_of};
use crate::integrand::piece::call;
use crate::integrand::rule_builder::RuleBuilder;
use crate::ir::{Operand, Scalar, Table, Value};
use crate::{Real, Result, elementwise};

/// The half periods in a panel whose error is within the default tolerance.
const HALF_PERIODS: f64 = 3.0;

/// Waves make no more first panels than this. Splits take it from there.
const MOST_PANELS: u32 = 1024;

/// The number of panels, and the one numbered `k`. The last `places` of the rule's hints are
/// anchors beside the shared ones, and the first is the half period.
pub(super) fn first(
    rule: &mut RuleBuilder,
    k: Value,
    shared: Table,
    places: usize,
) -> Result<Vec<Value>> {
    let (limits, half_period) = (rule.limits(0), rule.hints[0]);
    let places = rule.hints[rule.hints.len() - places..].to_vec();

    // Each place, whether it is an anchor that no other is, and its number among all from the lower limit.
    let mut own: Vec<[Value; 3]> = Vec::new();
    for &place in &places {
        let among = call!(rule, among::<T>(limits, place, shared))?;
        let is_new =
            own.iter().fold(among[0].formula(), |is_new, other| is_new & place.differs(other[0]));
        own.push([place, rule.emit(is_new), among[1]]);
    }
    for k in 0..own.len() {
        let before =
            |[place, is_new, _]: &[Value; 3]| (*is_new & place.below(places[k])).to(Scalar::U32);
        own[k][2] =
            rule.emit(own.iter().fold(own[k][2].formula(), |sum, other| sum + before(other)));
    }
    let stretches = call!(rule, stretches::<T>(limits, shared))?[0].formula();
    let stretches =
        rule.emit(own.iter().fold(stretches, |sum, each| sum + each[1].to(Scalar::U32)));
    let &[count, stretch, quarter, part, parts] =
        &call!(rule, located::<T>(limits, half_period, stretches, k))?[..]
    else {
        return Err(crate::Error::internal("a panel's place has other members"));
    };

    let mut ends = Vec::new();
    for number in [stretch, rule.emit(stretch + 1)] {
        let passed = |[_, is_new, at]: &[Value; 3]| (*is_new & at.below(number)).to(Scalar::U32);
        let among_shared =
            rule.emit(own.iter().fold(number.formula(), |rest, each| rest - passed(each)));
        let anchor = call!(rule, anchor::<T>(limits, among_shared, shared))?[0].formula();
        let pick = |other, &[place, is_new, at]: &[Value; 3]| {
            (is_new & at.equals(number)).pick(place, other)
        };
        ends.push(rule.emit(own.iter().fold(anchor, pick)));
    }
    Ok([vec![count], call!(rule, panel::<T>(ends, quarter, part, parts))?].concat())
}

/// Whether a place is inside the range and is no shared anchor, and the number that it would have among those.
#[elementwise]
fn among<T: Real>(lower: T, upper: T, place: T, shared: &[T]) -> (bool, u32) {
    let below = count_below(shared, place);
    let is_shared = shared.get(below).is_some_and(|&anchor| anchor == place);
    let number = (below + 1).saturating_sub(anchors_inside(lower, upper, shared).0);
    (lower < place && place < upper && !is_shared, number as u32)
}

#[elementwise]
fn stretches<T: Real>(lower: T, upper: T, shared: &[T]) -> u32 {
    anchors_inside(lower, upper, shared).1 as u32 + 1
}

/// The lower limit is numbered 0, and the upper one follows the shared anchors.
#[elementwise]
fn anchor<T: Real>(lower: T, upper: T, number: u32, shared: &[T]) -> T {
    let place = (anchors_inside(lower, upper, shared).0 + number as usize).wrapping_sub(1);
    if number == 0 { lower } else { shared.get(place).copied().unwrap_or(upper).min(upper) }
}

/// The number of panels; the stretch, the quarter and the part of that quarter which is numbered `k`;
/// and the parts of each quarter.
#[elementwise]
fn located<T: Real>(lower: T, upper: T, half_period: T, stretches: u32, k: u32) -> [u32; 5] {
    let quarters = QUARTERS * stretches;
    let wanted = ((upper - lower) / half_period).as_f64() / (HALF_PERIODS * f64::from(quarters));
    let wanted = if wanted.is_finite() { (wanted + 0.9) as u32 } else { 1 };
    let parts = wanted.min(MOST_PANELS.checked_div(quarters).unwrap_or(1)).max(1);
    let quarter = k.checked_div(parts).unwrap_or(0);
    [quarters * parts, quarter / QUARTERS, quarter % QUARTERS, k - quarter * parts, parts]
}

#[elementwise]
fn panel<T: Real>(from: T, to: T, quarter: u32, part: u32, parts: u32) -> Panel<T> {
    let whole = quarter_of(from, to, quarter);
    let width = (whole.far - whole.near) / T::of(f64::from(parts));
    let edge = |part: u32| {
        if part == parts { whole.far } else { whole.near + width * T::of(f64::from(part)) }
    };
    if parts == 1 {
        whole
    } else {
        Panel { witness: T::ZERO, ..whole }.between(edge(part), edge(part + 1))
    }
}
