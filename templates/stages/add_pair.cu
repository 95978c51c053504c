// Gives the number of the place that failed, or 0.
__device__ __forceinline__ u32 add_pair(const Inputs& inputs, const Uniform& uniform, const Target& target,
                                        const Source& source, {{ row_parameter }}State& state{{ mirror_parameters }}) {
    {{ add_pair | indent }}
}
