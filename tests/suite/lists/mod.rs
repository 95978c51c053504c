//! Lists of unequal length and batches, against plain loops on every back end.

mod combined;

use std::ops::ControlFlow;

use fastrand::Rng;
use tilefuse::ErrorKind;
use tilefuse::prelude::*;

use crate::support::assert_fails;
use crate::support::{compile_or_skip, devices};

/// A hash of the pair, so that a sum shows any pair that is dropped, doubled or misplaced.
#[pairwise]
fn mix(target: u32, source: u32) -> (u32, u32) {
    (1, (target ^ source).wrapping_mul(source | 1))
}

#[pairwise]
fn scale(factor: f32, x: f32) -> f32 {
    factor * x
}

#[pairwise]
fn quotient(target: u32, source: u32) -> u32 {
    1000 / (target ^ source)
}

/// It never returns for a seed of 0.
#[pairwise]
fn doublings(seed: u32, weight: u32) -> u32 {
    let (mut x, mut count) = (seed, 0);
    while x < 1000 {
        x *= 2;
        count += 1;
    }
    count * weight
}

fn plain_mix(target: u32, sources: impl IntoIterator<Item = u32>) -> (u32, u32) {
    let terms = sources.into_iter().map(|source| mix(target, source));
    terms.fold((0, 0), |sum, term| (sum.0 + term.0, sum.1.wrapping_add(term.1)))
}

fn numbers(random: &mut Rng, len: usize) -> Vec<u32> {
    (0..len).map(|_| random.u32(..)).collect()
}

fn offsets(lens: &[usize]) -> Vec<usize> {
    (0..=lens.len()).map(|count| lens[..count].iter().sum()).collect()
}

#[test]
fn each_target_meets_its_own_list_whatever_the_lengths() {
    let mut random = Rng::with_seed(1);
    let mut around_cuts: Vec<usize> =
        (0..=13).flat_map(|power| [(1 << power) - 1, 1 << power, (1 << power) + 1]).collect();
    random.shuffle(&mut around_cuts);
    let mut cases = vec![
        vec![0, 1, 31, 33, 100_000],
        around_cuts,
        vec![],
        vec![0, 0],
        vec![524_289, 0, 524_288],
    ];
    for (lists, longest) in
        [(511, 3), (513, 9), (2047, 2), (2049, 20), (4100, 5), (70, 300), (9, 5000)]
    {
        cases.push((0..lists).map(|_| random.usize(..=longest)).collect());
    }
    for device in devices() {
        for lens in &cases {
            let lists: Vec<_> = lens.iter().map(|&len| numbers(&mut random, len)).collect();
            let targets = numbers(&mut random, lens.len());
            let expected: Vec<_> = targets
                .iter()
                .zip(&lists)
                .map(|(&target, list)| plain_mix(target, list.clone()))
                .collect();
            let ragged = device.upload_ragged(&lists).unwrap();
            assert_eq!(ragged.to_vecs().unwrap(), lists);
            let sums = mix::over(&device.upload(&targets).unwrap(), &ragged).sum().unwrap();
            assert_eq!(sums.to_vec().unwrap(), expected, "{} lists on {device:?}", lens.len());
        }
    }
}

#[test]
fn long_sums_are_accurate_and_repeat_bit_for_bit() {
    let lens = [127, 2048, 1_000_003];
    for device in devices() {
        let values = device.filled([lens.iter().sum()], 0.1_f32).unwrap();
        let lists = Ragged::from_parts(values, offsets(&lens)).unwrap();
        let factors = device.filled([3], 1.0).unwrap();
        let sums = scale::over(&factors, &lists).sum().unwrap().to_vec().unwrap();
        for (&sum, len) in sums.iter().zip(lens) {
            let error = f64::from(sum) / (f64::from(0.1_f32) * len as f64) - 1.0;
            assert!(error.abs() < 2e-6, "{error:e} for {len} terms on {device:?}");
        }
        let mut last = 0.0;
        let watched = scale::over(&factors, &lists).progress(|fraction| {
            last = fraction;
            ControlFlow::Continue(())
        });
        assert_eq!(watched.sum().unwrap().to_vec().unwrap(), sums);
        assert_eq!(last, 1.0);
        let cancelled = scale::over(&factors, &lists).progress(|_| ControlFlow::Break(()));
        assert_fails(cancelled.sum(), ErrorKind::Cancelled, "cancelled");
    }
}

#[test]
fn the_number_of_threads_changes_no_bit() {
    let (device, mut random) = (Device::cpu(), Rng::with_seed(2));
    let lists =
        [5, 900_000, 0, 300, 70_000].map(|len| (0..len).map(|_| random.f32() - 0.5).collect());
    let (lists, factors) =
        (device.upload_ragged(&lists).unwrap(), device.filled([5], 0.7).unwrap());
    let [one, several] = [1, 5].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| scale::over(&factors, &lists).sum().unwrap().to_vec().unwrap())
    });
    assert_eq!(one, several);
}

#[test]
fn lists_of_indices_gather_and_skip_by_index() {
    let mut random = Rng::with_seed(3);
    let items = numbers(&mut random, 6);
    let mut links =
        [0, 1, 31, 33, 5000, 200].map(|len| (0..len).map(|_| random.u8(..6)).collect::<Vec<_>>());
    links[1] = vec![1];
    for device in devices() {
        let (array, ragged) =
            (device.upload(&items).unwrap(), device.upload_ragged(&links).unwrap());
        for skips in [false, true] {
            let expected = links.iter().enumerate().map(|(i, list)| {
                let others = list.iter().map(|&j| usize::from(j)).filter(|&j| !skips || j != i);
                plain_mix(items[i], others.map(|j| items[j]))
            });
            let call = mix::over(&array, array.gather(&ragged));
            let sums = if skips { call.skip_self() } else { call }.sum().unwrap();
            assert_eq!(sums.to_vec().unwrap(), expected.collect::<Vec<_>>(), "{device:?}");
        }
        let outside = device.upload_ragged(&[vec![0_u8], vec![2, 6]]).unwrap();
        let call = mix::over(array.slice(..2), array.gather(&outside));
        assert_fails(call.sum(), ErrorKind::Trap, "target 1 and source 2: an index of `gather`");
    }
}

#[test]
fn data_is_zipped_with_the_items_of_lists() {
    #[pairwise]
    fn spring(x: f32, (end, stiffness): (f32, f32)) -> f32 {
        stiffness * (end - x)
    }
    for device in devices() {
        let xs = device.upload(&[0.0, 1.0, 3.0]).unwrap();
        let links = device.upload_ragged(&[vec![1_i64, 2], vec![0], vec![]]).unwrap();
        let stiffness = device.upload(&[1.0, 2.0, 5.0]).unwrap();
        let cut = zip((xs.gather(links.values()), &stiffness)).in_lists_of(&links);
        for sources in [cut, xs.gather(&links).zip(&stiffness)] {
            assert_eq!(
                spring::over(&xs, &sources).sum().unwrap().to_vec().unwrap(),
                [7.0, -5.0, 0.0]
            );
        }
    }
}

#[test]
fn a_batch_of_targets_meets_only_its_batch_of_sources() {
    let mut random = Rng::with_seed(4);
    let same = [1, 0, 2, 33, 1, 130];
    let cases = [
        ([3, 0, 2, 600, 1, 2], [5, 7, 0, 9, 70_000, 2049], false),
        ([0, 2, 0, 0, 0, 1], [4, 0, 0, 0, 1, 0], false),
        (same, same, true),
    ];
    for device in devices() {
        for (target_lens, source_lens, skips) in cases {
            let (rows, columns) = (offsets(&target_lens), offsets(&source_lens));
            let (targets, sources) =
                (numbers(&mut random, rows[6]), numbers(&mut random, columns[6]));
            let mut expected = Vec::new();
            for group in 0..6 {
                expected.extend((rows[group]..rows[group + 1]).map(|i| {
                    let others = (columns[group]..columns[group + 1]).filter(|&j| !skips || j != i);
                    plain_mix(targets[i], others.map(|j| sources[j]))
                }));
            }
            let batches = Batches::new(&rows, &columns).unwrap();
            let [targets, sources] = [targets, sources].map(|side| device.upload(&side).unwrap());
            let call = mix::over(&targets, sources.in_batches(&batches));
            let sums = if skips { call.skip_self() } else { call }.sum().unwrap();
            assert_eq!(sums.to_vec().unwrap(), expected, "{target_lens:?} on {device:?}");
        }
    }
}

#[test]
fn a_trap_names_the_lowest_target_and_then_source() {
    let lens = [3, 0, 9, 20, 200_000, 150, 1];
    let starts = offsets(&lens);
    let zeros = [(2, 7), (2, 8), (3, 0), (4, 70_001), (4, 70_002), (4, 199_999), (5, 149), (6, 0)];
    for device in devices() {
        let targets = device.filled([lens.len()], 0).unwrap();
        let mut lists =
            Ragged::from_parts(device.filled([starts[7]], 1).unwrap(), &starts).unwrap();
        let mut values = vec![1; starts[7]];
        for &(target, place) in zeros.iter().rev() {
            let source = starts[target] + place;
            values[source] = 0;
            lists.values_mut().write(&values).unwrap();
            let words = format!("target {target} and source {source}:");
            assert_fails(quotient::over(&targets, &lists).sum(), ErrorKind::Trap, &words);
        }
        let (items, batches) = (
            device.upload(&[1, 2, 3, 4, 5, 4]).unwrap(),
            Batches::new([0, 2, 6], [0, 2, 6]).unwrap(),
        );
        let call = quotient::over(&items, items.in_batches(&batches)).skip_self();
        assert_fails(call.sum(), ErrorKind::Trap, "target 3 and source 5:");
    }
}

#[test]
fn no_loop_runs_for_a_target_that_meets_no_source() {
    for device in devices() {
        let seeds = device.upload(&[0, 500, 250, 0]).unwrap();
        let lists = device.upload_ragged(&[vec![], vec![3], vec![1, 1], vec![]]).unwrap();
        assert_eq!(doublings::over(&seeds, &lists).sum().unwrap().to_vec().unwrap(), [0, 3, 4, 0]);
        let links = device.upload_ragged(&[vec![0_u32], vec![2], vec![1, 2], vec![]]).unwrap();
        let batches = Batches::new([0, 1, 3, 4], [0, 1, 3, 4]).unwrap();
        for sources in [seeds.gather(&links), seeds.in_batches(&batches)] {
            let sums = doublings::over(&seeds, sources).skip_self().sum().unwrap();
            assert_eq!(sums.to_vec().unwrap(), [0, 250, 1000, 0]);
        }
    }
}

#[test]
fn a_bad_offset_is_named() {
    use ErrorKind::{InvalidArgument, OutOfMemory, Shape};
    let cut =
        |offsets: &[usize]| Ragged::from_parts(Device::cpu().filled([5], 0).unwrap(), offsets);
    assert_fails(cut(&[]), InvalidArgument, "are empty");
    assert_fails(cut(&[1, 5]), InvalidArgument, "offset 0 is 1");
    assert_fails(cut(&[0, 4, 3, 5]), InvalidArgument, "offset 2 is 3");
    assert_fails(cut(&[0, 2, 6]), Shape, "offset 2, the last, is 6, but there are 5");
    assert_fails(
        Batches::new([0, 1], [0, 3, 2]),
        InvalidArgument,
        "sources' offsets must never fall",
    );
    assert_fails(Batches::new([0, 1], [0, 1, 2]), Shape, "1 batches of targets, but 2");
    assert_fails(Batches::new([0, usize::MAX], [0, usize::MAX]), OutOfMemory, "too many");
}

#[test]
fn lists_that_do_not_fit_the_call_are_refused() {
    use ErrorKind::{InvalidArgument, Shape};
    let device = Device::cpu();
    let [two, three] = [2, 3].map(|len| device.filled([len], 0_u32).unwrap());
    let mut lists = device.upload_ragged(&[vec![0_u32], vec![1, 0]]).unwrap();
    assert_fails(mix::over(&three, &lists).sum(), Shape, "3 targets, not 2 lists");
    assert_fails(mix::over(&two, &lists).skip_self().sum(), InvalidArgument, "gather");
    assert_fails(mix::over(&two, three.gather(&lists)).skip_self().sum(), Shape, "from 3 sources");
    assert_fails(mix::over(&two, two.in_lists_of(&lists)).sum(), Shape, "there are 2 items");

    let batches = Batches::new([0, 1, 3], [0, 2, 3]).unwrap();
    assert_fails(mix::over(&two, three.in_batches(&batches)).sum(), Shape, "end at 3");
    assert_fails(
        mix::over(&three, three.in_batches(&batches)).skip_self().sum(),
        Shape,
        "same offsets",
    );

    *lists.values_mut() = two.try_clone().unwrap();
    assert_fails(lists.to_vecs(), Shape, "there are 2 items");
    assert_fails(mix::over(&two, &lists).sum(), Shape, "there are 2 items");
    assert_fails(mix::over(&two, two.gather(&lists)).sum(), Shape, "there are 2 items");
}

#[test]
fn the_loop_compiles_with_nvrtc() {
    let (items, batches) =
        (Device::cpu().filled([2], 0).unwrap(), Batches::new([0, 2], [0, 2]).unwrap());
    let source =
        quotient::over(&items, items.in_batches(&batches)).skip_self().cuda_source().unwrap();
    assert!(source.contains("quotient_lists"));
    compile_or_skip("quotient", &source, 90);
}
