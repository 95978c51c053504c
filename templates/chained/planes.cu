{#- Several stages in one pass. This follows `stream/tile.cu`, and is followed by a `stage.cu` for each stage and
    by `sweep.cu`. Beside those of `stream/`, these are their template parameters.

    chained       the members of the kernel's argument
    columns       how many a pass loads and stores
    halo_bytes    the size of the largest `Halos`
    loaded        for each version of a column that comes from memory, its name and type
    versions      for each version, those and the `planes` of it that a thread holds
    lookups       a function for each scalar that depends on the cell alone
    steady        the name and type of each that is the same in all planes
    steady_lookups, level_lookups, fetches, levels, shifts  statements, described where they stand
    first, last   how far the front of a walk starts before its planes, and ends after them
-#}
// Each stage makes a new *version* of some columns. A thread holds its register tile of each version, from the plane
// in which that arrives to the last that any stage reads. So memory is read and written once in a pass.
constexpr int THREADS = ROWS * LANES, HALO_BYTES = {{ halo_bytes }}, COLUMNS = {{ columns }};

struct Chained {
    {{ chained }}
};

template <class T>
using Plane = Row<T>[HEIGHT];

// The newest plane of each comes first.
struct Versions {
    Plane<{{ versions[].type }}> {{ versions[].name }}[{{ versions[].planes }}];
};

// The block's planes that are on their way from global memory. Each thread reads only its own rows.
struct Arrival {
    Row<{{ loaded[].type }}> {{ loaded[].name }}[HEIGHT][THREADS];
};

__device__ __forceinline__ Arrival& arrival_of(int slot) { return shared_at<Arrival>(2 * HALO_BYTES)[slot]; }

// How far past the cells that a block writes it needs a version, on the low and the high side of each axis.
struct Margins {
    int z[2], y[2], x[2];
};

// Whether the thread's row `h` of the plane `z` lies within those.
__device__ __forceinline__ bool is_within(Margins margins, const Walk& walk, const Span& y, const Span& x, Coordinate z, int h) {
    return z >= walk.start - margins.z[0] && z < walk.end + margins.z[1] && (WRAPS_Z || (z >= 0 && z < walk.shape[0]))
        && y.first + h >= y.start - margins.y[0] && y.first + h < y.end + margins.y[1]
        && x.first + WIDTH > x.start - margins.x[0] && x.first < x.end + margins.x[1];
}

// Whether any row of the warp does.
__device__ __forceinline__ bool is_needed(Margins margins, const Walk& walk, const Span& y, const Span& x, Coordinate z) {
    bool is_any = false;
#pragma unroll
    for (int h = 0; h < HEIGHT; ++h) is_any |= is_within(margins, walk, y, x, z, h);
    return __any_sync(~0u, is_any);
}

{{ lookups[] }}
// The lookups that are the same in all planes.
struct Steady {
    Plane<{{ steady[].type }}> {{ steady[].name }};
};

template <class T, class Lookup>
__device__ __forceinline__ void look_up(Plane<T>& to, Lookup lookup, const Inputs& inputs, const Uniform& uniform, const Walk& walk, Coordinate z) {
#pragma unroll
    for (int cell = 0; cell < HEIGHT * WIDTH; ++cell) {
        const int h = cell / WIDTH, k = cell % WIDTH;
        to[h].at[k] = lookup(inputs, uniform, Offset(walk.plane(z)), Offset(walk.rows[h]), Offset(walk.column + walk.across(k)));
    }
}

// Starts to load those rows of the plane `z` that are needed, and if it `is_read` is given, have such a cell.
// The others keep what they held, which reaches no result.
template <class T>
__device__ __forceinline__ void fetch(Row<T> (&to)[HEIGHT][THREADS], u64 from, const Walk& walk, const Span& y, const Span& x, Coordinate z, Margins margins, const Row<bool>* is_read = nullptr) {
#pragma unroll
    for (int h = 0; h < HEIGHT; ++h) {
        bool is_any = is_read == nullptr;
#pragma unroll
        for (int k = 0; k < WIDTH; ++k) is_any |= is_read != nullptr && is_read[h].at[k];
        if (is_any && is_within(margins, walk, y, x, z, h))
            load_row(to[h][threadIdx.x], reinterpret_cast<const T*>(from) + walk.start_of(walk.plane(z)) + walk.offsets[h], walk);
    }
}

template <class T>
__device__ __forceinline__ void clear(Plane<T>& plane) {
#pragma unroll
    for (int h = 0; h < HEIGHT; ++h) plane[h] = {};
}

template <class T>
__device__ __forceinline__ void take(Plane<T>& to, const Row<T> (&from)[HEIGHT][THREADS]) {
#pragma unroll
    for (int h = 0; h < HEIGHT; ++h) to[h] = from[h][threadIdx.x];
}

template <class Cells, class T>
__device__ __forceinline__ void set_plane(Cells& cells, int z, const Plane<T>& from) {
#pragma unroll
    for (int h = 0; h < HEIGHT; ++h) cells.set_row(z, h, from[h]);
}

template <class T>
__device__ __forceinline__ void store_plane(u64 to, const Plane<T>& from, const Walk& walk, Coordinate z) {
#pragma unroll
    for (int h = 0; h < HEIGHT; ++h)
        store_row(reinterpret_cast<T*>(to) + walk.start_of(z) + walk.offsets[h], from[h], walk, walk.writes(z) ? ~0u : 0, h);
}

template <class T>
__device__ __forceinline__ void store_where(u64 to, const Plane<T>& from, const Walk& walk, Coordinate z, const Plane<bool>& is_written) {
    u32 written = 0;
#pragma unroll
    for (int cell = 0; cell < HEIGHT * WIDTH; ++cell) written |= u32(is_written[cell / WIDTH].at[cell % WIDTH]) << cell;
    written &= walk.owned;
    if (written == 0 || !walk.writes(z)) return;
#pragma unroll
    for (int cell = 0; cell < HEIGHT * WIDTH; ++cell) {
        const int h = cell / WIDTH, k = cell % WIDTH;
        if (written >> cell & 1) (reinterpret_cast<T*>(to) + walk.start_of(z) + walk.offsets[h])[walk.across(k)] = from[h].at[k];
    }
}

template <class T, int PLANES>
__device__ __forceinline__ void shift(Plane<T> (&planes)[PLANES]) {
#pragma unroll
    for (int k = (PLANES - 1) * HEIGHT - 1; k >= 0; --k) planes[k / HEIGHT + 1][k % HEIGHT] = planes[k / HEIGHT][k % HEIGHT];
}
