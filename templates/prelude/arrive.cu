// Counts a block that is done, and says whether it is the last. That one sees all that the others wrote before.
// `arrivals` starts at zero, and the last block leaves it so. One thread calls, between two barriers of its block.
__device__ __forceinline__ bool arrive(u32* arrivals) {
    u32 earlier;
#if __CUDA_ARCH__ >= 700
    asm volatile("atom.acq_rel.gpu.inc.u32 %0, [%1], %2;"
                 : "=r"(earlier)
                 : "l"(arrivals), "r"(gridDim.x - 1)
                 : "memory");
#else
    __threadfence();
    earlier = atomicAdd(arrivals, 1);
    if (earlier == gridDim.x - 1) *arrivals = 0;
    __threadfence();
#endif
    return earlier == gridDim.x - 1;
}
