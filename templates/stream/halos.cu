// The rows of one level that other threads read.
struct Halos {
    {{ halos[] }}
};

// Planes take turns with two sets, so one barrier serves them all.
__device__ __forceinline__ Halos& halos_of(int turn, int number) { return shared_at<Halos[DEPTH]>(0)[turn][number]; }

__device__ __forceinline__ void publish_halos(Level (&levels)[DEPTH], int turn) {
#pragma unroll
    for (int number = 0; number < DEPTH; ++number) {
        Level& level = levels[number];
        Halos& halos = halos_of(turn, number);
        {{ publish[] }}
    }
    __syncthreads();
}
