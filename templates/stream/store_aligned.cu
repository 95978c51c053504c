// Stores the row `h` of a register tile, where `wanted` has all bits or none.
template <class T>
__device__ __forceinline__ void store_row(T* to, const Row<T>& row, const Walk& walk, u32 wanted, int h) {
    if ((wanted & walk.owned) >> h * WIDTH & 1) *reinterpret_cast<Row<T>*>(to) = row;
}
