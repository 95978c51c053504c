__device__ __forceinline__ int own_slot(int k) { return PAD + k * THREADS + threadIdx.x; }

__device__ __forceinline__ constexpr int floor_divide(int a, int b) { return (a < 0 ? a - b + 1 : a) / b; }

// A field at [z, y, x] from the start of the register tile. Unrolling makes these constants.
template <class Cell, class T>
__device__ __forceinline__ T tap(const Cell* cells, T Cell::*member, const T* slots, const Places& at, int z, int y, int x) {
    const int far_z = floor_divide(z, REG_TILE_Z), far_y = floor_divide(y, REG_TILE_Y), far_x = floor_divide(x, REG_TILE_X);
    const int k = ((z - far_z * REG_TILE_Z) * REG_TILE_Y + y - far_y * REG_TILE_Y) * REG_TILE_X + x - far_x * REG_TILE_X;
    if (far_z == 0 && far_y == 0) return far_x == 0 ? cells[k].*member : slots[own_slot(k) + far_x];
    const int thread = min(threadIdx.x + (far_z * at.y.threads + far_y) * at.x.threads, THREADS - 1u);
    return slots[PAD + k * THREADS + thread + far_x];
}

// The first wall whose value stands for a cell with these images, or -1.
__device__ __forceinline__ int wall_of(int z, int y, int x) {
    return z < 0 ? -1 - z : y < 0 ? 1 - y : x < 0 ? 3 - x : -1;
}

// The value of a wall, by its number.
template <class T>
__device__ __forceinline__ T outside(int wall, T z_low, T z_high, T y_low, T y_high, T x_low, T x_high) {
    return wall == 0 ? z_low : wall == 1 ? z_high : wall == 2 ? y_low : wall == 3 ? y_high : wall == 4 ? x_low : x_high;
}
