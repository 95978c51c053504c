//! `repeat`.

mod chains;
mod failures;
mod fusion;
mod random;
mod replay;

use std::cell::Cell;

use tilefuse::Result;
use tilefuse::prelude::*;

use crate::support::{cpu_and_gpu, with_one_emulator};

#[elementwise]
fn counted(total: usize, step: usize) -> usize {
    total + step
}

#[elementwise]
fn is_over(total: usize, bar: usize) -> bool {
    total > bar
}

#[test]
fn the_body_runs_only_to_be_recorded() -> Result<()> {
    for device in with_one_emulator() {
        for (count, expected) in [(0, 0), (1, 100), (2, 201), (50, 6225)] {
            let (mut total, runs) = (device.filled([], 0)?, Cell::new(0));
            let body = |total: &mut Array<usize>, step: &Array<usize>| {
                runs.update(|runs| runs + 1);
                counted::over(total, step).update()
            };
            repeat(&mut total, body).starting_at(100).steps(count)?;
            assert_eq!((total.item()?, runs.get()), (expected, count.min(2)));
        }
    }
    Ok(())
}

#[test]
fn until_ends_on_the_first_step_that_gives_true() -> Result<()> {
    for device in with_one_emulator() {
        for (bar, max, expected) in [
            (0, 9, (true, 2, 1)),
            (20, 9, (true, 7, 21)),
            (20, 7, (true, 7, 21)),
            (20, 6, (false, 6, 15)),
            (0, 0, (false, 0, 0)),
        ] {
            let mut total = device.filled([], 0)?;
            let outcome = repeat(&mut total, |total, step| {
                counted::over(&mut *total, step).update()?;
                is_over::over(&*total, bar).apply()
            })
            .until(max)?;
            assert_eq!((outcome.converged, outcome.steps, total.item()?), expected);
        }
    }
    Ok(())
}

#[test]
fn record_gives_a_row_for_each_step() -> Result<()> {
    for device in with_one_emulator() {
        let (mut xs, receivers) =
            (device.upload(&[(1, 0.5), (2, 1.5), (3, 2.5)])?, device.upload(&[2, 0])?);
        let turn = device.upload(&[1, 2, 0])?;
        let mut listen = |count| {
            repeat(&mut xs, |xs, _| {
                *xs = xs.gather(&turn).to_array()?;
                xs.gather(&receivers).to_array()
            })
            .record(count)
        };
        let rows = listen(4)?;
        assert_eq!(rows.shape(), [4, 2]);
        assert_eq!(rows.to_vec()?, [1, 2, 2, 3, 3, 1, 1, 2].map(|k| (k, f64::from(k) - 0.5)));
        assert_eq!(listen(0)?.shape(), [0]);
    }
    Ok(())
}

/// Large arrays on the CPU take the memory of those before them.
#[test]
fn a_state_may_borrow_its_arrays_and_nest() -> Result<()> {
    for device in cpu_and_gpu() {
        let [mut a, b, c] = [1, 2, 3].map(|k| device.filled([50_000], k).unwrap());
        let mut state = (&mut a, [b, c]);
        repeat(&mut state, |(a, [b, c]), _| {
            **a = (&**a + &*b).to_array()?;
            std::mem::swap(b, c);
            Ok(())
        })
        .steps(7)?;
        assert_eq!(state.1[0].max()?.item()?, 3);
        assert_eq!((a.min()?.item()?, a.max()?.item()?), (18, 18));
    }
    Ok(())
}

/// A worker that waits for its upload takes up another of the loops meanwhile.
#[test]
fn loops_in_one_pool_keep_apart() -> Result<()> {
    use rayon::prelude::*;

    let (device, ones) = (Device::cpu(), vec![1_u64; 1 << 19]);
    let total = |start: u64| {
        let mut total = device.filled([1], start)?;
        repeat(&mut total, |total, _| {
            (&*total + device.upload(&ones)?.slice(..1)).to_array().map(|next| *total = next)
        })
        .steps(4)?;
        total.item()
    };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(16).build().unwrap();
    let totals: Result<Vec<_>> = pool.install(|| (0..48).into_par_iter().map(total).collect());
    assert_eq!(totals?, Vec::from_iter(4..52));
    Ok(())
}
