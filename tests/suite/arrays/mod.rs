//! What solvers do between the patterns: arithmetic, writing in place, scatters, scans and sorts.

mod arithmetic;
mod hazards;
mod scatter;
mod sequences;
mod writing;

use tilefuse::prelude::*;

use crate::support::{assert_fails, is_real};

#[elementwise]
fn quotient(a: i32, b: i32) -> i32 {
    a / b
}

/// `real` items on a real device, and `emulated` ones on the emulator, which is slow.
fn size_for(device: &Device, real: usize, emulated: usize) -> usize {
    if is_real(device) { real } else { emulated }
}
