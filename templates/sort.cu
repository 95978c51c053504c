// One pass of a stable radix sort: count each tile's digits, scan the counts, and scatter.
// Atomics only count here, so no order depends on timing.

using u32 = unsigned;
using u64 = unsigned long long;
using Key = {{ key }};

constexpr u32 DIGIT_BITS = 8;
constexpr u32 DIGITS = 1 << DIGIT_BITS;  // and the threads of a block
constexpr u32 WARPS = DIGITS / 32;
constexpr u32 ROUNDS = 8;  // keys for each thread
constexpr u32 TILE = DIGITS * ROUNDS;

struct Pass {
    {{ pass }}
};

// The sum over the block's earlier threads. That over all of them goes to `all`.
__device__ __forceinline__ u32 sum_before(u32 value, u32& all) {
    __shared__ u32 warp_totals[WARPS];
    u32 sum = value;
#pragma unroll
    for (u32 distance = 1; distance < 32; distance *= 2) {
        const u32 below = __shfl_up_sync(~0u, sum, distance);
        if (threadIdx.x % 32 >= distance) sum += below;
    }
    __syncthreads();
    if (threadIdx.x % 32 == 31) warp_totals[threadIdx.x / 32] = sum;
    __syncthreads();
    all = 0;
#pragma unroll
    for (u32 warp = 0; warp < WARPS; ++warp) {
        if (warp == threadIdx.x / 32) sum += all;
        all += warp_totals[warp];
    }
    return sum - value;
}

__device__ __forceinline__ u32 digit_of(const Pass& pass, Key key) { return u32(key >> pass.shift) % DIGITS; }

extern "C" __global__ __launch_bounds__(DIGITS) void sort_count(const Pass pass) {
    __shared__ u32 counts[DIGITS];
    counts[threadIdx.x] = 0;
    __syncthreads();
    const u32 first = blockIdx.x * TILE + threadIdx.x, len = u32(pass.len);
    Key keys[ROUNDS];
#pragma unroll
    for (u32 round = 0; round < ROUNDS; ++round) keys[round] = pass.keys[min(first + round * DIGITS, len - 1)];
#pragma unroll
    for (u32 round = 0; round < ROUNDS; ++round)
        if (first + round * DIGITS < len) atomicAdd(&counts[digit_of(pass, keys[round])], 1u);
    __syncthreads();
    pass.counts[threadIdx.x * pass.tiles + blockIdx.x] = counts[threadIdx.x];
}

// A block replaces each count of one digit by the sum of those in earlier tiles.
extern "C" __global__ __launch_bounds__(DIGITS) void sort_scan(const Pass pass) {
    u32* const counts = pass.counts + blockIdx.x * pass.tiles;
    u32 total = 0;
    for (u32 start = 0; start < pass.tiles; start += TILE) {
        const u32 first = start + threadIdx.x * ROUNDS;
        u32 before[ROUNDS], own = 0, all;
#pragma unroll
        for (u32 k = 0; k < ROUNDS; ++k) {
            before[k] = own;
            if (first + k < pass.tiles) own += counts[first + k];
        }
        const u32 earlier = total + sum_before(own, all);
#pragma unroll
        for (u32 k = 0; k < ROUNDS; ++k)
            if (first + k < pass.tiles) counts[first + k] = earlier + before[k];
        total += all;
    }
    if (threadIdx.x == 0) pass.totals[blockIdx.x] = total;
}

// A block sorts its tile in shared memory, so that the keys of one digit are written together.
extern "C" __global__ __launch_bounds__(DIGITS) void sort_scatter(const Pass pass) {
    __shared__ u32 places[WARPS][DIGITS];
    // From a key's place in the sorted tile to that in the result.
    __shared__ u32 moves[DIGITS];
    __shared__ Key tile_keys[TILE];
    __shared__ u32 tile_origins[TILE];
    const u32 warp = threadIdx.x / 32, lane = threadIdx.x % 32, len = u32(pass.len);
    // Each warp takes a consecutive part of the tile, 32 keys at a time. Keys past the end sort last.
    const u32 first = blockIdx.x * TILE + warp * (32 * ROUNDS) + lane;
    Key keys[ROUNDS];
    u32 origins[ROUNDS], ranks[ROUNDS];
#pragma unroll
    for (u32 round = 0; round < ROUNDS; ++round) {
        const u32 index = first + round * 32;
        keys[round] = index < len ? pass.keys[index] : ~Key(0);
        origins[round] = index < len && pass.shift != 0 ? pass.order[index] : index;
    }
    const u32 total = pass.totals[threadIdx.x], in_earlier_tiles = pass.counts[threadIdx.x * pass.tiles + blockIdx.x];
#pragma unroll
    for (u32 other = 0; other < WARPS; ++other) places[other][threadIdx.x] = 0;
    __syncthreads();

    // A key's rank is among those of its warp and its digit.
#pragma unroll
    for (u32 round = 0; round < ROUNDS; ++round) {
        const u32 digit = digit_of(pass, keys[round]);
        u32 peers = ~0u;
#pragma unroll
        for (u32 bit = 0; bit < DIGIT_BITS; ++bit) {
            const bool is_set = digit >> bit & 1;
            const u32 set = __ballot_sync(~0u, is_set);
            peers &= is_set ? set : ~set;
        }
        const u32 below = __popc(peers & ((1u << lane) - 1)), earlier = places[warp][digit];
        ranks[round] = earlier + below;
        __syncwarp();
        if (below == 0) places[warp][digit] = earlier + __popc(peers);
        __syncwarp();
    }
    __syncthreads();

    // A thread turns the counts of its digit into the place where each warp's first such key goes.
    u32 in_tile = 0, all;
#pragma unroll
    for (u32 other = 0; other < WARPS; ++other) in_tile += places[other][threadIdx.x];
    u32 place = sum_before(in_tile, all);
    moves[threadIdx.x] = sum_before(total, all) + in_earlier_tiles - place;
#pragma unroll
    for (u32 other = 0; other < WARPS; ++other) {
        const u32 count = places[other][threadIdx.x];
        places[other][threadIdx.x] = place;
        place += count;
    }
    __syncthreads();

#pragma unroll
    for (u32 round = 0; round < ROUNDS; ++round) {
        const u32 to = places[warp][digit_of(pass, keys[round])] + ranks[round];
        tile_keys[to] = keys[round];
        tile_origins[to] = origins[round];
    }
    __syncthreads();
#pragma unroll
    for (u32 round = 0; round < ROUNDS; ++round) {
        const u32 from = round * DIGITS + threadIdx.x;
        if (blockIdx.x * TILE + from >= len) break;
        const Key key = tile_keys[from];
        const u32 to = moves[digit_of(pass, key)] + from;
        pass.sorted_keys[to] = key;
        pass.sorted_order[to] = tile_origins[from];
    }
}
