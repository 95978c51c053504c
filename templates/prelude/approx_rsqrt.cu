#ifdef __CUDACC__
__device__ __forceinline__ float approx_rsqrt(float x) {
    asm("rsqrt.approx.f32 %0, %1;" : "=f"(x) : "f"(x));
    return x;
}
#endif
