// The tensor cores multiply `f16`. A float is scaled into their range and split into a high part and a low one,
// and three products then give all of its digits. The high parts alone are enough to screen a ranking.
using Real = float;
constexpr int PARTS = {{ shape.parts }};

// The most by which a product can be off, beside the plain function's own roundings, as a share of its terms' magnitudes.
constexpr Real ACCURACY = PARTS == 1 ? 0x1.1p-10f : 0x1p-18f;
constexpr Real EPSILON = 0x1p-24f;

// The least and the greatest squared norm that count.
constexpr Real TINY = 1e-28f, HUGE_NORM = 1e36f;

// What a second product can lose to the range of `f16`, for each unit of a step's largest scalar, over what it may lose of a sum.
constexpr Real RANGE_LOSS = 0x1p-11f;

// A lane's four numbers of a slice of 16: the high parts, and then the low ones.
constexpr int WORDS = 2 * PARTS;
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#define MULTIPLIES_BY_WARPGROUPS
using Quad = Fragment<u32, WORDS, 1>;
#else
using Quad = Fragment<u32, WORDS, WORDS>;
#endif

// The quads of two targets, word by word.
using Rows = Fragment<u32, 2 * WORDS, 4>;

// A scaled number is off by at most a rounding of this one.
constexpr Real GRAIN = 0.5;

// The power of two that brings `size` just under 2^15, and its inverse.
struct Scale {
    Real up, down;

    __device__ __forceinline__ explicit Scale(Real size) {
        const u32 exponent = __float_as_uint(fmaxf(size, 0x1p-100f)) & 0x7f800000;
        up = __uint_as_float((254u + 14 << 23) - exponent);
        down = __uint_as_float(exponent - (14u << 23));
    }
};

__device__ __forceinline__ Quad quad_of(const Real (&numbers)[4]) {
    Quad quad;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
        const Real first = numbers[2 * half], second = numbers[2 * half + 1];
        const u32 high = quad.words[half] = pack_halves(first, second);
        if (PARTS > 1) quad.words[WORDS - 2 + half] = pack_halves(first - unpack_half(high, 0), second - unpack_half(high, 1));
    }
    return quad;
}

// What the tensor cores are given of a quad's number.
__device__ __forceinline__ double number_of(const Quad& quad, int k) {
    return double(unpack_half(quad.words[k / 2], k % 2)) + (PARTS > 1 ? unpack_half(quad.words[WORDS - 2 + k / 2], k % 2) : 0);
}

// How much of a scaled number is lost because it is too small for a low part.
__device__ __forceinline__ Real lost_of(Real number) {
    const Real size = fabsf(number);
    return size < 0x1p-3f ? fminf(size, 0x1p-25f) : 0;
}

// Calls `add` with each slice of a run, and the words of its two sides to multiply. The tensor cores round toward zero, so
// the small products come first and the run is short.
template <int LEN, class Add>
__device__ __forceinline__ void for_products(Add add) {
#pragma unroll
    for (int s = 0; s < LEN * (PARTS - 1); ++s) add(s, 4, 0), add(s, 0, 2);
#pragma unroll
    for (int s = 0; s < LEN; ++s) add(s, 0, 0);
}

__device__ __forceinline__ void multiply_add(Real (&sums)[4], const u32* left, const u32* right) { mma_halves(sums, left, right); }

// Of numbers that should not be negative. Any that is counts as less than the others, and a NaN as greater. As integers,
// three are compared at once.
__device__ __forceinline__ Real min_of_sizes(Real a, Real b) { return __uint_as_float(min(i32(__float_as_uint(a)), i32(__float_as_uint(b)))); }
__device__ __forceinline__ Real max_of_sizes(Real a, Real b) { return __uint_as_float(max(i32(__float_as_uint(a)), i32(__float_as_uint(b)))); }
