//! The CPU's calls work in a forked child, where threads are scarce, and in the caller's own pool.

use std::env;
use std::process::Command;

use rayon::ThreadPoolBuilder;
use tilefuse::{Device, explain};

use super::kernels::LIGHT;
use super::patterns::{ALL, Ask};

/// Runs an ignored test in a process of its own, after a `setting` of the shell.
fn run_alone(name: &str, setting: &str) -> String {
    let output = Command::new("/bin/sh")
        .args(["-c", &format!(r#"{setting}; exec timeout -s KILL 300 "$0" "$@""#)])
        .arg(env::current_exe().unwrap())
        .args(["--exact", &format!("trust::threads::{name}"), "--ignored", "--nocapture"])
        .arg("--test-threads=1")
        .output()
        .unwrap();
    let report = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{report}");
    report
}

/// The results of every pattern, after copies that are long enough to be shared.
fn use_the_cpu() -> Vec<Vec<f32>> {
    let cpu = Device::cpu();
    let items = cpu.from_fn([1 << 20], |[k]| k).unwrap().to_vec().unwrap();
    assert!(cpu.upload(&items).unwrap().to_vec().unwrap().into_iter().eq(0..1 << 20));
    ALL.map(|pattern| pattern.scene::<LIGHT>(&cpu, 40).run(pattern, Ask::Results).unwrap()).into()
}

/// How many threads a call says that it may use.
fn threads() -> usize {
    let (_, report) = explain(|| Device::cpu().upload(&[1]).unwrap().sum());
    let report = report.to_string();
    report.split("on up to ").nth(1).unwrap().split(' ').next().unwrap().parse().unwrap()
}

#[test]
fn a_forked_child_works() {
    run_alone("forking", "export RAYON_NUM_THREADS=3");
}

#[test]
#[ignore = "another test runs it, as a process that has no other test's threads"]
fn forking() {
    unsafe extern "C" {
        fn fork() -> i32;
        fn waitpid(child: i32, status: &mut i32, options: i32) -> i32;
    }
    let expected = use_the_cpu();
    // This would fail if any call had used rayon's global pool.
    ThreadPoolBuilder::new().build_global().unwrap();
    rayon::broadcast(|_| ());
    // SAFETY: all other threads are idle, so the child inherits no lock.
    match unsafe { fork() } {
        0 => std::process::exit(i32::from(use_the_cpu() != expected || threads() != 3)),
        child => {
            let mut status = -1;
            // SAFETY: `status` outlives the call.
            assert_eq!((unsafe { waitpid(child, &mut status, 0) }, status), (child, 0));
        }
    }
}

#[test]
fn calls_make_do_with_the_threads_that_can_start() {
    // With 16 GiB of addresses there is room for a few stacks of 2 GiB, and for none of 32.
    for (gibibytes, expected) in [(2_u64, 2..8), (32, 1..2)] {
        let stack = gibibytes << 30;
        let setting =
            format!("ulimit -v 16777216; export RAYON_NUM_THREADS=64 RUST_MIN_STACK={stack}");
        let report = run_alone("counting", &setting);
        assert!(expected.contains(&report.trim().parse::<usize>().unwrap()), "{report}");
    }
}

#[test]
#[ignore = "another test runs it, as a process in which few threads can start"]
fn counting() {
    use_the_cpu();
    eprintln!("{}", threads());
}

#[test]
fn a_call_stays_in_the_pool_that_it_is_made_in() {
    for size in [1, 5] {
        let pool = ThreadPoolBuilder::new().num_threads(size).build().unwrap();
        assert_eq!(pool.install(|| (use_the_cpu(), threads())).1, size);
    }
}
