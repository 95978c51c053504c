// A thread for each receiver, which reads the cell that the last launch wrote.
__device__ __forceinline__ void record_receivers(const Call& call) {
    const Sweep& sweep = call.sweep;
    const Inputs& inputs = sweep.inputs;
    const u64 receiver = (call.first_block + blockIdx.x) * THREADS + threadIdx.x;
    if (receiver >= sweep.receiver_count) return;
    const u64 index = sweep.receivers[receiver];
    record(sweep, receiver, sweep.start, {{ written | indent(width=4) }});
}
