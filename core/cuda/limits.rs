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
    /// The number of streaming multiprocessors (SMs).
    pub sm_count: u32,
    /// The most threads that can be resident on one of them.
    pub threads_per_sm: u32,
    /// The most blocks that a slice launches at once.
    pub most_blocks: u32,
    /// The bytes of shared memory that a block may use without opting in to more.
    pub shared_per_block: u32,
    /// The most that it may use. A launch that needs more than `shared_per_block` opts in by itself.
    pub most_shared_per_block: u32,
    /// The shared memory of an SM, of which the driver may keep 1 KiB for each block.
    pub shared_per_sm: u32,
    /// Whether a launch can have all its blocks run together, as a barrier across the grid needs.
    pub has_cooperative_launch: bool,
    /// The peak clock.
    pub clock_hz: u64,
    /// How many times slower `f64` arithmetic is than `f32`.
    pub f64_slowdown: u32,
    /// The peak bandwidth of its memory in bytes a second, or 0 if the driver does not tell it.
    pub bandwidth: u64,
    /// The size of its L2 cache.
    pub l2_bytes: u32,
}

impl Limits {
    /// An H100 SXM, which source is scheduled for when there is no GPU to ask.
    pub const H100: Self = Self {
        architecture: 90,
        sm_count: 132,
        threads_per_sm: 2048,
        most_blocks: 1 << 30,
        shared_per_block: 48 << 10,
        most_shared_per_block: 227 << 10,
        shared_per_sm: 228 << 10,
        has_cooperative_launch: true,
        clock_hz: 1_980_000_000,
        f64_slowdown: 2,
        bandwidth: 3_352_000_000_000,
        l2_bytes: 50 << 20,
    };

    /// The `f32` operations that an SM finishes in a cycle.
    fn f32_lanes(&self) -> f64 {
        if matches!(self.architecture, 60 | 70..=80) { 64.0 } else { 128.0 }
    }

    /// The cycles for which a warp's `f32` instruction holds one of an SM's four schedulers.
    pub(crate) fn issue_cycles(&self) -> f64 {
        4.0 * WARP as f64 / self.f32_lanes()
    }

    /// The `f32` instructions that all threads together can run in a second.
    pub(crate) fn instructions_per_second(&self) -> f64 {
        self.f32_lanes() * f64::from(self.sm_count) * self.clock_hz as f64
    }

    /// Whether a thread can copy 4 bytes or more into shared memory without waiting for them.
    pub(crate) fn copies_asynchronously(&self) -> bool {
        self.architecture >= 80
    }

    /// Whether it has the `mma` instructions that matrix products take, in `f64` if `is_double`.
    pub(crate) fn has_tensor_cores(&self, is_double: bool) -> bool {
        self.architecture >= 80 && (!is_double || self.f64_slowdown <= 2)
    }

    /// The bytes that memory can give each SM in a cycle. If that is unknown, GPUs with fast `f64`
    /// are taken to have stacked memory.
    fn peak_bytes_per_cycle(&self) -> f64 {
        let cycles = f64::from(self.sm_count) * self.clock_hz as f64;
        match self.bandwidth {
            0 if self.f64_slowdown <= 2 => 12.0,
            0 => 4.0,
            bytes => (bytes as f64 / cycles).clamp(1.0, 32.0),
        }
    }

    /// Those that it does give, to a kernel that both reads and writes. This ratio and the next are
    /// rounded, so that boards whose clocks differ a little get the same schedules.
    pub(crate) fn bytes_per_cycle(&self) -> f64 {
        (0.86 * self.peak_bytes_per_cycle() * 4.0).round() / 4.0
    }

    /// The `f32` instructions that can run while memory moves a byte.
    pub(crate) fn instructions_per_byte(&self) -> f64 {
        (self.f32_lanes() / self.peak_bytes_per_cycle()).round()
    }
}

#[cfg(test)]
mod tests {
    use super::Limits;

    #[test]
    fn ratios_follow_the_lanes_and_the_memory() {
        let ratios = |gpu: Limits| (gpu.instructions_per_byte(), gpu.bytes_per_cycle());
        assert_eq!(ratios(Limits::H100), (10.0, 11.0));
        assert_eq!(ratios(Limits { architecture: 80, ..Limits::H100 }), (5.0, 11.0));
        assert_eq!(ratios(Limits { bandwidth: 838_000_000_000, ..Limits::H100 }), (40.0, 2.75));
        assert_eq!(ratios(Limits { bandwidth: 0, f64_slowdown: 64, ..Limits::H100 }), (32.0, 3.5));
    }
}
