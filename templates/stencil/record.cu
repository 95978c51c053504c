__device__ __forceinline__ void record(const Sweep& sweep, u64 receiver, u64 step, const Item& item) {
    const u64 index = step * sweep.receiver_count + sweep.columns[receiver];
    {{ records[] }}
}
