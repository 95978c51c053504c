{#- Several stages in one pass. This follows `stream/tile.cu`, and is followed by a `stage.cu` for each stage and
    by `sweep.cu`. Beside those of `stream/`, these are their template parameters.

    chained       the members of the kernel's argument
    columns       how many a pass loads and stores
    halo_bytes    the size of the largest `Halos`
    loaded        for each version of a column that comes from memory, its name and type
    versions      for each version, those and the `planes` of it that a thread holds
    conditions    a function for each condition on the cell
    fetches, levels, shifts  statements, described where they stand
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

// Whether a condition holds for the cell (h, k) of the register tile in the plane `z`.
using Condition = bool (*)(const Inputs&, const Uniform&, u64 z, u64 y, u64 x);
template <Condition HOLDS>
__device__ __forceinline__ bool holds(const Inputs& inputs, const Walk& walk, Coordinate z, int h, int k) {
    return HOLDS(inputs, walk.uniforms[0], Offset(walk.plane(z)), Offset(walk.rows[h]), Offset(walk.column + walk.across(k)));
}

__device__ __forceinline__ bool everywhere(const Inputs&, const Uniform&, u64, u64, u64) { return true; }

{{ conditions[] }}
// Starts to load those rows of the plane `z` that are needed. The others keep what they held, which reaches no result.
template <Condition IS_READ, class T>
__device__ __forceinline__ void fetch(Row<T> (&to)[HEIGHT][THREADS], u64 from, const Inputs& inputs, const Walk& walk, const Span& y, const Span& x, Coordinate z, Margins margins) {
    const bool is_needed = z >= walk.start - margins.z[0] && z < walk.end + margins.z[1] && (WRAPS_Z || (z >= 0 && z < walk.shape[0]))
        && x.first + WIDTH > x.start - margins.x[0] && x.first < x.end + margins.x[1];
#pragma unroll
    for (int h = 0; h < HEIGHT; ++h) {
        bool is_read = false;
#pragma unroll
        for (int k = 0; k < WIDTH; ++k) is_read |= holds<IS_READ>(inputs, walk, z, h, k);
        if (is_needed && is_read && y.first + h >= y.start - margins.y[0] && y.first + h < y.end + margins.y[1])
            load_row(to[h][threadIdx.x], reinterpret_cast<const T*>(from) + walk.start_of(walk.plane(z)) + walk.offsets[h], walk);
    }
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

template <Condition IS_WRITTEN, class T>
__device__ __forceinline__ void store_where(u64 to, const Plane<T>& from, const Inputs& inputs, const Walk& walk, Coordinate z) {
#pragma unroll
    for (int cell = 0; cell < HEIGHT * WIDTH; ++cell) {
        const int h = cell / WIDTH, k = cell % WIDTH;
        if (walk.writes(z) && walk.owned >> cell & 1 && holds<IS_WRITTEN>(inputs, walk, z, h, k))
            reinterpret_cast<T*>(to)[walk.start_of(z) + walk.offsets[h] + walk.across(k)] = from[h].at[k];
    }
}

template <class T, int PLANES>
__device__ __forceinline__ void shift(Plane<T> (&planes)[PLANES]) {
#pragma unroll
    for (int k = (PLANES - 1) * HEIGHT - 1; k >= 0; --k) planes[k / HEIGHT + 1][k % HEIGHT] = planes[k / HEIGHT][k % HEIGHT];
}
