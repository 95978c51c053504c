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

// The sum over this lane and those below it.
__device__ __forceinline__ u32 running_sum(u32 value) {
#pragma unroll
    for (u32 distance = 1; distance < 32; distance *= 2) {
        const u32 below = __shfl_up_sync(~0u, value, distance);
        if (threadIdx.x % 32 >= distance) value += below;
    }
    return value;
}

extern "C" __global__ __launch_bounds__(DIGITS) void sort_count(const Pass pass) {
    __shared__ u32 counts[DIGITS];
    counts[threadIdx.x] = 0;
    __syncthreads();
#pragma unroll
    for (u32 round = 0; round < ROUNDS; ++round) {
        const u32 index = blockIdx.x * TILE + round * DIGITS + threadIdx.x;
        if (index < pass.len) atomicAdd(&counts[(pass.keys[index] >> pass.shift) % DIGITS], 1u);
    }
    __syncthreads();
    pass.counts[threadIdx.x * pass.tiles + blockIdx.x] = counts[threadIdx.x];
}

// A warp replaces each count of one digit by the sum of those in earlier tiles.
extern "C" __global__ __launch_bounds__(DIGITS) void sort_scan(const Pass pass) {
    const u32 digit = blockIdx.x * WARPS + threadIdx.x / 32, lane = threadIdx.x % 32;
    u32* counts = pass.counts + digit * pass.tiles;
    u32 total = 0;
    for (u32 first = 0; first < pass.tiles; first += 32) {
        const u32 tile = first + lane, count = tile < pass.tiles ? counts[tile] : 0;
        const u32 sum = running_sum(count);
        if (tile < pass.tiles) counts[tile] = total + sum - count;
        total += __shfl_sync(~0u, sum, 31);
    }
    if (lane == 0) pass.totals[digit] = total;
}

// Each warp takes a consecutive part of the tile, 32 keys at a time.
extern "C" __global__ __launch_bounds__(DIGITS) void sort_scatter(const Pass pass) {
    __shared__ u32 places[WARPS][DIGITS];
    __shared__ u32 warp_totals[WARPS];
    const u32 warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    const u32 first = blockIdx.x * TILE + warp * (32 * ROUNDS);
    const u32 total = pass.totals[threadIdx.x], sum = running_sum(total);
    if (lane == 31) warp_totals[warp] = sum;
    for (u32 other = 0; other < WARPS; ++other) places[other][threadIdx.x] = 0;
    __syncthreads();

    Key keys[ROUNDS];
    u32 origins[ROUNDS];
#pragma unroll
    for (u32 round = 0; round < ROUNDS; ++round) {
        const u32 index = first + round * 32 + lane;
        keys[round] = index < pass.len ? pass.keys[index] : 0;
        origins[round] = index < pass.len && pass.shift != 0 ? pass.order[index] : index;
        if (index < pass.len) atomicAdd(&places[warp][(keys[round] >> pass.shift) % DIGITS], 1u);
    }
    __syncthreads();

    // A thread turns the counts of its digit into the place where each warp's first such key goes.
    u32 place = sum - total + pass.counts[threadIdx.x * pass.tiles + blockIdx.x];
    for (u32 other = 0; other < warp; ++other) place += warp_totals[other];
    for (u32 other = 0; other < WARPS; ++other) {
        const u32 count = places[other][threadIdx.x];
        places[other][threadIdx.x] = place;
        place += count;
    }
    __syncthreads();

#pragma unroll
    for (u32 round = 0; round < ROUNDS; ++round) {
        if (first + round * 32 >= pass.len) break;
        const bool is_real = first + round * 32 + lane < pass.len;
        const u32 digit = (keys[round] >> pass.shift) % DIGITS;
        u32 peers = __ballot_sync(~0u, is_real);
#pragma unroll
        for (u32 bit = 0; bit < DIGIT_BITS; ++bit) {
            const bool is_set = digit >> bit & 1;
            const u32 set = __ballot_sync(~0u, is_set);
            peers &= is_set ? set : ~set;
        }
        const u32 rank = __popc(peers & ((1u << lane) - 1)), to = places[warp][digit] + rank;
        __syncwarp();
        if (is_real) {
            pass.sorted_keys[to] = keys[round];
            pass.sorted_order[to] = origins[round];
            if (rank == 0) places[warp][digit] += __popc(peers);
        }
        __syncwarp();
    }
}
