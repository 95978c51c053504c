//! What a [`Gpu`](super::Gpu) needs from whatever runs its kernels: NVIDIA's driver, or an emulator.

use crate::Result;

/// The geometry of one launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaunchConfig {
    /// The blocks in the grid, which has one axis.
    pub blocks: u32,
    /// The threads in a block, which has one axis.
    pub threads: u32,
    /// The dynamic shared memory of a block.
    pub shared_bytes: u32,
}

/// Evenly spaced runs of bytes on a device. On the host they lie end to end, which says how many
/// there are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rows {
    /// Where the first row starts.
    pub start: u64,
    /// The bytes in a row.
    pub width: usize,
    /// The bytes from the start of one row to the start of the next.
    pub pitch: usize,
}

impl Rows {
    /// Where each row starts, without end.
    pub fn starts(self) -> impl Iterator<Item = u64> {
        (0..).map(move |row| self.start + row * self.pitch as u64)
    }
}

/// A module that is ready to launch.
#[derive(Clone, Debug)]
pub struct Loaded {
    /// A handle for each entry, good for as long as the driver lives.
    pub functions: Vec<u64>,
    /// Whether the compiler ran, for want of a cached result.
    pub compiled: bool,
    /// What ptxas said of the kernels, if it made them.
    pub log: String,
}

/// One launch of a graph.
#[derive(Clone, Copy, Debug)]
pub struct GraphNode<'a> {
    /// The handle of an entry.
    pub function: u64,
    /// Its geometry.
    pub launch: LaunchConfig,
    /// The members of its one parameter.
    pub arguments: &'a [u64],
    /// Whether its blocks must all run together.
    pub is_cooperative: bool,
    /// Whether it waits for the kernel before it by itself, as in a programmatic dependent launch.
    pub starts_early: bool,
}

/// Queues a graph. It must be dropped before its driver.
pub type GraphLaunch = Box<dyn Fn() -> Result<()>>;

/// Queues of work that other code has on the same GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "python"), allow(dead_code, reason = "only Python names streams"))]
pub enum Streams {
    /// The stream that has this handle, which must be live.
    One(u64),
    /// All streams of the context, for when the one that matters is not known or may be gone.
    All,
}

/// One queue of work on one GPU. Calls take effect in the order in which they are made, from
/// whichever thread.
///
/// The caller passes only live addresses and handles that this driver gave, and no empty range.
pub trait Driver: Send + Sync {
    /// The size of the GPU's memory.
    fn total_bytes(&self) -> usize {
        usize::MAX
    }

    /// The address of `bytes` new bytes, or `None` if there is no room.
    fn allocate(&self, bytes: usize) -> Result<Option<u64>>;

    /// Pinned host memory, which copies reach at the speed of the bus. It is never freed.
    fn allocate_pinned(&self, _bytes: usize) -> Option<&'static mut [u8]> {
        None
    }

    /// Whether this GPU can use the byte at an address that the user gave.
    fn can_reach(&self, _address: u64) -> Result<bool> {
        Ok(true)
    }

    /// Frees an allocation once queued work is done with it.
    fn free(&self, address: u64) -> Result<()>;

    /// Copies to the device. `bytes` is not used after the call.
    fn write(&self, rows: Rows, bytes: &[u8]) -> Result<()>;

    /// Copies from the device, and waits for that.
    fn read(&self, rows: Rows, bytes: &mut [u8]) -> Result<()>;

    /// Copies between ranges on the device that do not overlap.
    fn copy(&self, to: u64, from: u64, bytes: usize) -> Result<()>;

    /// Compiles CUDA source and finds its `entries`.
    fn load(&self, name: &str, source: &str, entries: &[&str]) -> Result<Loaded>;

    /// Queues an entry whose one parameter is a struct made of `arguments`.
    fn launch(&self, function: u64, launch: LaunchConfig, arguments: &[u64]) -> Result<()>;

    /// How many blocks of such a launch one SM can hold at once.
    fn blocks_per_sm(&self, function: u64, launch: LaunchConfig) -> Result<u32>;

    /// Like [`launch`](Self::launch), but all blocks run together, so that they can wait for each
    /// other. Where they cannot, it queues nothing and gives `false`.
    fn launch_cooperative(
        &self,
        function: u64,
        launch: LaunchConfig,
        arguments: &[u64],
    ) -> Result<bool>;

    /// Whether a kernel can end a graph's loop, by `cudaGraphSetConditional`.
    fn has_conditionals(&self) -> bool {
        false
    }

    /// A graph of the nodes of all `steps` in order, or `None` if the driver has no graphs.
    ///
    /// If it `is_loop`, the steps go round until the last kernel of one clears its conditions. The driver puts
    /// their number and up to two handles in place of that kernel's last three arguments.
    fn build_graph(
        &self,
        _steps: &[Vec<GraphNode>],
        _is_loop: bool,
    ) -> Result<Option<GraphLaunch>> {
        Ok(None)
    }

    /// Waits for all queued work.
    fn synchronize(&self) -> Result<()>;

    /// The GPU's number and the handle of this queue's stream, as other CUDA code knows them.
    fn handles(&self) -> Option<(usize, u64)> {
        None
    }

    /// Makes this queue's later work wait for what the `others` have queued so far.
    fn follow(&self, _others: Streams) -> Result<()> {
        Ok(())
    }

    /// Makes the later work of the `others` wait for what this queue has so far.
    fn precede(&self, _others: Streams) -> Result<()> {
        self.synchronize()
    }
}
