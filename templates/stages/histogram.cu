constexpr bool IS_HISTOGRAM = true;

// The first bins are counted in shared memory. All threads of a block call begin_counts and end_counts,
// and add_pair runs just once for each real pair.
constexpr u32 SHARED_BINS = 2048;
__shared__ u32 block_counts[SHARED_BINS];

__device__ __forceinline__ void begin_counts() {
    for (u32 bin = threadIdx.x; bin < SHARED_BINS; bin += blockDim.x) block_counts[bin] = 0;
    __syncthreads();
}

__device__ __forceinline__ void tally(const Buffer& counts, u32 bin, u32 times = 1) {
    if (bin >= counts.len) return;
    if (bin < SHARED_BINS) atomicAdd(&block_counts[bin], times);
    else atomicAdd(reinterpret_cast<u64*>(counts.base) + bin, u64(times));
}

__device__ __forceinline__ void end_counts(const Buffer& counts) {
    __syncthreads();
    for (u32 bin = threadIdx.x; bin < SHARED_BINS; bin += blockDim.x)
        if (block_counts[bin] != 0) atomicAdd(reinterpret_cast<u64*>(counts.base) + bin, u64(block_counts[bin]));
}
