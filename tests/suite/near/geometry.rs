//! No pair is dropped or doubled, wherever the items lie.

use tilefuse::prelude::*;

use super::{OPEN, census, cloud, neighbours};
use crate::support::devices;

fn check(device: &Device, case: &str, targets: &[Vec3], sources: &[Vec3], radius: f32, size: Vec3) {
    let expected: Vec<_> = (targets.iter())
        .map(|&target| {
            let near = neighbours(target, sources, radius, size);
            let hashes = near.iter().map(|&(index, image)| census(target, ([index], image)).1);
            (near.len() as u32, hashes.sum::<u64>())
        })
        .collect();
    assert!(expected.iter().any(|&(count, _)| count > 0), "{case} has no pairs");
    let (targets, sources) = (device.upload(targets).unwrap(), device.upload(sources).unwrap());
    let call = census::over(&targets, sources.indexed()).exact().within(radius).periodic(size);
    assert_eq!(call.sum().unwrap().to_vec().unwrap(), expected, "{case} on {}", device.name());
}

#[test]
fn hard_cases_match_a_plain_loop() {
    let (ten, open) = (Vec3::splat(10.0), Vec3::splat(OPEN));
    let edges = [0.0, -1e-30, 10_f32.next_down(), 10.0, 2.5_f32.next_down(), 2.5, 5.0, -7.5];
    let on_edges: Vec<_> =
        (0..128).map(|k| Vec3::new(edges[k % 8], edges[k / 8 % 8], edges[k / 64 * 2])).collect();
    let apart = |by: Vec3| {
        let far = cloud(60, 0.0, 200.0, 2).into_iter().map(|point| point + by);
        cloud(60, 0.0, 4.0, 1).into_iter().chain(far).collect::<Vec<_>>()
    };
    let cases = [
        ("in the box", cloud(200, 0.0, 10.0, 3), 1.9, ten),
        ("negative and unwrapped", cloud(200, -55.0, 35.0, 4), 2.2, ten),
        ("so far out that images are coarse", cloud(150, -3e7, 3e7, 5), 1.5, ten),
        ("on the edges of cells", on_edges.clone(), 2.5, ten),
        ("half the box, on a lattice", on_edges, 5.0, ten),
        ("half the box", cloud(100, -10.0, 10.0, 6), 5.0, ten),
        ("one, two and many cells", cloud(150, 0.0, 30.0, 7), 3.0, Vec3::new(6.0, 7.0, 30.0)),
        ("a slab", cloud(200, -8.0, 8.0, 8), 2.0, Vec3::new(5.0, OPEN, 9.0)),
        ("open", cloud(300, -9.0, 9.0, 9), 2.0, open),
        ("all in one cell", cloud(130, 0.0, 0.1, 10), 1.0, ten),
        ("all at one point", vec![Vec3::ONE; 70], 1.0, open),
        ("two clusters", apart(Vec3::splat(1e9)), 1.5, open),
        ("two clusters in a vast box", apart(Vec3::X * 1e9), 1.5, Vec3::splat(4e9)),
        ("a sparse box", cloud(200, -6.0, 6.0, 11), 2.0, Vec3::splat(3000.0)),
        ("windows of countless rows", apart(Vec3::splat(1e15)), 1.5, Vec3::splat(1e5)),
        ("at the ends of the floats", apart(Vec3::new(3e38, -3e38, 0.0)), 1.5, open),
    ];
    for device in devices() {
        for (case, points, radius, size) in &cases {
            check(&device, case, points, points, *radius, *size);
        }
    }
}

#[test]
fn sides_of_any_length_match_a_plain_loop() {
    for device in devices() {
        for (targets, sources) in
            [(1, 1), (129, 31), (33, 65), (150, 150), (3, 2047), (5, 2049), (2100, 5), (2, 70_000)]
        {
            let (targets, sources) = (cloud(targets, 0.0, 1.0, 1), cloud(sources, 0.0, 9.0, 2));
            let sources = [&targets[..1], &sources[1..]].concat();
            for (radius, size) in [(1.1, Vec3::splat(9.0)), (1.3, Vec3::splat(OPEN))] {
                let case = format!("{} by {}", targets.len(), sources.len());
                check(&device, &case, &targets, &sources, radius, size);
            }
        }
    }
}

#[pairwise]
fn offset((at, weight): (Vec2<f64>, f64), other: Vec2<f64>) -> (u32, Vec2<f64>) {
    (1, (other - at) * weight)
}

#[test]
fn a_plane_in_f64_sees_the_nearest_image_with_or_without_a_cutoff() {
    let flat = |point: Vec3| Vec2::new(f64::from(point.x) * 1.1, f64::from(point.y) * 1.1);
    let points: Vec<_> = cloud(150, -20.0, 20.0, 1).into_iter().map(flat).collect();
    let size = Vec2::new(7.3, 11.9);
    let nearest = |gap: f64, length: f64| gap - length * (gap / length).round();
    for device in devices() {
        let (at, weights) = (device.upload(&points).unwrap(), device.filled([150], 2.0).unwrap());
        let all = || offset::over(zip((&at, &weights)), &at).skip_self().periodic(size);
        for (call, radius) in [(all(), f64::INFINITY), (all().within(2.0), 2.0)] {
            for (&point, (count, sum)) in points.iter().zip(call.sum().unwrap().to_vec().unwrap()) {
                let gaps: Vec<_> = (points.iter().filter(|&&other| other != point))
                    .map(|&other| other - point)
                    .map(|gap| Vec2::new(nearest(gap.x, size.x), nearest(gap.y, size.y)))
                    .filter(|gap| gap.length() < radius)
                    .collect();
                assert_eq!(count as usize, gaps.len());
                assert!(sum.distance(gaps.into_iter().sum::<Vec2<f64>>() * 2.0) < 1e-10);
            }
        }
    }
}

#[test]
fn the_cutoff_is_strict_to_the_last_bit() {
    let device = Device::cpu();
    let corners: Vec<_> = (0..64).map(|k| Vec3::new((k % 8) as f32, (k / 8) as f32, 0.0)).collect();
    for corner in &corners[1..] {
        for radius in [corner.length(), corner.length().next_up()] {
            check(&device, "a lattice", &corners[..1], &corners, radius, Vec3::splat(OPEN));
        }
    }
}
