{#- The loop over a list for each target. It follows the stages, and core/pairwise/skeletons/csr/tables.rs deals out its work.

    threads       in a block
    run           the sources that a thread adds before it flushes its sums
    ahead         how many of those it loads at once
    skip_self     SKIPS_SELF; each list then holds its own target
-#}
constexpr int THREADS = {{ threads }};
constexpr int WARP = 32;
constexpr u32 RUN = {{ run }};  // sources that a thread adds before it flushes its sums
constexpr u32 AHEAD = {{ ahead }};  // sources that it has on their way from memory
constexpr bool SKIPS_SELF = {{ skip_self }};  // whether the pairs of equal index are left out
constexpr u32 WHOLE = ~0u;

// A list, or a part of a long one.
struct Piece {
    u64 target, start;
    u32 len;
    u32 partial;  // where its state waits for those of the other parts, or WHOLE
};

// What a warp does: pieces of about one length, each shared out to `lanes` threads.
struct __align__(16) Task {
    u64 first_piece;
    u32 pieces, lanes;
};

// Some partial results of one list, which a warp merges.
struct Merge {
    u64 target;
    u32 first, count;
    u64 partial;  // where the result waits for a later launch, or WHOLE
};

struct Call {
    {{ call }}
};

extern "C" __global__ __launch_bounds__(THREADS) void {{ name }}_lists(const Call call) {
    const u64 warp = call.first + u64(blockIdx.x) * (THREADS / WARP) + threadIdx.x / WARP;
    const Task task = warp < call.end ? call.tasks[warp] : Task{0, 0, 1};
    const u32 lanes = task.lanes, lane = threadIdx.x & (lanes - 1), slot = threadIdx.x % WARP / lanes;
    const Piece piece = slot < task.pieces ? call.pieces[task.first_piece + slot] : Piece{0, 0, 0, WHOLE};
    if constexpr (IS_HISTOGRAM) begin_counts();

    State state = identity();
    // No stage may run for a target that meets no source.
    if (lane < piece.len && (!SKIPS_SELF || piece.len > 1 || piece.partial != WHOLE)) {
        const Uniform uniform = load_uniform(call.inputs);
        const Target target = load_target(call.inputs, uniform, piece.target);
        u64 lowest_trap = ~0ull;
        for (u32 run = lane; run < piece.len; run += RUN * lanes) {
            const u32 end = min(run + RUN * lanes, piece.len);
#pragma unroll 1
            for (u32 first = run; first < end; first += AHEAD * lanes) {
                // A place past the end repeats the last source, so that no load waits behind a branch.
                Source sources[AHEAD];
#pragma unroll
                for (u32 step = 0; step < AHEAD; ++step)
                    sources[step] = load_source(call.inputs, uniform, piece.start + min(first + step * lanes, end - 1));
#pragma unroll
                for (u32 step = 0; step < AHEAD; ++step) {
                    const u32 k = first + step * lanes;
                    if (k >= end || (SKIPS_SELF && piece.start + k == piece.target)) continue;
                    const u32 site = add_pair(call.inputs, uniform, target, sources[step], state);
                    if (CAN_TRAP && site != 0) lowest_trap = min(lowest_trap, u64(k) << {{ site_bits }} | site);
                }
            }
            state = flush(state);
        }
        if (CAN_TRAP && lowest_trap != ~0ull) atomicMin(call.trap, (call.pairs_before[task.first_piece + slot] << {{ site_bits }}) + lowest_trap);
    }

    if constexpr (IS_HISTOGRAM) return end_counts(call.inputs.output);
    state = merge_lanes(state, int(lanes));
    if (lane != 0 || slot >= task.pieces) return;
    if (piece.partial == WHOLE) finish(call.inputs, piece.target, state);
    else call.partials[piece.partial] = state;
}

// The order of merging depends only on the number of partial results.
extern "C" __global__ __launch_bounds__(THREADS) void {{ name }}_merge(const Call call) {
    const u64 warp = call.first + u64(blockIdx.x) * (THREADS / WARP) + threadIdx.x / WARP;
    if (warp >= call.end) return;
    const Merge task = call.merges[warp];
    const u32 lane = threadIdx.x % WARP;
    State state = identity();
#pragma unroll {{ ahead }}
    for (u32 k = lane; k < task.count; k += WARP) state = merge(state, call.partials[task.first + k]);
    state = merge_lanes(state, WARP);
    if (lane != 0) return;
    if (task.partial == WHOLE) finish(call.inputs, task.target, state);
    else call.partials[task.partial] = state;
}
