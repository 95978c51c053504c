//! From a tolerance to the degree of the polynomials and the size of the leaves, and how those are
//! tightened when the error turns out too large. These are pure functions of what was measured.

use crate::spatial::tree::{Growth, OPENING};

/// The error that is aimed at and the most that passes, as shares of the tolerance.
const AIM: f64 = 0.25;
pub(super) const MARGIN: f64 = 0.5;

/// About what the error is, over `exp(-decay)`, for a Coulomb field with sources of both signs.
const ERROR_SCALE: f64 = 0.2;

/// No less effort pays for itself, and no more can help in `f64`.
const DECAYS: (f64, f64) = (4.0, 40.0);

/// The least that each earlier attempt adds to the next tightening of the decay, and the most in all.
const STEPS: (f64, f64) = (1.2, 7.0);

/// The error has stalled if over this much more decay it fell at under this share of the due rate.
const STALL: (f64, f64) = (4.5, 0.35);

/// Before this decay, an error that stalls may yet start to fall, as that of a steep Gaussian does.
const PATIENCE: f64 = 18.0;

/// About how many proxies there are for each item, where near and far work balance.
const PROXY_SHARE: f64 = 0.85;

/// How hard one attempt tries.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Effort {
    /// See [`Growth::decay`].
    pub(super) decay: f64,
}

/// What decides the size of the leaves, beside the effort.
#[derive(Clone, Copy, Debug)]
pub(super) struct Leaves {
    pub(super) dimensions: usize,
    pub(super) has_source_proxies: bool,
    /// Whether the sources have several positions.
    pub(super) has_extent: bool,
    /// The targets that fill the device's lanes. A leaf holds several times that.
    pub(super) block: usize,
}

impl Effort {
    pub(super) fn first(tolerance: f64) -> Self {
        Self { decay: (ERROR_SCALE / (AIM * tolerance)).ln().max(DECAYS.0) }
    }
}

impl Leaves {
    pub(super) fn of_targets(self, Effort { decay }: Effort) -> Growth {
        let dimensions = self.dimensions as f64;
        let nodes = decay / (dimensions.sqrt() / OPENING).acosh() + 0.3;
        // Near and far work balance where a leaf holds about twice its proxies.
        let leaf = self.rounded(2.0 * nodes.powf(dimensions));
        Growth { leaf, decay: Some(decay), has_extent: false }
    }

    pub(super) fn of_sources(self, effort: Effort) -> Growth {
        let targets = self.of_targets(effort);
        // Without proxies, small leaves only let more of the sources be far.
        let leaf = (targets.leaf / 4).min(2 * self.block);
        let bare = Growth { leaf, decay: None, has_extent: self.has_extent };
        if self.has_source_proxies { targets } else { bare }
    }

    /// A growth with smaller leaves, if this one gave so few proxies for each item that those would
    /// be quicker. That is so for sheets and filaments, whose boxes are flat.
    pub(super) fn refit(self, growth: Growth, proxy_share: f64) -> Option<Growth> {
        let leaf = self.rounded(growth.leaf as f64 * proxy_share / PROXY_SHARE);
        (growth.decay.is_some() && 2 * leaf <= growth.leaf).then_some(Growth { leaf, ..growth })
    }

    fn rounded(self, leaf: f64) -> usize {
        (leaf as usize).div_ceil(self.block).max(3) * self.block
    }
}

/// The attempts that have failed so far.
pub(super) struct History {
    tolerance: f64,
    /// The effort and the error of each.
    attempts: Vec<(Effort, f64)>,
    /// The error under which rounding is to blame for a stall.
    rounding: f64,
    is_stalled: bool,
}

/// What to do after an attempt.
#[derive(Debug, PartialEq)]
pub(super) enum Next {
    Accept,
    Tighten(Effort),
    /// More effort does not help.
    GiveUp,
}

impl History {
    pub(super) fn new(tolerance: f64, rounding: f64) -> Self {
        Self { tolerance, attempts: Vec::new(), rounding, is_stalled: false }
    }

    pub(super) fn after(&mut self, effort: Effort, error: f64) -> Next {
        if error <= MARGIN * self.tolerance {
            return Next::Accept;
        }
        let earlier = self.attempts.iter().rfind(|(old, _)| effort.decay - old.decay >= STALL.0);
        let rate = earlier.map(|(old, before)| (before / error).ln() / (effort.decay - old.decay));
        self.attempts.push((effort, error));
        self.is_stalled = rate.is_some_and(|rate| rate.is_nan() || rate < STALL.1);
        let is_hopeless = self.is_stalled && (effort.decay >= PATIENCE || error < self.rounding);
        if is_hopeless || effort.decay >= DECAYS.1 {
            return Next::GiveUp;
        }
        let wanted =
            (error / (AIM * self.tolerance)).ln() / rate.unwrap_or(1.0).clamp(STALL.1, 1.0);
        let step = wanted.max(STEPS.0 * self.attempts.len() as f64).min(STEPS.1);
        Next::Tighten(Effort { decay: (effort.decay + step).min(DECAYS.1) })
    }

    /// Whether the error has stopped falling, so that the call fails if no more is tried.
    pub(super) fn is_stalled(&self) -> bool {
        self.is_stalled
    }

    pub(super) fn least_error(&self) -> f64 {
        self.attempts.iter().fold(f64::INFINITY, |least, &(_, error)| least.min(error))
    }

    /// Whether the attempts so far suggest that the next will pass.
    pub(super) fn is_promising(&self) -> bool {
        !self.is_stalled
            && self.attempts.last().is_some_and(|&(_, error)| error < 30.0 * self.tolerance)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The attempts that are made, and how the last one ends.
    fn run(tolerance: f64, error: impl Fn(f64) -> f64) -> (usize, Next) {
        let (mut history, mut effort) = (History::new(tolerance, 1e-5), Effort::first(tolerance));
        for attempts in 1..20 {
            match history.after(effort, error(effort.decay)) {
                Next::Tighten(next) => effort = next,
                end => return (attempts, end),
            }
        }
        panic!("tightening does not end");
    }

    #[test]
    fn an_error_that_falls_is_followed_to_the_tolerance() {
        assert_eq!(run(1e-4, |decay| 0.1 * (-decay).exp()), (1, Next::Accept));
        assert_eq!(run(1e-4, |decay| 30.0 * (-decay).exp()), (2, Next::Accept));
        assert_eq!(run(1e-4, |decay| 3.0 * (-decay / 2.0).exp()).1, Next::Accept);
        assert_eq!(run(1e-2, |decay| (12.0 - decay).exp().min(1.0)).1, Next::Accept);
    }

    #[test]
    fn an_error_that_stalls_is_given_up_soon() {
        assert_eq!(run(1e-4, |_| 0.5), (3, Next::GiveUp));
        assert_eq!(run(1e-6, |_| 6e-7), (4, Next::GiveUp));
        assert_eq!(run(1e-4, |decay| 0.1 / decay), (3, Next::GiveUp));
        assert_eq!(run(1e-4, |_| f64::INFINITY), (3, Next::GiveUp));
    }
}
