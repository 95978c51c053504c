// Defined for all operands. The divisions that Rust refuses are reported separately.
template <class T>
__device__ __forceinline__ T divide(T a, T b) {
    if (T(-1) < T(1) && b == T(-1)) return T(0 - u64(a));
    return b == 0 ? T(0) : T(a / b);
}
