// Growing. In each round, the open leaves get Morton keys within their own bounds, the host sorts
// those, and each box is split at the highest bit in which its keys differ. A cluster that is too
// small for one round's keys to tell apart stays open for the next.

struct Growth {
    {{ members.growth }}
};

enum { BOXES, OPEN_LEAVES, PROXIES };

struct Extent {
    double low, high;
    __device__ double centre() const { return low == high ? low : low / 2 + high / 2; }
};

__device__ __forceinline__ Extent extent_at(const Growth& growth, u32 place, int axis) {
    const u32 index = growth.order ? growth.order[place] : place;
    return {growth.places.at(axis, index), growth.places.at(axis + (growth.has_extent ? DIMENSIONS : 0), index)};
}

__device__ __forceinline__ Box new_box(const Growth& growth, u32 parent, u32 first, u32 end) {
    const Span items = {first, end - first};
    return { {HIGHEST, HIGHEST, HIGHEST}, {-HIGHEST, -HIGHEST, -HIGHEST}, 0, 0, items, 0, parent, 0, {0, 0, 0}, items.count > growth.leaf};
}

extern "C" __global__ void tree_plant(const Growth growth) {
    if (threadIdx.x != 0) return;
    growth.generation.boxes[0] = new_box(growth, 0, 0, u32(growth.len));
    growth.counters[BOXES] = 1;
    growth.counters[OPEN_LEAVES] = growth.counters[PROXIES] = 0;
}

// Widens the open leaves to their items' centres, or all leaves to their whole items.
template <bool IS_WHOLE>
__device__ __forceinline__ void widen(const Growth& growth) {
    const u32 place = min(blockIdx.x * blockDim.x + threadIdx.x, u32(growth.len) - 1);
    const u32 leaf = leaf_at(growth.generation.boxes, place);
    Box& box = growth.generation.boxes[leaf];
    // Places are in order, so the lanes of one leaf are neighbours, and its first acts for all.
    const u32 before = __shfl_up_sync(~0u, leaf, 1);
    const bool acts = (IS_WHOLE || box.is_open) && (threadIdx.x % 32 == 0 || before != leaf);
    for (int axis = 0; axis < DIMENSIONS; ++axis) {
        const Extent extent = extent_at(growth, place, axis);
        i64 low = rank_of(IS_WHOLE ? extent.low : extent.centre()), high = IS_WHOLE ? rank_of(extent.high) : low;
        for (int distance = 1; distance < 32; distance *= 2) {
            const bool is_same = __shfl_down_sync(~0u, leaf, distance) == leaf;
            const i64 next_low = __shfl_down_sync(~0u, low, distance), next_high = __shfl_down_sync(~0u, high, distance);
            if (is_same) low = min(low, next_low), high = max(high, next_high);
        }
        // A stale bound only costs an atomic that changes nothing.
        if (acts && low < __ldcg(&box.low_rank[axis])) atomicMin(&box.low_rank[axis], low);
        if (acts && high > __ldcg(&box.high_rank[axis])) atomicMax(&box.high_rank[axis], high);
    }
}

extern "C" __global__ void tree_bound_centres(const Growth growth) { widen<false>(growth); }

extern "C" __global__ void tree_bound_items(const Growth growth) { widen<true>(growth); }

// An item's length is one more axis, which comes first.
extern "C" __global__ void tree_key(const Growth growth) {
    const u32 place = blockIdx.x * blockDim.x + threadIdx.x;
    if (place >= growth.len) return;
    const Box& box = growth.generation.boxes[leaf_at(growth.generation.boxes, place)];
    if (growth.leaf_starts) growth.leaf_starts[place] = box.items.first;
    double widest = 0;
    for (int axis = 0; axis < DIMENSIONS && box.is_open; ++axis) widest = fmax(widest, box.half(axis));
    u32 key = 0;
    if (widest >= THINNEST) {
        const int bits = 32 / (DIMENSIONS + int(growth.has_extent));
        const auto cell = [&](double half) { return u32(fmin(half / widest * (1 << bits), double((1 << bits) - 1))); };
        u32 cells[DIMENSIONS], length = 0;
        for (int axis = 0; axis < DIMENSIONS; ++axis) {
            const Extent extent = extent_at(growth, place, axis);
            cells[axis] = cell(extent.centre() / 2 - box.low(axis) / 2);
            length = max(length, cell(extent.high / 4 - extent.low / 4));
        }
        for (int bit = bits - 1; bit >= 0; --bit) {
            if (growth.has_extent) key = key << 1 | (length >> bit & 1);
            for (int axis = 0; axis < DIMENSIONS; ++axis) key = key << 1 | (cells[axis] >> bit & 1);
        }
    }
    growth.keys[place] = key;
}

// The host leaves room for two children of each box.
extern "C" __global__ void tree_split(const Growth growth) {
    const u32 offset = blockIdx.x * blockDim.x + threadIdx.x;
    if (offset >= growth.generation.count) return;
    const u32 number = u32(growth.generation.first) + offset;
    Box& box = growth.generation.boxes[number];
    if (!box.is_open) return;
    const u32 first = box.items.first, end = first + box.items.count;
    const u32 differing = growth.keys[first] ^ growth.keys[end - 1];
    if (differing == 0) {
        if (growth.is_first) box.is_open = false;
        else atomicAdd(&growth.counters[OPEN_LEAVES], 1ull);
        return;
    }
    const u32 bit = 0x80000000u >> __clz(differing);
    u32 low = first, high = end;
    while (low < high) {
        const u32 middle = (low + high) / 2;
        if (growth.keys[middle] & bit) high = middle;
        else low = middle + 1;
    }
    box.is_open = false;
    box.child = u32(atomicAdd(&growth.counters[BOXES], 2ull));
    growth.generation.boxes[box.child] = new_box(growth, number, first, low);
    growth.generation.boxes[box.child + 1] = new_box(growth, number, low, end);
}

// From the last generation up: a box encloses its children, and gets its nodes and its reach.
extern "C" __global__ void tree_enclose(const Growth growth) {
    const u32 offset = blockIdx.x * blockDim.x + threadIdx.x;
    if (offset >= growth.generation.count) return;
    Box& box = growth.generation.boxes[growth.generation.first + offset];
    for (int axis = 0; axis < DIMENSIONS && box.child != 0; ++axis) {
        const Box* children = growth.generation.boxes + box.child;
        box.low_rank[axis] = min(children[0].low_rank[axis], children[1].low_rank[axis]);
        box.high_rank[axis] = max(children[0].high_rank[axis], children[1].high_rank[axis]);
    }
    if (growth.decay == 0) return;

    const double diagonal = box.half_diagonal();
    u32 nodes[3] = {1, 1, 1};
    box.reach = LEAST_REACH * diagonal;
    for (int axis = 0; axis < DIMENSIONS; ++axis) {
        const double half = box.half(axis);
        const u64 steps = u64(rank_of(Position(box.high(axis)))) - u64(rank_of(Position(box.low(axis))));
        const double wanted = half < THINNEST ? 1 : ceil(growth.decay / acosh(diagonal / half / OPENING));
        nodes[axis] = u32(min(u64(fmin(fmax(wanted, 1.0), double(MOST_NODES))), steps + 1));
        if (nodes[axis] <= steps) box.reach = fmax(box.reach, half * cosh(growth.decay / nodes[axis]));
    }
    const u32 proxies = nodes[0] * nodes[1] * nodes[2];
    if (box.child == 0 && proxies >= box.items.count) return;
    for (int axis = 0; axis < 3; ++axis) box.nodes[axis] = u8(nodes[axis]);
    box.first_proxy = u32(growth.len + atomicAdd(&growth.counters[PROXIES], u64(proxies)));
}

struct Permutation {
    {{ members.permutation }}
};

extern "C" __global__ void tree_permute(const Permutation permutation) {
    const u32 place = blockIdx.x * blockDim.x + threadIdx.x;
    if (place >= permutation.len) return;
    const u32 index = permutation.order ? permutation.order[place] : place;
    if (permutation.from) permutation.to[place] = permutation.from[index];
    else permutation.to[index] = place;
}

