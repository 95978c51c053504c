//! Holds random formulas in the default float mode to the plain function and to a higher precision, in
//! every pattern, on ties and on magnitudes from one end of the range to the other.

#[allow(dead_code, reason = "`build.rs` writes the sources")]
mod formula;
mod oracle;

use std::array;

use fastrand::Rng;
use tilefuse::prelude::*;

use self::formula::{Formula, INPUTS};
use self::oracle::judge;

/// Enough pairs that a GPU takes its quickest way.
const TARGETS: usize = 256;
const COPIES: usize = 256;

/// How many times the plain function's bound an error may be.
const FACTOR: f64 = 6.0;

/// The formula at each target, with one source and the shared inputs.
type Run<T> = fn(&Array<[T; 3]>, [T; 3], [T; 2], Pattern) -> tilefuse::Result<Vec<[T; 2]>>;

pub struct Law<T: Real> {
    pub seed: u64,
    pub plain: fn([T; 3], [T; 3], [T; 2]) -> [T; 2],
    pub run: Run<T>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pattern {
    /// Of [`COPIES`] of the source, and not divided by that.
    LongSum,
    ShortSum,
    Elementwise,
    Stencil,
    Integral,
}

/// Defines the kernels around a formula, and gives its [`Law`].
macro_rules! law {
    ($seed:literal, $formula:ident, $real:ty) => {{
        type T = $real;
        #[pairwise]
        fn pair(a: [T; 3], b: [T; 3], u: [T; 2]) -> [T; 2] {
            $formula(a, b, u)
        }
        #[elementwise]
        fn item(a: [T; 3], b: [T; 3], u: [T; 2]) -> [T; 2] {
            $formula(a, b, u)
        }
        #[stencil]
        fn cell(a: Window<[T; 3], 1>, b: [T; 3], u: [T; 2]) -> [T; 2] {
            $formula(a[[0]], b, u)
        }
        #[integrand]
        fn sample(one: T, a: [T; 3], b: [T; 3], u: [T; 2]) -> [T; 2] {
            $formula(a.map(|x| x * one), b, u)
        }
        let run = |a: &Array<[T; 3]>, b, u, pattern| {
            let sum = |copies| pair::over(a, &a.device().filled([copies], b)?, u).sum();
            match pattern {
                Pattern::LongSum => sum(COPIES)?.to_vec(),
                Pattern::ShortSum => sum(1)?.to_vec(),
                Pattern::Elementwise => item::over(a, b, u).apply()?.to_vec(),
                Pattern::Stencil => cell::over(a, b, u).boundary(Boundary::Clamp).apply()?.to_vec(),
                Pattern::Integral => {
                    let found = sample::over(0.5, 1.5, a, b, u)
                        .rule(Rule::Midpoint(1))
                        .integrate(a.device())?;
                    // A value that is not finite spoils the whole estimate.
                    Ok(found.to_vec()?.into_iter().map(|estimate| estimate.value).collect())
                }
            }
        };
        Law { seed: $seed, plain: $formula::<T>, run }
    }};
}

#[allow(warnings, clippy::all, reason = "it is random")]
mod laws {
    use super::*;

    include!(concat!(env!("OUT_DIR"), "/formulas.rs"));
}

pub use laws::{DOUBLES, SINGLES};

pub const PATTERNS: &[Pattern] = &[
    Pattern::LongSum,
    Pattern::ShortSum,
    Pattern::Elementwise,
    Pattern::Stencil,
    Pattern::Integral,
];

/// What was compared, and what differed.
#[derive(Default)]
pub struct Tally {
    /// The results that were held to a bound of under a thousandth of themselves.
    sharp: usize,
    zeros: usize,
    failures: Vec<String>,
}

/// The inputs of one call. Those of the source and the shared ones are the same for all targets.
fn inputs<T: Real>(random: &mut Rng, kind: u32) -> Vec<[T; INPUTS]> {
    let (least, most) = if size_of::<T>() == 4 { (-44.0, 38.0) } else { (-320.0, 307.0) };
    let mut magnitude = |share: f64| 10_f64.powf(share * (least + (most - least) * random.f64()));
    let (common, spacing) = (magnitude(0.5), [1.0, 0.1, 0.7][kind as usize / 8 % 3]);
    let units: [f64; INPUTS] = array::from_fn(|k| match kind % 8 {
        0..=2 => 1.0,
        3 => magnitude(0.2),
        4 => magnitude(0.6),
        5 => common,
        6 if k % 3 != 2 && k < 6 => common,
        _ => magnitude(1.0),
    });
    let mut draw = |k: usize| {
        let number = match (kind % 8, random.u8(..8)) {
            // A lattice, with its ties.
            (0 | 1, _) | (_, 0) => f64::from(random.i8(-3..=3)) * spacing,
            (7, _) => 10_f64.powf(least + (most - least) * random.f64()) / units[k],
            _ => 4.0 * random.f64() - 1.0,
        };
        Some(T::of(number * units[k])).filter(|x| x.is_finite()).unwrap_or(T::max_value())
    };
    let shared: [T; INPUTS] = array::from_fn(&mut draw);
    (0..TARGETS).map(|_| array::from_fn(|k| if k < 3 { draw(k) } else { shared[k] })).collect()
}

impl<T: Real> Law<T> {
    pub fn compare(&self, device: &Device, patterns: &[Pattern], calls: u32) -> Tally {
        let (formula, mut random, mut tally) =
            (Formula::new(self.seed), Rng::with_seed(self.seed), Tally::default());
        let mut failure = None;
        for kind in 0..calls {
            let inputs = inputs::<T>(&mut random, kind);
            let parts = |x: &[T; INPUTS]| ([x[0], x[1], x[2]], [x[3], x[4], x[5]], [x[6], x[7]]);
            let targets =
                device.upload(&inputs.iter().map(|x| parts(x).0).collect::<Vec<_>>()).unwrap();
            let (_, source, shared) = parts(&inputs[0]);
            let judged: Vec<_> = inputs.iter().map(|&x| judge(&formula, x)).collect();
            for (x, judged) in inputs.iter().zip(&judged) {
                let (a, b, u) = parts(x);
                let same = |(a, b): (T, T)| a == b || a.is_nan() && b.is_nan();
                assert!(
                    (self.plain)(a, b, u).into_iter().zip(judged.map(|x| x.plain)).all(same),
                    "seed {}",
                    self.seed
                );
            }
            for &pattern in patterns {
                let copies = if pattern == Pattern::LongSum { COPIES as f64 } else { 1.0 };
                let keeps_zeros = match pattern {
                    Pattern::LongSum => *device == Device::cpu(),
                    _ => pattern == Pattern::ShortSum,
                };
                let found = (self.run)(&targets, source, shared, pattern).unwrap();
                for ((x, judged), found) in inputs.iter().zip(&judged).zip(found) {
                    let is_finite = |k: usize| (judged[k].plain * T::of(2.0 * copies)).is_finite();
                    for k in (0..2).filter(|&k| {
                        is_finite(k) && (pattern != Pattern::Integral || is_finite(1 - k))
                    }) {
                        let (judged, found) = (judged[k], found[k].as_f64() / copies);
                        let is_algebraic = formula.is_algebraic[formula.results[k]];
                        let summing = if copies > 1.0 {
                            16.0 * T::epsilon().as_f64() * found.abs()
                        } else {
                            0.0
                        };
                        let bound = FACTOR * judged.error + summing;
                        let must_vanish = keeps_zeros
                            && is_algebraic
                            && judged.is_in_range
                            && judged.plain == T::ZERO;
                        let is_wrong = !found.is_finite() && (is_algebraic || bound.is_finite())
                            || (found - judged.precise).abs() > bound
                            || must_vanish && found != 0.0;
                        if is_wrong {
                            failure = Some(format!(
                                "{pattern:?} gives {found:e} as result {k} at {x:?}, for {judged:?}"
                            ));
                        }
                        tally.sharp += usize::from(bound < 1e-3 * found.abs());
                        tally.zeros += usize::from(must_vanish);
                    }
                }
            }
        }
        tally
            .failures
            .extend(failure.map(|failure| format!("{failure}\n{}", formula.source(self.seed))));
        tally
    }
}

/// Fails if any result was wrong, or if fewer than a quarter of all `results` could be judged sharply.
pub fn conclude(device: &str, tallies: Vec<Tally>, patterns: usize, calls: u32) {
    let results = tallies.len() * patterns * calls as usize * TARGETS * 2;
    let [sharp, zeros] = [|t: &Tally| t.sharp, |t: &Tally| t.zeros]
        .map(|count| tallies.iter().map(count).sum::<usize>());
    println!(
        "{device}: {} formulas, {sharp} of {results} results judged sharply, {zeros} zeros",
        tallies.len()
    );
    let failures: Vec<_> = tallies.into_iter().flat_map(|tally| tally.failures).collect();
    assert!(failures.is_empty(), "{} failures:\n{}", failures.len(), failures.join("\n"));
    assert!(4 * sharp >= results, "few were judged");
}
