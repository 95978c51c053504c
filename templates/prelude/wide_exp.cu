// 1 / ln 2, two parts of -ln 2, and (exp(r) - 1 - r) / r^2 as a polynomial, highest power first. A
// literal double costs two instructions wherever it is used, and one in constant memory at most one.
__constant__ double EXPONENTIAL[13] = {
    0x1.71547652b82fep0, -0x1.62e42fefa39efp-1, -0x1.abc9e3b39803fp-56,
    2.5006456783202995e-8, 2.763044736463722e-7, 2.755756592408577e-6, 2.4801492471888612e-5, 1.9841269529779866e-4,
    1.3888888944325903e-3, 8.333333333483585e-3, 4.1666666666527005e-2, 0.1666666666666643, 0.5000000000000011,
};

__device__ __forceinline__ double wide_exp(double x) {
    const double rounded = fma(x, EXPONENTIAL[0], 0x1.8p52), octaves = rounded - 0x1.8p52;
    const double r = fma(octaves, EXPONENTIAL[2], fma(octaves, EXPONENTIAL[1], x));
    double sum = EXPONENTIAL[3];
#pragma unroll
    for (int k = 4; k < 13; ++k) sum = fma(sum, r, EXPONENTIAL[k]);
    sum = fma(fma(sum, r, 1.0), r, 1.0);
    const auto scaled = [](double a, u32 power) { return __hiloint2double(int(__double2hiint(a) + (power << 20)), __double2loint(a)); };
    const int power = __double2loint(rounded), size = __double2hiint(x) & 0x7fffffff;
    if (__builtin_expect(size < 0x40862000, true)) return scaled(sum, power);
    // From 708 on the result may not be normal, and from 768 on it is zero, infinite or NaN.
    if (size < 0x40880000) return scaled(sum, power / 2) * scaled(1.0, power - power / 2);
    return x < 0.0 ? 0.0 : x * 0x1p1023;
}
