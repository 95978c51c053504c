//! What goes wrong on one rank is an error on all, and the cluster works afterwards.

use std::fmt::Debug;
use std::ops::ControlFlow;
use std::panic::{self, AssertUnwindSafe};

use tilefuse::ErrorKind::{self, *};
use tilefuse::prelude::*;
use tilefuse::{Cluster, Result};

use crate::launch::on_ranks;

#[pairwise]
fn ratio(a: i32, b: i32) -> i32 {
    a / b
}

#[elementwise]
fn inverse(x: i32) -> i32 {
    100 / x
}

#[stencil]
fn blur(u: Window<f32, 2>, by: f32) -> f32 {
    by * (u[[-1, 0]] + u[[1, 0]])
}

#[track_caller]
pub fn fails(cluster: &Cluster, result: Result<impl Debug>, kind: ErrorKind, words: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
    let one = cluster.device().upload(&[1]).unwrap();
    assert_eq!(one.across(cluster).sum().unwrap().item().unwrap(), cluster.size());
}

#[test]
fn an_error_on_one_rank_comes_back_on_all() {
    on_ranks(|cluster| {
        #[integrand]
        fn flat(_x: f64, by: i32) -> f64 {
            f64::from(1 / by)
        }
        let (device, last) = (cluster.device(), cluster.size() - 1);
        let is_last = cluster.rank() == last;
        let (ones, odd) =
            (device.upload(&[1, 1]).unwrap(), device.upload(&[1, i32::from(!is_last)]).unwrap());
        let on_last = format!("on rank {last}: ");
        let pair = format!("target {} and source {}", 2 * last, 2 * last + 1);
        fails(cluster, ratio::over(&ones, &odd).across(cluster).sum(), Trap, &pair);
        fails(cluster, inverse::over(&odd).across(cluster).apply(), Trap, &on_last);
        fails(
            cluster,
            inverse::over(&odd).across(cluster).max(),
            Trap,
            &format!("item {}", 2 * last + 1),
        );
        fails(
            cluster,
            flat::over(0.0, 1.0, &odd).across(cluster).integrate(device),
            Trap,
            &on_last,
        );
        let end = if is_last { 3 } else { 2 };
        fails(
            cluster,
            ratio::over(&ones, ones.slice(..end)).across(cluster).sum(),
            Shape,
            &on_last,
        );
        let report = |_| if is_last { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
        fails(
            cluster,
            ratio::over(&ones, &ones).across(cluster).progress(report).sum(),
            Cancelled,
            &on_last,
        );
        let range = 0..if is_last { 0 } else { 2 };
        let counts = ratio::over(&ones, &ones).across(cluster).histogram(range.clone(), 2);
        fails(cluster, counts, InvalidArgument, &on_last);
        fails(cluster, ones.across(cluster).histogram(range, 2), InvalidArgument, &on_last);
        let huge = device.filled([if is_last { usize::MAX / 2 } else { 1 }], 0.0);
        fails(cluster, cluster.agree(huge), OutOfMemory, &on_last);

        let mut grid = device.filled([4, 4], 1.0).unwrap();
        let call = blur::over(&mut grid, 0.5).across(cluster);
        let call = if is_last { call } else { call.boundary(Boundary::Clamp) };
        fails(cluster, call.steps(3), InvalidArgument, "has no boundary");
        let call = blur::over(&mut grid, 0.5).boundary(Boundary::Clamp).across(cluster);
        fails(cluster, call.until(if is_last { -1.0 } else { 1.0 }, 3), InvalidArgument, &on_last);
    });
}

#[test]
fn a_trap_on_one_rank_leaves_every_share_of_an_update_as_it_was() {
    #[elementwise]
    fn divided(x: i32, by: &[i32]) -> i32 {
        by.iter().fold(x, |x, by| x / by)
    }
    #[elementwise]
    fn plus(x: i32, y: i32) -> i32 {
        x + y
    }
    on_ranks(|cluster| {
        let (device, is_last) = (cluster.device(), cluster.rank() + 1 == cluster.size());
        let before = [4, if is_last { 0 } else { 2 }];
        let (mut xs, by) = (device.upload(&before).unwrap(), device.upload(&before).unwrap());
        fails(cluster, inverse::over(&mut xs).across(cluster).update(), Trap, "item 1");
        fails(cluster, divided::over(&mut xs, &by).across(cluster).update(), Trap, "item 0");
        // Only the last rank's view can trap.
        let links = device.upload(&[0_u32, 2]).unwrap();
        let view = if is_last { by.gather(&links) } else { by.slice(..) };
        fails(cluster, plus::over(&mut xs, view).across(cluster).update(), Trap, "item 1");
        assert_eq!(xs.to_vec().unwrap(), before);
        inverse::over(xs.slice_mut(..1)).across(cluster).update().unwrap();
        divided::over(&mut xs, &device.upload(&[2]).unwrap()).across(cluster).update().unwrap();
        assert_eq!(xs.to_vec().unwrap(), [12, before[1] / 2]);
    });
}

#[test]
fn ranks_that_disagree_all_say_so() {
    on_ranks(|cluster| {
        if cluster.size() == 1 {
            return;
        }
        let (device, is_odd) = (cluster.device(), cluster.rank() == 1);
        let (odd, same) = (
            device.filled([2, 3 + usize::from(is_odd)], 1).unwrap(),
            device.filled([2], 1).unwrap(),
        );
        fails(
            cluster,
            ratio::over(&same, &odd).across(cluster).sum(),
            Shape,
            "the sources: [_, 3] and [_, 4]",
        );
        fails(cluster, odd.across(cluster).sum(), Shape, "the items");
        fails(cluster, inverse::over(&odd).across(cluster).apply(), Shape, "ranks 0 and 1 differ");
        let fewer = same.slice(usize::from(is_odd)..);
        fails(
            cluster,
            ratio::over(&same, fewer).skip_self().across(cluster).sum(),
            Shape,
            "skip_self",
        );
        let call = || ratio::over(&same, &same).across(cluster);
        fails(
            cluster,
            if is_odd { call().min() } else { call().sum() },
            InvalidArgument,
            "`min` of `ratio`",
        );
        fails(
            cluster,
            if is_odd { call().skip_self() } else { call() }.sum(),
            InvalidArgument,
            "`skip_self`",
        );
        let other = if is_odd { cluster.agree(Ok(())) } else { call().sum().map(drop) };
        fails(cluster, other, InvalidArgument, "different calls");

        let step = |width, by, boundary, steps| {
            let mut grid = device.filled([4, width], 1.0).unwrap();
            let outcome = blur::over(&mut grid, by).boundary(boundary).across(cluster).steps(steps);
            assert_eq!(grid.min().unwrap().item().unwrap(), 1.0);
            outcome
        };
        let (k, clamp) = (usize::from(is_odd), Boundary::Clamp);
        fails(cluster, step(4 + k, 0.1, clamp, 2), Shape, "the grid");
        fails(cluster, step(4, [0.1, 0.2][k], clamp, 2), InvalidArgument, "`by`");
        fails(
            cluster,
            step(4, 0.1, [clamp, Boundary::Periodic][k], 2),
            InvalidArgument,
            "the boundary",
        );
        fails(cluster, step(4, 0.1, clamp, 2 + k), InvalidArgument, "the steps: 2 and 3");
        let mut grid = device.filled([4, 4], 1.0).unwrap();
        let call = blur::over(&mut grid, 0.5).boundary(clamp).across(cluster);
        fails(cluster, call.record(2, &[[0, 0]]), InvalidArgument, "its own slab");
    });
}

#[test]
fn gradients_that_differ_between_ranks_are_refused() {
    #[pairwise]
    fn spring(a: f64, b: f64, stiffness: f64, rest: f64) -> f64 {
        stiffness * (a - b - rest).powi(2)
    }
    on_ranks(|cluster| {
        if cluster.size() == 1 {
            return;
        }
        let (xs, own) = (cluster.device().upload(&[1.0]).unwrap(), cluster.rank() as f64);
        let call = |stiffness| spring::over(&xs, &xs, stiffness, 0.5).across(cluster);
        fails(cluster, call(own).grad_sources(1.0), InvalidArgument, "`stiffness`");
        fails(cluster, call(1.0).grad_sources(own), InvalidArgument, "`weight`");
        let mixed = call(1.0).grad_argument::<f64>(2 + cluster.rank() % 2, 1.0);
        fails(cluster, mixed, InvalidArgument, "grad_argument(3)");
    });
}

#[test]
fn a_gradient_needs_the_same_table_on_all_ranks() {
    #[pairwise]
    fn coupling(a: f64, b: f64, table: Table<f64, 2>) -> f64 {
        b * table.linear([a, b])
    }
    on_ranks(|cluster| {
        let (device, is_first) = (cluster.device(), cluster.rank() == 0);
        let xs = device.upload(&[0.0]).unwrap();
        let slope = |item: f64, shape| {
            coupling::over(&xs, &xs, &device.filled(shape, item)?)
                .across(cluster)
                .grad_sources(1.0)?
                .item()
        };
        assert_eq!(slope(2.0, [2, 3]).unwrap(), 2.0 * cluster.size() as f64);
        if cluster.size() > 1 {
            fails(cluster, slope(f64::from(is_first), [2, 3]), InvalidArgument, "`table`");
            fails(
                cluster,
                slope(2.0, if is_first { [2, 3] } else { [3, 2] }),
                InvalidArgument,
                "`table`",
            );
        }
    });
}

#[test]
fn a_cancellation_hides_no_trap_and_a_panic_leaves_no_rank_waiting() {
    #[stencil]
    fn wear(u: Window<u32, 1>) -> u32 {
        assert!(u[[0]] > 0);
        u[[0]] - 1
    }
    on_ranks(|cluster| {
        let (device, is_last) = (cluster.device(), cluster.rank() + 1 == cluster.size());
        let mut grid = device.upload(&[if is_last { 0 } else { 9 }]).unwrap();
        let call = wear::over(&mut grid).boundary(Boundary::Clamp).across(cluster);
        fails(
            cluster,
            call.progress(|done| {
                if done < 1.0 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            })
            .steps(1),
            Trap,
            "`wear`",
        );

        let ones = device.upload(&[1]).unwrap();
        let report = |_| if is_last { panic!("the callback") } else { ControlFlow::Continue(()) };
        let call = ratio::over(&ones, &ones).across(cluster).progress(report);
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| call.sum()));
        assert_eq!(outcome.is_err(), is_last);
        assert!(outcome.into_iter().all(|sum| sum.is_err_and(|error| error.kind() == Trap)));
        cluster.agree(Ok(())).unwrap();
    });
}

#[test]
fn what_cannot_be_spread_is_refused_by_name() {
    on_ranks(|cluster| {
        let device = cluster.device();
        let ones = device.upload(&[1]).unwrap();
        let lists = device.upload_ragged(&[vec![1, 2]]).unwrap();
        fails(cluster, ratio::over(&ones, &lists).across(cluster).sum(), Unsupported, "lists");
        let fused = inverse::over(inverse::over(&ones).across(cluster));
        fails(cluster, fused.apply(), Unsupported, "fused into another");
        let grid = device.filled([4, 4], 1.0).unwrap();
        let call = blur::over(&grid, 0.5).boundary(Boundary::Clamp).across(cluster);
        fails(cluster, call.grad_argument::<f32>(0, 1.0), Unsupported, "gradient of a stencil");
    });
}
