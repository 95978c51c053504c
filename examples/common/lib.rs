//! What the example solvers share: options, progress, checks, and files in and out.

pub mod options;
pub mod output;
pub mod picture;
pub mod table;
pub mod vtk;

use std::ops::ControlFlow;
use std::process::ExitCode;
use std::{env, fs};

use clap::Parser;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tilefuse::Device;

/// The examples' errors are messages for the user.
pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Reads the command line's options. From then on a closed pipe ends the program quietly, where printing would panic.
pub fn start<Options: Parser>() -> Options {
    sigpipe::reset();
    Options::parse()
}

/// Runs a solver on the command line's options and the best device.
pub fn main<Options: Parser>(run: impl FnOnce(&Options, &Device) -> Result<()>) -> ExitCode {
    let options = start::<Options>();
    let outcome = Device::best().map_err(Into::into).and_then(|device| {
        println!("device    {}", device.name());
        run(&options, &device)
    });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

/// Prints an error against a known answer, and fails unless it is within `allowed`.
pub fn check(what: &str, error: f64, allowed: f64) -> Result<()> {
    println!("check     {what}: {error:.1e}, of {allowed:.0e} allowed");
    match error.abs() <= allowed {
        true => Ok(()),
        false => Err(format!("the check of {what} failed").into()),
    }
}

/// A bar of `len` steps. It shows only on a terminal, and goes when it is dropped.
pub fn bar(label: &str, len: usize) -> ProgressBar {
    let template = format!("{label:9} {{wide_bar}} {{percent:>3}}%, {{eta}} left");
    let style = ProgressStyle::with_template(&template).expect("a label has no braces");
    ProgressBar::new(len as u64).with_style(style).with_finish(ProgressFinish::AndClear)
}

/// A callback for `progress`, with a bar of its own.
pub fn progress(label: &str) -> impl FnMut(f64) -> ControlFlow<()> + use<> {
    const STEPS: usize = 1000;
    let bar = bar(label, STEPS);
    move |fraction| {
        bar.set_position((fraction * STEPS as f64) as u64);
        ControlFlow::Continue(())
    }
}

/// The device for tests. A GPU that lacks NVRTC should not fail them, unless it was asked for.
pub fn test_device() -> Device {
    match Device::best() {
        Err(_) if env::var_os("TILEFUSE_DEVICE").is_none() => Device::cpu(),
        best => best.unwrap(),
    }
}

/// For tests: runs a solver with these words and a folder for `--out`, and gives each file's content.
pub fn trial<Options: Parser>(
    run: impl FnOnce(&Options, &Device) -> Result<()>,
    words: &[&str],
) -> Result<Vec<Vec<u8>>> {
    let folder = tempfile::tempdir()?;
    let out = folder.path().join("out").display().to_string();
    run(&Options::try_parse_from([&["solver", "--out", &out], words].concat())?, &test_device())?;
    let mut paths: Vec<_> = fs::read_dir(out)?.flatten().map(|entry| entry.path()).collect();
    paths.sort();
    Ok(paths.iter().map(fs::read).collect::<std::io::Result<_>>()?)
}

#[test]
fn a_check_fails_a_large_error_of_either_sign_and_nan() {
    let passes = [1e-4, 2e-3, -2e-3, f64::NAN].map(|error| check("it", error, 1e-3).is_ok());
    assert_eq!(passes, [true, false, false, false]);
}
