//! Every pair is met once, at any size and in every schedule.

use tilefuse::__testing;
use tilefuse::prelude::*;

use super::in_each_shape;
use super::laws::checksum;
use crate::support::{devices, gpus, is_real, real_devices};

fn expected(targets: u32, sources: u32, skip_self: bool) -> Vec<(u32, u64)> {
    let sum = |target| {
        let terms = (0..sources)
            .filter(|&source| !skip_self || source != target)
            .map(|source| checksum(target, source));
        terms.fold((0, 0), |sum, term| (sum.0 + term.0, sum.1 + term.1))
    };
    (0..targets).map(sum).collect()
}

fn counting(device: &Device, len: u32) -> Array<u32> {
    device.from_fn([len as usize], |[i]| i as u32).unwrap()
}

#[test]
fn sizes_around_runs_tiles_and_blocks() {
    let sizes = [
        (1, 1),
        (1, 5000),
        (3, 63),
        (4, 64),
        (5, 65),
        (16, 1024),
        (17, 1025),
        (100, 4099),
        (511, 255),
        (512, 256),
        (513, 257),
        (1100, 2),
    ];
    for device in devices() {
        for (n, m) in sizes {
            let (targets, sources, expected) =
                (counting(&device, n), counting(&device, m), expected(n, m, false));
            for call in in_each_shape(|| checksum::over(&targets, &sources)) {
                let schedule = __testing::schedule(&call).unwrap();
                assert!(
                    call.sum().unwrap().to_vec().unwrap() == expected,
                    "{n} x {m} on {device:?}, {schedule:?}"
                );
            }
        }
    }
}

#[test]
fn skip_self_leaves_out_the_diagonal_alone() {
    for device in devices() {
        for n in [1, 2, 64, 513, 1100] {
            let (items, expected) = (counting(&device, n), expected(n, n, true));
            for call in in_each_shape(|| checksum::over(&items, &items).skip_self()) {
                assert!(call.sum().unwrap().to_vec().unwrap() == expected, "{n} on {device:?}");
            }
        }
    }
}

#[test]
fn skip_self_goes_by_index_and_does_none_of_the_pairs_work() {
    #[pairwise]
    fn doublings(me: (f32, i32), other: (f32, i32)) -> (f32, u32, i32) {
        let (mut gap, mut count) = ((me.1 - other.1).abs(), 0);
        // For an item and itself this loop never ends, and both divisions are by zero.
        while gap < 8 {
            gap *= 2;
            count += 1;
        }
        (me.0 / (me.1 - other.1) as f32, count, 12 / (me.1 - other.1))
    }
    for device in devices() {
        let items = device.upload(&[(4.0, 0), (4.0, 1), (4.0, 2)]).unwrap();
        let sums = doublings::over(&items, &items).skip_self().sum().unwrap().to_vec().unwrap();
        assert_eq!(sums, [(-6.0, 5, -18), (0.0, 6, 0), (6.0, 5, 18)], "{device:?}");
    }
}

#[test]
fn sources_are_split_when_targets_are_few() {
    for device in gpus() {
        let (targets, sources) = (counting(&device, 3), counting(&device, 400_001));
        let call = checksum::over(&targets, &sources);
        assert!(__testing::schedule(&call).unwrap().groups > 1);
        assert_eq!(call.sum().unwrap().to_vec().unwrap(), expected(3, 400_001, false));
    }
}

#[test]
fn empty_sides() {
    for device in devices() {
        let (none, some) = (counting(&device, 0), counting(&device, 3));
        assert_eq!(checksum::over(&none, &some).sum().unwrap().shape(), [0]);
        assert_eq!(checksum::over(&none, &none).skip_self().sum().unwrap().shape(), [0]);
        assert_eq!(checksum::over(&some, &none).sum().unwrap().to_vec().unwrap(), [(0, 0); 3]);
    }
}

#[test]
fn the_result_has_the_shape_of_the_targets() {
    for device in devices() {
        let grid = counting(&device, 6).reshape([2, 3]).unwrap();
        let sums = checksum::over(&grid, &grid).sum().unwrap();
        assert_eq!((sums.shape(), sums.to_vec().unwrap()), (&[2, 3][..], expected(6, 6, false)));
        let only = device.filled([], 0).unwrap();
        assert_eq!(checksum::over(&only, &grid).sum().unwrap().shape(), [0; 0]);
    }
}

#[test]
fn more_than_four_billion_pairs() {
    #[pairwise]
    fn other(_: u32, source: u32) -> u32 {
        source
    }
    for device in real_devices() {
        // On a GPU, enough for several batches of targets too.
        let n: u32 = if device == Device::cpu() { 66_000 } else { 2_000_003 };
        let items = counting(&device, n);
        let sums = other::over(&items, &items).skip_self().sum().unwrap().to_vec().unwrap();
        let all = (0..n).fold(0, u32::wrapping_add);
        assert!(sums.iter().zip(0..).all(|(&sum, i)| sum == all.wrapping_sub(i)), "{device:?}");
    }
}

#[test]
fn wide_items_on_either_side() {
    #[pairwise]
    fn squared_gap<const N: usize>(a: [f32; N], b: [f32; N]) -> f32 {
        a.iter().zip(&b).map(|(a, b)| (a - b) * (a - b)).sum()
    }
    fn check<const N: usize>(device: &Device) {
        let items: Vec<[f32; N]> =
            (0..70).map(|i| std::array::from_fn(|k| ((i * 7 + k) % 5) as f32)).collect();
        let expected: Vec<f32> =
            items[..9].iter().map(|&a| items.iter().map(|&b| squared_gap(a, b)).sum()).collect();
        let (targets, sources) =
            (device.upload(&items[..9]).unwrap(), device.upload(&items).unwrap());
        assert_eq!(
            squared_gap::over(&targets, &sources).sum().unwrap().to_vec().unwrap(),
            expected
        );
    }
    for device in devices() {
        check::<40>(&device);
        check::<1024>(&device);
    }
}

#[test]
fn any_mix_of_numbers_is_summed() {
    #[derive(Clone, Copy, Debug, PartialEq, Element)]
    struct Totals {
        small: u8,
        wave: Complex<f64>,
        pair: [i16; 2],
        nothing: (),
        single: f32,
    }
    #[pairwise]
    fn totals(flip: bool, k: i16) -> Totals {
        let sign = if flip { -1 } else { 1 };
        let wave = Complex::new(f64::from(k), 0.5);
        Totals { small: 3, wave, pair: [sign, sign * k], nothing: (), single: 0.25 }
    }
    for device in devices() {
        let (flips, ks) =
            (device.upload(&[true]).unwrap(), device.from_fn([300], |[k]| k as i16).unwrap());
        // The integers wrap: 900 in a `u8`, and -44850 in an `i16`.
        let wave = Complex::new(44850.0, 150.0);
        let expected = Totals { small: 132, wave, pair: [-300, 20686], nothing: (), single: 75.0 };
        assert_eq!(totals::over(&flips, &ks).sum().unwrap().item().unwrap(), expected);
    }
}

#[test]
fn both_sides_of_every_size_at_which_the_schedule_changes() {
    let mut random = fastrand::Rng::with_seed(9);
    for device in gpus() {
        // A real GPU has more SMs to fill, so its schedules change at larger sizes.
        let scale = if is_real(&device) { 20 } else { 1 };
        let (all, mut changes) = (counting(&device, 6000 * scale), 0);
        let call =
            |n: u32, m: u32| checksum::over(all.slice(..n as usize), all.slice(..m as usize));
        let plan = |(n, m)| {
            __testing::schedule(&call(n, m))
                .map(|plan| (plan.shape, plan.groups.min(2), plan.merge_lanes))
                .unwrap()
        };
        for line in 0..4 {
            let fixed = random.u32(1..300) * if line == 0 { 10 } else { 1 };
            let sizes =
                |k| if line % 2 == 0 { (scale * k, fixed) } else { (fixed, 10 * scale * k) };
            for k in (1..600).filter(|&k| plan(sizes(k)) != plan(sizes(k + 1))).take(6) {
                changes += 1;
                for (n, m) in [sizes(k), sizes(k + 1)] {
                    assert!(
                        call(n, m).sum().unwrap().to_vec().unwrap() == expected(n, m, false),
                        "{n} x {m} on {device:?}"
                    );
                }
            }
        }
        assert!(changes >= 2, "{changes} on {device:?}");
    }
}
