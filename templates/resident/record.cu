// Finds the first receiver among each row's owned cells, and gives a bit for each row that has one.
__device__ __forceinline__ Mask find_receivers(const Sweep& sweep, const Places& at, Mask owned, u64 (&receivers)[ROWS]) {
    Mask recorded = 0;
#pragma unroll
    for (int r = 0; r < ROWS; ++r) {
        const int start = index_of(at, r * REG_TILE_X), length = __popc(owned >> r * REG_TILE_X & ROW);
        if (length == 0) continue;
        receivers[r] = first_receiver(sweep, start);
        if (receivers[r] < sweep.receiver_count && sweep.receivers[receivers[r]] < start + length) recorded |= 1u << r;
    }
    return recorded;
}

__device__ __forceinline__ void record_register_tile(const Sweep& sweep, const Places& at, u64 step, const Item (&items)[CELLS], Mask owned, Mask recorded, const u64 (&receivers)[ROWS]) {
    const Places here = opaque(at);
    const Mask rows = opaque(recorded), cells = opaque(owned);
#pragma unroll
    for (int r = 0; r < ROWS; ++r) {
        if ((rows >> r & 1) == 0) continue;
        const int start = index_of(here, r * REG_TILE_X), length = __popc(cells >> r * REG_TILE_X & ROW);
#pragma unroll 1
        for (u64 receiver = receivers[r]; receiver < sweep.receiver_count; ++receiver) {
            const int along = int(sweep.receivers[receiver]) - start;
            if (along >= length) break;
            Item item = items[r * REG_TILE_X];
#pragma unroll
            for (int x = 1; x < REG_TILE_X; ++x) {
                if (x == along) item = items[r * REG_TILE_X + x];
            }
            record(sweep, receiver, step, item);
        }
    }
}
