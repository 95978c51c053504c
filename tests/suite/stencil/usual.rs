//! Steps that the CPU takes where the arrays lie, and cells that take another update than most.

use tilefuse::ErrorKind;
use tilefuse::prelude::*;

#[stencil]
fn lopsided(u: Window<f32, 2>, gain: f32) -> f32 {
    0.3 * u[[0, 0]] + gain * u[[-2, 1]] - 0.2 * u[[1, -1]] + 0.1 * u[[0, 2]]
}

#[stencil]
fn driven(u: Window<f32, 2>, gain: f32, at: [usize; 2], wavelet: &[f32]) -> f32 {
    let damping = if u.cell()[1] < 3 { 0.5 } else { 1.0 };
    damping * lopsided(u, gain) + if u.cell() == at { wavelet[u.step()] } else { 0.0 }
}

/// The same with its tests on data, so that no cell is usual.
#[stencil]
fn told(u: Window<f32, 2>, gain: f32, damping: f32, is_source: bool, wavelet: &[f32]) -> f32 {
    damping * lopsided(u, gain) + if is_source { wavelet[u.step()] } else { 0.0 }
}

fn grid(shape: [usize; 2], seed: u64) -> Array<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    Device::cpu().from_fn(shape, |_| random.f32()).unwrap()
}

const WALLS: [Boundary<f32>; 5] = [
    Boundary::Periodic,
    Boundary::Clamp,
    Boundary::MirrorAtCell,
    Boundary::Value(2.0),
    Boundary::Fixed(3),
];

#[test]
fn single_steps_have_the_bits_of_recorded_ones() {
    for shape in [[9, 7], [700, 901], [11, 70_001], [70_001, 11]] {
        for wall in WALLS {
            let (mut alone, mut recorded, gain) = (grid(shape, 1), grid(shape, 1), grid(shape, 2));
            let applied = lopsided::over(&alone, &gain).boundary(wall).exact().apply().unwrap();
            lopsided::over(&mut alone, &gain).boundary(wall).exact().steps(1).unwrap();
            lopsided::over(&mut recorded, &gain)
                .boundary(wall)
                .exact()
                .record(1, &[[0, 0]])
                .unwrap();
            let expected = recorded.to_vec().unwrap();
            assert!(
                alone.to_vec().unwrap() == expected && applied.to_vec().unwrap() == expected,
                "{shape:?}, {wall:?}"
            );
        }
    }
}

#[test]
fn a_source_and_a_damped_strip_are_met_in_every_tile() {
    let (device, wavelet) = (Device::cpu(), grid([1, 13], 3));
    for (shape, at) in
        [([64, 90], [4, 50]), ([500, 601], [0, 600]), ([500, 601], [250, 4]), ([9, 7], [4, 3])]
    {
        let damping = device.from_fn(shape, |[_, j]| if j < 3 { 0.5 } else { 1.0 }).unwrap();
        let is_source = device.from_fn(shape, |cell| cell == at).unwrap();
        for (wall, steps) in WALLS.into_iter().flat_map(|wall| [(wall, 1), (wall, 13)]) {
            let (mut found, mut expected) = (grid(shape, 1), grid(shape, 1));
            driven::over(&mut found, 0.4, at, &wavelet)
                .boundary(wall)
                .exact()
                .steps(steps)
                .unwrap();
            told::over(&mut expected, 0.4, &damping, &is_source, &wavelet)
                .boundary(wall)
                .exact()
                .steps(steps)
                .unwrap();
            assert!(
                found.to_vec().unwrap() == expected.to_vec().unwrap(),
                "{shape:?}, {wall:?}, {steps}"
            );
        }
    }
}

#[test]
fn a_trap_in_an_unusual_cell_names_it() {
    let (mut u, wavelet) = (grid([200, 200], 1), grid([1, 5], 3));
    let error = driven::over(&mut u, 0.4, [150, 7], &wavelet)
        .boundary(Boundary::Periodic)
        .steps(9)
        .unwrap_err();
    let message = error.to_string();
    assert!(
        error.kind() == ErrorKind::Trap
            && message.contains("[150, 7]")
            && message.contains("step 5"),
        "{error}"
    );
}
