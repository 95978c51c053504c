//! Finds the *halos* of a peak: what lies about it along infinite axes, far lower but far wider.
//!
//! A halo has no top of its own, and no sample of the peak's grid gets far out on all axes at once.
//! But it is a top of the mass in an octave, which is the integrand times the distance from the peak
//! along each infinite axis. So walkers start at growing distances, and climb that.

use std::f64::consts::LN_2;

use super::axis::{even, place_in};
use super::peak::{NEGLIGIBLE, Peak};
use super::probe::Probe;
use crate::integrand::rules::points::Edges;

/// The walkers start so many octaves apart, out to a billion times the peak's width.
const SPACING: i32 = 3;
const WALKERS: i32 = 10;

/// A walker moves an octave a step along each axis. One that is not at a top after so many is dropped.
const MOST_STEPS: usize = 16;

pub(super) struct Halo {
    /// A point in it, and the logarithm of the integrand's size there.
    pub(super) at: Vec<f64>,
    pub(super) log: f64,
    /// The grid that it asks for.
    pub(super) axes: Vec<Edges>,
}

/// Where a walker has been.
struct Step {
    /// Its distance along each infinite axis, in octaves of the peak's width.
    octaves: Vec<i32>,
    log: f64,
    /// The logarithm of the mass there over the peak's.
    mass: f64,
}

/// Those that are not negligible, the heaviest first. The peak's grid has these `axes`. Some may be
/// the peak's own flanks.
pub(super) async fn halos(peak: &Peak, axes: &[Edges], probe: &mut Probe) -> Option<Vec<Halo>> {
    let open: Vec<_> = (0..axes.len()).filter(|&axis| probe.spans[axis].is_infinite()).collect();
    // With one such axis, the peak's slice has been through all of it.
    if open.len() < 2 {
        return Some(Vec::new());
    }
    // The peak's width, toward an infinite limit. Turns keep the walkers off a ridge along the diagonal.
    let width = |&axis: &usize| {
        let span = &probe.spans[axis];
        let [low, high] = [0.16, 0.84].map(|share| span.point(place_in(&axes[axis], share)));
        let is_up = span.lower.is_finite() || span.upper.is_infinite() && axis % 2 == 0;
        (high - low) * if is_up { 0.5 } else { -0.5 }
    };
    let widths: Vec<_> = open.iter().map(width).collect();
    let point = |octaves: &[i32]| {
        let mut point = peak.top.at.clone();
        for ((&axis, width), &octave) in open.iter().zip(&widths).zip(octaves) {
            point[axis] += width * 2f64.powi(octave);
        }
        point
    };

    // Each has its octaves, and its last step.
    let mut walkers: Vec<(_, Option<Step>)> =
        (1..=WALKERS).map(|k| (vec![SPACING * k; open.len()], None)).collect();
    let mut found = Vec::new();
    for _ in 0..MOST_STEPS {
        let mut points = Vec::new();
        for (octaves, _) in &mut walkers {
            points.extend(point(octaves));
            for (k, way) in (0..open.len()).flat_map(|k| [(k, -1), (k, 1)]) {
                octaves[k] += way;
                points.extend(point(octaves));
                octaves[k] -= way;
            }
        }
        let logs = probe.logs(probe.places(&points)).await?.swap_remove(peak.top.component);
        let mut stencils = logs.chunks(1 + 2 * open.len());
        walkers.retain_mut(|(octaves, last)| {
            let logs = stencils.next().unwrap_or_default();
            // A normal density is down by a half in the logarithm at its width.
            let volume: f64 = octaves.iter().map(|&octave| f64::from(octave) * LN_2 + 0.5).sum();
            let mass = logs[0] - peak.top.log + volume;
            if mass <= last.as_ref().map_or(f64::NEG_INFINITY, |last| last.mass) {
                found.extend(last.take());
                return false;
            }
            *last = Some(Step { octaves: octaves.clone(), log: logs[0], mass });
            for (octave, near) in octaves.iter_mut().zip(logs[1..].chunks(2)) {
                let [inward, outward] = [near[0] - LN_2, near[1] + LN_2];
                if inward.max(outward) > logs[0] {
                    *octave += if outward > inward { 1 } else { -1 };
                }
            }
            true
        });
    }

    found.retain(|top| top.mass > -NEGLIGIBLE);
    found.sort_by(|a, b| b.mass.total_cmp(&a.mass));
    found.dedup_by(|a, b| a.octaves == b.octaves);
    let halo = |Step { octaves, log, .. }| {
        let mut wider = even(axes.len());
        for (&axis, &octave) in open.iter().zip(&octaves) {
            wider[axis] = probe.spans[axis].dilated(&axes[axis], 2f64.powi(octave.max(0)));
        }
        Halo { at: point(&octaves), log, axes: wider }
    };
    Some(found.into_iter().map(halo).collect())
}
