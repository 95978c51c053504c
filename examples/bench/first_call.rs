//! How long the first call of a kernel takes, from the moment that the device is open.

use std::process::Command;
use std::time::Instant;

use tilefuse::Device;

use crate::Result;
use crate::laws::{Law, Vortex};
use crate::measure::{Problem, TOLERANCE, duration};

/// Runs this program twice more with one new cache folder: to compile, and to find it compiled.
pub fn report() -> Result<()> {
    let cache = tempfile::tempdir()?;
    println!(
        "\nfirst call     opening the device   upload, call and read   a stencil   an integral"
    );
    for name in ["new kernel", "disk cache"] {
        let mut command = Command::new(std::env::current_exe()?);
        // NVRTC keeps a cache of its own, which would make the new kernel an old one.
        command
            .arg("--child")
            .env("TILEFUSE_CACHE", cache.path().join("kernels"))
            .env("CUDA_CACHE_DISABLE", "1");
        let output = command.output()?;
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).trim().into());
        }
        println!("{name:12} {}", String::from_utf8_lossy(&output.stdout).trim_end());
    }
    Ok(())
}

pub fn child() -> Result<()> {
    let problem = Problem::<Vortex>::new(4096, 4096);
    let clock = Instant::now();
    let device = Device::best()?;
    let opening = clock.elapsed().as_secs_f64();
    let output = Vortex::sum(&device.upload(&problem.targets)?, &device.upload(&problem.sources)?)?
        .to_vec()?;
    let call = clock.elapsed().as_secs_f64() - opening;
    problem.error(TOLERANCE, |index| Vortex::widen(output[index]))?;
    let stencil = crate::stencil::first_call(&device)?;
    let integral = crate::integrals::first_call(&device)?;
    let [opening, call, stencil, integral] = [opening, call, stencil, integral].map(duration);
    println!("{opening:>20} {call:>23} {stencil:>11} {integral:>13}");
    Ok(())
}
