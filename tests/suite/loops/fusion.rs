//! Calls that `repeat` fuses keep their bits, and `explain` says what was fused.

use tilefuse::__testing::{ScheduleOverride, with_schedule};
use tilefuse::prelude::*;
use tilefuse::{Result, Stencil, explain};

use crate::support::{is_real, with_one_emulator};

const SHAPE: [usize; 2] = [5, 6];

type State = [Array<f32>; 2];

/// It is heavy, so it is approximated by itself, and ends in a product that a sum could take in.
#[elementwise]
fn heavy(x: f32, y: f32) -> f32 {
    let mut z = x * y + 0.3;
    for k in 0..12 {
        z = (z * 0.7 + x).sin() / (2.0 + k as f32 + y * y);
    }
    z * x
}

#[elementwise]
fn light(x: f32, y: f32) -> f32 {
    0.9 * x + y * 0.3
}

#[elementwise]
fn looked_up(x: f32, table: &[f32]) -> f32 {
    table[(x.abs() * 3.0) as usize % table.len()]
}

#[elementwise]
fn spread(x: f32) -> ([f32; 3], u8) {
    ([x, x * x, 1.0 - x], (x.abs() * 50.0) as u8)
}

#[elementwise]
fn chosen((all, which): ([f32; 3], u8)) -> f32 {
    all[which as usize % 3]
}

#[stencil]
fn smoothed(u: Window<f32, 2>, source: f32) -> f32 {
    0.3 * (u[[-1, 0]] + u[[0, 2]] + u[[1, -1]]) + 0.1 * source * source
}

#[pairwise]
fn pull(x: f32, y: f32) -> f32 {
    0.01 * (x - y).sin()
}

/// Checks five steps against the plain loop, and gives what was explained of the loop.
fn explained(device: &Device, body: impl Fn(&mut State) -> Result<()>) -> Result<String> {
    let start = || {
        [1.0, 2.0]
            .map(|rate| device.from_fn(SHAPE, |[i, j]| (rate * (7 * i + j) as f32).cos()).unwrap())
    };
    let (mut looped, mut plain) = (start(), start());
    let (outcome, report) = explain(|| repeat(&mut looped, |state, _| body(state)).steps(5));
    outcome?;
    (0..5).try_for_each(|_| body(&mut plain))?;
    let lines = report.schedules.iter().filter(|line| line.starts_with("`repeat`"));
    let lines = lines.cloned().collect::<Vec<_>>().join("\n");
    for (found, expected) in looped.iter().zip(&plain) {
        let bits = |array: &Array<f32>| {
            array.to_vec().map(|all| Vec::from_iter(all.iter().map(|x| x.to_bits())))
        };
        assert_eq!(bits(found)?, bits(expected)?, "on {device:?}:\n{lines}");
    }
    Ok(lines)
}

#[track_caller]
fn check(expected: &str, body: impl Fn(&mut State) -> Result<()>) {
    for device in with_one_emulator() {
        let lines = explained(&device, &body).unwrap();
        assert!(lines.contains(expected), "on {device:?}:\n{lines}");
    }
}

#[test]
fn elementwise_kernels_fuse_with_each_other() {
    check("`heavy` is fused into the call that", |[a, b]| {
        let first = heavy::over(&*a, &*b).apply()?;
        let second = (&first + &*b).to_array()?;
        *a = light::over(&second, &second).apply()?;
        Ok(())
    });
    check("`spread` is fused into the call that", |[a, b]| {
        *b = chosen::over(&spread::over(&*a).apply()?).apply()?;
        light::over(a, &*b).update()
    });
}

#[test]
fn an_update_can_read_its_own_array_through_a_fused_call() {
    check("`light` is fused", |[a, b]| {
        let reversed = light::over(&*a, &*b).apply()?;
        let order = (29_usize - index::over(indices(SHAPE).on(a.device()))).to_array()?;
        heavy::over(a, reversed.gather(&order)).update()
    });
}

#[elementwise]
fn index([i, j]: [usize; 2]) -> usize {
    i * SHAPE[1] + j
}

#[test]
fn elementwise_kernels_fuse_into_stencils_and_reductions() {
    for walls in [Boundary::Periodic, Boundary::Clamp, Boundary::OddAtFace] {
        check("`light` is fused into the call that", |[a, b]| {
            let mixed = light::over(&*a, &*b).apply()?;
            *a = smoothed::over(&mixed, &mixed).boundary(walls).apply()?;
            light::over(b, &a.max()?).update()
        });
    }
    check("`heavy` is fused into the call that", |[a, b]| {
        let source = heavy::over(&*b, 0.4).apply()?;
        let next = smoothed::over(&*a, &source).boundary(Boundary::Value(0.5)).apply()?;
        light::over(b, &a.max()?).update().map(|()| *a = next)
    });
    check("`heavy`, `smoothed`: joined, as one stencil", |[a, b]| {
        let source = heavy::over(&*b, 0.4).apply()?;
        smoothed::over(a, &source).boundary(Boundary::Value(0.5)).steps(1)
    });
    check("`heavy` is fused into the call that", |[a, b]| {
        let greatest = heavy::over(&*a, &*b).apply()?.max()?;
        light::over(a, &greatest).update()
    });
}

#[test]
fn one_number_is_worked_out_by_each_call_that_reads_it() {
    check("`div` is fused into the 2 calls", |[a, b]| {
        let ratio = (&a.max()? / &b.min()?).to_array()?;
        light::over(a, &ratio).update()?;
        smoothed::over(b, &ratio).boundary(Boundary::Clamp).steps(3)
    });
}

#[test]
fn a_small_stencil_fuses_into_its_reader() {
    check("`smoothed` is fused into the call that", |[a, b]| {
        let slope = smoothed::over(&*a, &*b).boundary(Boundary::Value(2.0)).apply()?;
        light::over(a, &slope.max()?).update()
    });
    check("`smoothed`, `light`: joined, as one stencil", |[a, b]| {
        let slope = smoothed::over(&*a, &*b).boundary(Boundary::Value(2.0)).apply()?;
        light::over(a, &slope).update()
    });
}

#[test]
fn a_result_is_stored_where_fusion_could_change_it() {
    check("`light` is stored, since an array that it reads is changed", |[a, b]| {
        let before = light::over(&*a, &*b).apply()?;
        heavy::over(&mut *b, &*a).update()?;
        heavy::over(a, &before).update()
    });
    check("`light` is stored, since an array that it reads is changed", |[a, b]| {
        let source = light::over(&*a, &*b).apply()?;
        smoothed::over(a, &source).boundary(Boundary::Clamp).steps(2)
    });
    check("`light` is stored, since it is changed afterwards", |[a, b]| {
        let mut own = light::over(&*a, &*b).apply()?;
        heavy::over(&mut own, &*b).update()?;
        heavy::over(a, &own).update()
    });
    check("`light` is stored, since it is read as a slice", |[a, b]| {
        looked_up::over(a, &light::over(&*b, 1.0).apply()?).update()
    });
    check("`looked_up` is stored, since it can trap", |[a, b]| {
        light::over(a, &looked_up::over(&*b, &*b).apply()?).update()
    });
    check("`light` is stored, since a call that takes no fused", |[a, b]| {
        *a = pull::over(&*a, &light::over(&*a, &*b).apply()?).sum()?;
        Ok(())
    });
}

#[test]
fn a_heavy_result_that_is_read_many_times_is_stored() -> Result<()> {
    let cpu = Device::cpu();
    let mut u = cpu.filled([300, 300], 0.5)?;
    let body = |u: &mut Array<f32>, _: &_| {
        let flux = heavy::over(&*u, 0.1).apply()?;
        smoothed::over(&flux, 0.0).boundary(Boundary::Clamp).apply().map(|next| *u = next)
    };
    let (outcome, report) = explain(|| repeat(&mut u, body).steps(3));
    assert!(report.to_string().contains("`heavy` is stored, since to work it out"), "{report}");
    outcome
}

#[test]
fn a_fused_chain_is_one_launch_a_step() -> Result<()> {
    for device in with_one_emulator().into_iter().filter(Device::is_gpu) {
        let launches = |steps| -> Result<u64> {
            let mut x = device.filled([100], 0.5)?;
            let body = |x: &mut Array<f32>, _: &_| {
                let first = light::over(&*x, 1.0).apply()?;
                let second = light::over(&first, &*x).apply()?;
                light::over(x, &second).update()
            };
            let (outcome, report) = explain(|| repeat(&mut x, body).steps(steps));
            outcome.map(|()| report.kernels.iter().map(|kernel| kernel.launches).sum())
        };
        assert_eq!(launches(13)? - launches(3)?, 10);
    }
    Ok(())
}

/// For a third of the seeds, stencils share a pass though their grid is small.
fn chained<I, O>(call: Stencil<I, O>, seed: u64) -> Stencil<I, O> {
    if seed % 6 < 4 { call } else { with_schedule(call, ScheduleOverride::Chained(2)) }
}

#[test]
fn random_graphs_of_calls_keep_their_bits() -> Result<()> {
    let walls =
        [Boundary::Periodic, Boundary::MirrorAtCell, Boundary::Value(0.25), Boundary::OddAtFace];
    for device in with_one_emulator() {
        let fused_by = |seed| {
            let body = |state: &mut State| {
                let (mut random, mut own) = (fastrand::Rng::with_seed(seed), Vec::new());
                for line in 0..8 {
                    let [x, y] = [(); 2].map(|()| {
                        let all: Vec<&Array<f32>> = state.iter().chain(&own).collect();
                        all[all.len() - 1 - random.usize(..all.len()).min(random.usize(..4))]
                    });
                    let wall = walls[random.usize(..walls.len())];
                    let new = match random.usize(..8) {
                        0 => heavy::over(x, y).apply()?,
                        1 => (x * y).to_array()?,
                        2 => light::over(x, &(&y.max()? * 0.5).to_array()?).apply()?,
                        3 => chained(smoothed::over(x, y).boundary(wall), seed).apply()?,
                        4 => light::over(x, y.slice((2..3, ..)).broadcast(SHAPE)).apply()?,
                        5 => light::over(smoothed::over(x, 0.5).boundary(wall), y).apply()?,
                        6 => (x - y).to_array()?.reshape([30])?.reshape(SHAPE)?,
                        _ => light::over(x, y).apply()?,
                    };
                    let target = &mut state[random.usize(..2)];
                    match random.usize(..if line == 7 { 3 } else { 12 }) {
                        0 => light::over(target, &new).update()?,
                        1 => chained(smoothed::over(target, &new).boundary(wall), seed)
                            .steps(1 + line % 2)?,
                        2 => *target = new,
                        _ => own.push(new),
                    }
                }
                Ok(())
            };
            explained(&device, body).map(|lines| lines.matches("is fused").count())
        };
        // Each seed has kernels of its own, which a GPU compiles side by side.
        let seeds = Vec::from_iter(0..if is_real(&device) { 150 } else { 6 });
        let fused = std::thread::scope(|scope| {
            let each = seeds.chunks(10).map(|own| {
                scope.spawn(|| own.iter().copied().map(fused_by).sum::<Result<usize>>())
            });
            Vec::from_iter(each)
                .into_iter()
                .map(|thread| thread.join().unwrap())
                .sum::<Result<usize>>()
        })?;
        assert!(fused >= 4, "{fused} on {device:?}");
    }
    Ok(())
}
