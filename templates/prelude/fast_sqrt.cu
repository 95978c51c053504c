#ifdef __CUDACC__
__device__ __forceinline__ float fast_sqrt(float x) {
    asm("sqrt.approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(x));
    return x;
}
#endif
