// Waits for every thread of a launch whose blocks run together, and shows what they wrote before.
// `arrivals` starts at zero. Each barrier adds 2^31 to it in all, so it never needs a reset.
#ifdef __CUDACC__
__device__ __forceinline__ void grid_barrier(u32* arrivals) {
    __syncthreads();
    if (threadIdx.x == 0) {
        const u32 share = blockIdx.x == 0 ? 0x80000000u - (gridDim.x - 1) : 1;
        u32 before, now;
#if __CUDA_ARCH__ >= 700
        asm volatile("atom.add.release.gpu.u32 %0, [%1], %2;"
                     : "=r"(before)
                     : "l"(arrivals), "r"(share)
                     : "memory");
        do {
            asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(now) : "l"(arrivals) : "memory");
        } while ((before ^ now) >> 31 == 0);
#else
        __threadfence();
        before = atomicAdd(arrivals, share);
        do {
            now = *static_cast<volatile u32*>(arrivals);
        } while ((before ^ now) >> 31 == 0);
        __threadfence();
#endif
    }
    __syncthreads();
}
#endif
