// A choice whose two sides are both computed, so that it needs no branch.
template <class T>
__device__ __forceinline__ T pick(bool condition, T a, T b) {
    return condition ? a : b;
}
