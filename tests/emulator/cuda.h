// The part of CUDA's language that generated kernels use, for the host's C++ compiler.
//
// It includes no system header. That keeps compiling fast, and leaves a kernel the same global
// names that it has under NVRTC.
#pragma once

#include "interface.h"
#include "intrinsics.h"

#define __global__
#define __device__
#define __host__
#define __constant__
#define __grid_constant__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __noinline__ __attribute__((noinline))
// Not `inline`: the static variables of an inline function cannot join the section below.
#define __forceinline__

// Blocks run one at a time, so they can take turns with one static variable. The section lets the
// emulator fill all such variables with NaN before each block.
#define __shared__ static __attribute__((section("emulated_shared")))
// NOLINTNEXTLINE(bugprone-macro-parentheses): a type cannot stand in parentheses.
#define DYNAMIC_SHARED(T, name) T* const name = static_cast<T*>(emulator::position.dynamic_shared)

// The linker defines these around the section, if there is one.
extern "C" __attribute__((weak, visibility("hidden"))) char __start_emulated_shared[];
extern "C" __attribute__((weak, visibility("hidden"))) char __stop_emulated_shared[];

#define threadIdx (static_cast<const emulator::Index&>(emulator::position.thread))
#define blockIdx (static_cast<const emulator::Index&>(emulator::position.block))
#define blockDim (static_cast<const emulator::Index&>(emulator::position.block_size))
#define gridDim (static_cast<const emulator::Index&>(emulator::position.grid_size))

constexpr int warpSize = emulator::WARP_SIZE;

namespace emulator {

template <class Parameter>
Parameter parameter_of(void (*)(Parameter));

template <auto kernel>
constexpr Entry entry() {
    using Parameter = decltype(parameter_of(kernel));
    const auto run = [](const void* words) { kernel(*static_cast<const Parameter*>(words)); };
    return {run, sizeof(Parameter), __start_emulated_shared, __stop_emulated_shared};
}

inline unsigned lane() { return position.thread.x % WARP_SIZE; }

// The first lane of this lane's group, in a warp that is cut into groups of `width`.
inline unsigned group_start(unsigned width) { return lane() / width * width; }

// The value of lane `from`. A GPU leaves that of an absent lane undefined, so here it is NaN.
template <class T>
T shuffle(unsigned mask, T value, unsigned from, int line) {
    static_assert(sizeof(T) <= sizeof(Word));
    Word word = 0;
    __builtin_memcpy(&word, &value, sizeof value);
    const Collective& collective = meet_warp(mask, word, line);
    word = (collective.present >> from & 1U) != 0 ? collective.values[from] : ~Word{0};
    __builtin_memcpy(&value, &word, sizeof value);
    return value;
}

// Keeps an argument out of deduction, so that it converts as it would for CUDA's overloads.
template <class T>
struct Same {
    using Type = T;
};

// Threads switch only where they wait, so a plain update is atomic.
template <class T>
T replace(T* address, T value) {
    static_assert(T(1) / T(2) == T(0), "float atomics would make results depend on timing");
    const T old = *address;
    *address = value;
    return old;
}

}  // namespace emulator

// The test harness appends one of these to the source for each entry.
#define EMULATED_ENTRY(name)                                                                  \
    extern "C" __attribute__((visibility("default"))) const emulator::Entry emulated_##name = \
        emulator::entry<name>();

// Barriers and votes. The caller's line tells one barrier from another.

inline void __syncthreads(int line = __builtin_LINE()) { emulator::meet_block(line); }

inline void warpgroup_barrier(int line = __builtin_LINE()) { emulator::meet_warpgroup(line); }

// Blocks that vote run one after another.
inline int __syncthreads_and(int vote, int line = __builtin_LINE()) {
    static int all;
    emulator::meet_block(line);
    all = 1;
    emulator::meet_block(line);
    all &= vote != 0 ? 1 : 0;
    emulator::meet_block(line);
    return all;
}

// The counterpart of the prelude's. It checks the counter that the real one would spin on.
inline void grid_barrier(const unsigned* arrivals, int line = __builtin_LINE()) {
    if (*arrivals << 1 != 0) {
        __builtin_trap();
    }
    emulator::meet_grid(line);
}

inline void __syncwarp(unsigned mask = ~0U, int line = __builtin_LINE()) {
    emulator::meet_warp(mask, 0, line);
}

inline void __threadfence() {}
inline void __threadfence_block() {}

inline unsigned __ballot_sync(unsigned mask, int vote, int line = __builtin_LINE()) {
    const emulator::Collective& collective = emulator::meet_warp(mask, vote != 0 ? 1 : 0, line);
    unsigned ballot = 0;
    for (unsigned lane = 0; lane < emulator::WARP_SIZE; ++lane) {
        ballot |= static_cast<unsigned>(collective.values[lane]) << lane;
    }
    return ballot & collective.present;
}

inline bool __any_sync(unsigned mask, int vote, int line = __builtin_LINE()) {
    return __ballot_sync(mask, vote, line) != 0;
}

inline bool __all_sync(unsigned mask, int vote, int line = __builtin_LINE()) {
    return __ballot_sync(mask, vote == 0 ? 1 : 0, line) == 0;
}

// Shuffles. A lane whose source lies outside its group keeps its own value.

template <class T>
T __shfl_sync(unsigned mask, T value, unsigned from, unsigned width = warpSize,
              int line = __builtin_LINE()) {
    return emulator::shuffle(mask, value, emulator::group_start(width) + from % width, line);
}

template <class T>
T __shfl_up_sync(unsigned mask, T value, unsigned delta, unsigned width = warpSize,
                 int line = __builtin_LINE()) {
    const unsigned lane = emulator::lane();
    return emulator::shuffle(mask, value, lane % width >= delta ? lane - delta : lane, line);
}

template <class T>
T __shfl_down_sync(unsigned mask, T value, unsigned delta, unsigned width = warpSize,
                   int line = __builtin_LINE()) {
    const unsigned lane = emulator::lane();
    return emulator::shuffle(mask, value, lane % width + delta < width ? lane + delta : lane, line);
}

// Unlike the others, this one may read from an earlier group.
template <class T>
T __shfl_xor_sync(unsigned mask, T value, unsigned flip, unsigned width = warpSize,
                  int line = __builtin_LINE()) {
    const unsigned lane = emulator::lane();
    const bool in_reach = (lane ^ flip) < emulator::group_start(width) + width;
    return emulator::shuffle(mask, value, in_reach ? lane ^ flip : lane, line);
}

// The counterparts of the prelude's products on the tensor cores. A lane has the rows `lane / 4`
// and eight below, and two columns of the result. It gives its part of the column `lane / 4`.

namespace emulator {

struct Operands {
    Collective upper, lower, right;
};

inline Operands exchange(Word upper, Word lower, Word right, int line) {
    return {meet_warp(~0U, upper, line), meet_warp(~0U, lower, line), meet_warp(~0U, right, line)};
}

// Calls `add` with the words of a row and of a column, from each of the four lanes that hold them.
template <class Add>
void for_parts(const Operands& all, unsigned entry, Add add) {
    const Collective& rows = entry < 2 ? all.upper : all.lower;
    const unsigned column = lane() % 4 * 2 + entry % 2;
    for (unsigned part = 0; part < 4; ++part) {
        add(rows.values[lane() / 4 * 4 + part], all.right.values[column * 4 + part]);
    }
}

}  // namespace emulator

// The products are exact, and their sum is rounded toward zero.
inline void mma_halves(float* sum, const unsigned* left, const unsigned* right,
                       int line = __builtin_LINE()) {
    using emulator::Word;
    const auto word = [](unsigned low, unsigned high) { return low | Word{high} << 32; };
    const emulator::Operands all = emulator::exchange(
        word(left[0], left[2]), word(left[1], left[3]), word(right[0], right[1]), line);
    for (unsigned entry = 0; entry < 4; ++entry) {
        double exact = sum[entry];
        emulator::for_parts(all, entry, [&](Word row, Word column) {
            for (int shift = 0; shift < 64; shift += 16) {
                exact += double{unpack_half(row >> shift & 0xffff, 0)} *
                         unpack_half(column >> shift & 0xffff, 0);
            }
        });
        const Word kept = emulator::reinterpret<Word>(exact) >> 29 << 29;
        sum[entry] = static_cast<float>(emulator::reinterpret<double>(kept));
    }
}

inline void mma_doubles(double* sum, double upper, double lower, double right,
                        int line = __builtin_LINE()) {
    using emulator::reinterpret;
    using emulator::Word;
    const emulator::Operands all = emulator::exchange(
        reinterpret<Word>(upper), reinterpret<Word>(lower), reinterpret<Word>(right), line);
    for (unsigned entry = 0; entry < 4; ++entry) {
        emulator::for_parts(all, entry, [&](Word row, Word column) {
            sum[entry] = fma(reinterpret<double>(row), reinterpret<double>(column), sum[entry]);
        });
    }
}

// Integer atomics. Each returns the old value.

#define EMULATED_ATOMIC(name, result)                            \
    template <class T>                                           \
    T name(T* address, typename emulator::Same<T>::Type value) { \
        const T old = *address;                                  \
        return emulator::replace(address, T(result));            \
    }

EMULATED_ATOMIC(atomicAdd, emulator::Word(old) + emulator::Word(value))
EMULATED_ATOMIC(atomicSub, emulator::Word(old) - emulator::Word(value))
EMULATED_ATOMIC(atomicMin, min(old, value))
EMULATED_ATOMIC(atomicMax, max(old, value))
EMULATED_ATOMIC(atomicAnd, (old & value))
EMULATED_ATOMIC(atomicOr, (old | value))
EMULATED_ATOMIC(atomicXor, (old ^ value))

template <class T>
T atomicExch(T* address, typename emulator::Same<T>::Type value) {
    return emulator::replace(address, value);
}

template <class T>
T atomicCAS(T* address, typename emulator::Same<T>::Type expected,
            typename emulator::Same<T>::Type value) {
    return emulator::replace(address, *address == expected ? value : *address);
}
