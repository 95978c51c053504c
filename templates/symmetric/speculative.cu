// It tries the pairs by try_pair, and takes them all again if one bailed out.
__device__ __forceinline__ bool add_step(const Call& call, const Uniform& uniform, const Target (&targets)[TARGETS], const Source& source, State (&states)[TARGETS], State& mirror, bool has_mirror) {
    State before[TARGETS];
    const State mirror_before = mirror;
    bool bails_out = false, traps = false;
#pragma unroll
    for (int r = 0; r < TARGETS; ++r) {
        before[r] = states[r];
        bails_out |= try_pair(call.inputs, uniform, targets[r], source, states[r], mirror, has_mirror);
    }
    if (!bails_out) return false;
    mirror = mirror_before;
#pragma unroll
    for (int r = 0; r < TARGETS; ++r) {
        states[r] = before[r];
        traps |= 0 != add_pair(call.inputs, uniform, targets[r], source, states[r], mirror, has_mirror);
    }
    return traps;
}
