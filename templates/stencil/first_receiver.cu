// The number of the first receiver whose key is at least `key`, or else their count.
__device__ __forceinline__ u64 first_receiver(const Sweep& sweep, u64 key) {
    u64 low = 0;
    for (u64 high = sweep.receiver_count; low < high;) {
        const u64 middle = (low + high) / 2;
        if (sweep.receivers[middle] < key) low = middle + 1;
        else high = middle;
    }
    return low;
}
