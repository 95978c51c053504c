//! Tails that oscillate. The integrand is faded out by an error function, over a few dozen half periods.
//!
//! If the waves' envelope is smooth from where the fade starts, what that takes away cancels to a rounding. This is
//! linear in the integrand, so it serves gradients too, and it needs only a rough half period. Three things guard it:
//!
//! - The *leaks* are the integrand under two bumps as wide as the fade. Waves cancel there as well, so what is
//!   left is a part that is too slow or is not smooth. It is scaled to what a whole tail of it would hold.
//! - A scan of the envelope, octave by octave, puts the fade past any rise or sudden end, and tells waves that
//!   never die away.
//! - A search for [landmarks](super::landmarks) puts it past what is too low for that scan.

use super::Sampler;
use super::landmarks::Search;
use super::plan::Plan;
use crate::integrand::piece::call;
use crate::ir::{Builder, Function, Operand, Scalar, Value};
use crate::{Element, Real, Result, device, elementwise};

/// The samples of an octave. They come in pairs a quarter of a wave apart, so one of each is near a crest.
const SAMPLES: usize = 8;

/// No small multiple of this is near a whole number.
const OFF_BEAT: f64 = 0.381_966;

/// The leaks bound a tail that falls as slowly as the power `-1 - 1 / SLOWEST`.
const SLOWEST: f64 = 16.0;

/// The fade starts so many times as far out as a peak, whose flank lies beyond it.
const PAST: f64 = 4.0;

/// The width of the fade in half periods, how many widths it reaches to either side, and the octaves to scan.
#[device]
fn sizes<T: Real>() -> (T, T, u64) {
    if T::EPSILON > T::of(1e-10) {
        (T::of(2.7), T::of(4.0), 18)
    } else {
        (T::of(4.0), T::of(6.0), 26)
    }
}

/// The weight of a sample in the integral, and in each of its leaks.
pub(super) fn weights(builder: &mut Builder, x: Value, plan: &Plan) -> Result<Vec<Value>> {
    let float = builder.function().scalar(x);
    call!(builder, faded::<{ float }>(x, plan.fades, plan.half_period))
}

#[elementwise]
fn faded<T: Real>(x: T, [below, above]: [T; 2], half_period: T) -> [T; 3] {
    let ((half_periods, reach, _), is_above) = (sizes::<T>(), x > above);
    let (start, scale) =
        (if is_above { above } else { below }, (half_periods * half_period).recip());
    let u = (x - start).abs() * scale - reach;
    // The two tails count differently, so that their leaks cannot cancel.
    let gain = T::of(if is_above { 0.57 * SLOWEST } else { 0.9 * SLOWEST })
        * (start.abs() * scale + reach);
    let bump = gain * (-u * u).exp();
    if is_above || x < below {
        [T::of(0.5) * crate::erfc(u), bump, bump * u]
    } else {
        [T::ONE, T::ZERO, T::ZERO]
    }
}

/// Where a fade starts and ends. Both are infinite if there is none.
pub(super) struct Tail {
    pub(super) start: Value,
    pub(super) end: Value,
    /// Whether nothing bounds what the fade takes away.
    pub(super) is_unbounded: Value,
    /// See [`Plan::passed`]. It is an `f64`.
    pub(super) passed: Value,
}

/// What the octaves so far say of one component's amplitude.
#[derive(Clone, Copy, Element)]
struct Envelope {
    /// In the last octave, and in the one before.
    recent: [f64; 2],
    highest: f64,
    /// The highest in the last four octaves of all, and in four well before them.
    late: f64,
    middle: f64,
    /// The octave at whose end the fade may start, or 0.
    smooth_from: u64,
}

/// The tail toward the infinity `far`. Nothing that the call has named lies beyond the `origin`.
///
/// The samplers are of the user's integrand and of what is integrated. A gradient's waves need not die away, so
/// it is the first whose envelope is scanned.
pub(super) fn tail(
    builder: &mut Builder,
    ([written, sampler], calm): (&[Sampler; 2], &Function),
    limits: [Value; 2],
    line @ [origin, ..]: [Value; 3],
    rel_tol: Value,
) -> Result<Tail> {
    let (float, width) = (builder.function().scalar(origin), written.value.width());
    let octaves = call!(builder, octaves::<{ float }>(limits, line))?[0];
    let ([none, samples], zero) =
        ([0, SAMPLES].map(|count| builder.index(count)), builder.zero(Scalar::F64));
    let blank = [zero, zero, zero, zero, zero, none];

    let state = builder.open_loop_with(&[vec![none], blank.repeat(width)].concat());
    let (octave, sums) =
        (state[0], builder.open_loop_with(&[vec![none], vec![zero; width]].concat()));
    let x = call!(builder, place::<{ float }>(line, octave, sums[0]))?[0];
    let sample = written.at(builder, Some(x), None);
    let mut next = vec![builder.emit(sums[0] + 1)];
    for (&highest, value) in sums[1..].iter().zip(sample.values) {
        let size = builder.emit(value.size().to(Scalar::F64));
        let counts = size.below(f64::INFINITY) & sample.trap.equals(0);
        next.push(builder.emit(counts.pick(highest.maximum(size), highest)));
    }
    let (always, again) = (builder.bool(true), builder.emit(next[0].below(samples)));
    let amplitudes = builder.close_loop(always, again, &next).split_off(1);
    let mut next = vec![builder.emit(octave + 1)];
    for (envelope, amplitude) in state[1..].chunks(blank.len()).zip(amplitudes) {
        next.extend(call!(builder, observe::<{ float }>(envelope, amplitude, octave, origin))?);
    }
    let [enter, again] = [none, next[0]].map(|octave| builder.emit(octave.below(octaves)));
    let envelopes = builder.close_loop(enter, again, &next).split_off(1);

    let mut verdict = vec![none, builder.bool(false), builder.emit(f64::INFINITY)];
    for envelope in envelopes.chunks(blank.len()) {
        verdict = call!(builder, judge::<{ float }>(verdict, envelope, origin))?;
    }
    let rest = call!(builder, left_to_search::<{ float }>(line, octaves, verdict, rel_tol))?;
    let (span, highest, share) = ([rest[0], rest[1]], verdict[2], rest[2]);
    let [furthest, passed] = Search { sampler, calm, line, span, highest, share }.run(builder)?;
    let fade = call!(builder, fade::<{ float }>(line, octaves, verdict, furthest))?;
    Ok(Tail { start: fade[0], end: fade[1], is_unbounded: fade[2], passed })
}

/// How many to scan: none unless there is such a tail, with waves.
#[elementwise]
fn octaves<T: Real>(from: T, to: T, [_, far, half_period]: [T; 3]) -> u64 {
    let has_tail = (from == far) != (to == far) && !from.is_nan() && !to.is_nan();
    if has_tail && half_period.is_finite() { sizes::<T>().2 } else { 0 }
}

/// The distance from the origin at which an octave ends.
#[device]
fn end_of<T: Real>([origin, _, half_period]: [T; 3], octave: u64) -> T {
    half_period.max(origin.abs() / T::of(1024.0)) * T::of((1_u64 << (octave & 63)) as f64)
}

#[elementwise]
fn place<T: Real>(line: [T; 3], octave: u64, k: u64) -> T {
    let share = T::of(((k / 2) as f64 + OFF_BEAT) / (SAMPLES / 2) as f64);
    let share = if octave == 0 { share } else { T::of(0.5) * (T::ONE + share) };
    let distance = share * end_of(line, octave) + T::of(0.5 * (k % 2) as f64) * line[2];
    line[0] + distance.copysign(line[1])
}

/// The last parameter gives the float type.
#[elementwise]
fn observe<T: Real>(envelope: Envelope, amplitude: f64, octave: u64, _: T) -> Envelope {
    let Envelope { recent, highest, late, middle, smooth_from } = envelope;
    let (faint, left) = (T::EPSILON.as_f64() * highest, sizes::<T>().2.saturating_sub(octave));
    let rises = octave > 0 && amplitude > faint.max(2.0 * recent[0].max(recent[1]));
    let ends = amplitude == 0.0 && recent[0] > faint;
    Envelope {
        recent: [amplitude, recent[0]],
        highest: highest.max(amplitude),
        late: if left <= 4 { late.max(amplitude) } else { late },
        middle: if 8 < left && left <= 12 { middle.max(amplitude) } else { middle },
        smooth_from: if rises {
            octave + 1
        } else if ends {
            octave
        } else {
            smooth_from
        },
    }
}

/// What the envelopes of the components so far say.
#[derive(Clone, Copy, Element)]
struct Verdict {
    /// The octave from which all are smooth.
    smooth_from: u64,
    /// Whether any does not die away.
    persists: bool,
    /// The least of their highest amplitudes.
    highest: f64,
}

#[elementwise]
fn judge<T: Real>(verdict: Verdict, envelope: Envelope, _: T) -> Verdict {
    let least = (0.8 * envelope.middle).max(T::EPSILON.as_f64() * envelope.highest);
    Verdict {
        smooth_from: verdict.smooth_from.max(envelope.smooth_from),
        persists: verdict.persists || envelope.late > least,
        highest: verdict.highest.min(envelope.highest),
    }
}

/// The span and the share of a [`Search`].
#[elementwise]
fn left_to_search<T: Real>(line: [T; 3], octaves: u64, verdict: Verdict, rel_tol: f64) -> [f64; 3] {
    let far = if octaves == 0 || verdict.persists { T::ZERO } else { end_of(line, octaves - 1) };
    [
        end_of(line, verdict.smooth_from).as_f64(),
        far.as_f64(),
        T::EPSILON.as_f64().max(1e-3 * rel_tol),
    ]
}

/// `furthest` is the distance of what a [`Search`] has found.
#[elementwise]
fn fade<T: Real>(line: [T; 3], octaves: u64, verdict: Verdict, furthest: f64) -> (T, T, bool) {
    let Verdict { smooth_from, persists, .. } = verdict;
    let ([origin, far, half_period], (half_periods, reach, _)) = (line, sizes::<T>());
    let distance = if smooth_from == 0 || persists { T::ZERO } else { end_of(line, smooth_from) };
    let start = origin + distance.max(T::of(PAST * furthest)).copysign(far);
    // The fraction keeps the edges of panels off the waves' zeros, where a sample would check nothing.
    let end =
        start + ((T::of(2.0) * reach * half_periods + T::of(OFF_BEAT)) * half_period).copysign(far);
    let is_blurred = half_period < T::of(64.0) * T::EPSILON * start.abs();
    if octaves == 0 { (far, far, false) } else { (start, end, persists || is_blurred) }
}
