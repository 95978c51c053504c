// Replaces rising coordinates by what they stand for.
template <Wall LOW, Wall HIGH, int COUNT>
__device__ __forceinline__ void find_image(Index (&at)[COUNT], Index extent) {
    if (at[0] >= 0 && at[COUNT - 1] < extent) return;
#pragma unroll
    for (int k = 0; k < COUNT; ++k) at[k] = image<LOW, HIGH>(at[k], extent);
}
