//! Random kernels on each device, against what rustc makes of the same source.
//!
//! `TILEFUSE_SEEDS=17..18 cargo test -p tilefuse-test-random` builds and runs one kernel alone.

#[cfg_attr(clippy, allow(dead_code, reason = "clippy gets only a few kernels"))]
mod common;
mod compare;
mod floats;
mod inputs;
mod slopes;
#[allow(dead_code, reason = "it serves the main suite too")]
#[path = "../suite/support/mod.rs"]
mod support;

#[allow(warnings, unconditional_panic, arithmetic_overflow, clippy::all, reason = "it is random")]
mod kernels {
    use std::cmp::Ordering;

    use tilefuse::prelude::*;

    use crate::common::*;
    use crate::compare::{Group, Member};

    include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
}

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use compare::Tally;
use kernels::GROUPS;
use support::emulator::{self, Order};
use tilefuse::Device;

/// Uses every core.
fn for_each<Item: Sync, T: Send>(items: &[Item], visit: impl Fn(&Item) -> T + Sync) -> Vec<T> {
    let next = AtomicUsize::new(0);
    let work = || -> Vec<T> {
        let items = std::iter::from_fn(|| items.get(next.fetch_add(1, Ordering::Relaxed)));
        items.map(&visit).collect()
    };
    thread::scope(|scope| {
        let count = thread::available_parallelism().map_or(1, usize::from);
        let workers: Vec<_> = (0..count).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    })
}

/// Compares every group. Each gets a device of its own, so that a fault in one spares the rest.
fn compare_on(device: impl Fn() -> Option<Device> + Sync) {
    compare::watch_panics();
    let Some(name) = device().map(|device| device.name().to_owned()) else { return };
    let tallies = for_each(GROUPS, |group| group.compare(&device().expect("it started before")));
    let total = |count: fn(&Tally) -> usize| tallies.iter().map(count).sum::<usize>();
    let (kernels, values, traps) = (total(|t| t.kernels), total(|t| t.values), total(|t| t.traps));
    println!("{name}: {kernels} kernels, {values} values, {traps} traps");
    let failures: Vec<_> = tallies.into_iter().flat_map(|tally| tally.failures).collect();
    assert!(failures.is_empty(), "{} failures:\n{}", failures.len(), failures.join("\n"));
    assert!(values + traps > 0, "there are no kernels");
}

#[test]
fn the_cpu_agrees_with_rustc() {
    compare_on(|| Some(Device::cpu()));
}

#[test]
fn the_emulator_agrees_with_rustc() {
    compare_on(|| emulator::start(Order::Forward, 0));
}

#[test]
fn a_real_gpu_agrees_with_rustc() {
    let gpu = support::real_gpu();
    compare_on(|| gpu.clone());
}

#[test]
fn gradients_agree_with_finite_differences() {
    compare::watch_panics();
    for device in support::cpu_and_gpu() {
        let tallies = for_each(GROUPS, |group| {
            group.members.iter().map(|member| slopes::compare(member, &device)).collect::<Vec<_>>()
        });
        slopes::judge(&device, tallies.into_iter().flatten());
    }
}

/// Compares one formula in so many.
fn compare_formulas(device: &Device, stride: usize, patterns: &[floats::Pattern], calls: u32) {
    let singles: Vec<_> = floats::SINGLES.iter().step_by(stride).collect();
    let doubles: Vec<_> = floats::DOUBLES.iter().step_by(stride).collect();
    let mut tallies = for_each(&singles, |law| law.compare(device, patterns, calls));
    tallies.extend(for_each(&doubles, |law| law.compare(device, patterns, calls)));
    floats::conclude(device.name(), tallies, patterns.len(), calls);
}

#[test]
fn the_default_mode_loses_no_range_accuracy_or_decision() {
    for device in support::cpu_and_gpu() {
        compare_formulas(&device, 1, floats::PATTERNS, 48);
    }
}

#[test]
fn nor_does_it_in_the_emulator() {
    if let Some(device) = emulator::start(Order::Forward, 0) {
        compare_formulas(&device, 8, &[floats::Pattern::LongSum], 8);
    }
}
