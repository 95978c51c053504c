// Raises `largest` to the changes in the row `h` of a register tile, of the cells that have a bit in `compared`.
// If `are_alike`, the row's first bit speaks for them all.
__device__ __forceinline__ void compare_row(const RegisterTile& before, const RegisterTile& after, int h, u32 compared, bool are_alike, Change& largest) {
#pragma unroll
    for (int k = 0; k < WIDTH; ++k)
        if (compared >> (h * WIDTH + (are_alike ? 0 : k)) & 1) largest = max(largest, change(item_of(before, h, k), item_of(after, h, k)));
}
