//! `cumulative_sum`, `argsort`, `filter` and `concat`.

use std::cmp::Ordering;
use std::fmt::Debug;

use tilefuse::prelude::*;
use tilefuse::{ErrorKind, Result};

use super::{assert_fails, quotient, size_for};
use crate::support::{cpu_and_gpu, devices, with_one_emulator};

#[elementwise]
fn is_over(x: i32, bar: i32) -> bool {
    x > bar
}

/// Both sides of the ends of a GPU's tile. The last has several tiles in a segment on a GPU, and several segments on the CPU.
fn sizes(device: &Device) -> [usize; 7] {
    let most = if device.is_gpu() { 17_000_001 } else { 300_001 };
    [0, 1, 17, 4095, 4096, 4097, size_for(device, most, 9000)]
}

#[test]
fn running_sums_of_every_field_are_those_of_a_plain_loop() -> Result<()> {
    type Item = (i8, Vec2, u64);
    let mut random = fastrand::Rng::with_seed(1);
    for device in devices() {
        for len in sizes(&device) {
            let mut item =
                || (random.i8(..), Vec2::new(random.i8(-2..3).into(), 0.25), random.u64(..));
            let items: Vec<Item> = (0..len).map(|_| item()).collect();
            let mut total: (i8, Vec2<f64>, u64) = (0, Vec2::ZERO, 0);
            let next = |&(a, b, c): &Item| {
                total =
                    (total.0.wrapping_add(a), total.1 + b.map(f64::from), total.2.wrapping_add(c));
                (total.0, total.1.map(|x| x as f32), total.2)
            };
            let expected: Vec<Item> = items.iter().map(next).collect();
            assert!(
                device.upload(&items)?.cumulative_sum()?.to_vec()? == expected,
                "{len} on {device:?}"
            );
        }
    }
    Ok(())
}

#[test]
fn running_sums_keep_small_terms_after_a_large_one() -> Result<()> {
    for device in with_one_emulator() {
        let len = size_for(&device, 1 << 19, 1 << 13);
        let terms = device
            .from_fn([2, len / 2], |at| if at == [0, 0] { (2e7_f32, 1e16) } else { (0.5, 0.5) })?;
        let sums = terms.cumulative_sum()?;
        assert_eq!(sums.shape(), [2, len / 2]);
        for (k, sum) in sums.to_vec()?.into_iter().enumerate() {
            assert_eq!(sum, ((2e7 + 0.5 * k as f64) as f32, 1e16 + 0.5 * k as f64), "{k}");
        }
        let edges = device.upload(&[1.0, f64::INFINITY, 1.0, f64::NEG_INFINITY, 1.0])?;
        let sums = (&edges * 2.0).cumulative_sum()?.to_vec()?;
        assert!(
            sums[..3] == [2.0, f64::INFINITY, f64::INFINITY]
                && sums[3..].iter().all(|sum| sum.is_nan())
        );
    }
    let flags = Device::cpu().upload(&[true])?;
    assert_fails(flags.cumulative_sum(), ErrorKind::Unsupported, "is a `bool`");
    Ok(())
}

fn assert_sorts<T: Element + PartialOrd + Debug>(device: &Device, values: &[T]) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(2);
    let items: Vec<_> =
        (0..size_for(device, 20_000, 2100)).map(|_| values[random.usize(..values.len())]).collect();
    let is_nan = |x: T| x.partial_cmp(&x).is_none();
    let mut expected: Vec<_> = (0..items.len()).collect();
    expected.sort_by(|&a, &b| {
        let (a, b) = (items[a], items[b]);
        is_nan(a).cmp(&is_nan(b)).then(a.partial_cmp(&b).unwrap_or(Ordering::Equal))
    });
    assert!(device.upload(&items)?.argsort()?.to_vec()? == expected, "{values:?} on {device:?}");
    Ok(())
}

#[test]
fn argsort_is_stable_for_every_kind_of_number() -> Result<()> {
    let sizes =
        [0.0, 1e-320, 1e-42, 1.0, 1.0 + f64::EPSILON, 3e38, f64::MAX, f64::INFINITY, f64::NAN];
    let doubles = [sizes, sizes.map(|x| -x)].concat();
    for device in with_one_emulator() {
        assert_sorts(&device, &doubles)?;
        assert_sorts(&device, &Vec::from_iter(doubles.iter().map(|&x| x as f32)))?;
        assert_sorts(&device, &[i8::MIN, -1, 0, 1, i8::MAX])?;
        assert!(device.filled([0], 1.0)?.argsort()?.to_vec()?.is_empty());
    }
    for device in cpu_and_gpu() {
        assert_sorts(&device, &[i64::MIN, -1 << 40, -1, 0, 1 << 32, i64::MAX])?;
        assert_sorts(&device, &[0, 255, 256, 1 << 31, u32::MAX])?;
        assert_sorts(&device, &[0, 1 << 63, usize::MAX])?;
        assert_sorts(&device, &[false, true])?;
        assert_fails(
            device.filled([2], Vec2::<f32>::X)?.argsort(),
            ErrorKind::Unsupported,
            "one number",
        );
        assert_fails(
            indices([1 << 32]).on(&device).argsort(),
            ErrorKind::Unsupported,
            "one number",
        );
        let vast = device.filled([], 1_u8)?;
        assert_fails(vast.broadcast([1 << 32]).argsort(), ErrorKind::Unsupported, "at most");
    }
    Ok(())
}

#[test]
fn a_filter_keeps_its_items_in_order() -> Result<()> {
    let mut random = fastrand::Rng::with_seed(3);
    for device in with_one_emulator() {
        for (len, bar) in sizes(&device).into_iter().zip([0, -1, 50, 100, -1, 97, 50]) {
            let numbers: Vec<_> = (0..len).map(|_| random.i32(0..100)).collect();
            let array = device.upload(&numbers)?;
            let found = array.indexed().filter(is_over::over(&array, bar))?.to_vec()?;
            let expected =
                numbers.iter().enumerate().filter(|&(_, &x)| x > bar).map(|(k, &x)| ([k], x));
            assert!(found.into_iter().eq(expected), "{len} on {device:?}");
        }
    }
    Ok(())
}

#[test]
fn a_filter_works_out_only_what_it_keeps() -> Result<()> {
    for device in cpu_and_gpu() {
        let divisors = device.upload(&[3, 0, 0, 4])?.reshape([2, 2])?;
        assert_eq!(
            quotient::over(12, &divisors).filter(is_over::over(&divisors, 0))?.to_vec()?,
            [4, 3]
        );
        assert_fails(
            quotient::over(12, &divisors).filter(is_over::over(&divisors, -1)),
            ErrorKind::Trap,
            "`filter` failed",
        );
        assert_fails(
            divisors.filter(&device.filled([4], true)?),
            ErrorKind::Shape,
            "[2, 2], not [4]",
        );
    }
    Ok(())
}

#[test]
fn concat_joins_along_the_first_axis() -> Result<()> {
    for device in with_one_emulator() {
        let grid = device.from_fn([2, 2], |[i, j]| (2 * i + j, true))?;
        let joined =
            concat((grid.slice((1.., ..)), &grid, grid.slice((..0, ..)), grid.slice((..1, ..))))?;
        assert_eq!(joined.shape(), [4, 2]);
        assert_eq!(joined.to_vec()?, [2, 3, 0, 1, 2, 3, 0, 1].map(|k| (k, true)));
        let history = [device.filled([], 1.5)?, device.upload(&[2.5, 3.5])?];
        assert_eq!(concat(Vec::from_iter(&history))?.to_vec()?, [1.5, 2.5, 3.5]);
        assert_fails(
            concat([grid.slice((.., ..1)), grid.slice((.., ..))]),
            ErrorKind::Shape,
            "[[2, 1], [2, 2]]",
        );
        assert_fails(concat(Vec::<&Array<f32>>::new()), ErrorKind::Shape, "at least one");
        let rows = [usize::MAX, 5].map(|rows| history[0].broadcast([rows, 0]));
        assert_fails(concat(rows), ErrorKind::OutOfMemory, "overflows");
        if device.is_gpu() {
            let elsewhere = Device::cpu().upload(&[1.0])?;
            assert_fails(concat((&history[1], &elsewhere)), ErrorKind::DeviceMismatch, "CPU");
        }
    }
    Ok(())
}
