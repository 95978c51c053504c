//! The user's own reductions.

use tilefuse::ErrorKind;
use tilefuse::prelude::*;

use super::{Table, assert_refused, read};
use crate::support::devices;

type Facts = (u32, bool, Option<i16>);

/// The greatest common divisor, whether all hold, and the greatest that is there.
#[device]
fn combine(a: Facts, b: Facts) -> Facts {
    let (mut x, mut y) = (a.0, b.0);
    while x != 0 && y != 0 {
        if x > y { x -= y } else { y -= x }
    }
    let greatest = match (a.2, b.2) {
        (Some(a), Some(b)) => Some(a.max(b)),
        (a, b) => a.or(b),
    };
    (x + y, a.1 && b.1, greatest)
}

#[test]
fn a_function_with_a_loop_combines_any_element() {
    for device in devices() {
        for len in [0, 1, 33, 2500] {
            let term = |row: u32, k: u32| {
                (row * (2 + k % 5), k != row * 20, (k % row == 2).then_some(k as i16 - 99))
            };
            let rows: Vec<Vec<_>> =
                (1..7).map(|row| (0..len).map(|k| term(row, k)).collect()).collect();
            let identity = (0, true, None);
            let expected: Vec<_> =
                rows.iter().map(|row| row.iter().copied().fold(identity, combine)).collect();
            let table = Table::new(&device, &rows);
            assert_eq!(read(table.call().reduce(identity, combine::function())), expected);
        }
    }
}

#[test]
fn a_function_that_can_panic_is_refused() {
    #[device]
    fn ratio(a: u32, b: u32) -> u32 {
        a / b
    }
    let table = Table::new(&Device::cpu(), &[vec![1]]);
    assert_refused(
        table.call().reduce(1, ratio::function()),
        ErrorKind::Unsupported,
        "`ratio` can, at",
    );
}
