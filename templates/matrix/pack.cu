// Each side is first packed into fragments, by slices of 16 numbers. Four lanes share an item.
//
// The sources become one stream, in the order in which a warp takes them. A *step* is 32 sources: their slices, and then
// their records. A *trip* is STEPS steps, and then each chunk of the columns of each of those.
constexpr int SLICES = {{ shape.slices }};  // of all first products
constexpr int RUN = {{ shape.run }};  // each product is padded to a multiple of so many
constexpr int STEPS = {{ shape.steps }};
constexpr int PACKERS = 128;  // the threads of a block that does not multiply

constexpr u32 QUADS_BYTES = 32 * sizeof(Quad);  // a slice of 8 sources
constexpr u32 SLICE_BYTES = 4 * QUADS_BYTES;
constexpr u32 STEP_BYTES = {{ shape.step_bytes }};
constexpr u32 TRIP_BYTES = {{ shape.trip_bytes }};

// A pair is near if its squared distance is under this share of the target's squared norm. Then too much cancels.
constexpr Real NEAR = 0.25;

// The size of an item's numbers in one first product.
struct Measure {
    // What undoes their scaling. The four targets of a lane have the same.
    Real scale;
    // Squared for a distance. It is NaN where they are out of range, which puts every pair in doubt.
    Real norm;
    // A pair is in doubt unless its distance is over the target's limit, or its scaled dot product over the sum of both.
    Real limit;
};

template <class Values>
struct __align__(16) Record {
    Values values;
    Measure measure{{ products[].number }};
};
static_assert(sizeof(Record<Target>) == {{ record_bytes[0] }} && sizeof(Record<Source>) == {{ record_bytes[1] }}, "the host allocates them");

// A batch of targets with a batch of sources. A target is *spoilt* if the plain skeleton must take it after all.
struct Call {
    {{ call }}
};

// A NaN, without the sign that would make it the least of sizes.
__device__ __forceinline__ Real unknown() { return __uint_as_float(0x7fffffff); }

// A place past the end repeats the last item, so that it does only work that Rust would do too.
__device__ __forceinline__ u64 target_at(const Call& call, u64 place) {
    place = call.first_target + min(place, call.targets - 1);
    return call.chosen == nullptr ? place : call.chosen[place];
}

__device__ __forceinline__ u64 source_at(const Call& call, u64 place) {
    return call.first_source + min(place, call.sources - 1);
}

template <class T>
__device__ __forceinline__ T sum_of_four(T value) {
    value += __shfl_xor_sync(~0u, value, 1);
    return value + __shfl_xor_sync(~0u, value, 2);
}

template <class T>
__device__ __forceinline__ T max_of_four(T value) {
    value = fmax(value, __shfl_xor_sync(~0u, value, 1));
    return fmax(value, __shfl_xor_sync(~0u, value, 2));
}

// A warp for each centre, which is the mean of a sample of the sources' finite numbers. It is uneven, since data may have a period.
extern "C" __global__ __launch_bounds__(32) void {{ name }}_centres(const Call call) {
    constexpr u64 SAMPLE = 512;
    double sum = 0, count = 0;
#pragma unroll 8
    for (u64 k = threadIdx.x; k < SAMPLE; k += 32) {
        const double number = centre(call.inputs, (k * 64 + k * k * 2654435761 / 1024 % 64) * call.all_sources / (64 * SAMPLE), blockIdx.x);
        if (number - number == 0) sum += number, count += 1;
    }
    for (int flip = 16; flip > 0; flip /= 2) sum += __shfl_xor_sync(~0u, sum, flip), count += __shfl_xor_sync(~0u, count, flip);
    if (threadIdx.x == 0) call.centres[blockIdx.x] = sum / fmax(count, 1.0);
}

// Packs an item's numbers of one product, which `feature` gives, and measures them. A block has a step of sources, or
// the targets of one warp that multiplies.
template <bool IS_TARGET, int WIDTH, bool IS_DISTANCE, class Feature>
__device__ __forceinline__ Measure pack(char* to, Feature feature) {
    const int own = threadIdx.x % 4 * 4, row = threadIdx.x / 32;
    double square = 0, largest = 0;
#pragma unroll 2
    for (int first = own; first < WIDTH; first += 16) {
#pragma unroll
        for (int k = first; k < first + 4; ++k) {
            const double number = feature(min(k, WIDTH - 1));
            if (k < WIDTH) square += number * number;
            largest = fmax(largest, fabs(number));
        }
    }
    square = sum_of_four(square), largest = max_of_four(largest);
    // A distance from the centre may be as small as it likes, since only its pairs' distances count.
    const bool is_in_range = square <= HUGE_NORM && (IS_DISTANCE || square >= TINY || largest == 0);
    const Real poison = is_in_range ? 0 : unknown();
    Real size = is_in_range ? Real(sqrt(square)) : 0;
    if (IS_TARGET) {
        __shared__ Real sizes[PACKERS];
        sizes[threadIdx.x] = size;
        __syncthreads();
        for (int other = threadIdx.x % 32; other < PACKERS; other += 32) size = fmax(size, sizes[other]);
    }
    const Scale scale(size);
    Real lost = 0;
    double kept = 0;
#pragma unroll 2
    for (int first = own; first / (16 * RUN) <= (WIDTH - 1) / (16 * RUN); first += 16, to += IS_TARGET ? 4 * SLICE_BYTES : SLICE_BYTES) {
        Real numbers[4];
#pragma unroll
        for (int k = 0; k < 4; ++k) {
            const Real number = Real(feature(min(first + k, WIDTH - 1)) * scale.up);
            numbers[k] = first + k < WIDTH ? number : 0;
            lost += lost_of(numbers[k]);
        }
        const Quad quad = quad_of(numbers);
#pragma unroll
        for (int k = 0; k < 4; ++k) kept += number_of(quad, k) * number_of(quad, k);
#pragma unroll
        for (int k = 0; k < WORDS; ++k)
            (IS_TARGET ? Rows::word(to + row / 2 * 2 * QUADS_BYTES, 2 * k + row % 2) : Quad::word(to + row * QUADS_BYTES, k)) = quad.words[k];
    }
    // With the norm of the numbers as they are kept, a distance is that of points which have only been rounded.
    lost = sum_of_four(lost), kept = sum_of_four(kept) * scale.down * scale.down;
    // An item that is small for its scale is as accurate as a larger one.
    const double grain = GRAIN * double(scale.down), coarse = fmax(square, 4 * WIDTH * grain * grain);
    if (IS_DISTANCE) return {IS_TARGET ? -2 * scale.down : scale.down, Real(kept) + poison, NEAR * Real(coarse) + TINY};
    // The other side's scaled numbers are under 2^15, and a product may lose 2^-21 of itself.
    return {scale.down, Real(sqrt(coarse)) + poison, lost * Real(0x1p36) + poison};
}

// A block for each 2 KiB of the stream, whose gaps are read too.
extern "C" __global__ __launch_bounds__(PACKERS) void {{ name }}_clear(const Call call) {
    struct alignas(16) Piece { u64 words[2]; };
    reinterpret_cast<Piece*>(call.stream)[u64(blockIdx.x) * PACKERS + threadIdx.x] = {};
}

// `target_feature` and `source_feature` give an item's numbers in a product, and `target_fits` and `source_fits` say
// whether the epilogue is right for it.
extern "C" __global__ __launch_bounds__(PACKERS) void {{ name }}_targets(const Call call) {
    const u64 place = u64(blockIdx.x) * 32 + threadIdx.x / 4, index = target_at(call, place);
    char* const to = call.target_slices + (u64(blockIdx.x / 4) * SLICES * 4 + blockIdx.x % 4) * SLICE_BYTES;
    Record<Target> record;
    record.measure{{ products[].number }} = pack<true, {{ products[].width }}, {{ products[].is_distance }}>(to + {{ products[].first_slice }} * 4 * SLICE_BYTES, [&](u64 k) { return target_feature{{ products[].number }}(call.inputs, index, k); });
    if (threadIdx.x % 4 != 0) return;
    record.values = load_target(call.inputs, index);
    // Wide loads read the padding along with the members, so it is written too.
    for (u32 word = 0; word < sizeof(record) / 4; ++word) reinterpret_cast<volatile u32*>(call.target_records + place)[word] = 0;
    __threadfence_block();
    call.target_records[place] = record;
    if (call.is_first) call.are_spoilt[place] = 0;
    if (!target_fits(call.inputs, index)) call.are_spoilt[place] = 1;
}

extern "C" __global__ __launch_bounds__(PACKERS) void {{ name }}_sources(const Call call) {
    const u64 index = source_at(call, u64(blockIdx.x) * 32 + threadIdx.x / 4);
    char* const to = call.stream + u64(blockIdx.x / STEPS) * TRIP_BYTES + blockIdx.x % STEPS * STEP_BYTES;
    Record<Source> record;
    record.measure{{ products[].number }} = pack<false, {{ products[].width }}, {{ products[].is_distance }}>(to + {{ products[].first_slice }} * SLICE_BYTES, [&](u64 k) { return source_feature{{ products[].number }}(call.inputs, index, k); });
    if (threadIdx.x % 4 != 0) return;
    record.values = load_source(call.inputs, index);
    reinterpret_cast<Record<Source>*>(to + SLICES * SLICE_BYTES)[threadIdx.x / 4] = record;
    if (!source_fits(call.inputs, index)) atomicOr(call.counts, 1ull << 63);
}

// A thread for each target, which joins the list if it is spoilt.
extern "C" __global__ __launch_bounds__(PACKERS) void {{ name }}_report(const Call call) {
    const u64 place = u64(blockIdx.x) * PACKERS + threadIdx.x;
    if (place >= call.targets || call.are_spoilt[place] == 0) return;
    const u64 number = atomicAdd(call.counts, 1ull);
    if (number < call.most_spoilt) call.spoilt[number] = u32(target_at(call, place));
}
