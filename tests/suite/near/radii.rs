//! Items that each have a radius.

use fastrand::Rng;
use tilefuse::ErrorKind;
use tilefuse::prelude::*;

use super::lattice::{Point, assert_tallies, cube, scattered, tallies, tally, ways};
use crate::support::{assert_fails, devices};

#[derive(Clone, Copy, Element)]
struct Ball {
    #[radius]
    radius: f32,
    #[position]
    at: Point,
}

#[pairwise]
fn both(ball: Ball, ([index], other): ([usize; 1], Ball)) -> (u32, u64, Point) {
    (1, (index as u64 + 1) * (index as u64 + 7), other.at - ball.at)
}

#[pairwise]
fn probe(at: Point, ([index], other): ([usize; 1], Ball)) -> (u32, u64, Point) {
    (1, (index as u64 + 1) * (index as u64 + 7), other.at - at)
}

#[pairwise]
fn gap(ball: Ball, other: Ball) -> f64 {
    ball.at.distance(other.at)
}

fn balls(len: usize, radius: impl Fn(f32) -> f32) -> Vec<Ball> {
    let mut random = Rng::with_seed(5);
    scattered(len, 9.0, 1).into_iter().map(|at| Ball { at, radius: radius(random.f32()) }).collect()
}

#[test]
fn a_pair_counts_within_its_larger_radius() {
    let edges = [Point::X * 9.0, Point::new(2.0, 9.0, 0.0), Point::Z * 9.0];
    let cases = [
        ("alike", balls(90, |u| 1.5 + u)),
        ("a hundredfold and past the box", balls(90, |u| 0.1 * 100_f32.powf(u * u))),
        ("mostly points", balls(90, |u| if u < 0.9 { 0.0 } else { 3.0 })),
        ("all points", balls(9, |_| 0.0)),
    ];
    for (case, balls) in cases {
        let near = |i: usize, j: usize, radius: f32| {
            let mut ways = ways(balls[i].at, balls[j].at, edges, 2);
            ways.retain(|way| way.length() < radius.into() && (i != j || way.length() > 0.0));
            ways
        };
        let larger = |i: usize, j: usize| balls[i].radius.max(balls[j].radius);
        let lens = [balls.len(); 2];
        for device in devices() {
            let all = device.upload(&balls).unwrap();
            let call =
                || both::over(&all, all.indexed()).skip_self().within_radii().periodic(edges);
            let expected = tallies(lens, |i, j| near(i, j, larger(i, j)));
            assert_tallies(call().sum(), &expected, case);
            assert_tallies(call().with_index(&mut SpatialIndex::new()).sum(), &expected, case);
            assert_tallies(
                call().within(2.0).sum(),
                &tallies(lens, |i, j| near(i, j, larger(i, j).min(2.0))),
                case,
            );

            let points = device.from_fn([balls.len()], |[i]| balls[i].at).unwrap();
            let call =
                probe::over(&points, all.indexed()).skip_self().within_radii().periodic(edges);
            assert_tallies(call.sum(), &tallies(lens, |i, j| near(i, j, balls[j].radius)), case);

            let lists = neighbours(&all, &all).within_radii().periodic(edges).lists().unwrap();
            let call = both::over(&all, all.indexed().gather(&lists)).skip_self();
            assert_tallies(call.within_radii().periodic(edges).sum(), &expected, case);
        }
    }
}

#[test]
fn levels_merge_for_any_reduction_and_gradient() {
    let balls = balls(120, |u| 0.04 * 100_f32.powf(u));
    let near = |i: usize| {
        let gaps = balls.iter().enumerate().map(move |(j, other)| (j, other.radius, other.at));
        let (own, at) = (balls[i].radius, balls[i].at);
        gaps.filter(move |&(j, radius, other)| {
            i != j && at.distance(other) < own.max(radius).into()
        })
        .map(move |(j, _, other)| (j, other - at))
    };
    let nearest =
        |i| near(i).min_by(|a, b| a.1.length().total_cmp(&b.1.length())).map(|pair| pair.0);
    for device in devices() {
        let all = device.upload(&balls).unwrap();
        let call = || gap::over(&all, &all).skip_self().within_radii().periodic(cube(1e3));
        assert_eq!(
            call().argmin().unwrap().to_vec().unwrap(),
            Vec::from_iter((0..120).map(nearest))
        );
        let counts = call().histogram(0.0..10.0, 4).unwrap().to_vec().unwrap();
        assert_eq!(counts.iter().sum::<u64>(), (0..120).flat_map(near).count() as u64);
        for (i, slope) in
            call().grad_sources(1.0).unwrap().to_vec().unwrap().into_iter().enumerate()
        {
            let expected: Point = near(i).map(|(_, way)| -way / way.length()).sum();
            assert!(slope.at.distance(expected) < 1e-10);
        }
    }
}

#[test]
fn a_few_giants_do_not_slow_the_rest() {
    // With cells as wide as the giants, this would take hours.
    let ball = |[i]: [usize; 1]| Ball {
        at: Point::X * i as f64,
        radius: if i % 250_000 == 0 { 1e6 } else { 1.5 },
    };
    let line = Device::cpu().from_fn([500_000], ball).unwrap();
    let counts = neighbours(&line, &line).within_radii().sum().unwrap().to_vec().unwrap();
    assert_eq!([counts[0], counts[1], counts[7], counts[250_000]], [500_000, 4, 5, 500_000]);
}

#[test]
fn a_radius_that_is_missing_or_is_not_one_is_refused() {
    for device in devices() {
        for bad in [-1.0, f32::NAN, f32::INFINITY] {
            let mut balls = balls(9, |u| u);
            balls[6].radius = bad;
            let all = device.upload(&balls).unwrap();
            assert_fails(
                gap::over(&all, &all).within_radii().sum(),
                ErrorKind::InvalidArgument,
                "radius of target 6",
            );
        }
        let points = device.filled([2], Point::ZERO).unwrap();
        let call = tally::over(&points, points.indexed()).within_radii();
        assert_fails(call.sum(), ErrorKind::Unsupported, "`#[radius]`");
    }
}
