//! A loop that fails leaves a whole step, and one that could not be replayed is refused.

use std::cell::{Cell, RefCell};
use std::ops::ControlFlow;

use tilefuse::prelude::*;
use tilefuse::{ErrorKind, Result};

use super::replay::{explains, replays};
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
fn a_trap_that_is_read_late_gives_the_same_error_and_state() -> Result<()> {
    for device in with_one_emulator() {
        for (method, failing) in (0..3).flat_map(|method| [30, 31, 59].map(|step| (method, step))) {
            let (mut state, table) =
                ((device.filled([3], 0)?, device.filled([3], 0)?), device.filled([failing], 10)?);
            let runs = Cell::new(0);
            let body = |(steps, total): &mut Pair, step: &Array<usize>| {
                runs.update(|runs| runs + 1);
                *steps = (&*steps + 1).to_array()?;
                looked_up::over(&mut *total, step, &table).update()?;
                // The step that traps would end an `until` too.
                is_over::over(&steps.max()?, failing).apply()
            };
            let steps = repeat(&mut state, body);
            let outcome = replays(&device, || match method {
                0 => steps.steps(60),
                1 => steps.until(60).map(drop),
                _ => steps.record(60).map(drop),
            });
            let (error, plain) =
                (outcome.unwrap_err(), looked_up::over(&state.1, failing, &table).apply());
            let plain = plain.unwrap_err();
            let expected =
                format!("in step {failing}: {plain}; the state is as it was before step {failing}");
            assert_eq!(
                (error.kind(), error.to_string(), runs.get()),
                (ErrorKind::Trap, expected, 2)
            );
            assert_eq!(
                (state.0.to_vec()?, state.1.to_vec()?),
                (vec![failing; 3], vec![10 * failing; 3])
            );
        }
    }
    Ok(())
}

#[test]
fn a_kernel_that_might_not_end_never_gets_what_a_trap_leaves() -> Result<()> {
    /// It never ends for the 0 of a lookup that has failed.
    #[elementwise]
    fn doubled(mut x: usize) -> usize {
        while x < 100 {
            x *= 2;
        }
        x
    }

    for device in with_one_emulator() {
        let (mut x, table) = (device.filled([], 1)?, device.filled([50], 3)?);
        let body = |x: &mut Array<usize>, step: &Array<usize>| {
            doubled::over(&looked_up::over(&(&*x * 0).to_array()?, step, &table).apply()?)
                .apply()
                .map(|next| *x = next)
        };
        let outcome = explains(&device, "might not end", || repeat(&mut x, body).steps(90));
        assert_fails(outcome, ErrorKind::Trap, "in step 50: `looked_up`");
        assert_eq!(x.item()?, 192);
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
    fn checked(total: usize, bar: usize) -> usize {
        assert!(total < bar);
        total + 1
    }

    for device in with_one_emulator() {
        // The second is replayed as one with the outer loop, and the third by itself.
        for (outer, inner, failing) in [(9, 10, 3), (30, 10, 20), (5, 300, 3)] {
            let mut total = device.filled([], 0)?;
            let outcome = repeat(&mut total, |total, _| {
                repeat(total, |total, _| checked::over(total, failing * inner + 7).update())
                    .steps(inner)
            });
            let words = format!("in step {failing}: in step 7: `checked`");
            assert_fails(outcome.steps(outer), ErrorKind::Trap, &words);
            assert_eq!(total.item()?, failing * inner);
        }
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
