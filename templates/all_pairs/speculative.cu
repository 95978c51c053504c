// It tries several sources by try_pair, and takes them again for a target for which one bailed out.
__device__ __forceinline__ bool add_run(const Call& call, const Uniform& uniform, const Target (&targets)[TARGETS], State (&states)[TARGETS], u64 own, int run, int lane) {
    constexpr int UNROLL = {{ shape.unroll }};
    bool traps = false;
#pragma unroll 1
    for (int step = 0; step < RUN; step += UNROLL) {
        const Source* const sources = tile + run + step * LANES + lane;
        State before[TARGETS];
        bool bails_out[TARGETS] = {};
#pragma unroll
        for (int r = 0; r < TARGETS; ++r) before[r] = states[r];
#pragma unroll
        for (int s = 0; s < UNROLL; ++s) {
            const Source source = sources[s * LANES];
#pragma unroll
            for (int r = 0; r < TARGETS; ++r) bails_out[r] |= try_pair(call.inputs, uniform, targets[r], source, states[r]);
        }
        bool any_bails_out = false;
#pragma unroll
        for (int r = 0; r < TARGETS; ++r) any_bails_out |= bails_out[r];
        if (!any_bails_out) continue;
        if constexpr (UNROLL == 1) __threadfence_block();  // so the source is read again, and does not hold registers until here
#pragma unroll
        for (int r = 0; r < TARGETS; ++r) {
            if (!bails_out[r]) continue;
            states[r] = before[r];
#pragma unroll 1
            for (int s = 0; s < UNROLL; ++s) traps |= 0 != add_pair(call.inputs, uniform, targets[r], sources[s * LANES], states[r]);
        }
    }
    return traps;
}
