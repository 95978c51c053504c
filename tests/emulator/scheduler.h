// Runs a grid of threads on the host, in an order that is fixed and shows races.
#pragma once

#include "interface.h"

namespace emulator {

// A byte that makes every float a NaN, and every index huge. Fresh memory is filled with it.
constexpr char POISON = '\xff';

struct Launch {
    const Entry* entry;
    const void* parameter;
    unsigned blocks;
    unsigned threads;
    Size shared_bytes;
    // Whether blocks, warps and lanes run from the last to the first.
    bool reverse;
    // Whether the blocks may wait for each other.
    bool is_cooperative;
};

// Returns when the grid has finished. A fault in the kernel ends the process with a message.
void run(const Launch& launch);

// Prints a finding and ends the process.
[[noreturn]] void fail(const char* finding);

}  // namespace emulator
