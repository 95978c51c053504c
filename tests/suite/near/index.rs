//! A neighbour list that is kept never drops a pair.

use fastrand::Rng;
use tilefuse::ErrorKind;
use tilefuse::prelude::*;

use super::lattice::{Point, assert_tallies, cube, scattered, tally, within};
use crate::support::{assert_fails, devices};

/// Some points in a box, and a cutoff.
struct System {
    points: Vec<Point>,
    edges: [Point; 3],
    radius: f64,
}

impl System {
    /// Most changes are small, so that lists last until they are only just too short.
    fn change(&mut self, random: &mut Rng) -> &'static str {
        let (len, seed) = (self.points.len(), random.u64(..));
        let mut deform = |map: &dyn Fn(Point) -> Point, moves_points| {
            self.edges = self.edges.map(map);
            self.points.iter_mut().filter(|_| moves_points).for_each(|point| *point = map(*point));
        };
        let (name, ()) = match random.u32(..60) {
            0..=2 => ("a smaller box", deform(&|at| at * 0.985, true)),
            3..=4 => ("a larger box", deform(&|at| at * 1.02, true)),
            5..=6 => ("a shear", deform(&|at| at + Point::X * at.y * 0.02, true)),
            7..=8 => ("a box that shrinks by itself", deform(&|at| at * 0.995, false)),
            9 => ("a jump", self.points[seed as usize % len] += Point::new(1.0, 2.0, 3.0)),
            10 => ("a collapse", self.points.iter_mut().for_each(|point| *point *= 0.3)),
            11 => ("another array", self.points = scattered(len, 9.0, seed)),
            12 => ("another count", self.points = scattered(random.usize(40..90), 9.0, seed)),
            13 => ("a swap", self.points.swap(0, len - 1)),
            14..=16 => ("a wrap", self.points[seed as usize % len] -= self.edges[1]),
            17..=19 => ("another cutoff", self.radius = 2.0 + 0.15 * random.f64()),
            _ => {
                let drift = scattered(len, 0.03, 7);
                (
                    "a drift",
                    self.points.iter_mut().zip(drift).for_each(|(point, step)| *point += step),
                )
            }
        };
        name
    }
}

#[test]
fn no_change_drops_a_pair() {
    for (device, seed) in devices().into_iter().zip(0..) {
        let (mut random, mut index) = (Rng::with_seed(seed), SpatialIndex::new());
        let mut system = System { points: scattered(80, 9.0, 1), edges: cube(8.0), radius: 2.0 };
        for step in 0..if device.is_gpu() { 60 } else { 400 } {
            let case =
                format!("{} in step {step} on {}", system.change(&mut random), device.name());
            let System { points, edges, radius } = &system;
            let at = device.upload(points).unwrap();
            let call = tally::over(&at, at.indexed()).skip_self().within(*radius).periodic(*edges);
            assert_tallies(
                call.with_index(&mut index).sum(),
                &within(points, *radius, *edges, 1),
                &case,
            );
        }
    }
}

#[test]
fn two_items_that_close_in_meet_on_time() {
    for device in devices() {
        for (own, other) in [(0.004, 0.004), (0.0, 0.009), (0.009, 0.0)] {
            let mut index = SpatialIndex::new();
            for step in (0..50).map(f64::from) {
                let (x, y) = (own * step, 1.301 - other * step);
                let [targets, sources] =
                    [[x, 50.0], [y, 90.0]].map(|xs| device.upload(&xs.map(|x| [x])).unwrap());
                let counts =
                    neighbours(&targets, &sources).within(1.0).with_index(&mut index).sum();
                assert_eq!(counts.unwrap().to_vec().unwrap(), [u32::from(y - x < 1.0), 0]);
            }
        }
    }
}

#[pairwise]
fn overlap(at: Point, other: Point) -> f64 {
    (2.0 - at.distance(other)).powi(2)
}

#[test]
fn kernels_reductions_and_gradients_share_an_index() {
    for device in devices() {
        let (at, mut index) =
            (device.upload(&scattered(150, 9.0, 1)).unwrap(), SpatialIndex::new());
        let all = || overlap::over(&at, &at).skip_self().within(2.0).periodic(cube(9.0));
        macro_rules! assert_same {
            ($($method:tt)*) => {
                let kept = all().with_index(&mut index).$($method)*.unwrap().to_vec().unwrap();
                assert_eq!(kept, all().$($method)*.unwrap().to_vec().unwrap());
            };
        }
        assert_same!(argmax());
        assert_same!(histogram(0.0..4.0, 8));
        let kept = all().with_index(&mut index).grad_sources(1.0).unwrap().to_vec().unwrap();
        let plain = all().grad_sources(1.0).unwrap().to_vec().unwrap();
        assert!(kept.iter().zip(plain).all(|(kept, plain)| kept.distance(plain) < 1e-12));
        let counting = || neighbours(&at, &at).within(1.9).periodic(cube(9.0));
        let counts = counting().with_index(&mut index).sum().unwrap().to_vec().unwrap();
        assert_eq!(counts, counting().sum().unwrap().to_vec().unwrap());
    }
}

#[test]
fn errors_are_those_of_a_call_with_no_index() {
    #[pairwise]
    fn fussy(_at: Point, ([j], _other): ([usize; 1], Point)) -> u32 {
        assert!(j % 20 != 13);
        1
    }
    for device in devices() {
        let (mut points, mut index) = (scattered(100, 6.0, 1), SpatialIndex::new());
        let at = device.upload(&points).unwrap();
        let call = || fussy::over(&at, at.indexed()).within(2.0);
        let kept = call().with_index(&mut index).sum().unwrap_err();
        assert_eq!(kept.to_string(), call().sum().unwrap_err().to_string());
        points[7].y = f64::NAN;
        let at = device.upload(&points).unwrap();
        let call = neighbours(&at, &at).within(2.0).with_index(&mut index);
        assert_fails(call.sum(), ErrorKind::InvalidArgument, "target 7");
    }
}

#[elementwise]
fn descend((at, slope): (Point, Point), step: usize, failing: usize) -> Point {
    assert!(step != failing);
    at - slope * 0.01
}

#[test]
fn a_loop_keeps_a_list_and_goes_back_to_the_same_bits() {
    for device in devices() {
        let start = || device.upload(&scattered(100, 7.0, 1)).unwrap();
        let slopes = |at: &Array<Point>| {
            overlap::over(at, at).skip_self().within(2.0).periodic(cube(7.0)).grad_targets(1.0)
        };
        let run = |steps, failing: usize| {
            let mut at = start();
            let outcome = repeat(&mut at, |at, step| {
                *at = descend::over(zip((&*at, &slopes(at)?)), step, failing).apply()?;
                Ok(())
            })
            .steps(steps);
            (outcome.is_ok(), at.to_vec().unwrap())
        };
        let ((has_ended, kept), mut plain) = (run(25, 99), start());
        for step in 0..25_usize {
            plain =
                descend::over(zip((&plain, &slopes(&plain).unwrap())), step, 99).apply().unwrap();
        }
        assert!(
            has_ended
                && kept
                    .iter()
                    .zip(plain.to_vec().unwrap())
                    .all(|(kept, plain)| kept.distance(plain) < 1e-10)
        );
        assert_eq!(run(40, 25), (false, kept));
    }
}
