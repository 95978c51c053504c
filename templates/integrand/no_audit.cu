// Regions of this rule do not audit their neighbours, so nothing calls these.
constexpr bool AUDITS = false;
struct Slot;
__device__ void plant(Slot&, u32 slot);
__device__ u32 plea_of(const Slot&);
__device__ void add_split(const Inputs&, const Context&, const Region&, u32 plea, Slot*, u32 slot, u32 upper);
__device__ bool audit(const Inputs&, const Context&, const State&, Slot*, u32 slot);
__device__ Judged reopen(const Inputs&, const Context&, const State&);

// A place in the list of regions. It holds a cell from when that is chosen until it is evaluated.
struct Slot {
    union {
        Region region;
        Cell cell;
    };
};
