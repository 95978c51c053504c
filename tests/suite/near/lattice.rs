//! A plain search through the images of any box, and a kernel that shows which ones a call met.

use fastrand::Rng;
use tilefuse::prelude::*;

pub(super) type Point = Vec3<f64>;

/// How many pairs a target has, a hash of their sources, and the sum of the ways to their images.
pub(super) type Tally = (u32, u64, Point);

#[pairwise]
pub(super) fn tally(at: Point, ([index], image): ([usize; 1], Point)) -> (u32, u64, Point) {
    (1, (index as u64 + 1) * (index as u64 + 7), image - at)
}

/// The ways from `target` to the images of `source`, up to `steps` along each edge from the box that rounding finds.
pub(super) fn ways(target: Point, source: Point, edges: [Point; 3], steps: i32) -> Vec<Point> {
    let mut ways = vec![source - target];
    for k in 0..3 {
        let normal = edges[(k + 1) % 3].cross(edges[(k + 2) % 3]);
        let boxes = ((source - target).dot(normal) / edges[k].dot(normal)).round();
        let moved = |way| (-steps..=steps).map(move |n| way + edges[k] * (f64::from(n) - boxes));
        ways = ways.into_iter().flat_map(moved).collect();
    }
    ways
}

/// What `tally` sums to, if `kept` gives the ways that count from a target's index to a source's.
pub(super) fn tallies(
    [targets, sources]: [usize; 2],
    kept: impl Fn(usize, usize) -> Vec<Point>,
) -> Vec<Tally> {
    let of_target = |target| {
        let pairs = (0..sources).flat_map(|j| {
            kept(target, j).into_iter().map(move |way| tally(Point::ZERO, ([j], way)))
        });
        pairs.fold((0, 0, Point::ZERO), |sum, one| (sum.0 + one.0, sum.1 + one.1, sum.2 + one.2))
    };
    (0..targets).map(of_target).collect()
}

/// The same for the other `points` within a `radius`.
pub(super) fn within(points: &[Point], radius: f64, edges: [Point; 3], steps: i32) -> Vec<Tally> {
    tallies([points.len(); 2], |i, j| {
        let mut ways = ways(points[i], points[j], edges, steps);
        ways.retain(|way| way.length() < radius && (i != j || way.length() > 0.0));
        ways
    })
}

#[track_caller]
pub(super) fn assert_tallies(
    found: tilefuse::Result<Array<Tally>>,
    expected: &[Tally],
    case: &str,
) {
    let found = found.unwrap().to_vec().unwrap();
    assert_eq!(found.len(), expected.len(), "{case}");
    for (target, (found, expected)) in found.iter().zip(expected).enumerate() {
        let is_right =
            (found.0, found.1) == (expected.0, expected.1) && found.2.distance(expected.2) < 1e-8;
        assert!(is_right, "{case}: target {target} has {found:?}, not {expected:?}");
    }
}

pub(super) fn cube(side: f64) -> [Point; 3] {
    [Point::X, Point::Y, Point::Z].map(|axis| axis * side)
}

/// Points spread evenly over a cube that is centred on zero.
pub(super) fn scattered(len: usize, side: f64, seed: u64) -> Vec<Point> {
    let mut random = Rng::with_seed(seed);
    (0..len).map(|_| Point::from_array([(); 3].map(|()| (random.f64() - 0.5) * side))).collect()
}
