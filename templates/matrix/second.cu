// The epilogue gives one scalar for each pair, and a second product multiplies those with the sources' columns. They
// come in tiles of 8, and a lane holds the sums of CHUNK tiles. With very many chunks, it keeps the scalars of STEPS steps for them all.
constexpr int COLUMNS = {{ shape.columns }};
constexpr int CHUNK = {{ shape.chunk }};
constexpr int CHUNKS = {{ shape.chunks }};
constexpr int TILES = CHUNKS * CHUNK;
constexpr bool KEEPS_SCALARS = STEPS > SHARERS;
constexpr bool CAN_BE_NEGATIVE = {{ can_be_negative }};  // of the scalar
constexpr u32 TILE_BYTES = 2 * QUADS_BYTES, CHUNK_BYTES = (TRIP_BYTES / STEPS - STEP_BYTES) / CHUNKS;

// A result is the sum of so many of the columns' sums, each times a factor of the target.
constexpr int PARTS_OF_RESULT = {{ shape.parts_of_result }};

// A group's partial results have a row for each column, and then two for the sum and the greatest of each
// target's largest scalars of a step.
__device__ __forceinline__ Real* partials_of(const Call& call, u64 group, u64 column) {
    return static_cast<Real*>(call.partials) + (group * (8 * TILES + 2) + column) * call.pitch;
}

// A block for each tile of each group. It scales each `column` of the group by itself, and notes its largest magnitude.
extern "C" __global__ __launch_bounds__(4 * PACKERS) void {{ name }}_columns(const Call call) {
    constexpr int WARPS = 4 * PACKERS / 32;
    __shared__ Real warps[WARPS][8];
    const u32 group = blockIdx.x / TILES, tile = blockIdx.x % TILES, own = tile * 8 + threadIdx.x % 32 / 4;
    const u32 first = group * u32(call.group_len) + threadIdx.x / 32 * 16, end = (group + 1) * u32(call.group_len);
    const auto number = [&](u32 base, int k) {
        const u32 place = Unit::source_place(base, k);
        const double value = column(call.inputs, source_at(call, place), min(own, COLUMNS - 1u));
        return place < call.sources && own < COLUMNS ? value : 0;
    };
    double largest = 0;
#pragma unroll 2
    for (u32 base = first; base < end; base += 16 * WARPS) {
#pragma unroll
        for (int k = 0; k < 4; ++k) largest = fmax(largest, fabs(number(base, k)));
    }
    // A column that is not zero must not seem so.
    Real size = max_of_four(largest == 0 ? Real(0) : fmax(Real(largest), TINY));
    if (threadIdx.x % 4 == 0) warps[threadIdx.x / 32][own % 8] = size;
    __syncthreads();
    for (int warp = 0; warp < WARPS; ++warp) size = fmax(size, warps[warp][own % 8]);
    if (threadIdx.x < 32 && threadIdx.x % 4 == 0) call.column_sizes[group * (8 * TILES) + own] = size;
    const Scale scale(size);
#pragma unroll 2
    for (u32 base = first; base < end; base += 16 * WARPS) {
        Real numbers[4];
#pragma unroll
        for (int k = 0; k < 4; ++k) numbers[k] = Real(number(base, k) * scale.up);
        char* const chunks = call.stream + u64(base / (32 * STEPS)) * TRIP_BYTES + STEPS * STEP_BYTES;
        char* const to = chunks + (tile / CHUNK * STEPS + base / 32 % STEPS) * CHUNK_BYTES + tile % CHUNK * TILE_BYTES;
        const Quad quad = quad_of(numbers);
#pragma unroll
        for (int k = 0; k < WORDS; ++k) Quad::word(to + base / 16 % 2 * QUADS_BYTES, k) = quad.words[k];
    }
}

// A step's scalars as fragments, with each target's scaled by itself.
struct Fragments {
    Rows rows[ROWS / 2][2];
    Real largest[ROWS];
};

// `scalar` is the epilogue. Where that is in doubt, `plain_scalar` is the plain function.
__device__ __forceinline__ Fragments fragments_of(Unit& unit, u32 number) {
    Step step;
    unit.take(step, number);
    u32 doubts = 0;
    const bool is_clear = unit.is_clear(step);
    if (!is_clear) doubts = unit.for_pairs(step, 0, [](int, int, const Pair& pair, bool is_accurate) { return !Unit::is_sure(pair, is_accurate); });
    Tile scalars;
    unit.for_pairs(step, 0, [&](int row, int column, const Pair& pair, bool) { return scalars[row][column] = scalar(pair), false; });
    const auto replace = [&](u32 mask, Real value) {
#pragma unroll
        for (int bit = 0; bit < 32; ++bit) scalars[bit / 8][bit % 8] = mask >> bit & 1 ? value : scalars[bit / 8][bit % 8];
    };
    if (!is_clear) {
        replace(step.left_out, 0);
        if (__any_sync(~0u, __popc(doubts) > unit.patience)) unit.patience = -1;
#pragma unroll 1
        for (; __any_sync(~0u, doubts != 0) && --unit.patience >= 0; doubts &= doubts - 1) {
            if (doubts == 0) continue;
            const int bit = __ffs(doubts) - 1;
            const u64 source = source_at(unit.call, Unit::source_place(unit.begin + 32 * number, bit % 8));
            replace(1u << bit, plain_scalar(unit.call.inputs, target_at(unit.call, unit.own + bit / 8 * 8), source));
        }
    }
    Fragments fragments;
#pragma unroll
    for (int r = 0; r < ROWS; ++r) {
        const Real* const row = scalars[r];
        Real largest = CAN_BE_NEGATIVE ? fabs(row[0]) : row[0];
#pragma unroll
        for (int column = 1; column < 8; ++column) largest = CAN_BE_NEGATIVE ? fmax(largest, fabs(row[column])) : max_of_sizes(largest, row[column]);
        fragments.largest[r] = RANGE_LOSS == 0 && PARTS_OF_RESULT == 1 ? 0 : max_of_four(largest);
        const Scale scale(fragments.largest[r]);
#pragma unroll
        for (int s = 0; s < 2; ++s) {
            const Quad quad = quad_of({row[4 * s] * scale.up, row[4 * s + 1] * scale.up, row[4 * s + 2] * scale.up, row[4 * s + 3] * scale.up});
#pragma unroll
            for (int k = 0; k < WORDS; ++k) fragments.rows[r / 2][s].words[2 * k + r % 2] = quad.words[k];
        }
    }
    return fragments;
}

// Where the warpgroups that share a group leave a step's fragments for each other.
__device__ __forceinline__ char* shared_fragments(u32 step) {
    return Stream::shared() + {{ shape.exchange_at }} + (step * 128 + threadIdx.x % 128 / 32 * 32) * sizeof(Fragments);
}

using Words = Fragment<u32, sizeof(Fragments) / 4, 4>;

template <class To, class From>
__device__ __forceinline__ To same_bytes(const From& from) {
    To to;
    memcpy(&to, &from, sizeof(to));
    return to;
}

using Sums = Real[CHUNK][ROWS][2];

// Multiplies a step's scalars with the next chunk of the stream, from its tile FIRST on.
template <int FIRST = 0>
__device__ __forceinline__ void add_chunk(Stream& stream, Sums& sums, const Fragments& fragments) {
    constexpr int MOST = sizeof(Real) == 4 ? 4 : 2, COUNT = CHUNK - FIRST < MOST ? CHUNK - FIRST : MOST;
    constexpr u32 PLACE = IS_WHOLE ? STEP_BYTES + FIRST * TILE_BYTES : FIRST * TILE_BYTES % STAGE_BYTES;
    const char* const columns = (PLACE == 0 ? stream.next() : stream.current()) + PLACE;
    Real own[2][COUNT][4];
    multiply<2, TILE_BYTES, QUADS_BYTES>(own, fragments.rows[0], fragments.rows[1], columns);
#pragma unroll
    for (int k = 0; k < 8 * COUNT; ++k) {
        const int tile = k / 8, row = k / 2 % ROWS;
        Real& sum = sums[FIRST + tile][row][k % 2];
        sum = fma(own[row / 2][tile][k % 4], Scale(fragments.largest[row]).down, sum);
    }
    if constexpr (FIRST + COUNT < CHUNK) add_chunk<FIRST + COUNT>(stream, sums, fragments);
}

// Calls `visit` on each of a lane's sums of one chunk, and on its place in memory.
template <class Visit>
__device__ __forceinline__ void for_sums(const Unit& unit, Sums& sums, int chunk, Visit visit) {
    Real* const first = partials_of(unit.call, unit.group, chunk * CHUNK * 8 + threadIdx.x % 4 * 2) + unit.own;
#pragma unroll
    for (int k = 0; k < CHUNK * 2; ++k) {
#pragma unroll
        for (int r = 0; r < ROWS; ++r) visit(sums[k / 2][r][k % 2], first[(k / 2 * 8 + k % 2) * unit.call.pitch + 8 * r]);
    }
}

extern "C" __global__ __launch_bounds__(THREADS, {{ shape.resident }}) void {{ name }}_pairs(const Call call) {
    Unit unit(call);
    const bool has_sources = unit.begin < call.sources;
    Sums sums = {};
    Real sizes[ROWS] = {}, largest[ROWS] = {};
#pragma unroll 1
    for (u32 first = 0; first < unit.steps; first += STEPS) {
        if constexpr (SHARERS > 1) {
            const Fragments own = fragments_of(unit, first + threadIdx.x / 128);
            __syncthreads();
            same_bytes<Words>(own).write(shared_fragments(threadIdx.x / 128));
            __syncthreads();
        }
        Fragments kept[KEEPS_SCALARS ? STEPS : 1];
#pragma unroll 1
        for (int step = 0; step < STEPS; ++step) {
            Fragments& fragments = kept[KEEPS_SCALARS ? step : 0];
            if constexpr (SHARERS > 1) fragments = same_bytes<Fragments>(Words::read(shared_fragments(step)));
            else fragments = fragments_of(unit, first + step);
#pragma unroll
            for (int r = 0; r < ROWS; ++r) sizes[r] += fragments.largest[r], largest[r] = fmax(largest[r], fragments.largest[r]);
            if (!KEEPS_SCALARS) add_chunk(unit.stream, sums, fragments);
        }
#pragma unroll 1
        for (int chunk = 0; KEEPS_SCALARS && chunk < CHUNKS; ++chunk) {
            Sums own = {};
            if (first > 0 && has_sources) for_sums(unit, own, chunk, [](Real& sum, Real& place) { sum = place; });
#pragma unroll 1
            for (int step = 0; step < STEPS; ++step) add_chunk(unit.stream, own, kept[KEEPS_SCALARS ? step : 0]);
            if (has_sources) for_sums(unit, own, chunk, [](Real& sum, Real& place) { place = sum; });
        }
    }
    unit.end();
    if (!has_sources) return;
    if (!KEEPS_SCALARS) for_sums(unit, sums, unit.stream.chunk, [](Real& sum, Real& place) { place = sum; });
    if (threadIdx.x % 4 != 0 || unit.stream.chunk != 0) return;
#pragma unroll
    for (int r = 0; r < ROWS; ++r) {
        partials_of(call, unit.group, 8 * TILES)[unit.own + 8 * r] = sizes[r];
        if (PARTS_OF_RESULT > 1) partials_of(call, unit.group, 8 * TILES + 1)[unit.own + 8 * r] = largest[r];
    }
}
