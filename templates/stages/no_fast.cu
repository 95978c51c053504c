// This kernel has no fast path, so the loop calls none of these tests.
constexpr bool HAS_FAST = false;
__device__ bool target_fits(const Inputs&, const Uniform&, const Target&, {{ target_index }});
__device__ bool source_fits(const Inputs&, const Uniform&, const Source&, {{ source_index }});
__device__ bool flush_finite(State&);
__device__ bool may_go_fast(const State*, bool& are_ready);
__device__ bool are_finite(const State*);
__device__ bool all_of_block(bool holds);
__device__ u32 opaque(u32);

template <class... Arguments>
__device__ __forceinline__ u32 add_pair(bool is_fast, Arguments&... arguments) {
    return add_pair(arguments...);
}
