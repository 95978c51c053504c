// A thread for each cell.
extern "C" __global__ __launch_bounds__(THREADS, 1) void {{ name }}_evaluate(const Call call) {
    const u64 task = call.begin + blockIdx.x * THREADS + threadIdx.x;
    if (task >= call.end) return;
    const Context context = prepare(call.inputs, call.indices[0]).context;
    const u64 trap = fill(call.inputs, context, {call.slots, call.chosen, call.len}, u32(task));
    if (trap != NO_TRAP) atomicMin(&call.reports->trap, trap);
}

// A block for each part of the list.
extern "C" __global__ __launch_bounds__(THREADS) void {{ name }}_sum(const Call call) {
    const u32 begin = blockIdx.x * call.part, end = min(begin + call.part, call.len);
    const Totals sums = total<double>(begin, end, [&](u32 k) -> const Region& { return call.slots[k].region; });
    if (rank() == 0) call.sums[blockIdx.x] = sums;
}

// One block.
extern "C" __global__ __launch_bounds__(THREADS) void {{ name }}_judge(const Call call) {
    const u32 parts = (call.len + call.part - 1) / call.part;
    const Totals totals = total<double>(0, parts, [&](u32 k) -> const Totals& { return call.sums[k]; });
    if (rank() != 0) return;
    const Context context = prepare(call.inputs, call.indices[0]).context;
    const Judged judged = judge(call.inputs, context, call.states[0], totals, call.len, call.added);
    keep(call.states[0], judged.state);
    call.reports->allowed = judged.allowed;
    if (AUDITS) call.reports->count = 0;
    else if (judged.allowed == 0) finish(call.inputs, context, judged.state, call.indices[0]);
}

// A block for each part of the list.
extern "C" __global__ __launch_bounds__(THREADS) void {{ name }}_survey(const Call call) {
    const u32 begin = blockIdx.x * call.part, end = min(begin + call.part, call.len);
    const Context context = prepare(call.inputs, call.indices[0]).context;
    const List list = {call.slots, call.chosen, call.len};
    const u32 found = choose(call.inputs, context, call.states[0], list, begin, end, 0, 0);
    if (rank() == 0) call.needs[blockIdx.x] = found;
}

// A block for each part of the list.
extern "C" __global__ __launch_bounds__(THREADS) void {{ name }}_split(const Call call) {
    const u32 begin = blockIdx.x * call.part, end = min(begin + call.part, call.len);
    const Context context = prepare(call.inputs, call.indices[0]).context;
    const List list = {call.slots, call.chosen, call.len};
    u32 before = 0;
    for (u32 part = rank(); part < blockIdx.x; part += GROUP_SIZE) before += call.needs[part];
    before = across(before, [](u32 a, u32 b) { return a + b; });
    const u32 most = min(call.reports->allowed, call.room - call.len);
    const u32 found = choose(call.inputs, context, call.states[0], list, begin, end, before, most);
    if (end == call.len && rank() == 0) call.reports->count = 2 * min(found, most);
}
