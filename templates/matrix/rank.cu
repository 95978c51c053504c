// The products only screen a ranking. A first sweep ranks the peaks, which sets a bar for each target. A second gives the
// plain function every pair that `may_enter` above that.
__device__ __forceinline__ void add_group(Unit& unit, State (&states)[ROWS], Queue& queue) {
    State bars[ROWS];
#pragma unroll
    for (int r = 0; r < ROWS; ++r) bars[r] = identity();
#pragma unroll 1
    for (u32 number = 0; number < unit.steps; ++number) {
        Step step;
        unit.take(step, number);
        if (!TESTS_HULLS) raise_to_peaks(unit, step, bars);
#pragma unroll
        for (int r = 0; r < TESTS_HULLS * ROWS; ++r) {
            const Hull hull = unit.hull(step, r);
            raise(better(bound(unit.pair_of(r, hull.of[LEAST])), bound(unit.pair_of(r, hull.of[GREATEST]))), bars[r]);
        }
    }
    Stream::stop();
    unit.start();
#pragma unroll
    for (int r = 0; r < ROWS; ++r) {
        u32 words[sizeof(State) / 4];
        const State merged = merge_four(bars[r]);
        memcpy(words, &merged, sizeof(words));
#pragma unroll
        for (u32& word : words) word = __shfl_sync(~0u, word, 0, 4);
        memcpy(&bars[r], words, sizeof(words));
    }
#pragma unroll 1
    for (u32 number = 0; number < unit.steps; ++number) {
        Step step;
        unit.take(step, number);
        u32 doubts = 0;
#pragma unroll
        for (int r = 0; r < ROWS; ++r) {
            if (TESTS_HULLS && !may_enter(unit.pair_of(r, unit.hull(step, r).of[WHOLE]), bars[r])) continue;
            doubts |= unit.for_pairs<1>(step, r, [&](int, int, const Pair& pair, bool) { return may_enter(pair, bars[r]); });
        }
        queue.add(unit, states, number, doubts);
    }
}
