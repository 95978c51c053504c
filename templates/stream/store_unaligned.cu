// Stores the row `h` of a register tile, where `wanted` has all bits or none. The lanes trade cells, so that
// each store is of consecutive ones.
template <class T>
__device__ __forceinline__ void store_row(T* to, const Row<T>& row, const Walk& walk, u32 wanted, int h) {
    to += walk.store_shift;
    const u32 stored = (wanted & walk.stored) >> h * WIDTH;
    __shared__ Row<T> rows[ROWS][LANES];
    Row<T>* const whole = rows[threadIdx.x / LANES];
    const int lane = threadIdx.x % LANES;
    whole[lane] = row;
    __syncwarp();
#pragma unroll
    for (int k = 0; k < WIDTH; ++k) {
        const T cell = whole[k * (LANES / WIDTH) + lane / WIDTH].at[lane % WIDTH];
        if (stored >> k & 1) to[k * LANES] = cell;
    }
    __syncwarp();
}
