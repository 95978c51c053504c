//! A piece of the range: where its samples lie, and how it is split.
//!
//! A panel is measured from an *anchor*: a limit, a breakpoint or zero. That is where integrands are
//! singular or sharply peaked, and distances from it stay exact however small they are.

use super::nodes::{NODES, PLACES};
use crate::{Element, Real, device, elementwise};

/// The nodes, then the two edges, then the witness.
pub(super) const SAMPLES: usize = NODES + 3;

/// The panels that each stretch between anchors starts with.
pub(super) const QUARTERS: u32 = 4;

/// A panel that spans a greater ratio of distances than this is sampled evenly in their logarithm.
const EVEN: f64 = 2.5;

/// The points `anchor + toward * distance`, for distances from `near` to `far`.
#[derive(Clone, Copy, Debug, Element)]
pub(super) struct Panel<T: Real> {
    pub(super) anchor: T,
    /// 1 or -1.
    pub(super) toward: T,
    /// 0 for an *end*.
    pub(super) near: T,
    /// Infinite for a *tail*.
    pub(super) far: T,
    /// The distance of a point in it that stood out among the samples of its parent.
    pub(super) witness: T,
    /// `ln(far / near)`, if it is sampled in the logarithm.
    pub(super) log_width: T,
    /// By how many powers of two the splits of an end or a tail have closed in, on the way here.
    pub(super) octaves: u32,
    /// Whether it is an end or a tail so far in that a power law is fitted to it.
    pub(super) is_fitted: bool,
}

#[device]
impl<T: Real> Panel<T> {
    /// Another panel from the same anchor. It keeps the witness if that is inside it.
    pub(super) fn between(self, near: T, far: T) -> Self {
        let panel = Self { near, far, ..self };
        let probe = (far * T::EPSILON).max(self.grain());
        let witness = if near < self.witness && self.witness < far {
            self.witness
        } else if (Self { witness: probe, ..panel }).is_probing() {
            probe
        } else {
            // With none to check, any point that is no node will do.
            near + T::of(0.39) * if panel.is_end() { far } else { near.min(far - near) }
        };
        let log_width = if panel.is_logarithmic() { (far / near).ln() } else { T::ZERO };
        Self { witness, log_width, ..panel }
    }

    /// Whether it is an end whose witness lies far before its first node, to look for a narrow peak.
    pub(super) fn is_probing(self) -> bool {
        self.is_end() && self.witness < T::of(1e-3) * self.far
    }

    pub(super) fn is_end(self) -> bool {
        self.near == T::ZERO
    }

    pub(super) fn is_tail(self) -> bool {
        self.far == T::INFINITY
    }

    pub(super) fn is_logarithmic(self) -> bool {
        !self.is_end() && !self.is_tail() && self.far > T::of(EVEN) * self.near
    }

    /// The distance at the place `t` of `[0, 1]`, given with `1 - t` and `1 / t`. A tail's infinite
    /// end is at 0.
    fn distance(self, [t, rest, reciprocal]: [T; 3]) -> T {
        let (edge, step) = if t <= rest { (self.near, t) } else { (self.far, -rest) };
        if self.is_tail() {
            self.near * reciprocal
        } else if self.is_logarithmic() {
            edge * (self.log_width * step).exp()
        } else {
            edge + (self.far - self.near) * step
        }
    }

    /// The place of a distance.
    pub(super) fn place(self, distance: T) -> T {
        let (above, below) = if self.is_tail() {
            (self.near, distance)
        } else if self.is_logarithmic() {
            ((distance / self.near).ln(), self.log_width)
        } else {
            (distance - self.near, self.far - self.near)
        };
        above / below
    }

    /// About the distance from the anchor to the next float.
    pub(super) fn grain(self) -> T {
        T::EPSILON * self.anchor.abs()
    }

    /// The size of what happens near the anchor, as far as can be guessed.
    fn unit(self) -> T {
        self.anchor.abs().max(T::ONE)
    }

    /// Whether floats are fine enough, and reach far enough, for the halves' samples.
    pub(super) fn can_split(self) -> bool {
        let least = T::MIN_POSITIVE / (T::EPSILON * T::of(1e-3)).min(T::of(1e-10));
        if self.is_tail() {
            self.near < least.recip()
        } else if self.is_end() {
            self.far >= least.max(T::of(64.0) * self.grain())
        } else {
            self.far - self.near >= T::of(512.0) * (self.grain() + T::EPSILON * self.far)
        }
    }

    /// Whether it spans so many orders of magnitude that its samples would pass over whole ones.
    pub(super) fn is_coarse(self) -> bool {
        let most = if self.is_end() { T::of(64.0) * self.unit() } else { T::of(16.0) * self.near };
        self.octaves == 0 && !self.is_tail() && self.far > most
    }
}

/// How far in an end at zero is fitted. Squares of the fit's distances are still normal floats.
#[device]
fn fitted_from<T: Real>() -> T {
    T::MIN_POSITIVE.sqrt() * T::of(134_217_728.0)
}

/// The number of panels to start with, and the one numbered `k`. `anchors` rise, and hold zero.
#[elementwise]
pub(super) fn first<T: Real>(lower: T, upper: T, k: u32, anchors: &[T]) -> (u32, Panel<T>) {
    let (skipped, inside) = anchors_inside(lower, upper, anchors);
    let (stretch, quarter) = ((k / QUARTERS) as usize, k % QUARTERS);
    let anchor =
        |number: usize| anchors.get(skipped.wrapping_add(number)).copied().unwrap_or(upper);
    let from = if stretch == 0 { lower } else { anchor(stretch - 1) };
    let to = if stretch == inside { upper } else { anchor(stretch) };
    let count = QUARTERS * (inside as u32 + 1);
    (count, quarter_of(from, to, quarter))
}

/// How many of the `anchors` come before the range, and how many lie inside it.
#[device]
pub(super) fn anchors_inside<T: Real>(lower: T, upper: T, anchors: &[T]) -> (usize, usize) {
    let skipped = count_below(anchors, lower.next_up());
    (skipped, count_below(anchors, upper).saturating_sub(skipped))
}

/// One of the first panels of the stretch between two anchors.
#[device]
pub(super) fn quarter_of<T: Real>(from: T, to: T, quarter: u32) -> Panel<T> {
    // No stretch has zero inside it, so at most one side is infinite, and its length cannot overflow.
    let is_finite = (to - from).is_finite();
    let is_backward = if is_finite { quarter >= 2 } else { from.is_infinite() };
    let (anchor, toward) = if is_backward { (to, -T::ONE) } else { (from, T::ONE) };
    let blank = Panel {
        anchor,
        toward,
        near: T::ZERO,
        far: T::ZERO,
        witness: T::ZERO,
        log_width: T::ZERO,
        octaves: 0,
        is_fitted: false,
    };
    let step = if is_finite { T::of(0.25) * (to - from) } else { blank.unit() };
    let (near, far) = match quarter {
        0 => (T::ZERO, T::ONE),
        3 if is_finite => (T::ZERO, T::ONE),
        _ if is_finite => (T::ONE, T::of(2.0)),
        1 => (T::ONE, T::of(16.0)),
        2 => (T::of(16.0), T::of(256.0)),
        _ => (T::of(256.0), T::INFINITY),
    };
    blank.between(near * step, far * step)
}

#[device]
pub(super) fn count_below<T: Real>(rising: &[T], bound: T) -> usize {
    let (mut low, mut high) = (0, rising.len());
    while low < high {
        let middle = (low + high) / 2;
        if rising.get(middle).is_some_and(|&item| item < bound) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    low
}

/// One part of a panel: the one further from its anchor if `is_outer`. `is_blank` says that all its
/// samples of some component were zero.
#[elementwise]
pub(super) fn child<T: Real>(panel: Panel<T>, is_blank: bool, is_outer: bool) -> Panel<T> {
    let Panel { near, far, octaves, .. } = panel;
    // An end that is split again and again is singular, so it closes in ever faster.
    let step = if is_blank { octaves + 4 } else { (octaves / 3).max(1) }.min(64) as i32;
    let closes_in = panel.is_tail() || panel.is_end() && !panel.is_coarse();
    let (cut, is_fitted) = if panel.is_tail() {
        let fitted = fitted_from::<T>().recip();
        let cut = if near * T::of(2.0) <= fitted {
            (near * power_of_two::<T>(step)).min(fitted)
        } else {
            near * power_of_two::<T>(step.min(8))
        };
        (cut, is_outer && cut >= fitted && octaves >= 3)
    } else if closes_in {
        // Any nearer, and rounding the nodes to floats would spoil the samples of a singular end.
        let relative = panel.anchor.abs() * T::of(2.0) * T::EPSILON.sqrt();
        let fitted = if panel.anchor == T::ZERO { fitted_from() } else { relative };
        let cut = if far >= T::of(2.0) * fitted {
            (far * power_of_two::<T>(-step)).max(fitted)
        } else {
            (far * power_of_two::<T>(-step.min(8))).max(T::of(32.0) * panel.grain())
        };
        let is_fitted = cut <= fitted && (octaves >= 3 || cut < T::of(4096.0) * panel.grain());
        // At powers of two the distances of the fit's samples are exact.
        let rounded = T::of(f64::from_bits(cut.as_f64().to_bits() >> 52 << 52));
        (if is_fitted { rounded } else { cut }, is_fitted && !is_outer)
    } else if panel.is_end() {
        (panel.unit(), false)
    } else if panel.is_logarithmic() {
        (near * (far / near).sqrt(), false)
    } else {
        (near + T::of(0.5) * (far - near), false)
    };
    let octaves = if closes_in { octaves + step as u32 } else { octaves };
    // The probe of a coarse end lies too far out for the part that is left.
    let witness =
        if panel.is_probing() && !closes_in && !is_outer { T::ZERO } else { panel.witness };
    let (near, far) = if is_outer { (cut, far) } else { (near, cut) };
    Panel { octaves, is_fitted, witness, ..panel }.between(near, far)
}

#[device]
fn power_of_two<T: Real>(exponent: i32) -> T {
    T::of(f64::from_bits(((1023 + exponent) as u64) << 52))
}

/// For each sample: its place, what is left of `[0, 1]` past it, and the place's reciprocal.
const SAMPLED: [[f64; 3]; SAMPLES] = {
    let (mut all, mut j) = ([[0.0, 1.0, 1.0]; SAMPLES], 0);
    while j < NODES {
        all[j] = [PLACES[j], PLACES[NODES - 1 - j], 1.0 / PLACES[j]];
        j += 1;
    }
    all[NODES + 1] = [1.0, 0.0, 1.0];
    all
};

/// The distance of the sample numbered `j`, its point, whether to take it, and whether the integral
/// needs it. One that is not needed only checks the others, and may fail.
#[elementwise]
pub(super) fn sample<T: Real>(
    panel: Panel<T>,
    j: usize,
    may_touch_anchor: bool,
) -> (T, T, bool, bool) {
    let placed = panel.distance(SAMPLED[j.min(SAMPLES - 1)].map(T::of));
    let (distance, is_taken, is_needed) = if panel.is_fitted {
        let (start, octaves) =
            if panel.is_tail() { (panel.near, j as i32) } else { (panel.far, -(j as i32)) };
        let distance = start * power_of_two::<T>(octaves);
        let is_at_zero =
            j == SAMPLES - 1 && panel.is_end() && panel.anchor == T::ZERO && may_touch_anchor;
        (if is_at_zero { T::ZERO } else { distance }, distance >= T::of(2.0) * panel.grain(), j < 2)
    } else if j < NODES {
        (placed.max(panel.grain()).min(panel.far), true, true)
    } else if j == SAMPLES - 1 {
        (panel.witness, true, false)
    } else {
        let is_open = j == NODES && (panel.is_tail() || panel.is_end() && !may_touch_anchor);
        (placed, !is_open, false)
    };
    (distance, panel.anchor + panel.toward * distance, is_taken, is_needed)
}
