{#- The loop over the lists of a tree, tiled through shared memory. It follows the stages.

    list          the text of tree/list.cu
    shape         the constants of the schedule
    skip_self     SKIPS_SELF
-#}
constexpr int TARGETS = {{ shape.targets }};  // the most in the registers of each thread
constexpr int TILE = {{ shape.tile }};  // sources in shared memory, and between two flushes
constexpr int UNROLL = {{ shape.unroll }};  // those that a thread adds in a trip of the loop
constexpr bool SKIPS_SELF = {{ skip_self }};  // whether the pairs of equal index are left out

{{ list }}
struct Call {
    {{ call }}
};

__shared__ Source tile[TILE];
__shared__ u32 tile_places[TILE];

// Sums one group of a task's sources for its targets from `first` on, HELD of them in each thread.
// It takes the fast path if that `is_allowed`, and returns false if it must be done without.
template <int HELD>
__device__ __forceinline__ bool sum_unit(const Call& call, const Task& task, u32 first, u32 group, bool is_allowed) {
    const List& list = task.list;
    if constexpr (HELD > 1)
        if (list.targets - first <= 32 * (HELD - 1)) return sum_unit<HELD - 1>(call, task, first, group, is_allowed);
    const u32 lane = threadIdx.x;
    // A slot past the end repeats the last target.
    const auto point = [&](int r) { return list.first + min(first + 32 * r + lane, list.targets - 1); };

    const Uniform uniform = load_uniform(call.inputs);
    Target targets[HELD];
    State states[HELD];
#pragma unroll
    for (int r = 0; r < HELD; ++r) {
        targets[r] = load_target(call.inputs, uniform, point(r));
        states[r] = identity();
    }
    bool targets_fit = is_allowed, are_ready = false;
    if constexpr (HAS_FAST) {
#pragma unroll
        for (int r = 0; r < HELD; ++r) targets_fit &= target_fits(call.inputs, uniform, targets[r], point(r));
    }
    // Where the targets' own sources lie. A tile with none in that span needs no care.
    u32 own[HELD], lowest_own = ~0u, highest_own = 0;
    if constexpr (SKIPS_SELF) {
#pragma unroll
        for (int r = 0; r < HELD; ++r) {
            own[r] = list.first < call.items ? call.source_places[call.target_order[point(r)]] : ~0u;
            lowest_own = min(lowest_own, own[r]), highest_own = max(highest_own, own[r]);
        }
        for (int flip = 16; flip > 0; flip /= 2) {
            lowest_own = min(lowest_own, __shfl_xor_sync(~0u, lowest_own, flip));
            highest_own = max(highest_own, __shfl_xor_sync(~0u, highest_own, flip));
        }
    }
    u64 lowest_trap = ~0ull;

    const u32 start = group * u32(call.group_len), end = u32(min(start + call.group_len, u64(list.sources)));
    const Range* range = list.ranges;
    for (u32 left = start == 0 ? 0 : list.len; left > 0;) {
        const u32 half = left / 2;
        if (range[half].end <= start) range += half + 1, left -= half + 1;
        else left = half;
    }
    for (u32 base = start; base < end; base += TILE) {
        const int count = int(min(end - base, u32(TILE)));
        bool is_whole = count == TILE, fit = targets_fit;
        __syncwarp();
#pragma unroll
        for (int k = 0; k < TILE; k += 32) {
            const u32 position = min(base + k + lane, end - 1);
            while (range->end <= position) ++range;
            const u32 place = position + range->shift;
            const Source source = load_source(call.inputs, uniform, place);
            tile[k + lane] = source;
            if constexpr (HAS_FAST) fit &= source_fits(call.inputs, uniform, source, place);
            if constexpr (SKIPS_SELF) {
                tile_places[k + lane] = place;
                is_whole &= !__any_sync(~0u, lowest_own <= place && place <= highest_own);
            }
        }
        __syncwarp();

        // Adds a tile that leaves no pair out, and says whether one trapped. The sums then no longer matter.
        const auto add_whole = [&] {
            bool traps = false;
#pragma unroll 1
            for (int step = 0; step < TILE; step += UNROLL) {
#pragma unroll
                for (int s = 0; s < UNROLL; ++s) {
                    const Source source = tile[step + s];
#pragma unroll
                    for (int r = 0; r < HELD; ++r) traps |= 0 != add_pair(HAS_FAST, call.inputs, uniform, targets[r], source, states[r]);
                }
            }
            return traps;
        };
        const auto add_each = [&](bool is_fast) {
#pragma unroll 1
            for (int k = 0; k < count; ++k) {
                const Source source = tile[k];
#pragma unroll
                for (int r = 0; r < HELD; ++r) {
                    if (SKIPS_SELF && tile_places[k] == own[r]) {
                        call.is_skipped[call.target_order[point(r)]] = true;
                        continue;
                    }
                    const u32 site = add_pair(is_fast, call.inputs, uniform, targets[r], source, states[r]);
                    if (CAN_TRAP && site != 0) lowest_trap = min(lowest_trap, u64(point(r)) << {{ site_bits }} | site);
                }
            }
        };
        if constexpr (HAS_FAST) {
            if (__all_sync(~0u, fit) && may_go_fast(states, are_ready)) {
                if (!is_whole || add_whole()) add_each(true);
#pragma unroll
                for (int r = 0; r < HELD; ++r) flush_finite(states[r]);
                continue;
            }
        }
        if (HAS_FAST || !is_whole || add_whole()) add_each(false);
#pragma unroll
        for (int r = 0; r < HELD; ++r) states[r] = flush(states[r]);
    }
    if constexpr (HAS_FAST)
        if (!__all_sync(~0u, are_finite(states)) && is_allowed) return false;

    if (CAN_TRAP && lowest_trap != ~0ull) atomicMin(call.trap, lowest_trap);
    const u32 row = task.groups == 1 ? list.first : task.first_partial + group * list.targets;
#pragma unroll
    for (int r = 0; r < HELD; ++r)
        if (const u32 target = first + 32 * r + lane; target < list.targets) finish(call.inputs, row + target, states[r]);
    return true;
}

// A block is one warp, so that a short list or a small leaf holds up no other.
extern "C" __global__ __launch_bounds__(32, {{ shape.resident }}) void {{ name }}_ranges(const Call call) {
    const u64 unit = call.first_unit + blockIdx.x;
    u32 low = 0, high = u32(call.task_count);
    while (high - low > 1) {
        const u32 middle = (low + high) / 2;
        if (call.tasks[middle].first_unit <= unit) low = middle;
        else high = middle;
    }
    const Task task = call.tasks[low];
    const u32 within = u32(unit - task.first_unit), chunks = (task.list.targets + 32 * TARGETS - 1) / (32 * TARGETS);
    const u32 first = within % chunks * (32 * TARGETS), group = within / chunks;
    if constexpr (HAS_FAST) {
#pragma unroll 1
        for (bool is_allowed = true; !sum_unit<TARGETS>(call, task, opaque(first), group, is_allowed);) is_allowed = false;
    } else {
        sum_unit<TARGETS>(call, task, first, group, false);
    }
}
