// Waits for the thread's warpgroup, which is 128 consecutive threads.
#ifdef __CUDACC__
__device__ __forceinline__ void warpgroup_barrier() {
    asm volatile("bar.sync %0, 128;" : : "r"(1 + threadIdx.x / 128) : "memory");
}
#endif
