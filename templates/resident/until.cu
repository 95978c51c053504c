// Cuts the steps that are `left` short at the next check, and says whether they end at one.
__device__ __forceinline__ bool stop_at_check(const Sweep& sweep, u64 step, u32& left) {
    left = min(left, u32(CHECK_EVERY - step % CHECK_EVERY));
    return is_checked(sweep, step + left);
}

__device__ __forceinline__ void compare_register_tile(const Item (&before)[CELLS], const Item (&after)[CELLS], Mask compared, Change& largest) {
#pragma unroll
    for (int k = 0; k < CELLS; ++k)
        if (compared >> k & 1) largest = max(largest, change(before[k], after[k]));
}

// Adds a block's changes to the check after so many steps. The whole block must call.
__device__ __forceinline__ void report_change(const Sweep& sweep, Shared& shared, u64 taken, Change largest) {
    for (int lanes = 16; lanes > 0; lanes /= 2) largest = max(largest, __shfl_xor_sync(~0u, largest, lanes));
    Change* const of_block = reinterpret_cast<Change*>(&shared.change);
    if (threadIdx.x % 32 == 0) atomicMax(of_block, largest);
    __syncthreads();
    if (threadIdx.x == 0) {
        atomicMax(check_after(sweep, taken), u64(*of_block) + 1);
        *of_block = 0;
    }
}
