__device__ __forceinline__ State merge(const State& a, const State& b) {
    {{ merge | indent }}
}

// The first of each `lanes` threads gets the merge of all their states.
__device__ __forceinline__ State merge_lanes(State state, int lanes) {
    for (int distance = lanes / 2; distance > 0; distance /= 2) state = merge(state, shuffle_down(state, distance, lanes));
    return state;
}
