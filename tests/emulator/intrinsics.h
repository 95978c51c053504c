// CUDA's maths functions and the intrinsics that involve only one thread.
#pragma once

#include "interface.h"

using size_t = emulator::Size;

extern "C" void* memcpy(void* to, const void* from, size_t bytes) noexcept;

// The C library's functions in both widths, with the `float` overloads that CUDA adds.

#define EMULATED_UNARY(name)                  \
    extern "C" double name(double) noexcept;  \
    extern "C" float name##f(float) noexcept; \
    inline float name(float x) { return name##f(x); }

#define EMULATED_BINARY(name)                        \
    extern "C" double name(double, double) noexcept; \
    extern "C" float name##f(float, float) noexcept; \
    inline float name(float x, float y) { return name##f(x, y); }

EMULATED_UNARY(floor)
EMULATED_UNARY(ceil)
EMULATED_UNARY(trunc)
EMULATED_UNARY(round)
EMULATED_UNARY(rint)
EMULATED_UNARY(sqrt)
EMULATED_UNARY(cbrt)
EMULATED_UNARY(exp)
EMULATED_UNARY(exp2)
EMULATED_UNARY(expm1)
EMULATED_UNARY(log)
EMULATED_UNARY(log2)
EMULATED_UNARY(log10)
EMULATED_UNARY(log1p)
EMULATED_UNARY(sin)
EMULATED_UNARY(cos)
EMULATED_UNARY(tan)
EMULATED_UNARY(asin)
EMULATED_UNARY(acos)
EMULATED_UNARY(atan)
EMULATED_UNARY(sinh)
EMULATED_UNARY(cosh)
EMULATED_UNARY(tanh)
EMULATED_UNARY(asinh)
EMULATED_UNARY(acosh)
EMULATED_UNARY(atanh)
EMULATED_UNARY(erf)
EMULATED_UNARY(erfc)
EMULATED_UNARY(lgamma)
EMULATED_UNARY(fabs)
EMULATED_BINARY(copysign)
EMULATED_BINARY(hypot)
EMULATED_BINARY(pow)
EMULATED_BINARY(atan2)
EMULATED_BINARY(fmod)

extern "C" double fma(double, double, double) noexcept;
extern "C" float fmaf(float, float, float) noexcept;
inline float fma(float x, float y, float z) { return fmaf(x, y, z); }

inline double rsqrt(double x) { return static_cast<double>(1.0L / __builtin_sqrtl(x)); }
inline float rsqrtf(float x) { return static_cast<float>(1.0 / sqrt(double{x})); }
inline float rsqrt(float x) { return rsqrtf(x); }

namespace emulator {

// Unlike the C library's, a GPU's minimum passes over signalling NaNs too, and puts -0 below 0.
template <class T>
T least(T x, T y) {
    return __builtin_isnan(y) || x < y || (x == y && __builtin_signbit(x)) ? x : y;
}

template <class To, class From>
To reinterpret(From from) {
    static_assert(sizeof(To) == sizeof(From));
    To to;
    __builtin_memcpy(&to, &from, sizeof to);
    return to;
}

// Rounds toward zero and saturates. What a GPU makes of NaN depends on the two types.
template <class To>
To saturate(double x, To lowest, To highest, To for_nan) {
    if (__builtin_isnan(x)) {
        return for_nan;
    }
    if (x <= static_cast<double>(lowest)) {
        return lowest;
    }
    return x >= static_cast<double>(highest) ? highest : static_cast<To>(x);
}

// The special-function unit takes subnormal arguments and results for zero.
inline float flush(float x) { return fabsf(x) < __FLT_MIN__ ? copysignf(0.0F, x) : x; }

constexpr int INT_LOWEST = -__INT_MAX__ - 1;
constexpr long long LONG_LOWEST = -__LONG_LONG_MAX__ - 1;

}  // namespace emulator

inline float fminf(float x, float y) { return emulator::least(x, y); }
inline float fmaxf(float x, float y) { return -emulator::least(-x, -y); }
inline float fmin(float x, float y) { return fminf(x, y); }
inline float fmax(float x, float y) { return fmaxf(x, y); }
inline double fmin(double x, double y) { return emulator::least(x, y); }
inline double fmax(double x, double y) { return -emulator::least(-x, -y); }

// Counterparts of the functions that generated source writes in PTX.

inline unsigned short low_half(unsigned x) { return static_cast<unsigned short>(x); }
inline float approx_div(float a, float b) { return a / b; }
inline float approx_rsqrt(float x) { return rsqrtf(x); }
inline float approx_sqrt(float x) { return sqrtf(x); }
inline float fast_recip(float x) { return emulator::flush(1.0F / emulator::flush(x)); }
inline float fast_rsqrt(float x) { return rsqrtf(emulator::flush(x)); }
inline float fast_sqrt(float x) { return sqrtf(emulator::flush(x)); }
inline float fast_exp2(float x) { return emulator::flush(exp2f(x)); }

// Scaled by 2^-112, an `f16` has the bits of a float, subnormals too.
inline float unpack_half(unsigned both, int which) {
    const unsigned half = both >> 16 * which;
    const unsigned size = (half & 0x7fff) << 13;
    const unsigned sign = (half & 0x8000) << 16;
    if (size >= 0x0f800000) {
        return emulator::reinterpret<float>(sign | size | 0x7f800000);
    }
    return emulator::reinterpret<float>(sign | size) * 0x1p112F;
}

inline unsigned pack_halves(float first, float second) {
    const auto rounded = [](float x) {
        const unsigned sign = emulator::reinterpret<unsigned>(x) >> 31 << 15;
        if (!(fabsf(x) < 65520.0F)) {
            return sign | (__builtin_isnan(x) ? 0x7e00 : 0x7c00);
        }
        if (fabsf(x) < 0x1p-14F) {
            return sign | static_cast<unsigned>(rintf(fabsf(x) * 0x1p24F));
        }
        const auto bits = emulator::reinterpret<unsigned>(fabsf(x) * 0x1p-112F);
        return sign | (bits + 0xfff + (bits >> 13 & 1)) >> 13;
    };
    return rounded(first) | rounded(second) << 16;
}

// Each reading takes a millisecond, so that small launches meet their deadlines too.
inline unsigned long long nanoseconds() {
    static unsigned long long time = 0;
    return time += 1000000;
}

// It reads and writes only the high word.
inline double rough_rsqrt(double x) {
    const auto high = [](double y) {
        const auto bits = emulator::reinterpret<unsigned long long>(y);
        return emulator::reinterpret<double>(bits >> 32 << 32);
    };
    return high(rsqrt(fabs(x) < __DBL_MIN__ ? copysign(0.0, x) : high(x)));
}

// Integers. As in CUDA, both arguments of `min` and `max` are first converted to a common type.

template <class X, class Y, class Common = decltype(X() % Y())>
Common min(X x, Y y) {
    return Common(x) < Common(y) ? Common(x) : Common(y);
}

template <class X, class Y, class Common = decltype(X() % Y())>
Common max(X x, Y y) {
    return Common(x) > Common(y) ? Common(x) : Common(y);
}

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
inline int __clzll(long long x) { return x == 0 ? 64 : __builtin_clzll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }

inline unsigned long long __brevll(unsigned long long x) {
    unsigned long long reversed = 0;
    for (int bit = 0; bit < 64; ++bit) {
        reversed = reversed << 1 | (x >> bit & 1);
    }
    return reversed;
}

inline unsigned __brev(unsigned x) { return static_cast<unsigned>(__brevll(x) >> 32); }

inline int __mulhi(int x, int y) { return static_cast<int>(static_cast<long long>(x) * y >> 32); }

inline unsigned __umulhi(unsigned x, unsigned y) {
    return static_cast<unsigned>(static_cast<unsigned long long>(x) * y >> 32);
}

inline long long __mul64hi(long long x, long long y) {
    return static_cast<long long>(static_cast<__int128>(x) * y >> 64);
}

inline unsigned long long __umul64hi(unsigned long long x, unsigned long long y) {
    return static_cast<unsigned long long>(static_cast<unsigned __int128>(x) * y >> 64);
}

// Conversions.

inline unsigned __float_as_uint(float x) { return emulator::reinterpret<unsigned>(x); }
inline float __uint_as_float(unsigned x) { return emulator::reinterpret<float>(x); }
inline int __float_as_int(float x) { return emulator::reinterpret<int>(x); }
inline float __int_as_float(int x) { return emulator::reinterpret<float>(x); }
inline long long __double_as_longlong(double x) { return emulator::reinterpret<long long>(x); }
inline double __longlong_as_double(long long x) { return emulator::reinterpret<double>(x); }
inline int __double2hiint(double x) { return static_cast<int>(__double_as_longlong(x) >> 32); }
inline int __double2loint(double x) { return static_cast<int>(__double_as_longlong(x)); }

inline double __hiloint2double(int high, int low) {
    const unsigned long long upper = static_cast<unsigned>(high);
    return emulator::reinterpret<double>(upper << 32 | static_cast<unsigned>(low));
}

inline int __float2int_rz(float x) {
    return emulator::saturate(x, emulator::INT_LOWEST, __INT_MAX__, 0);
}

inline int __double2int_rz(double x) {
    return emulator::saturate(x, emulator::INT_LOWEST, __INT_MAX__, emulator::INT_LOWEST);
}

inline long long __double2ll_rz(double x) {
    return emulator::saturate(x, emulator::LONG_LOWEST, __LONG_LONG_MAX__, emulator::LONG_LOWEST);
}

inline unsigned long long __double2ull_rz(double x) {
    return emulator::saturate(x, 0ULL, ~0ULL, 1ULL << 63);
}

inline unsigned __float2uint_rz(float x) { return emulator::saturate(x, 0U, ~0U, 0U); }
inline unsigned __double2uint_rz(double x) { return emulator::saturate(x, 0U, ~0U, 1U << 31); }
inline long long __float2ll_rz(float x) { return __double2ll_rz(x); }
inline unsigned long long __float2ull_rz(float x) { return __double2ull_rz(x); }

template <class T>
T __ldcg(const T* address) {
    return *address;
}

template <class T>
T __ldg(const T* address) {
    return *address;
}
