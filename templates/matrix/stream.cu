// A block has 128 targets, and SPLIT warpgroups, each with a group of sources. Those copy their part of the stream into
// shared memory, in a ring of DEPTH *stages*. A stage is a few whole trips if those are short and the targets' slices stay in registers.
// Otherwise it is a RUN of slices, a step's records, or a few columns.
constexpr int SPLIT = {{ shape.split }};
constexpr int THREADS = 128 * SPLIT;
constexpr u32 DEPTH = {{ shape.depth }};
constexpr bool IS_WHOLE = {{ shape.is_whole }};
constexpr u32 TRIPS = {{ shape.trips }};
constexpr u32 STAGE_BYTES = IS_WHOLE ? TRIPS * TRIP_BYTES : RUN * SLICE_BYTES;

// The targets' slices of a run come with it, unless there is room to keep them all.
constexpr bool KEEPS_TARGETS = {{ shape.keeps_targets }};
constexpr u32 RUN_BYTES = 4 * RUN * SLICE_BYTES;
constexpr u32 STEP_STAGES = SLICES / RUN + 1, TRIP_STAGES = IS_WHOLE ? 1 : TRIP_BYTES / STAGE_BYTES;

// With several chunks of columns, two warpgroups may share a group. Each takes one step of a trip, and then one chunk for
// both steps. PASSES blocks then have all the chunks between them.
constexpr u32 SHARERS = {{ shape.sharers }};
constexpr u32 PASSES = {{ shape.passes }};
constexpr u32 CHUNK_STAGES = (TRIP_STAGES - STEPS * STEP_STAGES) / (SHARERS * PASSES);

template <u32 BYTES, u32 COPIERS>
__device__ __forceinline__ void copy_together(char* to, const char* from) {
#pragma unroll
    for (u32 first = 0; first < BYTES; first += COPIERS * 16)
        if (first + COPIERS * 16 <= BYTES || first + threadIdx.x % COPIERS * 16 < BYTES) copy_async<16>(to + first, from + first);
}

// All the threads of a block make the same calls.
struct Stream {
    // The thread's own bytes of the next stage to copy, and the block's targets.
    const char *from, *targets;
    // The ring's place in shared memory, that of the current stage in it, and the next one's place among the
    // warpgroup's of its trip.
    u32 ring, slot, place;
    // That of the warpgroup, if it shares.
    u32 chunk;
    // The place of the current trip in its stage.
    u32 trip = 0;

    __device__ __forceinline__ static char* shared() {
        DYNAMIC_SHARED(char, stages);
        return stages;
    }

    __device__ __forceinline__ static char* targets_of(u32 slot, u32 run) {
        return shared() + DEPTH * SPLIT * STAGE_BYTES + (KEEPS_TARGETS ? run * RUN_BYTES : 4 * slot);
    }

    __device__ __forceinline__ void copy_targets(u32 slot, u32 run) const {
        copy_together<RUN_BYTES, THREADS>(targets_of(slot, run) + threadIdx.x * 16, targets + run * RUN_BYTES + threadIdx.x * 16);
    }

    // Copies the next stage over the current one.
    __device__ __forceinline__ void advance() {
        copy_together<STAGE_BYTES, 128>(shared() + ring + slot + threadIdx.x % 128 * 16, from);
        if (!KEEPS_TARGETS && place < STEPS / SHARERS * STEP_STAGES && (place + 1) % STEP_STAGES != 0) copy_targets(slot, place % STEP_STAGES);
        close_copies();
        slot = DEPTH == 2 ? slot ^ STAGE_BYTES : (slot + STAGE_BYTES) % (DEPTH * STAGE_BYTES);
        from += STAGE_BYTES, ++place;
        if constexpr (SHARERS == 1) {
            if (place == TRIP_STAGES) place = 0;
        } else {
            const u32 before = (1 - chunk % 2) * STEP_STAGES + chunk * CHUNK_STAGES;
            if (place == STEP_STAGES) from += before * STAGE_BYTES;
            if (place == STEP_STAGES + CHUNK_STAGES) from += (TRIP_STAGES - place - before) * STAGE_BYTES, place = 0;
        }
    }

    __device__ __forceinline__ void start(const char* sources) {
        from = sources + chunk % SHARERS * STEP_BYTES + threadIdx.x % 128 * 16, slot = place = 0;
        // The shuffle tells the compiler that a whole warp has the same.
        ring = SPLIT > 1 ? __shfl_sync(~0u, threadIdx.x / 128, 0) * DEPTH * STAGE_BYTES : 0;
        if constexpr (KEEPS_TARGETS && !IS_WHOLE && SLICES > 0) {
#pragma unroll 1
            for (int run = 0; run < SLICES / RUN; ++run) copy_targets(0, run);
            close_copies();
            stop();
        }
#pragma unroll
        for (u32 stage = 1; stage < DEPTH; ++stage) advance();
    }

    // Waits for the next stage, and gives its place. Groups that drift apart keep the SM's units busier.
    __device__ __forceinline__ const char* next() {
        await_copies<DEPTH - 2>();
        publish_copies();
        if (KEEPS_TARGETS && SPLIT > 1) warpgroup_barrier();
        else __syncthreads();
        advance();
        return current();
    }

    __device__ __forceinline__ void next_trip(u32 number) {
        trip = number % TRIPS * TRIP_BYTES;
        if (trip == 0) next();
    }

    __device__ __forceinline__ const char* current() const { return shared() + ring + slot + trip; }

    __device__ __forceinline__ static void stop() {
        await_copies<0>();
        __syncthreads();
    }
};
