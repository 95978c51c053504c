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

use crate::support::sweep_len;

/// Every back end, with one order of threads in the emulator.
fn back_ends() -> Vec<Device> {
    let mut devices = crate::support::devices();
    devices.dedup_by_key(|device| device.name().split(' ').next().map(str::to_owned));
    devices
}

/// The sizes of thread group that make a GPU start with each of its tiers.
const TIERS: [u32; 3] = [4, 256, u32::MAX];
