//! `update`, on whole arrays and on boxes within them.

use tilefuse::ErrorKind;
use tilefuse::prelude::*;

use super::{axpy, quotient};
use crate::support::devices;

#[derive(Clone, Copy, Debug, PartialEq, Element)]
struct Mixed {
    flag: bool,
    kept: f32,
    small: i8,
    pair: (i16, i16),
    unread: u32,
    wide: f64,
}

#[elementwise]
fn stirred(old: Mixed, [i, j, k]: [usize; 3]) -> Mixed {
    Mixed {
        flag: old.flag != (old.small < 0),
        kept: old.kept,
        small: old.small / 2,
        pair: (old.pair.1, old.pair.0),
        unread: 9,
        wide: old.wide + old.kept as f64 + (100 * i + 10 * j + k) as f64,
    }
}

fn mixed([i, j, k]: [usize; 3]) -> Mixed {
    let n = i * 7919 + j * 131 + k;
    let pair = (-(n as i16 / 2), n as i16 / 3);
    Mixed { flag: n % 3 == 0, kept: k as f32, small: n as i8, pair, unread: 1, wide: n as f64 }
}

#[test]
fn a_box_is_updated_and_the_rest_is_left() {
    let shape = [9, 20, 70];
    let boxes = [
        [0..9, 0..20, 0..70],
        [2..7, 0..20, 0..70],
        [1..9, 3..17, 0..70],
        [1..8, 1..19, 1..69],
        [0..9, 0..20, 69..70],
        [8..9, 19..20, 3..70],
        [0..9, 5..5, 0..70],
    ];
    for device in devices() {
        for ranges in &boxes {
            let mut grid = device.from_fn(shape, mixed).unwrap();
            let part = indices(ranges.clone().map(|range| range.len()));
            stirred::over(grid.slice_mut(ranges.clone()), part).update().unwrap();
            let expected = Device::cpu().from_fn(shape, |at| {
                if (0..3).all(|axis| ranges[axis].contains(&at[axis])) {
                    stirred(mixed(at), std::array::from_fn(|axis| at[axis] - ranges[axis].start))
                } else {
                    mixed(at)
                }
            });
            assert!(grid.to_vec().unwrap() == expected.unwrap().to_vec().unwrap(), "{ranges:?}");
        }
    }
}

#[elementwise]
fn same(x: f32) -> f32 {
    x
}

#[test]
fn an_array_of_rank_zero_is_updated_and_a_mutable_one_can_be_only_read() {
    for device in devices() {
        let mut one = device.filled([], 1.0).unwrap();
        axpy::over(&mut one, 2.0, 3.0).update().unwrap();
        same::over(&mut one).update().unwrap();
        assert_eq!(axpy::over(&mut one, 1.0, 1.0).apply().unwrap().item().unwrap(), 8.0);
        assert_eq!(one.item().unwrap(), 7.0);
    }
}

#[test]
fn a_range_that_does_not_fit_changes_nothing() {
    let mut x = Device::cpu().filled([4], 1.0).unwrap();
    let error = axpy::over(x.slice_mut(2..5), 1.0, 1.0).update().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Shape);
    assert!(error.to_string().contains("2..5"), "{error}");
    assert_eq!(x.to_vec().unwrap(), [1.0; 4]);
}

#[elementwise]
fn countdown(n: i32) -> i32 {
    quotient(n - 1, n) + n - 1
}

#[test]
fn no_item_is_computed_twice_and_a_trap_counts_within_the_box() {
    for device in devices() {
        let mut ones = device.filled([1500], 1).unwrap();
        countdown::over(ones.slice_mut(700..)).update().unwrap();
        assert_eq!(ones.to_vec().unwrap(), [vec![1; 700], vec![0; 800]].concat());
        let error = countdown::over(ones.slice_mut(100..)).update().unwrap_err();
        assert!(error.to_string().contains("item 600:"), "{error}");
    }
}

#[elementwise]
fn rotated<const N: usize>(features: [f32; N], by: usize) -> [f32; N] {
    let mut result = [0.0; N];
    for k in 0..N {
        result[k] = features[(k + by) % N];
    }
    result
}

#[test]
fn a_wide_item_is_read_whole_before_it_is_written() {
    let item = |[i]: [usize; 1]| std::array::from_fn::<_, 1024, _>(|k| (1024 * i + k) as f32);
    for device in devices() {
        let mut items = device.from_fn([70], item).unwrap();
        rotated::over(&mut items, 5).update().unwrap();
        assert!(items.to_vec().unwrap().into_iter().eq((0..70).map(|i| rotated(item([i]), 5))));
    }
}
