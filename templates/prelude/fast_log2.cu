#ifdef __CUDACC__
__device__ __forceinline__ float fast_log2(float x) {
    asm("lg2.approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(x));
    return x;
}
#endif
