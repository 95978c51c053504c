//! Scans, sorts, filters, joins and arithmetic on one long array, and on a short one.

use tilefuse::prelude::*;

use crate::Result;
use crate::measure::{TOLERANCE, against_plain};

#[elementwise]
fn uniform([item]: [usize; 1]) -> f32 {
    Random::new(1, item as u64).uniform()
}

#[elementwise]
fn is_low(x: f32) -> bool {
    x < 0.5
}

pub fn run(device: &Device) -> Result<()> {
    [if device.is_gpu() { 100_000_000 } else { 10_000_000 }, 1000]
        .into_iter()
        .try_for_each(|len| rows(device, len))
}

fn rows(device: &Device, len: usize) -> Result<()> {
    let xs = uniform::over(indices([len]).on(device)).apply()?;
    let host = xs.to_vec()?;
    let name = |method| format!("{method}: {len} items");
    let are_close = |found: Array<f32>, expected: Vec<f32>| {
        let is_close = |(a, b): (&f32, f32)| f64::from(a - b).abs() <= TOLERANCE * f64::from(b);
        Ok(found.len() == expected.len() && found.to_vec()?.iter().zip(expected).all(is_close))
    };

    let scan = || {
        let mut total = 0.0;
        let add = |&x: &f32| {
            total += f64::from(x);
            total as f32
        };
        host.iter().map(add).collect()
    };
    against_plain((device, &name("cumulative_sum")), || xs.cumulative_sum(), scan, are_close)?;

    let sort = || {
        let mut pairs: Vec<(f32, usize)> = host.iter().copied().zip(0..).collect();
        pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
        Vec::from_iter(pairs.into_iter().map(|pair| pair.1))
    };
    against_plain(
        (device, &name("argsort")),
        || xs.argsort(),
        sort,
        |found, expected| Ok(found.to_vec()? == expected),
    )?;

    let filter = || host.iter().copied().filter(|&x| is_low(x)).collect();
    against_plain((device, &name("filter")), || xs.filter(is_low::over(&xs)), filter, are_close)?;

    let join = || [&host[..], &host[..]].concat();
    against_plain((device, &name("concat")), || concat((&xs, &xs)), join, are_close)?;

    let formula = || host.iter().map(|x| x * x + 1.0).collect();
    against_plain((device, &name("x * x + 1")), || (&xs * &xs + 1.0).to_array(), formula, are_close)
        .map(drop)
}
