// Floats are added in fixed point. A first pass finds the greatest exponent in each slot, and the
// limbs hold the bits from there down. So a small cell keeps its digits beside a large one.
constexpr int DIGITS = sizeof(Scalar) == 4 ? 24 : 53;
constexpr u32 NOT_FINITE = sizeof(Scalar) == 4 ? 255 : 2047;

__device__ __forceinline__ u64 bits_of(Scalar value) {
    u64 bits = 0;
    memcpy(&bits, &value, sizeof value);
    return bits;
}

// With its bias. A subnormal has that of the least normal number.
__device__ __forceinline__ u32 exponent_of(Scalar value) {
    return max(u32(bits_of(value) >> (DIGITS - 1)) & NOT_FINITE, 1u);
}

// Most terms are not the greatest so far, and a read costs less than an atomic.
__device__ __forceinline__ void raise_exponent(const Call& call, u64 slot, u32 exponent) {
    if (__ldcg(&call.exponents[slot]) < exponent) atomicMax(&call.exponents[slot], exponent);
}

extern "C" __global__ __launch_bounds__(THREADS) void {{ name }}_exponents(const Call call) {
    __shared__ u32 tags[LINES];
    __shared__ u32 exponents[LINES];
    for (u32 line = threadIdx.x; line < LINES; line += THREADS) tags[line] = exponents[line] = 0;
    __syncthreads();
    each_term(call, [&](u64 key, Scalar value) {
        const u32 line = line_of(call, tags, key);
        if (line < LINES) {
            atomicMax(&exponents[line], exponent_of(value));
        } else {
            raise_exponent(call, slot_of(call, key), exponent_of(value));
        }
    });
    __syncthreads();
    for (u32 line = threadIdx.x; line < LINES; line += THREADS)
        if (tags[line] != 0) raise_exponent(call, slot_of_line(call, tags, line), exponents[line]);
}

// What a term adds to each limb of its slot, the highest first.
__device__ __forceinline__ void split(const Call& call, u64 slot, Scalar value, u64 (&limbs)[LIMBS]) {
    const u32 top = __ldg(&call.exponents[slot]), exponent = exponent_of(value), width = call.limb_bits;
    const u64 size = bits_of(fabs(value)), significand = size - (u64(exponent - 1) << (DIGITS - 1));
#pragma unroll
    for (int k = 0; k < LIMBS; ++k) {
        const int shift = (k + 1) * int(width) - DIGITS - int(top - exponent);
        const u64 moved = shift >= 0 ? significand << min(shift, 63) : significand >> min(-shift, 63);
        const u64 limb = moved & ((1ull << width) - 1);
        // Beside a term that is not finite, two limbs count the infinities of each sign, and a NaN as both.
        const bool counts = exponent == NOT_FINITE && !(k == 0 ? value < 0 : value > 0);
        limbs[k] = top == NOT_FINITE ? counts : value < 0 ? 0 - limb : limb;
    }
}

__device__ __forceinline__ bool is_hit(const Call& call, u64 slot) { return call.exponents[slot] != 0; }

__device__ __forceinline__ double power_of_two(int exponent) {
    return __longlong_as_double(i64(exponent + 1023) << 52);
}

// What a cell holds once it has gained the sum in its slot.
__device__ __forceinline__ Scalar added(const Call& call, u64 slot, Scalar old) {
    const u32 top = call.exponents[slot];
    const double infinity = power_of_two(1024);
    if (top == NOT_FINITE)
        return Scalar(old + (call.limbs[slot] != 0 ? infinity : 0.0) - (call.limbs[call.slots + slot] != 0 ? infinity : 0.0));
    double fraction = 0.0;
#pragma unroll
    for (int k = LIMBS - 1; k >= 0; --k)
        fraction = (fraction + double(i64(call.limbs[k * call.slots + slot]))) * power_of_two(-int(call.limb_bits));
    const double scale = power_of_two(int(top) - int(NOT_FINITE / 2)), sum = 2.0 * fraction * scale;
    if (fabs(sum) < infinity) return Scalar(old + sum);
    // The old value may bring an overflowing sum back into range.
    return fabs(old) < infinity ? Scalar(2.0 * (0.5 * old + fraction * scale)) : old;
}
