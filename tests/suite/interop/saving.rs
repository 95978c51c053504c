//! What saving over a file keeps of it.

use std::fs::{self, Permissions};
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt, chown, symlink};
use std::path::Path;
use std::process::Command;
use std::thread;

use tilefuse::prelude::*;
use tilefuse::{ErrorKind, Result};

fn save(number: i32, path: &Path) -> Result<()> {
    Device::cpu().upload(&[number])?.write_npy(path)
}

fn saved(path: &Path) -> i32 {
    Device::cpu().read_npy(path).unwrap().item().unwrap()
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().mode() & 0o7777
}

#[test]
fn a_new_file_gets_the_usual_permissions_and_an_old_one_keeps_its_own() {
    let folder = tempfile::tempdir().unwrap();
    let [path, usual] = ["a.npy", "usual"].map(|name| folder.path().join(name));
    fs::write(&usual, "").unwrap();
    save(0, &path).unwrap();
    assert_eq!(mode(&path), mode(&usual));
    // Only root can give it away.
    let _ = chown(&path, Some(1234), Some(5678));
    let owners = || path.metadata().map(|file| (file.uid(), file.gid())).unwrap();
    let before = owners();
    for wanted in [0o600, 0o640, 0o666, 0o444, 0o2775] {
        fs::set_permissions(&path, Permissions::from_mode(wanted)).unwrap();
        save(wanted as i32, &path).unwrap();
        assert_eq!((mode(&path), owners(), saved(&path)), (wanted, before, wanted as i32));
    }
}

#[test]
fn a_chain_of_links_is_written_through_even_if_it_dangles() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    fs::create_dir_all(at("deep/down")).unwrap();
    symlink("deep/down", at("short")).unwrap();
    symlink(at("short/second"), at("first")).unwrap();
    // This leads from where the link really lies, and not from `short`.
    symlink("../real.npy", at("short/second")).unwrap();
    save(1, &at("first")).unwrap();
    assert_eq!(saved(&at("deep/real.npy")), 1);
    fs::set_permissions(at("deep/real.npy"), Permissions::from_mode(0o600)).unwrap();
    save(2, &at("first")).unwrap();
    assert_eq!((saved(&at("deep/real.npy")), mode(&at("deep/real.npy"))), (2, 0o600));
    assert!(at("first").is_symlink() && at("short/second").is_symlink());
    assert_eq!(["", "deep", "short"].map(|name| at(name).read_dir().unwrap().count()), [3, 2, 1]);

    symlink("circle", at("circle")).unwrap();
    symlink("missing/a.npy", at("astray")).unwrap();
    for name in ["circle", "astray", "short"] {
        assert_eq!(save(3, &at(name)).unwrap_err().kind(), ErrorKind::Io);
        assert!(at(name).is_symlink());
    }
}

#[test]
fn a_pipe_is_written_to_and_not_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let [pipe, file] = ["pipe", "file"].map(|name| folder.path().join(name));
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let reader = thread::spawn({
        let pipe = pipe.clone();
        move || fs::read(pipe).unwrap()
    });
    save(5, &pipe).and(save(5, &file)).unwrap();
    assert!(pipe.metadata().unwrap().file_type().is_fifo());
    assert_eq!(reader.join().unwrap(), fs::read(file).unwrap());
}
