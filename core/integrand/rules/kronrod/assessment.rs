//! A panel's integral from its samples, and how far that may be off.

use super::nodes::{AT_EDGES, GAP_SCALE, LAGRANGE, NODES, NULL_RULES, NULLS, PLACES, WEIGHTS};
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
    let (is_tail, is_logarithmic) = (panel.is_tail(), panel.is_logarithmic());
    let scale = if is_tail {
        panel.near.recip()
    } else if is_logarithmic {
        panel.log_width
    } else {
        panel.far - panel.near
    };
    // The integrand as a function of the place in `[0, 1]`.
    let mapped = |j: usize| {
        let (sample, distance) = (samples[j.min(SAMPLES - 1)], distances[j.min(SAMPLES - 1)]);
        let weighted = if is_tail || is_logarithmic { sample * distance } else { sample };
        weighted * if is_tail { distance * scale } else { scale }
    };

    let (mut value, mut size, mut variation) = (T::ZERO, T::ZERO, T::ZERO);
    let (mut largest, mut total, mut roughest, mut witness) =
        (T::ZERO, T::ZERO, T::ZERO, panel.witness);
    let (mut coefficients, mut at_edges) = ([T::ZERO; NULL_RULES], [T::ZERO; 2]);
    let (at, mut at_witness, mut product) = (panel.place(panel.witness), T::ZERO, T::ONE);
    let (mut before, mut here, mut j) = (mapped(0), mapped(0), 0);
    // As a `while` it stays a loop, which is quicker to compile.
    while j < NODES {
        let [node, next] = [j, j + 1].map(|j| j.min(NODES - 1));
        let after = mapped(next);
        value = here.mul_add(T::of(WEIGHTS[node]), value);
        size = here.abs().mul_add(T::of(WEIGHTS[node]), size);
        (largest, total) = (largest.max(here.abs()), total + here.abs());
        for (coefficient, rule) in coefficients.iter_mut().zip(NULLS) {
            *coefficient = here.mul_add(T::of(rule[node]), *coefficient);
        }
        for (at_edge, weights) in at_edges.iter_mut().zip(AT_EDGES) {
            *at_edge = here.mul_add(T::of(weights[node]), *at_edge);
        }
        let gap = T::of(GAP_SCALE) * (at - T::of(PLACES[node]));
        at_witness = at_witness.mul_add(gap, here * T::of(LAGRANGE[node]) * product);
        product *= gap;

        let reach = panel.anchor.abs().max(distances[node].min(distances[next]));
        variation = (samples[next] - samples[node]).abs().mul_add(reach, variation);
        let bend = here.mul_add(T::of(-2.0), before + after).abs();
        if bend > roughest {
            (roughest, witness) = (bend, distances[node]);
        }
        (before, here, j) = (here, after, j + 1);
    }
    // Samples are rounded, and so are the points that they are taken at.
    let noise = T::EPSILON * (T::of(4.0) * size + T::of(0.25) * variation);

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
        && mapped(0).abs() > mapped(1).abs()
    {
        // Most of a steep power law lies before the first node. This bounds it by the first two.
        let [first, second] = [0, 1].map(|j| mapped(j).abs() * T::of(PLACES[j]));
        error += T::of(2.0) * first / (T::ONE - first / second).max(T::of(1e-3));
    }

    let edges =
        unexplained(mapped(NODES) - at_edges[0]) + unexplained(mapped(NODES + 1) - at_edges[1]);
    let miss = mapped(NODES + 2) - at_witness;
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
        && largest > unexplained(mapped(NODES)).max(unexplained(mapped(NODES + 1)));
    let hides_peak = is_lone || panel.is_end() && size == T::ZERO && error > T::ZERO;
    (Part { value, error, stuck: noise, size }, witness, hides_peak)
}

/// The size of a check's miss. A check that failed says nothing: a limit may be singular.
#[device]
fn unexplained<T: Real>(miss: T) -> T {
    if miss.is_finite() { miss.abs() } else { T::ZERO }
}

/// The integral of a power of the distance plus a constant, through the first three samples. The
/// others, each an octave further in, show how far the integrand strays from that.
#[device]
fn fit<T: Real>(distances: [T; SAMPLES], samples: [T; SAMPLES]) -> Part<T> {
    // A constant's mass halves with each octave, so it drops out of these, and a power's is geometric.
    let mass = |j: usize| samples[j.min(SAMPLES - 1)] * distances[j.min(SAMPLES - 1)];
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
    let mut j = 0;
    while j < SAMPLES - 3 {
        (expected, j) = (expected * ratio, j + 1);
        if excess(j).is_finite() {
            last = (excess(j) - expected).abs();
            strayed += last;
            size += unexplained(excess(j));
        }
    }
    let value = mass(0) + gain * excess(0);
    // A value at the anchor that is finite, and past all the others, says that the power ends somewhere.
    let [deepest, at_anchor] = [SAMPLES - 2, SAMPLES - 1].map(|j| unexplained(samples[j]));
    let ends = distances[SAMPLES - 1] == T::ZERO && at_anchor > T::of(2.0) * deepest;
    let beyond = if ends { last + expected.abs() } else { last } * ratio / (T::ONE - ratio);
    let size = (size + excess(0).abs()).max(value.abs());
    let (error, noise) =
        (T::of(2.0) * gain * (strayed + beyond), T::of(16.0) * T::EPSILON * gain * size);
    if error > noise {
        Part { value, error, stuck: T::ZERO, size }
    } else {
        Part { value, error: T::ZERO, stuck: error.max(noise / gain), size }
    }
}
