//! Holds values and derivatives to the bounds of `docs/maths.md`, against a table from mpmath.

use std::collections::BTreeMap;
use std::{env, fs};

use tilefuse::prelude::*;

use super::{Call, NAMES, Special, edges, is_single, slopes, special, values};
use crate::support::with_one_emulator;

const PAGE: &str = include_str!("../../../../docs/maths.md");

struct Sample<T> {
    name: &'static str,
    call: Call<T>,
    /// The value and the derivative.
    truths: [f64; 2],
    amplitude: f64,
}

/// The table's lines for `T`, each also with the order and the argument negated where the function allows it.
fn samples<T: Real>() -> Vec<Sample<T>> {
    let table = env::var("TILEFUSE_SPECIAL_TABLE")
        .map_or(include_str!("reference.txt").into(), |path| fs::read_to_string(path).unwrap());
    let mut samples = Vec::new();
    for line in table.lines() {
        let words: Vec<_> = line.split(' ').collect();
        let (function, name) = *NAMES.iter().find(|known| known.1 == words[0]).unwrap();
        let [bits, n, x, value, slope, amplitude] =
            std::array::from_fn(|k| words[k + 1].parse::<f64>().unwrap());
        if (bits == 32.0) != is_single::<T>() {
            continue;
        }
        let (n, x, parity) = (n as i32, T::of(x), (-1_f64).powf(n));
        let mut add =
            |n, x, truths| samples.push(Sample { name, call: (function, n, x), truths, amplitude });
        add(n, x, [value, slope]);
        match function {
            Special::J | Special::Y => add(-n, x, [parity * value, parity * slope]),
            Special::I | Special::K => add(-n, x, [value, slope]),
            _ => {}
        }
        if matches!(function, Special::J | Special::I | Special::Spherical) {
            add(n, -x, [parity * value, -parity * slope]);
        }
    }
    samples
}

/// The row of the manual's table for a function and an order, and its bound in a `column` of bounds.
fn stated<T: Real>(name: &str, n: i32, column: usize) -> (String, f64) {
    let order = f64::from(n).abs();
    let label = match name {
        "gamma" | "elliptic_k" | "elliptic_e" => format!("| `{name}` | |"),
        _ if order < 2.0 => format!("| `{name}` | 0, 1 |"),
        _ => format!("| `{name}` | Any other |"),
    };
    let row = PAGE.lines().find_map(|line| line.strip_prefix(&label)).expect(&label);
    let cell = row.split('|').nth(2 * column + usize::from(!is_single::<T>())).unwrap();
    let order = if is_single::<T>() { order.min(80.0) } else { order };
    let term = |text: &str| match text.strip_suffix('n') {
        Some("") => order,
        Some(factor) => order * factor.parse::<f64>().unwrap(),
        None => text.parse().unwrap(),
    };
    (label, cell.trim().split(" + ").map(term).sum())
}

/// The error in ulps of the truth, or of the `least` size if that is larger.
fn ulps<T: Real>(found: T, truth: f64, least: f64) -> f64 {
    let greatest = T::MAX.as_f64();
    let size = truth.abs().max(least).clamp(T::MIN_POSITIVE.as_f64(), greatest);
    let unit = f64::from_bits(size.to_bits() >> 52 << 52) * T::EPSILON.as_f64();
    let [found, truth] = [found.as_f64(), truth].map(|x| x.clamp(-greatest, greatest));
    if found.is_nan() { f64::INFINITY } else { (found - truth).abs() / unit }
}

/// Prints the error that comes nearest to each bound, and gives those that pass it. `column` is 1 for derivatives.
fn beyond<T: Real>(place: &str, samples: &[Sample<T>], column: usize, found: &[T]) -> String {
    assert_eq!(samples.len(), found.len());
    let mut worst = BTreeMap::<String, (f64, String)>::new();
    for (&Sample { name, call, truths, amplitude }, &found) in samples.iter().zip(found) {
        let (label, bound) = stated::<T>(name, call.1, column);
        let (size, normal) = (truths[0].abs(), T::MIN_POSITIVE.as_f64());
        let least = match (call.0, column) {
            (Special::Gamma, 1) if size < normal => {
                (truths[1].abs() / size.max(normal * T::EPSILON.as_f64())).max(1.0) * normal
            }
            (Special::Gamma, 1) => size,
            _ => amplitude,
        };
        let (truth, entry) = (truths[column], worst.entry(label).or_default());
        let error = ulps(found, truth, least);
        if error / bound > entry.0 {
            let text =
                format!("{error:.1} ulps of {bound} | {call:?} gave {found:?} for {truth:?}");
            *entry = (error / bound, text);
        }
    }
    let (what, width) = (["value", "derivative"][column], std::any::type_name::<T>());
    let mut failures = String::new();
    for (label, (share, text)) in worst {
        let line = format!("{label} {width} {what} | {place} | {text}\n");
        print!("{line}");
        failures += if share > 1.0 { &line } else { "" };
    }
    failures
}

/// The edges are tested here too, so that the emulator builds each kernel once.
fn measure<T: Real>() {
    let samples = samples::<T>();
    let calls: Vec<_> = samples.iter().map(|sample| sample.call).collect();
    let on_host = |calls: &[Call<T>]| calls.iter().map(|&call| special(call)).collect::<Vec<_>>();
    let mut failures = beyond("host", &samples, 0, &on_host(&calls));
    failures += &edges::wrong("host", 0, on_host);
    for device in with_one_emulator() {
        for (column, run) in [values::<T>, slopes::<T>].into_iter().enumerate() {
            failures += &beyond(device.name(), &samples, column, &run(&device, &calls));
            failures += &edges::wrong(device.name(), column, |calls| run(&device, calls));
        }
    }
    assert!(failures.is_empty(), "not as docs/maths.md says:\n{failures}");
}

#[test]
fn f32_values_and_derivatives_keep_their_bounds_and_edges() {
    measure::<f32>();
}

#[test]
fn f64_values_and_derivatives_keep_their_bounds_and_edges() {
    measure::<f64>();
}
