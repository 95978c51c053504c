// Whether a cell of a register tile is read by another thread, on an axis with this reach.
__device__ __forceinline__ constexpr bool is_edge(int along, int register_tile, int low, int high) {
    return along < high || along >= register_tile - low;
}

// What `Images` holds for a ghost with these images. One that the tile lacks serves only stale cells.
__device__ __forceinline__ u16 image_slot(const Places& at, int z, int y, int x, int raw_z, int raw_y, int raw_x) {
    const int wall = wall_of(z, y, x);
    if (wall >= 0) return FIRST_WALL + wall;
    const u32 in_z = (at.z.goes_round ? raw_z : z) - at.z.tile;
    const u32 in_y = (at.y.goes_round ? raw_y : y) - at.y.tile;
    const u32 in_x = (at.x.goes_round ? raw_x : x) - at.x.tile;
    if (in_z >= at.z.threads * REG_TILE_Z || in_y >= at.y.threads * REG_TILE_Y || in_x >= at.x.threads * REG_TILE_X) return FIRST_WALL;
    const int k = (in_z % REG_TILE_Z * REG_TILE_Y + in_y % REG_TILE_Y) * REG_TILE_X + in_x % REG_TILE_X;
    return PAD + k * THREADS + (in_z / REG_TILE_Z * at.y.threads + in_y / REG_TILE_Y) * at.x.threads + in_x / REG_TILE_X;
}

// Adds the cell `k` of the register tile, which is [z, y, x] of the grid, to the ghosts that each step fills.
__device__ __forceinline__ void list_ghost(Shared& shared, Ghost* ghosts, const Places& at, int k, int z, int y, int x) {
    Ghost& ghost = ghosts[atomicAdd(&shared.ghost_count, 1u)];
    ghost.slot = own_slot(k);
    ghost.images.{{ moving[].name }} = image_slot(at, {{ moving[].images[0] }}(z, at.z.extent), {{ moving[].images[1] }}(y, at.y.extent), {{ moving[].images[2] }}(x, at.x.extent), z, y, x);
}

// Shows other threads the cells that they read, and fills the ghosts. A register tile that `is_cut` by a wall takes its own back.
__device__ __forceinline__ void show_edges(Item (&items)[CELLS], Moving& level, const Uniform& uniform, const Ghost* ghosts, u32 ghost_count, bool is_cut) {
#pragma unroll
    for (int k = 0; k < CELLS; ++k) {
        const int z = k / REG_TILE_X / REG_TILE_Y, y = k / REG_TILE_X % REG_TILE_Y, x = k % REG_TILE_X;
        if (is_edge(z, REG_TILE_Z, {{ moving[].reach[0] | join(sep=", ") }}) || is_edge(y, REG_TILE_Y, {{ moving[].reach[1] | join(sep=", ") }}) || is_edge(x, REG_TILE_X, {{ moving[].reach[2] | join(sep=", ") }}) || (HAS_GHOSTS && ghost_count > 0)) level.{{ moving[].name }}[own_slot(k)] = items[k].{{ moving[].name }};
    }
    __syncthreads();
    if (HAS_GHOSTS && ghost_count > 0) {
#pragma unroll 1
        for (u32 number = threadIdx.x; number < ghost_count; number += blockDim.x) {
            const Ghost ghost = ghosts[number];
            level.{{ moving[].name }}[ghost.slot] = ghost.images.{{ moving[].name }} < FIRST_WALL ? level.{{ moving[].name }}[ghost.images.{{ moving[].name }}] : outside<{{ moving[].type }}>(ghost.images.{{ moving[].name }} - FIRST_WALL, {{ moving[].outside }});
        }
        __syncthreads();
        if (!is_cut) return;
#pragma unroll
        for (int k = 0; k < CELLS; ++k) {
            items[k].{{ moving[].name }} = level.{{ moving[].name }}[own_slot(k)];
        }
    }
}
