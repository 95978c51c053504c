// What a compiled kernel and the emulator's process know of each other.
//
// Every kernel is compiled with this file, so it includes nothing.
#pragma once
#pragma GCC visibility push(default)

namespace emulator {

constexpr unsigned WARP_SIZE = 32;

using Size = decltype(sizeof 0);
using Word = unsigned long long;

struct Index {
    unsigned x, y, z;
};

// Where the running thread is.
struct Position {
    Index thread, block, block_size, grid_size;
    void* dynamic_shared;
};

extern Position position;

// A `__global__` function. Its module exports one as `emulated_NAME`.
struct Entry {
    void (*run)(const void* parameter);
    Size parameter_bytes;
    // All of the module's static shared memory.
    char* shared_begin;
    char* shared_end;
};

// What the lanes of a mask gave when they met.
struct Collective {
    unsigned present;
    Word values[WARP_SIZE];
};

// Waits until the whole block is at the barrier on this line.
void meet_block(int line);

// The same for the thread's four warps.
void meet_warpgroup(int line);

// Waits until every block is at the barrier on this line.
void meet_grid(int line);

// Waits until each live lane of `mask` is on this line. The result is good until the next wait.
const Collective& meet_warp(unsigned mask, Word value, int line);

}  // namespace emulator

#pragma GCC visibility pop
