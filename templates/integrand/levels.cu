// The sums of a level's points in `begin..end`.
__device__ __forceinline__ Totals sample(
    const Inputs& inputs, const Context& context, const State& state, u32 begin, u32 end, u64& trap) {
    return total<Real>(begin, end, [&](u32 k) {
        const Terms terms = term(inputs, context, state, k);
        trap = min(trap, trap_at(k, terms.trap));
        return terms;
    });
}
