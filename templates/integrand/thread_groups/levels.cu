__device__ __forceinline__ u32 first_of_block(const Call& call) {
    if (call.patience == 0) return call.begin + blockIdx.x * (THREADS / GROUP_SIZE);
    __shared__ u32 claimed;
    if (threadIdx.x == 0) claimed = claim(call, THREADS / GROUP_SIZE);
    __syncthreads();
    return claimed;
}

extern "C" __global__ __launch_bounds__(THREADS, {{ resident }}) void {{ name }}_teams(const Call call) {
    const Inputs& inputs = call.inputs;
    const u32 item = first_of_block(call) + threadIdx.x / GROUP_SIZE;
    if (item >= call.end) return;
    const u32 offset = call.offsets ? call.offsets[item] : item;
    const Prepared prepared = prepare(inputs, call.first + offset);
    if (CAN_TRAP && fails(call, offset, prepared.trap)) return;
    const Context& context = prepared.context;
    State state = start(inputs, context);
#pragma unroll 1
    for (u64 spent = 0;;) {
        const u32 points = count(inputs, context, state);
        if (points == 0) break;
        if ((spent += points) > call.budget) return mark(call, offset);
        u64 trap = NO_TRAP;
        const Totals totals = sample(inputs, context, state, 0, points, trap);
        if (CAN_TRAP && fails(call, offset, site_of(first_trap(trap)))) return;
        state = judge(inputs, context, state, totals);
    }
    conclude(call, context, state, offset);
}
