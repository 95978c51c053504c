// A thread for each region. Until the round is split, `count` tells whether any has pleaded.
extern "C" __global__ __launch_bounds__(THREADS) void {{ name }}_audit(const Call call) {
    const u32 slot = blockIdx.x * THREADS + threadIdx.x;
    if (slot >= call.len || call.reports->allowed != 0) return;
    const Context context = prepare(call.inputs, call.indices[0]).context;
    if (audit(call.inputs, context, call.states[0], call.slots, slot)) atomicMax(&call.reports->count, 1u);
}

// One thread.
extern "C" __global__ __launch_bounds__(THREADS) void {{ name }}_reopen(const Call call) {
    const Context context = prepare(call.inputs, call.indices[0]).context;
    Judged judged = {call.states[0], call.reports->allowed};
    if (call.reports->count != 0) judged = reopen(call.inputs, context, judged.state);
    keep(call.states[0], judged.state);
    call.reports->allowed = judged.allowed;
    if (judged.allowed == 0) finish(call.inputs, context, judged.state, call.indices[0]);
}
