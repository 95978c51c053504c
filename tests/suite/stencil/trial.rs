//! Runs a stencil on every device and schedule, and compares it with the plain loop.

use std::env;
use std::fmt::Debug;

use tilefuse::__testing::ScheduleOverride;
use tilefuse::prelude::*;

use super::reference::{self, Walls, Window, cells};
use crate::support;

/// What the CPU and a real GPU always try. `None` leaves the choice to the library.
const SCHEDULES: [Option<ScheduleOverride>; 6] = [
    None,
    Some(ScheduleOverride::Single),
    Some(ScheduleOverride::Stream(2)),
    Some(ScheduleOverride::Stream(3)),
    Some(ScheduleOverride::Resident(1)),
    Some(ScheduleOverride::Resident(3)),
];

/// Defines each function twice: as a stencil, and in a module `plain` over the reference's window.
macro_rules! stencils {
    ($($(#[$doc:meta])* fn $name:ident $parameters:tt -> $output:tt $body:tt)*) => {
        $($(#[$doc])* #[stencil] pub fn $name $parameters -> $output $body)*

        pub mod plain {
            #[allow(unused_imports, reason = "not every stencil has helpers")]
            use super::*;
            use $crate::stencil::reference::Window;

            $(pub fn $name $parameters -> $output $body)*
        }
    };
}
pub(crate) use stencils;

/// Gives a builder the schedule of an `Option<ScheduleOverride>`.
macro_rules! wishing {
    ($forced:expr, $builder:expr) => {
        match ($forced, $builder) {
            (Some(forced), builder) => tilefuse::__testing::with_schedule(builder, forced),
            (None, builder) => builder,
        }
    };
}
pub(crate) use wishing;

/// Takes the steps of a [`Run`] with a builder, and gives the schedule that a GPU uses for them.
macro_rules! take {
    ($run:expr, $builder:expr) => {{
        let builder = $builder.boundary($run.walls).starting_at($run.first_step);
        let builder = $crate::stencil::trial::wishing!($run.forced, builder);
        let schedule = tilefuse::__testing::stencil_schedule(&builder, $run.steps).unwrap();
        builder.steps($run.steps).unwrap();
        schedule
    }};
}
pub(crate) use take;

/// The suite's devices, or with `TILEFUSE_TEST_ON=emulator`, say, those with that in their name.
pub fn devices() -> Vec<Device> {
    let part = env::var("TILEFUSE_TEST_ON").unwrap_or_default().to_lowercase();
    let mut devices = support::devices();
    devices.retain(|device| device.name().to_lowercase().contains(&part));
    assert!(!devices.is_empty(), "no device has `{part}` in its name");
    devices
}

/// Each device with each schedule to try on it. An emulator, where each kernel takes a second or two
/// to build, gets only those that are `emulated`.
pub fn schedules(emulated: &[ScheduleOverride]) -> Vec<(Device, Option<ScheduleOverride>)> {
    let mut all = Vec::new();
    for device in devices() {
        let mut schedules = if support::is_real(&device) { SCHEDULES.to_vec() } else { Vec::new() };
        for &forced in emulated {
            if !schedules.contains(&Some(forced)) {
                schedules.push(Some(forced));
            }
        }
        all.extend(schedules.into_iter().map(|forced| (device.clone(), forced)));
    }
    all
}

/// Well-mixed bits for a cell.
pub fn noise<const D: usize>(cell: [usize; D]) -> u32 {
    cell.iter().fold(0x9e37_79b9, |state: u32, &at| {
        let state = (state ^ at as u32).wrapping_mul(0x85eb_ca6b);
        (state ^ state >> 15).wrapping_mul(0xc2b2_ae35).rotate_left(13)
    })
}

/// Fails with the first cell that differs.
#[track_caller]
pub fn assert_same<T: PartialEq + Debug, const D: usize>(
    shape: [usize; D],
    found: &[T],
    expected: &[T],
    context: impl Debug,
) {
    assert_eq!(found.len(), expected.len(), "{context:?}");
    if found != expected {
        let mut wrong = cells(shape).zip(found.iter().zip(expected)).filter(|(_, (a, b))| a != b);
        let (cell, (found, expected)) = wrong.next().unwrap();
        let more = wrong.count();
        panic!(
            "{cell:?} of {shape:?} is {found:?}, not {expected:?}, and {more} more: {context:?}"
        );
    }
}

/// One stencil with one set of walls, on several grids.
pub struct Trial<'a, T, const D: usize> {
    pub walls: Walls<T, D>,
    /// Each shape, with the steps to take on it.
    pub grids: &'a [([usize; D], usize)],
    /// The schedules that the emulators run too. Every GPU must grant each on some grid.
    pub emulated: &'a [ScheduleOverride],
}

/// One call of a trial, for [`take`].
#[derive(Clone, Copy, Debug)]
pub struct Run<T, const D: usize> {
    pub walls: Walls<T, D>,
    pub first_step: usize,
    pub steps: usize,
    pub forced: Option<ScheduleOverride>,
}

impl<T: Element + Copy + PartialEq + Debug, const D: usize> Trial<'_, T, D> {
    /// `start` makes a cell of noise, `rule` is the plain function, and `call` is a [`take`].
    pub fn check(
        &self,
        start: impl Fn(u32) -> T,
        rule: impl Fn(Window<T, D>) -> T,
        call: impl Fn(&mut Array<T>, Run<T, D>) -> ScheduleOverride,
    ) {
        let (walls, schedules) = (self.walls, schedules(self.emulated));
        let mut granted = vec![false; schedules.len()];
        for (number, &(shape, steps)) in self.grids.iter().enumerate() {
            let first_step = 5 * number;
            let items: Vec<_> = cells(shape).map(|cell| start(noise(cell))).collect();
            let expected = (first_step..first_step + steps).fold(items.clone(), |items, step| {
                reference::step(shape, walls, items, step, &rule)
            });
            for ((device, forced), granted) in schedules.iter().zip(&mut granted) {
                // The two emulators take turns at the large grids, which are most of their time.
                let is_others = device.name().ends_with("reverse") == (number % 2 == 0);
                if !support::is_real(device) && items.len() > 50_000 && is_others {
                    continue;
                }
                let mut grid = device.upload(&items).unwrap().reshape(shape).unwrap();
                let run = Run { walls, first_step, steps, forced: *forced };
                let schedule = call(&mut grid, run);
                *granted |= Some(schedule) == *forced;
                assert_same(shape, &grid.to_vec().unwrap(), &expected, (device, schedule, run));
            }
        }
        for ((device, forced), granted) in schedules.iter().zip(granted) {
            let is_due = forced.is_some_and(|forced| self.emulated.contains(&forced));
            assert!(
                granted || !is_due || *device == Device::cpu(),
                "{device:?} never ran {forced:?}"
            );
        }
    }
}
