{#- The loop that takes each pair once. It follows stages that add a pair and its mirror. One file of
    symmetric/ follows it, and then merge.cu.

    shape         the constants of the schedule
    skip_self     SKIPS_SELF
    touched       the members of a state that adding a pair reads or changes
    untouched     the others
-#}
constexpr int THREADS = {{ shape.threads }};
constexpr int TARGETS = {{ shape.targets }};  // in the registers of each thread
constexpr int STEPS = {{ shape.steps }};  // sources that a thread takes in a run, after which their sums are flushed
constexpr int TILE = THREADS * TARGETS;  // items on each side of a unit
constexpr int GROUPS = TILE / 32;  // of sources, which a warp takes one at a time
constexpr bool SKIPS_SELF = {{ skip_self }};  // whether the pairs of equal index are left out

// The tiles meet in a round-robin tournament. A unit is two of them, and a launch is one round for each slot.
struct Call {
    {{ call }}
};

__device__ __forceinline__ void put(const Call& call, u64 index, const State& state) {
    finish(call.inputs, index, state);
}

__shared__ Source tile[GROUPS][32 + STEPS - 1];  // a group ends with its start again, so that no run wraps around
__shared__ State mirrors[TILE];  // the states of the sources

// The value of the lane `distance` above, around the warp. The whole warp must call.
template <class T>
__device__ __forceinline__ T rotated(T value, int distance) {
    constexpr int WORDS = (sizeof(T) + 3) / 4;
    u32 words[WORDS] = {};
    memcpy(words, &value, sizeof(T));
#pragma unroll
    for (int k = 0; k < WORDS; ++k) words[k] = __shfl_sync(~0u, words[k], (threadIdx.x + distance) % 32);
    memcpy(&value, words, sizeof(T));
    return value;
}

// Each lane has another source of a group, and takes the next at each step. The source's state follows it.
__device__ __forceinline__ void end_step(State& mirror) {
    {{ touched[] }} = rotated({{ touched[] }}, 1);
}

// What only a flush needs catches up once in a run.
__device__ __forceinline__ void end_run(State& mirror) {
    {{ untouched[] }} = rotated({{ untouched[] }}, STEPS);
}

// A barrier, and whether something holds in all threads.
__device__ __forceinline__ bool holds_in_block(bool holds) {
    return __all_sync(~0u, __syncthreads_and(holds));
}

// Adds a source to all of a thread's targets and those to it, in the quickest way. Says whether a pair trapped.
__device__ bool add_step(const Call&, const Uniform&, const Target (&)[TARGETS], const Source&, State (&)[TARGETS], State& mirror, bool has_mirror);

// Does a block's unit, by add_step where it can if it `is_quick`. Returns false if it must be done without.
__device__ __forceinline__ bool add_unit(const Call& call, bool is_quick) {
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    u32 block = blockIdx.x;
    if constexpr (HAS_FAST) block = opaque(block);
    const u32 unit = u32(call.first_unit) + block, tiles = u32(call.tiles);
    // The units in which a tile meets itself may be slow, so they go first.
    const u32 rounds = min(u32(call.groups), tiles - u32(call.first_round));
    const u32 slot = unit % rounds, distance = unit / rounds, round = u32(call.first_round) + slot;
    const u32 ahead = (round + distance) % tiles, behind = (round + tiles - distance) % tiles;
    // The sources are the later tile, so the targets are cut short only where a tile meets itself.
    const u32 items = u32(call.targets), first_target = min(ahead, behind) * TILE, first_source = max(ahead, behind) * TILE;
    if (first_target >= items) return true;
    // Such a unit takes each of its pairs in both orders, and drops the mirrors.
    const bool has_mirror = distance != 0;
    const auto kept = [&](u32 index) -> State& { return static_cast<State*>(call.partials)[slot * items + index]; };
    const auto resume = [&](u32 index) { return IS_HISTOGRAM || call.first_round == 0 ? identity() : kept(index); };
    // A thread loads the items at these places of both tiles. Past the end it repeats the last item.
    const auto place = [&](int r) { return u32((warp * TARGETS + r) * 32 + lane); };

    const Uniform uniform = load_uniform(call.inputs);
    bool fit = true;
    // More loads at once would take registers from the loop below.
#pragma unroll 2
    for (int r = 0; r < TARGETS; ++r) {
        const u32 index = min(first_source + place(r), items - 1);
        const Source source = load_source(call.inputs, uniform, index);
        tile[place(r) / 32][lane] = source;
        if (lane < STEPS - 1) tile[place(r) / 32][32 + lane] = source;
        State mirror = first_source < items ? resume(index) : identity();
        mirrors[place(r)] = mirror;
        if constexpr (HAS_FAST) fit &= source_fits(call.inputs, uniform, source, index) & flush_finite(mirror);
    }
    Target targets[TARGETS];
    State states[TARGETS];
#pragma unroll
    for (int r = 0; r < TARGETS; ++r) {
        const u32 index = min(first_target + place(r), items - 1);
        targets[r] = load_target(call.inputs, uniform, index);
        states[r] = resume(index);
        if constexpr (HAS_FAST) fit &= target_fits(call.inputs, uniform, targets[r], index);
    }
    if constexpr (HAS_FAST) fit &= are_finite(states);
    if constexpr (IS_HISTOGRAM) begin_counts();
    is_quick = holds_in_block(is_quick && fit && !(IS_HISTOGRAM && first_target + TILE > items));

    u64 lowest_trap = ~0ull;
    bool is_right = true, are_ready = false;
#pragma unroll 1
    for (int turn = 0; turn < GROUPS; ++turn) {
        // A warp starts with the groups that it loaded, and moves on to the next warp's when that has left them.
        const int group = (warp * TARGETS + turn) % GROUPS;
        const u32 first = first_source + group * 32;
        if (first < items) {
            State mirror = mirrors[group * 32 + lane];
            const auto may_be_quick = [&](int run) {
                if (!is_quick || first + 32 > items) return false;
                // A target meets itself in the first step of its own group, and a repeated one in any step of the last.
                if (SKIPS_SELF && !has_mirror && ((turn < TARGETS && run == 0) || first + 32 == items)) return false;
                const State passing[] = {mirror};
                bool is_passing_ready = false;
                if constexpr (HAS_FAST) return may_go_fast(states, are_ready) && may_go_fast(passing, is_passing_ready);
                return true;
            };
            int run = 0;
#pragma unroll 1
            for (; run < 32 && !may_be_quick(run); run += STEPS) {
#pragma unroll 1
                for (int step = run; step < run + STEPS; ++step) {
                    const Source source = tile[group][(lane + step) % 32];
                    const u32 other = first + (lane + step) % 32;
#pragma unroll
                    for (int r = 0; r < TARGETS; ++r) {
                        const u32 own = min(first_target + place(r), items - 1);
                        if (other >= items || (SKIPS_SELF && own == other)) continue;
                        if (IS_HISTOGRAM && first_target + place(r) >= items) continue;
                        const u32 sites = add_pair(call.inputs, uniform, targets[r], source, states[r], mirror, has_mirror);
                        const u32 site = sites % (1u << {{ site_bits }}), mirror_site = sites >> {{ site_bits }};
                        if (CAN_TRAP && site != 0) lowest_trap = min(lowest_trap, (u64(own) * items + other) << {{ site_bits }} | site);
                        if (CAN_TRAP && mirror_site != 0) lowest_trap = min(lowest_trap, (u64(other) * items + own) << {{ site_bits }} | mirror_site);
                    }
                    end_step(mirror);
                }
                end_run(mirror);
                mirror = flush(mirror);
            }
#pragma unroll 1
            for (; run < 32; run += STEPS) {
                const Source* const sources = tile[group] + (lane + run) % 32;
#pragma unroll
                for (int step = 0; step < STEPS; ++step) {
                    const Source source = sources[step];
                    is_right &= !add_step(call, uniform, targets, source, states, mirror, has_mirror);
                    end_step(mirror);
                }
                end_run(mirror);
                if constexpr (HAS_FAST) flush_finite(mirror);
                else mirror = flush(mirror);
            }
            mirrors[group * 32 + lane] = mirror;
            if constexpr (HAS_FAST) is_right &= flush_finite(mirror);
            if (HAS_FAST && is_quick) {
#pragma unroll
                for (int r = 0; r < TARGETS; ++r)
                    if constexpr (HAS_FAST) flush_finite(states[r]);
            } else {
#pragma unroll
                for (int r = 0; r < TARGETS; ++r) states[r] = flush(states[r]);
            }
        }
        if (turn % TARGETS == TARGETS - 1) __syncthreads();
    }
    if constexpr (HAS_FAST) is_right &= are_finite(states);
    if constexpr (HAS_FAST || CAN_TRAP)
        if (!holds_in_block(is_right) && is_quick) return false;

    if (CAN_TRAP && lowest_trap != ~0ull) atomicMin(call.trap, lowest_trap);
    if constexpr (IS_HISTOGRAM) {
        end_counts(call.inputs.output);
    } else {
#pragma unroll
        for (int r = 0; r < TARGETS; ++r) {
            if (first_target + place(r) < items) kept(first_target + place(r)) = states[r];
            if (has_mirror && first_source + place(r) < items) kept(first_source + place(r)) = mirrors[place(r)];
        }
    }
    return true;
}

extern "C" __global__ __launch_bounds__(THREADS, {{ shape.resident }}) void {{ name }}_symmetric(const Call call) {
    bool is_quick = true;
#pragma unroll 1
    while (!add_unit(call, is_quick)) is_quick = false;
}
