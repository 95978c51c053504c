//! The CPU back end against the user's function in a plain loop.

use std::hint::black_box;

use rayon::ThreadPoolBuilder;
use tilefuse::Device;

use crate::Result;
use crate::integrals;
use crate::laws::{Gauss, Gravity, Law, Vortex};
use crate::measure::{Problem, TOLERANCE, median_seconds};
use crate::stencil::{
    self,
    cpu::{SIDE, STEPS},
};

pub fn report() -> Result<()> {
    println!(
        "\nCPU                      size   plain ns a pair   one thread   ratio   two threads   over one    error"
    );
    row::<Gravity>("gravity", 18_000)?;
    row::<Gauss>("gauss", 14_000)?;
    row::<Vortex>("vortex", 12_000)
}

pub fn report_stencil() -> Result<()> {
    println!(
        "\nCPU                      size   plain ns a cell   one thread   ratio   two threads   over one    error"
    );
    let (seconds, error) = stencil::cpu::measure()?;
    print_row("heat2", SIDE, (SIDE * SIDE * STEPS) as f64, seconds, error);
    Ok(())
}

pub fn report_integral() -> Result<()> {
    println!(
        "\nCPU                      size  plain ns a point   one thread   ratio   two threads   over one    error"
    );
    let (seconds, error) = integrals::cpu::measure()?;
    let side = integrals::cpu::SIDE;
    print_row("moments-f64", side, (side * side) as f64, seconds, error);
    Ok(())
}

fn row<L: Law>(name: &str, side: usize) -> Result<()> {
    let (problem, device) = (Problem::<L>::new(side, side), Device::cpu());
    let plain = median_seconds(|| {
        let sum = |&target| problem.sources.iter().map(|&source| L::plain(target, source)).sum();
        black_box(problem.targets.iter().map(sum).collect::<Vec<L::Output>>());
        Ok(())
    })?;
    let (targets, sources) = (device.upload(&problem.targets)?, device.upload(&problem.sources)?);
    let on_threads = |threads| -> Result<f64> {
        let pool = ThreadPoolBuilder::new().num_threads(threads).build()?;
        median_seconds(|| Ok(pool.install(|| L::sum(&targets, &sources)).map(drop)?))
    };
    let (one, two) = (on_threads(1)?, on_threads(2)?);
    let output = L::sum(&targets, &sources)?.to_vec()?;
    let error = problem.error(TOLERANCE, |index| L::widen(output[index]))?;
    print_row(name, side, problem.pairs(), [plain, one, two], error);
    Ok(())
}

fn print_row(
    name: &str,
    side: usize,
    work: f64,
    seconds @ [plain, one, two]: [f64; 3],
    error: f64,
) {
    let [plain_ns, one_ns, two_ns] = seconds.map(|seconds| 1e9 * seconds / work);
    println!(
        "{name:12} {:>16} {plain_ns:17.2} {one_ns:12.2} {:6.1}x {two_ns:13.2} {:9.2}x {error:8.1e}",
        format!("{side} x {side}"),
        plain / one,
        one / two,
    );
}
