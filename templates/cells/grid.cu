// Cell numbers wrap at `period`. A source that counts for a target at x has an image within
// reach + drift * |x| of it.
struct Axis {
    {{ axis }}
};

// A row is the cells of one y and z, and has consecutive slots. Hashed rows may overlap.
struct Grid {
    {{ grid }}

    __device__ u32 row(u32 y, u32 z) const { return z * u32(axes[1].period) + y; }

    __device__ u32 row_start(u32 row) const {
        if (hashed == 0) return row * u32(axes[0].period);
        return __umulhi(u32(row * 0x9E3779B97F4A7C15ull >> 32), u32(hashed));
    }
};

// The cells that a target must visit: along each axis, `count` of them from `first` on, wrapping.
struct __align__(8) Window {
    u32 first[3], count[3];
};
