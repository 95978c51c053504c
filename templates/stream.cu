{#- Several steps in one pass, with every time level in registers. It follows `stencil.cu`.

    entry           the kernel's name
    depth, lag, width, height, lanes, rows, unroll, ahead      the constants of those names
    resident        the blocks that a processor must have room for
    coordinate, offset       integer types for any coordinate, and for any index within a plane
    halos           for y and x, the cells on the low and the high side of a tile that it cannot finish
    reach           for z, y and x, how far a step reads on the low and the high side
    is_periodic     for each of those axes, whether it is
    has_fixed_ends, has_fixed_sides       whether cells can be fixed by their z, and by their y or x
    is_aligned      whether each thread's cells of a row can be moved as a vector
    is_staged       whether planes wait for their turn in shared memory, and not in registers
    fields          for each: its name, type, the arguments of its Ring, and where it is read and written
    rims            the members of Rims. With none there is no barrier.
    publish, gather, reflect_sides, reflect_ends, shift       statements, described where they stand
    update          the call that updates the cell (h, k) of the patch
    can_trap, checks, records       whether the kernel can fail, serves `until`, or serves `record`
-#}
// A block walks along z through a tile of LANES * WIDTH by ROWS * HEIGHT cells. Each of DEPTH time
// levels trails the one before by LAG planes, and a thread holds its patch of the planes in between.
// Neighbours come by shuffle along x, and through shared memory along y. Each level spoils the cells
// within reach of the tile's sides, so tiles overlap, except at a wall: a tile ends exactly there.
constexpr int DEPTH = {{ depth }}, LAG = {{ lag }};
constexpr int WIDTH = {{ width }}, HEIGHT = {{ height }};
constexpr int LANES = {{ lanes }}, ROWS = {{ rows }};
// The planes in one trip of the loop, and those that are loaded before they are needed.
constexpr int UNROLL = {{ unroll }}, AHEAD = {{ ahead }};

using Coordinate = {{ coordinate }};
using Offset = {{ offset }};

// How an axis is cut into tiles: their number, where the first and the last begin, and the first
// cell that the last writes.
struct Cuts {
    {{ cuts }}
};

struct Call {
    {{ call }}
};

template <class T>
struct alignas(sizeof(T) * WIDTH < 16 ? sizeof(T) * WIDTH : 16) Row {
    T at[WIDTH];
};

// A thread's own cells of one plane.
struct Patch {
{%- for field in fields %}
    Row<{{ field.type }}> {{ field.name }}[HEIGHT];
{%- endfor %}
};

// The cells around a patch, by their offset from its first. Only those that are read take a register.
template <class T, int BEHIND, int ABOVE, int BELOW, int LEFT, int RIGHT>
struct Ring {
    T cells[BEHIND + 1 + LAG][ABOVE + HEIGHT + BELOW][LEFT + WIDTH + RIGHT];

    __device__ __forceinline__ T& operator()(int z, int y, int x) { return cells[BEHIND + z][ABOVE + y][LEFT + x]; }

    __device__ __forceinline__ Row<T> row(int z, int y) {
        Row<T> row;
#pragma unroll
        for (int k = 0; k < WIDTH; ++k) row.at[k] = (*this)(z, y, k);
        return row;
    }

    __device__ __forceinline__ void set_row(int z, int y, const Row<T> row) {
#pragma unroll
        for (int k = 0; k < WIDTH; ++k) (*this)(z, y, k) = row.at[k];
    }
};

struct Level {
{%- for field in fields %}
    Ring<{{ field.type }}, {{ field.ring }}> {{ field.name }};
{%- endfor %}
};
{%- if rims %}

// The rows of one level that other threads read.
struct Rims {
{%- for member in rims %}
    {{ member }}
{%- endfor %}
};
{%- endif %}
{%- if is_staged %}

// The block's patches of a plane that is on its way from global memory. Each thread reads only its own.
struct Stage {
{%- for field in fields %}
    Row<{{ field.type }}> {{ field.name }}[HEIGHT][ROWS * LANES];
{%- endfor %}
};
{%- endif %}
{%- if rims or is_staged %}

struct Shared {
{%- if rims %}
    // Planes take turns with two sets, so one barrier serves them all.
    Rims rims[2][DEPTH];
{%- endif %}
{%- if is_staged %}
    Stage stages[AHEAD];
{%- endif %}
};

__device__ __forceinline__ Shared& shared() {
    DYNAMIC_SHARED(Shared, memory);
    return *memory;
}
{%- endif %}

// Where a thread's cells lie on one axis.
struct Span {
    // The first, which may be outside the grid, and the range of the axis that the tile writes.
    Coordinate first, start, end;
    // Whether the tile holds a cell that is fixed, or that reads past a wall.
    bool meets_wall;

    __device__ __forceinline__ bool writes(Coordinate at) const { return at >= start && at < end; }
};

template <bool IS_PERIODIC, int CELLS, int LOW, int HIGH>
__device__ __forceinline__ Span span_of(const Cuts& cuts, Coordinate tile, int offset, Coordinate extent, const i64 (&free)[2]) {
    constexpr int USEFUL = CELLS - LOW - HIGH;
    const Coordinate at = Coordinate(cuts.first_origin) + tile * USEFUL;
    if (IS_PERIODIC) return {at + offset, at + LOW, min(at + LOW + USEFUL, extent), false};
    const bool is_last = tile == cuts.tiles - 1;
    const Coordinate origin = is_last ? Coordinate(cuts.last_origin) : at, last_start = Coordinate(cuts.last_start);
    const Coordinate start = is_last ? last_start : tile == 0 ? 0 : at + LOW;
    const bool meets_wall = tile == 0 || is_last || origin < free[0] || origin + CELLS > free[1];
    return {origin + offset, start, is_last ? extent : min(at + USEFUL + LOW, last_start), meets_wall};
}

// The cell that a coordinate is loaded from. Past a wall any will do, and `count` cells follow it.
template <bool IS_PERIODIC>
__device__ __forceinline__ Coordinate inside(Coordinate at, Coordinate extent, int count) {
    return IS_PERIODIC ? (at % extent + extent) % extent : max(Coordinate(0), min(at, extent - count));
}

// What does not change as a thread walks.
struct Walk {
    Coordinate shape[3];
    // The planes that the block writes, and the last that it needs.
    Coordinate start, end, last;
    // The patch's first cell, which may be outside the grid.
    Coordinate y, x;
    // Where its rows and its first column are loaded from, and where each row starts in a plane.
    Coordinate rows[HEIGHT], column;
    Offset offsets[HEIGHT];
    // A bit for each cell of the patch: whether this thread writes it, and whether it is fixed.
    u32 owned, fixed;
{%- if not is_aligned %}
    // The same for the cells that it stores in their place, and how far from `column` those start.
    u32 stored;
    Coordinate store_shift;
{%- endif %}
    // The first levels are skipped in a pass of fewer than DEPTH steps.
    int idle;
    Uniform uniforms[DEPTH];
{%- if records %}
    u64 tile;
{%- endif %}

    __device__ __forceinline__ u64 start_of(Coordinate z) const { return u64(Offset(z)) * Offset(shape[1] * shape[2]); }

    __device__ __forceinline__ bool writes(Coordinate z) const { return z >= start && z < end; }

    __device__ __forceinline__ Coordinate plane(Coordinate z) const {
        return {% if is_periodic[0] %}z < 0 ? z + shape[0] : z >= shape[0] ? z - shape[0] : {% endif %}z;
    }

    // How far the cell in column `k` is loaded from the first.
    __device__ __forceinline__ Coordinate across(int k) const {
        return {% if is_periodic[2] and not is_aligned %}column + k >= shape[2] ? k - shape[2] : {% endif %}k;
    }
};

// What does change.
struct State {
{%- if not is_staged %}
    Patch ahead[AHEAD];
{%- endif %}
    Level levels[DEPTH];
{%- if checks %}
    Change largest;
{%- endif %}
};

template <class T>
__device__ __forceinline__ void load_row(Row<T>& row, const T* from, const Walk& walk) {
{%- if is_aligned and is_staged %}
#pragma unroll
    for (int k = 0; k < WIDTH; k += alignof(Row<T>) / sizeof(T)) copy_async<alignof(Row<T>), (sizeof(Row<T>) > 16)>(row.at + k, from + k);
{%- elif is_aligned %}
    row = *reinterpret_cast<const Row<T>*>(from);
{%- elif is_staged %}
#pragma unroll
    for (int k = 0; k < WIDTH; ++k) copy_async<sizeof(T)>(row.at + k, from + walk.across(k));
{%- else %}
#pragma unroll
    for (int k = 0; k < WIDTH; ++k) row.at[k] = from[walk.across(k)];
{%- endif %}
}

template <class T>
__device__ __forceinline__ void store_row(T* to, const Row<T>& row, u32 stored) {
{%- if is_aligned %}
    if (stored & 1) *reinterpret_cast<Row<T>*>(to) = row;
{%- else %}
    // The lanes trade cells, so that each store is of consecutive ones.
    __shared__ Row<T> rows[ROWS][LANES];
    Row<T>* const whole = rows[threadIdx.x / LANES];
    const int lane = threadIdx.x % LANES;
    whole[lane] = row;
    __syncwarp();
#pragma unroll
    for (int k = 0; k < WIDTH; ++k) {
        const T cell = whole[k * (LANES / WIDTH) + lane / WIDTH].at[lane % WIDTH];
        if (stored >> k & 1) to[k * LANES] = cell;
    }
    __syncwarp();
{%- endif %}
}

__device__ __forceinline__ void load_patch(const Inputs& inputs, const Walk& walk, Coordinate z, {% if is_staged %}Stage{% else %}Patch{% endif %}& to) {
    const u64 start = walk.start_of(walk.plane(min(z, walk.last)));
#pragma unroll
    for (int h = 0; h < HEIGHT; ++h) {
{%- for field in fields %}
        load_row(to.{{ field.name }}[h]{% if is_staged %}[threadIdx.x]{% endif %}, {{ field.from }} + start + walk.offsets[h], walk);
{%- endfor %}
    }
{%- if is_staged %}
    close_copies();
{%- endif %}
}
{%- if is_staged %}

static_assert((AHEAD & (AHEAD - 1)) == 0, "the stages keep their turns where z passes zero");
__device__ __forceinline__ Stage& stage_of(Coordinate z) { return shared().stages[u32(z) % AHEAD]; }
{%- endif %}
{%- if checks or records %}

__device__ __forceinline__ Item item_of(const Patch& patch, int h, int k) {
    return { {%- for field in fields %}{% if field.to %}{% if not loop.first %}, {% endif %}patch.{{ field.name }}[h].at[k]{% endif %}{% endfor -%} };
}
{%- endif %}
{%- if records %}

// Receivers are numbered by tile, plane, thread and cell of the patch.
constexpr u64 PLANE_KEYS = LANES * ROWS * WIDTH * HEIGHT;

__device__ __forceinline__ u64 key_of(const Walk& walk, Coordinate z) {
    return (walk.tile * walk.shape[0] + max(walk.start, min(z, walk.end))) * PLANE_KEYS;
}

// Records those of the receivers before `receiver` that lie in the plane `z`, and moves back past them.
__device__ __forceinline__ void record_plane(const Sweep& sweep, const Walk& walk, Coordinate z, u64 step, const Patch& patch, u64& receiver) {
    const u64 plane = key_of(walk, z);
    while (walk.writes(z) && receiver > 0 && sweep.receivers[receiver - 1] >= plane) {
        const u64 own = sweep.receivers[--receiver] - plane - threadIdx.x * (WIDTH * HEIGHT);
        if (own >= WIDTH * HEIGHT) continue;
        Item item = item_of(patch, 0, 0);
#pragma unroll
        for (int cell = 1; cell < WIDTH * HEIGHT; ++cell)
            if (own == cell) item = item_of(patch, cell / WIDTH, cell % WIDTH);
        record(sweep, receiver, step, item);
    }
}
{%- endif %}

// How much a trip of the loop must allow for. Each kind does all that the one before does.
enum Care { PLAIN, SIDES, ENDS };

// A bit for each cell of the patch that keeps its value in the plane `z`.
template <Care CARE>
__device__ __forceinline__ u32 fixed_cells(const Sweep& sweep, const Walk& walk, Coordinate z) {
{%- if has_fixed_ends %}
    if (CARE == ENDS && (z < Coordinate(sweep.free[0][0]) || z >= Coordinate(sweep.free[0][1]))) return ~0u;
{%- endif %}
    return CARE == PLAIN ? 0 : walk.fixed;
}

// Takes a level's newest plane from `patch`, and leaves there the plane `z` of the next level.
// `before` gets that plane of this level.
template <Care CARE>
__device__ __forceinline__ void take_step(const Sweep& sweep, const Walk& walk, int number, Coordinate z, Level& level,{% if rims %} const Rims& rims,{% endif %} Patch& patch, Patch& before) {
    const Inputs& inputs = sweep.inputs;
    const Uniform& uniform = walk.uniforms[number];
#pragma unroll
    for (int h = 0; h < HEIGHT; ++h) {
{%- for field in fields %}
        level.{{ field.name }}.set_row(LAG, h, patch.{{ field.name }}[h]);
{%- endfor %}
    }
{%- if gather %}

    // The neighbours' cells, each in the first plane that needs it.
    {{ gather | indent }}
{%- endif %}
{%- if reflect_sides %}

    // Those of them that lie past a wall.
    if (CARE >= SIDES) {
        {{ reflect_sides | indent(width=8) }}
    }
{%- endif %}
{%- if reflect_ends %}

    // Planes that lie past a wall.
    if (CARE == ENDS) {
        {{ reflect_ends | indent(width=8) }}
    }
{%- endif %}

#pragma unroll
    for (int h = 0; h < HEIGHT; ++h) {
{%- for field in fields %}
        patch.{{ field.name }}[h] = before.{{ field.name }}[h] = level.{{ field.name }}.row(0, h);
{%- endfor %}
    }
{%- if can_trap %}
    u32 site = 0, failed = 0;
{%- endif %}
    const u32 fixed = fixed_cells<CARE>(sweep, walk, z);
#pragma unroll
    for (int h = 0; h < HEIGHT; ++h) {
#pragma unroll
        for (int k = 0; k < WIDTH; ++k) {
            const int cell = h * WIDTH + k;
            const Outcome outcome = {{ update | indent(width=16) }};
            const bool is_kept = fixed >> cell & 1;
{%- for field in fields %}{% if field.to %}
            patch.{{ field.name }}[h].at[k] = is_kept ? before.{{ field.name }}[h].at[k] : outcome.item.{{ field.name }};
{%- endif %}{% endfor %}
{%- if can_trap %}
            if (site == 0 && !is_kept && walk.owned >> cell & 1) site = outcome.site, failed = cell;
{%- endif %}
        }
    }
{%- if can_trap %}
    if (site != 0 && walk.writes(z)) {
        const i64 index = walk.start_of(z) + (walk.y + failed / WIDTH) * i64(walk.shape[2]) + walk.x + failed % WIDTH;
        report_trap(sweep, sweep.start + (number - walk.idle), index, site);
    }
{%- endif %}
{%- if shift %}

    // The cells that later planes need move back by one.
    {{ shift | indent }}
{%- endif %}
}

// Takes the plane `z` of the grid in, and one plane of the result out.
template <Care CARE>
__device__ __forceinline__ void advance(const Sweep& sweep, const Walk& walk, Coordinate z, State& state) {
    const Inputs& inputs = sweep.inputs;
{%- if is_staged %}
    Patch patch, before;
    await_copies<AHEAD - 1>();
#pragma unroll
    for (int h = 0; h < HEIGHT; ++h) {
{%- for field in fields %}
        patch.{{ field.name }}[h] = stage_of(z).{{ field.name }}[h][threadIdx.x];
{%- endfor %}
    }
    load_patch(inputs, walk, z + AHEAD, stage_of(z));
{%- else %}
    Patch patch = state.ahead[0], before;
#pragma unroll
    for (int k = 1; k < AHEAD; ++k) state.ahead[k - 1] = state.ahead[k];
    load_patch(inputs, walk, z + AHEAD, state.ahead[AHEAD - 1]);
{%- endif %}
{%- if rims %}

    Rims* const set = shared().rims[z & 1];
#pragma unroll
    for (int number = 0; number < DEPTH; ++number) {
        Level& level = state.levels[number];
        Rims& rims = set[number];
        {{ publish | indent(width=8) }}
    }
    __syncthreads();
{%- endif %}
{%- if records %}

    u64 receiver = CARE == ENDS ? first_receiver(sweep, key_of(walk, z - LAG + 1)) : 0;
{%- endif %}

#pragma unroll
    for (int number = 0; number < DEPTH; ++number) {
        if (CARE == ENDS && number < walk.idle) continue;
        z -= LAG;
        take_step<CARE>(sweep, walk, number, z, state.levels[number],{% if rims %} set[number],{% endif %} patch, before);
{%- if records %}
        if (CARE == ENDS) {
            // With no lag, all levels are in one plane.
            u64 again = receiver;
            record_plane(sweep, walk, z, sweep.start + (number - walk.idle), patch, LAG > 0 ? receiver : again);
        }
{%- endif %}
    }

    const u32 wanted = walk.writes(z) ? ~0u : 0;
{%- if checks %}
    const u32 compared = wanted & walk.owned & ~fixed_cells<CARE>(sweep, walk, z);
{%- endif %}
#pragma unroll
    for (int h = 0; h < HEIGHT; ++h) {
{%- for field in fields %}{% if field.to %}
        store_row({{ field.to }} + walk.start_of(z) + walk.offsets[h]{% if not is_aligned %} + walk.store_shift{% endif %}, patch.{{ field.name }}[h], (wanted & walk.{% if is_aligned %}owned{% else %}stored{% endif %}) >> h * WIDTH);
{%- endif %}{% endfor %}
{%- if checks %}
#pragma unroll
        for (int k = 0; k < WIDTH; ++k)
            if (compared >> (h * WIDTH + {% if is_aligned %}(CARE == PLAIN ? 0 : k){% else %}k{% endif %}) & 1) state.largest = max(state.largest, change(item_of(before, h, k), item_of(patch, h, k)));
{%- endif %}
    }
}

// Takes planes from `z` on, at least one trip of them, until a trip would start at `end` or later.
template <Care CARE>
__device__ __forceinline__ void advance_until(const Sweep& sweep, const Walk& walk, Coordinate& z, Coordinate end, State& state) {
#pragma unroll 1
    do {
#pragma unroll
        for (int k = 0; k < UNROLL; ++k) advance<CARE>(sweep, walk, z++, state);
    } while (z < end);
}

extern "C" __global__ __launch_bounds__(LANES * ROWS, {{ resident }}) void {{ entry }}(const Call call) {
    const Sweep& sweep = call.sweep;
{%- if can_trap or checks %}
    if (has_ended(sweep)) return;
{%- endif %}

    Walk walk;
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) walk.shape[axis] = Coordinate(sweep.shape[axis]);
    const u32 tiles = u32(call.y.tiles * call.x.tiles), tile = blockIdx.x % tiles;
    const Span y = span_of<{{ is_periodic[1] }}, ROWS * HEIGHT, {{ halos[0][0] }}, {{ halos[0][1] }}>(
        call.y, tile / u32(call.x.tiles), threadIdx.x / LANES * HEIGHT, walk.shape[1], sweep.free[1]);
    const Span x = span_of<{{ is_periodic[2] }}, LANES * WIDTH, {{ halos[1][0] }}, {{ halos[1][1] }}>(
        call.x, tile % u32(call.x.tiles), threadIdx.x % LANES * WIDTH, walk.shape[2], sweep.free[2]);
    walk.y = y.first, walk.x = x.first;
    walk.column = inside<{{ is_periodic[2] }}>(walk.x, walk.shape[2], WIDTH);
    walk.owned = walk.fixed = 0;
{%- if not is_aligned %}
    const Coordinate first_stored = walk.x - int(threadIdx.x % LANES) * (WIDTH - 1);
    walk.store_shift = first_stored - walk.column;
    walk.stored = 0;
{%- endif %}
#pragma unroll
    for (int h = 0; h < HEIGHT; ++h) {
        const Coordinate row = walk.y + h;
        walk.rows[h] = inside<{{ is_periodic[1] }}>(row, walk.shape[1], 1);
        walk.offsets[h] = walk.rows[h] * walk.shape[2] + walk.column;
#pragma unroll
        for (int k = 0; k < WIDTH; ++k) {
            walk.owned |= u32(y.writes(row) && x.writes(walk.x + k)) << (h * WIDTH + k);
{%- if not is_aligned %}
            walk.stored |= u32(y.writes(row) && x.writes(first_stored + k * LANES)) << (h * WIDTH + k);
{%- endif %}
{%- if has_fixed_sides %}
            const Coordinate at = walk.column + walk.across(k);
            const bool is_free = walk.rows[h] >= sweep.free[1][0] && walk.rows[h] < sweep.free[1][1] && at >= sweep.free[2][0] && at < sweep.free[2][1];
            walk.fixed |= u32(!is_free) << (h * WIDTH + k);
{%- endif %}
        }
    }
    walk.idle = DEPTH - int(sweep.steps);
#pragma unroll
    for (int number = 0; number < DEPTH; ++number)
        walk.uniforms[number] = prepare(sweep.inputs, sweep.first_step + sweep.start + max(number - walk.idle, 0));
{%- if records %}
    walk.tile = tile;
{%- endif %}

    walk.start = Coordinate(blockIdx.x / tiles * call.planes);
    walk.end = Coordinate(min(walk.start + call.planes, sweep.shape[0]));
    const Coordinate end = walk.end + DEPTH * LAG;
{%- if is_periodic[0] %}
    Coordinate z = walk.start - DEPTH * {{ reach[0][0] }};
    walk.last = walk.end + DEPTH * {{ reach[0][1] }} - 1;
{%- else %}
    Coordinate z = max(walk.start - DEPTH * {{ reach[0][0] }}, Coordinate(0));
    walk.last = min(walk.end + DEPTH * {{ reach[0][1] }}, walk.shape[0]) - 1;
    // The trips that start in this range have no level near a wall of z.
    const Coordinate clear = max(Coordinate(sweep.free[0][0]), Coordinate({{ reach[0][0] }})) + DEPTH * LAG;
    const Coordinate clear_end = min(Coordinate(sweep.free[0][1]), walk.shape[0] - {{ reach[0][1] }}) + LAG - (UNROLL - 1);
{%- endif %}

    State state = {};
#pragma unroll
    for (int k = 0; k < AHEAD; ++k) load_patch(sweep.inputs, walk, z + k, {% if is_staged %}stage_of(z + k){% else %}state.ahead[k]{% endif %});
#pragma unroll 1
    while (z < end) {
        Coordinate until = {% if is_periodic[0] %}end{% else %}z < clear ? z : min(end, clear_end){% endif %};
{%- if records %}
        const u64 next = first_receiver(sweep, key_of(walk, z - DEPTH * LAG));
        if (next < sweep.receiver_count && sweep.receivers[next] < key_of(walk, walk.end))
            until = min(until, Coordinate(sweep.receivers[next] / PLANE_KEYS - walk.tile * walk.shape[0]) + LAG - (UNROLL - 1));
{%- endif %}
        if (z >= until || walk.idle > 0) advance<ENDS>(sweep, walk, z++, state);
        else if (y.meets_wall || x.meets_wall) advance_until<SIDES>(sweep, walk, z, until, state);
        else advance_until<PLAIN>(sweep, walk, z, until, state);
    }
{%- if is_staged %}
    // No copy may outlive the block's memory.
    await_copies<0>();
{%- endif %}
{%- if checks %}
    if (is_checked(sweep, sweep.start + sweep.steps)) report_change(sweep, sweep.start + sweep.steps, state.largest);
{%- endif %}
}
