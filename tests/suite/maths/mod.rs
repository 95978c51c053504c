//! Every maths function against a more precise reference, held to the table of `docs/maths.md`.
//!
//! The emulator is left out, since it does not round as a GPU does. `TILEFUSE_MATHS_SAMPLES` sets
//! how many random arguments each function gets in `f64`; `f32` gets twice as many.

mod bounds;
mod functions;
mod matrices;
mod precise;
mod prelude;
mod random;
mod samples;
mod special;
mod width;

use std::{env, thread};

use tilefuse::prelude::*;

use crate::support::cpu_and_gpu;
use bounds::Bound;
use functions::{COUNT, FUNCTIONS};
use width::Width;

const BATCH: usize = 512;

/// The result that came nearest to its bound, or went furthest past it.
#[derive(Clone, Copy, Default)]
struct Worst {
    share_of_bound: f64,
    ulps: f64,
    arguments: [f64; 2],
    found: f64,
    truth: f64,
}

impl Worst {
    fn note(&mut self, other: Self) {
        if other.share_of_bound > self.share_of_bound {
            *self = other;
        }
    }
}

/// One device in one float mode.
#[derive(Clone)]
struct Trial {
    device: Device,
    is_exact: bool,
    bounds: [Bound; COUNT],
    worst: [Worst; COUNT],
}

impl Trial {
    fn all<T: Width>() -> Vec<Self> {
        let trial = |device: &Device, is_exact| Self {
            device: device.clone(),
            is_exact,
            bounds: FUNCTIONS.map(|function| Bound::stated::<T>(function.row, is_exact)),
            worst: [Worst::default(); COUNT],
        };
        cpu_and_gpu().iter().flat_map(|device| [false, true].map(|x| trial(device, x))).collect()
    }
}

/// Runs the samples with these numbers through each trial.
fn run_batch<T: Width>(trials: &mut [Trial], numbers: impl Iterator<Item = usize>) {
    let items: Vec<[[T; 2]; COUNT]> = numbers.map(samples::arguments).collect();
    let results: Vec<_> =
        trials.iter().map(|trial| T::on_device(&trial.device, &items, trial.is_exact)).collect();
    for (place, &item) in items.iter().enumerate() {
        let plain = T::on_host(item);
        for (k, function) in FUNCTIONS.iter().enumerate() {
            let arguments = item[k].map(T::as_f64);
            let truth = function.truth::<T>(arguments).unwrap_or(plain[k].as_f64().into());
            for (trial, results) in trials.iter_mut().zip(&results) {
                let (bound, found) = (&trial.bounds[k], results[place][k].as_f64());
                let ulps = bound.error::<T>(arguments, found, truth);
                let share_of_bound = if ulps == 0.0 { 0.0 } else { ulps / bound.at(arguments) };
                assert!(!share_of_bound.is_nan(), "{} of {arguments:?}", function.code);
                let truth = truth.value;
                trial.worst[k].note(Worst { share_of_bound, ulps, arguments, found, truth });
            }
        }
    }
}

fn measure<T: Width>(multiple: usize) {
    let random = env::var("TILEFUSE_MATHS_SAMPLES").map_or(4200, |count| count.parse().unwrap());
    let count = samples::SPECIAL + multiple * random;
    let (mut trials, threads) = (Trial::all::<T>(), thread::available_parallelism().unwrap().get());
    let share = |thread: usize| {
        let mut trials = trials.clone();
        for start in (0..count).step_by(BATCH).skip(thread).step_by(threads) {
            run_batch::<T>(&mut trials, start..count.min(start + BATCH));
        }
        trials
    };
    let shares: Vec<_> = thread::scope(|scope| {
        let running: Vec<_> = (0..threads).map(|k| scope.spawn(move || share(k))).collect();
        running.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    let mut failures = String::new();
    for (place, trial) in trials.iter_mut().enumerate() {
        for (k, worst) in trial.worst.iter_mut().enumerate() {
            shares.iter().for_each(|share| worst.note(share[place].worst[k]));
            let Worst { ulps, arguments, found, truth, .. } = *worst;
            let line = format!(
                "{} | {} | {} | {} | {ulps:.2} ulp of {:.1} | {arguments:?} gave {found:?} for {truth:?}\n",
                FUNCTIONS[k].code,
                std::any::type_name::<T>(),
                if trial.is_exact { "exact" } else { "default" },
                trial.device.name(),
                trial.bounds[k].at(arguments),
            );
            print!("{line}");
            if worst.share_of_bound > 1.0 {
                failures += &line;
            }
        }
    }
    assert!(failures.is_empty(), "beyond the bounds of docs/maths.md:\n{failures}");
}

#[test]
fn f32_functions_keep_their_stated_bounds() {
    measure::<f32>(2);
}

#[test]
fn f64_functions_keep_their_stated_bounds() {
    measure::<f64>(1);
}

#[test]
fn every_stated_bound_is_measured() {
    for name in bounds::names() {
        assert!(FUNCTIONS.iter().any(|function| function.row == name), "{name} is not measured");
    }
}

#[elementwise]
fn logarithmic_mean(a: f32, b: f32) -> f32 {
    (a - b) / (a / b).ln()
}

#[test]
fn a_logarithm_that_divides_keeps_its_digits_near_one() {
    let values: Vec<_> = (1..200).map(|k| 1.0 + k as f32 * 1e-6).collect();
    for device in cpu_and_gpu() {
        let a = device.upload(&values).unwrap();
        let means = logarithmic_mean::over(&a, 1.0).apply().unwrap().to_vec().unwrap();
        for (a, mean) in values.iter().zip(means) {
            assert!((mean - a.sqrt()).abs() < 1e-6, "{mean} for {a} on {device:?}");
        }
    }
}
