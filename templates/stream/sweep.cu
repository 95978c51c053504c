// Only a kernel that calls these defines them.
__device__ void publish_halos(Level (&)[DEPTH], int turn);
__device__ void report_trap(const Sweep&, u64 step, u64 index, u32 site);
__device__ void compare_row(const RegisterTile& before, const RegisterTile& after, int h, u32 compared, bool are_alike, Change& largest);
__device__ bool is_checked(const Sweep&, u64 taken);
__device__ void report_change(const Sweep&, u64 taken, Change largest);
__device__ u64 receiver_from(const Sweep&, const Walk&, Coordinate z);
__device__ Coordinate before_receiver(const Sweep&, const Walk&, Coordinate z, Coordinate until);
__device__ void record_plane(const Sweep&, const Walk&, Coordinate z, u64 step, const RegisterTile&, u64& receiver);

// Whether a thread reads rows of other threads.
constexpr bool HAS_HALOS = {{ halos | length > 0 }};

// What changes as a thread walks.
struct State : Prefetch {
    Level levels[DEPTH];
    Change largest;
};

// The fast path, and the slow ones near walls. Each does all that the one before does.
enum Path { FAST, SIDES, ENDS };

// A bit for each cell of the register tile that keeps its value in the plane `z`.
template <Path PATH>
__device__ __forceinline__ u32 fixed_cells(const Sweep& sweep, const Walk& walk, Coordinate z) {
    if (HAS_FIXED_ENDS && PATH == ENDS && (z < Coordinate(sweep.free[0][0]) || z >= Coordinate(sweep.free[0][1]))) return ~0u;
    return PATH == FAST ? 0 : walk.fixed;
}

// Takes a level's newest plane from `register_tile`, and leaves there the plane `z` of the next level.
// `before` gets that plane of this level.
template <Path PATH>
__device__ __forceinline__ void take_step(const Sweep& sweep, const Walk& walk, int turn, int number, Coordinate z, Level& level, RegisterTile& register_tile, RegisterTile& before) {
    const Inputs& inputs = sweep.inputs;
    const Uniform& uniform = walk.uniforms[number];
#pragma unroll
    for (int h = 0; h < HEIGHT; ++h) {
        level.{{ fields[].name }}.set_row(LAG, h, register_tile.{{ fields[].name }}[h]);
    }

    // The neighbours' cells, each in the first plane that needs it, and then those that lie past a wall.
    {{ gather[] }}
    {{ reflect_sides[] }}
    {{ reflect_ends[] }}

#pragma unroll
    for (int h = 0; h < HEIGHT; ++h) {
        register_tile.{{ fields[].name }}[h] = before.{{ fields[].name }}[h] = level.{{ fields[].name }}.row(0, h);
    }
    u32 site = 0, failed = 0;
    const u32 fixed = fixed_cells<PATH>(sweep, walk, z);
#pragma unroll
    for (int h = 0; h < HEIGHT; ++h) {
#pragma unroll
        for (int k = 0; k < WIDTH; ++k) {
            const int cell = h * WIDTH + k;
            const Outcome outcome = {{ update | indent(width=16) }};
            const bool is_kept = fixed >> cell & 1;
            register_tile.{{ stepped[].name }}[h].at[k] = is_kept ? before.{{ stepped[].name }}[h].at[k] : outcome.item.{{ stepped[].name }};
            if (CAN_TRAP && site == 0 && !is_kept && walk.owned >> cell & 1) site = outcome.site, failed = cell;
        }
    }
    if constexpr (CAN_TRAP) {
        if (site != 0 && walk.writes(z)) {
            const i64 index = walk.start_of(z) + (walk.y + failed / WIDTH) * i64(walk.shape[2]) + walk.x + failed % WIDTH;
            report_trap(sweep, sweep.start + (number - walk.idle), index, site);
        }
    }

    // The cells that later planes need move back by one.
    {{ shift[] }}
}

// Takes the plane `z` of the grid in, and one plane of the result out.
template <Path PATH>
__device__ __forceinline__ void advance(const Sweep& sweep, const Walk& walk, Coordinate z, State& state) {
    const Inputs& inputs = sweep.inputs;
    RegisterTile register_tile, before;
    state.take_plane(inputs, walk, z, register_tile);
    const int turn = z & 1;
    if constexpr (HAS_HALOS) publish_halos(state.levels, turn);

    constexpr bool RECORDS = WATCH == Watch::CELLS && PATH == ENDS;
    u64 receiver = 0;
    if constexpr (RECORDS) receiver = receiver_from(sweep, walk, z - LAG + 1);
#pragma unroll
    for (int number = 0; number < DEPTH; ++number) {
        if (PATH == ENDS && number < walk.idle) continue;
        z -= LAG;
        take_step<PATH>(sweep, walk, turn, number, z, state.levels[number], register_tile, before);
        if constexpr (RECORDS) record_plane(sweep, walk, z, sweep.start + (number - walk.idle), register_tile, receiver);
    }

    const u32 wanted = walk.writes(z) ? ~0u : 0;
    const u32 compared = WATCH == Watch::CHANGE ? wanted & walk.owned & ~fixed_cells<PATH>(sweep, walk, z) : 0;
#pragma unroll
    for (int h = 0; h < HEIGHT; ++h) {
        store_row({{ stepped[].to }} + walk.start_of(z) + walk.offsets[h], register_tile.{{ stepped[].name }}[h], walk, wanted, h);
        if constexpr (WATCH == Watch::CHANGE) compare_row(before, register_tile, h, compared, IS_ALIGNED && PATH == FAST, state.largest);
    }
}

// Takes planes from `z` on, at least one trip of them, until a trip would start at `end` or later.
template <Path PATH>
__device__ __forceinline__ void advance_until(const Sweep& sweep, const Walk& walk, Coordinate& z, Coordinate end, State& state) {
#pragma unroll 1
    do {
#pragma unroll
        for (int k = 0; k < UNROLL; ++k) advance<PATH>(sweep, walk, z++, state);
    } while (z < end);
}

extern "C" __global__ __launch_bounds__(LANES * ROWS, {{ resident }}) void {{ entry }}(const Call call) {
    const Sweep& sweep = call.sweep;
    if ({{ has_ended[] }}(sweep)) return;

    Walk walk;
    Span y, x;
    start_walk(call, walk, y, x);
    const Coordinate end = walk.end + DEPTH * LAG;
    Coordinate z = WRAPS_Z ? walk.start - DEPTH * REACH_LOW : max(walk.start - DEPTH * REACH_LOW, Coordinate(0));
    walk.last = (WRAPS_Z ? walk.end + DEPTH * REACH_HIGH : min(walk.end + DEPTH * REACH_HIGH, walk.shape[0])) - 1;
    // The trips that start in this range have no level near a wall of z.
    const Coordinate clear = max(Coordinate(sweep.free[0][0]), Coordinate(REACH_LOW)) + DEPTH * LAG;
    const Coordinate clear_end = min(Coordinate(sweep.free[0][1]), walk.shape[0] - REACH_HIGH) + LAG - (UNROLL - 1);

    State state = {};
    state.start_loads(sweep.inputs, walk, z);
#pragma unroll 1
    while (z < end) {
        Coordinate until = WRAPS_Z ? end : z < clear ? z : min(end, clear_end);
        if constexpr (WATCH == Watch::CELLS) until = before_receiver(sweep, walk, z, until);
        if (z >= until || walk.idle > 0) advance<ENDS>(sweep, walk, z++, state);
        else if (y.meets_wall || x.meets_wall) advance_until<SIDES>(sweep, walk, z, until, state);
        else advance_until<FAST>(sweep, walk, z, until, state);
    }
    state.finish_loads();
    if constexpr (WATCH == Watch::CHANGE)
        if (is_checked(sweep, sweep.start + sweep.steps)) report_change(sweep, sweep.start + sweep.steps, state.largest);
}
