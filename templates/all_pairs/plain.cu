__device__ __forceinline__ bool add_run(const Call& call, const Uniform& uniform, const Target (&targets)[TARGETS], State (&states)[TARGETS], u64 own, int run, int lane) {
    constexpr int UNROLL = {{ shape.unroll }};
    bool traps = false;
#pragma unroll 1
    for (int step = 0; step < RUN; step += UNROLL) {
#pragma unroll
        for (int s = 0; s < UNROLL; ++s) {
            const Source source = tile[run + (step + s) * LANES + lane];
#pragma unroll
            for (int r = 0; r < TARGETS; ++r) {
                if (IS_HISTOGRAM && own + r * SLOTS >= call.targets) continue;
                traps |= 0 != add_pair(HAS_FAST, call.inputs, uniform, targets[r], source, states[r]);
            }
        }
    }
    return traps;
}
