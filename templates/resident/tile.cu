{#- The resident schedule's tile: where its cells lie, and how they are read and traded. The other files of
    this folder go between this one and `sweep.cu` where they are needed. These are the template parameters of all.

    entry         the kernel's name
    has_ended     the functions that tell whether an earlier launch ended the run
    threads       the most threads in a block
    register_tile  the cells of a thread, on each axis
    pad           how many threads away a field is read on x
    has_axis      for each axis, whether the grid has it
    is_periodic   and whether it is periodic
    ghosts        for each axis, how many cells past its low and its high wall are read
    has_ghosts    whether any are
    has_fixed     whether any wall is fixed
    stepped       the fields of the grid
    given         the fields that never change
    moving, still those of each that are read beside the cell itself, and so lie in shared memory
    fields        all of them. A field has:
        name, type    as a member of a struct
        cells         the array of a thread that holds it
        pointer       its first cell
        output        for a stepped field, the same in the output
        offset        and the bytes of an item before it
        reach         how far it is read, low and high on each axis
        images        for each axis, the function that applies its walls
        outside       the value of each wall
    update        the call that steps the cell `k`, which is [z, y, x] of the register tile
    unrolled      how many steps the loop takes in a trip
    item_bytes    the bytes of a cell of the grid
    call          the members of the kernel's argument
-#}
// The grid stays on the chip. A block owns a core of it, and holds a tile: the core and a halo. Each
// thread keeps its part of the tile as a register tile, and shows its edges in shared memory. The halo goes
// stale from the outside in, so every few steps the blocks exchange the edges of their cores.
//
// A cell of the tile that lies past a wall is a ghost, which is copied from its image at each step.
// But where a periodic axis is split among blocks, the halo simply goes round.

constexpr int THREADS = {{ threads }};
constexpr int REG_TILE_Z = {{ register_tile[0] }}, REG_TILE_Y = {{ register_tile[1] }}, REG_TILE_X = {{ register_tile[2] }};
constexpr int ROWS = REG_TILE_Z * REG_TILE_Y, CELLS = ROWS * REG_TILE_X;

// In shared memory, cell k of each thread lies beside cell k of the next, which keeps banks apart.
// A read past the tile lands on another thread or in the padding, and reaches only stale cells.
constexpr int PAD = {{ pad }}, SLOTS = CELLS * THREADS + 2 * PAD;

constexpr bool HAS_GHOSTS = {{ has_ghosts }}, HAS_FIXED = {{ has_fixed }};
// Whether a field that is stepped, and one that never changes, is read beside the cell itself.
constexpr bool HAS_MOVING = {{ moving | length > 0 }}, HAS_STILL = {{ still | length > 0 }};

// A bit for each cell of a register tile.
using Mask = u32;
constexpr Mask ROW = (1u << REG_TILE_X) - 1;

struct Axis {
    {{ axis }}
};

struct Call {
    {{ call }}
};

__device__ u32 arrivals;

struct Given {
    {{ given[].type }} {{ given[].name }};
};

struct Moving {
    alignas(8) {{ moving[].type }} {{ moving[].name }}[SLOTS];
};

struct Still {
    alignas(8) {{ still[].type }} {{ still[].name }}[SLOTS];
};

// Steps write the two levels by turns, so that one barrier serves each. The ghosts follow it.
struct Shared {
    Moving levels[2];
    Still still;
    u64 change;
    u32 ghost_count, has_ended;
};

// For each field, the slot of a ghost's image, or FIRST_WALL plus the number of a wall with a value.
struct Images {
    u16 {{ moving[].name }};
};
constexpr int FIRST_WALL = 0xfff0;

struct Ghost {
    u16 slot;
    Images images;
};

// Where a thread is on one axis.
struct Place {
    int extent, threads;
    // The coordinates at which the tile and the register tile start, and between which the core lies.
    int tile, register_tile, low, high;
    // How far the cells that blocks exchange lie from the ends of a core.
    int halo;
    bool goes_round;

    __device__ __forceinline__ int wrap(int at) const {
        return !goes_round ? at : at < 0 ? at + extent : at >= extent ? at - extent : at;
    }
    __device__ __forceinline__ int cell(int along) const { return wrap(register_tile + along); }
};

struct Places {
    Place z, y, x;
};

__device__ __forceinline__ Place locate(const Axis& axis, int extent, int register_tile, bool is_periodic, u32& block, u32& thread) {
    const int low = block % axis.tiles * axis.core, tile = low - axis.halo, own = thread % axis.threads;
    block /= axis.tiles;
    thread /= axis.threads;
    const bool is_split = axis.tiles > 1;
    return {extent, axis.threads, tile, tile + own * register_tile, low, min(low + axis.core, extent), is_split ? axis.halo : 0, is_split && is_periodic};
}

__device__ __forceinline__ Places opaque(Places at) {
    if (REG_TILE_Z > 1) at.z.register_tile = opaque(at.z.register_tile);
    if (REG_TILE_Y > 1) at.y.register_tile = opaque(at.y.register_tile);
    at.x.register_tile = opaque(at.x.register_tile);
    return at;
}

// The cells of a register tile for which `test(axis, place, coordinate)` holds on every axis.
template <class Test>
__device__ __forceinline__ Mask cells_where(const Places& at, Test test) {
    Mask row = 0, mask = 0;
#pragma unroll
    for (int x = 0; x < REG_TILE_X; ++x) row |= Mask(test(2, at.x, at.x.register_tile + x)) << x;
#pragma unroll
    for (int r = 0; r < ROWS; ++r) {
        if (test(0, at.z, at.z.register_tile + r / REG_TILE_Y) && test(1, at.y, at.y.register_tile + r % REG_TILE_Y)) mask |= row << r * REG_TILE_X;
    }
    return mask;
}

// Where a row of the register tile starts in a grid whose rows are `pitch` long.
__device__ __forceinline__ int row_start(const Places& at, int row, int pitch) {
    return (at.z.cell(row / REG_TILE_Y) * at.y.extent + at.y.cell(row % REG_TILE_Y)) * pitch;
}

// The index in the grid of a cell that the thread owns.
__device__ __forceinline__ int index_of(const Places& at, int k) {
    return ((at.z.register_tile + k / REG_TILE_X / REG_TILE_Y) * at.y.extent + at.y.register_tile + k / REG_TILE_X % REG_TILE_Y) * at.x.extent + at.x.register_tile + k % REG_TILE_X;
}

// A row of a register tile, which moves as one vector or a few.
template <class T>
struct alignas(sizeof(T) * REG_TILE_X < 16 ? sizeof(T) * REG_TILE_X : 16) Row {
    T at[REG_TILE_X];
};

template <class T>
__device__ __forceinline__ void send(const Item* items, T Item::*member, char* column, const Places& at, int pitch, Mask sent) {
#pragma unroll
    for (int r = 0; r < ROWS; ++r) {
        if ((sent >> r * REG_TILE_X & ROW) == 0) continue;
        Row<T> row;
#pragma unroll
        for (int x = 0; x < REG_TILE_X; ++x) row.at[x] = items[r * REG_TILE_X + x].*member;
        *reinterpret_cast<Row<T>*>(reinterpret_cast<T*>(column) + (row_start(at, r, pitch) + at.x.register_tile)) = row;
    }
}

template <class T>
__device__ __forceinline__ void receive(Item* items, T Item::*member, const char* column, const Places& at, int pitch, Mask received) {
    const int first = at.x.cell(0);
    const bool is_whole = first % REG_TILE_X == 0 && first + REG_TILE_X <= at.x.extent;
#pragma unroll
    for (int r = 0; r < ROWS; ++r) {
        const Mask wanted = received >> r * REG_TILE_X & ROW;
        if (wanted == 0) continue;
        const T* start = reinterpret_cast<const T*>(column) + row_start(at, r, pitch);
        if (is_whole && wanted == ROW) {
            const Row<T> row = *reinterpret_cast<const Row<T>*>(start + first);
#pragma unroll
            for (int x = 0; x < REG_TILE_X; ++x) items[r * REG_TILE_X + x].*member = row.at[x];
        } else {
#pragma unroll
            for (int x = 0; x < REG_TILE_X; ++x) {
                if (wanted >> x & 1) items[r * REG_TILE_X + x].*member = start[at.x.cell(x)];
            }
        }
    }
}
