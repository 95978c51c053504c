{#- The loop over all pairs, tiled through shared memory. It follows the stages. One file of all_pairs/
    follows it, and then merge.cu.

    shape         the constants of the schedule
    skip_self     SKIPS_SELF
-#}
constexpr int THREADS = {{ shape.threads }};
constexpr int TARGETS = {{ shape.targets }};  // in the registers of each thread
constexpr int LANES = {{ shape.lanes }};  // threads that hold the same targets and share out the sources
constexpr int TILE = {{ shape.tile }};  // sources in shared memory
constexpr int RUN = {{ shape.run }};  // sources that a thread adds before it flushes its sums
constexpr int SLOTS = 32 / LANES;  // of a warp, each with targets of its own
constexpr int BLOCK_TARGETS = THREADS / LANES * TARGETS;
constexpr bool SKIPS_SELF = {{ skip_self }};  // whether the pairs of equal index are left out

// A call is cut into batches of targets. A unit is a block of a batch's targets with a group of sources.
struct Call {
    {{ call }}
};

__device__ __forceinline__ void put(const Call& call, u64 index, const State& state) {
    finish(call.inputs, index, state);
}

__shared__ Source tile[TILE];

// Adds a run of the tile that leaves no pair out, and says whether one trapped. The sums then no longer matter.
__device__ bool add_run(const Call&, const Uniform&, const Target (&)[TARGETS], State (&)[TARGETS], u64 own, int run, int lane);

// Does a block's unit, by the fast path if that `is_allowed`. Returns false if it must be done without.
__device__ __forceinline__ bool add_unit(const Call& call, bool is_allowed) {
    const int lane = threadIdx.x % LANES;
    u32 block = blockIdx.x;
    if constexpr (HAS_FAST) block = opaque(block);
    const u32 unit = u32(call.first_unit) + block, group = unit / u32(call.blocks);
    const u64 first = u64(unit % u32(call.blocks)) * BLOCK_TARGETS;
    const u64 first_of_warp = first + threadIdx.x / 32 * (SLOTS * TARGETS), own = first_of_warp + threadIdx.x % 32 / LANES;
    // A slot past the end repeats the last target, so that it does only work that Rust would do too.
    const auto place = [&](int r) { return min(own + r * SLOTS, call.targets - 1); };

    const Uniform uniform = load_uniform(call.inputs);
    Target targets[TARGETS];
    State states[TARGETS];
#pragma unroll
    for (int r = 0; r < TARGETS; ++r) {
        targets[r] = load_target(call.inputs, uniform, call.first_target + place(r));
        states[r] = identity();
    }
    bool targets_fit = is_allowed;
    if constexpr (HAS_FAST) {
#pragma unroll
        for (int r = 0; r < TARGETS; ++r) targets_fit &= target_fits(call.inputs, uniform, targets[r], call.first_target + place(r));
    }
    u64 lowest_trap = ~0ull;
    if constexpr (IS_HISTOGRAM) begin_counts();

    const u64 end = min((group + 1ull) * call.group_len, call.sources);
    for (u64 base = group * call.group_len; base < end; base += TILE) {
        const int count = int(min(end - base, u64(TILE)));
        bool fit = targets_fit, are_ready = false;
        const auto store = [&](int k, const Source& source) {
            tile[k] = source;
            if constexpr (HAS_FAST) fit &= source_fits(call.inputs, uniform, source, base + min(k, count - 1));
        };
        if constexpr (TILE > THREADS) {
            // With no branch between them, a thread's loads all wait at once.
            constexpr int LOADS = (TILE + THREADS - 1) / THREADS;
            Source loaded[LOADS];
#pragma unroll
            for (int k = 0; k < LOADS; ++k) loaded[k] = load_source(call.inputs, uniform, base + min(k * THREADS + int(threadIdx.x), count - 1));
            __syncthreads();
#pragma unroll
            for (int k = 0; k < LOADS; ++k) store(k * THREADS + threadIdx.x, loaded[k]);
        } else {
            __syncthreads();
            if (int(threadIdx.x) < count) store(threadIdx.x, load_source(call.inputs, uniform, base + threadIdx.x));
        }
        if constexpr (HAS_FAST) fit = all_of_block(fit);
        else __syncthreads();
        if (LANES > 1 && first_of_warp >= call.targets) continue;

        const auto is_whole = [&](int run) {
            const u64 diagonal = call.first_target + first;
            if (SKIPS_SELF && base + run < diagonal + BLOCK_TARGETS && diagonal < base + run + RUN * LANES) return false;
            return run + RUN * LANES <= count;
        };
        const auto add_each = [&](int run, bool is_fast) {
#pragma unroll 1
            for (int k = run + lane; k < min(run + RUN * LANES, count); k += LANES) {
                const Source source = tile[k];
#pragma unroll
                for (int r = 0; r < TARGETS; ++r) {
                    if (SKIPS_SELF && base + k == call.first_target + place(r)) continue;
                    if (IS_HISTOGRAM && own + r * SLOTS >= call.targets) continue;
                    const u32 site = add_pair(is_fast, call.inputs, uniform, targets[r], source, states[r]);
                    if (CAN_TRAP && site != 0) lowest_trap = min(lowest_trap, (place(r) * call.sources + base + k) << {{ site_bits }} | site);
                }
            }
        };
        int run = 0;
        if constexpr (HAS_FAST) {
            for (; run < count && !(fit && may_go_fast(states, are_ready)); run += RUN * LANES) {
                add_each(run, false);
#pragma unroll
                for (int r = 0; r < TARGETS; ++r) states[r] = flush(states[r]);
            }
        }
        for (; run < count; run += RUN * LANES) {
            if (!is_whole(run) || add_run(call, uniform, targets, states, own, run, lane)) add_each(run, HAS_FAST);
#pragma unroll
            for (int r = 0; r < TARGETS; ++r) {
                if constexpr (HAS_FAST) flush_finite(states[r]);
                else states[r] = flush(states[r]);
            }
        }
    }
    if constexpr (HAS_FAST)
        if (!all_of_block(are_finite(states)) && is_allowed) return false;

    if (CAN_TRAP && lowest_trap != ~0ull) atomicMin(call.trap, lowest_trap);
    if constexpr (IS_HISTOGRAM) end_counts(call.inputs.output);
#pragma unroll
    for (int r = 0; r < TARGETS; ++r) {
        const State state = merge_lanes(states[r], LANES);
        const u64 index = own + r * SLOTS;
        if (lane != 0 || index >= call.targets) continue;
        if (call.groups == 1) put(call, call.first_target + index, state);
        else static_cast<State*>(call.partials)[group * call.targets + index] = state;
    }
    return true;
}

extern "C" __global__ __launch_bounds__(THREADS, {{ shape.resident }}) void {{ name }}_pairs(const Call call) {
    // A call of few pairs, or one that waits for memory, has nothing to gain from add_fast_pair.
    bool is_allowed = call.sources >= 8 && call.targets * call.sources >= 1 << 16;
#pragma unroll 1
    while (!add_unit(call, is_allowed)) is_allowed = false;
}
