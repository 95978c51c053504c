//! What a schedule needs to know about a GPU.

/// The threads of a warp.
pub(crate) const WARP: usize = 32;

/// What a launch costs, with the time that its blocks take to start and to drain.
pub(crate) const LAUNCH_SECONDS: f64 = 4e-6;

/// The size and speed of a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Limits {
    /// The compute capability, as in `sm_90`.
    pub architecture: u32,
    /// The number of streaming multiprocessors.
    pub processors: u32,
    /// The most threads that can be resident on one of them.
    pub threads_per_processor: u32,
    /// The bytes of shared memory that a block may use without opting in to more.
    pub shared_per_block: u32,
    /// The most that it may use. A launch that needs more than `shared_per_block` opts in by itself.
    pub most_shared_per_block: u32,
    /// The shared memory of a processor, of which the driver may keep 1 KiB for each block.
    pub shared_per_processor: u32,
    /// Whether a launch can have all its blocks run together, as a barrier across the grid needs.
    pub can_launch_together: bool,
    /// The peak clock.
    pub clock_hz: u64,
    /// How many times slower `f64` arithmetic is than `f32`.
    pub f64_slowdown: u32,
}

impl Limits {
    /// An H100 SXM, which source is scheduled for when there is no GPU to ask.
    pub const H100: Self = Self {
        architecture: 90,
        processors: 132,
        threads_per_processor: 2048,
        shared_per_block: 48 << 10,
        most_shared_per_block: 227 << 10,
        shared_per_processor: 228 << 10,
        can_launch_together: true,
        clock_hz: 1_980_000_000,
        f64_slowdown: 2,
    };

    /// A processor runs an `f32` instruction of 128 threads a cycle.
    pub(crate) fn instructions_per_second(&self) -> f64 {
        128.0 * f64::from(self.processors) * self.clock_hz as f64
    }

    /// Whether a thread can copy 4 bytes or more into shared memory without waiting for them.
    pub(crate) fn copies_asynchronously(&self) -> bool {
        self.architecture >= 80
    }

    /// About how many bytes memory gives each processor in a cycle. Cards with fast `f64` are those
    /// with stacked memory.
    pub(crate) fn bytes_per_cycle(&self) -> f64 {
        if self.f64_slowdown <= 2 { 11.0 } else { 4.0 }
    }
}
