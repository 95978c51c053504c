//! A walk along a line that finds where an integrand's switches change, and measures it there.
//!
//! It is a state machine that asks for one sample at a time, so that its loop holds one copy of the
//! integrand, and lanes in different phases still sample together.

use crate::integrand::rules::sobol::mix;
use crate::integrand::rules::unbounded::stretch;
use crate::{Element, Real, device, elementwise};

/// The terms of a search. On one axis each is a piece of the range, and on more a path through the box.
pub(super) const PIECES: usize = 64;
pub(super) const PATHS: usize = 256;

/// The strides of a term along an axis.
const STRIDES: u32 = 16;

/// The changes that are followed between two strides. The last is the one where the integrand is steepest.
const MOST_CHANGES: u32 = 4;

/// A change is measured at two distances to each side, in this ratio.
const RATIO: f64 = 16.0;

/// What one axis of one term is walked over.
#[derive(Clone, Copy, Element)]
pub(super) struct Line<T: Real> {
    lower: T,
    upper: T,
    /// The farthest that an infinite limit is approached.
    reach: f64,
    /// The least precision of the variable and the value.
    epsilon: f64,
    term: u32,
    rank: u32,
}

/// The integrand at a place on the line. See [`Watched`](super::switches::Watched).
#[derive(Clone, Copy, Element)]
pub(super) struct Seen {
    value: f64,
    decisions: u32,
    signs: u32,
}

#[derive(Clone, Copy, PartialEq, Element)]
enum Phase {
    Start,
    Stride,
    Bisect,
    FarBelow,
    NearBelow,
    FarAbove,
    NearAbove,
    Done,
}

#[derive(Clone, Copy, Element)]
pub(super) struct Scan {
    /// Where the next sample is wanted.
    at: f64,
    phase: Phase,
    strides: u32,
    changes: u32,
    /// A change lies between the first two. The third ends the stride.
    low: (f64, Seen),
    high: (f64, Seen),
    goal: (f64, Seen),
    /// The near distance, and the rises across the change at the far and the near one.
    distance: f64,
    rises: [f64; 2],
    /// The last sample's slope of the nearness, and whether that has shown the switch that changes.
    slope: f64,
    is_resolved: bool,
    /// Where the line's axis is left for the next lines of a path, and the [`merit`] of that place.
    left_at: f64,
    merit: f64,
}

/// A number in `(0, 1)` that looks unrelated to a term and a key.
#[device]
fn random(term: u32, key: u32) -> f64 {
    ((mix(u64::from(term) << 32 | u64::from(key)) >> 40) as f64 + 0.5) / 16_777_216.0
}

/// The nearest float that is strictly between the limits, and within reach.
#[device]
fn inside<T: Real>(line: Line<T>, x: f64) -> f64 {
    // Squares stay finite, and a range that lies far out is still reached into.
    let nearest = T::ZERO.max(line.lower).min(line.upper).as_f64();
    let reach = line.reach.min(1e-2 * T::MAX.as_f64().sqrt()) * nearest.abs().max(1.0).sqrt();
    let lower = if line.lower.is_finite() { x } else { x.max(nearest - reach) };
    let x = T::of(if line.upper.is_finite() { lower } else { lower.min(nearest + reach) });
    x.max(line.lower.next_up()).min(line.upper.next_down()).as_f64()
}

/// Where a stride ends. Half of the terms stride evenly in the logarithm, for a range that is vast.
#[device]
fn station<T: Real>(line: Line<T>, stride: u32) -> f64 {
    let (lower, upper) = (line.lower.as_f64(), line.upper.as_f64());
    let t = if line.rank == 1 {
        f64::from(line.term / 2 * STRIDES + stride) / f64::from(PIECES as u32 / 2 * STRIDES)
    } else {
        ((f64::from(stride) - random(line.term, u32::MAX)) / f64::from(STRIDES - 1)).max(0.0)
    };
    let unit = 1e-3 * (upper - lower).min(1.0);
    let [from, to] = [lower, upper].map(|limit: f64| (limit / unit).asinh().clamp(-30.0, 30.0));
    let x = if line.term & 1 == 0 || t == 0.0 || t >= 1.0 {
        stretch(lower, upper, t.min(1.0), (1.0 - t).max(0.0)).0
    } else {
        unit * (from + t * (to - from)).sinh()
    };
    inside(line, x)
}

/// The coordinate that a path starts with, and the length that it stands for.
#[elementwise]
pub(super) fn origin<T: Real>(line: Line<T>, axis: u32) -> (T, f64) {
    // Half of the paths start near a corner or the centre, where a small region is most often.
    let (even, scale) = (random(line.term, axis), (-12.0 * random(line.term, u32::MAX - 1)).exp());
    let t = match line.term / 64 {
        2 => 0.5 + scale * (even - 0.5),
        3 if line.term & 16 == 0 => scale * even,
        3 => 1.0 - scale * even,
        _ => even,
    };
    let (x, _) = stretch(line.lower.as_f64(), line.upper.as_f64(), t, 1.0 - t);
    let (_, length) = stretch(line.lower.as_f64(), line.upper.as_f64(), even, 1.0 - even);
    (T::of(inside(line, x)), length)
}

/// A number of the argument, moved a little if `nudge` is 1. `key` tells it from the others.
#[elementwise]
pub(super) fn nudged<T: Real>(number: T, key: u32, nudge: f64, epsilon: f64) -> T {
    let least = T::MIN_POSITIVE.as_f64().powf(0.25);
    let step = (2.0 * epsilon.sqrt() * number.as_f64().abs()).max(least) * (1.0 + random(0, key));
    if nudge == 0.0 { number } else { number + T::of(step) }
}

/// `x` is the coordinate that the path has so far.
#[elementwise]
pub(super) fn begin<T: Real>(line: Line<T>, x: T) -> Scan {
    let blank = (0.0, Seen { value: 0.0, decisions: 0, signs: 0 });
    Scan {
        at: station(line, 0),
        phase: Phase::Start,
        strides: 0,
        changes: 0,
        low: blank,
        high: blank,
        goal: blank,
        distance: 0.0,
        rises: [0.0; 2],
        slope: 0.0,
        is_resolved: false,
        left_at: x.as_f64(),
        merit: f64::NEG_INFINITY,
    }
}

/// Where the next sample is wanted, whether with the gradient of the nearness, whether at all, and
/// where the axis is left.
#[elementwise]
pub(super) fn wanted<T: Real>(scan: Scan) -> (T, bool, bool, T) {
    let is_measuring = scan.phase as u32 >= Phase::FarBelow as u32;
    (T::of(scan.at), is_measuring, scan.phase != Phase::Done, T::of(scan.left_at))
}

/// The float halfway between two in their order, which takes at most 64 halvings to reach any.
#[device]
fn halfway<T: Real>(low: f64, high: f64) -> f64 {
    let flipped = |bits: i64| if bits < 0 { i64::MIN.wrapping_sub(bits) } else { bits };
    let [low, high] = [low, high].map(|x: f64| flipped(x.to_bits() as i64));
    T::of(f64::from_bits(flipped((low >> 1) + (high >> 1) + (low & high & 1)) as u64)).as_f64()
}

/// Goes on from `low`: to the next change before the goal, or else to the next stride.
#[device]
fn onward<T: Real>(line: Line<T>, scan: Scan) -> Scan {
    let (low, goal) = (scan.low.1, scan.goal.1);
    if (low.decisions != goal.decisions || low.signs != goal.signs) && scan.changes < MOST_CHANGES {
        let at = halfway::<T>(scan.low.0, scan.goal.0);
        Scan { at, phase: Phase::Bisect, high: scan.goal, changes: scan.changes + 1, ..scan }
    } else {
        let phase = if scan.strides < STRIDES { Phase::Stride } else { Phase::Done };
        let strides = scan.strides + 1;
        Scan { at: station(line, strides), phase, strides, changes: 0, low: scan.goal, ..scan }
    }
}

/// Takes in the sample in the middle of a change's bracket.
#[device]
fn bisect(scan: Scan, seen: Seen) -> Scan {
    let (low, high) = (scan.low.1, scan.high.1);
    let is_steeper_above = (high.value - seen.value).abs() > (seen.value - low.value).abs();
    let is_above = if seen.decisions == low.decisions {
        high.decisions != low.decisions || seen.signs == low.signs
    } else {
        scan.changes == MOST_CHANGES && seen.decisions != high.decisions && is_steeper_above
    };
    let middle = (scan.at, seen);
    if is_above { Scan { low: middle, ..scan } } else { Scan { high: middle, ..scan } }
}

/// How much a path wants to keep to a place, which may be just below or just above a change.
///
/// Lines at random would miss a small region of many axes. So a quarter of the paths close in on
/// where a switch changes, a quarter climb to where the integrand is largest, and a quarter keep to
/// one side of the changes that they find.
#[device]
fn merit<T: Real>(
    line: Line<T>,
    scan: Scan,
    [size, nearness]: [f64; 2],
    change: Option<bool>,
) -> f64 {
    let (style, order) = (line.term / 8 % 8, f64::from(MOST_CHANGES * scan.strides + scan.changes));
    match (line.term / 2 % 4, change) {
        (1, None) => -nearness,
        (2, None) if size > 0.0 => size,
        (3, Some(is_above)) if style >= 4 => {
            random(line.term, (scan.low.1.signs ^ scan.strides) + u32::from(is_above))
        }
        (3, Some(is_above)) if is_above == (style % 2 == 1) => {
            if style >= 2 {
                order
            } else {
                -order
            }
        }
        _ => f64::NEG_INFINITY,
    }
}

/// Takes in the sample in the middle of a bracket, and says whether no float is left inside it.
#[device]
fn close_in<T: Real>(scan: Scan, seen: Seen) -> (Scan, bool) {
    let scan = bisect(scan, seen);
    let at = halfway::<T>(scan.low.0, scan.high.0);
    if scan.low.0 < at && at < scan.high.0 {
        return (Scan { at, ..scan }, false);
    }
    let distance = (4.0 * T::EPSILON.as_f64() * at.abs()).max(T::MIN_POSITIVE.as_f64().cbrt());
    (Scan { phase: Phase::FarBelow, distance, is_resolved: false, ..scan }, true)
}

/// Takes in a measurement's last sample. Gives the fall of the integrand across the change, or 0 if
/// that is no jump, or none if it must be measured again from further off.
#[device]
fn fall<T: Real>(line: Line<T>, scan: Scan, value: f64) -> Option<f64> {
    // Across a kink, or even a root, the rise shrinks with the distance.
    let (far, near) = (scan.rises[0], scan.rises[1] + value);
    let is_jump = near.abs() > (0.8 * far.abs()).max(32.0 * line.epsilon * value.abs());
    let scale = scan.at.abs().max((line.upper - line.lower).as_f64().min(1.0));
    // Where changes are passed over, those that are measured must not cancel by chance.
    let extra = if scan.changes == MOST_CHANGES { random(line.term, scan.strides) } else { 0.0 };
    if is_jump && scan.is_resolved {
        Some(-(1.0 + extra) * near)
    } else if is_jump && scan.distance < line.epsilon.cbrt() * scale {
        // The switch's level may be rounded more coarsely than the variable is.
        None
    } else if !is_jump && scan.distance < 0.25 * line.epsilon.sqrt() * scan.at.abs() {
        // A step that is too steep for a rule to sample is a jump too.
        None
    } else {
        Some(0.0)
    }
}

/// Whether a slope of the nearness grows toward a change, and so shows the switch that makes it.
/// One that is NaN is taken to.
#[device]
fn grows(near: f64, far: f64) -> bool {
    let growth = (near - far).abs();
    growth > near.abs() / 256.0 || growth.is_nan()
}

/// What a sample says of the change that is being measured.
#[derive(Clone, Copy, Element)]
pub(super) struct Told {
    /// Whether it was a near one, and so the last one far, and how the slope along the line grew.
    is_near: bool,
    growth: f64,
    /// Whether it ends a measurement, and the [`fall`] if that stands.
    is_last: bool,
    fall: f64,
}

/// Takes in a sample, its `nearness`, and the `slope` of that along the line if it was wanted.
#[elementwise]
pub(super) fn step<T: Real>(
    line: Line<T>,
    old: Scan,
    seen: Seen,
    [nearness, slope]: [f64; 2],
) -> (Scan, Told) {
    let is_near = old.phase == Phase::NearBelow || old.phase == Phase::NearAbove;
    let is_resolved = old.is_resolved || is_near && grows(slope, old.slope);
    let (mut scan, mut moves_on, mut is_found) = (Scan { slope, is_resolved, ..old }, false, false);
    let is_last = old.phase == Phase::NearAbove;
    let mut told = Told { is_near, growth: slope - old.slope, is_last, fall: 0.0 };
    match old.phase {
        Phase::Start => (scan.low, scan.goal, moves_on) = ((old.at, seen), (old.at, seen), true),
        Phase::Stride => (scan.goal, moves_on) = ((old.at, seen), true),
        Phase::Bisect => {
            (scan, is_found) = close_in::<T>(scan, seen);
            moves_on = is_found && scan.low.1.decisions == scan.high.1.decisions;
        }
        Phase::FarBelow => (scan.rises[0], scan.phase) = (-seen.value, Phase::NearBelow),
        Phase::NearBelow => (scan.rises[1], scan.phase) = (-seen.value, Phase::FarAbove),
        Phase::FarAbove => {
            (scan.rises[0], scan.phase) = (old.rises[0] + seen.value, Phase::NearAbove)
        }
        _ => match fall(line, scan, seen.value) {
            Some(fall) => (told.fall, moves_on) = (fall, true),
            None => (scan.distance, scan.phase) = (RATIO * old.distance, Phase::FarBelow),
        },
    }
    for (place, change) in [(old.at, None), (scan.low.0, Some(false)), (scan.high.0, Some(true))] {
        let merit = merit(line, scan, [seen.value.abs(), nearness], change);
        if merit > scan.merit && (is_found || change.is_none()) {
            (scan.left_at, scan.merit) = (place, merit);
        }
    }
    let is_far = scan.phase == Phase::FarBelow || scan.phase == Phase::FarAbove;
    let distance = if is_far { RATIO * scan.distance } else { scan.distance };
    if moves_on {
        scan =
            onward(line, if is_found || is_last { Scan { low: scan.high, ..scan } } else { scan });
    } else if scan.phase == Phase::FarBelow || scan.phase == Phase::NearBelow {
        scan.at = inside(line, scan.low.0 - distance);
    } else if scan.phase != Phase::Bisect {
        scan.at = inside(line, scan.high.0 + distance);
    }
    (scan, told)
}

/// What is known of one number of the argument.
#[derive(Clone, Copy, Element)]
pub(super) struct Motion {
    /// What the jumps so far would add to its gradient.
    missed: f64,
    /// How fast the change that is being measured moves with it.
    speed: f64,
    /// The last sample's slope of the nearness in it.
    slope: f64,
}

/// Takes in a sample's `slope` in this number. Each side of a change gives half of its speed.
#[elementwise]
pub(super) fn follow(motion: Motion, told: Told, slope: f64, weight: f64) -> Motion {
    let ratio = (motion.slope - slope) / told.growth;
    let half = if ratio.is_finite() { 0.5 * ratio } else { 0.5 };
    let speed = motion.speed + if told.is_near && grows(slope, motion.slope) { half } else { 0.0 };
    let missed = motion.missed + if told.fall == 0.0 { 0.0 } else { weight * told.fall * speed };
    Motion { missed, speed: if told.is_last { 0.0 } else { speed }, slope }
}
