//! What solvers do between the patterns: arithmetic, writing in place, scatters, scans and sorts.

mod arithmetic;
mod hazards;
mod scatter;
mod sequences;
mod writing;

use tilefuse::prelude::*;
use tilefuse::{ErrorKind, Result};

use crate::support::is_real;

#[elementwise]
fn quotient(a: i32, b: i32) -> i32 {
    a / b
}

/// `real` items on a real device, and `emulated` ones on the emulator, which is slow.
fn size_for(device: &Device, real: usize, emulated: usize) -> usize {
    if is_real(device) { real } else { emulated }
}

#[track_caller]
fn assert_fails<T>(outcome: Result<T>, kind: ErrorKind, words: &str) {
    let Err(error) = outcome else { panic!("no error about {words}") };
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
}
