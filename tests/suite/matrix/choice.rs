//! Which calls take the tensor cores, and the CUDA that they get.

use tilefuse::Pairwise;
use tilefuse::prelude::*;

use super::problem::{gauss, matern};
use crate::support::compile_or_skip;

const LEN: usize = 1 << 15;

fn multiplies<T, S, O: Element>(call: Pairwise<T, S, O>) -> bool {
    call.cuda_source().unwrap().contains("on the tensor cores")
}

#[test]
fn every_spelling_is_found() {
    const N: usize = 48;
    let items = Device::cpu().filled([LEN], [0.0_f32; N]).unwrap();
    let flat = Device::cpu().filled([LEN, N], 0.0_f32).unwrap();
    let table = Device::cpu().filled([N], 1.0_f32).unwrap();
    macro_rules! spellings {
        ($(|$x:ident, $y:ident, $w:pat_param| $sum:expr;)*) => {$({
            #[pairwise]
            fn of_arrays($x: [f32; N], $y: [f32; N], $w: [f32; N]) -> f32 {
                let sum: f32 = $sum;
                (-sum).exp()
            }
            #[pairwise]
            fn of_rows($x: &[f32], $y: &[f32], $w: &[f32]) -> f32 {
                let sum: f32 = $sum;
                (-sum).exp()
            }
            assert!(multiplies(of_arrays::over(&items, &items, [1.0; N])), "{}", stringify!($sum));
            assert!(multiplies(of_rows::over(flat.rows(), flat.rows(), &table)), "{}", stringify!($sum));
        })*};
    }
    spellings! {
        |x, y, _| x.iter().zip(y.iter()).map(|(a, b)| a * b).sum();
        |x, y, _| x.iter().zip(y.iter()).fold(0.0, |sum, (a, b)| a.mul_add(*b, sum));
        |x, y, _| (0..x.len()).rev().map(|k| (y[k] - x[k]).powi(2)).sum::<f32>().sqrt();
        |x, y, _| (1..x.len()).map(|k| (x[k] - y[k]).abs().powf(2.0)).sum();
        |x, y, w| (0..x.len()).map(|k| w[k] * (x[k] - y[k]) * (x[k] - y[k])).sum();
        |x, y, w| (0..x.len()).map(|k| ((x[k] - y[k]) / w[k]).powi(2)).sum();
        |x, y, w| (0..x.len()).map(|k| (x[k] - y[k]).powi(2) / (2.0 * w[k] * w[k])).sum();
        |x, y, w| (0..x.len()).map(|k| (x[k] * w[k] - y[k] * w[k]).powi(2)).sum();
        |x, y, _| {
            let (mut dot, mut xx, mut yy) = (0.0, 0.0, 0.0_f32);
            for (k, a) in x.iter().enumerate() {
                dot += a * y[k];
                xx += a * a;
                yy += y[k] * y[k];
            }
            1.0 - dot / (xx * yy).sqrt()
        };
        |x, y, _| {
            let (mut sum, mut k) = (0.0, 0);
            while k < x.len() {
                let gap = x[k] - y[k];
                sum -= -0.5 * gap * gap;
                k += 1;
            }
            sum
        };
        |x, y, _| {
            let mut sums = [0.0; 4];
            for k in 0..x.len() {
                sums[k % 4] += x[k] * y[k];
            }
            (sums[0] + sums[1]) + (sums[2] + sums[3])
        };
    }
}

#[test]
fn small_exact_and_other_calls_take_the_plain_skeleton() {
    #[pairwise]
    fn manhattan(x: [f32; 64], y: [f32; 64]) -> f32 {
        (0..64).map(|k| (x[k] - y[k]).abs()).sum()
    }
    let targets = Device::cpu().filled([LEN], [0.0_f32; 64]).unwrap();
    let sources = Device::cpu().filled([LEN], ([0.0_f32; 64], [0.0])).unwrap();
    let call = |len| gauss::over(targets.slice(0..len), &sources, [1.0; 64]);
    assert!(multiplies(call(LEN)));
    assert!(!multiplies(call(LEN).exact()) && !multiplies(call(10)));
    assert!(!multiplies(manhattan::over(&targets, &targets)));
}

#[test]
fn each_kind_has_the_source_of_its_snapshot() {
    fn source<T: Real, const N: usize, const C: usize>() -> String {
        let targets = Device::cpu().filled([LEN], [T::ZERO; N]).unwrap();
        let sources = Device::cpu().filled([LEN], ([T::ZERO; N], [T::ZERO; C])).unwrap();
        matern::over(&targets, &sources, [T::ONE; N]).cuda_source().unwrap()
    }
    for (name, source) in [("first", source::<f32, 64, 1>()), ("both", source::<f64, 20, 16>())] {
        insta::assert_snapshot!(name, source);
        for architecture in [80, 90] {
            compile_or_skip(name, &source, architecture);
        }
    }
}
