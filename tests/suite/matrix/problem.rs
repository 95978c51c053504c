//! Data that is kind or hostile to matrix products, and the check of a sum.

use std::array::from_fn;
use std::fmt::Debug;

use fastrand::Rng;
use tilefuse::prelude::*;

use crate::support::is_real;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cloud {
    Even,
    FarFromTheOrigin,
    TightClusters,
    Duplicates,
    UnevenColumns,
    Tiny,
    Huge,
    OneOutlier,
    NanTarget,
    NanSource,
    InfiniteSource,
}

use Cloud::*;

pub const CLOUDS: [Cloud; 11] = [
    Even,
    FarFromTheOrigin,
    TightClusters,
    Duplicates,
    UnevenColumns,
    Tiny,
    Huge,
    OneOutlier,
    NanTarget,
    NanSource,
    InfiniteSource,
];

pub type Source<T, const N: usize, const C: usize> = ([T; N], [T; C]);

/// Points of `N` features, of which the sources have `C` weights. The scales make typical distances about 1.
pub struct Problem<T: Real, const N: usize, const C: usize> {
    pub cloud: Cloud,
    pub targets: Vec<[T; N]>,
    pub sources: Vec<Source<T, N, C>>,
    pub scales: [T; N],
    pub arrays: (Array<[T; N]>, Array<Source<T, N, C>>),
}

impl<T: Real, const N: usize, const C: usize> Problem<T, N, C> {
    pub fn new(device: &Device, cloud: Cloud) -> Self {
        Self::of_lens(device, cloud, if is_real(device) { [530, 303] } else { [37, 161] })
    }

    pub fn of_lens(device: &Device, cloud: Cloud, [targets, sources]: [usize; 2]) -> Self {
        let mut random = Rng::with_seed(7);
        let size = |k: usize| match cloud {
            UnevenColumns => 10_f64.powi(k as i32 % 13 - 6),
            Tiny => 1e-17,
            Huge => 1e15,
            _ => 1.0,
        };
        let spread = if cloud == TightClusters { 1e-3 } else { 1.0 };
        let centres: [[f64; N]; 3] = from_fn(|_| from_fn(|_| random.f64()));
        let mut point = |index: usize| {
            from_fn(|k| {
                let centre = match cloud {
                    FarFromTheOrigin => 1e4 * (1.0 + centres[0][k]),
                    TightClusters => centres[index % 3][k],
                    OneOutlier if index == 5 => 1e6,
                    _ => 0.0,
                };
                T::of(centre + spread * size(k) * (random.f64() - 0.4))
            })
        };
        let mut targets: Vec<[T; N]> = (0..targets).map(&mut point).collect();
        let mut points: Vec<[T; N]> = (0..sources).map(point).collect();
        match cloud {
            Duplicates => {
                (0..sources).step_by(3).for_each(|j| points[j] = targets[j % 50 % targets.len()]);
            }
            NanTarget => targets[3][N / 2] = T::of(f64::NAN),
            NanSource => points[sources - 2][N - 1] = T::of(f64::NAN),
            InfiniteSource => points[1][0] = T::of(f64::INFINITY),
            _ => {}
        }
        let mut weight = |column: usize| {
            let size =
                if cloud == UnevenColumns { 1e3_f64.powi(column as i32 % 7 - 3) } else { 1.0 };
            T::of(size * (random.f64() - 0.3))
        };
        let sources: Vec<_> = points.into_iter().map(|y| (y, from_fn(&mut weight))).collect();
        let scales = from_fn(|k| {
            T::of((1.0 + 0.1 * (k % 5) as f64) * (6.0 / N as f64).sqrt() / (spread * size(k)))
        });
        let arrays = (device.upload(&targets).unwrap(), device.upload(&sources).unwrap());
        Self { cloud, targets, sources, scales, arrays }
    }

    /// With a `change` to each point, which is told its index.
    pub fn changed(mut self, change: impl Fn(&mut [T; N], usize)) -> Self {
        self.targets.iter_mut().enumerate().for_each(|(i, point)| change(point, i));
        self.sources.iter_mut().enumerate().for_each(|(j, source)| change(&mut source.0, j));
        self.arrays.0.write(&self.targets).unwrap();
        self.arrays.1.write(&self.sources).unwrap();
        self
    }

    /// The arguments of a pair, in another type.
    pub fn pair<U: Real>(&self, i: usize, j: usize) -> ([U; N], Source<U, N, C>, [U; N]) {
        let (convert, (y, weights)) = (|x: T| U::of(x.as_f64()), self.sources[j]);
        (
            self.targets[i].map(convert),
            (y.map(convert), weights.map(convert)),
            self.scales.map(convert),
        )
    }

    /// Checks each target's sums. `terms` gives a pair's, from the plain function and in `f64`.
    pub fn check_sums<const R: usize>(
        &self,
        found: &[[T; R]],
        terms: impl Fn(usize, usize) -> Option<([T; R], [f64; R])>,
        what: impl Debug,
    ) {
        assert_eq!(found.len(), self.targets.len());
        for (i, found) in found.iter().enumerate() {
            let terms: Vec<_> = (0..self.sources.len()).filter_map(|j| terms(i, j)).collect();
            for (k, found) in found.iter().enumerate() {
                let own = terms.iter().map(|(plain, exact)| (plain[k].as_f64(), exact[k]));
                assert_sum::<T>(found.as_f64(), own, (&what, self.cloud, N, i, k));
            }
        }
    }
}

/// A sum may be off by a few roundings of its terms' magnitudes, beside what the plain function's terms are off.
pub fn assert_sum<T: Real>(found: f64, terms: impl Iterator<Item = (f64, f64)>, what: impl Debug) {
    let [mut plain, mut exact, mut size, mut off] = [0.0; 4];
    for (own, better) in terms {
        (plain, exact) = (plain + own, exact + better);
        (size, off) = (size + better.abs(), off + (own - better).abs());
    }
    let allowed = if size_of::<T>() == 4 { 2e-6 } else { 2e-14 } * size + 4.0 * off;
    let is_right = match plain.is_finite() {
        true => (found - exact).abs() <= allowed,
        false => found == plain || found.is_nan() && plain.is_nan(),
    };
    assert!(is_right, "{found:e} for {exact:e} ({plain:e}) ± {allowed:e}: {what:?}");
}

/// Sums a kernel over a [`Problem`] on the tensor cores, checks that, and gives the way that it went.
macro_rules! check_sum {
    ($kernel:ident, $problem:expr) => {
        check_sum!($kernel, $problem, |call| super::forced(call), false)
    };
    ($kernel:ident, $problem:expr, |$call:ident| $changed:expr, $skips:expr) => {{
        let problem = &$problem;
        let $call = $kernel::over(&problem.arrays.0, &problem.arrays.1, problem.scales);
        let (found, way) = super::watched(|| $changed.sum()?.to_vec());
        let terms = |i, j| {
            let (x, y, scales) = problem.pair::<f64>(i, j);
            let plain = $kernel(problem.targets[i], problem.sources[j], problem.scales);
            (!$skips || i != j).then(|| (plain, $kernel(x, y, scales)))
        };
        problem.check_sums(&found, terms, (stringify!($kernel), way));
        way
    }};
}

pub(super) use check_sum;

/// The squared distance, with a scale for each feature.
#[device]
pub fn square<T: Real, const N: usize>(x: [T; N], y: [T; N], scales: [T; N]) -> T {
    let mut sum = T::ZERO;
    for k in 0..N {
        sum += ((x[k] - y[k]) * scales[k]).powi(2);
    }
    sum
}

#[pairwise]
pub fn gauss<T: Real, const N: usize, const C: usize>(
    x: [T; N],
    (y, weights): Source<T, N, C>,
    scales: [T; N],
) -> [T; C] {
    let likeness = (-square(x, y, scales)).exp();
    weights.map(|weight| weight * likeness)
}

#[pairwise]
pub fn matern<T: Real, const N: usize, const C: usize>(
    x: [T; N],
    (y, weights): Source<T, N, C>,
    scales: [T; N],
) -> [T; C] {
    let square = square(x, y, scales);
    let r = square.sqrt();
    let likeness = if square > T::ZERO { (T::ONE + r) * (-r).exp() } else { T::ONE };
    weights.map(|weight| weight * likeness)
}
