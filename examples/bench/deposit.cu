// A cloud-in-cell deposit as people write it: a float atomic for each corner. Its bits differ from run to run.
template <int SIDE>
__global__ void deposit(const float* xs, const float* ys, const float* zs, float* grid, int len) {
    const int item = blockIdx.x * blockDim.x + threadIdx.x;
    if (item >= len) return;
    const float at[3] = {xs[item], ys[item], zs[item]};
    for (int corner = 0; corner < 8; ++corner) {
        int cell = 0;
        float weight = 1.0f;
        for (int axis = 0; axis < 3; ++axis) {
            const int is_upper = corner >> axis & 1;
            const float part = at[axis] - truncf(at[axis]);
            cell = cell * SIDE + (int(at[axis]) + is_upper) % SIDE;
            weight *= is_upper ? part : 1.0f - part;
        }
        atomicAdd(&grid[cell], weight);
    }
}
