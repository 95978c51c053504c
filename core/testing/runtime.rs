//! Plugs in another driver, launches hand-written CUDA, and counts what a device has done.

use std::sync::Arc;

pub use crate::cuda::driver::{Driver, GraphLaunch, GraphNode, LaunchConfig, Loaded, Rows};
pub use crate::cuda::limits::Limits;
pub use crate::cuda::nvrtc::entries::Entry;
pub use crate::cuda::nvrtc::report::{Compiled, compile, compile_with, nvrtc_version};
use crate::cuda::{self, Gpu};
use crate::{Array, Device, Error, ErrorKind, Result};

/// A GPU that `driver` runs. Its pool keeps at most `pool_bytes` idle; with 0, every allocation
/// reaches the driver at its exact size.
pub fn device_with_driver(
    name: &str,
    limits: Limits,
    pool_bytes: usize,
    driver: impl Driver + 'static,
) -> Device {
    Device::from_gpu(Arc::new(Gpu::new(name.to_owned(), limits, pool_bytes, Box::new(driver))))
}

/// The CUDA that keeps a loop's books, with the call that ends a graph's loop.
pub fn steps_source() -> Result<String> {
    crate::exec::steps_source(true)
}

/// An error for a [`Driver`] to return.
pub fn driver_error(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Driver, message)
}

/// The limits of a GPU, or `None` for the CPU.
pub fn limits(device: &Device) -> Option<Limits> {
    device.gpu().ok().map(|gpu| *gpu.limits())
}

/// What a GPU has done since it was opened. All are 0 for the CPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    /// The bytes held from the driver, in use or idle in the pool.
    pub held_bytes: usize,
    /// The most that `held_bytes` has been since [`reset_peak`].
    pub peak_bytes: usize,
    /// The allocations that reached the driver.
    pub allocations: u64,
    /// The distinct modules that were asked for.
    pub modules: usize,
    /// Those of them that the disk cache did not have.
    pub compilations: u64,
}

/// The counts of `device`, to which every thread that uses it adds.
pub fn statistics(device: &Device) -> Statistics {
    let Ok(gpu) = device.gpu() else { return Statistics::default() };
    let usage = gpu.usage();
    Statistics {
        held_bytes: usage.held_bytes,
        peak_bytes: usage.peak_bytes.get().unwrap_or(0),
        allocations: usage.allocations.get().unwrap_or(0),
        modules: gpu.modules(),
        compilations: crate::sync::lock(&gpu.compilations).get().unwrap_or(0),
    }
}

/// Empties the pool, and counts the peak anew from the bytes in use.
pub fn reset_peak(device: &Device) {
    if let Ok(gpu) = device.gpu() {
        gpu.reset_peak();
    }
}

/// The address of an array's first column and its column stride, or `None` on the CPU.
pub fn device_columns<T>(array: &Array<T>) -> Option<(u64, usize)> {
    Some((array.storage().address()?, array.storage().column_stride()))
}

/// Hand-written CUDA, loaded as generated source is.
pub struct RawModule {
    gpu: Arc<Gpu>,
    module: Arc<cuda::Module>,
}

impl RawModule {
    /// Each entry takes one struct of 8-byte members, by value.
    pub fn load(device: &Device, name: &str, source: &str, entries: &[&str]) -> Result<Self> {
        let gpu = Arc::clone(device.gpu()?);
        Ok(Self { module: gpu.load(name, source, entries)?, gpu })
    }

    /// Queues the entry of that number.
    ///
    /// # Safety
    ///
    /// `arguments` must fill the entry's struct. On a real GPU the kernel must stay within live arrays.
    pub unsafe fn launch(
        &self,
        entry: usize,
        launch: LaunchConfig,
        arguments: &[u64],
    ) -> Result<()> {
        self.gpu.launch(self.module.function(entry)?, launch, arguments)
    }

    /// The same with all blocks running together, or `false` if they cannot.
    ///
    /// # Safety
    ///
    /// As for [`launch`](Self::launch).
    pub unsafe fn launch_cooperative(
        &self,
        entry: usize,
        launch: LaunchConfig,
        arguments: &[u64],
    ) -> Result<bool> {
        self.gpu.launch_cooperative(self.module.function(entry)?, launch, arguments)
    }
}
