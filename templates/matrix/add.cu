// Whether a step's pairs can be added before they are tested, and taken back. The two then overlap.
constexpr bool SPECULATES = {{ speculates }};

// Adds a step's pairs if it is clear. `add_raised` adds a pair with no branch, to a state that allows for its term.
__device__ __forceinline__ bool add_if_clear(const Unit& unit, const Step& step, State (&states)[ROWS]) {
    if (!SPECULATES && !unit.is_clear(step)) return false;
    State next[ROWS];
#pragma unroll
    for (int r = 0; r < ROWS; ++r) next[r] = states[r];
    raise_to_peaks(unit, step, next);
    unit.for_pairs(step, 0, [&](int row, int, const Pair& pair, bool) { return add_raised(pair, next[row]), false; });
    if constexpr (SPECULATES) {
        u32 words[sizeof(next) / 4];
        memcpy(words, next, sizeof(words));
#pragma unroll
        for (u32& word : words) word = opaque(word);
        memcpy(next, words, sizeof(words));
        if (!unit.is_clear(step)) return false;
    }
#pragma unroll
    for (int r = 0; r < ROWS; ++r) states[r] = next[r];
    return true;
}

// `add_pair` adds any pair that is not in doubt.
__device__ __forceinline__ void add_group(Unit& unit, State (&states)[ROWS], Queue& queue) {
    bool had_doubts = false;
#pragma unroll 1
    for (u32 number = 0; number < unit.steps; ++number) {
        Step step;
        unit.take(step, number);
        u32 doubts = 0;
        const bool is_added = !had_doubts && add_if_clear(unit, step, states);
        if (!is_added) {
            doubts = unit.for_pairs(step, 0, [&](int row, int, const Pair& pair, bool is_accurate) {
                const bool is_sure = Unit::is_sure(pair, is_accurate);
                if (is_sure) add_pair(pair, states[row]);
                return !is_sure;
            });
        }
        if (!is_added || number + 1 == unit.steps) had_doubts = queue.add(unit, states, number, doubts);
        if (number % 4 == 3) {
#pragma unroll
            for (int r = 0; r < ROWS; ++r) states[r] = flush(states[r]);
        }
    }
}
