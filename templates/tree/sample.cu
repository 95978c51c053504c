// Sampling: which targets are checked against the direct sum.

struct Pick {
    u64 index;
    double chance;
};

struct Survey {
    {{ members.survey }}
};

__device__ __forceinline__ double tail_squared(const Survey& survey, u64 index) {
    const double tail = survey.tails[index];
    return is_finite(tail) ? tail * tail : 0;
}

extern "C" __global__ __launch_bounds__(32) void tree_total(const Survey survey) {
    double totals[3] = {};
    for (u64 index = blockIdx.x * survey.share + threadIdx.x; index < min((blockIdx.x + 1) * survey.share, survey.len); index += 32) {
        const double energy = survey.energies[index];
        totals[0] += is_finite(energy) ? energy : 0;
        totals[1] += tail_squared(survey, index);
        totals[2] += !is_finite(energy);
    }
    for (int k = 0; k < 3; ++k) {
        const double total = warp_sum(totals[k]);
        if (threadIdx.x == 0) survey.totals[3 * blockIdx.x + k] = total;
    }
}

extern "C" __global__ void tree_pick(const Survey survey) {
    const u32 index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index >= survey.len) return;
    const double energy = survey.energies[index];
    const double chance = survey.uniform + (is_finite(energy) ? survey.energy * energy : survey.not_finite) + survey.tail * tail_squared(survey, index);
    u64 bits = (index + 1ull) * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    if (double((bits ^ bits >> 31) >> 11) / double(1ull << 53) >= chance) return;
    if (const u64 place = atomicAdd(survey.count, 1ull); place < survey.room) survey.picks[place] = {index, chance};
}
