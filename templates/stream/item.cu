__device__ __forceinline__ Item item_of(const Patch& patch, int h, int k) {
    return {
        patch.{{ stepped[].name }}[h].at[k],
    };
}
