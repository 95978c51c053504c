{#- Several steps in one pass, with every time level in registers. The other files of this folder go
    between this one and `sweep.cu` where they are needed. These are the template parameters of all of them.

    entry           the kernel's name
    has_ended       the functions that tell whether an earlier launch ended the run
    depth, lag, unroll, ahead, is_aligned, has_fixed_ends, has_fixed_sides  the constants of those names
    register_tile, threads  the cells of a thread and the threads of a block, along y and x
    resident        the blocks that an SM must have room for
    coordinate, offset  integer types for any coordinate, and for any index within a plane
    tile_halos      for y and x, the cells on the low and the high side of a tile that it cannot finish
    reach           for z, y and x, how far a step reads on the low and the high side
    is_periodic     for each of those axes, whether it is
    fields          for each: its name, type, the arguments of its Ring, and where it is read `from`
    stepped         those of the grid, which also have where they are written `to`
    splits_sectors  whether a row is copied through the cache, since it starts within a sector
    halos           the members of Halos. With none there is no barrier.
    arrivals_offset  the bytes of shared memory that come before the planes that are loaded ahead
    publish, gather, reflect_sides, reflect_ends, shift  statements, described where they stand
    update          the call that updates the cell (h, k) of the register tile
    call            the members of the kernel's argument
-#}
// A block walks along z through a tile of LANES * WIDTH by ROWS * HEIGHT cells, and takes DEPTH steps on the way.
// Each time level trails the one before by up to LAG planes, and a thread holds its register tile of those in between.
// Neighbours come by shuffle along x, and through shared memory along y. Each level spoils the cells
// within reach of the tile's sides, so tiles overlap, except at a wall: a tile ends exactly there.
constexpr int DEPTH = {{ depth }}, LAG = {{ lag }};
constexpr int WIDTH = {{ register_tile[1] }}, HEIGHT = {{ register_tile[0] }};
constexpr int LANES = {{ threads[1] }}, ROWS = {{ threads[0] }};
// The planes that are loaded before they are needed.
constexpr int AHEAD = {{ ahead }};
constexpr bool WRAPS_Z = {{ is_periodic[0] }}, WRAPS_Y = {{ is_periodic[1] }}, WRAPS_X = {{ is_periodic[2] }};
// Whether cells can be fixed by their y or x.
constexpr bool HAS_FIXED_SIDES = {{ has_fixed_sides }};
// Whether a thread's cells of a row can be moved as a vector.
constexpr bool IS_ALIGNED = {{ is_aligned }};

using Coordinate = {{ coordinate }};
using Offset = {{ offset }};

// How an axis is cut into tiles: their number, where the first and the last begin, and the first
// cell that the last writes.
struct Partition {
    {{ partition }}
};

struct Call {
    {{ call }}
};

template <class T>
struct alignas(sizeof(T) * WIDTH < 16 ? sizeof(T) * WIDTH : 16) Row {
    T at[WIDTH];
};

// The cells around a register tile, by their offset from its first. Only those that are read take a register.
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

// Where a thread's cells lie on one axis.
struct Span {
    // The first, which may be outside the grid, and the range of the axis that the tile writes.
    Coordinate first, start, end;
    // Whether the tile holds a cell that is fixed, or that reads past a wall.
    bool meets_wall;

    __device__ __forceinline__ bool writes(Coordinate at) const { return at >= start && at < end; }
};

template <bool IS_PERIODIC, int CELLS, int LOW, int HIGH>
__device__ __forceinline__ Span span_of(const Partition& partition, Coordinate tile, int offset, Coordinate extent, const i64 (&free)[2]) {
    constexpr int USEFUL = CELLS - LOW - HIGH;
    const Coordinate at = Coordinate(partition.first_origin) + tile * USEFUL;
    if (IS_PERIODIC) return {at + offset, at + LOW, min(at + LOW + USEFUL, extent), false};
    const bool is_last = tile == partition.tiles - 1;
    const Coordinate origin = is_last ? Coordinate(partition.last_origin) : at, last_start = Coordinate(partition.last_start);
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
    // The register tile's first cell, which may be outside the grid.
    Coordinate y, x;
    // Where its rows and its first column are loaded from, and where each row starts in a plane.
    Coordinate rows[HEIGHT], column;
    Offset offsets[HEIGHT];
    // A bit for each cell of the register tile: whether this thread writes it, and whether it is fixed.
    u32 owned, fixed;
    // In an unaligned row, the same for the cells that it stores in their place, and how far from `column` those start.
    u32 stored;
    Coordinate store_shift;
    // The first levels are skipped in a pass of fewer than DEPTH steps.
    int idle;
    Uniform uniforms[DEPTH];
    u64 tile;

    __device__ __forceinline__ u64 start_of(Coordinate z) const { return u64(Offset(z)) * Offset(shape[1] * shape[2]); }

    __device__ __forceinline__ bool writes(Coordinate z) const { return z >= start && z < end; }

    __device__ __forceinline__ Coordinate plane(Coordinate z) const {
        return !WRAPS_Z ? z : z < 0 ? z + shape[0] : z >= shape[0] ? z - shape[0] : z;
    }

    // How far the cell in column `k` is loaded from the first.
    __device__ __forceinline__ Coordinate across(int k) const {
        return WRAPS_X && !IS_ALIGNED && column + k >= shape[2] ? k - shape[2] : k;
    }
};

// Finds the thread's place in the grid.
__device__ __forceinline__ void start_walk(const Call& call, Walk& walk, Span& y, Span& x) {
    const Sweep& sweep = call.sweep;
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) walk.shape[axis] = Coordinate(sweep.shape[axis]);
    const u32 tiles = u32(call.y.tiles * call.x.tiles), tile = blockIdx.x % tiles;
    y = span_of<WRAPS_Y, ROWS * HEIGHT, {{ tile_halos[0][0] }}, {{ tile_halos[0][1] }}>(
        call.y, tile / u32(call.x.tiles), threadIdx.x / LANES * HEIGHT, walk.shape[1], sweep.free[1]);
    x = span_of<WRAPS_X, LANES * WIDTH, {{ tile_halos[1][0] }}, {{ tile_halos[1][1] }}>(
        call.x, tile % u32(call.x.tiles), threadIdx.x % LANES * WIDTH, walk.shape[2], sweep.free[2]);
    walk.y = y.first, walk.x = x.first;
    walk.column = inside<WRAPS_X>(walk.x, walk.shape[2], WIDTH);
    walk.owned = walk.fixed = walk.stored = 0;
    const Coordinate first_stored = walk.x - int(threadIdx.x % LANES) * (WIDTH - 1);
    walk.store_shift = first_stored - walk.column;
#pragma unroll
    for (int h = 0; h < HEIGHT; ++h) {
        const Coordinate row = walk.y + h;
        walk.rows[h] = inside<WRAPS_Y>(row, walk.shape[1], 1);
        walk.offsets[h] = walk.rows[h] * walk.shape[2] + walk.column;
#pragma unroll
        for (int k = 0; k < WIDTH; ++k) {
            walk.owned |= u32(y.writes(row) && x.writes(walk.x + k)) << (h * WIDTH + k);
            if constexpr (!IS_ALIGNED) walk.stored |= u32(y.writes(row) && x.writes(first_stored + k * LANES)) << (h * WIDTH + k);
            if constexpr (HAS_FIXED_SIDES) {
                const Coordinate at = walk.column + walk.across(k);
                const bool is_free = walk.rows[h] >= sweep.free[1][0] && walk.rows[h] < sweep.free[1][1] && at >= sweep.free[2][0] && at < sweep.free[2][1];
                walk.fixed |= u32(!is_free) << (h * WIDTH + k);
            }
        }
    }
    walk.idle = DEPTH - int(sweep.steps);
#pragma unroll
    for (int number = 0; number < DEPTH; ++number)
        walk.uniforms[number] = prepare(sweep.inputs, sweep.first_step + sweep.start + max(number - walk.idle, 0));
    walk.tile = tile;

    walk.start = Coordinate(blockIdx.x / tiles * call.planes);
    walk.end = Coordinate(min(walk.start + call.planes, sweep.shape[0]));
}
