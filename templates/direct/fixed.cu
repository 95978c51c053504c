__device__ __forceinline__ bool is_free(const Sweep& sweep, Index z, Index y, Index x) {
    const auto holds = [&](int axis, Index at) { return at >= Index(sweep.free[axis][0]) && at < Index(sweep.free[axis][1]); };
    return holds(0, z) && holds(1, y) && holds(2, x);
}
