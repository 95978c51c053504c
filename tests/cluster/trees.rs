//! Sums by a tree, against the direct sum on one device.

use std::ops::{ControlFlow, Range};

use tilefuse::ErrorKind::*;
use tilefuse::prelude::*;
use tilefuse::{__testing, Cluster, Pairwise, explain};

use crate::failures::fails;
use crate::launch::on_ranks;
use crate::support::emulator::{self, Order};
use crate::{assert_alike, noise, pairs_of_splits, rows, splits};

type Point = Vec2<f64>;

#[derive(Clone, Copy, Debug, Element)]
struct Charge {
    #[position]
    at: Point,
    charge: f64,
}

#[pairwise]
fn potential(me: Charge, other: Charge) -> f64 {
    me.charge * other.charge / me.at.distance(other.at)
}

/// Charges of both signs in the unit square, from left to right.
fn charges(len: usize) -> Vec<Charge> {
    let mut next = noise(len as u64);
    let charge = |i: usize| {
        let at = Vec2::new((i as f64 + next()) / len as f64, next());
        Charge { at, charge: next() - 0.4 }
    };
    (0..len).map(charge).collect()
}

/// The sum by a tree, which is taken however few the items are.
#[track_caller]
fn forced<T, S>(call: Pairwise<T, S, f64>, tolerance: f64) -> Array<f64> {
    let (sums, report) = __testing::tree_sum(call.tree(tolerance), true).unwrap();
    assert!(sums.is_empty() || !report.is_direct, "{report:?}");
    sums
}

#[track_caller]
fn assert_within(found: &Array<f64>, expected: &Array<f64>, tolerance: f64) {
    assert_eq!(found.shape(), expected.shape());
    let [found, expected] = [found, expected].map(|array| array.to_vec().unwrap());
    let error = found.iter().zip(&expected).fold(0.0, |norm, (a, b)| (a - b).hypot(norm));
    let norm = expected.iter().fold(0.0, |norm, b| b.hypot(norm));
    assert!(error <= tolerance * norm, "{error:e} of {norm:e}");
}

/// Enough items for a tree to pay. All their pairs would take minutes, so one item in `STRIDE` is checked.
const MANY: usize = 30_000;
const STRIDE: usize = 40;

/// The sum of `term` between item `i` and all others.
fn direct_sum(all: &[Charge], i: usize, term: impl Fn(Charge, Charge) -> f64) -> f64 {
    all[..i].iter().chain(&all[i + 1..]).map(|&other| term(all[i], other)).sum()
}

/// `found` has the sums of `term` for this `share` of `all`.
#[track_caller]
fn assert_sample_within(
    found: &Array<f64>,
    share: Range<usize>,
    all: &[Charge],
    term: impl Fn(Charge, Charge) -> f64,
    tolerance: f64,
) {
    assert_eq!(found.shape(), [share.len()]);
    let found = found.to_vec().unwrap().into_iter().step_by(STRIDE).collect();
    let expected = share.step_by(STRIDE).map(|i| direct_sum(all, i, &term)).collect();
    let [found, expected] =
        [found, expected].map(|sums: Vec<_>| Device::cpu().upload(&sums).unwrap());
    assert_within(&found, &expected, tolerance);
}

#[test]
fn every_share_is_within_the_tolerance() {
    on_ranks(|cluster| {
        let all = cluster.device().upload(&charges(6000)).unwrap();
        let probes = cluster.device().upload(&charges(1500)).unwrap();
        let on_itself = potential::over(&all, &all).skip_self().sum().unwrap();
        let at_probes = potential::over(&probes, &all).sum().unwrap();
        let shares = pairs_of_splits(cluster, 6000).into_iter().zip(splits(cluster, 1500));
        for ([mine, theirs], probed) in shares {
            let (targets, sources) = (rows(&all, &mine), rows(&all, &theirs));
            for tolerance in [1e-3, 1e-7] {
                let call = potential::over(&targets, &sources).skip_self().across(cluster);
                assert_within(&forced(call, tolerance), &rows(&on_itself, &mine), tolerance);
            }
            let targets = rows(&probes, &probed);
            let found = forced(potential::over(&targets, &sources).across(cluster), 1e-5);
            assert_within(&found, &rows(&at_probes, &probed), 1e-5);
        }
    });
}

#[test]
fn a_few_items_are_summed_directly_on_any_split() {
    on_ranks(|cluster| {
        for len in [0, 1, 2, 200] {
            let all = cluster.device().upload(&charges(len)).unwrap();
            let expected = potential::over(&all, &all).skip_self().sum().unwrap();
            for [mine, theirs] in pairs_of_splits(cluster, len) {
                let (targets, sources) = (rows(&all, &mine), rows(&all, &theirs));
                let call = potential::over(&targets, &sources).skip_self().tree(1e-3);
                assert_alike(&call.across(cluster).sum().unwrap(), &rows(&expected, &mine), 1e-12);
            }
        }
    });
}

#[test]
fn grids_rows_and_computed_views_are_gathered() {
    on_ranks(|cluster| {
        #[pairwise]
        fn field(me: Point, (at, row): (Point, &[f64]), scale: f64) -> f64 {
            scale * (row[0] + row[row.len() - 1]) / me.distance(at)
        }
        #[elementwise]
        fn stretched(at: Point) -> Point {
            Vec2::new(at.x, 2.0 * at.y)
        }
        let (device, mut next) = (cluster.device(), noise(3));
        let grid = device.from_fn([50, 40], |[i, j]| Vec2::new(i as f64, j as f64)).unwrap();
        let data = device.from_fn([50, 40, 3], |_| next()).unwrap();
        let sources = zip((stretched::over(&grid), data.rows()));
        let expected = field::over(stretched::over(&grid), sources, 2.0).skip_self().sum().unwrap();
        for [mine, theirs] in pairs_of_splits(cluster, 50) {
            let (targets, places) = (rows(&grid, &mine), rows(&grid, &theirs));
            let data = rows(&data, &theirs);
            let sources = zip((stretched::over(&places), data.rows()));
            let call = field::over(stretched::over(&targets), sources, 2.0).skip_self();
            assert_within(&forced(call.across(cluster), 1e-4), &rows(&expected, &mine), 1e-4);
        }
    });
}

#[test]
fn gradients_are_within_the_tolerance() {
    on_ranks(|cluster| {
        #[pairwise]
        fn soft(me: Point, other: Point, core: f64) -> f64 {
            1.0 / ((me - other).length_squared() + core).sqrt()
        }
        #[elementwise]
        fn along_x(slope: Point) -> f64 {
            slope.x
        }
        let (device, all) = (cluster.device(), charges(MANY));
        let points: Vec<_> = all.iter().map(|charge| charge.at).collect();
        let splits = splits(cluster, MANY);
        let shares = [0, 1 % splits.len()].map(|split| splits[split].clone());
        let [targets, sources] = shares.clone().map(|share| device.upload(&points[share]).unwrap());
        let weight = |i: usize| if i.is_multiple_of(STRIDE) { 2.0 } else { 0.0 };
        let weights = device.upload(&Vec::from_iter(shares[0].clone().map(weight))).unwrap();
        let call = || soft::over(&targets, &sources, 0.01).skip_self().tree(1e-4).across(cluster);
        let ((slopes, in_core), report) = explain(|| {
            let slopes = [call().grad_targets(2.0).unwrap(), call().grad_sources(2.0).unwrap()];
            (slopes, call().grad_argument::<f64>(2, &weights).unwrap())
        });
        assert!(report.schedules.iter().any(|line| line.contains("a tree of")), "{report}");

        let cube = |me: Charge, other: Charge| {
            let value = soft(me.at, other.at, 0.01);
            value * value * value
        };
        let slope = |me: Charge, other: Charge| 2.0 * (other.at.x - me.at.x) * cube(me, other);
        for (slopes, share) in slopes.iter().zip(shares) {
            let found = along_x::over(slopes).apply().unwrap();
            assert_sample_within(&found, share, &all, slope, 1e-4);
        }
        let expected: f64 = (0..MANY).step_by(STRIDE).map(|i| -direct_sum(&all, i, cube)).sum();
        assert_within(
            &in_core,
            &device.upload(&[expected]).unwrap().reshape(in_core.shape()).unwrap(),
            1e-4,
        );
    });
}

#[test]
fn an_index_and_a_loop_keep_a_tree_that_pays() {
    on_ranks(|cluster| {
        let (all, mine) = (charges(MANY), cluster.share(MANY));
        let (own, mut index) = (share_of(cluster, cluster.device(), MANY), SpatialIndex::new());
        let call = || potential::over(&own, &own).skip_self().tree(1e-4).across(cluster);
        for _ in 0..2 {
            let (found, report) = explain(|| call().with_index(&mut index).sum().unwrap());
            assert_sample_within(&found, mine.clone(), &all, potential, 1e-4);
            let said = |words: &str| report.schedules.iter().any(|line| line.contains(words));
            let bytes = (cluster.size() - 1) * mine.len() * 24;
            assert!(said("a tree of") && !said("in place of a tree"), "{report}");
            assert!(bytes == 0 || said(&format!("sent {bytes} bytes")), "{report}");
        }
        let mut total = cluster.device().filled([mine.len()], 0.0).unwrap();
        let steps = repeat(&mut total, |total, _| {
            *total = (&*total + &call().sum()? * 0.5).to_array()?;
            Ok(())
        });
        steps.across(cluster).steps(2).unwrap();
        assert_sample_within(&total, mine, &all, potential, 1e-4);
    });
}

#[test]
fn a_failure_on_one_rank_reaches_all() {
    on_ranks(|cluster| {
        #[pairwise]
        fn apart(me: Point, other: Point) -> f64 {
            assert!(me.x != 50.0 || other.x != 5.0);
            1.0 / me.distance(other)
        }
        #[pairwise]
        fn wave(me: Charge, other: Charge, number: f64) -> f64 {
            (number * me.at.distance(other.at)).cos() * other.charge
        }
        let (device, is_last) = (cluster.device(), cluster.rank() + 1 == cluster.size());
        let mut line: Vec<_> = (0..60).map(|i| Point::X * i as f64).collect();
        let mut fails_on_any_split = |change: &dyn Fn(&mut [Point]), kind, words| {
            change(&mut line);
            let all = device.upload(&line).unwrap();
            for mine in splits(cluster, 60) {
                let own = rows(&all, &mine);
                let call = apart::over(&own, &own).skip_self().tree(1e-3).across(cluster);
                fails(cluster, call.sum(), kind, words);
            }
        };
        fails_on_any_split(&|_| (), Trap, "target 50 and source 5");
        fails_on_any_split(&|all| all[40].y = f64::NAN, InvalidArgument, " 40 of");

        let own = share_of(cluster, device, 3000);
        let call = wave::over(&own, &own, if is_last { 1e5 } else { 1.0 }).tree(1e-4);
        let on_last = format!("on rank {}: ", cluster.size() - 1);
        fails(cluster, __testing::tree_sum(call.across(cluster), true), Inaccurate, &on_last);

        let call = || potential::over(&own, &own).skip_self().across(cluster);
        let report = |_| if is_last { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
        fails(cluster, call().tree(1e-3).progress(report).sum(), Cancelled, &on_last);
        fails(cluster, call().tree(1e-3).max(), Unsupported, "no other reduction");
        let fewer = potential::over(own.slice(1..), &own).skip_self().tree(1e-3);
        fails(cluster, fewer.across(cluster).sum(), Shape, "3000 sources");
        if cluster.size() > 1 {
            let tighter = call().tree(if is_last { 1e-4 } else { 1e-3 });
            fails(cluster, tighter.sum(), InvalidArgument, "differ in `tree`");
            let without = if is_last { call() } else { call().tree(1e-3) };
            fails(cluster, without.sum(), InvalidArgument, "differ in `tree`");
        }
    });
}

#[test]
fn a_tree_goes_through_an_emulated_gpu() {
    on_ranks(|cluster| {
        if cluster.size() != 2 || *cluster.device() != Device::cpu() {
            return;
        }
        let Some(device) = emulator::start(Order::Forward, 0) else { return };
        let [own, emulated] = [cluster.device(), &device].map(|on| share_of(cluster, on, 600));
        let call = |items| potential::over(items, items).skip_self().across(cluster);
        assert_within(&forced(call(&emulated), 1e-2), &call(&own).sum().unwrap(), 1e-2);
    });
}

/// This rank's even share of so many charges.
fn share_of(cluster: &Cluster, device: &Device, len: usize) -> Array<Charge> {
    device.upload(&charges(len)[cluster.share(len)]).unwrap()
}
