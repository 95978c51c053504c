// The tensor cores multiply `f64` as it is, so nothing is scaled or lost. halves.cu says what each name is for.
using Real = double;

constexpr Real ACCURACY = 0x1p-47;
constexpr Real EPSILON = 0x1p-53;
constexpr Real TINY = 1e-280, HUGE_NORM = 1e300;
constexpr Real RANGE_LOSS = 0;

constexpr int WORDS = 4;
using Quad = Fragment<Real, WORDS, 2>;
using Rows = Fragment<Real, 2 * WORDS, 2>;

constexpr Real GRAIN = 0;

struct Scale {
    Real up = 1, down = 1;

    __device__ __forceinline__ explicit Scale(Real) {}
};

__device__ __forceinline__ Quad quad_of(const Real (&numbers)[4]) {
    return Quad{numbers[0], numbers[1], numbers[2], numbers[3]};
}

__device__ __forceinline__ double number_of(const Quad& quad, int k) { return quad.words[k]; }

__device__ __forceinline__ Real lost_of(Real) { return 0; }

template <int LEN, class Add>
__device__ __forceinline__ void for_products(Add add) {
#pragma unroll
    for (int k = 0; k < 4 * LEN; ++k) add(k / 4, k % 4 * 2, k % 4);
}

__device__ __forceinline__ void multiply_add(Real (&sums)[4], const Real* left, const Real* right) { mma_doubles(sums, left[0], left[1], right[0]); }

__device__ __forceinline__ Real min_of_sizes(Real a, Real b) { return fmin(a, b); }
__device__ __forceinline__ Real max_of_sizes(Real a, Real b) { return a < b || b != b ? b : a; }
