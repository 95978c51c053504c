//! `repeat` across ranks, against a `for` loop over the same body.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::panic::{self, AssertUnwindSafe};
use std::time::Duration;

use tilefuse::ErrorKind::*;
use tilefuse::prelude::*;
use tilefuse::{Cluster, Result};

use crate::failures::fails;
use crate::launch::on_ranks;
use crate::{noise, rows, splits};

#[stencil]
fn blur(u: Window<f64, 1>, step: usize) -> f64 {
    0.3 * (u[[-1]] + u[[0]] + u[[1]]) + (u.cell()[0] + step) as f64 * 1e-3
}

#[pairwise]
fn pull(me: f64, other: f64) -> f64 {
    (other - me) / (1.0 + (other - me) * (other - me))
}

/// It traps in the step `fatal`.
#[elementwise]
fn aged(x: f64, step: usize, fatal: usize) -> f64 {
    assert!(step != fatal);
    1.01 * x + 0.1
}

#[stencil]
fn worn(u: Window<f64, 1>, step: usize, fatal: usize, cell: usize) -> f64 {
    assert!(step != fatal || u.cell() != [cell]);
    0.5 * (u[[-1]] + u[[1]])
}

#[elementwise]
fn is_from(step: usize, first: usize) -> bool {
    step >= first
}

const NEVER: usize = usize::MAX;
const CELLS: usize = 23;

fn whole(cluster: &Cluster) -> Array<f64> {
    let mut random = noise(1);
    cluster.device().from_fn([CELLS], |_| random()).unwrap()
}

fn start(cluster: &Cluster) -> Array<f64> {
    rows(&whole(cluster), &cluster.share(CELLS))
}

/// `value` on the last rank, and [`NEVER`] on the others.
fn on_last(cluster: &Cluster, value: usize) -> usize {
    if cluster.rank() + 1 == cluster.size() { value } else { NEVER }
}

/// Spread calls of each pattern, between local ones that trap in the steps `fatal`. It gives a sum.
fn mixed(
    cluster: &Cluster,
    u: &mut Array<f64>,
    step: &Array<usize>,
    fatal: [usize; 2],
) -> Result<Array<f64>> {
    aged::over(&mut *u, step, fatal[0]).update()?;
    blur::over(&mut *u, step).boundary(Boundary::Periodic).across(cluster).steps(2)?;
    let pulls = pull::over(&*u, &*u).skip_self().across(cluster).sum()?;
    let total = u.across(cluster).sum()?;
    *u = ((&*u + &pulls * 0.01) / &total).to_array()?;
    aged::over(&mut *u, step, fatal[1]).update()?;
    Ok(total)
}

/// What a `for` loop over these `steps` leaves of `u`.
fn plain<R>(
    mut u: Array<f64>,
    steps: impl IntoIterator<Item = usize>,
    mut body: impl FnMut(&mut Array<f64>, &Array<usize>) -> Result<R>,
) -> Vec<f64> {
    for step in steps {
        let step = u.device().filled([], step).unwrap();
        body(&mut u, &step).unwrap();
    }
    u.to_vec().unwrap()
}

fn after_mixed(cluster: &Cluster, steps: usize) -> Vec<f64> {
    plain(start(cluster), 0..steps, |u, step| mixed(cluster, u, step, [NEVER; 2]))
}

#[test]
fn spread_and_local_calls_give_the_bits_of_the_plain_loop() {
    on_ranks(|cluster| {
        let body = |u: &mut Array<f64>, step: &Array<usize>| mixed(cluster, u, step, [NEVER; 2]);
        for share in splits(cluster, CELLS) {
            let (mut u, mut totals) = (rows(&whole(cluster), &share), Vec::new());
            let expected = plain(u.try_clone().unwrap(), 3..20, |u, step| {
                body(u, step)?.item().map(|total| totals.push(total))
            });
            repeat(&mut u, body).across(cluster).steps(0).unwrap();
            repeat(&mut u, body).across(cluster).starting_at(3).steps(7).unwrap();
            let found = repeat(&mut u, body).across(cluster).starting_at(10).record(10).unwrap();
            assert_eq!(found.to_vec().unwrap(), totals[7..]);
            assert_eq!(u.to_vec().unwrap(), expected);
        }
    });
}

#[test]
fn until_ends_when_the_flag_is_true_on_all_ranks() {
    on_ranks(|cluster| {
        let last = 3 + 2 * cluster.size();
        for (max, converged, steps) in [(100, true, last + 1), (last, false, last)] {
            let mut u = start(cluster);
            let call = repeat(&mut u, |u, step| {
                mixed(cluster, u, step, [NEVER; 2])?;
                is_from::over(step, 5 + 2 * cluster.rank()).apply()
            });
            let outcome = call.across(cluster).until(max).unwrap();
            assert_eq!((outcome.converged, outcome.steps), (converged, steps));
            assert_eq!(u.to_vec().unwrap(), after_mixed(cluster, steps));
        }
    });
}

#[test]
fn a_local_trap_leaves_all_ranks_before_its_step() {
    on_ranks(|cluster| {
        // While it is recorded, while it is replayed, and in the last step; before the spread calls and after.
        for (step, call) in [0, 1, 2, 7, 11].into_iter().flat_map(|step| [(step, 0), (step, 1)]) {
            let (mut u, mut fatal) = (start(cluster), [NEVER; 2]);
            fatal[call] = on_last(cluster, step);
            let outcome =
                repeat(&mut u, |u, step| mixed(cluster, u, step, fatal)).across(cluster).steps(12);
            let rank = cluster.size() - 1;
            fails(cluster, outcome.clone(), Trap, &format!("in step {step}: on rank {rank}: "));
            fails(cluster, outcome, Trap, &format!("as it was before step {step}"));
            assert_eq!(u.to_vec().unwrap(), after_mixed(cluster, step));
        }
    });
}

#[test]
fn a_trap_in_a_spread_call_leaves_all_ranks_before_its_step() {
    on_ranks(|cluster| {
        let body = |u: &mut Array<f64>, step: &Array<usize>| {
            aged::over(&mut *u, step, NEVER).update()?;
            worn::over(u, step, 6, CELLS - 1).boundary(Boundary::Clamp).across(cluster).steps(1)
        };
        let mut u = start(cluster);
        let outcome = repeat(&mut u, body).across(cluster).starting_at(2).steps(10);
        fails(cluster, outcome, Trap, &format!("in step 6: on rank {}: ", cluster.size() - 1));
        assert_eq!(u.to_vec().unwrap(), plain(start(cluster), 2..6, body));
    });
}

#[test]
fn ranks_that_run_ahead_go_back_to_the_earliest_trap() {
    on_ranks(|cluster| {
        // With no spread call, nothing holds a rank back within a slice.
        let fatal = 40 - cluster.rank();
        let body = |u: &mut Array<f64>, step: &Array<usize>| aged::over(u, step, fatal).update();
        let (mut u, last) = (start(cluster), cluster.size() - 1);
        let outcome = repeat(&mut u, body).across(cluster).steps(1000);
        fails(cluster, outcome, Trap, &format!("in step {}: on rank {last}: ", 40 - last));
        assert_eq!(u.to_vec().unwrap(), plain(start(cluster), 0..40 - last, body));
    });
}

#[test]
fn ranks_go_back_from_a_checkpoint_that_they_have_renewed() {
    on_ranks(|cluster| {
        // It takes as long as a checkpoint lasts, so once is enough.
        if cluster.size() != 2 {
            return;
        }
        let (mut u, mut pause) = (start(cluster), Duration::from_secs(10));
        let report = |_| {
            std::thread::sleep(std::mem::take(&mut pause));
            ControlFlow::Continue(())
        };
        let call = repeat(&mut u, |u, step| mixed(cluster, u, step, [NEVER, on_last(cluster, 9)]));
        fails(cluster, call.across(cluster).progress(report).steps(20), Trap, "before step 9");
        assert_eq!(u.to_vec().unwrap(), after_mixed(cluster, 9));
    });
}

#[test]
fn a_cancellation_on_one_rank_stops_all_after_the_same_step() {
    on_ranks(|cluster| {
        let (mut u, mut reports) = (start(cluster), 0);
        let mut call =
            repeat(&mut u, |u, step| mixed(cluster, u, step, [NEVER; 2])).across(cluster);
        if cluster.rank() + 1 == cluster.size() {
            call = call.progress(|_| {
                reports += 1;
                if reports < 3 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            });
        }
        let outcome = call.steps(100_000);
        let message = outcome.clone().unwrap_err().to_string();
        fails(cluster, outcome, Cancelled, &format!("on rank {}: ", cluster.size() - 1));
        let next = message.split(['(', ')']).nth(1).unwrap().parse().unwrap();
        assert!(next >= 3, "{message}");
        // The plain loop's spread calls would not match if the ranks named different steps.
        assert_eq!(u.to_vec().unwrap(), after_mixed(cluster, next));
    });
}

#[test]
fn a_panic_in_the_body_goes_on_in_its_rank_and_leaves_none_waiting() {
    on_ranks(|cluster| {
        let (mut u, runs) = (start(cluster), Cell::new(0));
        let call = repeat(&mut u, |u, step| {
            let total = mixed(cluster, u, step, [NEVER; 2]);
            assert_ne!(runs.replace(runs.get() + 1), on_last(cluster, 1));
            total
        });
        match panic::catch_unwind(AssertUnwindSafe(|| call.across(cluster).steps(5))) {
            Ok(outcome) => assert!(outcome.unwrap_err().to_string().contains("before step 1")),
            Err(_) => assert_eq!(cluster.rank() + 1, cluster.size()),
        }
        assert_eq!(u.to_vec().unwrap(), after_mixed(cluster, 1));
    });
}

#[test]
fn an_inner_loop_may_be_spread_or_local() {
    on_ranks(|cluster| {
        let nested = |fatal: [usize; 2]| {
            let mut u = start(cluster);
            let call = repeat(&mut u, |u, outer| {
                let spread = repeat(u, |u, inner| {
                    mixed(cluster, u, &(outer * 4 + inner).to_array()?, [NEVER, fatal[0]])
                });
                spread.across(cluster).steps(4)?;
                repeat(u, |u, _| aged::over(u, outer, fatal[1]).update()).steps(3)
            });
            (call.across(cluster).steps(5), u.to_vec().unwrap())
        };
        let expected = |steps: usize| {
            plain(start(cluster), 0..4 * steps, |u, step| {
                mixed(cluster, u, step, [NEVER; 2])?;
                let times = if step.item()? % 4 == 3 { 3 } else { 0 };
                (0..times).try_for_each(|_| aged::over(&mut *u, step, NEVER).update())
            })
        };
        let (outcome, found) = nested([NEVER; 2]);
        assert_eq!((outcome.is_ok(), found), (true, expected(5)));
        for (fatal, step) in [([3, NEVER], 0), ([5, NEVER], 1), ([14, NEVER], 3), ([NEVER, 1], 1)] {
            let (outcome, found) = nested(fatal.map(|fatal| on_last(cluster, fatal)));
            fails(cluster, outcome, Trap, &format!("in step {step}: on rank"));
            assert_eq!(found, expected(step));
        }
    });
}

#[test]
fn a_spread_call_needs_a_spread_loop() {
    on_ranks(|cluster| {
        let (mut u, remedy) = (start(cluster), "write `repeat(..).across(&cluster)`");
        let body = |u: &mut Array<f64>, step: &Array<usize>| mixed(cluster, u, step, [NEVER; 2]);
        fails(cluster, repeat(&mut u, body).steps(3), Unsupported, remedy);
        let inner_only = repeat(&mut u, |u, _| repeat(u, body).across(cluster).steps(3));
        fails(cluster, inner_only.steps(3), Unsupported, remedy);
        let outer_only = repeat(&mut u, |u, _| repeat(u, body).steps(3)).across(cluster);
        fails(cluster, outer_only.steps(3), Unsupported, remedy);
        assert_eq!(u.to_vec().unwrap(), after_mixed(cluster, 0));
    });
}

#[test]
fn ranks_whose_loops_differ_all_say_so() {
    on_ranks(|cluster| {
        if cluster.size() == 1 {
            return;
        }
        let (mut u, odd) = (start(cluster), usize::from(cluster.rank() == 1));
        let body = |u: &mut Array<f64>, step: &Array<usize>| mixed(cluster, u, step, [NEVER; 2]);
        let outcome = repeat(&mut u, body).across(cluster).steps(3 * odd);
        fails(cluster, outcome, InvalidArgument, "the steps: 0 and 3");
        let outcome = repeat(&mut u, body).across(cluster).starting_at(odd).steps(3);
        fails(cluster, outcome, InvalidArgument, "`starting_at`");
        let call = repeat(&mut u, body).across(cluster);
        let outcome = if odd == 1 { call.record(3).map(drop) } else { call.steps(3) };
        fails(cluster, outcome, InvalidArgument, "`record` of `repeat`");
        let uneven = repeat(&mut u, |u, step| (0..=odd).try_for_each(|_| body(u, step).map(drop)));
        fails(cluster, uneven.across(cluster).steps(3), InvalidArgument, "before step 0");
        assert_eq!(u.to_vec().unwrap(), after_mixed(cluster, 0));
    });
}

#[test]
fn a_trap_in_a_local_inner_loop_of_stencils_leaves_all_ranks_before_its_step() {
    on_ranks(|cluster| {
        let fatal = on_last(cluster, 4);
        let body = |u: &mut Array<f64>, outer: &Array<usize>| {
            mixed(cluster, u, outer, [NEVER; 2])?;
            repeat(u, |u, _| worn::over(u, outer, fatal, 0).boundary(Boundary::Clamp).steps(1))
                .steps(3)
        };
        let mut u = start(cluster);
        let outcome = repeat(&mut u, body).across(cluster).steps(8);
        fails(cluster, outcome, Trap, "in step 4: on rank");
        assert_eq!(u.to_vec().unwrap(), plain(start(cluster), 0..4, body));
    });
}
