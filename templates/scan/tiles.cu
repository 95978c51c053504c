struct Call {
    {{ call }}
};

// A block has one segment of one column.
struct Segment {
    u64 column, number, start, end;
};

__device__ __forceinline__ Segment segment_of(const Call& call) {
    const u64 number = blockIdx.x % call.segments, start = number * call.segment_len;
    const u64 column = call.first_column + blockIdx.x / call.segments * sizeof(Term);
    return {column, number, start, min(start + call.segment_len, call.from.len)};
}

// A thread's place in a scan. Lanes count backwards, since a shuffle gives the value of a higher one.
__device__ __forceinline__ u32 rank_of_thread() { return threadIdx.x ^ 31; }

// The total of the threads of lower rank. That of the whole block goes to `all`.
__device__ __forceinline__ Total scan_block(Total own, Total& all) {
    __shared__ Total warps[THREADS / 32];
    const u32 warp = rank_of_thread() / 32, lane = rank_of_thread() % 32;
#pragma unroll
    for (u32 distance = 1; distance < 32; distance *= 2) {
        const Total earlier = shuffle_down(own, distance, 32);
        if (lane >= distance) own = plus(earlier, own);
    }
    const Total previous = shuffle_down(own, 1, 32);
    __syncthreads();
    if (lane == 31) warps[warp] = own;
    __syncthreads();
    Total before = {};
    all = {};
#pragma unroll
    for (u32 other = 0; other < THREADS / 32; ++other) {
        if (other == warp) before = all;
        all = plus(all, warps[other]);
    }
    return lane == 0 ? before : plus(before, previous);
}

// A thread's terms of a tile, which lie THREADS apart. Past the end they are zero.
__device__ __forceinline__ void load_tile(const Call& call, u64 column, u64 first, Term (&terms)[ITEMS]) {
#pragma unroll
    for (u32 k = 0; k < ITEMS; ++k) terms[k] = load<Term>(call.from, column, first + k * THREADS + threadIdx.x);
}

extern "C" __global__ __launch_bounds__(THREADS) void scan_totals(const Call call) {
    const Segment segment = segment_of(call);
    Total own = {}, all;
    for (u64 first = segment.start; first < segment.end; first += TILE) {
        Term terms[ITEMS];
        load_tile(call, segment.column, first, terms);
#pragma unroll
        for (u32 k = 0; k < ITEMS; ++k) own = plus(own, total_of(terms[k]));
    }
    scan_block(own, all);
    if (threadIdx.x == 0) call.totals[blockIdx.x] = all;
}

// Where an item of a tile lies in shared memory. The gaps keep consecutive items of each thread in distinct banks.
__device__ __forceinline__ u32 padded(u32 item) { return item + item / 32; }

extern "C" __global__ __launch_bounds__(THREADS) void scan_tiles(const Call call) {
    __shared__ Sum tile[TILE + TILE / 32];
    const Segment segment = segment_of(call);
    const Total* const totals = call.totals + (blockIdx.x - segment.number);
    Total earlier = {}, carry;
    for (u64 other = threadIdx.x; other < segment.number; other += THREADS) earlier = plus(earlier, totals[other]);
    scan_block(earlier, carry);

    for (u64 first = segment.start; first < segment.end; first += TILE) {
        Term terms[ITEMS];
        load_tile(call, segment.column, first, terms);
#pragma unroll
        for (u32 k = 0; k < ITEMS; ++k) tile[padded(k * THREADS + threadIdx.x)] = terms[k];
        __syncthreads();

        // Each thread now scans consecutive items.
        Sum* const own = &tile[padded(rank_of_thread() * ITEMS)];
        Total total = {}, all;
#pragma unroll
        for (u32 k = 0; k < ITEMS; ++k) total = plus(total, total_of(own[k]));
        total = plus(carry, scan_block(total, all));
        carry = plus(carry, all);
#pragma unroll
        for (u32 k = 0; k < ITEMS; ++k) {
            total = plus(total, total_of(own[k]));
            own[k] = rounded(total);
        }
        __syncthreads();

#pragma unroll
        for (u32 k = 0; k < ITEMS; ++k) {
            const u64 item = first + k * THREADS + threadIdx.x;
            const Sum sum = tile[padded(k * THREADS + threadIdx.x)];
            if constexpr (LISTS) {
                if (terms[k] != 0) store(call.to, 0, u64(sum) - 1, Sum(item));
            } else if (item < segment.end) {
                store(call.to, segment.column, item, sum);
            }
        }
    }
}
