//! The cost models choose by each GPU's own ratios.

use tilefuse::__testing::{ScheduleOverride, stencil_schedule};
use tilefuse::prelude::*;
use tilefuse::{Result, explain};

use super::matrix::TARGETS;
use super::paper::without_compiler;
use super::table::GPUS;

#[stencil]
fn heat3(u: Window<f32, 3>) -> f32 {
    let sides = u[[-1, 0, 0]] + u[[1, 0, 0]] + u[[0, -1, 0]] + u[[0, 1, 0]];
    0.25 * u[[0, 0, 0]] + 0.125 * (sides + u[[0, 0, -1]] + u[[0, 0, 1]])
}

#[stencil]
fn box3(u: Window<f32, 3>) -> f32 {
    const WEIGHTS: [f32; 4] = [0.2, 0.06, 0.03, 0.01];
    let mut sum = 0.0;
    for i in -1..=1 {
        for j in -1..=1 {
            for k in -1..=1 {
                sum += WEIGHTS[(i * i + j * j + k * k) as usize] * u[[i, j, k]];
            }
        }
    }
    sum
}

/// The steps that a pass of each takes. A GPU on paper refuses a launch that it has no room for.
fn depths(device: &Device) -> Result<[u32; 2]> {
    macro_rules! depth {
        ($kernel:ident) => {{
            let mut grid = device.filled([768; 3], 0.0)?;
            let call = $kernel::over(&mut grid).boundary(Boundary::Fixed(1));
            let schedule = stencil_schedule(&call, 48)?;
            call.steps(48)?;
            if let ScheduleOverride::Stream(depth) = schedule { depth } else { 1 }
        }};
    }
    Ok([depth!(heat3), depth!(box3)])
}

#[test]
fn light_stencils_in_3d_take_several_steps_a_pass() -> Result<()> {
    let gpus = [
        ("T4", [4, 2]),
        ("A100", [4, 2]),
        ("RTX 4090", [4, 4]),
        ("RTX 5090", [4, 4]),
        ("H100", [4, 2]),
    ];
    for (name, expected) in gpus {
        let gpu = GPUS.into_iter().find(|gpu| gpu.name == name).unwrap();
        let target = TARGETS.iter().find(|target| target.gpu.name == name);
        let device = target.map_or_else(|| without_compiler(gpu), |target| target.device());
        let (found, report) = explain(|| depths(&device));
        assert_eq!(found?, expected, "{name}");
        assert!(report.kernels.iter().all(|kernel| kernel.spill_bytes == 0), "{name}: {report}");
    }
    Ok(())
}
