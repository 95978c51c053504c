// Finds the first receiver among each row's owned cells, and gives a bit for each row that has one.
__device__ __forceinline__ Mask find_receivers(const Sweep& sweep, const Places& at, Mask owned, u64 (&receivers)[ROWS]) {
    Mask recorded = 0;
#pragma unroll
    for (int r = 0; r < ROWS; ++r) {
        const int start = index_of(at, r * PATCH_X), length = __popc(owned >> r * PATCH_X & ROW);
        if (length == 0) continue;
        receivers[r] = first_receiver(sweep, start);
        if (receivers[r] < sweep.receiver_count && sweep.receivers[receivers[r]] < start + length) recorded |= 1u << r;
    }
    return recorded;
}

__device__ __forceinline__ void record_patch(const Sweep& sweep, const Places& at, u64 step, const Item (&items)[CELLS], Mask owned, Mask recorded, const u64 (&receivers)[ROWS]) {
    const Places here = afresh(at);
    const Mask rows = afresh(recorded), cells = afresh(owned);
#pragma unroll
    for (int r = 0; r < ROWS; ++r) {
        if ((rows >> r & 1) == 0) continue;
        const int start = index_of(here, r * PATCH_X), length = __popc(cells >> r * PATCH_X & ROW);
#pragma unroll 1
        for (u64 receiver = receivers[r]; receiver < sweep.receiver_count; ++receiver) {
            const int along = int(sweep.receivers[receiver]) - start;
            if (along >= length) break;
            Item item = items[r * PATCH_X];
#pragma unroll
            for (int x = 1; x < PATCH_X; ++x) {
                if (x == along) item = items[r * PATCH_X + x];
            }
            record(sweep, receiver, step, item);
        }
    }
}
