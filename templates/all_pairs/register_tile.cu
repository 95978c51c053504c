// It takes several sources at once.
__device__ __forceinline__ bool add_run(const Call& call, const Uniform& uniform, const Target (&targets)[TARGETS], State (&states)[TARGETS], u64 own, int run, int lane) {
    constexpr int SOURCES = {{ shape.sources }};
    bool traps = false;
#pragma unroll 1
    for (int step = 0; step < RUN; step += SOURCES) {
        Source sources[SOURCES];
#pragma unroll
        for (int s = 0; s < SOURCES; ++s) sources[s] = tile[run + (step + s) * LANES + lane];
        traps |= 0 != add_register_tile(call.inputs, uniform, targets, sources, states);
    }
    return traps;
}
