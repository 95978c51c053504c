{#- All blocks share a few integrals, and the host launches each step of a level or a round. A thread group is a block. -#}
// What the host reads of an integral.
struct Report {
    u64 trap;
    // The points of the next level, or the cells of the next round and how many regions it may split.
    u32 count, allowed;
};

struct Slot;

struct Call {
    {{ call }}
};

// A block of one thread for each integral.
extern "C" __global__ __launch_bounds__(THREADS) void {{ name }}_begin(const Call call) {
    const u64 index = call.indices[blockIdx.x];
    const Prepared prepared = prepare(call.inputs, index);
    Report& report = call.reports[blockIdx.x];
    report = {trap_at(0, prepared.trap), 0, 0};
    if (report.trap != NO_TRAP) return;
    const State state = start(call.inputs, prepared.context);
    keep(call.states[blockIdx.x], state);
    report.count = count(call.inputs, prepared.context, state);
    if (report.count == 0) finish(call.inputs, prepared.context, state, index);
}
