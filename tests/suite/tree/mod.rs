//! Sums by a tree on every back end, against the direct sum at every target.

mod batches;
mod clouds;
mod combined;
mod cost;
mod emulated;
mod errors;
mod fields;
mod geometry;
mod kernels;
mod laws;
mod sizes;
mod small;

use tilefuse::__testing::{self, TreeReport};
use tilefuse::prelude::*;
use tilefuse::{Pairwise, Result};

use crate::support::assert_fails;
use crate::support::real_devices;

/// Where a test runs, and how large it is there.
struct Setting {
    device: Device,
    len: usize,
    /// Whether the tree is taken whatever it costs, with small leaves.
    is_forced: bool,
    /// The most evaluations that are allowed, as a share of all pairs.
    share: f64,
}

/// A small forced tree on the CPU, and large ones on a real GPU.
fn settings() -> Vec<Setting> {
    let of = |device: Device| {
        if device == Device::cpu() {
            return vec![Setting { device, len: 4000, is_forced: true, share: 1.0 }];
        }
        vec![
            Setting { device: device.clone(), len: 200_000, is_forced: true, share: 0.25 },
            Setting { device, len: 500_000, is_forced: false, share: 0.25 },
        ]
    };
    real_devices().into_iter().flat_map(of).collect()
}

impl Setting {
    fn upload<T: Element>(&self, items: &[T]) -> Array<T> {
        self.device.upload(items).unwrap()
    }

    /// A few thousand points in 3D are all near each other at a tolerance that suits many.
    fn tolerance(&self, for_few: f64, for_many: f64) -> f64 {
        if self.len < 100_000 { for_few } else { for_many }
    }

    fn sum<T, S, O: Element>(
        &self,
        call: Pairwise<T, S, O>,
        tolerance: f64,
    ) -> Result<(Array<O>, TreeReport)> {
        __testing::tree_sum(call.tree(tolerance), self.is_forced)
    }

    /// Asserts that a tree sums `len` sources for each target to `tolerance`, and saves work.
    #[track_caller]
    fn check<'a, T, S, O: Numbers>(
        &self,
        tolerance: f64,
        call: impl Fn() -> Pairwise<'a, T, S, O>,
    ) -> TreeReport {
        let (found, report) = self.sum(call(), tolerance).unwrap();
        let error = relative_error(&found, &call().sum().unwrap());
        let share = report.evaluations as f64 / (found.len() * self.len) as f64;
        let facts = format!(
            "{} on {}: error {error:.1e} for {tolerance:e}, {share:.3} of the pairs, {} attempts, \
             {} samples",
            self.len,
            self.device.name(),
            report.attempts,
            report.sampled.len(),
        );
        println!("{facts}");
        assert!(error <= tolerance, "{facts}");
        assert!(!report.is_direct && share > 0.0 && share < self.share, "{facts}");
        report
    }
}

/// An output, as a list of floats.
trait Numbers: Element {
    fn numbers(self) -> Vec<f64>;

    /// How many of them each field has.
    fn widths(self) -> Vec<usize> {
        vec![self.numbers().len()]
    }
}

impl Numbers for f32 {
    fn numbers(self) -> Vec<f64> {
        vec![self.into()]
    }
}

impl Numbers for f64 {
    fn numbers(self) -> Vec<f64> {
        vec![self]
    }
}

impl<T: Real> Numbers for Vec2<T> {
    fn numbers(self) -> Vec<f64> {
        self.to_array().map(T::as_f64).to_vec()
    }
}

impl<T: Real> Numbers for Vec3<T> {
    fn numbers(self) -> Vec<f64> {
        self.to_array().map(T::as_f64).to_vec()
    }
}

impl Numbers for Complex<f64> {
    fn numbers(self) -> Vec<f64> {
        vec![self.re, self.im]
    }
}

impl<A: Numbers, B: Numbers> Numbers for (A, B) {
    fn numbers(self) -> Vec<f64> {
        [self.0.numbers(), self.1.numbers()].concat()
    }

    fn widths(self) -> Vec<usize> {
        [self.0.widths(), self.1.widths()].concat()
    }
}

fn numbers<O: Numbers>(array: &Array<O>) -> Vec<f64> {
    array.to_vec().unwrap().into_iter().flat_map(O::numbers).collect()
}

/// That of the worst field.
#[track_caller]
fn relative_error<O: Numbers>(found: &Array<O>, expected: &Array<O>) -> f64 {
    errors_by_field(found, expected).into_iter().fold(0.0, f64::max)
}

/// In the L2 norm, over the numbers that are finite. Both must have the same ones.
#[track_caller]
fn errors_by_field<O: Numbers>(found: &Array<O>, expected: &Array<O>) -> Vec<f64> {
    assert_eq!(found.shape(), expected.shape());
    let widths = expected.to_vec().unwrap().pop().map_or(Vec::new(), O::widths);
    let fields = widths.iter().enumerate().flat_map(|(field, &width)| vec![field; width]).cycle();
    let mut sums = vec![(0.0, 0.0); widths.len()];
    let both = numbers(found).into_iter().zip(numbers(expected));
    for ((index, (found, expected)), field) in both.enumerate().zip(fields) {
        assert!(found.is_finite() == expected.is_finite(), "{found} for {expected} at {index}");
        if expected.is_finite() {
            let (gap, size) = sums[field];
            sums[field] = ((found - expected).hypot(gap), expected.hypot(size));
        }
    }
    sums.into_iter().map(|(gap, size)| if gap == 0.0 { 0.0 } else { gap / size }).collect()
}
