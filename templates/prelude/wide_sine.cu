// A literal double costs two instructions wherever it is used, and one in constant memory at most one.
__constant__ double QUARTER_TURN[4] = {0x1.45f306dc9c883p-1, -0x1.921fb54442d18p0, -0x1.1a62633145c06p-54, -0x1.c1cd129024e08p-107};

// (sin(r) / r - 1) / r^2 and (cos(r) - 1) / r^2, as polynomials in r^2.
struct __align__(16) Series {
    double of[8];
};
__device__ const Series SERIES[2] = {
    {{-0.16666666666666632, 8.33333333332249e-3, -1.984126982985706e-4, 2.755731370645119e-6, -2.5050760110278e-8, 1.589689919840576e-10}},
    {{-0.5, 4.16666666666666e-2, -1.3888888888874478e-3, 2.4801587289675166e-5, -2.755731440211105e-7, 2.087572941710802e-9, -1.1359940314446504e-11}},
};

__device__ __noinline__ double far_wide_sine(double x, u32 quarters) { return quarters == 0 ? sin(x) : cos(x); }

// The sine of `x` and so many quarter turns, 0 or 1. Three parts of pi / 2 reduce angles under 2^30.
__device__ __forceinline__ double wide_sine(double x, u32 quarters) {
    if ((__double2hiint(x) & 0x7fffffff) >= 0x41d00000) return far_wide_sine(x, quarters);
    const double rounded = fma(x, QUARTER_TURN[0], 0x1.8p52), turns = rounded - 0x1.8p52;
    const double r = fma(turns, QUARTER_TURN[3], fma(turns, QUARTER_TURN[2], fma(turns, QUARTER_TURN[1], x)));
    const u32 quadrant = u32(__double2loint(rounded)) + quarters;
    const Series series = SERIES[quadrant & 1];
    const double s = r * r, first = quadrant & 1 ? 1.0 : r;
    double sum = series.of[6];
#pragma unroll
    for (int k = 5; k >= 0; --k) sum = fma(sum, s, series.of[k]);
    const double value = fma(sum, fma(first, s, 0.0), first);
    return __hiloint2double(int(__double2hiint(value) ^ (quadrant << 30 & 1u << 31)), __double2loint(value));
}
