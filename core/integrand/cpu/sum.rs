//! Totals whose error does not grow with the number of terms.

use crate::cpu::{LANES, Machine, Slot};
use crate::ir::Scalar;

/// A running sum, with what its roundings have lost.
#[derive(Clone, Copy, Default)]
pub(super) struct Sum {
    rounded: f64,
    lost: f64,
}

impl Sum {
    #[inline]
    pub(super) fn add(&mut self, term: f64) {
        let rounded = self.rounded + term;
        let taken = rounded - self.rounded;
        self.lost += (self.rounded - (rounded - taken)) + (term - taken);
        self.rounded = rounded;
    }

    #[inline]
    pub(super) fn total(self) -> f64 {
        // What an infinite sum has lost is NaN.
        if self.lost.is_finite() { self.rounded + self.lost } else { self.rounded }
    }
}

/// The lanes of a varying float.
#[inline]
pub(super) fn widened(machine: &mut Machine, slot: Slot) -> [f64; LANES] {
    match slot.scalar() {
        Scalar::F32 => machine.row::<f32>(slot).map(f64::from),
        _ => *machine.row(slot),
    }
}

/// The sum of all lanes, in pairs.
#[inline]
pub(super) fn fold(mut lanes: [f64; LANES]) -> f64 {
    for step in (0..LANES.ilog2()).rev() {
        let (low, high) = lanes.split_at_mut(1 << step);
        low.iter_mut().zip(high).for_each(|(low, high)| *low += *high);
    }
    lanes[0]
}
