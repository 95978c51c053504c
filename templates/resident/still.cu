// The cell of a field that has these images, or else the value of one of the `walls`.
template <class T, class... Walls>
__device__ __forceinline__ T image_value(const T* field, const Places& at, int z, int y, int x, Walls... walls) {
    const int wall = wall_of(z, y, x);
    return wall >= 0 ? outside<T>(wall, walls...) : field[(z * at.y.extent + y) * at.x.extent + x];
}

// Fills the ghost `k` of the register tile, which is [z, y, x] of the grid, in the fields that never change.
__device__ __forceinline__ void fill_ghost(const Sweep& sweep, Still& still, const Places& at, int k, int z, int y, int x) {
    const Inputs& inputs = sweep.inputs;
    const Uniform uniform = prepare(inputs, sweep.first_step + sweep.start);
    still.{{ still[].name }}[own_slot(k)] = image_value({{ still[].pointer }}, at, {{ still[].images[0] }}(z, at.z.extent), {{ still[].images[1] }}(y, at.y.extent), {{ still[].images[2] }}(x, at.x.extent), {{ still[].outside }});
}

// Shows other threads the real cells of such a field, and takes its ghosts into the register tile.
template <class T>
__device__ __forceinline__ void show_field(Given (&given)[CELLS], T Given::*member, T* slots, Mask real) {
#pragma unroll
    for (int k = 0; k < CELLS; ++k) {
        T& slot = slots[own_slot(k)];
        if (real >> k & 1) slot = given[k].*member;
        else given[k].*member = slot;
    }
}
