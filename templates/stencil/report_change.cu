// Adds a warp's changes to the check after so many steps. The whole warp must call.
__device__ __forceinline__ void report_change(const Sweep& sweep, u64 taken, Change largest) {
    for (int lanes = 16; lanes > 0; lanes /= 2) largest = max(largest, __shfl_xor_sync(~0u, largest, lanes));
    u64* check = check_after(sweep, taken);
    if (threadIdx.x % 32 == 0 && *static_cast<volatile u64*>(check) <= largest) atomicMax(check, u64(largest) + 1);
}
