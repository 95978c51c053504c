#ifdef __CUDACC__
__device__ __forceinline__ double rough_rsqrt(double x) {
    asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(x) : "d"(x));
    return x;
}
#endif

// It has no branch, unlike CUDA's own, so that the compiler can interleave several.
__device__ __forceinline__ double wide_rsqrt(double x) {
    // The unit takes a subnormal for zero, so that is scaled first.
    const bool is_tiny = (__double2hiint(x) & 0x7ff00000) == 0;
    const int rough = __double2hiint(rough_rsqrt(x * (is_tiny ? 0x1p54 : 1.0)));
    const double y = __hiloint2double(is_tiny && u32(rough) < 0x7ff00000 ? rough + (27 << 20) : rough, 0);
    // For 0 and infinity the error is NaN. Its high word, as a float, is too, and any small number will do.
    const double unbounded = fma(-(x * y), y, 1.0);
    const double error = __hiloint2double(__float_as_int(fminf(__int_as_float(__double2hiint(unbounded)), 1.0f)), __double2loint(unbounded));
    return fma(y * error, fma(error, 0.375, 0.5), y);
}
