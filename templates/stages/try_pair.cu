// Adds a pair of the usual kind quickly. For any other it returns true, and spoils the state.
__device__ __forceinline__ bool try_pair(const Inputs& inputs, const Uniform& uniform, const Target& target,
                                         const Source& source, State& state) {
    {{ try_pair | indent }}
}
