//! Slanted, small and vast boxes, and the neighbour lists in them.

use tilefuse::ErrorKind;
use tilefuse::prelude::*;

use super::lattice::{Point, assert_tallies, cube, scattered, tallies, tally, ways, within};
use crate::support::{assert_fails, devices};

fn boxes() -> Vec<(&'static str, [Point; 3])> {
    let edges = |rows: [[f64; 3]; 3]| rows.map(Point::from_array);
    vec![
        ("a cube", cube(5.0)),
        ("triclinic", edges([[6.0, 0.0, 0.0], [2.5, 5.0, 0.0], [-1.5, 2.0, 7.0]])),
        ("face-centred", edges([[0.0, 4.0, 4.0], [4.0, 0.0, 4.0], [4.0, 4.0, 0.0]])),
        (
            "left-handed and sheared past its width",
            edges([[7.0, 5.0, 0.5], [5.0, 0.0, 0.0], [0.3, 0.2, 6.0]]),
        ),
        ("thin", edges([[9.0, 1.0, 0.0], [0.0, 8.0, 0.3], [0.2, 0.1, 1.7]])),
    ]
}

#[test]
fn every_image_within_the_cutoff_counts_once() {
    let points = scattered(40, 30.0, 1);
    for (name, edges) in boxes() {
        for radius in [0.8, 1.9, 3.1, 6.3] {
            let (expected, case) =
                (within(&points, radius, edges, 4), format!("{name} within {radius}"));
            for device in devices() {
                let at = device.upload(&points).unwrap();
                let call =
                    tally::over(&at, at.indexed()).skip_self().within(radius).periodic(edges);
                assert_tallies(call.sum(), &expected, &case);
            }
        }
    }
}

#[test]
fn with_no_cutoff_the_nearest_image_counts() {
    let points = scattered(50, 30.0, 2);
    for (name, edges) in boxes() {
        let expected = tallies([50; 2], |i, j| {
            let ways = ways(points[i], points[j], edges, 4).into_iter();
            ways.min_by(|a, b| a.length().total_cmp(&b.length())).into_iter().collect()
        });
        for device in devices() {
            let at = device.upload(&points).unwrap();
            assert_tallies(tally::over(&at, at.indexed()).periodic(edges).sum(), &expected, name);
        }
    }
}

#[test]
fn a_vast_box_finds_the_pairs_of_a_snug_one() {
    #[pairwise]
    fn one(_target: Vec3, _source: Vec3) -> u32 {
        1
    }
    let points: Vec<_> =
        scattered(2000, 1.0, 5).into_iter().map(|at| at.map(|x| x as f32)).collect();
    for device in devices() {
        let at = device.upload(&points).unwrap();
        let call = || one::over(&at, &at).within(0.05);
        let edges = [Vec3::X, Vec3::new(0.3, 1.0, 0.0), Vec3::new(0.2, 0.1, 1.0)];
        let slanted = call().periodic(edges.map(|edge| edge * 1e7)).sum().unwrap();
        assert_eq!(slanted.to_vec().unwrap(), call().sum().unwrap().to_vec().unwrap());
        let [snug, vast] =
            [9.0, 1e7].map(|side| call().periodic(Vec3::new(side, side, 0.03)).sum().unwrap());
        assert_eq!(vast.to_vec().unwrap(), snug.to_vec().unwrap());
    }
}

#[test]
fn fewer_edges_leave_the_other_directions_open() {
    let (points, [a, b, _]) = (scattered(60, 12.0, 3), boxes()[2].1);
    let (normal, vast) = (a.cross(b), 1e4);
    for device in devices() {
        let at = device.upload(&points).unwrap();
        for radius in [2.0, 6.0] {
            let call = || tally::over(&at, at.indexed()).skip_self().within(radius);
            let sheet = within(&points, radius, [a, b, normal * vast], 3);
            assert_tallies(call().periodic([a, b]).sum(), &sheet, "a sheet");
            let wire = within(&points, radius, [a, a.cross(normal) * vast, normal * vast], 3);
            assert_tallies(call().periodic([a]).sum(), &wire, "a wire");
        }
    }
}

#[test]
fn lists_hold_each_near_source_once_and_give_the_same_sums() {
    let points = scattered(70, 20.0, 4);
    for (name, edges) in boxes() {
        for radius in [1.5, 3.4] {
            let is_near = |i: usize, j: usize| {
                ways(points[i], points[j], edges, 3).iter().any(|way| way.length() < radius)
            };
            let expected: Vec<Vec<_>> =
                (0..70).map(|i| (0..70).filter(|&j| is_near(i, j as usize)).collect()).collect();
            let sums = within(&points, radius, edges, 3);
            for device in devices() {
                let at = device.upload(&points).unwrap();
                let lists = neighbours(&at, &at).within(radius).periodic(edges).lists().unwrap();
                assert_eq!(lists.to_vecs().unwrap(), expected, "{name} within {radius}");
                let call = tally::over(&at, at.indexed().gather(&lists)).skip_self();
                assert_tallies(call.within(radius).periodic(edges).sum(), &sums, name);
            }
        }
    }
}

#[test]
fn lists_may_be_long_or_empty() {
    for device in devices() {
        let line = |len| device.from_fn([len], |[i]| [i as f32]).unwrap();
        let (few, many, none) = (line(3), line(20_000), line(0));
        let lists = |targets, sources| {
            neighbours(targets, sources).within(17_000.0).lists().unwrap().to_vecs().unwrap()
        };
        assert_eq!(lists(&few, &many), [17_000, 17_001, 17_002].map(|end| Vec::from_iter(0..end)));
        assert_eq!(lists(&few, &none), [[0u32; 0]; 3]);
        assert!(lists(&none, &few).is_empty());
        assert_eq!(
            neighbours(&few, &few).skip_self().within(0.5).lists().unwrap().offsets(),
            [0; 4]
        );
        assert_fails(neighbours(&few, &few).lists(), ErrorKind::Unsupported, "needs `within`");
        let around = neighbours(&few, &few).skip_self().within(3.5).periodic([3.0]);
        assert_fails(around.lists(), ErrorKind::InvalidArgument, "own images");
    }
}

#[pairwise]
fn spread([x]: [f64; 1], [y]: [f64; 1]) -> [f64; 1] {
    [(x - y).powi(3)]
}

#[test]
fn gradients_count_every_image_in_a_line() {
    let (xs, weights) = ([0.25, 1.0, 1.5], [1.0, 2.0, 4.0]);
    let slope = |i: usize, j: usize| -> f64 {
        let gaps = (-9..9).map(|n| xs[i] - xs[j] + 2.0 * f64::from(n));
        gaps.filter(|gap| gap.abs() < 4.1).map(|gap| 3.0 * gap * gap * weights[i]).sum()
    };
    let of_targets = [0, 1, 2].map(|i| [(0..3).map(|j| slope(i, j)).sum::<f64>()]);
    let of_sources = [0, 1, 2].map(|j| [-(0..3).map(|i| slope(i, j)).sum::<f64>()]);
    for device in devices() {
        let [at, weights] =
            [xs, weights].map(|numbers| device.upload(&numbers.map(|x| [x])).unwrap());
        let lists = neighbours(&at, &at).within(4.1).periodic([2.0]).lists().unwrap();
        for is_listed in [false, true] {
            let call = || {
                let all = if is_listed {
                    spread::over(&at, at.gather(&lists))
                } else {
                    spread::over(&at, &at)
                };
                all.skip_self().within(4.1).periodic([2.0])
            };
            assert_eq!(call().grad_targets(&weights).unwrap().to_vec().unwrap(), of_targets);
            assert_eq!(call().grad_sources(&weights).unwrap().to_vec().unwrap(), of_sources);
        }
    }
}

#[test]
fn a_lattice_in_f32_has_its_shells() {
    let (a, b) = (Vec2::new(1.0, 0.0), Vec2::new(0.5, 0.75_f32.sqrt()));
    for device in devices() {
        for side in [1, 2, 3, 30] {
            let sites = device.from_fn([side, side], |[i, j]| a * i as f32 + b * j as f32).unwrap();
            for (radius, count) in [(0.9, 0), (1.1, 6), (1.8, 12), (2.1, 18), (2.7, 30)] {
                let call = neighbours(&sites, &sites).skip_self().within(radius);
                let counts = call.periodic([a, b].map(|edge| edge * side as f32)).sum().unwrap();
                assert_eq!(
                    counts.to_vec().unwrap(),
                    vec![count; side * side],
                    "{side} within {radius}"
                );
            }
        }
    }
}

#[test]
fn a_vast_box_wraps_and_keeps_its_cells_small() {
    // All pairs of so many would take hours.
    let line = Device::cpu().from_fn([1_000_000], |[i]| [i as f32 - 5e5]).unwrap();
    let counts = neighbours(&line, &line).within(1.5).periodic([1e30]).sum().unwrap();
    assert_eq!(counts.sum().unwrap().item().unwrap(), 2_999_998);
    for device in devices() {
        for length in [1e3, 1e12, 1e15] {
            let ends = device
                .upload(
                    &[0.25, length - 0.25, length / 2.0 - 0.25, -length / 2.0 + 0.25].map(|x| [x]),
                )
                .unwrap();
            let lists =
                neighbours(&ends, &ends).skip_self().within(0.51).periodic([length]).lists();
            assert_eq!(lists.unwrap().to_vecs().unwrap(), [[1], [0], [3], [2]], "{length}");
        }
    }
}
