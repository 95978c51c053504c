// Proxies: where they lie, how weights go up to them, and how sums come down from them.

struct Transfer {
    {{ members.transfer }}
};

// How far apart two proxies lie that differ by one node along an axis.
__device__ __forceinline__ u32 step_along(const Box& box, int axis) {
    return axis == 0 ? 1 : axis == 1 ? box.nodes[0] : box.nodes[0] * box.nodes[1];
}

extern "C" __global__ __launch_bounds__(32) void tree_place_proxies(const Transfer transfer) {
    __shared__ i64 ranks[3][MOST_NODES];
    const Box& box = transfer.generation.boxes[blockIdx.x];
    if (!box.has_proxies()) return;
    if (const int axis = threadIdx.x; axis < DIMENSIONS) {
        const int nodes = box.nodes[axis];
        const i64 highest = rank_of(Position(box.high(axis)));
        i64 free = rank_of(Position(box.low(axis)));
#pragma unroll 1
        for (int node = 0; node < nodes; ++node) {
            const double exact = box.centre(axis) + box.half(axis) * sin(PI * (2 * node + 1 - nodes) / (2 * nodes));
            ranks[axis][node] = min(max(rank_of(Position(exact)), free), highest - (nodes - 1 - node));
            free = ranks[axis][node] + 1;
        }
    }
    __syncwarp();
    for (u32 proxy = threadIdx.x; proxy < box.proxies().count; proxy += 32)
        for (int axis = 0; axis < DIMENSIONS; ++axis)
            transfer.points.at(axis, box.first_proxy + proxy) = of_rank<Position>(ranks[axis][proxy / step_along(box, axis) % box.nodes[axis]]);
}

// The value at a point of each node's polynomial along an axis.
__device__ __forceinline__ void polynomials(const Columns& points, const Box& box, int axis, u32 point, Real* values) {
    const int nodes = box.nodes[axis];
    values[0] = 1;
    if (nodes == 1) return;
    const u32 step = step_along(box, axis);
    const double x = points.at(axis, point) / 2.0, scale = 1 / box.half(axis);
    const auto node_at = [&](int node) { return points.at(axis, box.first_proxy + node * step) / 2.0; };
#pragma unroll 1
    for (int node = 0; node < nodes; ++node) {
        const double own = node_at(node);
        double above = 1, below = 1;
#pragma unroll 1
        for (int other = 0; other < nodes; ++other) {
            if (other == node) continue;
            const double at = node_at(other);
            above *= (x - at) * scale;
            below *= (own - at) * scale;
        }
        values[node] = Real(above / below);
    }
}

constexpr u32 THREADS = 128;  // of a block that takes a box

// Adds to the proxies of one box what those of another give them: a child gets what its parent
// interpolates, and a parent the transpose. It goes an axis at a time, for one layer of `to` at a time.
__device__ __forceinline__ void pass_on(const Transfer& transfer, const Box& from, const Box& to, bool is_upward) {
    __shared__ Real shares[3][MOST_NODES][MOST_NODES];  // at each node of the child, of each node of the parent
    __shared__ Real layers[2][MOST_NODES * MOST_NODES];
    const Box &parent = is_upward ? to : from, &child = is_upward ? from : to;
    __syncthreads();
    if (const u32 axis = threadIdx.x / 32, node = threadIdx.x % 32; axis < 3 && node < child.nodes[axis])
        polynomials(transfer.points, parent, axis, child.first_proxy + node * step_along(child, axis), shares[axis][node]);
    // The sum along an axis of the values that start at `first`, for one node of `to`.
    const auto sum_along = [&](int axis, u32 node, const Real* first, u32 step) {
        // The polynomials add up to 1, so only what varies along the axis needs to meet their rounding.
        const Real common = is_upward ? 0 : *first;
        Real sum = 0;
#pragma unroll 1
        for (u32 k = 0; k < from.nodes[axis]; ++k) sum = fma(first[k * step] - common, is_upward ? shares[axis][k][node] : shares[axis][node][k], sum);
        return common + sum;
    };
    const u32 width = from.nodes[0], area = step_along(from, 2), new_width = to.nodes[0], new_area = step_along(to, 2);
#pragma unroll 1
    for (u32 layer = 0; layer < transfer.columns * to.nodes[2]; ++layer) {
        const u32 column = layer / to.nodes[2], z = layer % to.nodes[2];
        __syncthreads();
        for (u32 k = threadIdx.x; k < area; k += THREADS) layers[0][k] = sum_along(2, z, &transfer.values.at(column, from.first_proxy + k), area);
        __syncthreads();
        for (u32 k = threadIdx.x; k < width * to.nodes[1]; k += THREADS) layers[1][k] = sum_along(1, k / width, &layers[0][k % width], width);
        __syncthreads();
        for (u32 k = threadIdx.x; k < new_area; k += THREADS)
            transfer.values.at(column, to.first_proxy + z * new_area + k) += sum_along(0, k % new_width, &layers[1][k / new_width * width], 1);
    }
}

// Sets a box's weights to those of some items. A thread takes one weight of a row of proxies at a time.
__device__ __forceinline__ void gather(const Transfer& transfer, const Box& box, Span items) {
    __shared__ Real tile[3][32][MOST_NODES + 1];
    const u32 width = box.nodes[0], rows = box.nodes[1] * box.nodes[2], all = rows * u32(transfer.columns);
#pragma unroll 1
    for (u32 base = 0; base < all; base += THREADS) {
        const u32 own = base + threadIdx.x, column = own / rows, row = own % rows;
        double sums[MOST_NODES] = {};
        for (u32 first = items.first; first < items.first + items.count; first += 32) {
            const u32 count = min(items.first + items.count - first, 32u), axis = threadIdx.x / 32, lane = threadIdx.x % 32;
            __syncthreads();
            if (axis < 3 && lane < count) polynomials(transfer.points, box, axis, first + lane, tile[axis][lane]);
            __syncthreads();
#pragma unroll 1
            for (u32 k = 0; k < count && own < all; ++k) {
                const Real weight = transfer.values.at(column, first + k) * tile[1][k][row % box.nodes[1]] * tile[2][k][row / box.nodes[1]];
#pragma unroll
                for (u32 x = 0; x < MOST_NODES; ++x) {
                    if (x == width) break;
                    sums[x] += weight * tile[0][k][x];
                }
            }
        }
#pragma unroll
        for (u32 x = 0; x < MOST_NODES; ++x)
            if (own < all && x < width) transfer.values.at(column, box.first_proxy + row * width + x) = Real(sums[x]);
    }
}

extern "C" __global__ __launch_bounds__(THREADS, 4) void tree_spread(const Transfer transfer) {
    const Box& box = transfer.generation.boxes[transfer.generation.first + blockIdx.x];
    if (!box.has_proxies()) return;
    const Box* children = transfer.generation.boxes + box.child;
    // The items of the children that have no proxies are one span, which may be empty.
    Span items = box.items;
    if (box.child != 0 && children[0].has_proxies()) items = children[1].items;
    if (box.child != 0 && children[1].has_proxies()) items.count -= children[1].items.count;
    gather(transfer, box, items);
#pragma unroll 1
    for (u32 side = 0; side < 2 && box.child != 0; ++side)
        if (children[side].has_proxies()) pass_on(transfer, children[side], box, true);
}

// Adds what a box's proxies interpolate at a point to its channels.
__device__ __forceinline__ void interpolate(const Transfer& transfer, const Box& box, u32 point) {
    Real along[3][MOST_NODES];
#pragma unroll 1
    for (int axis = 0; axis < 3; ++axis) polynomials(transfer.points, box, axis, point, along[axis]);
    const int nodes[3] = {box.nodes[0], box.nodes[1], box.nodes[2]};
    for (u32 column = 0; column < transfer.columns; ++column) {
        const Real* value = &transfer.values.at(column, box.first_proxy);
        // The polynomials add up to 1, so only what varies within the box needs to meet their rounding.
        const Real common = *value;
        Real volume = 0;
#pragma unroll 1
        for (int z = 0; z < nodes[2]; ++z) {
            Real sheet = 0;
#pragma unroll 1
            for (int y = 0; y < nodes[1]; ++y) {
                Real line = 0;
                for (int x = 0; x < nodes[0]; ++x) line = fma(*value++ - common, along[0][x], line);
                sheet = fma(line, along[1][y], sheet);
            }
            volume = fma(sheet, along[2][z], volume);
        }
        transfer.values.at(column, point) += common + volume;
    }
}

// This lane's share of the square of a box's own tail.
__device__ __forceinline__ double own_tail(const Transfer& transfer, const Box& box) {
    const u32 nodes = max(max(u32(box.nodes[0]), u32(box.nodes[1])), u32(box.nodes[2])), lines = box.proxies().count / nodes;
    __shared__ double sines[32];
    sines[threadIdx.x] = sin(PI * (2 * threadIdx.x + 1) / (2 * nodes));
    __syncwarp();
    double tail = 0;
#pragma unroll 1
    for (int axis = 0; axis < DIMENSIONS && nodes >= 3; ++axis) {
        if (box.nodes[axis] != nodes) continue;
        const u32 step = step_along(box, axis);
        for (u32 task = threadIdx.x; task < lines * transfer.columns; task += 32) {
            const u32 line = task % lines, first = box.first_proxy + line / step * step * nodes + line % step;
            double coefficient = 0;
#pragma unroll 1
            for (u32 node = 0; node < nodes; ++node) coefficient = sines[node] * transfer.values.at(task / lines, first + node * step) - coefficient;
            coefficient *= transfer.scales[task / lines];
            tail += 4 * coefficient * coefficient / (nodes * nodes * lines);
        }
    }
    return tail;
}

extern "C" __global__ __launch_bounds__(THREADS, 10) void tree_descend(const Transfer transfer) {
    const u32 number = u32(transfer.generation.first) + blockIdx.x;
    Box& box = transfer.generation.boxes[number];
    if (!box.has_proxies()) return;
    const Box& parent = transfer.generation.boxes[box.parent];
    if (threadIdx.x < 32) {
        const double tail = warp_sum(own_tail(transfer, box));
        if (threadIdx.x == 0) box.tail = tail + parent.tail;
    }
    if (number != 0) pass_on(transfer, parent, box, false);
}

// A thread takes an item.
extern "C" __global__ void tree_deliver(const Transfer transfer) {
    const u32 place = blockIdx.x * blockDim.x + threadIdx.x;
    if (place >= transfer.len) return;
    const Box& leaf = transfer.generation.boxes[leaf_at(transfer.generation.boxes, place)];
    const Box& box = leaf.has_proxies() ? leaf : transfer.generation.boxes[leaf.parent];
    if (box.has_proxies()) interpolate(transfer, box, place);
    transfer.tails[transfer.order[place]] = float(sqrt(box.tail));
}

