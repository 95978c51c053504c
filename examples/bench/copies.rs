//! Each way into and out of an array, in GB/s of the items' own bytes, and the time of small copies.

use std::array;
use std::hint::black_box;
use std::time::Instant;

use ndarray::ArrayView2;
use tilefuse::prelude::*;

use crate::Result;
use crate::measure::{duration, median_seconds};

const COLUMNS: [&str; 9] = [
    "memcpy",
    "upload",
    "write",
    "to_vec",
    "read_into",
    "from_fn",
    "strided",
    "read_npy",
    "write_npy",
];

pub fn run(device: &Device) -> Result<()> {
    println!(
        "{:<28}{}",
        "copies of 512 MiB, GB/s",
        COLUMNS.map(|name| format!("{name:>10}")).concat()
    );
    let number = |k: usize| k as i32 as f32;
    row(device, "f32", 4, number)?;
    row(device, "(Vec3, f32)", 16, |k| (Vec3::new(number(k), 1.0, -number(k)), 2.0_f32))?;
    row(device, "(f64, Option<f32>, bool)", 14, |k| {
        (k as f64, (k % 3 > 0).then_some(number(k)), k % 2 == 0)
    })?;
    row(device, "[f32; 64]", 256, |k| array::from_fn::<_, 64, _>(|j| number(k + j)))?;

    for len in [1, 1 << 10, 1 << 16, 1 << 20, 1 << 23] {
        let items: Vec<_> = (0..len).map(number).collect();
        let array = device.upload(&items)?;
        let up = duration(median_seconds(|| Ok(device.upload(&items).map(drop)?))?);
        let down = duration(median_seconds(|| Ok(array.to_vec().map(drop)?))?);
        println!("copies: {len} of f32, upload in {up} and to_vec in {down}");
    }
    Ok(())
}

/// An item has so many `bytes` without its padding.
fn row<T: Element + PartialEq>(
    device: &Device,
    name: &str,
    bytes: usize,
    item: impl Fn(usize) -> T,
) -> Result<()> {
    let len = (512 << 20) / bytes / 2048 * 2048;
    let items: Vec<_> = (0..len).map(&item).collect();
    let (mut array, mut back) = (device.from_fn([len], |_| item(1))?, vec![item(1); len]);
    let check = |found: &[T]| match found == items {
        true => Ok(()),
        false => Err(format!("a copy of {name} is wrong")),
    };
    // Every other row of a table.
    let table = ArrayView2::from_shape((len / 1024, 1024), &items)?;
    let strided = table.slice_move(ndarray::s![..;2, ..]);
    let file = tempfile::NamedTempFile::new()?;

    let memcpy = seconds(|| {
        black_box(&mut back[..]).copy_from_slice(&items);
        Ok(())
    })?
    .0;
    let (upload, uploaded) = seconds(|| device.upload(&items))?;
    let write = seconds(|| array.write(&items))?.0;
    let (to_vec, found) = seconds(|| uploaded.to_vec())?;
    check(&found)?;
    back.fill(item(1));
    let read_into = seconds(|| array.read_into(&mut back))?.0;
    check(&back)?;
    let (from_fn, made) = seconds(|| device.from_fn([len], |[k]| item(k)))?;
    check(&made.to_vec()?)?;
    let (half, found) = seconds(|| device.upload_ndarray(&strided))?;
    if !found.to_vec()?.iter().eq(strided) {
        return Err(format!("a strided copy of {name} is wrong").into());
    }
    let write_npy = seconds(|| array.write_npy(&file))?.0;
    let (read_npy, read) = seconds(|| device.read_npy::<T>(&file))?;
    check(&read.to_vec()?)?;

    let all = [memcpy, upload, write, to_vec, read_into, from_fn, 2.0 * half, read_npy, write_npy];
    let rates = all.map(|seconds| format!("{:>10.1}", (len * bytes) as f64 / seconds / 1e9));
    println!("{name:<28}{}", rates.concat());
    Ok(())
}

/// The median seconds of three runs after a warm-up, and a result. Dropping one is not timed.
fn seconds<R>(mut work: impl FnMut() -> tilefuse::Result<R>) -> Result<(f64, R)> {
    let (mut result, mut times) = (work()?, [0.0; 3]);
    for time in &mut times {
        drop(result);
        let clock = Instant::now();
        result = work()?;
        *time = clock.elapsed().as_secs_f64();
    }
    times.sort_by(f64::total_cmp);
    Ok((times[1], result))
}
