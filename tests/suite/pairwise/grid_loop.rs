//! Grids as loop nests, and wide items in register tiles.

use tilefuse::prelude::*;
use tilefuse::{__testing, ErrorKind};

use super::in_each_shape;
use super::laws::smear;
use crate::support::{devices, gpus};

/// Every coordinate shows in the sum, and there is work for each level of the nest.
#[pairwise]
fn mixed(([i, j], x): ([usize; 2], u32), ([a, b, c], w): ([usize; 3], u32)) -> u64 {
    let row = (i * 7 + a).pow(2) ^ (j + 3 * b);
    (row * (c + 1) + (j ^ c)) as u64 * u64::from(w) + u64::from(x)
}

fn numbered<const AXES: usize>(device: &Device, shape: [usize; AXES]) -> Array<u32> {
    device.from_fn([shape.iter().product()], |[k]| k as u32).unwrap().reshape(shape).unwrap()
}

#[test]
fn grids_on_either_side_of_each_choice_of_nest() {
    // Both sides nested, with and without a ragged edge; the sources alone; the targets alone; neither.
    let cases = [
        ([64, 64], [2, 3, 12]),
        ([13, 320], [1, 5, 230]),
        ([2, 2049], [2, 2, 33]),
        ([7, 600], [5, 2, 11]),
        ([63, 65], [1, 2, 13]),
    ];
    for ([n, m], [p, q, r]) in cases {
        let sources: Vec<_> =
            (0..p * q * r).map(|k| ([k / (q * r), k / r % q, k % r], k as u32)).collect();
        let sum = |k| sources.iter().map(|&source| mixed(([k / m, k % m], k as u32), source)).sum();
        let expected: Vec<u64> = (0..n * m).map(sum).collect();
        for device in devices() {
            let (targets, sources) = (numbered(&device, [n, m]), numbered(&device, [p, q, r]));
            let call = mixed::over(targets.indexed(), sources.indexed());
            assert_eq!(call.cuda_source().unwrap().contains("load_row"), n * m >= 4096);
            assert!(call.sum().unwrap().to_vec().unwrap() == expected, "{n} x {m} on {device:?}");
        }
    }
}

#[test]
fn the_six_deep_loop_keeps_only_its_innermost_work() {
    for device in devices() {
        let axis = device.from_fn([16], |[i]| 0.4 * i as f32).unwrap();
        let volume = device.from_fn([2, 3, 40], |[a, b, c]| (a + b + c) as f32).unwrap();
        let call = smear::over(product((&axis, &axis, &axis)), volume.indexed());
        // A difference and its square, which a thread's targets share; then an add, a root and an FMA.
        assert_eq!(__testing::pair_stage(&call).unwrap().matches(" = ").count(), 5);
        let field = call.sum().unwrap().to_vec().unwrap();
        for k in [0, 17, 300, 4095] {
            let at = (0.4 * (k / 256) as f32, 0.4 * (k / 16 % 16) as f32, 0.4 * (k % 16) as f32);
            let cells = (0..240).map(|j| [j / 120, j / 40 % 3, j % 40]);
            let expected: f64 =
                cells.map(|[a, b, c]| f64::from(smear(at, ([a, b, c], (a + b + c) as f32)))).sum();
            assert!((f64::from(field[k]) / expected - 1.0).abs() < 2e-6, "{k} on {device:?}");
        }
    }
}

#[test]
fn a_thread_holds_the_number_of_targets_that_pads_least() {
    #[pairwise]
    fn light([i, j]: [usize; 2], source: u32) -> u32 {
        (i as u32 ^ source) + j as u32 * source
    }
    for (rows, held) in [(17, 6), (16, 8), (19, 10)] {
        let sum = |k| (0..70).map(|source| light([k / 350, k % 350], source)).sum();
        let expected: Vec<u32> = (0..rows * 350).map(sum).collect();
        for device in gpus() {
            let sources = numbered(&device, [70]);
            let call = light::over(indices([rows, 350]), &sources);
            assert!(call.cuda_source().unwrap().contains(&format!("TARGETS = {held};")), "{rows}");
            assert!(call.sum().unwrap().to_vec().unwrap() == expected, "{rows} on {device:?}");
        }
    }
}

#[test]
fn a_nest_names_the_lowest_failing_pair() {
    #[pairwise]
    fn fussy([i, j]: [usize; 2], [a, b]: [usize; 2]) -> u32 {
        assert!(!(a == 1 && b >= 3 && (i == 2 && j == 9 || i == 1 && j == 500)));
        1
    }
    for device in gpus() {
        let error = fussy::over(indices([8, 512]).on(&device), indices([2, 12])).sum().unwrap_err();
        assert!(
            error.kind() == ErrorKind::Trap
                && error.to_string().contains("target 1012 and source 15"),
            "{error}"
        );
    }
}

#[test]
fn wide_items_go_in_register_tiles() {
    #[pairwise]
    fn overlap(a: [u8; 100], b: [u8; 100], weights: &[u32]) -> (u32, u32) {
        let (mut total, mut norm) = (0, 0);
        for k in 0..100 {
            total += u32::from(a[k]) * u32::from(b[k]) * weights[k];
            norm += u32::from(b[k]);
        }
        (total, norm % u32::from(a[0]))
    }
    let items: Vec<[u8; 100]> =
        (0..1100).map(|i| std::array::from_fn(|k| (1 + (i * 31 + k * k) % 17) as u8)).collect();
    let weights: Vec<u32> = (0..100).collect();
    let sum = |&a| {
        items
            .iter()
            .map(|&b| overlap(a, b, &weights))
            .fold((0, 0), |sum, term| (sum.0 + term.0, sum.1 + term.1))
    };
    let expected: Vec<_> = items[..5].iter().map(sum).collect();
    for device in gpus() {
        let (targets, sources) =
            (device.upload(&items[..5]).unwrap(), device.upload(&items).unwrap());
        let (table, short) =
            (device.upload(&weights).unwrap(), device.upload(&weights[..99]).unwrap());
        let calls = in_each_shape(|| overlap::over(&targets, &sources, &table));
        assert!(calls[0].cuda_source().unwrap().contains("add_register_tile"));
        for call in calls {
            assert_eq!(call.sum().unwrap().to_vec().unwrap(), expected, "{device:?}");
        }
        let error = in_each_shape(|| overlap::over(&targets, &sources, &short))
            .remove(1)
            .sum()
            .unwrap_err();
        assert!(error.to_string().contains("target 0 and source 0"), "{error}");
    }
}

#[test]
fn a_wide_result_is_reduced_by_columns() {
    #[pairwise]
    fn weighted<const N: usize>(x: u32, (y, signal): (u32, [u32; N])) -> [u32; N] {
        signal.map(|s| s ^ y).map(|s| s * (x + y))
    }
    #[pairwise]
    fn running(x: u32, y: u32) -> ([u32; 70], u32) {
        let (mut all, mut last) = ([0; 70], x);
        for item in &mut all {
            last = last.wrapping_mul(3) ^ y;
            *item = last % 100;
        }
        (all, 5 / x)
    }
    let sources: Vec<_> =
        (0..40).map(|y| (y, std::array::from_fn::<_, 1000, _>(|k| k as u32 + y))).collect();
    for device in devices() {
        let (xs, signals) = (device.upload(&[1, 2, 3]).unwrap(), device.upload(&sources).unwrap());
        let mut fractions = Vec::new();
        let call = weighted::over(&xs, &signals).progress(|fraction| {
            fractions.push(fraction);
            std::ops::ControlFlow::Continue(())
        });
        assert!(!call.cuda_source().unwrap().contains("Array<"));
        let sums = call.sum().unwrap().to_vec().unwrap();
        assert!(fractions.is_sorted_by(|a, b| a < b) && fractions.last() == Some(&1.0));
        let others = running::over(&xs, &xs).sum().unwrap().to_vec().unwrap();
        for x in 1..=3 {
            let expected: [u32; _] =
                std::array::from_fn(|k| sources.iter().map(|&source| weighted(x, source)[k]).sum());
            assert!(sums[x as usize - 1] == expected, "{device:?}");
            let expected = std::array::from_fn(|k| (1..=3).map(|y| running(x, y).0[k]).sum());
            assert_eq!(others[x as usize - 1], (expected, 3 * (5 / x)));
        }
    }
}

#[test]
fn other_reductions_and_mixed_outputs_go_by_columns_too() {
    #[pairwise]
    fn attention(query: f32, (key, value): (f32, [f32; 100])) -> (f32, [f32; 100]) {
        (query * key, value)
    }
    #[pairwise]
    fn counted(_: f32, (key, value): (f32, [f32; 100])) -> (u8, [f32; 100], f64) {
        (1, value, key.into())
    }
    let sources = [0.0, 1.0].map(|key| (key, std::array::from_fn(|k| k as f32 + 4.0 * key)));
    let shifted = |by: f32| std::array::from_fn::<_, 100, _>(|k| k as f32 + by);
    for device in devices() {
        let (query, sources) = (device.upload(&[0.0]).unwrap(), device.upload(&sources).unwrap());
        assert_eq!(
            attention::over(&query, &sources).softmax_mean().unwrap().item().unwrap(),
            shifted(2.0)
        );
        assert_eq!(
            counted::over(&query, &sources).max().unwrap().item().unwrap(),
            (1, shifted(4.0), 1.0)
        );
        let sums = shifted(2.0).map(|mean| 2.0 * mean);
        assert_eq!(counted::over(&query, &sources).sum().unwrap().item().unwrap(), (2, sums, 1.0));
    }
}
