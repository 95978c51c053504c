// Keeps the lowest step that failed, and in it the lowest cell.
__device__ __forceinline__ void report_trap(const Sweep& sweep, u64 step, u64 index, u32 site) {
    const u64 cells = sweep.shape[0] * sweep.shape[1] * sweep.shape[2];
    atomicMin(sweep.trap, ((step - sweep.origin) * cells + index) << {{ site_bits }} | site);
}

// Whether one of the first so many updates of a cell failed, counted from the step `origin`.
__device__ __forceinline__ bool traps_within(const Sweep& sweep, u64 updates) {
    return *static_cast<volatile u64*>(sweep.trap) >> {{ site_bits }} < updates;
}

// Whether an earlier launch failed. Launches are queued ahead, and must then do nothing.
__device__ __forceinline__ bool has_trapped(const Sweep& sweep) {
    return traps_within(sweep, (sweep.start - sweep.origin) * sweep.shape[0] * sweep.shape[1] * sweep.shape[2]);
}
