// What a pair needs that is the same along a row of the sources.
struct Row {
    {{ row[] }}
};

// Takes from a thread's first target what all of its targets have in common, so that work on that is done once.
__device__ __forceinline__ void share(Target& target, const Target& first) {
    {{ share[] }}
}

__device__ __forceinline__ Row load_row(const Inputs& inputs, const Uniform& uniform, const Target& target, const Source& source) {
    {{ load_row | indent }}
}
