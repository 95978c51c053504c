{#- Follows stages.cu, with the same holes. Each team of lanes, or block, does whole integrals. -#}
// What the host sets before a launch, and reads after it.
struct Control {
    u64 trap;
    // How many integrals are left to the next tier, and how many of this launch's have been claimed.
    u32 marked, taken;
    // The time of the first claim. It starts as the latest time.
    u64 began;
    // Whether an integral is left to a later attempt.
    u64 has_deferred;
};

struct Slot;

struct Call {
    {{ call }}
};

// The first of the next `count` integrals, or `end` if they must wait for another launch.
__device__ __forceinline__ u32 claim(const Call& call, u32 count) {
    if (call.patience != 0) {
        const u64 now = nanoseconds();
        if (now - min(now, atomicMin(&call.control->began, now)) > call.patience) return call.end;
    }
    return call.begin + atomicAdd(&call.control->taken, count);
}

__device__ __forceinline__ void mark(const Call& call, u32 offset) {
    if (rank() == 0) call.marks[atomicAdd(&call.control->marked, 1u)] = offset;
}

// Writes an integral's estimate.
__device__ __forceinline__ void conclude(const Call& call, const Context& context, const State& state, u32 offset) {
    if (rank() != 0) return;
{%- if may_defer %}
    if (finish(call.inputs, context, state, call.first + offset)) atomicMax(&call.control->has_deferred, 1ull);
{%- else %}
    finish(call.inputs, context, state, call.first + offset);
{%- endif %}
}
{%- if can_trap %}

// Whether `site` is that of a trap, which is then reported.
__device__ __forceinline__ bool fails(const Call& call, u32 offset, u32 site) {
    if (site != 0 && rank() == 0) atomicMin(&call.control->trap, trap_at(offset, site));
    return site != 0;
}
{%- endif %}
{%- if has_regions %}

__device__ __forceinline__ void meet() { {% if team > 32 %}__syncthreads(){% else %}__syncwarp(lanes()){% endif %}; }

// A team's integral, and how far it is.
struct Work {
    u32 offset;
    Context context;
    State state;
    List list;
    // The cells of this round, or 0 between integrals, and how many of them are evaluated.
    u32 tasks, done;
{%- if can_trap %}
    u64 trap;
{%- endif %}
};

// Takes the next integral, and says whether there was one.
__device__ __forceinline__ bool take(const Call& call, Work& work) {
    const u32 item = across(rank() == 0 ? claim(call, 1) : 0, [](u32 a, u32 b) { return a | b; });
    if (item >= call.end) return false;
    work.offset = call.offsets ? call.offsets[item] : item;
    const Prepared prepared = prepare(call.inputs, call.first + work.offset);
{%- if can_trap %}
    work.trap = NO_TRAP;
    if (fails(call, work.offset, prepared.trap)) return true;
{%- endif %}
    work.context = prepared.context;
    work.state = start(call.inputs, work.context);
    work.list.len = work.done = 0;
    const u32 tasks = count(call.inputs, work.context);
    if (tasks > call.budget) {
        mark(call, work.offset);
    } else if (tasks > 0) {
        work.tasks = tasks;
    } else {
        conclude(call, work.context, work.state, work.offset);
    }
    return true;
}

// Judges a round, and either sets up the next or ends the integral.
__device__ __forceinline__ void turn(const Call& call, Work& work) {
    List& list = work.list;
    u32 added = work.tasks;
    list.len += list.len == 0 ? added : added / 2;
    work.tasks = work.done = 0;
    meet();
{%- if can_trap %}
    if (fails(call, work.offset, site_of(first_trap(work.trap)))) return;
{%- endif %}
    const Totals totals = total<double>(0, list.len, [&](u32 k) -> const Region& { return list.slots[k].region; });
    const u32 room = u32(call.budget) - list.len;
#pragma unroll 1
    do {
        {% if not audited_axes %}const {% endif %}Judged judged = judge(call.inputs, work.context, work.state, totals, list.len, added);
{%- if audited_axes %}
        if (judged.allowed == 0) {
            u32 has_pleaded = 0;
#pragma unroll 1
            for (u32 slot = rank(); slot < list.len; slot += TEAM)
                has_pleaded |= audit(call.inputs, work.context, judged.state, list.slots, slot);
            meet();
            if (across(has_pleaded, [](u32 a, u32 b) { return a | b; })) judged = reopen(call.inputs, work.context, judged.state);
        }
{%- endif %}
        work.state = judged.state;
        if (judged.allowed == 0) return conclude(call, work.context, work.state, work.offset);
        const u32 found = choose(call.inputs, work.context, work.state, list, 0, list.len, 0, min(judged.allowed, room));
        meet();
        added = 2 * min(found, judged.allowed);
    } while (added == 0);
    if (added / 2 > room) {
        mark(call, work.offset);
    } else {
        work.tasks = added;
    }
}

extern "C" __global__ __launch_bounds__(THREADS, {{ resident }}) void {{ name }}_teams(const Call call) {
    const u64 team = (blockIdx.x * THREADS + threadIdx.x) / TEAM;
    Work work = {};
    work.list = {call.slots + team * call.budget, call.chosen + team * (call.budget / 2), 0};
    // One flat loop, so that a warp's teams evaluate together whatever round each is in.
    for (bool has_more = true;;) {
        while (has_more && work.tasks == 0) has_more = take(call, work);
        if ({% if team < 32 %}!__any_sync(~0u, has_more){% else %}!has_more{% endif %}) return;
        const u32 task = work.done + rank();
{%- if can_trap %}
        if (task < work.tasks) work.trap = min(work.trap, fill(call.inputs, work.context, work.list, task));
{%- else %}
        if (task < work.tasks) fill(call.inputs, work.context, work.list, task);
{%- endif %}
        if (has_more && (work.done += TEAM) >= work.tasks) turn(call, work);
    }
}
{%- else %}

__device__ __forceinline__ u32 first_of_block(const Call& call) {
    if (call.patience == 0) return call.begin + blockIdx.x * (THREADS / TEAM);
    __shared__ u32 claimed;
    if (threadIdx.x == 0) claimed = claim(call, THREADS / TEAM);
    __syncthreads();
    return claimed;
}

extern "C" __global__ __launch_bounds__(THREADS{% if resident %}, {{ resident }}{% endif %}) void {{ name }}_teams(const Call call) {
    const Inputs& inputs = call.inputs;
    const u32 item = first_of_block(call) + threadIdx.x / TEAM;
    if (item >= call.end) return;
    const u32 offset = call.offsets ? call.offsets[item] : item;
    const Prepared prepared = prepare(inputs, call.first + offset);
{%- if can_trap %}
    if (fails(call, offset, prepared.trap)) return;
{%- endif %}
    const Context& context = prepared.context;
    State state = start(inputs, context);
#pragma unroll 1
    for (u64 spent = 0;;) {
        const u32 points = count(inputs, context, state);
        if (points == 0) break;
        if ((spent += points) > call.budget) return mark(call, offset);
{%- if can_trap %}
        u64 trap = NO_TRAP;
        const Totals totals = sample(inputs, context, state, 0, points, trap);
        if (fails(call, offset, site_of(first_trap(trap)))) return;
{%- else %}
        const Totals totals = sample(inputs, context, state, 0, points);
{%- endif %}
        state = judge(inputs, context, state, totals);
    }
    conclude(call, context, state, offset);
}
{%- endif %}
