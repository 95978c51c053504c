// Receivers are numbered by tile, plane, thread and cell of the register tile.
constexpr u64 PLANE_KEYS = LANES * ROWS * WIDTH * HEIGHT;

__device__ __forceinline__ u64 key_of(const Walk& walk, Coordinate z) {
    return (walk.tile * walk.shape[0] + max(walk.start, min(z, walk.end))) * PLANE_KEYS;
}

// The number of the tile's first receiver from the plane `z` on.
__device__ __forceinline__ u64 receiver_from(const Sweep& sweep, const Walk& walk, Coordinate z) {
    return first_receiver(sweep, key_of(walk, z));
}

// Brings `until` forward, so that no trip that starts from `z` up to there has a level at a receiver.
__device__ __forceinline__ Coordinate before_receiver(const Sweep& sweep, const Walk& walk, Coordinate z, Coordinate until) {
    const u64 next = receiver_from(sweep, walk, z - DEPTH * LAG);
    if (next < sweep.receiver_count && sweep.receivers[next] < key_of(walk, walk.end))
        until = min(until, Coordinate(sweep.receivers[next] / PLANE_KEYS - walk.tile * walk.shape[0]) + LAG - (UNROLL - 1));
    return until;
}

// Records those of the receivers before `receiver` that lie in the plane `z`, and moves back past them.
__device__ __forceinline__ void record_plane(const Sweep& sweep, const Walk& walk, Coordinate z, u64 step, const RegisterTile& register_tile, u64& receiver) {
    const u64 plane = key_of(walk, z), given = receiver;
    while (walk.writes(z) && receiver > 0 && sweep.receivers[receiver - 1] >= plane) {
        const u64 own = sweep.receivers[--receiver] - plane - threadIdx.x * (WIDTH * HEIGHT);
        if (own >= WIDTH * HEIGHT) continue;
        Item item = item_of(register_tile, 0, 0);
#pragma unroll
        for (int cell = 1; cell < WIDTH * HEIGHT; ++cell)
            if (own == cell) item = item_of(register_tile, cell / WIDTH, cell % WIDTH);
        record(sweep, receiver, step, item);
    }
    // With no lag, the next level is in the same plane.
    if (LAG == 0) receiver = given;
}
