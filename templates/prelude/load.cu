__device__ const u64 NOTHING = 0;

// The scalar that lies `column` bytes into a packed item, or zero past the end. It always reads, so
// that the address is worked out before any loop. An empty buffer has a column stride of 0.
template <class T>
__device__ __forceinline__ T load(const Buffer& from, u64 column, u64 item) {
    const bool is_inside = item < from.len;
    const char* base = from.len == 0 ? reinterpret_cast<const char*>(&NOTHING) : from.base;
    const char* first_column = base + (is_inside ? item : 0) * from.item_stride * sizeof(T);
    const T value = *reinterpret_cast<const T*>(first_column + column * from.column_stride);
    return is_inside ? value : T(0);
}
