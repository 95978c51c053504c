//! The devices that tests run on, and what happens when a tool is missing.

pub mod emulator;
pub mod host_compiler;

use std::collections::BTreeSet;
use std::env;
use std::io::{self, Write};
use std::sync::Mutex;

use tilefuse::__testing::{self, Compiled};
use tilefuse::{Device, ErrorKind, Result};

use emulator::Order;

/// The CPU, a fresh emulated GPU for each order of threads, and the real GPU if there is one.
///
/// With `TILEFUSE_DEVICE=cuda` it is the real GPU alone, which must then be there.
pub fn devices() -> Vec<Device> {
    if env::var("TILEFUSE_DEVICE").is_ok_and(|choice| choice.to_lowercase().contains("cuda")) {
        return vec![Device::best().expect("TILEFUSE_DEVICE asks for a GPU")];
    }
    [Device::cpu()].into_iter().chain(emulators()).chain(real_gpu()).collect()
}

/// [`devices`], for a test that is about arithmetic and not about the order of threads.
pub fn with_one_emulator() -> Vec<Device> {
    devices().into_iter().filter(|device| !device.name().ends_with("reverse")).collect()
}

/// The CPU, and the real GPU if there is one, even where `TILEFUSE_DEVICE` asks for the GPU alone.
pub fn cpu_and_gpu() -> Vec<Device> {
    [Device::cpu()].into_iter().chain(real_gpu()).collect()
}

/// `None` on a machine that has none, or after a [`skip`] if it does not open.
pub fn real_gpu() -> Option<Device> {
    let best = Device::best().inspect_err(|error| skip(&format!("the real GPU: {error}")));
    best.ok().filter(|device| *device != Device::cpu())
}

/// Whether `device` is not emulated.
pub fn is_real(device: &Device) -> bool {
    *device == Device::cpu() || Device::best().is_ok_and(|best| best == *device)
}

/// Those of [`devices`] that are not emulated.
pub fn real_devices() -> Vec<Device> {
    devices().into_iter().filter(is_real).collect()
}

/// Those of [`devices`] that run CUDA source.
pub fn gpus() -> Vec<Device> {
    devices().into_iter().filter(|device| *device != Device::cpu()).collect()
}

/// A fresh emulated GPU for each order of threads, or none after a [`skip`].
pub fn emulators() -> Vec<Device> {
    [Order::Forward, Order::Reverse]
        .into_iter()
        .map_while(|order| emulator::start(order, 0))
        .collect()
}

/// What NVRTC makes of `source`, or `None` after a [`skip`]. It must compile.
pub fn compile_or_skip(name: &str, source: &str, architecture: u32) -> Option<Compiled> {
    match __testing::compile(name, source, architecture) {
        Ok(compiled) => Some(compiled),
        Err(error) if error.kind() == ErrorKind::Unavailable => {
            skip("compiling CUDA: no NVRTC");
            None
        }
        Err(error) => panic!("{error}"),
    }
}

/// The `outcome` must be an error of this `kind`, whose message has these `words`.
#[track_caller]
pub fn assert_fails<T>(outcome: Result<T>, kind: ErrorKind, words: &str) {
    let Err(error) = outcome else { panic!("no error about {words}") };
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
}

/// Says that tests leave `what` out, once for all of them, or fails the test under `TILEFUSE_NO_SKIP=1`.
pub fn skip(what: &str) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let forbidden = env::var("TILEFUSE_NO_SKIP").is_ok_and(|value| !matches!(&*value, "" | "0"));
    assert!(!forbidden, "TILEFUSE_NO_SKIP is set, but this test would skip {what}");
    if SAID.lock().unwrap().insert(what.to_owned()) {
        let line = format!("Tests SKIPPED {what}. `.ci/run` installs the tools and runs them.\n");
        // The harness captures `eprintln!`, but not the stream itself.
        io::stderr().write_all(line.as_bytes()).unwrap();
    }
}

/// The size of a sweep: a `full` one with `TILEFUSE_TEST_SWEEPS=1`, and otherwise a `quick` one.
pub fn sweep_len(quick: usize, full: usize) -> usize {
    if env::var_os("TILEFUSE_TEST_SWEEPS").is_some_and(|value| value == "1") { full } else { quick }
}
