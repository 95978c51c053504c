//! Calls on the tensor cores give what the plain function does.

mod choice;
mod fragile;
mod gradients;
mod hazards;
pub mod problem;
mod reductions;
mod sums;

use tilefuse::__testing::with_matrices;
use tilefuse::{Device, Pairwise, explain};

use crate::support::with_one_emulator;

fn gpus() -> impl Iterator<Item = Device> {
    with_one_emulator().into_iter().filter(|device| *device != Device::cpu())
}

/// On the tensor cores whatever its sizes.
fn forced<T, S, O>(call: Pairwise<T, S, O>) -> Pairwise<T, S, O> {
    with_matrices(call, 1 << 26)
}

/// Which way a call went.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Plain,
    Matrices,
    /// Some targets were spoilt, and the plain skeleton took them again.
    Mended,
    Defeated,
}

fn watched<R>(call: impl FnOnce() -> tilefuse::Result<R>) -> (R, Way) {
    let (result, report) = explain(call);
    let says = |words| report.schedules.iter().any(|schedule| schedule.contains(words));
    let way = match (says("defeats"), says("on the tensor cores"), says("spoilt")) {
        (true, ..) => Way::Defeated,
        (_, true, true) => Way::Mended,
        (_, true, false) => Way::Matrices,
        _ => Way::Plain,
    };
    (result.unwrap(), way)
}
