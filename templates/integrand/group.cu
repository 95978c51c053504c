constexpr u32 WARPS = (GROUP_SIZE + 31) / 32;  // of a thread group
constexpr int UNROLL = {{ unroll }};
constexpr bool IS_COMPENSATED = {{ is_compensated }};

// The thread's number in its thread group.
__device__ __forceinline__ u32 rank() { return threadIdx.x % GROUP_SIZE; }

// The thread group's lanes in this warp. Its other lanes may be anywhere in other integrals.
__device__ __forceinline__ u32 lanes() {
    return GROUP_SIZE < 32 ? ((1u << GROUP_SIZE % 32) - 1) << (threadIdx.x % 32 - rank()) : ~0u;
}

// Joins the thread group's values in a fixed order, and gives each thread the same result.
template <class T, class Join>
__device__ __forceinline__ T across(T value, Join join) {
#pragma unroll
    for (u32 flip = 1; flip < GROUP_SIZE && flip < 32; flip *= 2)
        value = join(value, __shfl_xor_sync(lanes(), value, flip));
    if constexpr (WARPS > 1) {
        __shared__ T warps[WARPS];
        if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = value;
        __syncthreads();
        value = warps[0];
#pragma unroll
        for (u32 warp = 1; warp < WARPS; ++warp) value = join(value, warps[warp]);
        __syncthreads();
    }
    return value;
}

// The thread group's sums of `item(k).of` for `k` in `begin..end`. A thread adds short runs as `T`.
template <class T, class Item>
__device__ __forceinline__ Totals total(u32 begin, u32 end, Item item) {
    Totals sums = {}, lost = {};
#pragma unroll 1
    for (u32 k = begin + rank(); k < end;) {
        T run[SUMMANDS] = {};
        const auto add_next = [&] {
            const auto& terms = item(k);
{{ each }}
            for (int s = 0; s < SUMMANDS; ++s) run[s] += terms.of[s];
            k += GROUP_SIZE;
        };
        const u32 stop = min(end, k + 32 * GROUP_SIZE);
#pragma unroll 1
        while (UNROLL > 1 && k + (UNROLL - 1) * GROUP_SIZE < stop) {
#pragma unroll
            for (int point = 0; point < UNROLL; ++point) add_next();
        }
#pragma unroll 1
        while (k < stop) add_next();
{{ each }}
        for (int s = 0; s < SUMMANDS; ++s) {
            const double sum = sums.of[s] + run[s], taken = sum - sums.of[s];
            if (IS_COMPENSATED) lost.of[s] += (sums.of[s] - (sum - taken)) + (run[s] - taken);
            sums.of[s] = sum;
        }
    }
{{ each }}
    for (int s = 0; s < SUMMANDS; ++s) {
        // What an infinite sum lost is NaN.
        if (IS_COMPENSATED && lost.of[s] == lost.of[s]) sums.of[s] += lost.of[s];
        sums.of[s] = across(sums.of[s], [](double a, double b) { return a + b; });
    }
    return sums;
}

constexpr u64 NO_TRAP = ~0ull;

// Of two such words, the lesser is that of the lower place.
__device__ __forceinline__ u64 trap_at(u32 place, u32 site) {
    return !CAN_TRAP || site == 0 ? NO_TRAP : u64(place) << {{ site_bits }} | site;
}

__device__ __forceinline__ u32 site_of(u64 trap) {
    return trap == NO_TRAP ? 0 : u32(trap % (1ull << {{ site_bits }}));
}

__device__ __forceinline__ u64 first_trap(u64 trap) {
    return across(trap, [](u64 a, u64 b) { return min(a, b); });
}
