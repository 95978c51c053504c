// `multiply` gives the products of a lane's two pairs of rows with so many EIGHTS of sources or of columns, over LEN slices.
// Those are in shared memory, at these strides. The four warps of a group all call it.
#ifdef MULTIPLIES_BY_WARPGROUPS

// Hopper's tensor cores read the right side by themselves, and meanwhile other warps can use the rest of the SM.
template <int EIGHTS>
__device__ __forceinline__ void start_product(Real (&sums)[EIGHTS][4], const u32* left, u64 right, bool adds) {
#define EIGHT(k) "+f"(sums[k][0]), "+f"(sums[k][1]), "+f"(sums[k][2]), "+f"(sums[k][3])
#define WGMMA(N, SUMS, LEFT, RIGHT, ADDS, ...) \
    asm volatile("{ .reg .pred adds; setp.ne.u32 adds, " ADDS ", 0; " \
                 "wgmma.mma_async.sync.aligned.m64n" N "k16.f32.f16.f16 {" SUMS "}, {" LEFT "}, " RIGHT ", adds, 1, 1, 0; }" \
                 : __VA_ARGS__ : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "l"(right), "r"(u32(adds)))
    if constexpr (EIGHTS == 1) WGMMA("8", "%0, %1, %2, %3", "%4, %5, %6, %7", "%8", "%9", EIGHT(0));
    if constexpr (EIGHTS == 2) WGMMA("16", "%0, %1, %2, %3, %4, %5, %6, %7", "%8, %9, %10, %11", "%12", "%13", EIGHT(0), EIGHT(1));
    if constexpr (EIGHTS == 3) WGMMA("24", "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11", "%12, %13, %14, %15", "%16", "%17", EIGHT(0), EIGHT(1), EIGHT(2));
    if constexpr (EIGHTS == 4) WGMMA("32", "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15", "%16, %17, %18, %19", "%20", "%21", EIGHT(0), EIGHT(1), EIGHT(2), EIGHT(3));
}

template <int LEN, u32 EIGHT_BYTES, u32 STRIDE, int EIGHTS>
__device__ __forceinline__ void multiply(Real (&sums)[2][EIGHTS][4], const Rows* upper, const Rows* lower, const char* right) {
    // A descriptor has the address, the stride of a slice's two halves, and that of the eights, in units of 16 bytes.
    const u32 low = u32(__cvta_generic_to_shared(right)) / 16 % (1 << 14) | 128 / 16 << 16;
    asm volatile("wgmma.fence.sync.aligned;" : : : "memory");
    bool adds = false;
    for_products<LEN>([&](int s, int left_word, int right_word) {
        const u64 descriptor = u64(EIGHT_BYTES / 16) << 32 | (low + (s * STRIDE + right_word * 128) / 16);
        start_product(sums[0], upper[s].words + left_word, descriptor, adds);
        start_product(sums[1], lower[s].words + left_word, descriptor, adds);
        adds = true;
    });
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" : : : "memory");
#pragma unroll
    for (int k = 0; k < 8 * EIGHTS; ++k) asm volatile("" : "+f"(sums[k / (4 * EIGHTS)][k / 4 % EIGHTS][k % 4]));
}

// Lets the tensor cores see what this thread has copied.
__device__ __forceinline__ void publish_copies() { asm volatile("fence.proxy.async.shared::cta;" : : : "memory"); }

#else

template <int LEN, u32 EIGHT_BYTES, u32 STRIDE, int EIGHTS>
__device__ __forceinline__ void multiply(Real (&sums)[2][EIGHTS][4], const Rows* upper, const Rows* lower, const char* right) {
#pragma unroll
    for (int eight = 0; eight < EIGHTS; ++eight) {
        Quad quads[LEN];
#pragma unroll
        for (int s = 0; s < LEN; ++s) quads[s] = Quad::read(right + s * STRIDE + eight * EIGHT_BYTES);
#pragma unroll
        for (int k = 0; k < 8; ++k) sums[k / 4][eight][k % 4] = 0;
        for_products<LEN>([&](int s, int left_word, int right_word) {
            multiply_add(sums[0][eight], upper[s].words + left_word, quads[s].words + right_word);
            multiply_add(sums[1][eight], lower[s].words + left_word, quads[s].words + right_word);
        });
    }
}

__device__ __forceinline__ void publish_copies() {}

#endif
