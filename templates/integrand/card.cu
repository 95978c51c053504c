{#- Follows stages.cu, with the same holes. All blocks share a few integrals, and the host launches
    each step of a level or a round. A team is a block. -#}
// What the host reads of an integral.
struct Report {
    u64 trap;
    // The {% if has_regions %}cells of the next round, and how many regions it may split{% else %}points of the next level{% endif %}.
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
{%- if can_trap %}
    report = {trap_at(0, prepared.trap), 0, 0};
    if (prepared.trap != 0) return;
{%- else %}
    report = {~0ull, 0, 0};
{%- endif %}
    const State state = start(call.inputs, prepared.context);
    keep(call.states[blockIdx.x], state);
    report.count = count(call.inputs, prepared.context{% if not has_regions %}, state{% endif %});
    if (report.count == 0) finish(call.inputs, prepared.context, state, index);
}
{%- if has_regions %}

// A thread for each cell.
extern "C" __global__ __launch_bounds__(THREADS, 1) void {{ name }}_evaluate(const Call call) {
    const u64 task = call.begin + blockIdx.x * THREADS + threadIdx.x;
    if (task >= call.end) return;
    const Context context = prepare(call.inputs, call.indices[0]).context;
{%- if can_trap %}
    const u64 trap = fill(call.inputs, context, {call.slots, call.chosen, call.len}, u32(task));
    if (trap != NO_TRAP) atomicMin(&call.reports->trap, trap);
{%- else %}
    fill(call.inputs, context, {call.slots, call.chosen, call.len}, u32(task));
{%- endif %}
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
{%- if audited_axes %}
    call.reports->count = 0;
}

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
{%- endif %}
    if (judged.allowed == 0) finish(call.inputs, context, judged.state, call.indices[0]);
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
    for (u32 part = rank(); part < blockIdx.x; part += TEAM) before += call.needs[part];
    before = across(before, [](u32 a, u32 b) { return a + b; });
    const u32 most = min(call.reports->allowed, call.room - call.len);
    const u32 found = choose(call.inputs, context, call.states[0], list, begin, end, before, most);
    if (end == call.len && rank() == 0) call.reports->count = 2 * min(found, most);
}
{%- else %}

// The points in each part of a level. Its own count fixes that, whatever else is in the launch.
__device__ __forceinline__ u32 part_of(const Call& call, u32 points) {
    const u32 even = (points + call.most_parts - 1) / call.most_parts;
    return max(call.part, (even + TEAM - 1) / TEAM * TEAM);
}

// A block for each part of each integral.
extern "C" __global__ __launch_bounds__(THREADS) void {{ name }}_sum(const Call call) {
    const u32 block = u32(call.begin) + blockIdx.x, member = block / call.parts, part = block % call.parts;
    const u32 points = call.reports[member].count, size = part_of(call, points);
    if (u64(part) * size >= points) return;
    const u32 begin = part * size, end = min(begin + size, points);
    const Context context = prepare(call.inputs, call.indices[member]).context;
    const State state = call.states[member];
{%- if can_trap %}
    u64 trap = NO_TRAP;
    const Totals sums = sample(call.inputs, context, state, begin, end, trap);
    if (trap != NO_TRAP) atomicMin(&call.reports[member].trap, trap);
{%- else %}
    const Totals sums = sample(call.inputs, context, state, begin, end);
{%- endif %}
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
    report.count = {% if can_trap %}report.trap != NO_TRAP ? 0 : {% endif %}count(call.inputs, context, state);
    if (report.count == 0) finish(call.inputs, context, state, index);
}
{%- endif %}
