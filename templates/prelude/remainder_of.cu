// Defined for all operands. The divisions that Rust refuses are reported separately.
template <class T>
__device__ __forceinline__ T remainder_of(T a, T b) {
    return b == 0 || (T(-1) < T(1) && b == T(-1)) ? T(0) : T(a % b);
}
