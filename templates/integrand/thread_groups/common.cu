{#- Each thread group, which is some lanes of a warp or a block, does whole integrals. -#}
// What the host sets before a launch, and reads after it.
struct Control {
    u64 trap;
    // How many integrals are left to the next tier, and how many of this launch's have been claimed.
    u32 marked, taken;
    // The time of the first claim. It starts as the latest time.
    u64 began;
    // Whether an integral is left to a later attempt.
    u64 has_deferred;
};

struct Slot;

struct Call {
    {{ call }}
};

// The first of the next `count` integrals, or `end` if they must wait for another launch.
__device__ __forceinline__ u32 claim(const Call& call, u32 count) {
    if (call.patience != 0) {
        const u64 now = nanoseconds();
        if (now - min(now, atomicMin(&call.control->began, now)) > call.patience) return call.end;
    }
    return call.begin + atomicAdd(&call.control->taken, count);
}

__device__ __forceinline__ void mark(const Call& call, u32 offset) {
    if (rank() == 0) call.marks[atomicAdd(&call.control->marked, 1u)] = offset;
}

// Writes an integral's estimate.
__device__ __forceinline__ void conclude(const Call& call, const Context& context, const State& state, u32 offset) {
    if (rank() != 0) return;
    if (finish(call.inputs, context, state, call.first + offset)) atomicMax(&call.control->has_deferred, 1ull);
}

// Whether `site` is that of a trap, which is then reported.
__device__ __forceinline__ bool fails(const Call& call, u32 offset, u32 site) {
    if (site != 0 && rank() == 0) atomicMin(&call.control->trap, trap_at(offset, site));
    return site != 0;
}
