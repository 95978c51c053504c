{#- The loop over the lists of a tree, tiled through shared memory. It follows stages.cu.

    list          the text of tree/list.cu
    shape         the constants of the schedule
    skip_self     whether the pairs of equal index are left out
-#}
constexpr int TARGETS = {{ shape.targets }};  // the most in the registers of each thread
constexpr int TILE = {{ shape.tile }};  // sources in shared memory, and between two settlings

{{ list }}
struct Call {
    {{ call }}
};

__shared__ Source tile[TILE];
{%- if skip_self %}
__shared__ u32 tile_places[TILE];
{%- endif %}

// Sums one group of a task's sources for its targets from `first` on, HELD of them in each thread.
{%- if has_fast %}
// It takes add_fast_pair if that `is_allowed`, and returns false if it must be done without.
{%- endif %}
template <int HELD>
__device__ __forceinline__ bool sum_unit(const Call& call, const Task& task, u32 first, u32 group{% if has_fast %}, bool is_allowed{% endif %}) {
    const List& list = task.list;
    if constexpr (HELD > 1)
        if (list.targets - first <= 32 * (HELD - 1)) return sum_unit<HELD - 1>(call, task, first, group{% if has_fast %}, is_allowed{% endif %});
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
{%- if has_fast %}
    bool targets_fit = is_allowed, are_ready = false;
#pragma unroll
    for (int r = 0; r < HELD; ++r) targets_fit &= target_fits(call.inputs, uniform, targets[r], point(r));
{%- endif %}
{%- if skip_self %}
    // Where the targets' own sources lie. A tile with none in that span needs no care.
    u32 own[HELD], lowest_own = ~0u, highest_own = 0;
#pragma unroll
    for (int r = 0; r < HELD; ++r) {
        own[r] = list.first < call.items ? call.source_places[call.target_order[point(r)]] : ~0u;
        lowest_own = min(lowest_own, own[r]), highest_own = max(highest_own, own[r]);
    }
    for (int flip = 16; flip > 0; flip /= 2) {
        lowest_own = min(lowest_own, __shfl_xor_sync(~0u, lowest_own, flip));
        highest_own = max(highest_own, __shfl_xor_sync(~0u, highest_own, flip));
    }
{%- endif %}
{%- if traps %}
    u64 lowest_trap = ~0ull;
{%- endif %}

    const u32 start = group * u32(call.group_len), end = u32(min(start + call.group_len, u64(list.sources)));
    const Range* range = list.ranges;
    for (u32 left = start == 0 ? 0 : list.len; left > 0;) {
        const u32 half = left / 2;
        if (range[half].end <= start) range += half + 1, left -= half + 1;
        else left = half;
    }
    for (u32 base = start; base < end; base += TILE) {
        const int count = int(min(end - base, u32(TILE)));
        bool is_whole = count == TILE{% if has_fast %}, fit = targets_fit{% endif %};
        __syncwarp();
#pragma unroll
        for (int k = 0; k < TILE; k += 32) {
            const u32 position = min(base + k + lane, end - 1);
            while (range->end <= position) ++range;
            const u32 place = position + range->shift;
            const Source source = load_source(call.inputs, uniform, place);
            tile[k + lane] = source;
{%- if has_fast %}
            fit &= source_fits(call.inputs, uniform, source, place);
{%- endif %}
{%- if skip_self %}
            tile_places[k + lane] = place;
            is_whole &= !__any_sync(~0u, lowest_own <= place && place <= highest_own);
{%- endif %}
        }
        __syncwarp();

        // Adds a tile that leaves no pair out, and says whether one trapped. The sums then no longer matter.
        const auto add_whole = [&] {
            bool traps = false;
#pragma unroll 1
            for (int step = 0; step < TILE; step += {{ shape.unroll }}) {
#pragma unroll
                for (int s = 0; s < {{ shape.unroll }}; ++s) {
                    const Source source = tile[step + s];
#pragma unroll
                    for (int r = 0; r < HELD; ++r)
                        {% if traps %}traps |= 0 != {% endif %}add_{% if has_fast %}fast_{% endif %}pair(call.inputs, uniform, targets[r], source, states[r]);
                }
            }
            return traps;
        };
        const auto add_each = [&]({% if has_fast %}bool is_fast{% endif %}) {
#pragma unroll 1
            for (int k = 0; k < count; ++k) {
                const Source source = tile[k];
#pragma unroll
                for (int r = 0; r < HELD; ++r) {
{%- if skip_self %}
                    if (tile_places[k] == own[r]) {
                        call.is_skipped[call.target_order[point(r)]] = true;
                        continue;
                    }
{%- endif %}
{%- if traps %}
                    const u32 site = add_pair({% if has_fast %}is_fast, {% endif %}call.inputs, uniform, targets[r], source, states[r]);
                    if (site != 0) lowest_trap = min(lowest_trap, u64(point(r)) << {{ site_bits }} | site);
{%- else %}
                    add_pair({% if has_fast %}is_fast, {% endif %}call.inputs, uniform, targets[r], source, states[r]);
{%- endif %}
                }
            }
        };
{%- if has_fast %}
        if (__all_sync(~0u, fit) && may_hurry(states, are_ready)) {
            if (!is_whole || add_whole()) add_each(true);
#pragma unroll
            for (int r = 0; r < HELD; ++r) settle_finite(states[r]);
            continue;
        }
        add_each(false);
{%- else %}
        if (!is_whole || add_whole()) add_each();
{%- endif %}
#pragma unroll
        for (int r = 0; r < HELD; ++r) states[r] = settle(states[r]);
    }
{%- if has_fast %}
    if (!__all_sync(~0u, are_finite(states)) && is_allowed) return false;
{%- endif %}
{% if traps %}
    if (lowest_trap != ~0ull) atomicMin(call.trap, lowest_trap);
{%- endif %}
    const u32 row = task.groups == 1 ? list.first : task.first_partial + group * list.targets;
#pragma unroll
    for (int r = 0; r < HELD; ++r)
        if (const u32 target = first + 32 * r + lane; target < list.targets) finish(call.inputs, row + target, states[r]);
    return true;
}

// A block is one warp, so that a short list or a small leaf holds up no other.
extern "C" __global__ __launch_bounds__(32{% if shape.resident %}, {{ shape.resident }}{% endif %}) void {{ name }}_ranges(const Call call) {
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
{%- if has_fast %}
#pragma unroll 1
    for (bool is_allowed = true; !sum_unit<TARGETS>(call, task, afresh(first), group, is_allowed);) is_allowed = false;
{%- else %}
    sum_unit<TARGETS>(call, task, first, group);
{%- endif %}
}
