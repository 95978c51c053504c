//! Finds the driver and the GPUs, and says what to do when one is missing.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::{env, fs};

use cudarc::driver::sys::CUresult::{CUDA_ERROR_NO_DEVICE, CUDA_ERROR_STUB_LIBRARY, CUDA_SUCCESS};
use libloading::Library;

use super::libcuda::Libcuda;
use super::{Gpu, nvidia};
use crate::sync::lock;
use crate::{Error, ErrorKind, Result};

/// The first major version of CUDA that the generated source is written for.
pub(super) const OLDEST_CUDA: u32 = 12;

/// The driver installs the first. `libcuda.so` is for linking, and is often the toolkit's stub.
const NAMES: &[&str] =
    if cfg!(windows) { &["nvcuda.dll"] } else { &["libcuda.so.1", "libcuda.so"] };

/// Where distributions, containers and WSL put the driver.
const USUAL_FOLDERS: &str = "/usr/lib/x86_64-linux-gnu:/usr/lib/aarch64-linux-gnu:/usr/lib64:\
                             /usr/lib:/usr/local/nvidia/lib64:/usr/lib/wsl/lib";

/// Why no GPU can be opened.
#[derive(Clone)]
enum Obstacle {
    NoDriver,
    StubDriver,
    OldDriver,
    MissingSymbol(&'static str),
    NoDevice,
    Failed(String),
}

/// A driver that has started, and has at least one GPU.
struct Installation {
    cuda: &'static Libcuda,
    /// The newest major version of CUDA that the driver runs.
    cuda_major: u32,
    gpus: usize,
}

/// Whether this process has been given an NVIDIA GPU, usable or not.
pub(crate) fn is_present() -> bool {
    match start_driver() {
        Err(Obstacle::NoDevice) => false,
        Err(Obstacle::NoDriver | Obstacle::StubDriver) => has_device_file(),
        _ => true,
    }
}

/// How many GPUs the driver shows.
pub(crate) fn count() -> usize {
    start_driver().map_or(0, |installation| installation.gpus)
}

/// The GPU of that number. It stays open for the life of the process, with its modules.
pub(crate) fn open(index: usize) -> Result<Arc<Gpu>> {
    static OPEN: Mutex<BTreeMap<usize, Arc<Gpu>>> = Mutex::new(BTreeMap::new());
    let mut open = lock(&OPEN);
    if let Some(gpu) = open.get(&index) {
        return Ok(Arc::clone(gpu));
    }
    let unavailable = |cause: String| {
        let message = format!(
            "cannot use GPU {index}: {cause}\nTo run on the CPU, set TILEFUSE_DEVICE=cpu or call \
             `Device::cpu()`."
        );
        Error::new(ErrorKind::Unavailable, message)
    };
    let Installation { cuda, cuda_major, gpus } =
        start_driver().map_err(|obstacle| unavailable(obstacle.explain()))?;
    if index >= gpus {
        return Err(unavailable(format!("the driver shows {gpus} in all, numbered from 0.")));
    }
    let gpu =
        nvidia::open(cuda, index, cuda_major).map_err(|error| unavailable(error.to_string()))?;
    Ok(Arc::clone(open.entry(index).or_insert(Arc::new(gpu))))
}

fn start_driver() -> Result<Installation, Obstacle> {
    static DRIVER: OnceLock<Result<Libcuda, Obstacle>> = OnceLock::new();
    let cuda = DRIVER.get_or_init(find_driver).as_ref().map_err(Obstacle::clone)?;
    let check = |status| match status {
        _ if status == CUDA_SUCCESS => Ok(()),
        _ if status == CUDA_ERROR_NO_DEVICE => Err(Obstacle::NoDevice),
        _ => Err(Obstacle::Failed(cuda.describe(status))),
    };
    let (mut gpus, mut version) = (0, 0);
    // SAFETY: the driver may be started any number of times, and the pointers are to live integers.
    unsafe {
        check((cuda.cuInit)(0))?;
        check((cuda.cuDeviceGetCount)(&mut gpus))?;
        check((cuda.cuDriverGetVersion)(&mut version))?;
    }
    match version as u32 / 1000 {
        _ if gpus == 0 => Err(Obstacle::NoDevice),
        ..OLDEST_CUDA => Err(Obstacle::OldDriver),
        cuda_major => Ok(Installation { cuda, cuda_major, gpus: gpus as usize }),
    }
}

/// What the loader finds or, if that is a stub, the first real driver that it hides.
fn find_driver() -> Result<Libcuda, Obstacle> {
    let found = NAMES.iter().find_map(|name| load(Path::new(name)));
    if !matches!(found, Some(Err(Obstacle::StubDriver))) {
        return found.unwrap_or(Err(Obstacle::NoDriver));
    }
    let path = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let folders = env::split_paths(&path).chain(USUAL_FOLDERS.split(':').map(PathBuf::from));
    let mut hidden = folders.filter_map(|folder| load(&folder.join(NAMES[0]))?.ok());
    hidden.next().ok_or(Obstacle::StubDriver)
}

/// `None` if there is no such library.
fn load(path: &Path) -> Option<Result<Libcuda, Obstacle>> {
    // SAFETY: this loads NVIDIA's driver library, whose initialisers have no preconditions.
    let cuda = Libcuda::new(unsafe { Library::new(path) }.ok()?).map_err(Obstacle::MissingSymbol);
    // SAFETY: starting the driver has no preconditions.
    let is_stub = |cuda: &Libcuda| unsafe { (cuda.cuInit)(0) } == CUDA_ERROR_STUB_LIBRARY;
    Some(if cuda.as_ref().is_ok_and(is_stub) { Err(Obstacle::StubDriver) } else { cuda })
}

/// Whether there is a `/dev/nvidia0` or the like. A container sees its host's PCI bus whether or
/// not it was given a GPU, but has such a file only if it was.
fn has_device_file() -> bool {
    fs::read_dir("/dev").into_iter().flatten().flatten().any(|entry| {
        let name = entry.file_name();
        let number = name.to_str().and_then(|name| name.strip_prefix("nvidia"));
        number.is_some_and(|number| number.parse::<u32>().is_ok())
    })
}

impl Obstacle {
    fn explain(self) -> String {
        const UPDATE: &str = "Update NVIDIA's driver to release 525 or later.";
        match self {
            Self::NoDriver => "the library of NVIDIA's driver (libcuda.so.1, or nvcuda.dll) could \
                 not be loaded. Install the driver, or add the library's folder to LD_LIBRARY_PATH; start a \
                 container with `--gpus all`."
                .to_owned(),
            Self::StubDriver => "the only libcuda that was found is the CUDA toolkit's stub, which is \
                 for linking. Take the `stubs` folder off LD_LIBRARY_PATH, and install NVIDIA's driver."
                .to_owned(),
            Self::OldDriver => format!("the driver is too old for CUDA {OLDEST_CUDA}. {UPDATE}"),
            Self::MissingSymbol(symbol) => format!("the driver's library has no `{symbol}`. {UPDATE}"),
            Self::NoDevice => "the driver finds no GPU. Check that `nvidia-smi` lists one, and that \
                 CUDA_VISIBLE_DEVICES does not hide it."
                .to_owned(),
            Self::Failed(cause) => format!(
                "the driver did not start: {cause}. Check that `nvidia-smi` works; after an update \
                 of the driver, restart the machine."
            ),
        }
    }
}
