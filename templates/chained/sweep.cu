// Starts to load the planes that arrive when the walk's front is here.
__device__ __forceinline__ void fetch_planes(const Chained& chained, const Walk& walk, const Span& y, const Span& x, const Steady& steady, Coordinate front, Arrival& to) {
    const Inputs& inputs = chained.call.sweep.inputs;
    {{ fetches[] }}
    close_copies();
}

extern "C" __global__ __launch_bounds__(THREADS, 1) void {{ entry }}(const Chained chained) {
    const Sweep& sweep = chained.call.sweep;
    Walk walk;
    Span y, x;
    start_walk(chained.call, walk, y, x);
    const Inputs& inputs = sweep.inputs;
    Steady steady;
    {{ steady_lookups[] }}

    // Rows that are never loaded hold zeros, which take no slow path.
    for (int slot = 0; slot <= AHEAD; ++slot) {
#pragma unroll
        for (int h = 0; h < HEIGHT; ++h) {
            arrival_of(slot).{{ loaded[].name }}[h][threadIdx.x] = {};
        }
    }
    Coordinate front = walk.start - {{ first }};
#pragma unroll 1
    for (int slot = 0; slot < AHEAD; ++slot) fetch_planes(chained, walk, y, x, steady, front + slot, arrival_of(slot));

    Versions versions = {};
    int slot = AHEAD, turn = 0;
#pragma unroll 1
    for (; front < walk.end + {{ last }}; ++front) {
        // Lookups come first, so that they are all on their way together.
        {{ level_lookups[] }}
        fetch_planes(chained, walk, y, x, steady, front + AHEAD, arrival_of(slot));
        slot = slot == AHEAD ? 0 : slot + 1;
        await_copies<AHEAD>();
        const Arrival& arrival = arrival_of(slot);

        // Each stage takes what has arrived for it, makes a plane, and stores what no later one changes.
        {{ levels[] }}

        // The planes that are still needed move back by one.
        {{ shifts[] }}
    }
    // No copy may outlive the block's memory.
    await_copies<0>();
}
