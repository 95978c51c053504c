{#- A reduction of a small array in one launch, with a thread for each item. It follows the stages. `kernel.cu`
    follows it, unless it is a part of `joined.cu`.

    threads       the threads of a block
-#}
constexpr int THREADS = {{ threads }}, WARPS = THREADS / 32;

struct Call {
    {{ call }}
};

// The blocks that have left their states. Launches take turns, so one word serves them all.
__device__ u32 arrivals = 0;

// The first thread gets the merge of all the block's states.
__device__ __forceinline__ State merge_block(State state) {
    __shared__ State of_warps[WARPS];
    state = merge_lanes(state, 32);
    if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = state;
    __syncthreads();
    return threadIdx.x < 32 ? merge_lanes(of_warps[threadIdx.x % WARPS], WARPS) : state;
}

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
    state = merge_block(state);

    if (gridDim.x > 1) {
        // Whichever block comes last merges them all, in an order that only their number decides.
        State* const partials = static_cast<State*>(call.partials);
        __shared__ bool is_last;
        if (threadIdx.x == 0) {
            partials[blockIdx.x] = state;
            is_last = arrive(&arrivals);
        }
        __syncthreads();
        if (!is_last) return false;
        state = threadIdx.x < gridDim.x ? partials[threadIdx.x] : identity();
        for (u32 block = threadIdx.x + THREADS; block < gridDim.x; block += THREADS) state = merge(state, partials[block]);
        state = merge_block(state);
    }
    if (threadIdx.x == 0) finish(call.inputs, 0, state);
    return threadIdx.x == 0;
}
