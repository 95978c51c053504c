//! The limits of real GPUs, one of each architecture.

use tilefuse::__testing::Limits;

/// What is the same on all of them.
pub const REGISTERS: u32 = 1 << 16;
pub const MOST_THREADS: u32 = 1024;
pub const MOST_BLOCKS: u32 = i32::MAX as u32;
pub const STATIC_SHARED_BYTES: u32 = 48 << 10;

/// Larger parameters need Volta, NVRTC 12.1 and driver 530.
pub const PARAMETER_BYTES: usize = 4096;

#[derive(Clone, Copy, Debug)]
pub struct GpuModel {
    pub name: &'static str,
    pub limits: Limits,
    pub blocks_per_sm: u32,
}

pub const GPUS: [GpuModel; 9] = [
    gpu("GTX 980", 52, 16, [2048, 32], [48, 96], 1216, 32, [224, 2]),
    gpu("GTX 1080", 61, 20, [2048, 32], [48, 96], 1733, 32, [320, 2]),
    gpu("V100", 70, 80, [2048, 32], [96, 96], 1530, 2, [900, 6]),
    gpu("T4", 75, 40, [1024, 16], [64, 64], 1590, 32, [320, 4]),
    gpu("A100", 80, 108, [2048, 32], [163, 164], 1410, 2, [1555, 40]),
    gpu("RTX 3090", 86, 82, [1536, 16], [99, 100], 1695, 64, [936, 6]),
    gpu("RTX 4090", 89, 128, [1536, 24], [99, 100], 2520, 64, [1008, 72]),
    gpu("H100", 90, 132, [2048, 32], [227, 228], 1980, 2, [3352, 50]),
    gpu("RTX 5090", 120, 170, [1536, 24], [99, 100], 2407, 64, [1792, 96]),
];

/// The threads and blocks are an SM's. The KiB of shared memory are a block's and an SM's.
/// The last two are the GB/s of the memory and the MiB of the L2 cache.
#[allow(clippy::too_many_arguments)]
const fn gpu(
    name: &'static str,
    architecture: u32,
    sm_count: u32,
    [threads_per_sm, blocks_per_sm]: [u32; 2],
    shared: [u32; 2],
    megahertz: u64,
    f64_slowdown: u32,
    [bandwidth, l2]: [u32; 2],
) -> GpuModel {
    let limits = Limits {
        architecture,
        sm_count,
        threads_per_sm,
        shared_per_block: STATIC_SHARED_BYTES,
        most_shared_per_block: shared[0] << 10,
        shared_per_sm: shared[1] << 10,
        has_cooperative_launch: architecture >= 60,
        clock_hz: megahertz * 1_000_000,
        f64_slowdown,
        bandwidth: bandwidth as u64 * 1_000_000_000,
        l2_bytes: l2 << 20,
        most_blocks: Limits::H100.most_blocks,
    };
    GpuModel { name, limits, blocks_per_sm }
}

impl GpuModel {
    /// How many blocks an SM holds, if a block has so many threads and bytes of shared memory.
    pub fn occupancy(&self, threads: u32, registers: u32, shared_bytes: u32) -> u32 {
        let limits = &self.limits;
        if threads > MOST_THREADS || shared_bytes > limits.most_shared_per_block {
            return 0;
        }
        let warps = threads.div_ceil(32);
        // Each of four schedulers has its share of the registers.
        let by_registers = 4 * (REGISTERS / 4 / 32 / registers.max(1).next_multiple_of(8)) / warps;
        let reserved = if limits.architecture >= 80 { 1024 } else { 0 };
        by_registers
            .min(limits.shared_per_sm / (shared_bytes + reserved).max(1))
            .min(limits.threads_per_sm / 32 / warps)
            .min(self.blocks_per_sm)
    }
}

#[test]
fn the_table_agrees_with_the_library_and_with_a_real_gpu() {
    let row = |architecture| GPUS.into_iter().find(|gpu| gpu.limits.architecture == architecture);
    assert_eq!(row(90).unwrap().limits, Limits::H100);
    let Ok(best) = tilefuse::Device::best() else { return };
    let real = tilefuse::__testing::limits(&best);
    if let Some((real, gpu)) = real.and_then(|real| Some((real, row(real.architecture)?))) {
        let Limits { sm_count, clock_hz, has_cooperative_launch, f64_slowdown, .. } = real;
        let same = Limits { bandwidth: real.bandwidth, l2_bytes: real.l2_bytes, ..gpu.limits };
        assert_eq!(
            real,
            Limits { sm_count, clock_hz, has_cooperative_launch, f64_slowdown, ..same }
        );
        // The cost models were fitted to this GPU, with these ratios.
        if sm_count == 132 && best.name().contains("H100 80GB HBM3") {
            assert!(real.bandwidth.abs_diff(gpu.limits.bandwidth) < 20_000_000_000, "{real:?}");
        }
    }
}
