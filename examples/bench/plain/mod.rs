//! Every feature on the CPU, against the plain loop that a user would write in its place.

mod arrays;
mod grids;
mod pairs;

use std::hint::black_box;
use std::time::{Duration, Instant};

use rayon::ThreadPoolBuilder;
use tilefuse::prelude::*;

use crate::Result;

/// Times the rows whose names hold `filter`.
pub fn report(filter: &str) -> Result<()> {
    println!(
        "\n{:40} {:>10} {:>10} {:>8} {:>12}",
        "CPU, ns an item", "plain", "one thread", "ratio", "two over one"
    );
    let pool = |threads| ThreadPoolBuilder::new().num_threads(threads).build();
    let table = Table { pools: [pool(1)?, pool(2)?], filter, device: Device::cpu() };
    arrays::rows(&table)?;
    grids::rows(&table)?;
    pairs::rows(&table)
}

struct Table<'a> {
    pools: [rayon::ThreadPool; 2],
    filter: &'a str,
    device: Device,
}

impl Table<'_> {
    /// Both sides start from the same `items`, of this `shape`, and may change or replace them. They must
    /// agree after one run, which does so much `work`.
    fn row<T: Numbers>(
        &self,
        (name, work): (&str, usize),
        (mut items, shape): (Vec<T>, &[usize]),
        call: &mut (dyn FnMut(&mut Array<T>) -> tilefuse::Result<()> + Send),
        plain: &mut (dyn FnMut(&mut Vec<T>) + Send),
    ) -> Result<()> {
        if !name.contains(self.filter) {
            return Ok(());
        }
        let mut array = self.device.upload(&items)?.reshape(shape)?;
        call(&mut array)?;
        plain(&mut items);
        let (found, mut gap, mut size) = (array.to_vec()?, 0.0, 0.0);
        for (found, expected) in found.iter().zip(&items) {
            gap += (found.numbers() - expected.numbers()).length_squared();
            size += expected.numbers().length_squared();
        }
        if found.len() != items.len() || gap.is_nan() || gap > 1e-6 * size {
            return Err(format!("the result of {name} is wrong").into());
        }
        let [mut loop_time, mut one, mut two] = [f64::INFINITY; 3];
        for _ in 0..3 {
            let mut by_hand = || {
                plain(black_box(&mut items));
                Ok(())
            };
            loop_time = loop_time.min(self.pools[0].install(|| least_seconds(&mut by_hand))?);
            for (pool, time) in self.pools.iter().zip([&mut one, &mut two]) {
                *time = time.min(pool.install(|| least_seconds(&mut || call(&mut array)))?);
            }
        }
        let [plain, ours] = [loop_time, one].map(|seconds| 1e9 * seconds / work as f64);
        println!("{name:40} {plain:10.3} {ours:10.3} {:8.2} {:12.2}", ours / plain, one / two);
        Ok(())
    }

    /// The same for two sides that each make a new array.
    fn making<T: Numbers>(
        &self,
        title: (&str, usize),
        call: &mut (dyn FnMut() -> tilefuse::Result<Array<T>> + Send),
        plain: &mut (dyn FnMut() -> Vec<T> + Send),
    ) -> Result<()> {
        self.row(
            title,
            (Vec::new(), &[0]),
            &mut |array| call().map(|new| *array = new),
            &mut |items| *items = plain(),
        )
    }
}

/// The quickest of the runs in 30 ms, of which there is at least one.
fn least_seconds(work: &mut dyn FnMut() -> tilefuse::Result<()>) -> tilefuse::Result<f64> {
    let (start, mut least) = (Instant::now(), Duration::MAX);
    while least == Duration::MAX || start.elapsed() < Duration::from_millis(30) {
        let clock = Instant::now();
        work()?;
        least = least.min(clock.elapsed());
    }
    Ok(least.as_secs_f64())
}

/// An item of a result.
trait Numbers: Element + Send {
    fn numbers(self) -> Vec3<f64>;
}

macro_rules! numbers {
    ($($item:ty: $numbers:expr),*) => {$(
        impl Numbers for $item {
            fn numbers(self) -> Vec3<f64> {
                $numbers(self)
            }
        }
    )*};
}

numbers!(
    f32: |x| Vec3::splat(f64::from(x)),
    f64: Vec3::splat,
    u32: |n| Vec3::splat(f64::from(n)),
    u64: |n| Vec3::splat(n as f64),
    usize: |n| Vec3::splat(n as f64),
    Option<usize>: |n: Option<usize>| Vec3::splat(n.map_or(-1.0, |n| n as f64)),
    Vec2: |v: Vec2| Vec3::new(v.x, v.y, 0.0).map(f64::from),
    Vec3: |v: Vec3| v.map(f64::from)
);

/// So many numbers from 0 to 1.
fn random(len: usize) -> Vec<f32> {
    (0..len).map(|_| fastrand::f32()).collect()
}
