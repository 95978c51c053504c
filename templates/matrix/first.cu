// A warp takes 32 targets through a group of sources. Of a step's pairs a lane has ROWS targets with 8 sources, as the
// tensor cores deal them out.
constexpr int ROWS = 4;
constexpr bool SKIPS_SELF = {{ skip_self }};  // whether the pairs of equal index are left out

// Whether the tests of a pair can be made for a row's 8 at once, on the hull of their entries.
constexpr bool TESTS_HULLS = {{ tests_hulls }};

// A number for each of a lane's pairs of one step. In a mask, a pair has the bit `8 * row + column`.
using Tile = Real[ROWS][8];

struct Step {
    // The entries of all first products, as they are scaled. They are NaN for the pairs that do not count.
    Tile dots{{ products[].number }};
    u32 left_out;
    const Record<Source>* records;

    __device__ __forceinline__ Record<Source> source(int column) const { return records[column / 2 * 8 + column % 2]; }
};

// Of a row's entries: the least and the greatest, the same in magnitude, and an interval that holds them all.
enum Extent { LEAST, GREATEST, SMALLEST, LARGEST, WHOLE };

struct Hull {
    Products of[5];
    bool is_accurate = true;
};

// How a pair's entry of a product comes from the scaled one.
template <int WIDTH, bool IS_DISTANCE>
struct Entry {
    static constexpr Real ERROR = ACCURACY + (3 * WIDTH + 16) * EPSILON;
    const Measure& target;
    // That of all the lane's targets.
    Real scale;

    __device__ __forceinline__ Real value(Real dot, const Measure& source) const {
        return IS_DISTANCE ? fma(dot, scale * source.scale, source.norm) + target.norm : dot * (scale * source.scale);
    }

    __device__ __forceinline__ Real margin(Real source_norm) const {
        return IS_DISTANCE ? fma(source_norm, ERROR, target.limit * (ERROR / NEAR)) : fma(ERROR * target.norm, source_norm, TINY);
    }

    // Says whether it is as accurate as the plain function's.
    __device__ __forceinline__ bool of_pair(Real dot, const Measure& source, Real& value, Real& margin) const {
        value = this->value(dot, source), margin = this->margin(source.norm);
        return IS_DISTANCE ? value > target.limit : fabs(dot) >= target.limit + source.limit;
    }

    // Fills in this product's members of a hull, with a margin that serves all the pairs.
    __device__ __forceinline__ void of_row(const Real (&dots)[8], const Step& step, Measure Record<Source>::*measure, Hull& hull, Real Products::*value, Real Products::*margin) const {
        Measure worst = step.source(0).*measure;
        Real least = this->value(dots[0], worst), greatest = least, smallest = fabs(dots[0]);
#pragma unroll
        for (int column = 1; column < 8; ++column) {
            const Measure source = step.source(column).*measure;
            const Real own = this->value(dots[column], source);
            least = IS_DISTANCE ? min_of_sizes(least, own) : fmin(least, own);
            greatest = IS_DISTANCE ? max_of_sizes(greatest, own) : fmax(greatest, own);
            smallest = fmin(smallest, fabs(dots[column]));
            worst = {min_of_sizes(worst.scale, source.scale), max_of_sizes(worst.norm, source.norm), max_of_sizes(worst.limit, source.limit)};
        }
        const Real own = this->margin(worst.norm);
        const Real values[] = {least, greatest, IS_DISTANCE ? least : this->value(smallest, worst), IS_DISTANCE ? greatest : fmax(-least, greatest)};
#pragma unroll
        for (int k = 0; k < WHOLE; ++k) hull.of[k].*value = values[k], hull.of[k].*margin = own;
        hull.of[WHOLE].*value = Real(0.5) * (least + greatest);
        hull.of[WHOLE].*margin = fma(Real(0.5), fabs(greatest - least), Real(1.25) * own);
        hull.is_accurate &= IS_DISTANCE ? least > target.limit && worst.norm == worst.norm : smallest > target.limit + worst.limit && values[SMALLEST] > 0;
    }
};

struct Unit {
    const Call& call;
    Stream stream;
    // The places of the lane's first target, and of the group's first source.
    u32 group, own, begin;
    // The steps that the block takes, which are whole trips.
    u32 steps;
    // No pair is left out in the steps before `whole_steps`, but for so many from `self_step` on.
    u32 whole_steps, self_step, self_steps;
    Uniform uniform;
    Record<Target> targets[ROWS];
    Rows held[ROWS / 2][IS_WHOLE && SLICES > 0 ? SLICES : 1];
    // How many more times the warp may stop for the plain function. Below zero, it has given up.
    int patience;

    __device__ __forceinline__ explicit Unit(const Call& call) : call(call), patience(int(call.patience)) {
        const u32 number = u32(call.first_unit) + blockIdx.x, unit = number / PASSES, block = unit % u32(call.blocks), len = u32(call.group_len);
        const u32 first_group = unit / u32(call.blocks) * (SPLIT / SHARERS), first = block * 128 + threadIdx.x % 128 / 32 * 32;
        const auto sources_of = [&](u32 group) { return min(len, max(u32(call.sources), group * len) - group * len); };
        group = first_group + (SPLIT > SHARERS ? threadIdx.x / 128 : 0);
        own = first + threadIdx.x % 32 / 4, begin = group * len;
        steps = (sources_of(first_group) + 32 * STEPS - 1) / (32 * STEPS) * STEPS;
        whole_steps = first + 32 <= call.targets ? sources_of(group) / 32 : 0;
        const auto step_of = [&](u32 place) { return i64(target_at(call, place) - call.first_source - begin) >> 5; };
        self_step = u32(min(max(step_of(first), i64(0)), i64(steps)));
        self_steps = u32(min(max(step_of(first + 31) + 1, i64(0)), i64(steps))) - self_step;
        stream.targets = call.target_slices + u64(block) * (SLICES * 4 * SLICE_BYTES);
        stream.chunk = SHARERS > 1 ? number % PASSES * SHARERS + threadIdx.x / 128 : 0;
        start();
        uniform = load_uniform(call.inputs);
        read_targets();
#pragma unroll
        for (int k = 0; k < IS_WHOLE * SLICES * 2; ++k) held[k % 2][k / 2] = rows(stream.targets, k % 2, k / 2);
    }

    __device__ __forceinline__ void start() { stream.start(call.stream + u64(begin / (32 * STEPS)) * TRIP_BYTES); }

    __device__ __forceinline__ void read_targets() {
#pragma unroll
        for (int r = 0; r < ROWS; ++r) targets[r] = call.target_records[own + 8 * r];
    }

    __device__ __forceinline__ static Rows rows(const char* slices, int half, int slice) {
        return Rows::read(slices + (slice * 4 + threadIdx.x % 128 / 32) * SLICE_BYTES + half * 2 * QUADS_BYTES);
    }

    __device__ __forceinline__ static u32 source_place(u32 base, int column) {
        return base + threadIdx.x % 4 * 2 + column / 2 * 8 + column % 2;
    }

    // The lane's pairs that do not count.
    __device__ __forceinline__ u32 left_out(u32 number) const {
        u32 columns = 0, mask = 0;
        const u32 base = begin + 32 * number;
#pragma unroll
        for (int column = 0; column < 8; ++column) columns |= u32(source_place(base, column) >= call.sources) << column;
#pragma unroll 1
        for (int row = 0; row < ROWS; ++row) {
            const u64 self = target_at(call, own + 8 * row) - call.first_source - source_place(base, 0);
            const bool has_self = SKIPS_SELF && (self & ~u64(25)) == 0;
            mask |= (own + 8 * row < call.targets ? columns | u32(has_self) << (self / 4 + self % 2) % 8 : 255) << 8 * row;
        }
        return mask;
    }

    template <int LEN>
    __device__ __forceinline__ static void add_run(Tile& dots, const Rows* upper, const Rows* lower, const char* sources) {
        Real sums[2][4][4];
        multiply<LEN, QUADS_BYTES, SLICE_BYTES>(sums, upper, lower, sources);
#pragma unroll
        for (int bit = 0; bit < 32; ++bit) dots[bit / 8][bit % 8] += sums[bit / 16][bit % 8 / 2][bit / 8 % 2 * 2 + bit % 2];
    }

    template <int LEN>
    __device__ __forceinline__ void add_stage(Tile& dots, int run) {
        const char *const sources = stream.next(), *const slices = Stream::targets_of(stream.slot, run);
        Rows left[2][LEN];
#pragma unroll
        for (int k = 0; k < 2 * LEN; ++k) left[k % 2][k / 2] = rows(slices, k % 2, k / 2);
        add_run<LEN>(dots, left[0], left[1], sources);
    }

    // The entries of one product, which has LEN slices from FIRST on.
    template <int FIRST, int LEN>
    __device__ __forceinline__ void product(Tile& dots) {
#pragma unroll
        for (int bit = 0; bit < 32; ++bit) dots[bit / 8][bit % 8] = -0.0;
        if constexpr (IS_WHOLE) {
            add_run<LEN>(dots, held[0] + FIRST, held[1] + FIRST, stream.current() + FIRST * SLICE_BYTES);
        } else {
            constexpr int ODD = (LEN - 1) % RUN + 1;
#pragma unroll 1
            for (int run = 0; run < (LEN - ODD) / RUN; ++run) add_stage<RUN>(dots, FIRST / RUN + run);
            add_stage<ODD>(dots, (FIRST + LEN - ODD) / RUN);
        }
    }

    // Takes the next step of the stream.
    __device__ __forceinline__ void take(Step& step, u32 number) {
        if (IS_WHOLE) stream.next_trip(number);
        product<{{ products[].first_slice }}, {{ products[].slices }}>(step.dots{{ products[].number }});
        // Long products need the registers.
        if (!IS_WHOLE) read_targets();
        const char* const records = IS_WHOLE ? stream.current() + SLICES * SLICE_BYTES : stream.next();
        step.records = reinterpret_cast<const Record<Source>*>(records) + source_place(0, 0);
        step.left_out = 0;
        if (number < whole_steps && !(SKIPS_SELF && number - self_step < self_steps)) return;
        step.left_out = left_out(number);
#pragma unroll
        for (int bit = 0; bit < 32; ++bit) {
            if (step.left_out >> bit & 1) step.dots{{ products[].number }}[bit / 8][bit % 8] = unknown();
        }
    }

    __device__ __forceinline__ auto entry{{ products[].number }}(int row) const { return Entry<{{ products[].width }}, {{ products[].is_distance }}>{targets[row].measure{{ products[].number }}, targets[0].measure{{ products[].number }}.scale}; }

    __device__ __forceinline__ Hull hull(const Step& step, int row) const {
        Hull hull;
        entry{{ products[].number }}(row).of_row(step.dots{{ products[].number }}[row], step, &Record<Source>::measure{{ products[].number }}, hull, &Products::value{{ products[].number }}, &Products::margin{{ products[].number }});
        return hull;
    }

    // Calls `visit` on the lane's pairs of a step, in so many rows from the `first`. It returns whether it leaves the pair in doubt.
    template <int COUNT = ROWS, class Visit>
    __device__ __forceinline__ u32 for_pairs(const Step& step, int first, Visit visit) const {
        u32 doubts = 0;
#pragma unroll
        for (int column = 0; column < 8; ++column) {
            const Record<Source> source = step.source(column);
#pragma unroll
            for (int row = first; row < first + COUNT; ++row) {
                Pair pair = {call.inputs, uniform, targets[row].values, source.values};
                bool is_accurate = true;
                is_accurate &= entry{{ products[].number }}(row).of_pair(step.dots{{ products[].number }}[row][column], source.measure{{ products[].number }}, pair.products.value{{ products[].number }}, pair.products.margin{{ products[].number }});
                if (visit(row, column, pair, is_accurate)) doubts |= 1u << 8 * row + column;
            }
        }
        return doubts & ~step.left_out;
    }

    // A pair for the tests that need nothing of the source.
    __device__ __forceinline__ Pair pair_of(int row, const Products& products) const {
        return {call.inputs, uniform, targets[row].values, {}, products};
    }

    // Whether none of the warp's pairs is left out or in doubt. `is_in_doubt` says whether the epilogue might decide otherwise
    // than the plain function, and `is_unfit` whether it might leave the range.
    __device__ __forceinline__ bool is_clear(const Step& step) const {
        bool is_clear = step.left_out == 0;
        if constexpr (TESTS_HULLS) {
#pragma unroll
            for (int row = 0; row < ROWS; ++row) {
                const Hull own = hull(step, row);
                is_clear &= own.is_accurate & !is_in_doubt(pair_of(row, own.of[WHOLE]));
                is_clear &= !is_unfit(pair_of(row, own.of[SMALLEST])) & !is_unfit(pair_of(row, own.of[LARGEST]));
            }
        } else {
            for_pairs(step, 0, [&](int, int, const Pair& pair, bool is_accurate) { return is_clear &= is_sure(pair, is_accurate); });
        }
        return __all_sync(~0u, is_clear);
    }

    __device__ __forceinline__ static bool is_sure(const Pair& pair, bool is_accurate) {
        return is_accurate & !is_in_doubt(pair) & !is_unfit(pair);
    }

    __device__ __forceinline__ void spoil(int row) const { atomicOr(call.are_spoilt + own + 8 * row, 1u); }

    __device__ __forceinline__ void end() const {
        Stream::stop();
        for (int row = 0; row < ROWS && patience < 0; ++row) spoil(row);
        if (call.chosen != nullptr && threadIdx.x % 32 == 0) atomicAdd(call.counts + 1, call.patience - u64(i64(patience)));
    }
};
