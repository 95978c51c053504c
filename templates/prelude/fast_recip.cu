#ifdef __CUDACC__
__device__ __forceinline__ float fast_recip(float x) {
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(x));
    return x;
}
#endif
