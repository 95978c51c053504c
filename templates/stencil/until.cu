constexpr u64 CHECK_EVERY = {{ check_every }};

__device__ __forceinline__ Change change(const Item& before, const Item& after) {
    {{ change | indent }}
}

// Whether the change is checked once the call has taken this many steps.
__device__ __forceinline__ bool is_checked(const Sweep& sweep, u64 taken) {
    return taken % CHECK_EVERY == 0 || taken == sweep.total;
}

__device__ __forceinline__ u64* check_after(const Sweep& sweep, u64 taken) {
    return sweep.changes + ((taken - 1) / CHECK_EVERY - sweep.origin / CHECK_EVERY);
}

// Whether that check, which all blocks must have finished, ends the run.
__device__ __forceinline__ bool ends_run(const Sweep& sweep, u64 taken) {
    const u64 word = *static_cast<volatile u64*>(check_after(sweep, taken));
    const double largest = sizeof(Change) == 4 ? __uint_as_float(u32(word - 1)) : __longlong_as_double(i64(word - 1));
    return word == 0 || !(largest >= sweep.tolerance);
}

// Whether a check of an earlier launch did. Launches are queued ahead, and must then do nothing.
__device__ __forceinline__ bool has_stopped(const Sweep& sweep) {
    const u64 checked = sweep.start - sweep.start % CHECK_EVERY;
    return checked > sweep.origin && ends_run(sweep, checked);
}
