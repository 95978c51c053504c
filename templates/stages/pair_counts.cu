// False only if add_pair would do nothing.
__device__ __forceinline__ bool pair_counts(const Inputs& inputs, const Uniform& uniform, const Target& target, const Source& source) {
    {{ pair_counts | indent }}
}
