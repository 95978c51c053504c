// An optimisation barrier: the same value, as a new one to the compiler. What follows from it then stays
// inside its loop, instead of holding registers through all the steps.
template <class T>
__device__ __forceinline__ T opaque(T value) {
#ifdef __CUDACC__
    asm volatile("" : "+r"(value));
#endif
    return value;
}
