// Declares `name` as the shared memory whose size the launch gives. It is aligned for any vector.
#ifdef __CUDACC__
#define DYNAMIC_SHARED(T, name) extern __shared__ __align__(16) T name[]
#endif
