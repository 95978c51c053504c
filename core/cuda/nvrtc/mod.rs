//! Compiles CUDA source to a cubin with NVRTC, which is found and loaded at run time.
//!
//! A cubin, unlike PTX, needs no further compiling, and runs on any driver of its major version.

pub(crate) mod entries;
mod library;
#[cfg(feature = "testing")]
pub(crate) mod report;
mod search;

use std::path::{Path, PathBuf};
use std::{fmt, thread};

use super::cache::Key;
use super::dump::file_stem;
use super::installation::OLDEST_CUDA;
use crate::{Error, ErrorKind, Result};
use library::Library;
pub(super) use library::Output;

/// Compiling this makes NVRTC load the rest of itself, which the first real kernel then need not wait for.
/// Its cubin holds the number of NVRTC's build, which no function tells.
const TRIAL: &str =
    r#"extern "C" __global__ void trial(float* x) { *x = expf(*x) + __CUDACC_VER_BUILD__; }"#;
pub(super) const TRIAL_ENTRY: &str = "trial";

/// NVRTC recurses along chains of dependent values, which would overflow the stack of an ordinary thread.
const STACK_BYTES: usize = 256 << 20;

/// What an NVRTC must be good for.
#[derive(Clone, Copy)]
pub(crate) struct Needs {
    pub(crate) architecture: u32,
    /// The newest major version of CUDA that the driver runs, if the cubins are to be run.
    pub(crate) driver_major: Option<u32>,
}

/// An NVRTC, set up for one architecture.
pub(crate) struct Compiler {
    library: Library,
    path: PathBuf,
    options: Vec<String>,
    trial: Vec<u8>,
}

impl Compiler {
    /// The first NVRTC that meets `needs`.
    pub(crate) fn find(needs: Needs) -> Result<Self> {
        Self::find_within(search::named().as_deref(), needs)
    }

    /// The same, looking only at `place` if there is one.
    fn find_within(place: Option<&Path>, needs: Needs) -> Result<Self> {
        search::first(place, needs).map_err(|search| {
            let message = format!("{search}\n{}", needs.remedy());
            Error::new(ErrorKind::Unavailable, message)
        })
    }

    /// A cubin that it made, whose one entry is [`TRIAL_ENTRY`].
    pub(super) fn trial(&self) -> &[u8] {
        &self.trial
    }

    /// Covers everything that decides what `source` compiles to.
    pub(crate) fn key(&self, source: &str) -> Key {
        key(self.library.version(), &self.trial, &self.options, source)
    }

    /// `name` is for messages. The log says what each kernel needs.
    pub(crate) fn compile(&self, name: &str, source: &str) -> Result<Output> {
        let options = self.options.iter().map(String::as_str).chain(["--ptxas-options=-v"]);
        let compile = || self.library.compile(&format!("{}.cu", file_stem(name)), source, options);
        let outcome = thread::scope(|scope| {
            let compiling =
                thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, compile);
            let compiling = compiling.map_err(|error| {
                let message = format!("no thread could be started to compile a kernel: {error}");
                Error::new(ErrorKind::OutOfMemory, message)
            })?;
            compiling.join().map_err(|_| Error::internal(format!("compiling `{name}` panicked")))
        })?;
        let output = outcome.map_err(|log| {
            if log.contains("parameter space overflowed") {
                let message = format!(
                    "`{name}` reads more arrays than one launch can be given on this GPU; put \
                     several in one array of structs, or `apply` a part of the expression first"
                );
                return Error::new(ErrorKind::Unsupported, message);
            }
            Error::internal(format!(
                "{self} could not compile `{name}` (TILEFUSE_DUMP=folder saves the source):\n{log}"
            ))
        })?;
        log::trace!("{self} compiled `{name}`\n{}", output.log);
        Ok(output)
    }

    /// Fails with the reason why the library at `path` will not do.
    fn open(path: &Path, needs: Needs) -> Result<Self, String> {
        let library = Library::open(path)?;
        let architecture = needs.target(library.version(), &library.architectures())?;
        // Hopper's own instructions need a cubin that is for it alone.
        let suffix = if needs.architecture == 90 { "a" } else { "" };
        // The IR places every fused multiply-add, so that all schedules round alike.
        let mut options = vec![
            format!("-arch=sm_{architecture}{suffix}"),
            "--fmad=false".into(),
            "--std=c++17".into(),
        ];
        if library.version() >= (12, 9) {
            // NVRTC's own cache would only duplicate ours, and a hit in it reports no registers.
            options.push("--no-cache".into());
        }
        let trial = library
            .compile("trial.cu", TRIAL, options.iter().map(String::as_str))
            .map_err(|log| format!("it cannot compile: {log}"))?;
        Ok(Self { library, path: path.to_owned(), options, trial: trial.cubin })
    }
}

impl fmt::Display for Compiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (major, minor) = self.library.version();
        write!(f, "NVRTC {major}.{minor} ({})", self.path.display())
    }
}

fn key((major, minor): (u32, u32), trial: &[u8], options: &[String], source: &str) -> Key {
    let (version, options) = (format!("log and cubin of NVRTC {major}.{minor}"), options.join(" "));
    Key::new([version.as_bytes(), trial, options.as_bytes(), source.as_bytes()])
}

impl Needs {
    /// The architecture that an NVRTC of this version should compile for, or why it will not do.
    fn target(self, (major, minor): (u32, u32), supported: &[u32]) -> Result<u32, String> {
        let wanted = self.architecture;
        let refuse = |why: &str| Err(format!("NVRTC {major}.{minor} is {why}"));
        if major < OLDEST_CUDA {
            return refuse("too old for tilefuse");
        }
        if let Some(driver) = self.driver_major.filter(|&driver| driver < major) {
            return refuse(&format!("too new for the driver, which runs CUDA {driver}"));
        }
        // A cubin also runs on later GPUs of its own generation.
        let runs = |&&candidate: &&u32| candidate / 10 == wanted / 10 && candidate <= wanted;
        match supported.iter().filter(runs).max() {
            Some(&architecture) => Ok(architecture),
            None if supported.iter().any(|&other| other > wanted) => {
                refuse(&format!("too new for the GPU, an sm_{wanted}"))
            }
            None => refuse(&format!("too old for the GPU, an sm_{wanted}")),
        }
    }

    fn remedy(self) -> String {
        // CUDA 13 dropped the GPUs before Turing.
        let (major, wheel) = if self.driver_major == Some(12) || self.architecture < 75 {
            (12, "nvidia-cuda-nvrtc-cu12")
        } else {
            (13, "\"nvidia-cuda-nvrtc==13.*\"")
        };
        format!(
            "NVRTC is NVIDIA's run-time compiler, and does not come with the driver. Get it with \
             `pip install -U {wheel}`, with `conda install -c conda-forge cuda-nvrtc={major}`, or with the \
             CUDA {major} toolkit. If it is somewhere else, set TILEFUSE_NVRTC to its file or folder."
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gpu(architecture: u32) -> Needs {
        Needs { architecture, driver_major: Some(13) }
    }

    #[test]
    fn a_gpu_takes_the_newest_cubin_of_its_own_generation() {
        let target = |architecture| gpu(architecture).target((13, 0), &[75, 80, 86, 90, 120]);
        assert_eq!([90, 89, 121].map(target), [Ok(90), Ok(86), Ok(120)]);
        assert!(target(70).unwrap_err().contains("too new for the GPU"));
        assert!(target(130).unwrap_err().contains("too old for the GPU"));
        assert!(gpu(80).target((11, 8), &[80]).unwrap_err().contains("too old"));
    }

    #[test]
    fn an_old_gpu_is_sent_to_cuda_12() {
        assert!(gpu(70).remedy().contains("nvidia-cuda-nvrtc-cu12"));
        assert!(gpu(75).remedy().contains("nvidia-cuda-nvrtc==13"));
    }

    #[test]
    fn the_key_covers_the_version_the_options_and_the_source() {
        let key =
            |version, option: &str, source| key(version, b"trial", &[option.to_owned()], source);
        let others = [key((13, 1), "-a", "x"), key((13, 0), "-b", "x"), key((13, 0), "-a", "y")];
        assert!(!others.contains(&key((13, 0), "-a", "x")));
    }
}
