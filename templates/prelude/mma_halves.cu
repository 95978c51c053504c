// Two `f16` in a word, the first in its low bits, and the tensor cores' product of those.
#ifdef __CUDACC__
__device__ __forceinline__ u32 pack_halves(float first, float second) {
    u32 both;
#if __CUDA_ARCH__ >= 800
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(both) : "f"(second), "f"(first));
#else
    __trap();
#endif
    return both;
}

__device__ __forceinline__ float unpack_half(u32 both, int which) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(u16(both >> 16 * which)));
    return value;
}

// Adds a 16 x 16 times a 16 x 8 matrix to `sum`, in the layout of `mma.m16n8k16`. The whole warp must call.
__device__ __forceinline__ void mma_halves(float (&sum)[4], const u32* left, const u32* right) {
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
        : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(right[0]), "r"(right[1]));
#endif
}
#endif
