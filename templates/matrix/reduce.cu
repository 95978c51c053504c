// The epilogue adds each pair to a state of the reduction. A pair in doubt goes through `add_plain`, which is the
// plain function and says whether it trapped.

// A lane's pairs in doubt wait here, so that the lanes of a warp take theirs together.
struct Queue {
    static constexpr u32 ROOM = 8;
    // Each is a source's place times ROWS, plus the row.
    u32 (&pairs)[ROOM];
    u32 len;

    __device__ __forceinline__ void drain(Unit& unit, State (&states)[ROWS]) {
#pragma unroll 1
        for (u32 k = 0; __any_sync(~0u, k < len); ++k, --unit.patience) {
            if (k >= len) continue;
            const u32 row = pairs[k] % ROWS;
            State state = states[0];
#pragma unroll
            for (u32 r = 1; r < ROWS; ++r) state = row == r ? states[r] : state;
            const u64 target = target_at(unit.call, unit.own + 8 * row), source = source_at(unit.call, pairs[k] / ROWS);
            if (add_plain(unit.call.inputs, target, source, state)) unit.spoil(row);
            state = flush(state);
#pragma unroll
            for (u32 r = 0; r < ROWS; ++r) states[r] = row == r ? state : states[r];
        }
        len = 0;
    }

    // Says whether any lane has `doubts`. At the group's last step it leaves none waiting.
    __device__ __forceinline__ bool add(Unit& unit, State (&states)[ROWS], u32 step, u32 doubts) {
        const bool is_last = step + 1 == unit.steps;
        if (!is_last && !__any_sync(~0u, doubts != 0)) return false;
        if (__any_sync(~0u, int(len) + __popc(doubts) > unit.patience)) unit.patience = -1;
        for (bool has_more = true; has_more && unit.patience >= 0;) {
            for (; doubts != 0 && len < ROOM; doubts &= doubts - 1) {
                const int bit = __ffs(doubts) - 1;
                pairs[len++] = Unit::source_place(unit.begin + 32 * step, bit % 8) * ROWS + bit / 8;
            }
            has_more = __any_sync(~0u, doubts != 0);
            if (has_more || is_last) drain(unit, states);
        }
        return true;
    }
};

// A row's *peak* is its best term of a step. `bound` gives a term that a pair is no worse than, or NaN, and `raise` makes
// a state allow for the peak.
using Term = {{ term }};

__device__ __forceinline__ Term better(Term a, Term b) { return {{ is_least }} ? fmin(a, b) : fmax(a, b); }

__device__ __forceinline__ void raise_to_peaks(const Unit& unit, const Step& step, State (&states)[ROWS]) {
    Term peaks[ROWS] = {};
    unit.for_pairs(step, 0, [&](int row, int column, const Pair& pair, bool) {
        peaks[row] = column == 0 ? bound(pair) : better(peaks[row], bound(pair));
        return false;
    });
#pragma unroll
    for (int r = 0; r < ROWS; ++r) raise(peaks[r], states[r]);
}

// The first of each four lanes gets the merge of their states.
__device__ __forceinline__ State merge_four(State state) {
    state = merge(state, shuffle_down(state, 2, 4));
    return merge(state, shuffle_down(state, 1, 4));
}

__device__ void add_group(Unit&, State (&)[ROWS], Queue&);

extern "C" __global__ __launch_bounds__(THREADS, {{ shape.resident }}) void {{ name }}_pairs(const Call call) {
    Unit unit(call);
    u32 waiting[Queue::ROOM];
    Queue queue = {waiting, 0};
    State states[ROWS];
#pragma unroll
    for (int r = 0; r < ROWS; ++r) states[r] = identity();
    if constexpr (IS_HISTOGRAM) begin_counts();
    add_group(unit, states, queue);
    if constexpr (IS_HISTOGRAM) end_counts(call.inputs.output);
    unit.end();
#pragma unroll
    for (int r = 0; r < ROWS; ++r) {
        const State state = merge_four(flush(states[r]));
        if (IS_HISTOGRAM || threadIdx.x % 4 != 0 || unit.group >= call.groups) continue;
        State& partial = static_cast<State*>(call.partials)[unit.group * call.pitch + unit.own + 8 * r];
        partial = call.is_first ? state : merge(partial, state);
    }
}

// A thread for each target. `is_sound` says that its result is finite, and has lost nothing to underflow.
extern "C" __global__ __launch_bounds__(PACKERS) void {{ name }}_finish(const Call call) {
    const u64 place = u64(blockIdx.x) * PACKERS + threadIdx.x;
    if (IS_HISTOGRAM || place >= call.targets) return;
    State state = identity();
#pragma unroll 8
    for (u64 group = 0; group < call.groups; ++group) state = merge(state, static_cast<const State*>(call.partials)[group * call.pitch + place]);
    finish(call.inputs, target_at(call, place), state);
    if (!is_sound(state)) call.are_spoilt[place] = 1;
}
