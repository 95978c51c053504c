{# The loop over cell lists. It follows types.cu and common.cu, and runs after locate.cu and sort.cu.

    queue, tested
    is_listing    IS_LISTING
-#}
constexpr u32 QUEUE = {{ queue }};  // near sources that a thread can hold
constexpr u32 TESTED = {{ tested }};  // sources that it tests at a time
constexpr bool IS_LISTING = {{ is_listing }};  // whether it lists the near sources, and adds none

// Lays the sources out in sorted order, and finds where each slot starts.
extern "C" __global__ __launch_bounds__(THREADS) void {{ name }}_arrange(const Call call) {
    const u32 place = blockIdx.x * THREADS + threadIdx.x;
    if (place < call.grid.sources) {
        const u32 index = call.source_order[place];
        call.labels[place] = {index, call.places[index]};
        arrange_source(call, place, index);
    }
    if (place <= call.grid.slots) {
        u32 low = 0, high = u32(call.grid.sources);
        while (low < high) {
            const u32 middle = (low + high) / 2;
            if (call.source_slots[middle] < place) low = middle + 1;
            else high = middle;
        }
        call.starts[place] = low;
    }
}

extern "C" __global__ __launch_bounds__(THREADS) void {{ name }}_near(const Call call) {
    const u32 lanes = u32(call.lanes), lane = threadIdx.x % lanes;
    const u64 place = call.first_thread / lanes + u64(blockIdx.x) * (THREADS / lanes) + threadIdx.x / lanes;
    // A thread past the end holds the last target, and visits nothing.
    const bool is_real = place < call.targets;
    const u32 index = call.target_order[min(place, call.targets - 1)];
    const Window window = call.windows[index];
    const u32 own_place = SKIPS_SELF ? call.places[index] : 0;
    const Uniform uniform = load_uniform(call.inputs);
    const Target target = load_target(call.inputs, uniform, index);
    State state = identity();
    u64 lowest_trap = ~0ull, cursor = IS_LISTING && is_real ? call.cursors[index] : 0;
    if constexpr (IS_HISTOGRAM) begin_counts();

    // A window of more rows than there are sources is one run of all slots, whatever their rows.
    const u64 window_rows = u64(window.count[1]) * window.count[2];
    const bool is_vast = window_rows > max(call.grid.sources, 16ull);
    const u32 width = u32(call.grid.axes[0].period), end_x = window.first[0] + window.count[0];
    const auto wrapped = [&](int axis, u32 step) {
        const u32 cell = window.first[axis] + step, period = u32(call.grid.axes[axis].period);
        return cell < period ? cell : cell - period;
    };

    // Most sources in a window are too far. A thread queues those that are not, and when one queue is
    // full the whole warp adds a run from each, so that few lanes idle through the kernel.
    __shared__ u32 queues[QUEUE * THREADS];
    u32 top = threadIdx.x;  // a thread's entries lie THREADS apart
    const auto add_run = [&] {
        if (top < THREADS) return;
        const u32 bottom = top - min(top / THREADS, RUN) * THREADS;
        Source next = call.sources[queues[top - THREADS]];
#pragma unroll 1
        do {
            top -= THREADS;
            const Source source = next;
            next = call.sources[queues[top == bottom ? top : top - THREADS]];
            const u32 site = add_pair(call.inputs, uniform, target, source, state);
            if (CAN_TRAP && site != 0) lowest_trap = min(lowest_trap, u64(call.labels[queues[top]].index) << 32 | site);
        } while (top != bottom);
        state = flush(state);
    };

    // Hashed rows may overlap.
    const bool has_strangers = call.grid.hashed != 0 && !is_vast;
    const u32 last_source = u32(call.grid.sources) - 1;
    u32 y = 0, z = 0, left = !is_real ? 0 : is_vast ? 1 : u32(window_rows);
    for (bool is_over = false; !is_over;) {
        is_over = !__any_sync(~0u, left > 0);
        // Where the window wraps there are two runs. One loop takes both, which keeps a warp together.
        u32 row = 0, start = 0, len = 0, restart = 0, total = 0;
        if (left > 0) {
            --left;
            row = call.grid.row(wrapped(1, y), wrapped(2, z));
            if (++y == window.count[1]) y = 0, ++z;
            const u32* starts = call.starts + call.grid.row_start(row);
            const bool wraps = !is_vast && end_x > width;
            start = is_vast ? 0 : starts[window.first[0]];
            len = is_vast ? call.starts[call.grid.slots] : starts[min(end_x, width)] - start;
            restart = wraps ? starts[0] : 0;
            total = len + (wraps ? starts[end_x - width] - restart : 0);
        }
        u32 step = lane;
        do {
            // Every source that is tested is written at the top, so there must be room for all of them.
            while (__any_sync(~0u, top >= (is_over ? 1 : QUEUE - TESTED + 1) * THREADS)) add_run();
            u32 at[TESTED];
            Source sources[TESTED];
            bool is_near[TESTED];
#pragma unroll
            for (u32 k = 0; k < TESTED; ++k, step += lanes) {
                at[k] = min(step + (step < len ? start : restart - len), last_source);
                sources[k] = call.sources[at[k]];
                is_near[k] = step < total && (!SKIPS_SELF || at[k] != own_place);
            }
            // The compiler moves no load past this, so they all wait at once.
            __syncwarp();
#pragma unroll
            for (u32 k = 0; k < TESTED; ++k) is_near[k] &= pair_counts(call.inputs, uniform, target, sources[k]);
            if (has_strangers) {
#pragma unroll
                for (u32 k = 0; k < TESTED; ++k) is_near[k] &= call.labels[at[k]].row == row;
            }
#pragma unroll
            for (u32 k = 0; k < TESTED; ++k) {
                if constexpr (IS_LISTING) {
                    if (!is_near[k]) continue;
                    if (call.names == nullptr) ++cursor;
                    else call.names[--cursor] = call.names_places ? at[k] : call.labels[at[k]].index;
                } else {
                    queues[top] = at[k];
                    if (is_near[k]) top += THREADS;
                }
            }
        } while (__any_sync(~0u, step < total));
    }

    if constexpr (!IS_LISTING) end_target(call, index, is_real, state, lowest_trap);
    else if (is_real) call.cursors[index] = cursor;
}
