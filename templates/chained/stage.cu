namespace {{ stage }} {

{{ update_of_cell }}
struct Level {
    Ring<{{ fields[].type }}, {{ fields[].ring }}> {{ fields[].name }};
};

// The rows that other threads read.
struct Halos {
    {{ halos[] }}
};

// Makes the plane `z`, from a `level` that holds the thread's own cells around it.
__device__ __forceinline__ void take_step(const Sweep& sweep, const Walk& walk, const Uniform& uniform, Coordinate z, bool is_needed, int& turn, Level& level{{ planes }}) {
    const Inputs& inputs = sweep.inputs;
    // Stages take turns with two sets of halos, so one barrier serves each.
    [[maybe_unused]] Halos& halos = *shared_at<Halos>(turn * HALO_BYTES);
    if constexpr ({{ halos | length > 0 }}) {
        {{ publish[] }}
        __syncthreads();
        turn ^= 1;
    }

    if (!is_needed) {
        clear(made_{{ made[] }});
        return;
    }

    // The neighbours' cells, and then those that lie past a wall.
    {{ gather[] }}
    {{ reflect_sides[] }}
    {{ reflect_ends[] }}

    bool fails = false;
#pragma unroll
    for (int h = 0; h < HEIGHT; ++h) {
#pragma unroll
        for (int k = 0; k < WIDTH; ++k) {
            const Outcome outcome = {{ update | indent(width=16) }};
            made_{{ made[] }}[h].at[k] = outcome.item.{{ made[] }};
            fails |= outcome.site != 0 && walk.owned >> (h * WIDTH + k) & 1;
        }
    }
    // The calls are then made again one by one, which tells where.
    if (fails && walk.writes(z)) atomicMin(sweep.trap, u64(1));
}

}  // namespace {{ stage }}
