// Only a kernel that calls these defines them.
__device__ void list_ghost(Shared&, Ghost*, const Places&, int k, int z, int y, int x);
__device__ void show_edges(Item (&)[CELLS], Moving&, const Uniform&, const Ghost*, u32 ghost_count, bool is_cut);
__device__ void fill_ghost(const Sweep&, Still&, const Places&, int k, int z, int y, int x);
__device__ void report_trap(const Sweep&, u64 step, u64 index, u32 site);
__device__ bool traps_within(const Sweep&, u64 updates);
__device__ bool stop_at_check(const Sweep&, u64 step, u32& left);
__device__ void compare_register_tile(const Item (&before)[CELLS], const Item (&after)[CELLS], Mask compared, Change& largest);
__device__ void report_change(const Sweep&, Shared&, u64 taken, Change largest);
__device__ bool ends_run(const Sweep&, u64 taken);
__device__ Mask find_receivers(const Sweep&, const Places&, Mask owned, u64 (&receivers)[ROWS]);
__device__ void record_register_tile(const Sweep&, const Places&, u64 step, const Item (&)[CELLS], Mask owned, Mask recorded, const u64 (&receivers)[ROWS]);

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 700
#define GRID_CONSTANT
#else
#define GRID_CONSTANT __grid_constant__
#endif

extern "C" __global__ void __launch_bounds__(THREADS, 1) {{ entry }}(const GRID_CONSTANT Call call) {
    const Sweep& sweep = call.sweep;
    const Inputs& inputs = sweep.inputs;
    if ({{ has_ended[] }}(sweep)) return;

    DYNAMIC_SHARED(u64, memory);
    Shared& shared = *reinterpret_cast<Shared*>(memory);
    Ghost* const ghosts = reinterpret_cast<Ghost*>(&shared + 1);
    for (u32 word = threadIdx.x; word < sizeof(Shared) / 8; word += blockDim.x) memory[word] = 0;
    __syncthreads();

    Places at;
    u32 block = blockIdx.x, thread = threadIdx.x;
    at.x = locate(call.axes[2], sweep.shape[2], REG_TILE_X, {{ is_periodic[2] }}, block, thread);
    constexpr Place LACKING = {1, 1, 0, 0, 0, 1, 0, false};
    constexpr bool HAS_Y = {{ has_axis[1] }}, HAS_Z = {{ has_axis[0] }};
    at.y = HAS_Y ? locate(call.axes[1], sweep.shape[1], REG_TILE_Y, {{ is_periodic[1] }}, block, thread) : LACKING;
    at.z = HAS_Z ? locate(call.axes[0], sweep.shape[0], REG_TILE_Z, {{ is_periodic[0] }}, block, thread) : LACKING;
    // The last warp may have threads to spare.
    const Mask held = thread == 0 ? ~0u : 0;

    const Mask owned = held & cells_where(at, [](int, const Place& place, int cell) { return cell >= place.low && cell < place.high; });
    const Mask sent = owned & ~cells_where(at, [](int, const Place& place, int cell) { return cell >= place.low + place.halo && cell < place.high - place.halo; });
    const Mask real = held & cells_where(at, [](int, const Place& place, int cell) {
        return cell >= place.low - place.halo && cell < place.high + place.halo && (place.goes_round || (cell >= 0 && cell < place.extent));
    });
    const Mask ghostly = held & ~real & cells_where(at, [](int axis, const Place& place, int cell) {
        const int low = axis == 0 ? {{ ghosts[0][0] }} : axis == 1 ? {{ ghosts[1][0] }} : {{ ghosts[2][0] }};
        const int high = axis == 0 ? {{ ghosts[0][1] }} : axis == 1 ? {{ ghosts[1][1] }} : {{ ghosts[2][1] }};
        const int end = place.high + place.halo;
        return place.goes_round ? cell < end : cell >= -low && cell < (end < place.extent ? end : place.extent + high);
    });
    const Mask free = !HAS_FIXED ? ~0u : cells_where(at, [&](int axis, const Place& place, int cell) {
        return place.wrap(cell) >= int(sweep.free[axis][0]) && place.wrap(cell) < int(sweep.free[axis][1]);
    });

    Item items[CELLS] = {};
    [[maybe_unused]] Given given[CELLS] = {};
#pragma unroll 1
    for (int k = 0; k < CELLS; ++k) {
        if ((ghostly >> k & 1) == 0) continue;
        const int z = at.z.register_tile + k / REG_TILE_X / REG_TILE_Y, y = at.y.register_tile + k / REG_TILE_X % REG_TILE_Y, x = at.x.register_tile + k % REG_TILE_X;
        if constexpr (HAS_MOVING) list_ghost(shared, ghosts, at, k, z, y, x);
        if constexpr (HAS_STILL) fill_ghost(sweep, shared.still, at, k, z, y, x);
    }
#pragma unroll
    for (int k = 0; k < CELLS; ++k) {
        if (real >> k & 1) {
            const int index = row_start(at, k / REG_TILE_X, at.x.extent) + at.x.cell(k % REG_TILE_X);
            {{ fields[].cells }}[k].{{ fields[].name }} = {{ fields[].pointer }}[index];
        }
    }
    show_field(given, &Given::{{ still[].name }}, shared.still.{{ still[].name }}, real);
    u64 receivers[ROWS] = {};
    Mask recorded = 0;
    if constexpr (WATCH == Watch::CELLS) recorded = find_receivers(sweep, at, owned, receivers);
    __syncthreads();
    const u32 ghost_count = shared.ghost_count;
    const bool is_cut = real != 0 && ghostly != 0;
    Mask may_trap = owned & free;

    const u64 end = sweep.start + sweep.steps;
    u32 level_number = 0, exchange_number = 0;
    for (u64 step = sweep.start;;) {
        u32 left = min(call.depth, end - step);
        bool is_check = false;
        if constexpr (WATCH == Watch::CHANGE) is_check = stop_at_check(sweep, step, left);
        Change largest = 0;
#pragma unroll {{ unrolled }}
        for (; left > 0; --left, ++step) {
            const Uniform uniform = prepare(inputs, sweep.first_step + step);
            Moving& level = shared.levels[level_number];
            level_number ^= 1;
            if constexpr (HAS_MOVING) show_edges(items, level, uniform, ghosts, ghost_count, is_cut);

            const Mask stepped = HAS_FIXED ? opaque(free) : free;
            Item next[CELLS];
            u32 failure = 0;
#pragma unroll
            for (int k = 0; k < CELLS; ++k) {
                const int z = k / REG_TILE_X / REG_TILE_Y, y = k / REG_TILE_X % REG_TILE_Y, x = k % REG_TILE_X;
                const Outcome outcome = {{ update | indent(width=20) }};
                next[k] = items[k];
                if (stepped >> k & 1) next[k] = outcome.item;
                if (CAN_TRAP && failure == 0 && outcome.site != 0 && (may_trap >> k & 1)) failure = outcome.site * CELLS + k;
            }
            if constexpr (CAN_TRAP)
                if (failure != 0) report_trap(sweep, step, index_of(at, failure % CELLS), failure / CELLS), may_trap = 0;
            if constexpr (WATCH == Watch::CHANGE)
                if (is_check && left == 1) compare_register_tile(items, next, opaque(owned) & stepped, largest);
#pragma unroll
            for (int k = 0; k < CELLS; ++k) items[k] = next[k];
            if constexpr (WATCH == Watch::CELLS)
                if (recorded != 0) record_register_tile(sweep, at, step, items, owned, recorded, receivers);
        }
        if constexpr (WATCH == Watch::CHANGE)
            if (is_check) report_change(sweep, shared, step, largest);
        if (step == end) break;

        if (gridDim.x > 1) {
            const int pitch = (at.x.extent + REG_TILE_X - 1) / REG_TILE_X * REG_TILE_X;
            char* const exchange = call.exchange + exchange_number * {{ item_bytes }} * call.exchange_cells;
            exchange_number ^= 1;
            send(items, &Item::{{ stepped[].name }}, exchange + {{ stepped[].offset }} * call.exchange_cells, opaque(at), pitch, opaque(sent));
            grid_barrier(&arrivals);
            receive(items, &Item::{{ stepped[].name }}, exchange + {{ stepped[].offset }} * call.exchange_cells, opaque(at), pitch, opaque(real & ~owned));
        }

        // All blocks must decide alike, so a trap counts only if it came before the barrier.
        if (CAN_TRAP || is_check) {
            if (gridDim.x == 1) __syncthreads();
            if (threadIdx.x == 0) {
                if constexpr (CAN_TRAP)
                    if (traps_within(sweep, (step - sweep.origin) * at.z.extent * at.y.extent * at.x.extent)) shared.has_ended = 1;
                if constexpr (WATCH == Watch::CHANGE)
                    if (is_check && ends_run(sweep, step)) shared.has_ended = 1;
            }
            __syncthreads();
            if (shared.has_ended != 0) break;
        }
    }

    at = opaque(at);
    const Mask kept = opaque(owned);
#pragma unroll
    for (int k = 0; k < CELLS; ++k) {
        if (kept >> k & 1) {
            {{ stepped[].output }}[index_of(at, k)] = items[k].{{ stepped[].name }};
        }
    }
}
