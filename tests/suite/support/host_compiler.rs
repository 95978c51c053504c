//! Builds C++ with the host's compiler, and keeps the results from one run to the next.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex};
use std::{env, fs};

use sha2::{Digest, Sha256};

/// The compiler that `CXX` names, or else `c++`.
pub struct HostCompiler {
    program: OsString,
    version: String,
}

/// A program or a library.
pub struct Built {
    /// Its sources lie beside it.
    pub path: PathBuf,
    /// Whether the compiler ran just now.
    pub is_fresh: bool,
}

impl HostCompiler {
    /// The compiler, or why there is none.
    pub fn get() -> Result<&'static Self, &'static str> {
        static COMPILER: LazyLock<Option<HostCompiler>> = LazyLock::new(|| {
            let program = env::var_os("CXX").unwrap_or("c++".into());
            let output = Command::new(&program).arg("--version").output().ok()?;
            let version = String::from_utf8_lossy(&output.stdout).into_owned();
            output.status.success().then_some(HostCompiler { program, version })
        });
        if !cfg!(target_os = "linux") {
            return Err("it needs Linux");
        }
        COMPILER.as_ref().ok_or("there is no C++ compiler; install g++, or set CXX")
    }

    pub fn is_clang(&self) -> bool {
        self.version.contains("clang")
    }

    /// Runs the compiler in a folder that holds `files`, given by name and text. It fails with the
    /// compiler's messages.
    pub fn build(&self, files: &[(&str, &str)], arguments: &[&str]) -> Result<Built, String> {
        static LOCKS: Mutex<BTreeMap<String, Arc<Mutex<()>>>> = Mutex::new(BTreeMap::new());
        let digest = Sha256::digest(format!("{:?}", (&self.version, files, arguments)));
        let key: String = digest[..12].iter().map(|byte| format!("{byte:02x}")).collect();
        let lock = Arc::clone(LOCKS.lock().unwrap().entry(key.clone()).or_default());
        let _building = lock.lock().unwrap();

        let root = scratch_folder().join("c++");
        let (folder, path) = (root.join(&key), root.join(&key).join("built"));
        if path.exists() {
            return Ok(Built { path, is_fresh: false });
        }
        // Another process may be building the same thing, so the folder appears whole or not at all.
        fs::create_dir_all(&root).unwrap();
        let staging = tempfile::tempdir_in(&root).unwrap();
        for (name, text) in files {
            fs::write(staging.path().join(name), text).unwrap();
        }
        let output = Command::new(&self.program)
            .current_dir(&staging)
            .args(["-std=c++17", "-pipe", "-o", "built"])
            .arg(format!("-fdebug-prefix-map={}={}", staging.path().display(), folder.display()))
            .args(arguments)
            .output()
            .unwrap();
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into_owned());
        }
        let moved = fs::rename(&staging, &folder);
        assert!(path.exists(), "cannot keep {}: {moved:?}", path.display());
        Ok(Built { path, is_fresh: true })
    }
}

/// Cargo's folder for tests' files or, if the binary was carried to another machine, its own.
fn scratch_folder() -> PathBuf {
    let cargo = Path::new(env!("CARGO_TARGET_TMPDIR"));
    if cargo.is_dir() {
        cargo.to_owned()
    } else {
        env::current_exe().unwrap().with_file_name("tmp")
    }
}
