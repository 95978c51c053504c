// The value of the lane `distance` above, in groups of `width` lanes. The whole warp must call.
template <class T>
__device__ __forceinline__ T shuffle_down(T value, int distance, int width) {
    constexpr int WORDS = (sizeof(T) + 3) / 4;
    u32 words[WORDS] = {};
    memcpy(words, &value, sizeof(T));
#pragma unroll
    for (int k = 0; k < WORDS; ++k) words[k] = __shfl_down_sync(~0u, words[k], distance, width);
    memcpy(&value, words, sizeof(T));
    return value;
}
