//! How much each sample of a pilot says about where the mass is.
//!
//! Of a narrow peak, even samples see only the foot, and the best outweighs all others. A grid that
//! followed it alone would lose any second peak. So the integrand is *tempered*: raised to the
//! highest power, up to 1, at which enough samples still count.

/// The weights of some samples, which add up to 1.
pub(super) struct Weights {
    pub(super) each: Vec<f32>,
    pub(super) power: f32,
    /// Kish's effective sample size, at that power and at a power of 1.
    pub(super) effective: f64,
    pub(super) untempered: f64,
    /// The logarithm of the integral that they estimate at a power of 1.
    pub(super) mass: f64,
}

/// Each sample is the logarithm of the integrand's size, and that of the volume that it stands for.
/// There are no weights if all are zero.
pub(super) fn tempered(samples: &[[f32; 2]], enough: f64) -> Option<Weights> {
    let logs = samples.iter().map(|sample| sample[0]).filter(|log| log.is_finite());
    let range = logs.clone().reduce(f32::max)? - logs.reduce(f32::min)?;
    let mut best = at_power(samples, 1.0);
    let mass = best.mass;
    let (untempered, mut power, mut latest) = (best.effective, 1.0, best.effective);
    // A grid that is narrower than the tempered integrand loses samples too, so there is a best power.
    while best.effective < enough && power * range > 1.0 && latest > 0.5 * best.effective {
        power *= 0.5;
        let next = at_power(samples, power);
        latest = next.effective;
        if latest > best.effective {
            best = next;
        }
    }
    for factor in [2f32.powf(0.5), 2f32.powf(0.25), 2f32.powf(0.125)] {
        if factor * best.power < 1.0 {
            let next = at_power(samples, factor * best.power);
            if next.effective >= enough.min(best.effective) {
                best = next;
            }
        }
    }
    Some(Weights { untempered, mass, ..best })
}

fn at_power(samples: &[[f32; 2]], power: f32) -> Weights {
    let logs = samples.iter().map(|&[size, volume]| power * size + volume);
    let highest = logs.clone().fold(f32::NEG_INFINITY, f32::max);
    // Most weights are too small to count, and are spared their exponential.
    let weight = |log: f32| if log > highest - 20.0 { (log - highest).exp() } else { 0.0 };
    let mut each: Vec<_> = logs.map(weight).collect();
    let [sum, squares] = [1, 2].map(|n| each.iter().map(|&w| f64::from(w).powi(n)).sum::<f64>());
    each.iter_mut().for_each(|weight| *weight /= sum as f32);
    let effective = sum * sum / squares;
    let mass = f64::from(highest) + (sum / samples.len() as f64).ln();
    Weights { each, power, effective, untempered: effective, mass }
}
