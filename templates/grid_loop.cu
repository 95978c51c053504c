{#- The loop over all pairs of two grids, as a loop nest. It follows the stages, and merge.cu follows it.

    shape         the constants of the schedule
-#}
constexpr int THREADS = {{ shape.threads }};
constexpr int TARGETS = {{ shape.targets }};  // in the registers of each thread, along the first axis
constexpr int TILE = {{ shape.tile }};  // sources in shared memory
constexpr int RUN = {{ shape.run }};  // the most sources that a thread adds before it flushes its sums
constexpr int UNROLL = {{ shape.unroll }};  // those that it adds in a trip of the loop

// The targets are a grid of `outer` by `inner`, and the sources are rows of `row_len`. Batches count
// places, of which each thread has TARGETS. A unit is a block of a batch's places with a group of sources.
struct Call {
    {{ call }}
};

// Writes the result of a place, unless it lies past the edge of the grid.
__device__ __forceinline__ void put(const Call& call, u64 place, const State& state) {
    const u64 thread = place / (THREADS * TARGETS) * THREADS + place % THREADS;
    const u64 held = thread / call.inner * TARGETS + place / THREADS % TARGETS;
    if (held < call.outer) finish(call.inputs, held * call.inner + thread % call.inner, state);
}

__shared__ Source tile[TILE];

// Does a block's unit, by the fast path if that `is_allowed`. Returns false if it must be done without.
__device__ __forceinline__ bool add_unit(const Call& call, bool is_allowed) {
    u32 block = blockIdx.x;
    if constexpr (HAS_FAST) block = opaque(block);
    const u32 unit = u32(call.first_unit) + block, group = unit / u32(call.blocks);
    const u64 first = u64(unit % u32(call.blocks)) * (THREADS * TARGETS);
    const u64 thread = (call.first_target + first) / TARGETS + threadIdx.x;
    const u64 first_held = thread / call.inner * TARGETS, rest = thread % call.inner;
    // A place past the edge repeats a target, so that it does only work that Rust would do too.
    const auto held = [&](int r) { return min(first_held + r, call.outer - 1); };

    const Uniform uniform = load_uniform(call.inputs);
    Target targets[TARGETS];
    State states[TARGETS];
#pragma unroll
    for (int r = 0; r < TARGETS; ++r) {
        targets[r] = load_target(call.inputs, uniform, held(r), rest);
        share(targets[r], targets[0]);
        states[r] = identity();
    }
    bool targets_fit = is_allowed, are_ready = false;
    if constexpr (HAS_FAST) {
#pragma unroll
        for (int r = 0; r < TARGETS; ++r) targets_fit &= target_fits(call.inputs, uniform, targets[r], held(r), rest);
    }
    u64 lowest_trap = ~0ull;
    if constexpr (IS_HISTOGRAM) begin_counts();

    const u64 begin = group * call.group_len, end = min(begin + call.group_len, call.sources);
    u64 left_in_row = call.row_len - begin % call.row_len;
    for (u64 base = begin; base < end; base += TILE) {
        const int count = int(min(end - base, u64(TILE)));
        __syncthreads();
        bool fit = targets_fit;
        for (int k = threadIdx.x; k < count; k += THREADS) {
            const u64 row = (base + k) / call.row_len, column = (base + k) % call.row_len;
            tile[k] = load_source(call.inputs, uniform, row, column);
            if constexpr (HAS_FAST) fit &= source_fits(call.inputs, uniform, tile[k], row, column);
        }
        if constexpr (HAS_FAST) fit = all_of_block(fit);
        else __syncthreads();

        for (int k = 0; k < count;) {
            const int length = int(min(left_in_row, u64(count - k))), row_end = k + length;
            left_in_row = left_in_row == u64(length) ? call.row_len : left_in_row - length;
            Row rows[TARGETS];
#pragma unroll
            for (int r = 0; r < TARGETS; ++r) rows[r] = load_row(call.inputs, uniform, targets[r], tile[k]);
            for (int run_end; k < row_end; k = run_end) {
                run_end = min(k + RUN, row_end);
                const auto add_source = [&](int k, bool is_fast) {
                    const Source source = tile[k];
#pragma unroll
                    for (int r = 0; r < TARGETS; ++r) {
                        if (IS_HISTOGRAM && first_held + r >= call.outer) continue;
                        const u32 site = add_pair(is_fast, call.inputs, uniform, targets[r], source, rows[r], states[r]);
                        if (CAN_TRAP && site != 0) lowest_trap = min(lowest_trap, ((held(r) * call.inner + rest) * call.sources + base + k) << {{ site_bits }} | site);
                    }
                };
                if constexpr (HAS_FAST) {
                    if (fit && may_go_fast(states, are_ready)) {
#pragma unroll UNROLL
                        for (int at = k; at < run_end; ++at) add_source(at, true);
#pragma unroll
                        for (int r = 0; r < TARGETS; ++r) flush_finite(states[r]);
                        continue;
                    }
                }
#pragma unroll(HAS_FAST ? 1 : UNROLL)
                for (int at = k; at < run_end; ++at) add_source(at, false);
#pragma unroll
                for (int r = 0; r < TARGETS; ++r) states[r] = flush(states[r]);
            }
        }
    }
    if constexpr (HAS_FAST)
        if (!all_of_block(are_finite(states)) && is_allowed) return false;

    if (CAN_TRAP && lowest_trap != ~0ull) atomicMin(call.trap, lowest_trap);
    if constexpr (IS_HISTOGRAM) end_counts(call.inputs.output);
#pragma unroll
    for (int r = 0; r < TARGETS; ++r) {
        const u64 place = first + r * THREADS + threadIdx.x;
        if (call.groups == 1) put(call, call.first_target + place, states[r]);
        else static_cast<State*>(call.partials)[group * call.targets + place] = states[r];
    }
    return true;
}

extern "C" __global__ __launch_bounds__(THREADS) void {{ name }}_pairs(const Call call) {
    // A call of few pairs, or one that waits for memory, has nothing to gain from add_fast_pair.
    bool is_allowed = call.sources >= 8 && call.outer * call.inner * call.sources >= 1 << 16;
#pragma unroll 1
    while (!add_unit(call, is_allowed)) is_allowed = false;
}
