//! A few small trees in the emulator, which is slow to build their kernels.

use tilefuse::ErrorKind;
use tilefuse::prelude::*;

use super::clouds::{charges, cube, flat_charges, nested, rounded, segments};
use super::laws::{biot_savart, energy, logarithm, wary};
use super::{Setting, assert_fails};
use crate::support::emulator::{self, Order};
use crate::support::real_devices;

/// None if the real GPU alone was asked for.
fn emulated(order: Order, len: usize) -> Option<Setting> {
    real_devices().contains(&Device::cpu()).then_some(())?;
    Some(Setting { device: emulator::start(order, 0)?, len, is_forced: true, share: 1.0 })
}

#[test]
fn point_charges_in_batches_with_a_factor_of_the_target() {
    let Some(setting) = emulated(Order::Forward, 4200) else { return };
    let items = setting.upload(&charges::<f32>(&cube(setting.len, 1)));
    assert!(setting.check(1e-3, || energy::over(&items, &items).skip_self()).has_source_proxies);
}

#[test]
fn segments_of_which_a_few_are_long() {
    let Some(setting) = emulated(Order::Reverse, 1500) else { return };
    let points = setting.upload(&rounded::<f32>(&cube(3000, 1)));
    let wake = segments(setting.len, |index| if index % 500 == 5 { 3.0 } else { 0.01 });
    let wake = setting.upload(&wake);
    assert!(!setting.check(1e-2, || biot_savart::over(&points, &wake)).has_source_proxies);
}

#[test]
fn nested_clusters_in_the_plane() {
    let Some(setting) = emulated(Order::Reverse, 2000) else { return };
    let items = setting.upload(&flat_charges::<f64>(&nested(setting.len, 1)));
    setting.check(1e-7, || logarithm::over(&items, &items).skip_self());
}

#[test]
fn a_small_field_beside_a_large_one_and_one_that_is_rounding() {
    let Some(setting) = emulated(Order::Forward, 1500) else { return };
    super::fields::check_unlike_fields(&setting);
}

#[test]
fn a_trap() {
    let Some(setting) = emulated(Order::Forward, 1500) else { return };
    let mut points = cube(setting.len, 1);
    points[1234] = points[77];
    let items = setting.upload(&charges::<f32>(&points));
    let outcome = || setting.sum(wary::over(&items, &items).skip_self(), 1e-2);
    assert_fails(outcome(), ErrorKind::Trap, "1234");
}
