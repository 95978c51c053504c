{#- A reduction of a small array in one launch, with a thread for each item. It follows the stages. `kernel.cu`
    follows it, unless it is a part of `joined.cu`.

    threads       the threads of a block
-#}
constexpr int THREADS = {{ threads }}, WARPS = THREADS / 32;

struct Call {
    {{ call }}
};

// The blocks that have left their states. The last puts it back to zero, and launches run one at a time.
__device__ u32 arrivals = 0;

// All threads must call. Gives true in the one that has written the result, after all blocks' earlier work.
__device__ __forceinline__ bool reduce(const Call& call) {
    const u64 index = u64(blockIdx.x) * THREADS + threadIdx.x;
    State state = identity();
    if (index < call.len) {
        const Uniform uniform = load_uniform(call.inputs);
        const Target target = load_target(call.inputs, uniform, 0);
        const u32 site = add_pair(call.inputs, uniform, target, load_source(call.inputs, uniform, index), state);
        if (CAN_TRAP && site != 0) atomicMin(call.trap, index << {{ site_bits }} | site);
        state = flush(state);
    }

    __shared__ State of_warps[WARPS];
    state = merge_lanes(state, 32);
    if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = state;
    __syncthreads();
    if (threadIdx.x >= 32) return false;
    state = merge_lanes(of_warps[threadIdx.x % WARPS], WARPS);

    if (gridDim.x > 1) {
        // Whichever block comes last merges them all, in an order that only their number decides.
        State* const partials = static_cast<State*>(call.partials);
        u32 earlier = 0;
        if (threadIdx.x == 0) {
            partials[blockIdx.x] = state;
            __threadfence();
            earlier = atomicAdd(&arrivals, 1);
        }
        if (__shfl_sync(~0u, earlier, 0) != gridDim.x - 1) return false;
        __threadfence();
        __syncwarp();
        if (threadIdx.x == 0) arrivals = 0;
        state = identity();
#pragma unroll 4
        for (u32 block = threadIdx.x; block < gridDim.x; block += 32) state = merge(state, partials[block]);
        state = merge_lanes(state, 32);
    }
    if (threadIdx.x == 0) finish(call.inputs, 0, state);
    return threadIdx.x == 0;
}
