{# The second kernel of a skeleton that splits the sources. The skeleton defines Call and put. -#}
// Merges each target's partial results, in an order that only their number decides.
extern "C" __global__ __launch_bounds__(THREADS) void {{ name }}_merge(const Call call) {
    const int lanes = int(call.merge_lanes), lane = threadIdx.x % lanes;
    const u64 index = u64(blockIdx.x) * (THREADS / lanes) + threadIdx.x / lanes;
    const State* partials = static_cast<const State*>(call.partials) + min(index, call.targets - 1);
    State state = identity();
    for (u64 group = lane; group < call.groups; group += lanes) state = merge(state, partials[group * call.targets]);
    state = merge_lanes(state, lanes);
    if (lane == 0 && index < call.targets) put(call, call.first_target + index, state);
}
