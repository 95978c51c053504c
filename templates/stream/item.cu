__device__ __forceinline__ Item item_of(const RegisterTile& register_tile, int h, int k) {
    return {
        register_tile.{{ stepped[].name }}[h].at[k],
    };
}
