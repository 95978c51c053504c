// The rows of one level that other threads read.
struct Rims {
    {{ rims[] }}
};

// Planes take turns with two sets, so one barrier serves them all.
__device__ __forceinline__ Rims& rims_of(int turn, int number) { return shared_at<Rims[DEPTH]>(0)[turn][number]; }

__device__ __forceinline__ void publish_rims(Level (&levels)[DEPTH], int turn) {
#pragma unroll
    for (int number = 0; number < DEPTH; ++number) {
        Level& level = levels[number];
        Rims& rims = rims_of(turn, number);
        {{ publish[] }}
    }
    __syncthreads();
}
