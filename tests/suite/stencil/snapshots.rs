//! The generated CUDA of each schedule, as users will read it. NVRTC must compile each without a spill.

use tilefuse::__testing::{ScheduleOverride, stencil_schedule, with_schedule};
use tilefuse::prelude::*;

use crate::support::compile_or_skip;

#[stencil]
fn heat(u: Window<f32, 2>, rate: f32) -> f32 {
    let sides = u[[-1, 0]] + u[[1, 0]] + u[[0, -1]] + u[[0, 1]];
    u[[0, 0]] + rate * (sides - 4.0 * u[[0, 0]])
}

fn check(name: &str, forced: ScheduleOverride) {
    let mut grid = Device::cpu().filled([512, 512], 0.0).unwrap();
    let call = heat::over(&mut grid, 0.2).boundary([Boundary::Fixed(1), Boundary::Periodic]);
    let call = with_schedule(call, forced);
    assert_eq!(stencil_schedule(&call, 1000).unwrap(), forced);
    check_source(name, &call.cuda_source().unwrap());
}

fn check_source(name: &str, source: &str) {
    insta::assert_snapshot!(name, source);
    for entry in compile_or_skip(name, source, 90).into_iter().flat_map(|compiled| compiled.entries)
    {
        assert_eq!(entry.spill_bytes, 0, "{entry:?}");
    }
}

#[test]
fn one_step_a_pass() {
    check("direct", ScheduleOverride::Single);
}

#[test]
fn resident() {
    check("resident", ScheduleOverride::Resident(2));
}

#[test]
fn streaming() {
    check("stream", ScheduleOverride::Stream(12));
}

#[stencil]
fn wave(w: Window<(f32, f32), 3>, speed: f32) -> (f32, f32) {
    let (now, before) = w[[0; 3]];
    let sides = w[[-1, 0, 0]].0
        + w[[1, 0, 0]].0
        + w[[0, -1, 0]].0
        + w[[0, 1, 0]].0
        + w[[0, 0, -1]].0
        + w[[0, 0, 1]].0;
    (2.0 * now - before + speed * (sides - 6.0 * now), now)
}

#[test]
fn a_chain_with_a_renamed_column() {
    let mut grid = Device::cpu().filled([64; 3], (0.0, 0.0)).unwrap();
    let call = wave::over(&mut grid, 0.1).boundary(Boundary::Fixed(1));
    check_source(
        "chained",
        &with_schedule(call, ScheduleOverride::Chained(1)).cuda_source().unwrap(),
    );
}
