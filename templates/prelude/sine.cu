// The sine of `x` and so many quarter turns, 0 or 1. Three parts of pi / 2 reduce all but huge angles.
__device__ __forceinline__ float sine(float x, u32 quarters) {
    const float rounded = fmaf(x, 0.63661977f, 0x1.8p23f), turns = rounded - 0x1.8p23f;
    const float r = fmaf(turns, -0x1.846988p-48f, fmaf(turns, -0x1.4442dp-24f, fmaf(turns, -0x1.921fb4p0f, x)));
    const float s = r * r;
    const float odd = fmaf(fmaf(fmaf(-1.9508562e-4f, s, 8.33211e-3f), s, -0.16666654f), fmaf(r, s, 0.0f), r);
    const float even = fmaf(fmaf(fmaf(fmaf(2.4430088e-5f, s, -1.3887298e-3f), s, 4.1666646e-2f), s, -0.5f), s, 1.0f);
    const u32 quadrant = __float_as_uint(rounded) + quarters;
    float value = __uint_as_float(__float_as_uint(quadrant & 1 ? even : odd) ^ (quadrant << 30 & 1u << 31));
    if (fabsf(x) > 65536.0f) value = quarters == 0 ? sinf(x) : cosf(x);
    return value;
}
