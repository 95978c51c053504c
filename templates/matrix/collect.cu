// A sum of scalars must be this large, or what the epilogue flushes to zero might count.
constexpr double FLOOR = {{ floor }};

// The most by which the parts of a result may be larger than the sum of its terms' magnitudes: those of all groups, whose
// errors mostly average out, and those of any one.
constexpr double MOST_CANCELLING = 32, MOST_IN_A_GROUP = 8;

// What is kept of a result from one batch of sources to the next.
struct Total {
    double sum, slack, largest;
};

// The first result is the sum of the weights if the others are their means, and is kept if its logarithm is wanted.
constexpr bool ARE_MEANS = {{ are_means }};
constexpr bool HAS_LOGARITHM = {{ has_logarithm }};

// A thread for each result of each target. The magnitudes of the groups' sums add up to no more than those of the
// terms, so the result is accurate if they outweigh all that it can have lost. What they have to spare is its slack.
extern "C" __global__ __launch_bounds__(PACKERS) void {{ name }}_collect(const Call call) {
    const u64 result = blockIdx.x / call.blocks, place = blockIdx.x % call.blocks * PACKERS + threadIdx.x;
    if (place >= call.targets) return;
    double factors[PARTS_OF_RESULT];
    u64 columns[PARTS_OF_RESULT];
    parts_of(call.inputs, target_at(call, place), result, factors, columns);
    Total& kept = static_cast<Total*>(call.totals)[result * call.pitch + place];
    Total total = call.is_first ? Total{} : kept;
#pragma unroll 8
    for (u64 group = 0; group < call.groups; ++group) {
        const double scalars = partials_of(call, group, 8 * TILES)[place];
        double sum = 0, sizes = 0, bounds = 0, largest = 0;
#pragma unroll
        for (int k = 0; k < PARTS_OF_RESULT; ++k) {
            const Real size = call.column_sizes[group * (8 * TILES) + columns[k]];
            const double part = factors[k] * Scale(size).down * partials_of(call, group, columns[k])[place], bound = fabs(factors[k]) * size;
            sum += part, sizes += fabs(part), bounds += bound, largest = fmax(largest, bound);
        }
        total.slack -= bounds * (RANGE_LOSS * scalars + FLOOR);
        if constexpr (PARTS_OF_RESULT > 1) {
            // Terms of both signs leave a part small, but not its roundings, which add up as the scalars' squares do. Only so
            // much of the largest part can cancel as the others hold.
            const double norm = sqrt(scalars) * sqrt(double(partials_of(call, group, 8 * TILES + 1)[place]));
            sizes = fmax(sizes, 2 * (bounds - largest) * norm);
        }
        total = {total.sum + sum, total.slack + fabs(sum) - sizes / MOST_CANCELLING, fmax(total.largest, sizes)};
    }
    kept = total;
}

// The same threads. `shift_of` gives what was taken off the target's logits.
extern "C" __global__ __launch_bounds__(PACKERS) void {{ name }}_finish(const Call call) {
    const u64 result = blockIdx.x / call.blocks, place = blockIdx.x % call.blocks * PACKERS + threadIdx.x;
    if (place >= call.targets) return;
    const Total* const totals = static_cast<Total*>(call.totals) + place;
    const Total kept = totals[result * call.pitch];
    const u64 index = target_at(call, place);
    double total = kept.sum;
    if constexpr (ARE_MEANS) total = result == 0 ? shift_of(call.inputs, index) + log(total) : total / totals[0].sum;
    const Real value = Real(total);
    if (!(kept.slack >= kept.largest * (1 / MOST_IN_A_GROUP - 1 / MOST_CANCELLING) && value - value == 0)) atomicOr(call.are_spoilt + place, 1u);
    constexpr u64 UNWANTED = ARE_MEANS && !HAS_LOGARITHM;
    if (result + 1 > UNWANTED) store(call.inputs.output, (result - UNWANTED) * sizeof(Real), index, value);
}
