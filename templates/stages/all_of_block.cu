// A barrier. The vote tells the compiler that a branch on the answer does not divide a warp.
__device__ __forceinline__ bool all_of_block(bool holds) {
    return __all_sync(~0u, __syncthreads_and(holds));
}
