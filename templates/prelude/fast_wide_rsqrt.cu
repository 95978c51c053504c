#ifdef __CUDACC__
__device__ __forceinline__ double rough_rsqrt(double x) {
    asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(x) : "d"(x));
    return x;
}
#endif

// `rsqrt` of a positive, normal number, and NaN for any other. With no branch for those, the compiler
// can interleave several.
__device__ __forceinline__ double fast_wide_rsqrt(double x) {
    const double y = rough_rsqrt(x), error = fma(x, -(y * y), 1.0);
    return fma(fma(error, 0.375, 0.5), y * error, y);
}
