// Hand-written sums of one set over itself, which take each unordered pair once.
// A law gives the term of an item with a weight of 1, which the other direction has too, or its negative.

struct Gravity {
    static constexpr int PARTS = 3;
    static constexpr float MIRROR = -1;
    // The term is the result times `direction`.
    __device__ static float size(float4 p, float4 q, float softening2, float (&direction)[PARTS]) {
        direction[0] = q.x - p.x, direction[1] = q.y - p.y, direction[2] = q.z - p.z;
        float inverse = softening2;
        for (float gap : direction) inverse += gap * gap;
        asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(inverse));
        return inverse * inverse * inverse;
    }
};

struct Gauss {
    static constexpr int PARTS = 1;
    static constexpr float MIRROR = 1;
    __device__ static float size(float4 p, float4 q, float gamma, float (&direction)[PARTS]) {
        const float x = q.x - p.x, y = q.y - p.y, z = q.z - p.z;
        float power = -1.44269504f * gamma * (x * x + y * y + z * z);
        asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(power));
        direction[0] = 1;
        return power;
    }
};

// Block (x, y) takes the tiles x and x + y, around the end. A thread holds HELD items of the first. The second
// passes each warp 32 items at a time, whose sums go from lane to lane. Nothing is compensated or checked.
// parts[t][i] is what tile t gives item i, so memory is quadratic. n is a multiple of HELD * THREADS.
template <class Law, int HELD, int THREADS>
__global__ __launch_bounds__(THREADS) void once(const float4* items, float* parts, int n, float constant) {
    constexpr int PARTS = Law::PARTS, TILE = HELD * THREADS;
    __shared__ float4 visitors[THREADS / 32][63];
    __shared__ float theirs[PARTS][TILE];
    const int tiles = gridDim.x, first = blockIdx.x, second = (first + blockIdx.y) % tiles;
    if (2 * blockIdx.y == tiles && first > second) return;
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    float4 held[HELD];
    float ours[HELD][PARTS] = {};
    for (int k = 0; k < HELD; ++k) {
        held[k] = items[first * TILE + k * THREADS + threadIdx.x];
        for (int c = 0; c < PARTS; ++c) theirs[c][k * THREADS + threadIdx.x] = 0;
    }
#pragma unroll 1
    for (int turn = 0; turn < TILE / 32; ++turn) {
        if (turn % HELD == 0) __syncthreads();
        const int at = (warp * HELD + turn) * 32 % TILE + lane;
        const float4 loaded = items[second * TILE + at];
        __syncwarp();
        visitors[warp][lane] = loaded;
        if (lane < 31) visitors[warp][lane + 32] = loaded;
        __syncwarp();
        float passing[PARTS] = {};
#pragma unroll 8
        for (int step = 0; step < 32; ++step) {
            const float4 visitor = visitors[warp][lane + step];
#pragma unroll
            for (int k = 0; k < HELD; ++k) {
                float direction[PARTS];
                const float size = Law::size(held[k], visitor, constant, direction);
                for (int c = 0; c < PARTS; ++c) {
                    if (PARTS == 1) ours[k][c] += visitor.w * size, passing[c] += held[k].w * size;
                    else ours[k][c] += direction[c] * (visitor.w * size), passing[c] += direction[c] * (held[k].w * size);
                }
            }
            for (float& sum : passing) sum = __shfl_sync(~0u, sum, lane + 1);
        }
        for (int c = 0; c < PARTS; ++c) theirs[c][at] += Law::MIRROR * passing[c];
    }
    __syncthreads();
    for (int k = 0; k < HELD; ++k)
        for (int c = 0; c < PARTS; ++c) {
            const int at = k * THREADS + threadIdx.x;
            parts[(size_t(second) * PARTS + c) * n + first * TILE + at] = ours[k][c];
            if (first != second) parts[(size_t(first) * PARTS + c) * n + second * TILE + at] = theirs[c][at];
        }
}

extern "C" __global__ void add_tiles(const float* parts, float* out, int len, int tiles) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= len) return;
    float sum = 0;
    for (int tile = 0; tile < tiles; ++tile) sum += parts[size_t(tile) * len + i];
    out[i] = sum;
}
