extern "C" __global__ __launch_bounds__(THREADS) void {{ name }}_reduce(const Call call) {
    reduce(call);
}
