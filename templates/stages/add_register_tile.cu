// Adds several sources to several targets, with the pairs' loops run as one. It gives some failed place, or 0.
__device__ __forceinline__ u32 add_register_tile(const Inputs& inputs, const Uniform& uniform, const Target* targets,
    const Source* sources, State* states) {
    {{ add_register_tile | indent }}
}
