constexpr bool AUDITS = true;
constexpr u32 AXES = {{ audited_axes }};

// A slot's part in the tree of splits. The split that appended it has its number.
struct Node {
    double place;
    u32 axis;
    // The next split of the lower child and of the upper one, or 0. A first region has just the upper.
    u32 links[2];
    // The link that leads to the slot's region: twice a node's number, and the side.
    u32 hook;
    u32 plea, has_passed;
};

// A place in the list of regions. It holds a cell from when that is chosen until it is evaluated.
struct Slot {
    union {
        Region region;
        Cell cell;
    };
    Node node;
};

// Starts the tree of a first region.
__device__ __forceinline__ void plant(Slot& place, u32 slot) { place.node = {0.0, 0, {0, 0}, 2 * slot + 1, 0, 0}; }

__device__ __forceinline__ u32 plea_of(const Slot& place) { return place.node.plea; }

// Adds the split of the region in `slot`, whose upper child goes to the slot `upper`.
__device__ __forceinline__ void add_split(
    const Inputs& inputs, const Context& context, const Region& region, u32 plea, Slot* slots, u32 slot, u32 upper) {
    const Fork fork = fork_of(inputs, context, region, plea);
    // Other threads may write this node's links, so it is changed member by member.
    Node& node = slots[slot].node;
    slots[node.hook / 2].node.links[node.hook % 2] = upper;
    slots[upper].node = {fork.place, fork.axis, {0, 0}, 2 * upper + 1, 0, 0};
    node.hook = 2 * upper;
    node.plea = node.has_passed = 0;
}

// Has a region plead with its neighbours, unless it has passed before. Says whether it did.
__device__ __forceinline__ bool audit(
    const Inputs& inputs, const Context& context, const State& state, Slot* slots, u32 slot) {
    if (slots[slot].node.has_passed) return false;
    bool has_pleaded = false;
#pragma unroll 1
    for (u32 face = 0; face < 3 * AXES; ++face) {
        const Probe sent = probe(inputs, context, state, slots[slot].region, face);
        if (!sent.is_sent) continue;
        u32 holder = sent.root;
#pragma unroll 1
        for (u32 split = slots[holder].node.links[1]; split != 0;) {
            const Node& node = slots[split].node;
            double place = sent.point[0];
#pragma unroll
            for (u32 axis = 1; axis < AXES; ++axis) place = axis == node.axis ? sent.point[axis] : place;
            const bool is_upper = place > node.place;
            if (is_upper) holder = split;
            split = node.links[is_upper];
        }
        const u32 plea = plead(inputs, context, state, slots[slot].region, slots[holder].region, face);
        if (plea != 0) atomicMax(&slots[holder].node.plea, plea);
        has_pleaded |= plea != 0;
    }
    slots[slot].node.has_passed = !has_pleaded;
    return has_pleaded;
}
