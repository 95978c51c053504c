//! How close a value must be, which is the same for every rule that converges.

use super::sobol::mix;
use super::unbounded::stretch;
use crate::integrand::Status;
use crate::integrand::piece::call;
use crate::integrand::rule_builder::RuleBuilder;
use crate::ir::{Operand, Scalar, Value};
use crate::{Element, Real, Result, device, elementwise};

/// The pairs of samples that tell noise from a signal.
const PAIRS: usize = 32;

/// What the components so far say of a level or a round.
#[derive(Clone, Copy, Element)]
pub(super) struct Tally {
    pub(super) is_finite: bool,
    pub(super) is_zero: bool,
    /// Whether the errors are within their tolerances.
    pub(super) is_met: bool,
    /// Whether no component has met its tolerance on samples that show too little of it.
    pub(super) is_seen: bool,
    /// Whether more samples can still help one whose tolerance is not met.
    pub(super) can_improve: bool,
}

impl Tally {
    /// The scalars of that of all components, given those of each.
    pub(super) fn of_all(rule: &mut RuleBuilder, each: &[Vec<Value>]) -> Result<Vec<Value>> {
        let mut all = vec![rule.builder.bool(true); 4];
        all.push(rule.builder.bool(false));
        let passengers = rule.passengers.clone();
        for (k, own) in each.iter().enumerate().filter(|(k, _)| !passengers.contains(k)) {
            all = call!(rule, join(all, own, rule.hides_nothing(k), rule.guide == Some(k)))?;
        }
        Ok(all)
    }
}

/// The status if the rule stops now. It `is_open` if it has work left, whatever its errors are.
#[device]
pub(super) fn status(tally: Tally, is_open: bool) -> Status {
    if !tally.is_finite {
        Status::NonFinite
    } else if tally.is_zero {
        Status::AllZero
    } else if is_open || tally.can_improve && !tally.is_met {
        Status::Exhausted
    } else if tally.is_met {
        Status::Converged
    } else {
        Status::Roundoff
    }
}

#[elementwise]
fn join(all: Tally, own: Tally, is_constant: bool, is_guide: bool) -> Tally {
    let can_improve = all.can_improve || own.can_improve;
    let joined = Tally {
        is_finite: all.is_finite && own.is_finite,
        is_zero: all.is_zero && own.is_zero,
        is_met: all.is_met && own.is_met,
        is_seen: all.is_seen && (own.is_seen || is_constant),
        can_improve,
    };
    if is_guide { Tally { can_improve, ..all } } else { joined }
}

/// What a rule knows of one component, as `f64`.
#[derive(Clone, Copy)]
pub(super) struct Known {
    pub(super) value: Value,
    pub(super) error: Value,
    /// A value no larger than this is zero at once. One within its error is so only after a search,
    /// since more samples may tell it from zero.
    pub(super) blur: Value,
    /// The integral of the absolute value.
    pub(super) size: Value,
    /// A `bool`: whether a rule that should do far better converges only as random samples would.
    pub(super) is_erratic: Value,
}

/// The error that each component may have: `abs_tol`, or `rel_tol` of its own value.
///
/// One that cancels to zero could never meet that, so beside another it is allowed more.
/// `is_searched` says that there have been enough samples to resolve an ordinary component.
pub(super) fn tolerances(
    rule: &mut RuleBuilder,
    all: &[Known],
    is_searched: Value,
) -> Result<Vec<Value>> {
    let (all, rest) = all.split_at(rule.passengers.start);
    let (passengers, guide) = rest.split_at(rule.passengers.len());
    let (epsilon, mut largest, mut tolerances) = (rule.epsilon(4.0), rule.emit(0.0), Vec::new());
    for known in all {
        largest = rule.emit(largest.maximum(known.value.size()));
        tolerances.push(rule.emit(rule.abs_tol.maximum(rule.rel_tol * known.value.size())));
    }
    if all.len() > 1 {
        let (mut if_noise, mut is_asked) = (Vec::new(), rule.builder.bool(false));
        for (known, tolerance) in all.iter().zip(&mut tolerances) {
            let own = [known.value, known.error, known.blur, known.size];
            let rest = [largest, rule.rel_tol, epsilon, is_searched, known.is_erratic];
            let allowed = call!(rule, of_zero(own, rest))?;
            *tolerance = rule.emit(tolerance.maximum(allowed[0]));
            is_asked = rule.emit(is_asked | tolerance.below(allowed[1]));
            if_noise.push(rule.emit(tolerance.below(allowed[1]).pick(allowed[1], *tolerance)));
        }
        for (k, is_noise) in are_noise(rule, is_asked)?.into_iter().take(all.len()).enumerate() {
            tolerances[k] = rule.builder.select(is_noise, if_noise[k], tolerances[k]);
        }
    }
    for (tolerance, noise) in tolerances.iter_mut().zip(&passengers[..rule.noises]) {
        *tolerance = call!(rule, beside_noise(*tolerance, noise.value))?[0];
    }
    tolerances.resize(rule.passengers.end, rule.emit(f64::INFINITY));
    if let [guide] = guide {
        tolerances
            .extend(call!(rule, of_guide(guide.size, rule.rel_tol, epsilon, rule.rank == 1))?);
    }
    Ok(tolerances.into_iter().map(|each| rule.builder.name(each, "tolerance")).collect())
}

/// What is left of a tolerance beside the integral of the samples' own errors. Where that takes all of
/// it, the rule's error need only fall to about as much.
#[elementwise]
fn beside_noise(tolerance: f64, noise: f64) -> f64 {
    let noise = noise.abs();
    if noise < tolerance { (tolerance - noise).max(tolerance / 16.0) } else { tolerance.max(noise) }
}

/// The error that a component may have if it cancels to zero, and that if its samples are noise.
/// Each is 0 unless the component looks so.
#[elementwise]
fn of_zero(
    [value, error, blur, size]: [f64; 4],
    [largest, rel_tol, epsilon]: [f64; 3],
    (is_searched, is_erratic): (bool, bool),
) -> (f64, f64) {
    let is_zero = value.abs() <= if is_searched { error } else { blur };
    // Samples that are only the rounding of larger terms never settle, however many are taken.
    let is_unsettled = is_erratic || is_zero && error > size / 4096.0;
    let is_faint = value.abs() <= 0.9 * size && size <= 16.0 * epsilon * largest;
    (
        if is_zero { rel_tol * size.min(largest) } else { 0.0 },
        if is_searched && is_unsettled && is_faint { epsilon.min(rel_tol) * largest } else { 0.0 },
    )
}

/// The samples close in on a step of a guide to about this share of the range. On a line that is cheap.
#[elementwise]
fn of_guide(size: f64, rel_tol: f64, epsilon: f64, is_line: bool) -> f64 {
    size * if is_line { rel_tol.max(1e-8).min(0.25 * epsilon.sqrt()) } else { rel_tol.max(1e-6) }
}

/// Whether each component is rounding noise, if that `is_asked`. A rule's samples cannot tell noise
/// from a wave that they have not resolved, but only noise changes wholly within a few dozen floats.
fn are_noise(rule: &mut RuleBuilder, is_asked: Value) -> Result<Vec<Value>> {
    let most = rule.builder.index(2 * PAIRS);
    let (count, doubt) = (rule.emit(is_asked.pick(most, 0)), rule.doubt);
    let initial = vec![rule.builder.zero(Scalar::F64); 3 * rule.components];
    let sums = rule.repeat(count, &initial, |rule, k, before| {
        let (mut x, mut next) = (Vec::new(), Vec::new());
        for axis in 0..rule.rank {
            x.extend(call!(rule, paired::<T>(rule.limits(axis), k, axis))?);
        }
        for (sums, sample) in before.chunks(3).zip(rule.sample(&x, None).values) {
            next.extend(call!(rule, add_paired(sums, rule.emit(sample.to(Scalar::F64)), k))?);
        }
        Ok(next)
    })?;
    rule.doubt = doubt;
    Ok(sums.chunks(3).map(|sums| rule.emit(sums[1].below(sums[2]))).collect())
}

/// A coordinate of the sample numbered `k`. Each pair lies close together, at a random place.
#[elementwise]
fn paired<T: Real>(lower: T, upper: T, k: u64, axis: u64) -> T {
    let place = T::of(((mix((k / 2 + 1) << 32 | axis) >> 52) as f64 + 0.618) / 4097.0);
    let t = if k % 2 == 1 { place + T::EPSILON.powf(T::of(0.75)) } else { place };
    stretch(lower, upper, t, T::ONE - t).0
}

/// The last sample, an eighth of the pairs' sizes, and the differences within them.
#[elementwise]
fn add_paired([last, sizes, differences]: [f64; 3], sample: f64, k: u64) -> [f64; 3] {
    let difference = if k % 2 == 1 { (sample - last).abs() } else { 0.0 };
    [sample, sizes + sample.abs() / 16.0, differences + difference]
}
