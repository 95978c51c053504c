//! Cutoffs with the rest of a call: reductions, lists, progress, and the generated source.

use std::ops::ControlFlow;

use tilefuse::ErrorKind;
use tilefuse::prelude::*;

use super::{OPEN, census, cloud, neighbours};
use crate::support::{compile_or_skip, devices, emulators};

#[derive(Clone, Copy, Element)]
struct Atom {
    velocity: Vec3,
    #[position]
    at: Vec3,
}

#[pairwise]
fn drag(at: Vec3, other: Atom) -> Vec3 {
    other.velocity / (1.0 + at.distance_squared(other.at))
}

#[test]
fn a_long_sum_in_one_cell_keeps_its_accuracy() {
    let atom = Atom { velocity: Vec3::splat(0.1), at: Vec3::ONE };
    for device in devices() {
        let (at, atoms) =
            (device.filled([1], Vec3::ONE).unwrap(), device.filled([20_000], atom).unwrap());
        let sum = drag::over(&at, &atoms).within(1.0).sum().unwrap().item().unwrap();
        assert!((sum.x - 2000.0).abs() < 2e-6 * 2000.0, "{sum:?} on {}", device.name());
    }
}

/// The threads of a warp have from no neighbours to hundreds, so their queues fill at different times.
#[test]
fn a_dense_clump_in_a_thin_cloud_loses_no_pair() {
    let points = [cloud(300, 2.8, 3.6, 2), cloud(200, 0.0, 7.0, 3)].concat();
    for device in devices() {
        let at = device.upload(&points).unwrap();
        for size in [Vec3::splat(7.0), Vec3::splat(OPEN)] {
            let call = census::over(&at, at.indexed()).within(0.9).periodic(size);
            for (&target, found) in points.iter().zip(call.sum().unwrap().to_vec().unwrap()) {
                let each = neighbours(target, &points, 0.9, size).into_iter();
                let terms = each.map(|(index, image)| census(target, ([index], image)));
                assert_eq!(found, terms.fold((0, 0), |a, b| (a.0 + b.0, a.1 + b.1)));
            }
        }
    }
}

#[test]
fn the_order_of_threads_changes_no_bit() {
    let points = cloud(2500, 0.0, 6.0, 1);
    let sums = emulators().into_iter().map(|device| {
        let atoms =
            device.from_fn([2500], |[i]| Atom { velocity: points[i], at: points[i] }).unwrap();
        let at = device.upload(&points[..20]).unwrap();
        drag::over(&at, &atoms).within(2.0).sum().unwrap().to_vec().unwrap()
    });
    assert!(sums.collect::<Vec<_>>().windows(2).all(|pair| pair[0] == pair[1]));
}

#[test]
fn progress_ends_at_one_and_can_cancel() {
    let atom = Atom { velocity: Vec3::ONE, at: Vec3::ONE };
    for device in devices() {
        let (at, atoms) =
            (device.filled([200], Vec3::ONE).unwrap(), device.filled([3], atom).unwrap());
        let (call, mut done) = (|| drag::over(&at, &atoms).within(1.0), 0.0);
        let report = |fraction| {
            done = fraction;
            ControlFlow::Continue(())
        };
        drag::over(&at, &atoms).within(1.0).progress(report).sum().unwrap();
        assert_eq!(done, 1.0);
        let error = call().progress(|_| ControlFlow::Break(())).sum().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Cancelled);
    }
}

#[test]
fn the_source_compiles_as_one_file() {
    let device = Device::cpu();
    let atoms = device.filled([9], Atom { velocity: Vec3::ONE, at: Vec3::ONE }).unwrap();
    let at = device.filled([9], Vec3::ONE).unwrap();
    let call = drag::over(&at, &atoms).skip_self().within(1.0).periodic(Vec3::splat(4.0));
    let source = call.cuda_source().unwrap();
    assert!(
        ["drag_near", "locate_sources", "sort_scatter"].iter().all(|name| source.contains(name))
    );
    compile_or_skip("drag", &source, 90);
}

#[test]
fn over_lists_each_listed_pair_is_tested() {
    let points = [0.5, 9.5, 4.0, f32::NAN].map(|x| Vec3::new(x, 0.0, 0.0));
    for device in devices() {
        let (at, first) = (device.upload(&points).unwrap(), device.upload(&points[..1]).unwrap());
        let sum = |list: Vec<u32>| {
            let links = device.upload_ragged(&[list]).unwrap();
            let call = census::over(&first, at.indexed().gather(&links));
            call.within(2.0).periodic(Vec3::splat(10.0)).sum()?.item()
        };
        assert_eq!(sum(vec![2, 1]).unwrap(), census(points[0], ([1], points[1])));
        let error = sum(vec![1, 3]).unwrap_err().to_string();
        assert!(error.contains("source 1: the source's position is not finite"), "{error}");
    }
}

#[test]
fn a_fused_view_can_give_the_positions() {
    #[elementwise]
    fn node([i, j, k]: [usize; 3], spacing: f32) -> Vec3 {
        Vec3::new(i as f32, j as f32, k as f32) * spacing
    }
    for device in devices() {
        let nodes = node::over(indices([5, 6, 7]), 0.1);
        let still = |[i, j, k]: [usize; 3]| Atom { velocity: Vec3::X, at: node([i, j, k], 0.1) };
        let atoms = device.from_fn([5, 6, 7], still).unwrap();
        let call = drag::over(nodes, &atoms).skip_self().within(0.12);
        let sums = call.periodic(Vec3::new(0.5, 0.6, 0.7)).sum().unwrap();
        assert_eq!(sums.shape(), [5, 6, 7]);
        assert!(sums.to_vec().unwrap().iter().all(|sum| (sum.x - 6.0 / 1.01).abs() < 1e-5));
    }
}

#[test]
fn other_reductions_match_a_plain_loop() {
    // Whole numbers, so that many pairs tie.
    #[pairwise]
    fn gap(at: Vec3, other: Vec3) -> f32 {
        at.distance(other).floor()
    }
    let (points, size) = (cloud(140, -20.0, 20.0, 1), Vec3::splat(14.0));
    let (mut ranked, mut counts) = (Vec::new(), [0; 3]);
    for (i, &point) in points.iter().enumerate() {
        let near = neighbours(point, &points, 2.5, size).into_iter().filter(|&(j, _)| j != i);
        let mut gaps: Vec<_> = near.map(|(j, image)| (j, gap(point, image))).collect();
        gaps.iter().for_each(|&(_, gap)| counts[gap as usize] += 1);
        gaps.sort_by(|a, b| a.1.total_cmp(&b.1));
        ranked.push([0, 1].map(|rank| gaps.get(rank).copied()));
    }
    let nearest: Vec<_> = ranked.iter().map(|[first, _]| first.map(|(j, _)| j)).collect();
    assert!(nearest.contains(&None));
    for device in devices() {
        let at = device.upload(&points).unwrap();
        let call = || gap::over(&at, &at).skip_self().within(2.5).periodic(size);
        assert_eq!(call().argmin().unwrap().to_vec().unwrap(), nearest);
        assert_eq!(call().smallest::<2>().unwrap().to_vec().unwrap(), ranked);
        assert_eq!(call().histogram(0.0..3.0, 3).unwrap().to_vec().unwrap(), counts);
    }
}
