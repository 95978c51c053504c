//! Where arrays live and kernels run.

use std::sync::Arc;
use std::{env, fmt};

use bytemuck::Pod;

use crate::cuda::{self, Gpu, Limits, Memory};
use crate::{Error, ErrorKind, Result, explain, gil};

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
#[derive(Clone, PartialEq, Eq)]
pub struct Device(Option<Arc<Gpu>>);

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
        Self(None)
    }

    /// A name for people to read, such as `NVIDIA H100 80GB HBM3` or `CPU`.
    pub fn name(&self) -> &str {
        self.as_gpu().map_or("CPU", |gpu| gpu.name())
    }

    /// Waits for all queued work. Reading an array waits too, so this is only needed for timing.
    pub fn synchronize(&self) -> Result<()> {
        self.as_gpu().map_or(Ok(()), |gpu| gil::released(|| gpu.synchronize()))
    }

    /// Whether it is a GPU, and not the CPU.
    pub fn is_gpu(&self) -> bool {
        self.0.is_some()
    }

    pub(crate) fn from_gpu(gpu: Arc<Gpu>) -> Self {
        Self(Some(gpu))
    }

    /// What CUDA is scheduled for: this GPU, or for the CPU an H100.
    pub(crate) fn limits(&self) -> &Limits {
        self.as_gpu().map_or(&Limits::H100, |gpu| gpu.limits())
    }

    /// About how many instructions on one item it runs while it moves a byte of memory.
    pub(crate) fn instructions_per_byte(&self) -> f64 {
        self.as_gpu().map_or(2.0, |gpu| gpu.limits().instructions_per_byte())
    }

    /// The same while it starts a call, which takes about 2 µs.
    pub(crate) fn instructions_per_call(&self) -> f64 {
        2e-6 * self.as_gpu().map_or(5e9, |gpu| gpu.limits().instructions_per_second())
    }

    pub(crate) fn as_gpu(&self) -> Option<&Arc<Gpu>> {
        self.0.as_ref()
    }

    pub(crate) fn gpu(&self) -> Result<&Arc<Gpu>> {
        let on_cpu = || Error::new(ErrorKind::Unsupported, "the CPU does not run CUDA source");
        self.as_gpu().ok_or_else(on_cpu)
    }

    /// A GPU's memory, with unspecified contents.
    pub(crate) fn scratch(&self, bytes: usize) -> Result<Memory> {
        self.gpu()?.allocate(bytes)
    }

    /// The same with a copy of `items`.
    pub(crate) fn scratch_of<T: Pod>(&self, items: &[T]) -> Result<Memory> {
        let memory = self.scratch(size_of_val(items))?;
        memory.write(0, bytemuck::cast_slice(items)).map(|()| memory)
    }

    /// Gives scratch that is no longer used back to the driver.
    pub(crate) fn release_idle(&self) {
        self.0.iter().for_each(|gpu| gpu.release_idle());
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
    let lower = choice.to_ascii_lowercase();
    let index = lower.strip_prefix("cuda:").and_then(|index| index.parse().ok());
    if index.is_some() || lower == "cpu" {
        return Ok(index);
    }
    let message = format!("TILEFUSE_DEVICE is `{choice}`; set it to `cpu`, `cuda` or `cuda:N`");
    Err(Error::new(ErrorKind::InvalidArgument, message))
}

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
