{# What near.cu and listed.cu share. It follows the stages.

    threads, run, source_bytes
    padding       the offsets of the bytes of a Source that no member has
    skip_self     SKIPS_SELF
-#}
constexpr u32 THREADS = {{ threads }};
constexpr u32 RUN = {{ run }};  // sources that a thread adds at a time, before it flushes its sums
constexpr bool SKIPS_SELF = {{ skip_self }};  // whether the pairs of equal index are left out
static_assert(sizeof(Source) == {{ source_bytes }}, "the host allocates the sorted sources");

struct Call {
    {{ call }}
};

// Stores what pairs need of a source, in its sorted place.
__device__ __forceinline__ void arrange_source(const Call& call, u32 place, u32 index) {
    if constexpr (SKIPS_SELF) call.places[index] = place;
    // Wide loads read any padding along with the members, so it is written too.
    call.sources[place] = load_source(call.inputs, load_uniform(call.inputs), index);
    reinterpret_cast<volatile u8*>(call.sources + place)[{{ padding[] }}] = 0;
}

// Merges what the threads of a target hold. A trap is the source, and then the site.
__device__ __forceinline__ void end_target(const Call& call, u32 index, bool is_real, State state, u64 lowest_trap) {
    const u32 lanes = u32(call.lanes), lane = threadIdx.x % lanes;
    if constexpr (CAN_TRAP) {
        for (int distance = lanes / 2; distance > 0; distance /= 2)
            lowest_trap = min(lowest_trap, shuffle_down(lowest_trap, distance, lanes));
        if (lane == 0 && lowest_trap != ~0ull) {
            atomicMin(&call.faults[2], u64(index) << 32 | lowest_trap >> 32);
            atomicMin(&call.faults[3], u64(index) << 32 | u32(lowest_trap));
        }
    }
    if constexpr (IS_HISTOGRAM) end_counts(call.inputs.output);
    state = merge_lanes(state, lanes);
    if (lane == 0 && is_real) finish(call.inputs, index, state);
}
