//! A panel's integral from its samples, and how far that may be off.

use super::nodes::{AT_EDGE, LAGRANGE, NODES, NULL_RULES, NULLS, PLACES, WEIGHTS};
use super::panel::{Panel, SAMPLES};
use crate::integrand::rules::refine::Part;
use crate::{Real, device, elementwise};

/// One component over a panel, the distance of the sample that its children should check, and
/// whether the samples show the foot of a peak, whose height no estimate can bound.
/// A sample that was not taken, or failed, is NaN.
#[elementwise]
pub(super) fn assess<T: Real>(
    panel: Panel<T>,
    distances: [T; SAMPLES],
    samples: [T; SAMPLES],
) -> (Part<T>, T, bool) {
    let (part, witness, hides_peak) = if panel.is_fitted {
        (fit(distances, samples), panel.witness, false)
    } else {
        kronrod(panel, distances, samples)
    };
    let stuck = Part { error: T::ZERO, stuck: part.stuck + part.error, ..part };
    (if panel.can_split() { part } else { stuck }, witness, hides_peak)
}

/// The difference of two rules can be zero by chance, and no node sees what lies between an edge and
/// the first of them. So the error is judged by six coefficients, and by three more samples.
#[device]
fn kronrod<T: Real>(
    panel: Panel<T>,
    distances: [T; SAMPLES],
    samples: [T; SAMPLES],
) -> (Part<T>, T, bool) {
    // The integrand as a function of the place in `[0, 1]`.
    let (is_tail, is_logarithmic) = (panel.is_tail(), panel.is_logarithmic());
    let scale = if is_tail {
        panel.near.recip()
    } else if is_logarithmic {
        panel.log_width()
    } else {
        panel.far - panel.near
    };
    let mapped: [T; SAMPLES] = std::array::from_fn(|j| {
        let (weighted, distance) = (
            samples[j] * if is_tail || is_logarithmic { distances[j] } else { T::ONE },
            distances[j],
        );
        weighted * if is_tail { distance * scale } else { scale }
    });

    let (mut value, mut size, mut variation) = (T::ZERO, T::ZERO, T::ZERO);
    let (mut roughest, mut witness) = (T::ZERO, panel.witness);
    let (mut largest, mut total) = (T::ZERO, T::ZERO);
    for j in 0..NODES {
        (largest, total) = (largest.max(mapped[j].abs()), total + mapped[j].abs());
        value = mapped[j].mul_add(T::of(WEIGHTS[j]), value);
        size = mapped[j].abs().mul_add(T::of(WEIGHTS[j]), size);
        if j + 1 < NODES {
            let reach = panel.anchor.abs() + distances[j].min(distances[j + 1]);
            variation = (samples[j + 1] - samples[j]).abs().mul_add(reach, variation);
        }
        let around = mapped[j.saturating_sub(1)] + mapped[(j + 1).min(NODES - 1)];
        let bend = mapped[j].mul_add(T::of(-2.0), around).abs();
        if bend > roughest {
            (roughest, witness) = (bend, distances[j]);
        }
    }
    // Samples are rounded, and so are the points that they are taken at.
    let noise = T::EPSILON * (T::of(4.0) * size + T::of(0.25) * variation);

    let coefficients: [T; NULL_RULES] =
        std::array::from_fn(|k| folded(&NULLS[k], &mapped, k % 2 == 1));
    let [high, middle, low] = [0, 2, 4].map(|k| coefficients[k].abs() + coefficients[k + 1].abs());
    let decay = (high / middle).max(middle / low).min(T::ONE);
    let last = high.max(decay * middle.max(decay * low));
    let is_noise = high.max(middle) <= T::of(2.0) * noise;
    let mut error =
        if is_noise { T::ZERO } else { T::of(8.0) * last * (T::of(2.0) * decay).min(T::ONE) };

    if decay > T::of(0.25) {
        // A spike between two nodes can hold more than the coefficients show.
        error = error.max((T::of(0.5) * roughest).min(T::of(3.0) * error));
    }
    if (panel.is_end() || is_tail)
        && !is_noise
        && decay > T::of(0.3)
        && mapped[0].abs() > mapped[1].abs()
    {
        // Most of a steep power law lies before the first node. This bounds it by the first two.
        let [first, second] = [0, 1].map(|j| mapped[j].abs() * T::of(PLACES[j]));
        error += T::of(2.0) * first / (T::ONE - first / second).max(T::of(1e-3));
    }

    let (even, odd) = edge_parts(&mapped);
    let edges =
        unexplained(mapped[NODES] - (even + odd)) + unexplained(mapped[NODES + 1] - (even - odd));
    let miss = mapped[NODES + 2] - interpolated(&mapped, panel.place(panel.witness));
    // So near its limit an integrand may be all cancellation, so a probe counts only if nothing else shows.
    let counts = !panel.is_probing() || size == T::ZERO;
    let surprise = if counts { T::of(WEIGHTS[NODES / 2]) * unexplained(miss) } else { T::ZERO };
    let checks = T::of(PLACES[0]) * edges + surprise;
    if surprise > error {
        witness = panel.witness;
    }
    if checks > T::of(2.0) * noise {
        error += checks;
    }
    // One sample stands far above all others, or only a check of an end saw anything.
    let is_lone = T::of(1.01) * largest > total
        && largest > unexplained(mapped[NODES]).max(unexplained(mapped[NODES + 1]));
    let hides_peak = is_lone || panel.is_end() && size == T::ZERO && error > T::ZERO;
    (Part { value, error, stuck: noise, size }, witness, hides_peak)
}

/// The size of a check's miss. A check that failed says nothing: a limit may be singular.
#[device]
fn unexplained<T: Real>(miss: T) -> T {
    if miss.is_finite() { miss.abs() } else { T::ZERO }
}

/// The sum with weights that are even about the middle, or odd.
#[device]
fn folded<T: Real>(weights: &[f64; NODES], mapped: &[T; SAMPLES], is_odd: bool) -> T {
    let mut sum = if is_odd { T::ZERO } else { T::of(weights[NODES / 2]) * mapped[NODES / 2] };
    for j in 0..NODES / 2 {
        let pair = if is_odd {
            mapped[j] - mapped[NODES - 1 - j]
        } else {
            mapped[j] + mapped[NODES - 1 - j]
        };
        sum = pair.mul_add(T::of(weights[j]), sum);
    }
    sum
}

/// Their sum is the polynomial through the nodes at 0, and their difference is that at 1.
#[device]
fn edge_parts<T: Real>(mapped: &[T; SAMPLES]) -> (T, T) {
    let part = |sign: f64| -> [f64; NODES] {
        std::array::from_fn(|j| 0.5 * (AT_EDGE[j] + sign * AT_EDGE[NODES - 1 - j]))
    };
    (folded(&part(1.0), mapped, false), folded(&part(-1.0), mapped, true))
}

/// The polynomial through the nodes, at the place `t`.
#[device]
fn interpolated<T: Real>(mapped: &[T; SAMPLES], t: T) -> T {
    // Four times each gap keeps the products near 1, so that none overflows.
    let (mut sum, mut product) = (T::ZERO, T::ONE);
    for j in 0..NODES {
        let gap = t.mul_add(T::of(4.0), T::of(-4.0 * PLACES[j]));
        let weight = T::of(LAGRANGE[j] / (1_u64 << (2 * (NODES - 1))) as f64);
        sum = sum.mul_add(gap, mapped[j] * weight * product);
        product *= gap;
    }
    sum
}

/// The integral of a power of the distance plus a constant, through the first three samples. The
/// others, each an octave further in, show how far the integrand strays from that.
#[device]
fn fit<T: Real>(distances: [T; SAMPLES], samples: [T; SAMPLES]) -> Part<T> {
    // A constant's mass halves with each octave, so it drops out of these, and a power's is geometric.
    let mass = |j: usize| samples[j] * distances[j];
    let excess = |j: usize| mass(j + 1) - T::of(0.5) * mass(j);
    let ratio = excess(1) / excess(0);
    // What dies away faster leaves the later samples nothing to confirm, and may be a step.
    let converges = ratio > T::of(0.1) && ratio < T::ONE;
    // At one half, which is a logarithm, the formula is 0 / 0.
    let ratio = if !converges {
        T::ZERO
    } else if (ratio - T::of(0.5)).abs() < T::of(1e-4) {
        T::of(0.5001)
    } else {
        ratio
    };
    let gain = if converges {
        (T::LN_2 / -ratio.ln() - T::ONE) / (ratio - T::of(0.5))
    } else {
        T::of(3.0)
    };

    let (mut expected, mut strayed, mut last, mut size) =
        (excess(0), T::ZERO, T::ZERO, mass(0).abs());
    if !converges {
        strayed = expected.abs();
    }
    for j in 1..SAMPLES - 1 {
        expected *= ratio;
        if excess(j).is_finite() {
            last = (excess(j) - expected).abs();
            strayed += last;
            size += unexplained(excess(j));
        }
    }
    let value = mass(0) + gain * excess(0);
    let beyond = last * ratio / (T::ONE - ratio);
    let size = (size + excess(0).abs()).max(value.abs());
    let (error, noise) =
        (T::of(2.0) * gain * (strayed + beyond), T::of(16.0) * T::EPSILON * gain * size);
    if error > noise {
        Part { value, error, stuck: T::ZERO, size }
    } else {
        Part { value, error: T::ZERO, stuck: error.max(noise / gain), size }
    }
}
