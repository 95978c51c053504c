// Adds a pair speculatively, with no branch. It returns true if it must bail out, and the state is then spoilt.
__device__ __forceinline__ bool try_pair(const Inputs& inputs, const Uniform& uniform, const Target& target,
                                         const Source& source, State& state{{ mirror_parameters }}) {
    {{ try_pair | indent }}
}
