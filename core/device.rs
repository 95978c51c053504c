//! Where arrays live and kernels run.

use std::sync::Arc;
use std::{env, fmt};

use bytemuck::Pod;

use crate::cuda::{self, Gpu, Limits, Memory};
use crate::{Error, ErrorKind, Result, explain};

/// An NVIDIA GPU, or the CPU. A kernel runs on the device that holds its arrays.
///
/// A `Device` is a handle: it is cheap to clone, any thread may use it, and two handles are equal
/// if they name the same device.
///
/// ```
/// use tilefuse::Device;
///
/// let device = Device::best()?;
/// let grid = device.from_fn([2, 3], |[row, column]| (10 * row + column) as f32)?;
/// assert_eq!(grid.to_vec()?, [0.0, 1.0, 2.0, 10.0, 11.0, 12.0]);
/// # Ok::<(), tilefuse::Error>(())
/// ```
#[derive(Clone)]
pub struct Device(Backend);

/// What runs a device's kernels.
#[derive(Clone)]
pub(crate) enum Backend {
    Cpu,
    Cuda(Arc<Gpu>),
}

impl Device {
    /// The first NVIDIA GPU, or the CPU if there is none. Setting `TILEFUSE_DEVICE` to `cpu`,
    /// `cuda` or `cuda:N` overrides the choice.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Unavailable`] if there is a GPU that cannot be used, for want of NVRTC say.
    /// The CPU does not stand in for it, since that could be a thousand times slower.
    pub fn best() -> Result<Self> {
        Self::best_for(0)
    }

    /// The best device for the process that has this `place` among those that share a machine.
    pub(crate) fn best_for(place: usize) -> Result<Self> {
        let dealt = || Self::cuda(if place == 0 { 0 } else { place % cuda::count().max(1) });
        let choice = env::var_os("TILEFUSE_DEVICE").unwrap_or_default();
        match choice.to_string_lossy().trim() {
            "" if cuda::is_present() => dealt(),
            "" => Ok(Self::cpu()),
            choice if choice.eq_ignore_ascii_case("cuda") => dealt(),
            choice => parse_choice(choice)?.map_or(Ok(Self::cpu()), Self::cuda),
        }
    }

    /// The GPU that the CUDA driver numbers `index`, on its primary context.
    ///
    /// The first call for a GPU takes a fraction of a second. It then stays open.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Unavailable`] if the GPU, its driver or a suitable NVRTC is missing.
    pub fn cuda(index: usize) -> Result<Self> {
        cuda::open(index).map(Self::from_gpu)
    }

    /// The CPU. Kernels run on the library's worker pool, or on the rayon pool that they are called in.
    pub fn cpu() -> Self {
        Self(Backend::Cpu)
    }

    /// A name for people to read, such as `NVIDIA H100 80GB HBM3` or `CPU`.
    pub fn name(&self) -> &str {
        match &self.0 {
            Backend::Cpu => "CPU",
            Backend::Cuda(gpu) => gpu.name(),
        }
    }

    /// Waits for all queued work. Reading an array waits too, so this is only needed for timing.
    pub fn synchronize(&self) -> Result<()> {
        match &self.0 {
            Backend::Cpu => Ok(()),
            Backend::Cuda(gpu) => gpu.synchronize(),
        }
    }

    pub(crate) fn from_gpu(gpu: Arc<Gpu>) -> Self {
        Self(Backend::Cuda(gpu))
    }

    /// What CUDA is scheduled for: this GPU, or for the CPU an H100.
    pub(crate) fn limits(&self) -> &Limits {
        match &self.0 {
            Backend::Cpu => &Limits::H100,
            Backend::Cuda(gpu) => gpu.limits(),
        }
    }

    pub(crate) fn is_gpu(&self) -> bool {
        matches!(self.0, Backend::Cuda(_))
    }

    pub(crate) fn gpu(&self) -> Result<&Arc<Gpu>> {
        match &self.0 {
            Backend::Cuda(gpu) => Ok(gpu),
            Backend::Cpu => {
                Err(Error::new(ErrorKind::Unsupported, "the CPU does not run CUDA source"))
            }
        }
    }

    /// A GPU's memory, with unspecified contents.
    pub(crate) fn scratch(&self, bytes: usize) -> Result<Memory> {
        self.gpu()?.allocate(bytes)
    }

    /// The same with a copy of `items`.
    pub(crate) fn scratch_of<T: Pod>(&self, items: &[T]) -> Result<Memory> {
        let memory = self.scratch(size_of_val(items))?;
        memory.gpu().write(&memory, 0, bytemuck::cast_slice(items)).map(|()| memory)
    }

    /// Gives scratch that is no longer used back to the driver.
    pub(crate) fn release_idle(&self) {
        self.gpu().into_iter().for_each(|gpu| gpu.release_idle());
    }

    pub(crate) fn backend(&self) -> &Backend {
        &self.0
    }
}

/// Notes that the CPU runs a call of the kernel `name`, and dumps its CUDA `source` if that is asked for.
pub(crate) fn note_cpu_call(name: &str, source: impl FnOnce() -> Result<String>) -> Result<()> {
    explain::on_cpu(name);
    if cuda::is_dumping() {
        cuda::dump(name, &source()?);
    }
    Ok(())
}

/// The number of the GPU that a value of `TILEFUSE_DEVICE` names, or `None` for the CPU.
fn parse_choice(choice: &str) -> Result<Option<usize>> {
    match choice.to_ascii_lowercase().as_str() {
        "cpu" => Ok(None),
        other => match other.strip_prefix("cuda:").map(str::parse) {
            Some(Ok(index)) => Ok(Some(index)),
            _ => Err(Error::new(
                ErrorKind::InvalidArgument,
                format!("TILEFUSE_DEVICE is `{choice}`; set it to `cpu`, `cuda` or `cuda:N`"),
            )),
        },
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Backend::Cpu, Backend::Cpu) => true,
            (Backend::Cuda(left), Backend::Cuda(right)) => left.id() == right.id(),
            _ => false,
        }
    }
}

impl Eq for Device {}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.name()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_choice_of_device_is_parsed_strictly() {
        assert_eq!(parse_choice("CPU").unwrap(), None);
        assert_eq!(parse_choice("cuda:12").unwrap(), Some(12));
        for wrong in ["gpu", "cuda:", "cuda:-1", "cuda0", "cpu:0", "cuda:1:2"] {
            assert_eq!(parse_choice(wrong).unwrap_err().kind(), ErrorKind::InvalidArgument);
        }
    }
}
