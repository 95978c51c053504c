struct List {
    Slot* slots;
    // The slots of the regions that this round splits.
    u32* chosen;
    // How many regions there were before this round.
    u32 len;
};

// Evaluates one of a round's cells, and gives its trap.
__device__ __forceinline__ u64 fill(const Inputs& inputs, const Context& context, const List& list, u32 task) {
    const u32 slot = list.len == 0 ? task : task % 2 == 0 ? list.chosen[task / 2] : list.len + task / 2;
    const Cell cell = list.len == 0 ? first(inputs, context, task) : list.slots[slot].cell;
    const Evaluated evaluated = evaluate(inputs, context, cell);
    keep(list.slots[slot].region, evaluated.region);
    if constexpr (AUDITS)
        if (list.len == 0) plant(list.slots[slot], slot);
    return trap_at(slot, evaluated.trap);
}

// Numbers the regions in `begin..end` that need splitting, in order from `found`, and gives the next
// number. Those numbered under `most` make way for their children's cells.
__device__ __forceinline__ u32 choose(
    const Inputs& inputs, const Context& context, const State& state, const List& list,
    u32 begin, u32 end, u32 found, u32 most) {
#pragma unroll 1
    for (u32 row = begin; row < end; row += GROUP_SIZE) {
        const u32 slot = row + rank();
        u32 plea = 0;
        if constexpr (AUDITS) plea = slot < end ? plea_of(list.slots[slot]) : 0;
        const bool needs = plea != 0 || (slot < end && splits(inputs, context, state, list.slots[slot].region));
        const u32 votes = __ballot_sync(lanes(), needs) & lanes();
        u32 number = found + __popc(votes & ((1u << threadIdx.x % 32) - 1));
        if constexpr (WARPS > 1) {
            __shared__ u32 warps[WARPS];
            if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = __popc(votes);
            __syncthreads();
#pragma unroll
            for (u32 warp = 0; warp < WARPS; ++warp) {
                if (warp < threadIdx.x / 32) number += warps[warp];
                found += warps[warp];
            }
            __syncthreads();
        } else {
            found += __popc(votes);
        }
        if (needs && number < most) {
            const Region region = list.slots[slot].region;
            list.chosen[number] = slot;
            keep(list.slots[slot].cell, child(inputs, context, region, false, plea));
            keep(list.slots[list.len + number].cell, child(inputs, context, region, true, plea));
            if constexpr (AUDITS) add_split(inputs, context, region, plea, list.slots, slot, list.len + number);
        }
    }
    return found;
}
