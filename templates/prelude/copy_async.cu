// Copies from global to shared memory that take no register, and that a thread need not wait for until
// it reads them. A thread's copies form groups, which arrive in order. Before sm_80 they are plain ones.

// Both addresses are aligned to BYTES, which is 4, 8 or 16. A copy goes through the SM's cache
// if it must, or if it IS_PART of a sector whose rest the next copy takes.
template <int BYTES, bool IS_PART = false>
__device__ __forceinline__ void copy_async(void* to, const void* from) {
#if __CUDA_ARCH__ >= 800
    const u32 shared = u32(__cvta_generic_to_shared(to));
    if constexpr (BYTES == 16 && !IS_PART) asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" : : "r"(shared), "l"(from) : "memory");
    else asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" : : "r"(shared), "l"(from), "n"(BYTES) : "memory");
#else
    struct alignas(BYTES) Piece { char bytes[BYTES]; };
    *static_cast<Piece*>(to) = *static_cast<const Piece*>(from);
#endif
}

// Ends a group.
__device__ __forceinline__ void close_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group;" : : : "memory");
#endif
}

// Waits for all but the last PENDING groups.
template <int PENDING>
__device__ __forceinline__ void await_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_group %0;" : : "n"(PENDING) : "memory");
#endif
}
