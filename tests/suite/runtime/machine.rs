//! A staged machine: a folder with a mock driver in it, and a child process that sees only that.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, thread};

use rustix::process::{Resource, Rlimit, setrlimit};
use tempfile::TempDir;
use tilefuse::__testing::{LaunchConfig, RawModule, statistics};
use tilefuse::{Device, Result};

use crate::support::host_compiler::HostCompiler;
use crate::support::skip;

pub const SOURCE: &str =
    "struct Call { long long word; };\nextern \"C\" __global__ void idle(const Call call) {}\n";

/// The reports of a child that opened the mock GPU, and had to compile or did not.
pub const COMPILED: &str = "Mock, 1 compiled";
pub const CACHED: &str = "Mock, 0 compiled";

/// The report of one whose blocks could not run together.
pub const APART: &str = "Mock, apart";

/// The variable that gives the bytes past which a child cannot write a file, as on a full disk.
pub const FILE_LIMIT: &str = "MOCK_FILE_LIMIT";

/// The variable that gives the length of the longest array that a child copies.
pub const LONGEST: &str = "MOCK_LONGEST";

pub struct Machine {
    root: TempDir,
    mock: PathBuf,
}

impl Machine {
    /// A machine with a driver and a GPU but no NVRTC, or `None` after a skip.
    pub fn new() -> Option<Self> {
        Self::with_mock(&[])
    }

    /// A machine that lacks nothing.
    pub fn complete() -> Option<Self> {
        Self::new().inspect(|machine| drop(machine.install("loader/libnvrtc.so.13")))
    }

    /// `defines` are for the compiler of `mock_nvidia.cpp`.
    pub fn with_mock(defines: &[&str]) -> Option<Self> {
        let compiler =
            HostCompiler::get().inspect_err(|why| skip(&format!("the mock driver: {why}"))).ok()?;
        let files = [("mock.cpp", include_str!("mock_nvidia.cpp"))];
        let built =
            compiler.build(&files, &[defines, &["-shared", "-fPIC", "mock.cpp", "-ldl"]].concat());
        let mock = built.unwrap_or_else(|log| panic!("{log}")).path;
        let machine = Self { root: tempfile::tempdir().unwrap(), mock };
        machine.install("loader/libcuda.so.1");
        Some(machine)
    }

    /// `loader` is on the loader's path, `bin` on `PATH`, and `home` is the home folder.
    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.path().join(relative)
    }

    /// Puts a copy of the mock at this path.
    pub fn install(&self, relative: &str) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::copy(&self.mock, &path).unwrap();
        path
    }

    /// What [`child`] reports on this machine.
    pub fn run(&self) -> String {
        self.run_with::<&Path>(&[])
    }

    /// The same, with these variables set.
    pub fn run_with<V: AsRef<OsStr>>(&self, variables: &[(&str, V)]) -> String {
        // With this signal ignored, a write past the limit fails and does not kill.
        let output = Command::new("/bin/sh")
            .args(["-c", r#"trap '' XFSZ; exec "$0" "$@""#])
            .arg(env::current_exe().unwrap())
            .args(["--exact", "runtime::machine::child", "--ignored", "--nocapture"])
            .env_clear()
            .env("LD_LIBRARY_PATH", self.path("loader"))
            .env("PATH", self.path("bin"))
            .env("HOME", self.path("home"))
            .envs(variables.iter().map(|(name, value)| (name, value)))
            .current_dir(&self.root)
            .stdin(Stdio::null())
            .output()
            .unwrap();
        let report = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success(), "{report}");
        report.trim_end().to_owned()
    }
}

#[test]
#[ignore = "other tests run it, as a child process"]
fn child() {
    give_up_privileges();
    if let Ok(bytes) = env::var(FILE_LIMIT) {
        let bytes = Some(bytes.parse().unwrap());
        setrlimit(Resource::Fsize, Rlimit { current: bytes, maximum: bytes }).unwrap();
    }
    match use_best_device() {
        Ok(report) => eprintln!("{report}"),
        Err(error) => eprintln!("{error:?}"),
    }
}

/// Makes the modes of files bind this thread and those that it starts, even if the user is root.
fn give_up_privileges() {
    unsafe extern "C" {
        fn capset(header: *mut [u32; 2], sets: *const [u32; 6]) -> i32;
    }
    const VERSION_3: u32 = 0x2008_0522;
    // SAFETY: the arrays have the layouts that this version of the call reads.
    assert_eq!(unsafe { capset(&mut [VERSION_3, 0], &[0; 6]) }, 0);
}

fn use_best_device() -> Result<String> {
    let device = Device::best()?;
    if device == Device::cpu() {
        return Ok("CPU".to_owned());
    }
    // On a thread that did not open the device. The longer array is copied column by column.
    let work = || {
        for len in [5, env::var(LONGEST).map_or(70_000, |len| len.parse().unwrap())] {
            let items: Vec<_> = (0..len).map(|k| (k, !k, k as u8)).collect();
            assert!(device.upload(&items)?.try_clone()?.to_vec()? == items);
        }
        for _ in 0..2 {
            let module = RawModule::load(&device, "a/kernel", SOURCE, &["idle"])?;
            // This leaves memory idle in the pool.
            device.upload(&[0])?;
            // SAFETY: the struct is one word, and the kernel touches nothing.
            unsafe {
                module.launch(0, LaunchConfig { blocks: 1, threads: 1, shared_bytes: 0 }, &[0])
            }?;
        }
        let module = RawModule::load(&device, "a/kernel", SOURCE, &["idle"])?;
        let full = device.filled([1 << 31], 0_u8).unwrap_err().to_string();
        assert_eq!(full.contains("local arrays"), env::var("MOCK_LOCAL_BYTES").is_ok(), "{full}");
        let launch = LaunchConfig { blocks: 2, threads: 1, shared_bytes: 8 };
        // SAFETY: as above.
        let is_cooperative = unsafe { module.launch_cooperative(0, launch, &[0]) }?;
        device.synchronize().map(|()| is_cooperative)
    };
    if !thread::scope(|scope| scope.spawn(work).join().unwrap())? {
        return Ok(APART.to_owned());
    }
    assert_eq!(Device::cuda(0)?, device);
    Ok(format!("{}, {} compiled", device.name(), statistics(&device).compilations))
}
