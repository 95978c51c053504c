// The block's register tiles of a plane that is on its way from global memory. Each thread reads only its own.
struct Arrival {
    Row<{{ fields[].type }}> {{ fields[].name }}[HEIGHT][ROWS * LANES];
};

static_assert((AHEAD & (AHEAD - 1)) == 0, "the arrivals keep their turns where z passes zero");
__device__ __forceinline__ Arrival& arrival_of(Coordinate z) { return shared_at<Arrival>({{ arrivals_offset }})[u32(z) % AHEAD]; }

__device__ __forceinline__ void load_register_tile(const Inputs& inputs, const Walk& walk, Coordinate z, Arrival& to) {
    const u64 start = walk.start_of(walk.plane(min(z, walk.last)));
#pragma unroll
    for (int h = 0; h < HEIGHT; ++h) {
        load_row(to.{{ fields[].name }}[h][threadIdx.x], {{ fields[].from }} + start + walk.offsets[h], walk);
    }
    close_copies();
}

// The next AHEAD planes wait in shared memory.
struct Prefetch {
    __device__ __forceinline__ void start_loads(const Inputs& inputs, const Walk& walk, Coordinate z) {
#pragma unroll
        for (int k = 0; k < AHEAD; ++k) load_register_tile(inputs, walk, z + k, arrival_of(z + k));
    }

    // Gives the plane `z`, and loads another in its place.
    __device__ __forceinline__ void take_plane(const Inputs& inputs, const Walk& walk, Coordinate z, RegisterTile& register_tile) {
        await_copies<AHEAD - 1>();
#pragma unroll
        for (int h = 0; h < HEIGHT; ++h) {
            register_tile.{{ fields[].name }}[h] = arrival_of(z).{{ fields[].name }}[h][threadIdx.x];
        }
        load_register_tile(inputs, walk, z + AHEAD, arrival_of(z));
    }

    // No copy may outlive the block's memory.
    __device__ __forceinline__ void finish_loads() { await_copies<0>(); }
};
