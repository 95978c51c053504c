//! Pairwise calls with a cutoff, for which only halos travel. The shares are slabs, so most sources stay at home.

use tilefuse::prelude::*;
use tilefuse::{ErrorKind, explain};

use crate::launch::on_ranks;
use crate::support::emulator::{self, Order};
use crate::{assert_alike, noise, pairs_of_splits, rows, splits};

type Point = Vec3<f64>;

const BOX: Point = Vec3::new(12.0, 2.5, 2.0);
const EDGES: [Point; 3] =
    [Vec3::new(12.0, 1.0, -0.5), Vec3::new(0.9, 2.5, 0.0), Vec3::new(-0.7, 0.8, 2.0)];

#[derive(Clone, Copy, Debug, Element)]
struct Ball {
    #[position]
    at: Point,
    #[radius]
    radius: f64,
}

#[pairwise]
fn gap(me: Ball, other: Ball) -> f64 {
    me.at.distance(other.at) + other.radius
}

/// Balls in the order of their place along the first of the `edges`. They start at `shift` times that edge,
/// and each is moved by up to so many whole `boxes`.
fn balls(len: usize, edges: [Point; 3], shift: f64, boxes: f64) -> Vec<Ball> {
    let mut next = noise(len as u64);
    let ball = |i: usize| {
        let fractions = [((i as f64 + next()) / len as f64 + shift) % 1.0, next(), next()];
        let steps = fractions.map(|fraction| fraction + (boxes * (2.0 * next() - 1.0)).round());
        let at = edges[0] * steps[0] + edges[1] * steps[1] + edges[2] * steps[2];
        Ball { at, radius: if i % 29 == 7 { 2.4 } else { 0.9 * next().powi(2) } }
    };
    (0..len).map(ball).collect()
}

fn upright() -> [Point; 3] {
    [Point::X * BOX.x, Point::Y * BOX.y, Point::Z * BOX.z]
}

/// What `call` gives, and the bytes and the sources that this rank sent for it.
fn traffic<R>(call: impl FnOnce() -> R) -> (R, [usize; 2]) {
    let (result, report) = explain(call);
    let line = report.schedules.iter().find(|line| line.contains("bytes to other ranks"));
    let mut numbers = line.into_iter().flat_map(|line| line.split(' ').flat_map(str::parse));
    (result, [(); 2].map(|()| numbers.next().unwrap_or(0)))
}

/// Compares a call over `all` with that on each split. Gives the sources that this rank sent on the even one.
macro_rules! compare {
    ($cluster:ident, $kernel:ident($all:expr) $($rest:tt)*) => {{
        let all = &$all;
        let expected = $kernel::over(all, all) $($rest)*.unwrap();
        let sent = pairs_of_splits($cluster, all.shape()[0]).into_iter().map(|[mine, theirs]| {
            let (targets, sources) = (rows(all, &mine), rows(all, &theirs));
            let (found, [_, sent]) =
                traffic(|| $kernel::over(&targets, &sources).across($cluster) $($rest)*.unwrap());
            assert_alike(&found, &rows(&expected, &mine), 1e-9);
            sent
        });
        sent.collect::<Vec<_>>()[0]
    }};
}

#[test]
fn slabs_meet_every_image_in_any_box() {
    on_ranks(|cluster| {
        let upload = |balls: Vec<Ball>| cluster.device().upload(&balls).unwrap();
        // In place, over a periodic face, and unwrapped.
        for (shift, boxes) in [(0.0, 0.0), (0.87, 0.0), (0.4, 300.0)] {
            let all = upload(balls(240, upright(), shift, boxes));
            let sent = compare!(cluster, gap(all).within(0.8).periodic(BOX).skip_self().sum());
            assert!(sent <= 2 * 17, "{sent}");
            compare!(cluster, gap(all).within(0.8).skip_self().sum());
            let sheet = Vec3::new(f64::INFINITY, BOX.y, BOX.z);
            compare!(cluster, gap(all).within(0.8).periodic(sheet).skip_self().sum());
            compare!(cluster, gap(all).within(1.7).periodic(BOX).skip_self().sum());
            // Each pair has many images within this cutoff, so fewer balls serve.
            let few = upload(balls(60, upright(), shift, boxes));
            compare!(cluster, gap(few).within(6.5).periodic(BOX).skip_self().sum());

            let all = upload(balls(240, EDGES, shift, boxes));
            let sent = compare!(cluster, gap(all).within(0.8).periodic(EDGES).skip_self().sum());
            assert!(sent <= 2 * 20, "{sent}");
            compare!(cluster, gap(all).within(2.7).periodic(EDGES).skip_self().sum());
            compare!(cluster, gap(all).within(0.8).periodic([EDGES[0]]).skip_self().sum());
            compare!(
                cluster,
                gap(all).within(0.8).periodic([EDGES[1], EDGES[2]]).skip_self().sum()
            );
        }
    });
}

#[test]
fn a_pair_at_the_very_cutoff_counts_as_on_one_rank() {
    on_ranks(|cluster| {
        #[pairwise]
        fn on_line(_me: [f32; 1], _other: [f32; 1]) -> u32 {
            1
        }
        #[pairwise]
        fn in_plane(_me: Vec2, _other: Vec2) -> u32 {
            1
        }
        let device = cluster.device();
        for start in [0.0, -3.3, 7000.0] {
            let line = device.from_fn([60], |[i]| [start + 0.1 * i as f32]).unwrap();
            let plane = |[i, j]: [usize; 2]| Vec2::new(start + 0.1 * i as f32, 0.1 * j as f32);
            let plane = device.from_fn([60, 3], plane).unwrap();
            let edges = [Vec2::new(6.0, 0.0), Vec2::new(0.1, 0.3)];
            for cutoff in [0.1, 0.3, 0.3_f32.next_up()] {
                compare!(cluster, on_line(line).within(cutoff).sum());
                compare!(cluster, on_line(line).within(cutoff).periodic([6.0]).sum());
                compare!(cluster, in_plane(plane).within(cutoff).periodic(edges).sum());
            }
        }
    });
}

#[test]
fn a_radius_reaches_from_either_side() {
    on_ranks(|cluster| {
        let all = cluster.device().upload(&balls(240, EDGES, 0.87, 2.0)).unwrap();
        compare!(cluster, gap(all).within_radii().periodic(EDGES).skip_self().sum());
        compare!(cluster, gap(all).within_radii().within(1.1).periodic(EDGES).skip_self().sum());
        let all = cluster.device().upload(&balls(240, upright(), 0.0, 0.0)).unwrap();
        compare!(cluster, gap(all).within_radii().skip_self().argmax());

        // Only the sources have radii, so one that is large travels alone.
        #[pairwise]
        fn lights(_spot: Point, _lamp: Ball) -> u32 {
            1
        }
        let at = |i: usize| Point::X * i as f64;
        let lamp = |[i]: [usize; 1]| Ball { at: at(i), radius: if i == 3 { 50.0 } else { 0.5 } };
        let spots = cluster.device().from_fn([60], |[i]| at(i)).unwrap();
        let (lamps, mine) = (cluster.device().from_fn([60], lamp).unwrap(), cluster.share(60));
        let expected = lights::over(&spots, &lamps).within_radii().sum().unwrap();
        let (spots, lamps) = (rows(&spots, &mine), rows(&lamps, &mine));
        let (found, [_, sent]) =
            traffic(|| lights::over(&spots, &lamps).within_radii().across(cluster).sum().unwrap());
        assert_alike(&found, &rows(&expected, &mine), 0.0);
        assert_eq!(sent, if cluster.rank() == 0 { cluster.size() - 1 } else { 0 });
    });
}

#[test]
fn reductions_and_gradients_number_the_sources_of_a_halo_as_the_whole_does() {
    on_ranks(|cluster| {
        #[pairwise]
        fn level(_me: Ball, _other: Ball) -> i32 {
            7
        }
        let all = cluster.device().upload(&balls(240, upright(), 0.87, 0.0)).unwrap();
        compare!(cluster, gap(all).within(0.8).periodic(BOX).skip_self().argmin());
        compare!(cluster, gap(all).within(1.7).periodic(BOX).skip_self().smallest::<3>());
        compare!(cluster, level(all).within(0.8).periodic(BOX).skip_self().smallest::<2>());
        compare!(cluster, gap(all).within(0.8).periodic(BOX).log_sum_exp());
        compare!(cluster, gap(all).within(0.8).periodic(BOX).skip_self().grad_targets(1.0));

        let whole = || gap::over(&all, &all).within_radii().periodic(BOX).skip_self();
        let (slopes, counts) = (whole().grad_sources(2.0), whole().histogram(0.0..3.0, 30));
        let (slopes, counts) = (slopes.unwrap(), counts.unwrap());
        for [mine, theirs] in pairs_of_splits(cluster, 240) {
            let (targets, sources) = (rows(&all, &mine), rows(&all, &theirs));
            let spread = || {
                gap::over(&targets, &sources)
                    .within_radii()
                    .periodic(BOX)
                    .skip_self()
                    .across(cluster)
            };
            assert_alike(&spread().grad_sources(2.0).unwrap(), &rows(&slopes, &theirs), 1e-9);
            assert_alike(&spread().histogram(0.0..3.0, 30).unwrap(), &counts, 0.0);
        }
    });
}

#[test]
fn rows_and_computed_views_travel_in_halos() {
    on_ranks(|cluster| {
        #[pairwise]
        fn lookup(_me: Vec2<f64>, (_at, row): (Vec2<f64>, &[f64]), table: &[f64]) -> f64 {
            row[0] * table[0] + row[row.len() - 1] * table[1]
        }
        #[elementwise]
        fn placed(x: f64) -> Vec2<f64> {
            Vec2::new(x, x.sin())
        }
        let (device, mut next) = (cluster.device(), noise(1));
        let xs = device.from_fn([50], |[i]| i as f64 + next()).unwrap();
        let data = device.from_fn([50, 5], |_| next()).unwrap();
        let table = device.upload(&[2.0, 3.0]).unwrap();
        let sources = zip((placed::over(&xs), data.rows()));
        let expected = lookup::over(placed::over(&xs), sources, &table).within(3.0).sum().unwrap();
        for mine in splits(cluster, 50) {
            let (xs, data) = (rows(&xs, &mine), rows(&data, &mine));
            let sources = zip((placed::over(&xs), data.rows()));
            let call = lookup::over(placed::over(&xs), sources, &table).within(3.0);
            let (found, [bytes, sent]) = traffic(|| call.across(cluster).sum().unwrap());
            assert_alike(&found, &rows(&expected, &mine), 1e-12);
            assert!(sent <= 8 && bytes <= sent * (7 * 8 + 4), "{sent} in {bytes}");
        }
    });
}

#[test]
fn errors_reach_all_ranks_and_name_the_item_of_the_whole() {
    on_ranks(|cluster| {
        #[pairwise]
        fn picky(me: Ball, other: Ball) -> f64 {
            assert!(me.radius != 0.25 || other.radius != 0.5);
            1.0
        }
        let line: Vec<_> = (0..60).map(|i| Ball { at: Point::X * i as f64, radius: 1.5 }).collect();
        let fails = |change: &dyn Fn(&mut [Ball]), kind: ErrorKind, words: &str| {
            let mut all = line.clone();
            change(&mut all);
            let all = cluster.device().upload(&all).unwrap();
            for [mine, theirs] in pairs_of_splits(cluster, 60) {
                let (targets, sources) = (rows(&all, &mine), rows(&all, &theirs));
                let call = picky::over(&targets, &sources).within_radii().across(cluster);
                let error = call.sum().unwrap_err();
                assert!(error.kind() == kind && error.to_string().contains(words), "{error}");
            }
        };
        fails(&|all| all[50].at.y = f64::NAN, ErrorKind::InvalidArgument, " 50 of");
        fails(&|all| all[50].at.x = f64::INFINITY, ErrorKind::InvalidArgument, " 50 of");
        fails(&|all| all[50].radius = -1.0, ErrorKind::InvalidArgument, " 50 of");
        let meet = |all: &mut [Ball]| {
            (all[5].radius, all[50]) = (0.25, Ball { at: all[5].at, radius: 0.5 });
        };
        fails(&meet, ErrorKind::Trap, "target 5 and source 50");
    });
}

#[test]
fn an_index_and_a_loop_follow_items_that_cross_between_slabs() {
    on_ranks(|cluster| {
        #[pairwise]
        fn push(me: Point, other: Point) -> Point {
            (me - other) * 0.01 * (0.8 - me.distance(other))
        }
        #[elementwise]
        fn moved(at: Point, by: Point) -> Point {
            at + by + Point::X * (0.01 * at.y)
        }
        let points: Vec<_> = balls(240, EDGES, 0.0, 0.0).iter().map(|ball| ball.at).collect();
        let mut all = cluster.device().upload(&points).unwrap();
        let mine = cluster.share(240);
        let (mut own, mut looped) = (rows(&all, &mine), rows(&all, &mine));
        let mut index = SpatialIndex::new();
        for _ in 0..30 {
            let by = push::over(&all, &all).within(0.8).periodic(EDGES).sum().unwrap();
            all = moved::over(&all, &by).apply().unwrap();
            let call = push::over(&own, &own).within(0.8).periodic(EDGES).with_index(&mut index);
            let by = call.across(cluster).sum().unwrap();
            own = moved::over(&own, &by).apply().unwrap();
        }
        let steps = repeat(&mut looped, |at, _| {
            let by = push::over(&*at, &*at).within(0.8).periodic(EDGES).across(cluster).sum()?;
            *at = moved::over(&*at, &by).apply()?;
            Ok(())
        });
        steps.across(cluster).steps(30).unwrap();
        assert_alike(&own, &rows(&all, &mine), 1e-10);
        assert_alike(&looped, &rows(&all, &mine), 1e-10);
    });
}

/// It prints the figures of `docs/performance.md`.
#[test]
fn slabs_of_a_liquid_send_only_their_boundary_layers() {
    on_ranks(|cluster| {
        #[pairwise]
        fn one(_me: Vec3, _other: Vec3) -> u32 {
            1
        }
        const LEN: usize = 32_000;
        let (side, mut next) = ((LEN as f64 / 0.8442).cbrt(), noise(2));
        let mut atoms: Vec<_> =
            (0..LEN).map(|_| [(); 3].map(|()| (side * next()) as f32)).collect();
        atoms.sort_by(|a, b| a[0].total_cmp(&b[0]));
        let atoms: Vec<_> = atoms.into_iter().map(|[x, y, z]| Vec3::new(x, y, z)).collect();
        let (all, mine) = (cluster.device().upload(&atoms).unwrap(), cluster.share(LEN));
        let (own, size) = (rows(&all, &mine), Vec3::splat(side as f32));
        let expected = one::over(&all, &all).within(2.5).periodic(size).sum().unwrap();
        let (found, [bytes, sent]) =
            traffic(|| one::over(&own, &own).within(2.5).periodic(size).across(cluster).sum());
        assert_eq!(found.unwrap().to_vec().unwrap(), expected.to_vec().unwrap()[mine]);
        let (_, [whole, _]) =
            traffic(|| one::over(own.slice(..1), &own).across(cluster).sum().unwrap());
        let (rank, ranks) = (cluster.rank(), cluster.size());
        println!(
            "rank {rank} of {ranks}: {sent} atoms in {bytes} bytes; whole blocks take {whole}"
        );
        let layers = if ranks > 1 { 2.0 * 2.5 / side * LEN as f64 } else { 0.0 };
        assert!((sent as f64 - layers).abs() <= 0.05 * layers && bytes == 16 * sent);
    });
}

#[test]
fn halos_go_through_an_emulated_gpu() {
    on_ranks(|cluster| {
        if cluster.size() != 2 || *cluster.device() != Device::cpu() {
            return;
        }
        let Some(device) = emulator::start(Order::Forward, 0) else { return };
        let balls = balls(60, upright(), 0.87, 0.0);
        let [all, own] = [(cluster.device(), &balls[..]), (&device, &balls[cluster.share(60)])]
            .map(|(device, balls)| device.upload(balls).unwrap());
        let call = |balls| gap::over(balls, balls).within(0.9).periodic(BOX).skip_self();
        let (found, [_, sent]) = traffic(|| call(&own).across(cluster).argmin().unwrap());
        assert_alike(&found, &rows(&call(&all).argmin().unwrap(), &cluster.share(60)), 1e-9);
        assert!((1..=12).contains(&sent), "{sent}");
    });
}
