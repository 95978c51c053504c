template <class T>
__device__ __forceinline__ T* shared_at(u32 offset) {
    DYNAMIC_SHARED(char, memory);
    return reinterpret_cast<T*>(memory + offset);
}
