// Walking. A warp takes a target box with the source boxes that its parent left pending, and
// classifies each, splits it, or leaves it for the children. It does so twice: to count, and to write.

{{ list }}
constexpr u32 STACK = 1024;

struct Pending {
    const u32* boxes;
    u64 len;
};

struct Walk {
    {{ members.walk }}
};

enum { RANGES, LEFT };
enum Verdict { FAR, NEAR, SPLIT, LEAVE, NOTHING };

__device__ __forceinline__ bool serves(const Box& box, const Box& other) {
    if (!box.has_proxies()) return false;
    if (box.reach == 0 && box.items.count > CROWD) return true;
    double square = 0;
    for (int axis = 0; axis < DIMENSIONS; ++axis) {
        const double centre = box.centre(axis);
        const double gap = fmax(fmax(other.low(axis) - centre, centre - other.high(axis)), 0.0);
        square += gap * gap;
    }
    return square > box.reach * box.reach;
}

__device__ __forceinline__ double square_size(const Box& box) {
    double square = 0;
    for (int axis = 0; axis < DIMENSIONS; ++axis) square += box.half(axis) * box.half(axis);
    return square;
}

// Says what to do with a pair of boxes, and which of the source's records are met.
__device__ __forceinline__ Verdict classify(const Box& target, const Box& source, bool can_split, Span& met) {
    const bool target_serves = serves(target, source), source_serves = serves(source, target);
    const bool is_whole = source.child == 0 || !can_split;
    met = source_serves ? source.proxies() : source.items;
    if (target_serves && (source_serves || is_whole || !source.has_proxies())) return FAR;
    if (target.child == 0) return source_serves || is_whole || !(target.has_proxies() || source.has_proxies()) ? NEAR : SPLIT;
    const double weight = source.has_proxies() ? 1 : BARE_SOURCE_WEIGHT * BARE_SOURCE_WEIGHT;
    return !is_whole && weight * square_size(source) > square_size(target) ? SPLIT : LEAVE;
}

// Gives each lane that `joins` the next place after `len`, in the order of the lanes.
__device__ __forceinline__ u32 enlist(bool joins, u32& len) {
    const u32 joining = __ballot_sync(~0u, joins), place = len + __popc(joining & ((1u << threadIdx.x) - 1));
    len += __popc(joining);
    return place;
}

extern "C" __global__ __launch_bounds__(32) void tree_walk(const Walk walk) {
    __shared__ u32 stack[STACK];
    const u32 lane = threadIdx.x, number = u32(walk.targets.first) + blockIdx.x;
    const Box target = walk.targets.boxes[number];
    const bool writes = walk.ranges != nullptr;
    // After counting, the pointers hold offsets.
    List* lists = walk.lists + 2 * u64(number);
    Range* ranges[2] = {};
    for (int list = FAR; list <= NEAR && writes; ++list) ranges[list] = walk.ranges + reinterpret_cast<u64>(lists[list].ranges);
    u32* const left = writes ? walk.left + reinterpret_cast<u64>(walk.pending[number].boxes) : nullptr;
    const Pending given = number == 0 ? Pending{} : walk.pending[target.parent];

    u32 lens[2] = {}, sources[2] = {}, left_len = 0, taken = 0, top = number == 0;
    if (lane == 0) stack[0] = 0;
    while (top > 0 || taken < given.len) {
        __syncwarp();
        if (top < 32) {
            const u32 count = min(u32(given.len) - taken, 32 - top);
            if (lane < count) stack[top + lane] = given.boxes[taken + lane];
            top += count, taken += count;
            __syncwarp();
        }
        const u32 count = min(top, 32u);
        top -= count;
        const u32 source = lane < count ? stack[top + lane] : 0;
        __syncwarp();

        Span met = {};
        const Verdict verdict = lane < count ? classify(target, walk.sources[source], top + 64 <= STACK, met) : NOTHING;
#pragma unroll
        for (int list = FAR; list <= NEAR; ++list) {
            u32 end = verdict == list ? met.count : 0;
            for (u32 distance = 1; distance < 32; distance *= 2) {
                const u32 below = __shfl_up_sync(~0u, end, distance);
                if (lane >= distance) end += below;
            }
            end += sources[list];
            sources[list] = __shfl_sync(~0u, end, 31);
            const u32 place = enlist(verdict == list, lens[list]);
            if (writes && verdict == list) ranges[list][place] = {end, met.first + met.count - end};
        }
        const u32 place = enlist(verdict == LEAVE, left_len);
        if (writes && verdict == LEAVE) left[place] = source;
        for (u32 child = 0; child < 2; ++child) {
            const u32 place = enlist(verdict == SPLIT, top);
            if (verdict == SPLIT) stack[place] = walk.sources[source].child + child;
        }
    }

    __syncwarp();
    if (lane != 0) return;
    const Span spans[2] = {target.proxies(), {target.items.first, target.child == 0 ? target.items.count : 0} };
    for (int list = FAR; list <= NEAR; ++list) {
        const Range* start = writes ? ranges[list] : reinterpret_cast<Range*>(atomicAdd(&walk.counters[RANGES], u64(lens[list])));
        lists[list] = {start, lens[list], sources[list], spans[list].first, spans[list].count};
    }
    walk.pending[number] = {writes ? left : reinterpret_cast<u32*>(atomicAdd(&walk.counters[LEFT], u64(left_len))), left_len};
}

struct Join {
    {{ members.join }}
};

// A block adds up the partial sums of a task.
extern "C" __global__ void tree_join(const Join join) {
    const Task task = join.tasks[blockIdx.x];
    for (u32 channel = 0; channel < join.count; ++channel)
        for (u32 target = threadIdx.x; target < task.list.targets; target += blockDim.x) {
            double sum = 0;
            for (u32 group = 0; group < task.groups; ++group) sum += join.channels.at(channel, task.first_partial + group * task.list.targets + target);
            join.channels.at(channel, task.list.first + target) = Real(sum);
        }
}

