//! Integrals on every back end.

mod arguments;
mod battery;
mod components;
mod cpu;
mod cubature;
mod errors;
mod fixed;
mod genz;
mod jumps;
mod kronrod;
mod levels;
mod mapping;
mod normal;
mod peaks;
mod quasi_monte_carlo;
mod ridges;
mod romberg;
mod tails;
mod tanh_sinh;

use tilefuse::Device;

/// Every back end, with one order of threads in the emulator.
fn back_ends() -> Vec<Device> {
    let mut devices = crate::support::devices();
    devices.dedup_by_key(|device| device.name().split(' ').next().map(str::to_owned));
    devices
}

/// The sizes of thread group that make a GPU start with each of its tiers.
const TIERS: [u32; 3] = [4, 256, u32::MAX];

/// The size of a sweep: a `full` one with `TILEFUSE_TEST_SWEEPS=1`, and otherwise a `quick` one.
fn sweep_len(quick: usize, full: usize) -> usize {
    if std::env::var_os("TILEFUSE_TEST_SWEEPS").is_some_and(|value| value == "1") {
        full
    } else {
        quick
    }
}
