extern "C" __global__ __launch_bounds__(THREADS) void {{ name }}_items(const Call call) {
    const u64 start = u64(blockIdx.x) * (THREADS * ITEMS) + threadIdx.x;
    const u64 end = call.len - call.first;
    if constexpr (ITEMS == 1) {
        if (start < end) finish(call, start, compute(call.inputs, call.first + start));
        return;
    }
    if (start + (ITEMS - 1) * THREADS < end) {
        // No store comes between the loads, so they can all be in flight at once.
        Outcome outcomes[ITEMS];
#pragma unroll
        for (int k = 0; k < ITEMS; ++k) outcomes[k] = compute(call.inputs, call.first + start + k * THREADS);
#pragma unroll
        for (int k = 0; k < ITEMS; ++k) finish(call, start + k * THREADS, outcomes[k]);
        return;
    }
#pragma unroll 1
    for (u64 offset = start; offset < end; offset += THREADS)
        finish(call, offset, compute(call.inputs, call.first + offset));
}
