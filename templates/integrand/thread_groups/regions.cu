__device__ __forceinline__ void sync_group() {
    if constexpr (WARPS > 1) __syncthreads();
    else __syncwarp(lanes());
}

// A thread group's integral, and how far it is.
struct Work {
    u32 offset;
    Context context;
    State state;
    List list;
    // The cells of this round, or 0 between integrals, and how many of them are evaluated.
    u32 tasks, done;
    u64 trap;
};

// Takes the next integral, and says whether there was one.
__device__ __forceinline__ bool take(const Call& call, Work& work) {
    const u32 item = across(rank() == 0 ? claim(call, 1) : 0, [](u32 a, u32 b) { return a | b; });
    if (item >= call.end) return false;
    work.offset = call.offsets ? call.offsets[item] : item;
    const Prepared prepared = prepare(call.inputs, call.first + work.offset);
    work.trap = NO_TRAP;
    if (CAN_TRAP && fails(call, work.offset, prepared.trap)) return true;
    work.context = prepared.context;
    work.state = start(call.inputs, work.context);
    work.list.len = work.done = 0;
    const u32 tasks = count(call.inputs, work.context, work.state);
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
    sync_group();
    if (CAN_TRAP && fails(call, work.offset, site_of(first_trap(work.trap)))) return;
    const Totals totals = total<double>(0, list.len, [&](u32 k) -> const Region& { return list.slots[k].region; });
    const u32 room = u32(call.budget) - list.len;
#pragma unroll 1
    do {
        Judged judged = judge(call.inputs, work.context, work.state, totals, list.len, added);
        if constexpr (AUDITS) if (judged.allowed == 0) {
            u32 has_pleaded = 0;
#pragma unroll 1
            for (u32 slot = rank(); slot < list.len; slot += GROUP_SIZE)
                has_pleaded |= audit(call.inputs, work.context, judged.state, list.slots, slot);
            sync_group();
            if (across(has_pleaded, [](u32 a, u32 b) { return a | b; })) judged = reopen(call.inputs, work.context, judged.state);
        }
        work.state = judged.state;
        if (judged.allowed == 0) return conclude(call, work.context, work.state, work.offset);
        const u32 found = choose(call.inputs, work.context, work.state, list, 0, list.len, 0, min(judged.allowed, room));
        sync_group();
        added = 2 * min(found, judged.allowed);
    } while (added == 0);
    if (added / 2 > room) {
        mark(call, work.offset);
    } else {
        work.tasks = added;
    }
}

extern "C" __global__ __launch_bounds__(THREADS, {{ resident }}) void {{ name }}_teams(const Call call) {
    const u64 group = (blockIdx.x * THREADS + threadIdx.x) / GROUP_SIZE;
    Work work = {};
    work.list = {call.slots + group * call.budget, call.chosen + group * (call.budget / 2), 0};
    // One flat loop, so that a warp's thread groups evaluate together whatever round each is in.
    for (bool has_more = true;;) {
        while (has_more && work.tasks == 0) has_more = take(call, work);
        if (!(GROUP_SIZE < 32 ? __any_sync(~0u, has_more) : has_more)) return;
        const u32 task = work.done + rank();
        if (task < work.tasks) work.trap = min(work.trap, fill(call.inputs, work.context, work.list, task));
        if (has_more && (work.done += GROUP_SIZE) >= work.tasks) turn(call, work);
    }
}
