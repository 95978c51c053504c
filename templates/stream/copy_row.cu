// Starts to copy a row into shared memory. Pieces of under 4 bytes can only be loaded and stored.
template <class T>
__device__ __forceinline__ void load_row(Row<T>& row, const T* from, const Walk& walk) {
    constexpr int BYTES = IS_ALIGNED ? alignof(Row<T>) : sizeof(T), STRIDE = BYTES < 4 ? 1 : BYTES / sizeof(T);
#pragma unroll
    for (int k = 0; k < WIDTH; k += STRIDE) {
        if constexpr (BYTES < 4) row.at[k] = from[walk.across(k)];
        else copy_async<BYTES, (IS_ALIGNED && (sizeof(Row<T>) > 16 || {{ splits_sectors }}))>(row.at + k, from + walk.across(k));
    }
}
