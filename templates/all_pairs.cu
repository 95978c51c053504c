{#- The loop over all pairs, tiled through shared memory. It follows stages.cu, and merge.cu follows it.

    shape         the constants of the schedule
    skip_self     whether the pairs of equal index are left out
-#}
constexpr int THREADS = {{ shape.threads }};
constexpr int TARGETS = {{ shape.targets }};  // in the registers of each thread
constexpr int LANES = {{ shape.lanes }};  // threads that hold the same targets and share out the sources
constexpr int TILE = {{ shape.tile }};  // sources in shared memory
constexpr int RUN = {{ shape.run }};  // sources that a thread adds before it settles its sums
constexpr int SLOTS = 32 / LANES;  // of a warp, each with targets of its own
constexpr int BLOCK_TARGETS = THREADS / LANES * TARGETS;

// A call is cut into batches of targets. A unit is a block of a batch's targets with a group of sources.
struct Call {
    {{ call }}
};

__device__ __forceinline__ void put(const Call& call, u64 index, const State& state) {
    finish(call.inputs, index, state);
}

__shared__ Source tile[TILE];

// Does a block's unit{% if has_fast %}, with add_fast_pair if that `is_allowed`. Returns false if it must be done without{% endif %}.
__device__ __forceinline__ bool add_unit(const Call& call{% if has_fast %}, bool is_allowed{% endif %}) {
    const int lane = threadIdx.x % LANES;
    const u32 unit = u32(call.first_unit) + {% if has_fast %}afresh(blockIdx.x){% else %}blockIdx.x{% endif %}, group = unit / u32(call.blocks);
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
{%- if has_fast %}
    bool targets_fit = is_allowed;
#pragma unroll
    for (int r = 0; r < TARGETS; ++r) targets_fit &= target_fits(call.inputs, uniform, targets[r], call.first_target + place(r));
{%- endif %}
{%- if traps %}
    u64 lowest_trap = ~0ull;
{%- endif %}

{%- if counts %}
    begin_counts();
{%- endif %}

    const u64 end = min((group + 1ull) * call.group_len, call.sources);
    for (u64 base = group * call.group_len; base < end; base += TILE) {
        const int count = int(min(end - base, u64(TILE)));
{%- if has_fast %}
        bool fit = targets_fit, are_ready = false;
{%- endif %}
        const auto store = [&](int k, const Source& source) {
            tile[k] = source;
{%- if has_fast %}
            fit &= source_fits(call.inputs, uniform, source, base + min(k, count - 1));
{%- endif %}
        };
{%- if shape.tile > shape.threads %}
        // With no branch between them, a thread's loads all wait at once.
        Source loaded[TILE / THREADS];
#pragma unroll
        for (int k = 0; k < TILE / THREADS; ++k)
            loaded[k] = load_source(call.inputs, uniform, base + min(k * THREADS + int(threadIdx.x), count - 1));
        __syncthreads();
#pragma unroll
        for (int k = 0; k < TILE / THREADS; ++k) store(k * THREADS + threadIdx.x, loaded[k]);
{%- else %}
        __syncthreads();
        if (int(threadIdx.x) < count) store(threadIdx.x, load_source(call.inputs, uniform, base + threadIdx.x));
{%- endif %}
        {% if has_fast %}fit = all_of_block(fit){% else %}__syncthreads(){% endif %};
{%- if shape.lanes > 1 %}
        if (first_of_warp >= call.targets) continue;
{%- endif %}

        const auto is_whole = [&](int run) {
{%- if skip_self %}
            const u64 diagonal = call.first_target + first;
            if (base + run < diagonal + BLOCK_TARGETS && diagonal < base + run + RUN * LANES) return false;
{%- endif %}
            return run + RUN * LANES <= count;
        };
        // Adds a run that leaves no pair out, and says whether one trapped. The sums then no longer matter.
        const auto add_whole = [&](int run) {
            bool traps = false;
{%- if shape.sources > 1 %}
#pragma unroll 1
            for (int step = 0; step < RUN; step += {{ shape.sources }}) {
                Source sources[{{ shape.sources }}];
#pragma unroll
                for (int s = 0; s < {{ shape.sources }}; ++s) sources[s] = tile[run + (step + s) * LANES + lane];
                {% if traps %}traps |= 0 != {% endif %}add_patch(call.inputs, uniform, targets, sources, states);
            }
{%- elif has_usual %}
#pragma unroll 1
            for (int step = 0; step < RUN; step += {{ shape.unroll }}) {
                const Source* const sources = tile + run + step * LANES + lane;
                State before[TARGETS];
                bool is_void[TARGETS] = {};
#pragma unroll
                for (int r = 0; r < TARGETS; ++r) before[r] = states[r];
#pragma unroll
                for (int s = 0; s < {{ shape.unroll }}; ++s) {
                    const Source source = sources[s * LANES];
#pragma unroll
                    for (int r = 0; r < TARGETS; ++r) is_void[r] |= try_pair(call.inputs, uniform, targets[r], source, states[r]);
                }
                bool any_is_void = false;
#pragma unroll
                for (int r = 0; r < TARGETS; ++r) any_is_void |= is_void[r];
                if (!any_is_void) continue;
{%- if shape.unroll == 1 %}
                __threadfence_block();  // so the source is read again, and does not hold registers until here
{%- endif %}
#pragma unroll
                for (int r = 0; r < TARGETS; ++r) {
                    if (!is_void[r]) continue;
                    states[r] = before[r];
#pragma unroll 1
                    for (int s = 0; s < {{ shape.unroll }}; ++s)
                        {% if traps %}traps |= 0 != {% endif %}add_pair(call.inputs, uniform, targets[r], sources[s * LANES], states[r]);
                }
            }
{%- else %}
#pragma unroll 1
            for (int step = 0; step < RUN; step += {{ shape.unroll }}) {
#pragma unroll
                for (int s = 0; s < {{ shape.unroll }}; ++s) {
                    const Source source = tile[run + (step + s) * LANES + lane];
#pragma unroll
                    for (int r = 0; r < TARGETS; ++r) {
{%- if counts %}
                        if (own + r * SLOTS >= call.targets) continue;
{%- endif %}
                        {% if traps %}traps |= 0 != {% endif %}add_{% if has_fast %}fast_{% endif %}pair(call.inputs, uniform, targets[r], source, states[r]);
                    }
                }
            }
{%- endif %}
            return traps;
        };
        const auto add_each = [&](int run{% if has_fast %}, bool is_fast{% endif %}) {
#pragma unroll 1
            for (int k = run + lane; k < min(run + RUN * LANES, count); k += LANES) {
                const Source source = tile[k];
#pragma unroll
                for (int r = 0; r < TARGETS; ++r) {
{%- if skip_self %}
                    if (base + k == call.first_target + place(r)) continue;
{%- endif %}
{%- if counts %}
                    if (own + r * SLOTS >= call.targets) continue;
{%- endif %}
{%- if traps %}
                    const u32 site = add_pair({% if has_fast %}is_fast, {% endif %}call.inputs, uniform, targets[r], source, states[r]);
                    if (site != 0) lowest_trap = min(lowest_trap, (place(r) * call.sources + base + k) << {{ site_bits }} | site);
{%- else %}
                    add_pair({% if has_fast %}is_fast, {% endif %}call.inputs, uniform, targets[r], source, states[r]);
{%- endif %}
                }
            }
        };
        int run = 0;
{%- if has_fast %}
        for (; run < count && !(fit && may_hurry(states, are_ready)); run += RUN * LANES) {
            add_each(run, false);
#pragma unroll
            for (int r = 0; r < TARGETS; ++r) states[r] = settle(states[r]);
        }
{%- endif %}
        for (; run < count; run += RUN * LANES) {
            if (!is_whole(run) || add_whole(run)) add_each(run{% if has_fast %}, true{% endif %});
#pragma unroll
            for (int r = 0; r < TARGETS; ++r) {% if has_fast %}settle_finite(states[r]){% else %}states[r] = settle(states[r]){% endif %};
        }
    }
{%- if has_fast %}
    if (!all_of_block(are_finite(states)) && is_allowed) return false;
{%- endif %}
{% if traps %}
    if (lowest_trap != ~0ull) atomicMin(call.trap, lowest_trap);
{%- endif %}
{%- if counts %}
    end_counts(call.inputs.output);
{%- endif %}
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

extern "C" __global__ __launch_bounds__(THREADS{% if shape.resident %}, {{ shape.resident }}{% endif %}) void {{ name }}_pairs(const Call call) {
{%- if has_fast %}
    // A call of few pairs, or one that waits for memory, has nothing to gain from add_fast_pair.
    bool is_allowed = call.sources >= 8 && call.targets * call.sources >= 1 << 16;
#pragma unroll 1
    while (!add_unit(call, is_allowed)) is_allowed = false;
{%- else %}
    add_unit(call);
{%- endif %}
}
