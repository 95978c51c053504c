//! Failures are clean, and names stay names, in every pattern and schedule.

mod cancelling;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod endurance;
mod hazards;
mod kernels;
mod limits;
mod memory;
mod names;
mod patterns;
mod reports;
mod sharing;
#[cfg(target_os = "linux")]
mod threads;
mod traps;

use tilefuse::Device;

use crate::support::devices;

/// Those of [`devices`], with one emulator: the order of threads is not what is tested here.
fn each_kind_of_device() -> Vec<Device> {
    devices().into_iter().filter(|device| !device.name().ends_with("reverse")).collect()
}

/// Results of two devices, which round differently.
#[track_caller]
fn assert_close(found: &[f32], expected: &[f32], what: &str) {
    let size = expected.iter().fold(0.0_f32, |size, number| size.max(number.abs()));
    assert!(size > 0.0 && found.len() == expected.len(), "{what}");
    for (found, expected) in found.iter().zip(expected) {
        assert!((found - expected).abs() <= 1e-2 * size, "{what}: {found}, not {expected}");
    }
}
