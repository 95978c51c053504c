// The scalar that lies `plane` bytes into a packed item, or zero past the end.
template <class T>
__device__ __forceinline__ T load(const Buffer& from, u64 plane, u64 item) {
    const T* first = reinterpret_cast<const T*>(from.base + plane * from.plane_stride);
    return item < from.len ? first[item * from.item_stride] : T(0);
}
