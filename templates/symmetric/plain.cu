__device__ __forceinline__ bool add_step(const Call& call, const Uniform& uniform, const Target (&targets)[TARGETS], const Source& source, State (&states)[TARGETS], State& mirror, bool has_mirror) {
    bool traps = false;
#pragma unroll
    for (int r = 0; r < TARGETS; ++r) traps |= 0 != add_pair(HAS_FAST, call.inputs, uniform, targets[r], source, states[r], mirror, has_mirror);
    return traps;
}
