using Total = {{ total }};

__device__ __forceinline__ Total total_of(Sum term) { return term; }

__device__ __forceinline__ Total plus(Total a, Total b) { return a + b; }

__device__ __forceinline__ Sum rounded(Total total) { return Sum(total); }
