//! The benchmark: each workload as a user would write it, beside hand-written CUDA.
//!
//!     cargo run --release --example bench -- gravity vortex
//!
//! `docs/performance.md` has the method and the figures.

mod axpy;
mod baselines;
mod copies;
mod cousins;
mod cpu;
mod cutoff;
mod features;
mod first_call;
mod gradient;
mod growth;
mod integrals;
mod laws;
mod loops;
mod matrix;
mod measure;
mod pairwise;
mod plain;
mod ragged;
mod reductions;
mod scatter;
mod sequences;
mod stencil;
mod symmetric;
mod tree;
mod volume;
mod walls;

use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use tilefuse::Device;

use laws::{Gauss, Gravity, GravityF64, Vortex};
use stencil::{
    Box3, Call, GrayScott, Heat2, Heat2F64, Heat3, Heat3F64, Method, Poisson, Walls, Wave3,
};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Times tilefuse on the best device, and checks each result against an f64 reference.
#[derive(Parser)]
struct Options {
    /// What to run. With none, everything that the device can.
    workloads: Vec<Workload>,
    /// Leaves out the hand-written stencils, integrals and deposit, which take some seconds to compile.
    #[arg(long)]
    alone: bool,
    /// Keeps to the rows of `cpu-table` whose names hold this.
    #[arg(long, default_value = "")]
    rows: String,
    /// Times the first call in this process alone, for `first-call` to read.
    #[arg(long, hide = true)]
    child: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Workload {
    Gravity,
    GravityF64,
    Gauss,
    Vortex,
    /// `gravity` with one set on both sides, which takes each pair once.
    GravitySelf,
    GaussSelf,
    /// Other laws and reductions of one set, beside the same calls on two.
    SelfCousins,
    FewTargets,
    Small,
    /// Lists of very unequal length.
    Ragged,
    Axpy,
    /// Each way into and out of an array, beside a `memcpy`.
    Copies,
    /// Particles into a grid by `scatter_add`, in random order, sorted and crowded.
    Deposit,
    /// Wide items added up by label.
    Centroids,
    /// `cumulative_sum`, `argsort`, `filter`, `concat` and arithmetic.
    Sequences,
    Logsumexp,
    Nearest,
    /// `gauss` and its gradient in the targets.
    Gradient,
    /// Lennard-Jones forces by cell lists, written by hand and derived from the energy.
    Cutoff,
    /// Other laws, sizes and reductions.
    PairCousins,
    /// Biot-Savart by a tree, to 1e-4.
    VortexTree,
    /// A Plummer sphere by a tree, to 1e-4.
    GravityTree,
    /// The evaluations of a tree at two sizes, ten times apart.
    TreeGrowth,
    /// The time and the error of a tree at each tolerance.
    TreeTolerances,
    Volume,
    Features,
    /// `features` at other widths, and through `rows`.
    Widths,
    /// A Gaussian over 16, 64 and 256 features, on the tensor cores.
    WideGauss,
    /// A Gaussian in 3D times 16 and 64 weights.
    Columns,
    /// A Matern kernel over 100 features times 16 columns, and its gradients.
    GaussianProcess,
    /// Other laws, reductions, widths and sizes on the tensor cores.
    MatrixCousins,
    /// Data that defeats the tensor cores.
    Defeated,
    Heat2,
    Heat2F64,
    Heat3,
    Heat3F64,
    Heat2Small,
    Poisson,
    GrayScott,
    Box3,
    Wave3,
    /// Stencils at one step a pass, on round, odd and thin grids.
    SingleSteps,
    /// The heat stencils and `box3` with odd sizes and step counts, other boundaries, recording, and in 1D.
    StencilCousins,
    /// Conjugate gradients on a small grid, by `repeat`.
    CgSmall,
    /// A Runge-Kutta step of Euler's equations on a small grid, with its CFL maximum.
    WenoSmall,
    /// Maxwell's equations as two stencils, by `repeat`.
    Yee,
    /// The same with absorbing layers.
    YeeCpml,
    /// Velocity and stress at fourth order, as two stencils.
    Elastic,
    /// A batch of small heat problems, each with its own rate.
    Ensemble,
    /// Lattice Boltzmann on D3Q19 with obstacles: streaming, and then collisions.
    Lbm,
    /// Whole steps of the LAMMPS Lennard-Jones melt, with their neighbour lists, on 1,000,188 atoms.
    Melt,
    /// The same on 32,000 atoms.
    MeltSmall,
    /// Computed walls, boxes, staggered windows and batches, beside plain calls.
    Walls,
    Moments,
    MomentsF64,
    Adaptive,
    AdaptiveFew,
    /// Integrals in other batches, by other rules, and over several axes.
    IntegralCousins,
    /// Hankel transforms to infinity, to a relative error of 1e-8.
    Hankel,
    /// A new kernel, then the same one from the disk cache in a new process.
    FirstCall,
    /// Tracing and compiling at 200 and 2000 statements. Give it an empty `TILEFUSE_CACHE`.
    Growth,
    /// The CPU back end on one and two threads, against the function in a plain loop.
    Cpu,
    /// Every feature on the CPU, small and large, against the plain loop that it replaces.
    CpuTable,
    /// `cpu` for `heat2`.
    CpuStencil,
    /// The same for `moments-f64`.
    CpuIntegral,
    /// A tree on the CPU, against the direct sum there.
    CpuTree,
}

fn main() -> ExitCode {
    let options = common::start::<Options>();
    match if options.child { first_call::child() } else { run(&options) } {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(options: &Options) -> Result<()> {
    let chosen = &options.workloads;
    let device = Device::best()?;
    let is_gpu = device.is_gpu();
    // A CPU would take minutes over the sizes that a GPU needs to be busy.
    let (side, many) = if is_gpu { (1 << 18, 10_000_000) } else { (1 << 14, 1_000_000) };
    let bodies = if is_gpu { 10_000_000 } else { 100_000 };
    println!("{}", device.name());
    let mut table = pairwise::Table::new(&device);
    let mut stencils = stencil::Table::new(&device, is_gpu && !options.alone);
    let mut integrals = integrals::Table::new(&device, is_gpu && !options.alone);
    let (wide, edge, long) = if is_gpu { (16_384, 768, 4800) } else { (2048, 128, 480) };
    let (plane, cube) = (Call::new([wide; 2], 240), Call::new([edge; 3], 48));
    for &workload in Workload::value_variants() {
        if !chosen.is_empty() && !chosen.contains(&workload) {
            continue;
        }
        match workload {
            Workload::Gravity => table.with_baselines::<Gravity>("gravity", side)?,
            Workload::GravityF64 => table.alone::<GravityF64>("gravity-f64", side, side)?,
            Workload::Gauss => table.with_baselines::<Gauss>("gauss", side)?,
            Workload::Vortex => table.with_baselines::<Vortex>("vortex", side)?,
            Workload::GravitySelf => symmetric::gravity_self(&device, side)?,
            Workload::GaussSelf => symmetric::gauss_self(&device, side)?,
            Workload::SelfCousins => {
                symmetric::cousins(&device, if is_gpu { 250_007 } else { 15_013 })?
            }
            Workload::FewTargets => table.alone::<Gravity>("few-targets", 100, many)?,
            Workload::Small => table.alone::<Gravity>("small", 1000, 1000)?,
            Workload::Volume => volume::run(&device)?,
            Workload::Features => features::run(&device)?,
            Workload::Widths => features::run_widths(&device)?,
            Workload::WideGauss => matrix::wide_gauss(&device)?,
            Workload::Columns => matrix::columns(&device)?,
            Workload::GaussianProcess => matrix::gaussian_process(&device)?,
            Workload::MatrixCousins => matrix::cousins(&device)?,
            Workload::Defeated => matrix::defeated(&device)?,
            Workload::Walls => walls::run(&device)?,
            Workload::Ragged => ragged::run(&device)?,
            Workload::Axpy => axpy::run(&device)?,
            Workload::Copies => copies::run(&device)?,
            Workload::Deposit => scatter::deposit(&device, !options.alone)?,
            Workload::Centroids => scatter::centroids(&device)?,
            Workload::Sequences => sequences::run(&device)?,
            Workload::Logsumexp => reductions::log_sum_exp(&device)?,
            Workload::Nearest => reductions::nearest(&device)?,
            Workload::Gradient => gradient::run(&device, side)?,
            Workload::Cutoff => cutoff::run(&device)?,
            Workload::PairCousins => cousins::run(&device)?,
            Workload::VortexTree => tree::vortex(&device, bodies)?,
            Workload::GravityTree => tree::gravity(&device, bodies)?,
            Workload::TreeGrowth => tree::growth(&device, bodies)?,
            Workload::TreeTolerances => tree::tolerances(&device, bodies)?,
            Workload::Heat2 => stencils.with_baselines::<Heat2, 2>("heat2", plane)?,
            Workload::Heat2F64 => stencils.with_baselines::<Heat2F64, 2>("heat2-f64", plane)?,
            Workload::Heat3 => stencils.with_baselines::<Heat3, 3>("heat3", cube)?,
            Workload::Heat3F64 => stencils.with_baselines::<Heat3F64, 3>("heat3-f64", cube)?,
            Workload::Heat2Small => {
                stencils.with_baselines::<Heat2, 2>("heat2-small", Call::new([1024; 2], long))?
            }
            Workload::Poisson => {
                stencils.alone::<Poisson, 2>("poisson", Call { method: Method::Until, ..plane })?
            }
            Workload::GrayScott => {
                let call = Call { shape: [wide / 2; 2], walls: Walls::Periodic, ..plane };
                stencils.alone::<GrayScott, 2>("gray-scott", call)?;
            }
            Workload::Box3 => stencils.alone::<Box3, 3>("box3", cube)?,
            Workload::Wave3 => stencils.alone::<Wave3, 3>("wave3", Call { steps: 24, ..cube })?,
            Workload::SingleSteps => stencils.single_steps(wide, edge)?,
            Workload::StencilCousins => stencils.cousins(wide, edge)?,
            Workload::CgSmall => loops::conjugate_gradients::run(&device)?,
            Workload::WenoSmall => loops::weno::run(&device)?,
            Workload::Yee => loops::yee::run(&device)?,
            Workload::YeeCpml => loops::cpml::run(&device)?,
            Workload::Elastic => loops::elastic::run(&device)?,
            Workload::Ensemble => loops::ensemble::run(&device)?,
            Workload::Lbm => loops::lattice_boltzmann::run(&device)?,
            Workload::Melt => loops::melt::run(&device, "melt", if is_gpu { 63 } else { 25 })?,
            Workload::MeltSmall => loops::melt::run(&device, "melt-small", 20)?,
            Workload::Moments => integrals.moments::<f32>("moments")?,
            Workload::MomentsF64 => integrals.moments::<f64>("moments-f64")?,
            Workload::Adaptive => integrals.adaptive("adaptive", many / 10)?,
            Workload::AdaptiveFew => integrals.adaptive("adaptive-few", 1024)?,
            Workload::Hankel => integrals.hankel()?,
            Workload::IntegralCousins => integrals.cousins()?,
            Workload::FirstCall => first_call::report()?,
            Workload::Growth => growth::report(&device)?,
            Workload::Cpu => cpu::report()?,
            Workload::CpuTable => plain::report(&options.rows)?,
            Workload::CpuStencil => cpu::report_stencil()?,
            Workload::CpuIntegral => cpu::report_integral()?,
            Workload::CpuTree => tree::on_cpu()?,
        }
    }
    Ok(())
}
