// Only a kernel that calls these defines them.
__device__ bool is_free(const Sweep&, Index z, Index y, Index x);
__device__ void report_trap(const Sweep&, u64 step, u64 index, u32 site);
__device__ bool is_checked(const Sweep&, u64 taken);
__device__ Change change(const Item& before, const Item& after);
__device__ void report_change(const Sweep&, u64 taken, Change largest);
__device__ void record_receivers(const Call&);

// Steps the pencil that starts at a cell of the grid, and gives its largest change if that is checked.
// One that IS_INNER may give up, and then it is not `done`.
template <bool IS_INNER>
__device__ __forceinline__ Change step_pencil(const Sweep& sweep, Index z, Index y, Index x, bool& is_done) {
    const Inputs& inputs = sweep.inputs;
    Uniform uniform;
    if constexpr ({{ reads_uniform }}) uniform = prepare(inputs, sweep.first_step + sweep.start);
    const Index shape[3] = {Index(sweep.shape[0]), Index(sweep.shape[1]), Index(sweep.shape[2])};
    const Index pitch[3] = {shape[1] * shape[2], shape[2], 1};

    // No store comes between the loads, so they can all be in flight at once.
    {{ reads[] }}
    is_done = true;
    if constexpr (!{{ reads_uniform }}) uniform = prepare(inputs, sweep.first_step + sweep.start);
    const Outcome outcomes[CELLS] = {
        {{ updates[] | indent(width=12) }},
    };

    bool checks = false;
    if constexpr (WATCH == Watch::CHANGE) checks = is_checked(sweep, sweep.start + 1);
    Change largest = 0;
#pragma unroll
    for (int k = 0; k < CELLS; ++k) {
        Index at[3] = {z, y, x};
        at[AXIS] += k * STRIDE;
        if (!IS_INNER && at[AXIS] >= shape[AXIS]) break;
        const Index index = at[0] * pitch[0] + at[1] * pitch[1] + at[2];
        const auto is_stepped = [&] {
            if constexpr (HAS_FIXED && !IS_INNER) return is_free(sweep, at[0], at[1], at[2]);
            else return true;
        };
        const Outcome outcome = is_stepped() ? outcomes[k] : Outcome{Item{{ stored | indent(width=8) }}};
        if constexpr (CAN_TRAP)
            if (outcome.site != 0) report_trap(sweep, sweep.start, index, outcome.site);
        if constexpr (WATCH == Watch::CHANGE)
            if (checks && is_stepped()) largest = max(largest, change(Item{{ stored | indent(width=12) }}, outcome.item));
        {{ stores[] }}
    }
    return largest;
}

extern "C" __global__ __launch_bounds__(THREADS, {{ least_blocks }}) void {{ entry }}(const Call call) {
    const Sweep& sweep = call.sweep;
    if ({{ has_ended[] }}(sweep)) return;
    if constexpr (WATCH == Watch::CELLS)
        if (call.is_recording) return record_receivers(call);
    Index block[3], rest = Index(call.first_block + blockIdx.x);
    block[2] = call.along_x.take(rest);
    block[1] = call.across_band.take(rest);
    block[0] = call.along_z.take(rest);
    block[1] += rest * Index(call.across_band.size);

    Index at[3];
    bool is_inside = true, is_inner = true;
    u32 thread = threadIdx.x;
#pragma unroll
    for (int axis = 2; axis >= 0; --axis) {
        const u32 bits = u32(call.bits[axis]);
        at[axis] = block[axis] << bits | Index(thread & ((1u << bits) - 1));
        thread >>= bits;
        if (axis == AXIS) at[axis] = at[axis] / STRIDE * (STRIDE * CELLS) + at[axis] % STRIDE;
        is_inside &= at[axis] < Index(sweep.shape[axis]);
        is_inner &= at[axis] >= Index(call.inner[axis][0]) && at[axis] < Index(call.inner[axis][1]);
    }
    Change largest = 0;
    bool is_done = false;
    if (HAS_INNER && __all_sync(~0u, is_inner)) largest = step_pencil<HAS_INNER>(sweep, at[0], at[1], at[2], is_done);
    if (!is_done && is_inside) largest = step_pencil<false>(sweep, at[0], at[1], at[2], is_done);
    if constexpr (WATCH == Watch::CHANGE)
        if (is_checked(sweep, sweep.start + 1)) report_change(sweep, sweep.start + 1, largest);
}
