#ifdef __CUDACC__
__device__ __forceinline__ double rough_rsqrt(double x) {
    asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(x) : "d"(x));
    return x;
}
#endif

// `rsqrt` of a positive, normal number. Any other sets `is_unusual`. With no branch for those, the
// compiler can interleave several.
__device__ __forceinline__ double usual_rsqrt(double x, bool& is_unusual) {
    const double y = rough_rsqrt(x), error = fma(x, -(y * y), 1.0);
    // The high word of an error that is not finite is a NaN as a float, which spares the f64 unit a test.
    is_unusual |= !(fabsf(__int_as_float(__double2hiint(error))) < 1.0f);
    return fma(fma(error, 0.375, 0.5), y * error, y);
}
