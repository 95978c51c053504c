//! NVRTC is found wherever it is usually put, and each broken installation names its remedy.

use std::os::unix::fs::PermissionsExt;
use std::{env, fs};

use tilefuse::{Device, ErrorKind};

use super::machine::{APART, COMPILED, LONGEST, Machine};
use crate::support::real_gpu;

#[track_caller]
fn assert_unavailable(report: &str, phrases: &[&str]) {
    assert!(report.starts_with("Unavailable: "), "{report}");
    for phrase in phrases.iter().chain(&["TILEFUSE_DEVICE=cpu"]) {
        assert!(report.contains(phrase), "no `{phrase}` in: {report}");
    }
}

#[test]
fn a_gpu_that_this_machine_lacks_is_an_error() {
    let error = Device::cuda(usize::MAX).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unavailable);
    assert_unavailable(&format!("{error:?}"), &["driver"]);
}

#[test]
fn nvrtc_is_found_in_each_usual_place() {
    let places = [
        ("UNUSED", "loader/libnvrtc.so.13"),
        ("UNUSED", "loader/libnvrtc.so.12"),
        ("UNUSED", "home/.local/lib/python3.11/site-packages/nvidia/cu13/lib/libnvrtc.so.13"),
        ("TILEFUSE_NVRTC", "place/libnvrtc.so.13"),
        ("TILEFUSE_NVRTC", "place/nvidia/cu13/lib/libnvrtc.so.13"),
        ("CUDA_PATH", "place/lib64/libnvrtc.so.13"),
        ("CUDA_HOME", "place/lib64/libnvrtc.so"),
        ("CONDA_PREFIX", "place/lib/libnvrtc.so.12"),
        ("CONDA_PREFIX", "place/lib/python3.12/site-packages/nvidia/cu13/lib/libnvrtc.so.13"),
        ("VIRTUAL_ENV", "place/lib/python3.13/site-packages/nvidia/cuda_nvrtc/lib/libnvrtc.so.12"),
    ];
    for (variable, file) in places {
        let Some(machine) = Machine::new() else { return };
        machine.install(file);
        assert_eq!(machine.run_with(&[(variable, machine.path("place"))]), COMPILED, "{file}");
    }
}

#[test]
fn the_python_on_the_path_is_asked_for_its_packages() {
    let Some(machine) = Machine::new() else { return };
    machine.install("packages/nvidia/cu13/lib/libnvrtc.so.13");
    fs::create_dir(machine.path("bin")).unwrap();
    let (python, packages) = (machine.path("bin/python3"), machine.path("packages"));
    fs::write(&python, format!("#!/bin/sh\necho\necho '{}'\n", packages.display())).unwrap();
    fs::set_permissions(&python, fs::Permissions::from_mode(0o700)).unwrap();
    assert_eq!(machine.run(), COMPILED);
}

#[test]
fn the_variable_may_name_a_file_of_any_name_by_a_relative_path() {
    let Some(machine) = Machine::new() else { return };
    machine.install("compiler.so");
    assert_eq!(machine.run_with(&[("TILEFUSE_NVRTC", "compiler.so")]), COMPILED);
}

#[test]
fn a_wrong_variable_is_the_error_even_if_nvrtc_is_elsewhere() {
    let Some(machine) = Machine::complete() else { return };
    let report = machine.run_with(&[("TILEFUSE_NVRTC", "typo")]);
    assert_unavailable(&report, &["typo, which does not exist (TILEFUSE_NVRTC"]);
    fs::write(machine.path("notes.txt"), "not a library").unwrap();
    let report = machine.run_with(&[("TILEFUSE_NVRTC", "notes.txt")]);
    assert_unavailable(&report, &["Cannot use", "notes.txt"]);
}

#[test]
fn a_gpu_without_nvrtc_is_an_error_that_lists_where_it_looked() {
    let Some(machine) = Machine::new() else { return };
    let report = machine.run_with(&[("CUDA_PATH", machine.path("toolkit"))]);
    let phrases = [
        "loader's path",
        "toolkit, which does not exist (CUDA_PATH)",
        "/usr/local/cuda",
        "nvidia-cuda-nvrtc==13",
    ];
    assert_unavailable(&report, &phrases);
    assert_eq!(machine.run_with(&[("TILEFUSE_DEVICE", "cpu")]), "CPU");
}

#[test]
fn an_nvrtc_that_is_too_new_is_passed_over() {
    let old_driver = ("MOCK_DRIVER_VERSION", "12040");
    let old_gpu = ("MOCK_ARCHITECTURE", "980");
    for (setting, phrases) in [
        (old_driver, ["too new for the driver, which runs CUDA 12", "nvidia-cuda-nvrtc-cu12"]),
        (old_gpu, ["too new for the GPU, an sm_980", "pip install"]),
    ] {
        let Some(machine) = Machine::complete() else { return };
        assert_unavailable(&machine.run_with(&[setting]), &phrases);
        machine.install("loader/libnvrtc.so.12");
        assert_eq!(machine.run_with(&[setting]), COMPILED);
    }
}

#[test]
fn an_nvrtc_that_is_too_old_or_broken_is_an_error() {
    let Some(machine) = Machine::complete() else { return };
    for (setting, cause) in [
        (("MOCK_NVRTC_MAJOR", "11"), "NVRTC 11.0 is too old"),
        (("MOCK_ARCHITECTURE", "1000"), "too old for the GPU, an sm_1000"),
        (("MOCK_COMPILE_STATUS", "7"), "it cannot compile"),
    ] {
        assert_unavailable(&machine.run_with(&[setting]), &[cause, "pip install -U"]);
    }
}

#[test]
fn a_gpu_that_is_asked_for_needs_a_driver() {
    let Some(machine) = Machine::complete() else { return };
    // The loader stops at these, so a real driver stays hidden.
    for name in ["loader/libcuda.so", "loader/libcuda.so.1"] {
        fs::write(machine.path(name), "").unwrap();
    }
    let report = machine.run_with(&[("TILEFUSE_DEVICE", "cuda")]);
    assert_unavailable(&report, &["libcuda.so.1", "Install the driver", "--gpus all"]);
}

#[test]
fn a_gpu_that_others_hold_is_an_error() {
    let Some(machine) = Machine::complete() else { return };
    for (setting, remedy) in [
        (("MOCK_CONTEXT_STATUS", "46"), "compute mode"),
        (("MOCK_CONTEXT_STATUS", "2"), "what else uses the GPU"),
        (("MOCK_LOAD_STATUS", "2"), "what else uses the GPU"),
    ] {
        let report = machine.run_with(&[setting]);
        assert_unavailable(&report, &[remedy]);
        assert!(!report.contains("Update"), "{report}");
    }
}

#[test]
fn a_failure_under_way_names_its_remedy_or_at_least_itself() {
    let Some(machine) = Machine::complete() else { return };
    let unknown_to_cudarc = ("998", "STATUS_998");
    for (status, phrase) in
        [("700", "restart"), ("702", "watchdog"), ("3", "fork"), unknown_to_cudarc]
    {
        let report = machine.run_with(&[("MOCK_WAIT_STATUS", status)]);
        assert!(report.starts_with("Driver") && report.contains(phrase), "{report}");
    }
}

#[test]
fn idle_memory_makes_room_for_loading_and_launching() {
    let Some(machine) = Machine::complete() else { return };
    assert!(machine.run_with(&[("MOCK_CROWDED", "1")]).starts_with("Mock, "));
}

#[test]
fn the_cpu_is_best_only_when_there_is_no_gpu() {
    let Some(machine) = Machine::complete() else { return };
    assert_eq!(machine.run_with(&[("MOCK_INIT_STATUS", "100")]), "CPU");
    assert_unavailable(
        &machine.run_with(&[("MOCK_INIT_STATUS", "803")]),
        &["STATUS_803", "restart"],
    );
    assert_unavailable(
        &machine.run_with(&[("MOCK_DRIVER_VERSION", "11080")]),
        &["too old", "Update"],
    );
    for refusal in [("MOCK_LOAD_STATUS", "200"), ("MOCK_ENTRY_STATUS", "209")] {
        assert_unavailable(&machine.run_with(&[refusal]), &["NVRTC 13.0", "Update"]);
    }
}

#[test]
fn a_gpu_that_is_asked_for_must_be_there() {
    let Some(machine) = Machine::complete() else { return };
    let demand =
        |status| machine.run_with(&[("TILEFUSE_DEVICE", "cuda"), ("MOCK_INIT_STATUS", status)]);
    assert_unavailable(&demand("100"), &["no GPU", "CUDA_VISIBLE_DEVICES"]);
    // A real driver would be found behind the stub.
    if real_gpu().is_none() {
        assert_unavailable(&demand("34"), &["stub", "LD_LIBRARY_PATH"]);
    }
    assert_unavailable(&machine.run_with(&[("TILEFUSE_DEVICE", "cuda:1")]), &["shows 1 in all"]);
    assert!(machine.run_with(&[("TILEFUSE_DEVICE", "gpu")]).starts_with("InvalidArgument"));
}

#[test]
fn blocks_that_cannot_run_together_are_no_error() {
    let Some(machine) = Machine::complete() else { return };
    let (too_large, not_supported) = ("720", "801");
    for status in [too_large, not_supported] {
        assert_eq!(machine.run_with(&[("MOCK_COOPERATIVE_STATUS", status)]), APART);
    }
    assert_eq!(machine.run_with(&[("MOCK_BLOCKS", "0")]), APART);
    assert!(machine.run_with(&[("MOCK_COOPERATIVE_STATUS", "719")]).starts_with("Driver"));
}

#[test]
fn a_driver_that_lacks_a_symbol_is_an_error() {
    let Some(machine) = Machine::with_mock(&["-DWITHOUT_LAUNCH"]) else { return };
    assert_unavailable(&machine.run(), &["no `cuLaunchKernel`", "Update"]);
}

#[test]
fn a_stub_hides_no_driver() {
    let Some(machine) = Machine::complete() else { return };
    let path = env::join_paths(["stubs", "loader"].map(|folder| machine.path(folder))).unwrap();
    for name in ["stubs/libcuda.so", "stubs/libcuda.so.1"] {
        machine.install(name);
        assert!(machine.run_with(&[("LD_LIBRARY_PATH", &path)]).starts_with("Mock, "), "{name}");
    }
}

#[test]
fn large_copies_pin_a_bounded_amount_and_need_none() {
    let pinned = |len: &str, mebibytes: usize| {
        let room = (mebibytes << 20).to_string();
        let settings =
            [(LONGEST, len), ("MOCK_PINNABLE_BYTES", &room), ("RAYON_NUM_THREADS", "24")];
        let report = Machine::complete()?.run_with(&settings);
        assert!(report.ends_with(COMPILED), "{report}");
        Some(report.matches("pinned").count())
    };
    let Some(for_small_copies) = pinned("10000", 1000) else { return };
    assert_eq!([Some(for_small_copies), pinned("3000000", 0)], [Some(0); 2]);
    assert_eq!(pinned("3000000", 3), Some(1));
    assert!(matches!(pinned("8000000", 1000), Some(1..=16)));
}

#[test]
fn local_arrays_are_limited_by_what_all_resident_threads_would_take() {
    // The mock holds 2^20 threads, and has 2^30 bytes.
    let report = |bytes, status| {
        Some(
            Machine::complete()?
                .run_with(&[("MOCK_LOCAL_BYTES", bytes), ("MOCK_LAUNCH_STATUS", status)]),
        )
    };
    let Some(fitting) = report("896", "0") else { return };
    assert_eq!(fitting, COMPILED);
    for (bytes, status, phrases) in [
        ("897", "0", ["Unsupported", "at most 896", "each of 1048576 resident threads"]),
        ("800", "2", ["OutOfMemory", "838860800 bytes", "local arrays"]),
    ] {
        let report = report(bytes, status).unwrap();
        assert!(phrases.iter().all(|phrase| report.contains(phrase)), "{report}");
    }
}
