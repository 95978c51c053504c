constexpr bool HAS_FAST = true;

// add_pair in fewer instructions, for a target and a source that fit. It may spoil the state, but only with an infinity or a NaN.
__device__ __forceinline__ u32 add_fast_pair(const Inputs& inputs, const Uniform& uniform, const Target& target,
                                             const Source& source, {{ row_parameter }}State& state{{ mirror_parameters }}) {
    {{ add_fast_pair | indent }}
}

template <class... Arguments>
__device__ __forceinline__ u32 add_pair(bool is_fast, Arguments&... arguments) {
    return is_fast ? add_fast_pair(arguments...) : add_pair(arguments...);
}

__device__ __forceinline__ bool target_fits(const Inputs& inputs, const Uniform& uniform, const Target& target, {{ target_index }}) {
    {{ target_fits | indent }}
}

__device__ __forceinline__ bool source_fits(const Inputs& inputs, const Uniform& uniform, const Source& source, {{ source_index }}) {
    {{ source_fits | indent }}
}

// Whether a sum is so large that it cannot miss a term that add_fast_pair flushes to zero.
__device__ __forceinline__ bool is_ready(const State& state) {
    {{ is_ready | indent }}
}

// Flushes a state that is finite, and says whether it was. One that is not stays so.
__device__ __forceinline__ bool flush_finite(State& state) {
    {{ flush_finite | indent }}
}

// Whether the whole warp may take add_fast_pair from now on. `are_ready` starts as false.
template <int N>
__device__ __forceinline__ bool may_go_fast(const State (&states)[N], bool& are_ready) {
    constexpr bool IS_ALWAYS_READY = {{ is_always_ready }};
    if (IS_ALWAYS_READY || are_ready) return true;
    bool all = true;
#pragma unroll
    for (int r = 0; r < N; ++r) all &= is_ready(states[r]);
    return are_ready = __all_sync(~0u, all);
}

// If not, all the pairs of these states must be taken again by add_pair.
template <int N>
__device__ __forceinline__ bool are_finite(const State (&states)[N]) {
    bool all = true;
#pragma unroll
    for (int r = 0; r < N; ++r) {
        State state = states[r];
        all &= flush_finite(state);
    }
    return all;
}
