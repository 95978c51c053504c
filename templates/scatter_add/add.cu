extern "C" __global__ __launch_bounds__(THREADS) void {{ name }}_clear(const Call call) {
    const u64 slot = call.first + u64(blockIdx.x) * THREADS + threadIdx.x;
    if (slot >= call.slots) return;
    if (call.keys != nullptr) call.keys[slot] = 0;
    if (call.exponents != nullptr) call.exponents[slot] = 0;
    for (int k = 0; k < LIMBS; ++k) call.limbs[k * call.slots + slot] = 0;
}

extern "C" __global__ __launch_bounds__(THREADS) void {{ name }}_add(const Call call) {
    __shared__ u32 tags[LINES];
    // Shared memory has no 64-bit addition, so a limb is two words with a carry between them.
    __shared__ u32 lows[LIMBS][LINES];
    __shared__ u32 highs[LIMBS][LINES];
    for (u32 line = threadIdx.x; line < LINES; line += THREADS) {
        tags[line] = 0;
        for (int k = 0; k < LIMBS; ++k) lows[k][line] = highs[k][line] = 0;
    }
    __syncthreads();
    each_term(call, [&](u64 key, Scalar value) {
        const u64 slot = slot_of(call, key);
        const u32 line = line_of(call, tags, key);
        u64 limbs[LIMBS];
        split(call, slot, value, limbs);
#pragma unroll
        for (int k = 0; k < LIMBS; ++k) {
            if (limbs[k] == 0) continue;
            if (line < LINES) {
                const u32 high = (atomicAdd(&lows[k][line], u32(limbs[k])) + limbs[k]) >> 32;
                if (high != 0) atomicAdd(&highs[k][line], high);
            } else {
                atomicAdd(&call.limbs[k * call.slots + slot], limbs[k]);
            }
        }
    });
    __syncthreads();
    for (u32 line = threadIdx.x; line < LINES; line += THREADS) {
        if (tags[line] == 0) continue;
        const u64 slot = slot_of_line(call, tags, line);
        for (int k = 0; k < LIMBS; ++k) {
            const u64 limb = u64(highs[k][line]) << 32 | lows[k][line];
            if (limb != 0) atomicAdd(&call.limbs[k * call.slots + slot], limb);
        }
    }
}

extern "C" __global__ __launch_bounds__(THREADS) void {{ name }}_finish(const Call call) {
    const u64 slot = call.first + u64(blockIdx.x) * THREADS + threadIdx.x;
    if (slot >= call.slots || !is_hit(call, slot)) return;
    const u64 key = call.keys == nullptr ? slot : call.keys[slot] - 1;
    const u64 column = call.first_column + key / call.cells * sizeof(Scalar), cell = key % call.cells;
    const Buffer& target = call.inputs.output;
    store(target, column, cell, added(call, slot, load<Scalar>(target, column, cell)));
}
