enum Wall { PERIODIC, CLAMP, MIRROR_AT_FACE, MIRROR_AT_CELL, VALUE };

// The cell that the coordinate `at` stands for, or -1 or -2 for the value of the low or the high wall.
template <Wall LOW, Wall HIGH, class I>
__device__ __forceinline__ I image(I at, I extent) {
    while (at < 0 || at >= extent) {
        const bool is_low = at < 0;
        const Wall wall = is_low ? LOW : HIGH;
        const I edge = is_low ? 0 : extent - 1, outward = is_low ? -1 : 1;
        if (wall == VALUE) return is_low ? -1 : -2;
        if (wall == PERIODIC) at -= outward * extent;
        else if (wall == MIRROR_AT_FACE) at = edge + (edge - at) + outward;
        else if (wall == MIRROR_AT_CELL && extent > 1) at = edge + (edge - at);
        else at = edge;
    }
    return at;
}
