// Adds a 16 x 4 times a 4 x 8 matrix to `sum`, in the layout of `mma.m16n8k4`. The whole warp must call.
#ifdef __CUDACC__
__device__ __forceinline__ void mma_doubles(double (&sum)[4], double upper, double lower, double right) {
#if __CUDA_ARCH__ >= 900
    asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+d"(sum[0]), "+d"(sum[1]), "+d"(sum[2]), "+d"(sum[3]) : "d"(upper), "d"(lower), "d"(right));
#elif __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};" : "+d"(sum[0]), "+d"(sum[1]) : "d"(upper), "d"(right));
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};" : "+d"(sum[2]), "+d"(sum[3]) : "d"(lower), "d"(right));
#else
    __trap();
#endif
}
#endif
