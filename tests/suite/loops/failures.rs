//! A loop that fails leaves a whole step, and one that could not be replayed is refused.

use std::cell::{Cell, RefCell};
use std::ops::ControlFlow;

use tilefuse::prelude::*;
use tilefuse::{ErrorKind, Result};

use super::{counted, is_over};
use crate::support::{assert_fails, cpu_and_gpu, with_one_emulator};

type Pair = (Array<usize>, Array<usize>);

#[elementwise]
fn looked_up(total: usize, step: usize, table: &[usize]) -> usize {
    total + table[step]
}

#[test]
fn a_trap_names_its_step_and_undoes_the_calls_before_it() -> Result<()> {
    for device in with_one_emulator() {
        for failing in [0, 1, 2, 9] {
            let (mut state, table) = (
                (device.filled([3], 0)?, device.filled([3], 0)?),
                device.filled([5 + failing], 10)?,
            );
            let outcome = repeat(&mut state, |(steps, total): &mut Pair, step| {
                *steps = (&*steps + 1).to_array()?;
                counted::over(&mut *total, 1).update()?;
                looked_up::over(total, step, &table).update()
            });
            let error = outcome.starting_at(5).steps(20).unwrap_err();
            let (words, step) = (error.to_string(), 5 + failing);
            assert!(
                error.kind() == ErrorKind::Trap
                    && words.starts_with(&format!("in step {step}: `looked_up`")),
                "{words}"
            );
            assert!(words.ends_with(&format!("before step {step}")), "{words}");
            assert_eq!(
                (state.0.to_vec()?, state.1.to_vec()?),
                (vec![failing; 3], vec![11 * failing; 3])
            );
        }
    }
    Ok(())
}

#[test]
fn a_cancelled_loop_goes_on_from_the_step_that_it_names() -> Result<()> {
    for device in cpu_and_gpu() {
        let body =
            |total: &mut Array<usize>, step: &Array<usize>| counted::over(total, step).update();
        let mut total = device.filled([], 0)?;
        let stop =
            |done| if done > 0.01 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
        let error = repeat(&mut total, body).starting_at(3).progress(stop).steps(1000).unwrap_err();
        let next: usize =
            error.to_string().rsplit_once('(').unwrap().1.trim_end_matches(")`").parse().unwrap();
        assert!(error.kind() == ErrorKind::Cancelled && (13..1003).contains(&next), "{error}");
        repeat(&mut total, body).starting_at(next).steps(1003 - next)?;
        assert_eq!(total.item()?, (3..1003).sum::<usize>());
    }
    Ok(())
}

fn elsewhere<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    std::thread::scope(|scope| scope.spawn(work).join().unwrap())
}

#[test]
fn a_trap_in_an_inner_loop_names_both_steps() -> Result<()> {
    #[elementwise]
    fn checked(total: usize) -> usize {
        assert!(total < 37);
        total + 1
    }

    for device in with_one_emulator() {
        let mut total = device.filled([], 0)?;
        let outcome = repeat(&mut total, |total, _| {
            repeat(total, |total, _| checked::over(total).update()).steps(10)
        });
        assert_fails(outcome.steps(9), ErrorKind::Trap, "in step 3: in step 7: `checked`");
        assert_eq!(total.item()?, 30);
    }
    Ok(())
}

#[test]
fn an_array_that_the_body_reads_may_not_change_between_steps() -> Result<()> {
    for device in with_one_emulator() {
        let (mut total, rate) = (device.filled([], 0)?, RefCell::new(device.filled([], 1)?));
        let change = |done| {
            if done > 0.1 {
                rate.borrow_mut().write(&[0]).unwrap();
            }
            ControlFlow::Continue(())
        };
        let outcome = repeat(&mut total, |total, _| counted::over(total, &*rate.borrow()).update());
        assert_fails(outcome.progress(change).steps(100), ErrorKind::Unsupported, "has changed");
    }
    Ok(())
}

#[test]
fn what_cannot_be_replayed_is_refused() -> Result<()> {
    #[stencil]
    fn same(u: Window<usize, 1>) -> usize {
        u[[0]]
    }

    let device = Device::best()?;
    let (outside, count) = (RefCell::new(device.filled([2], 0)?), Cell::new(0));
    let next = || count.replace(count.get() + 1);
    let go_on = |_| ControlFlow::Continue(());
    type Mistake<'a> = &'a dyn Fn(&mut Array<usize>) -> Result<()>;
    let cases: [(Mistake, &str, usize); 18] = [
        (&|xs| xs.sum()?.item().map(drop), "read to the host, as `item` does", 0),
        (&|xs| xs.slice(1..).to_vec().map(drop).or(Ok(())), "as `to_vec` does", 0),
        (&|xs| xs.write(&[1, 2]), "`write` from the host", 0),
        (&|xs| xs.filter(is_over::over(&*xs, 0)).map(drop), "`filter`", 0),
        (&|xs| same::over(xs).boundary(Boundary::Clamp).until(0.5, 9).map(drop), "`until`", 0),
        (&|xs| counted::over(xs, 1).progress(go_on).update(), "`progress`", 0),
        (&|xs| concat((&*xs, &*xs)).map(|longer| *xs = longer), "from [2] on", 0),
        (&|xs| outside.borrow_mut().assign(&*xs), "not in its state", 0),
        (&|xs| xs.try_clone().map(std::mem::forget), "not in its state", 0),
        (&|xs| xs.try_clone().map(|copy| *outside.borrow_mut() = copy), "not in its state", 0),
        (&|xs| elsewhere(|| xs.try_clone()).map(|copy| *xs = copy), "another thread", 0),
        (
            &|xs| {
                counted::over(xs, next() / 1000)
                    .update()
                    .and_then(|()| device.filled([], next()).map(drop))
            },
            "the second step's differ",
            1,
        ),
        (&|xs| elsewhere(|| counted::over(xs, 1).update()), "another thread", 0),
        (
            &|xs| same::over(xs).boundary(Boundary::Clamp).steps(next()),
            "the second step's differ",
            1,
        ),
        (
            &|xs| same::over(xs).boundary(Boundary::Value(next())).steps(1),
            "the second step's differ",
            1,
        ),
        (&|xs| xs.histogram(0..next() + 1, 3).map(drop), "the second step's differ", 1),
        (&|xs| repeat(xs, |_, _| Ok(())).steps(next() + 1), "the second step's differ", 1),
        (&|xs| (&*xs + next()).sum().map(drop), "the second step's differ", 1),
    ];
    for (mistake, words, steps) in cases {
        let mut xs = device.upload(&[10, 20])?;
        let outcome =
            repeat(&mut xs, |xs, _| counted::over(&mut *xs, 1).update().and_then(|()| mistake(xs)))
                .steps(5);
        let kind =
            if words.starts_with("from") { ErrorKind::Shape } else { ErrorKind::Unsupported };
        assert_fails(outcome, kind, words);
        assert_eq!(xs.to_vec()?, [10 + steps, 20 + steps], "{words}");
    }
    let mut xs = device.upload(&[1, 2])?;
    assert_fails(
        repeat(&mut xs, |xs, _| is_over::over(&*xs, 0).apply()).until(3),
        ErrorKind::Shape,
        "one `bool`",
    );
    Ok(())
}

#[test]
fn a_panic_in_the_body_ends_the_recording() -> Result<()> {
    let mut xs = Device::best()?.upload(&[1])?;
    let body = |_: &mut Array<i32>, _: &Array<usize>| -> Result<()> {
        std::panic::resume_unwind(Box::new(()))
    };
    assert!(
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| repeat(&mut xs, body).steps(3)))
            .is_err()
    );
    assert_eq!(xs.to_vec()?, [1]);
    Ok(())
}
