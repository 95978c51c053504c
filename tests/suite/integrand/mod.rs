//! Integrals on every back end.

mod arguments;
mod battery;
mod cpu;
mod cubature;
mod errors;
mod genz;
mod kronrod;
mod mapping;
mod quasi_monte_carlo;

use tilefuse::Device;

/// Every back end, with one order of threads in the emulator.
fn back_ends() -> Vec<Device> {
    let mut devices = crate::support::devices();
    devices.dedup_by_key(|device| device.name().split(' ').next().map(str::to_owned));
    devices
}
