// An integer is its own limb, and wraps.
__device__ __forceinline__ void split(const Call&, u64, Scalar value, u64 (&limbs)[LIMBS]) { limbs[0] = u64(value); }

__device__ __forceinline__ bool is_hit(const Call& call, u64 slot) { return call.limbs[slot] != 0; }

// What a cell holds once it has gained the sum in its slot.
__device__ __forceinline__ Scalar added(const Call& call, u64 slot, Scalar old) {
    return Scalar(u64(old) + call.limbs[slot]);
}
