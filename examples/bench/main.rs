//! The benchmark: each workload as a user would write it, beside hand-written CUDA.
//!
//!     cargo run --release --example bench -- gravity vortex
//!
//! `docs/performance.md` has the method and the figures.

mod axpy;
mod baselines;
mod cpu;
mod cutoff;
mod features;
mod first_call;
mod laws;
mod measure;
mod pairwise;
mod ragged;
mod reductions;
mod volume;

use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use tilefuse::Device;

use laws::{Gauss, Gravity, GravityF64, Vortex};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Times tilefuse on the best device, and checks each result against an f64 reference.
#[derive(Parser)]
struct Options {
    /// What to run. With none, everything that the device can.
    workloads: Vec<Workload>,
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
    FewTargets,
    Small,
    /// Lists of very unequal length.
    Ragged,
    Axpy,
    Logsumexp,
    Nearest,
    /// Lennard-Jones forces by cell lists.
    Cutoff,
    Volume,
    Features,
    /// `features` at other widths, and through `rows`.
    Widths,
    /// A new kernel, then the same one from the disk cache in a new process.
    FirstCall,
    /// The CPU back end on one and two threads, against the function in a plain loop.
    Cpu,
}

fn main() -> ExitCode {
    let options = Options::parse();
    match if options.child { first_call::child() } else { run(&options.workloads) } {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(chosen: &[Workload]) -> Result<()> {
    let device = Device::best()?;
    let is_gpu = device != Device::cpu();
    // A CPU would take minutes over the sizes that a GPU needs to be busy.
    let (side, many) = if is_gpu { (1 << 18, 10_000_000) } else { (1 << 14, 1_000_000) };
    println!("{}", device.name());
    let mut table = pairwise::Table::new(&device);
    for &workload in Workload::value_variants() {
        if !chosen.is_empty() && !chosen.contains(&workload) {
            continue;
        }
        match workload {
            Workload::Gravity => table.with_baselines::<Gravity>("gravity", side)?,
            Workload::GravityF64 => table.alone::<GravityF64>("gravity-f64", side, side)?,
            Workload::Gauss => table.with_baselines::<Gauss>("gauss", side)?,
            Workload::Vortex => table.with_baselines::<Vortex>("vortex", side)?,
            Workload::FewTargets => table.alone::<Gravity>("few-targets", 100, many)?,
            Workload::Small => table.alone::<Gravity>("small", 1000, 1000)?,
            Workload::Volume => volume::run(&device)?,
            Workload::Features => features::run(&device)?,
            Workload::Widths => features::run_widths(&device)?,
            Workload::Ragged => ragged::run(&device)?,
            Workload::Axpy => axpy::run(&device)?,
            Workload::Logsumexp => reductions::log_sum_exp(&device)?,
            Workload::Nearest => reductions::nearest(&device)?,
            Workload::Cutoff => cutoff::run(&device)?,
            Workload::FirstCall => first_call::report()?,
            Workload::Cpu => cpu::report()?,
        }
    }
    Ok(())
}
