{# The loop over a neighbour list that is kept. It follows common.cu.

    ahead         how many sources a thread loads at once
-#}
constexpr u32 AHEAD = {{ ahead }};  // sources that a thread has on their way from memory

// Lays the sources out in the order that the list names them by.
extern "C" __global__ __launch_bounds__(THREADS) void {{ name }}_arrange(const Call call) {
    const u32 place = blockIdx.x * THREADS + threadIdx.x;
    if (place < call.source_count) arrange_source(call, place, call.source_order[place]);
}

extern "C" __global__ __launch_bounds__(THREADS) void {{ name }}_listed(const Call call) {
    const u32 lanes = u32(call.lanes), lane = threadIdx.x % lanes;
    const u64 place = call.first_thread / lanes + u64(blockIdx.x) * (THREADS / lanes) + threadIdx.x / lanes;
    // A thread past the end holds the last target, and visits nothing.
    const bool is_real = place < call.targets;
    const u32 index = call.target_order[min(place, call.targets - 1)];
    const u32* list = call.list + call.starts[index];
    const u32 len = is_real ? u32(call.ends[index] - call.starts[index]) : 0;
    const u32 own_place = SKIPS_SELF ? call.places[index] : 0;
    const Uniform uniform = load_uniform(call.inputs);
    const Target target = load_target(call.inputs, uniform, index);
    State state = identity();
    u64 lowest_trap = ~0ull;
    if constexpr (IS_HISTOGRAM) begin_counts();

    for (u32 run = lane; run < len; run += RUN * lanes) {
        const u32 end = min(run + RUN * lanes, len);
#pragma unroll 1
        for (u32 first = run; first < end; first += AHEAD * lanes) {
            // A step past the end repeats the last source, so that no load waits behind a branch.
            u32 at[AHEAD];
            Source sources[AHEAD];
#pragma unroll
            for (u32 step = 0; step < AHEAD; ++step) at[step] = list[min(first + step * lanes, end - 1)];
#pragma unroll
            for (u32 step = 0; step < AHEAD; ++step) sources[step] = call.sources[at[step]];
#pragma unroll
            for (u32 step = 0; step < AHEAD; ++step) {
                if (first + step * lanes >= end || (SKIPS_SELF && at[step] == own_place)) continue;
                const u32 site = add_pair(call.inputs, uniform, target, sources[step], state);
                if (CAN_TRAP && site != 0) lowest_trap = min(lowest_trap, u64(call.source_order[at[step]]) << 32 | site);
            }
        }
        state = flush(state);
    }
    end_target(call, index, is_real, state, lowest_trap);
}
