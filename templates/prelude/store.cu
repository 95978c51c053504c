template <class T>
__device__ __forceinline__ void store(const Buffer& to, u64 column, u64 item, T value) {
    reinterpret_cast<T*>(to.base + column * to.column_stride)[item * to.item_stride] = value;
}
