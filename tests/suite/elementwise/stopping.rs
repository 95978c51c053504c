//! What an `update` leaves when it traps or is cancelled.

use std::ops::ControlFlow;

use tilefuse::prelude::*;
use tilefuse::{ErrorKind, explain};

use crate::support::{cpu_and_gpu, devices};

type Item = (u32, f32, u8);

/// Its check is a small part of it.
#[elementwise]
fn light((key, x, kept): Item, table: &[u32]) -> Item {
    (table[key as usize], x * 0.7 + 1.0, kept)
}

/// Its check needs all of it.
#[elementwise]
fn heavy((key, x, kept): Item, table: &[u32]) -> Item {
    let mut mixed = key;
    for _ in 0..table.len() {
        mixed = mixed * 3 % 8;
    }
    (table[mixed as usize], x * 0.7 + 1.0, kept)
}

#[test]
fn a_trap_leaves_the_array_as_it_was_whether_it_is_checked_or_staged() {
    const SHAPE: [usize; 2] = [40, 300];
    let start =
        |[i, j]: [usize; 2]| (if [i, j] == [30, 7] { 5 } else { j as u32 % 2 }, i as f32, j as u8);
    for device in devices() {
        let before = device.from_fn(SHAPE, start).unwrap().to_vec().unwrap();
        let (mut grid, mut ways) = (device.from_fn(SHAPE, start).unwrap(), String::new());
        for (is_heavy, is_part) in [(false, false), (false, true), (true, false), (true, true)] {
            let mut update = |table: &[u32]| {
                grid.write(&before).unwrap();
                let table = device.upload(table).unwrap();
                let (outcome, report) = explain(|| match (is_heavy, is_part) {
                    (false, false) => light::over(&mut grid, &table).exact().update(),
                    (false, true) => {
                        light::over(grid.slice_mut((2.., 5..)), &table).exact().update()
                    }
                    (true, false) => heavy::over(&mut grid, &table).exact().update(),
                    (true, true) => {
                        heavy::over(grid.slice_mut((2.., 5..)), &table).exact().update()
                    }
                });
                ways += &report.to_string();
                (outcome, grid.to_vec().unwrap())
            };
            let (outcome, after) = update(&[9, 8]);
            let item = format!("item {}:", if is_part { 28 * 295 + 2 } else { 30 * 300 + 7 });
            assert!(outcome.unwrap_err().to_string().contains(&item));
            assert!(after == before, "{device:?}, {is_heavy}, {is_part}");

            let table = [9, 8, 7, 6, 5, 4];
            let expected = before.iter().enumerate().map(|(k, &item)| match is_heavy {
                _ if is_part && (k / 300 < 2 || k % 300 < 5) => item,
                false => light(item, &table),
                true => heavy(item, &table),
            });
            let (outcome, after) = update(&table);
            assert!(outcome.is_ok() && expected.eq(after), "{device:?}, {is_heavy}, {is_part}");
        }
        assert!(ways.contains("checked") && ways.contains("staged"), "{ways}");
    }
}

#[test]
fn a_cancelled_update_has_done_just_the_items_that_it_names() {
    #[elementwise]
    fn counted(n: u32) -> u32 {
        n + 1
    }
    #[elementwise]
    fn checked(n: u32) -> u32 {
        assert!(n < 7);
        n + 1
    }
    const LEN: usize = 6_000_000;
    for device in cpu_and_gpu() {
        for (can_trap, least) in [(false, 0.0), (false, 1.0), (true, 0.0), (true, 0.9)] {
            let mut counts = device.filled([LEN], 0).unwrap();
            let stop = |done| {
                if done >= least { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            };
            let outcome = match can_trap {
                false => counted::over(&mut counts).progress(stop).update(),
                true => checked::over(&mut counts).progress(stop).update(),
            };
            let (error, done) = (outcome.unwrap_err(), counts.sum().unwrap().item().unwrap());
            let is_named = error.to_string().contains(&format!("the first {done} items"));
            assert!(error.kind() == ErrorKind::Cancelled && is_named, "{error}, after {done}");
            assert_eq!(counts.slice(done as usize..).sum().unwrap().item().unwrap(), 0);
        }
    }
}
