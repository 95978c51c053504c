#ifdef __CUDACC__
__device__ __forceinline__ float approx_div(float a, float b) {
    asm("div.full.f32 %0, %1, %2;" : "=f"(a) : "f"(a), "f"(b));
    return a;
}
#endif
