//! Histograms.

use tilefuse::ErrorKind;
use tilefuse::prelude::*;

use super::{assert_refused, read};
use crate::support::devices;

#[pairwise]
fn gap(a: f32, b: f32) -> f32 {
    (a - b).abs()
}

#[test]
fn all_pairs_are_counted_once_and_an_edge_belongs_to_the_bin_above() {
    for device in devices() {
        for (len, start, end, bins) in
            [(0, 0, 4, 2), (1, 0, 4, 2), (70, 0, 49, 1), (300, 3, 150, 3), (530, 0, 490, 4900)]
        {
            let mut expected = vec![0; bins];
            for (i, j) in (0..len).flat_map(|i| (0..len).map(move |j| (i, j))) {
                if i != j && (start..end).contains(&usize::abs_diff(i, j)) {
                    expected[(i.abs_diff(j) - start) * bins / (end - start)] += 1;
                }
            }
            let xs = device.from_fn([len], |[k]| k as f32).unwrap();
            let counts = gap::over(&xs, &xs).skip_self().histogram(start as f32..end as f32, bins);
            assert!(read(counts) == expected, "{len} items in {bins} bins on {device:?}");
        }
    }
}

#[test]
fn the_ends_of_the_range_are_exact() {
    for device in devices() {
        let (start, end) = (-1e6_f64, 0.1_f64);
        let terms =
            [start.next_down(), start, end.next_down(), end, f64::NAN, f64::INFINITY, f64::MIN];
        assert_eq!(read(device.upload(&terms).unwrap().histogram(start..end, 3)), [1, 0, 1]);
        let integers = device.from_fn([256], |[k]| k as i8).unwrap();
        assert_eq!(read(integers.histogram(-128..127, 5)), [51; 5]);
        let far = device.from_fn([9], |[k]| u64::MAX - k as u64).unwrap();
        assert_eq!(read(far.histogram(u64::MAX - 6..u64::MAX, 3)), [2; 3]);
    }
}

/// The bins of `f64` terms are found with no guess in `f32`.
#[test]
fn an_f32_falls_in_the_bin_of_the_same_number_in_f64() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut cases = vec![
        (0.0, 64.0, 64),
        (0.0, 1.0, 4096),
        (0.0, 1.0, 10),
        (-0.1, 0.7, 1000),
        (1e6, 1e6 + 1.0, 100),
        (f32::MIN, f32::MAX, 7),
        (0.0, 1e-42, 9),
        (0.0, 2_f32.powi(120), 8),
        (-1.0, 3.0, 300_000),
    ];
    cases.extend((0..20).map(|_| (-random.f32(), 9.0 * random.f32(), random.usize(1..3000))));
    for (start, end, bins) in cases {
        let (low, high) = (f64::from(start), f64::from(end));
        let at = |place: f64| (low + (high - low) * place / bins as f64) as f32;
        let mut terms = vec![f32::NAN, f32::INFINITY, -0.0, 1e-45, start, end];
        for _ in 0..200 {
            let edge = random.usize(0..=bins) as f64;
            let above = std::iter::successors(Some(at(edge)), |x| Some(x.next_up()));
            let below = std::iter::successors(Some(at(edge)), |x| Some(x.next_down()));
            terms.extend(above.take(6).chain(below.take(6)));
            let margin = bins as f64 * 2.0 * f64::from(f32::EPSILON);
            terms.extend([-1.5, -1.0, 1.0, 1.5].map(|times| at(edge + times * margin)));
            terms.push(at(edge + random.f64()));
        }
        let wide: Vec<_> = terms.iter().copied().map(f64::from).collect();
        let expected = read(Device::cpu().upload(&wide).unwrap().histogram(low..high, bins));
        for device in devices() {
            let counts = read(device.upload(&terms).unwrap().histogram(start..end, bins));
            assert!(counts == expected, "{start}..{end} in {bins} bins on {device:?}");
        }
    }
}

#[test]
fn bad_ranges_are_refused() {
    let xs = Device::cpu().upload(&[1.0]).unwrap();
    for (start, end) in
        [(1.0, 1.0), (2.0, 1.0), (0.0, f64::INFINITY), (f64::NAN, 1.0), (f64::MIN, f64::MAX)]
    {
        assert_refused(xs.histogram(start..end, 4), ErrorKind::InvalidArgument, "cannot be cut");
    }
    for bins in [0, usize::MAX] {
        assert_refused(xs.histogram(0.0..1.0, bins), ErrorKind::InvalidArgument, "bins, not");
    }
    let pairs = Device::cpu().upload(&[(1, 2)]).unwrap();
    assert_refused(pairs.histogram((0, 0)..(1, 1), 2), ErrorKind::Unsupported, "one float");
}
