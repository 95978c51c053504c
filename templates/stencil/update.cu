struct Item {
    {{ item[] }}
};

struct Outcome {
    Item item;
    // The number of the place that failed, or 0.
    u32 site;
};

__device__ __forceinline__ Outcome update(const Inputs& inputs, const Uniform& uniform, u64 z, u64 y, u64 x{{ taps }}) {
    {{ update | indent }}
}
