//! Compiled kernels outlive their process, and nothing on disk can make a run fail.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{fs, thread};

use super::machine::{CACHED, COMPILED, Machine, SOURCE};

const USUAL_ROOT: &str = "home/.cache/tilefuse";

fn only_child(folder: &Path) -> PathBuf {
    let children: Vec<_> =
        fs::read_dir(folder).unwrap().map(|child| child.unwrap().path()).collect();
    assert_eq!(children.len(), 1, "{children:?}");
    children[0].clone()
}

#[test]
fn a_second_process_compiles_nothing() {
    let Some(machine) = Machine::complete() else { return };
    assert_eq!([machine.run(), machine.run()], [COMPILED, CACHED]);
    let elsewhere = [("TILEFUSE_CACHE", machine.path("not/yet/made"))];
    assert_eq!([machine.run_with(&elsewhere), machine.run_with(&elsewhere)], [COMPILED, CACHED]);
}

#[test]
fn each_nvrtc_and_architecture_has_its_own_entry() {
    let Some(machine) = Machine::new() else { return };
    machine.install("loader/libnvrtc.so.12");
    assert_eq!(machine.run(), COMPILED);
    assert_eq!(machine.run_with(&[("MOCK_ARCHITECTURE", "980")]), COMPILED);
    machine.install("loader/libnvrtc.so.13");
    assert_eq!(machine.run(), COMPILED);
}

#[test]
fn a_damaged_entry_is_compiled_again_and_replaced() {
    let Some(machine) = Machine::complete() else { return };
    machine.run();
    let entry = only_child(&only_child(&machine.path(USUAL_ROOT)));
    let intact = fs::read(&entry).unwrap();
    let mut flipped = intact.clone();
    *flipped.last_mut().unwrap() ^= 1;
    for damaged in [&[], &intact[..10], &intact[..intact.len() - 1], &flipped] {
        fs::write(&entry, damaged).unwrap();
        assert_eq!([machine.run(), machine.run()], [COMPILED, CACHED]);
    }
}

#[test]
fn sixteen_processes_may_start_at_once() {
    let Some(machine) = Machine::complete() else { return };
    thread::scope(|scope| {
        for _ in 0..16 {
            scope.spawn(|| assert!([COMPILED, CACHED].contains(&machine.run().as_str())));
        }
    });
    only_child(&only_child(&machine.path(USUAL_ROOT)));
    assert_eq!(machine.run(), CACHED);
}

#[test]
fn a_folder_that_cannot_be_made_only_costs_time() {
    let Some(machine) = Machine::complete() else { return };
    let under_a_file = [("TILEFUSE_CACHE", machine.install("file").join("cache"))];
    assert_eq!([machine.run_with(&under_a_file), machine.run_with(&under_a_file)], [COMPILED; 2]);
}

#[test]
fn the_folder_is_private_and_is_trusted_only_while_it_stays_so() {
    let Some(machine) = Machine::complete() else { return };
    machine.run();
    let folder = only_child(&machine.path(USUAL_ROOT));
    assert_eq!(fs::metadata(&folder).unwrap().permissions().mode() & 0o777, 0o700);
    for (mode, report) in [(0o500, CACHED), (0o777, COMPILED)] {
        fs::set_permissions(&folder, fs::Permissions::from_mode(mode)).unwrap();
        assert_eq!(machine.run(), report);
    }
}

#[test]
fn source_is_dumped_even_when_it_is_cached() {
    let Some(machine) = Machine::complete() else { return };
    machine.run();
    assert_eq!(machine.run_with(&[("TILEFUSE_DUMP", "dumps")]), CACHED);
    let dump = only_child(&machine.path("dumps"));
    assert!(dump.file_name().unwrap().to_str().unwrap().starts_with("a_kernel-"));
    assert_eq!(fs::read_to_string(&dump).unwrap(), SOURCE);

    let report = machine.run_with(&[("TILEFUSE_DUMP", dump)]);
    assert!(
        report.contains("cannot write to TILEFUSE_DUMP") && report.ends_with(CACHED),
        "{report}"
    );
}
