//! Every template compiles for every GPU as it is scheduled there, and then fits that GPU.

use std::fs;

use tilefuse::__testing::{
    ScheduleOverride, SymmetricOverride, shapes, stencil_schedule, with_group_size, with_matrices,
    with_schedule, with_shape, with_symmetry,
};
use tilefuse::Result;
use tilefuse::prelude::*;

use super::kernels::{
    bodies, decay, line, lookup, mixture, peak, plane, potential, separation, smear, wave,
};
use super::matrix::Cases;
use super::paper::Target;
use crate::matrix::problem::gauss;

const GPU: u32 = u32::MAX;

#[test]
fn every_template_compiles_for_every_gpu_and_fits_it() {
    let (mut each_template, mut variants) = (Cases::default(), Cases::default());
    each_template_in::<f32>(&mut each_template, "f32");
    each_template_in::<f64>(&mut variants, "f64");
    if std::env::var_os("TILEFUSE_TEST_MATRIX").is_some() {
        variants_of_schedules(&mut variants);
        snapshots(&mut variants);
    }
    each_template.check(&variants);
}

/// For calls whose host code waits on what kernels find, and so cannot run on paper.
fn compile(target: &Target, source: Result<String>) -> Result<()> {
    target.compile("kernel", &source?).map(drop)
}

fn matrices<T: Real, const N: usize, const C: usize>(device: &Device) -> Result<()> {
    let targets = device.filled([1000], [T::ONE; N])?;
    let sources = device.filled([1000], ([T::ONE; N], [T::ONE; C]))?;
    with_matrices(gauss::over(&targets, &sources, [T::ONE; N]), 1 << 26).sum().map(drop)
}

fn each_template_in<T: Real>(cases: &mut Cases, float: &str) {
    for shape in 0..3 {
        cases.add(format!("all pairs {shape} in {float}"), move |device, _| {
            let bodies = bodies::<T>(device, 50_000)?;
            let call = || potential::over(&bodies, &bodies).skip_self();
            with_shape(call(), shapes(&call())?[shape]).sum().map(drop)
        });
    }
    cases.add(format!("each pair once in {float}"), |device, _| {
        let bodies = bodies::<T>(device, 50_000)?;
        let forced = SymmetricOverride::Always { targets: 8, slots: 16 };
        with_symmetry(potential::over(&bodies, &bodies).skip_self(), forced).sum().map(drop)
    });
    cases.add(format!("matrices in {float}"), |device, _| {
        matrices::<T, 40, 1>(device)?;
        matrices::<T, 400, 120>(device)
    });
    cases.add(format!("nest in {float}"), |device, _| {
        let axis = device.filled([128], T::ONE)?;
        smear::over(product((&axis, &axis)), product((&axis, &axis))).sum().map(drop)
    });
    cases.add(format!("lists in {float}"), |device, _| {
        let lists = Ragged::from_parts(bodies::<T>(device, 1 << 20)?, [0, 3, 3, 1 << 20])?;
        potential::over(&bodies::<T>(device, 3)?, &lists).sum().map(drop)
    });
    cases.add(format!("cells in {float}"), |device, _| {
        let bodies = bodies::<T>(device, 100_000)?;
        let pairs = potential::over(&bodies, &bodies).skip_self();
        pairs.within(1.0).periodic(Vec3::<f64>::splat(40.0)).sum().map(drop)
    });
    cases.add(format!("tree in {float}"), |device, target| {
        let bodies = bodies::<T>(device, 1 << 20)?;
        let source = potential::over(&bodies, &bodies).skip_self().tree(1e-4).cuda_source()?;
        assert!(source.contains("tree_walk"));
        compile(target, Ok(source))
    });
    cases.add(format!("elementwise in {float}"), |device, _| {
        let items = device.filled([1 << 20], T::ONE)?;
        lookup::over(&items, 3, &items).apply().map(drop)
    });
    for (forced, side) in [
        (ScheduleOverride::Single, 4096),
        (ScheduleOverride::Stream(4), 4095),
        (ScheduleOverride::Resident(2), 100),
    ] {
        cases.add(format!("{forced:?} in {float}"), move |device, target| {
            let mut grid = device.filled([side, side], T::ONE)?;
            let call =
                plane::over(&mut grid, T::ONE).boundary([Boundary::Fixed(1), Boundary::Periodic]);
            let call = with_schedule(call, forced);
            // Resident blocks wait for each other, so they must all run at once.
            let is_denied = forced == ScheduleOverride::Resident(2)
                && !target.gpu.limits.has_cooperative_launch;
            assert_eq!(
                stencil_schedule(&call, 8)?,
                if is_denied { ScheduleOverride::Single } else { forced }
            );
            call.steps(8)
        });
    }
    for rule in [Rule::GaussKronrod, Rule::Romberg] {
        for group_size in [4, 256, GPU] {
            cases.add(format!("{rule:?} by {group_size} in {float}"), move |device, target| {
                let rates = device.filled([1000], T::ONE)?;
                let call =
                    with_group_size(decay::over(T::ZERO, T::ONE, &rates).rule(rule), group_size);
                match group_size {
                    GPU => compile(target, call.cuda_source()),
                    _ => call.integrate(device).map(drop),
                }
            });
        }
    }
    cases.add(format!("scatter_add, scan and sort in {float}"), |device, _| {
        let (cells, mut sums) = (device.filled([1000], 0)?, device.filled([10], (T::ZERO, 0))?);
        zip((&cells, &device.filled([1000], (T::ONE, 1_i16))?)).scatter_add(&mut sums)?;
        device.filled([10_000], T::ONE)?.cumulative_sum()?.argsort().map(drop)
    });
    cases.add(format!("histogram in {float}"), |device, _| {
        let items = device.filled([10_000], [T::ONE; 3])?;
        separation::over(&items, &items).histogram(T::ZERO..T::ONE, 100).map(drop)
    });
}

/// What takes most of a GPU, and the parts of templates that the cases above leave out.
fn variants_of_schedules(cases: &mut Cases) {
    cases.add("wide sources".into(), |device, _| {
        let items = device.filled([10_000], [1.0_f64; 64])?;
        separation::over(&items, &items).argmin().map(drop)
    });
    cases.add("a histogram of wide sources".into(), |device, _| {
        let items = device.filled([10_000], [1.0_f64; 96])?;
        separation::over(&items, &items).histogram(0.0..1.0, 5000).map(drop)
    });
    cases.add("ranks".into(), |device, _| {
        let items = device.filled([10_000], [1.0_f32; 32])?;
        separation::over(&items, &items).smallest::<8>().map(drop)
    });
    for (forced, side) in [
        (ScheduleOverride::Single, 255),
        (ScheduleOverride::Stream(2), 255),
        (ScheduleOverride::Resident(1), 40),
    ] {
        cases.add(format!("{forced:?} of a volume"), move |device, _| {
            let mut grid = device.filled([side; 3], (1.0_f32, 1.0))?;
            let call = wave::over::<f32, 1>(&mut grid).boundary(Boundary::Clamp);
            with_schedule(call, forced).record(8, &[[1, 2, 3]]).map(drop)
        });
        cases.add(format!("{forced:?} of a line"), move |device, _| {
            let mut grid = device.filled([side * side * side], 1.0_f64)?;
            let call = line::over(&mut grid).boundary(Boundary::MirrorAtCell);
            with_schedule(call, forced).until(1e-6, 100).map(drop)
        });
    }
    for side in [100, 2000] {
        cases.add(format!("a mixture of side {side}"), move |device, _| {
            let mut grid = device.filled([side; 2], [1.0_f64; 4])?;
            mixture::over(&mut grid).boundary(Boundary::Periodic).steps(1000)
        });
    }
    for group_size in [32, GPU] {
        cases.add(format!("cubature by {group_size}"), move |device, target| {
            let rates = device.filled([1000], 1.0)?;
            compile(
                target,
                with_group_size(peak::over([0.0; 3], [1.0; 3], &rates), group_size).cuda_source(),
            )
        });
    }
}

/// Those of integrals are excerpts, of sources like the ones above.
fn snapshots(cases: &mut Cases) {
    for folder in ["suite/pairwise/snapshots", "suite/stencil/snapshots"] {
        for file in fs::read_dir(folder).unwrap() {
            let path = file.unwrap().path();
            let text = fs::read_to_string(&path).unwrap();
            let source = text.splitn(3, "---\n").last().unwrap().to_owned();
            cases.add(path.display().to_string(), move |_, target| {
                compile(target, Ok(source.clone()))
            });
        }
    }
}
