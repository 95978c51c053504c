template <class T>
__device__ __forceinline__ void load_row(Row<T>& row, const T* from, const Walk& walk) {
    if constexpr (IS_ALIGNED) {
        row = *reinterpret_cast<const Row<T>*>(from);
    } else {
#pragma unroll
        for (int k = 0; k < WIDTH; ++k) row.at[k] = from[walk.across(k)];
    }
}

__device__ __forceinline__ void load_register_tile(const Inputs& inputs, const Walk& walk, Coordinate z, RegisterTile& to) {
    const u64 start = walk.start_of(walk.plane(min(z, walk.last)));
#pragma unroll
    for (int h = 0; h < HEIGHT; ++h) {
        load_row(to.{{ fields[].name }}[h], {{ fields[].from }} + start + walk.offsets[h], walk);
    }
}

// The next AHEAD planes wait in registers.
struct Prefetch {
    RegisterTile ahead[AHEAD];

    __device__ __forceinline__ void start_loads(const Inputs& inputs, const Walk& walk, Coordinate z) {
#pragma unroll
        for (int k = 0; k < AHEAD; ++k) load_register_tile(inputs, walk, z + k, ahead[k]);
    }

    // Gives the plane `z`, and loads another in its place.
    __device__ __forceinline__ void take_plane(const Inputs& inputs, const Walk& walk, Coordinate z, RegisterTile& register_tile) {
        register_tile = ahead[0];
#pragma unroll
        for (int k = 1; k < AHEAD; ++k) ahead[k - 1] = ahead[k];
        load_register_tile(inputs, walk, z + AHEAD, ahead[AHEAD - 1]);
    }

    __device__ __forceinline__ void finish_loads() {}
};
