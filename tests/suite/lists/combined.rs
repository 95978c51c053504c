//! Lists with the other reductions, and with other views.

use fastrand::Rng;
use tilefuse::IntoView;
use tilefuse::prelude::*;

use crate::support::devices;

const LENS: [usize; 7] = [0, 1, 31, 33, 100_000, 2, 300];

#[pairwise]
fn gap(a: f32, b: f32) -> f32 {
    (a - b).abs()
}

/// Whole numbers, so that gaps are exact and tie often.
fn values(random: &mut Rng, len: usize) -> Vec<f32> {
    (0..len).map(|_| random.u32(..5000) as f32).collect()
}

#[test]
fn the_nearest_are_named_by_the_index_that_the_list_holds() {
    let mut random = Rng::with_seed(5);
    let (targets, sources) = (values(&mut random, LENS.len()), values(&mut random, 20_000));
    let links = LENS.map(|len| random.choose_multiple(0..20_000_usize, len.min(9000)));
    let links = links.map(|mut list| {
        random.shuffle(&mut list);
        list
    });
    let nearest = targets.iter().zip(&links).map(|(&target, list)| {
        let mut gaps: Vec<_> = list.iter().map(|&j| (j, gap(target, sources[j]))).collect();
        gaps.sort_by_key(|&(j, gap)| (gap as u32, j));
        [0, 1, 2].map(|rank| gaps.get(rank).copied())
    });
    let nearest: Vec<_> = nearest.collect();
    let first: Vec<_> = nearest.iter().map(|list| list[0].map(|(j, _)| j)).collect();
    for device in devices() {
        let [targets, sources] = [&targets, &sources].map(|side| device.upload(side).unwrap());
        let links = device.upload_ragged(&links).unwrap();
        let call = || gap::over(&targets, sources.gather(&links));
        assert_eq!(call().smallest::<3>().unwrap().to_vec().unwrap(), nearest, "{device:?}");
        assert_eq!(call().argmin().unwrap().to_vec().unwrap(), first, "{device:?}");
    }
}

#[test]
fn stored_lists_give_places_logarithms_and_counts() {
    let mut random = Rng::with_seed(6);
    let (targets, lists) =
        (values(&mut random, LENS.len()), LENS.map(|len| values(&mut random, len)));
    let (mut places, mut logarithms, mut counts, mut start) = (vec![], vec![], vec![0; 4096], 0);
    for (&target, list) in targets.iter().zip(&lists) {
        let gaps: Vec<_> = list.iter().map(|&source| gap(target, source) as usize).collect();
        places.push((0..gaps.len()).min_by_key(|&k| gaps[k]).map(|k| start + k));
        start += gaps.len();
        let most = gaps.iter().max().map_or(0.0, |&most| most as f64);
        logarithms.push(most + gaps.iter().map(|&gap| (gap as f64 - most).exp()).sum::<f64>().ln());
        gaps.iter().filter(|&&gap| gap < 4096).for_each(|&gap| counts[gap] += 1);
    }
    for device in devices() {
        let (targets, lists) =
            (device.upload(&targets).unwrap(), device.upload_ragged(&lists).unwrap());
        let call = || gap::over(&targets, &lists);
        assert_eq!(call().argmin().unwrap().to_vec().unwrap(), places, "{device:?}");
        assert_eq!(
            call().histogram(0.0..4096.0, 4096).unwrap().to_vec().unwrap(),
            counts,
            "{device:?}"
        );
        for (found, &expected) in
            call().log_sum_exp().unwrap().to_vec().unwrap().into_iter().zip(&logarithms)
        {
            let found = f64::from(found);
            assert!(
                found == expected || (found / expected - 1.0).abs() < 1e-6,
                "{found} for {expected}"
            );
        }
    }
}

#[test]
fn wide_rows_are_gathered_and_summed() {
    #[pairwise]
    fn message(weight: u32, features: &[u32]) -> [u32; 70] {
        let mut scaled = [0; 70];
        for k in 0..70 {
            scaled[k] = weight * features[k];
        }
        scaled
    }
    let links = [vec![], vec![2_u32], (0..3000).map(|k| k % 3).collect()];
    let feature = |[row, column]: [usize; 2]| (100 * row + column) as u32;
    let expected = [0, 1, 2].map(|i| {
        std::array::from_fn(|k| {
            links[i].iter().map(|&j| i as u32 * feature([j as usize, k])).sum::<u32>()
        })
    });
    for device in devices() {
        let (weights, features) =
            (device.upload(&[0, 1, 2]).unwrap(), device.from_fn([3, 70], feature).unwrap());
        let links = device.upload_ragged(&links).unwrap();
        let sums = message::over(&weights, features.rows().gather(&links)).sum().unwrap();
        assert_eq!(sums.to_vec().unwrap(), expected, "{device:?}");
    }
}

#[test]
fn the_values_are_updated_in_place_between_calls() {
    #[elementwise]
    fn double(x: f32) -> f32 {
        2.0 * x
    }
    for device in devices() {
        let targets = device.filled([2, 1], 0.0).unwrap();
        let mut lists = device.upload_ragged(&[vec![1.0, 2.0], vec![4.0]]).unwrap();
        let fused =
            gap::over(&targets, double::over(lists.values()).into_view().in_lists_of(&lists))
                .sum()
                .unwrap();
        assert_eq!((fused.shape(), fused.to_vec().unwrap()), (&[2, 1][..], vec![6.0, 8.0]));
        double::over(lists.values_mut()).update().unwrap();
        assert_eq!(gap::over(&targets, &lists).sum().unwrap().to_vec().unwrap(), [6.0, 8.0]);
    }
}
