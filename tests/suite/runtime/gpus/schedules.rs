//! Launches stay within each GPU's limits over many sizes and kernels. Nothing is compiled here.

use tilefuse::__testing::{LaunchConfig, RawModule, ScheduleOverride, stencil_schedule};
use tilefuse::Result;
use tilefuse::prelude::*;

use super::kernels::{
    bodies, decay, line, lookup, mixture, plane, potential, separation, smear, wave,
};
use super::paper::without_compiler;
use super::table::GPUS;

/// Also on the least part of an A100 that can be rented.
fn on_each_gpu(work: impl Fn(&Device) -> Result<()>) {
    let mut part = GPUS.into_iter().find(|gpu| gpu.name == "A100").unwrap();
    (part.name, part.limits.sm_count) = ("a seventh of an A100", 14);
    for gpu in GPUS.into_iter().chain([part]) {
        work(&without_compiler(gpu)).unwrap_or_else(|error| panic!("{}: {error}", gpu.name));
    }
}

#[test]
fn a_gpu_on_paper_refuses_what_the_real_one_would() {
    let device = without_compiler(GPUS.into_iter().find(|gpu| gpu.name == "T4").unwrap());
    let module = RawModule::load(&device, "none", "", &["none"]).unwrap();
    let is_taken = |blocks, threads, shared_bytes, arguments| {
        // SAFETY: nothing runs.
        unsafe {
            module.launch(0, LaunchConfig { blocks, threads, shared_bytes }, &vec![0; arguments])
        }
        .is_ok()
    };
    assert!(is_taken((1 << 31) - 1, 1024, 64 << 10, 512));
    assert!(!is_taken(1 << 31, 1, 0, 1) && !is_taken(1, 1025, 0, 1));
    assert!(!is_taken(1, 1, (64 << 10) + 1, 1) && !is_taken(1, 1, 0, 513));
}

#[test]
fn pairs_fit() {
    fn pairs<T: Real>(device: &Device) -> Result<()> {
        let sizes = [1, 33, 1000, 70_001, 3_000_000];
        for (targets, sources) in sizes.into_iter().flat_map(|n| sizes.map(|m| (n, m))) {
            let (near, far) = (bodies::<T>(device, targets)?, bodies::<T>(device, sources)?);
            potential::over(&near, &far).sum()?;
            potential::over(&near, &far).within(1.0).sum()?;
            let wide = |len| device.filled([len], [T::ONE; 24]);
            separation::over(&wide(targets)?, &wide(sources)?).argmin()?;
        }
        for len in [70, 1000] {
            let axis = device.filled([len], T::ONE)?;
            smear::over(product((&axis, &axis)), product((&axis, &axis))).sum()?;
            let lists = Ragged::from_parts(bodies::<T>(device, len * len)?, [0, 1, len * len])?;
            potential::over(&bodies::<T>(device, 2)?, &lists).sum()?;
        }
        Ok(())
    }
    on_each_gpu(|device| pairs::<f32>(device).and_then(|()| pairs::<f64>(device)));
}

#[test]
fn items_and_integrals_fit() {
    on_each_gpu(|device| {
        for len in [1, 1000, 1 << 20, (1 << 33) + 1] {
            let items = device.filled([len], 1.0_f32)?;
            lookup::over(&items, 0, &items).apply()?;
            lookup::over(&items, 0, &items).sum()?;
        }
        for len in [1000, 100_000, 1 << 24] {
            let rates = device.filled([len], 1.0_f64)?;
            for rule in [Rule::GaussKronrod, Rule::Romberg, Rule::GaussLegendre(8)] {
                decay::over(0.0, 1.0, &rates).rule(rule).integrate(device)?;
            }
        }
        Ok(())
    });
}

#[test]
fn stencils_fit() {
    fn stencils<T: Real>(device: &Device) -> Result<Vec<ScheduleOverride>> {
        let mut chosen = Vec::new();
        macro_rules! step {
            ($shape:expr, $item:expr, $grid:ident => $call:expr) => {{
                let $grid = &mut device.filled($shape, $item)?;
                let call = $call.boundary(Boundary::Clamp);
                chosen.push(stencil_schedule(&call, 200)?);
                call.steps(200)?;
            }};
        }
        for len in [5, 100_000, 1 << 26] {
            step!([len], T::ONE, grid => line::over(grid));
        }
        for shape in [[9, 9], [250, 250], [700, 701], [3, 200_000], [8191, 8191]] {
            step!(shape, T::ONE, grid => plane::over(grid, T::ONE));
            step!(shape, [T::ONE; 6], grid => mixture::over(grid));
        }
        for shape in [[20; 3], [50; 3], [511; 3], [1700; 3]] {
            step!(shape, (T::ONE, T::ONE), grid => wave::over::<T, 1>(grid));
            step!(shape, (T::ONE, T::ONE), grid => wave::over::<T, 4>(grid));
        }
        Ok(chosen)
    }
    on_each_gpu(|device| {
        let chosen = [stencils::<f32>(device)?, stencils::<f64>(device)?].concat();
        assert!(
            chosen.iter().any(|forced| matches!(forced, ScheduleOverride::Stream(_))),
            "{chosen:?}"
        );
        assert!(
            chosen.iter().any(|forced| matches!(forced, ScheduleOverride::Resident(_))),
            "{chosen:?}"
        );
        Ok(())
    });
}
