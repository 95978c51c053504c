// The points in each part of a level. Its own count fixes that, whatever else is in the launch.
__device__ __forceinline__ u32 part_of(const Call& call, u32 points) {
    const u32 even = (points + call.most_parts - 1) / call.most_parts;
    return max(call.part, (even + GROUP_SIZE - 1) / GROUP_SIZE * GROUP_SIZE);
}

// A block for each part of each integral.
extern "C" __global__ __launch_bounds__(THREADS) void {{ name }}_sum(const Call call) {
    const u32 block = u32(call.begin) + blockIdx.x, member = block / call.parts, part = block % call.parts;
    const u32 points = call.reports[member].count, size = part_of(call, points);
    if (u64(part) * size >= points) return;
    const u32 begin = part * size, end = min(begin + size, points);
    const Context context = prepare(call.inputs, call.indices[member]).context;
    const State state = call.states[member];
    u64 trap = NO_TRAP;
    const Totals sums = sample(call.inputs, context, state, begin, end, trap);
    if (trap != NO_TRAP) atomicMin(&call.reports[member].trap, trap);
    if (rank() == 0) call.sums[member * call.most_parts + part] = sums;
}

// A block for each integral.
extern "C" __global__ __launch_bounds__(THREADS) void {{ name }}_judge(const Call call) {
    Report& report = call.reports[blockIdx.x];
    const u32 points = report.count, size = part_of(call, points);
    if (points == 0) return;
    const Totals* sums = call.sums + blockIdx.x * call.most_parts;
    const Totals totals = total<double>(0, (points + size - 1) / size, [&](u32 k) -> const Totals& { return sums[k]; });
    if (rank() != 0) return;
    const u64 index = call.indices[blockIdx.x];
    const Context context = prepare(call.inputs, index).context;
    const State state = judge(call.inputs, context, call.states[blockIdx.x], totals);
    keep(call.states[blockIdx.x], state);
    report.count = CAN_TRAP && report.trap != NO_TRAP ? 0 : count(call.inputs, context, state);
    if (report.count == 0) finish(call.inputs, context, state, index);
}
