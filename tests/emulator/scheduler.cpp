// Each thread is a fiber, and runs until it must wait for others. Each warp goes as far as it can
// before the next one starts. That is the widest skew that a GPU allows, so a missing barrier gives
// a wrong answer in one of the two orders.

#include "scheduler.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

#include "fiber.h"

namespace emulator {

Position position;

namespace {

constexpr unsigned MOST_THREADS = 1024;
constexpr unsigned WARPGROUP_SIZE = 4 * WARP_SIZE;
constexpr Size MOST_SHARED_BYTES = Size{227} << 10;

enum class State {
    Ready,
    AtWarpCollective,
    AtWarpgroupBarrier,
    AtBarrier,
    AtGridBarrier,
    Finished
};

void run_kernels();

struct Thread {
    Fiber fiber{run_kernels};
    State state = State::Finished;
    // Where it waits, and in a warp's collective for whom and with what.
    int line = 0;
    unsigned mask = 0;
    Word value = 0;
    // The last collective that it held, and the last that it was in. Lanes share the holder's,
    // which cannot hold another until they have all waited again.
    Collective held{};
    const Collective* collective = nullptr;
};

// Later blocks and launches reuse the threads of earlier ones.
std::vector<std::unique_ptr<Thread>> threads;
Thread* running = nullptr;
Launch current;
// Where the threads of the running block start. Blocks that run together each have their own.
Size first_thread = 0;

Thread& thread_at(unsigned index) { return *threads[first_thread + index]; }

void wait(State state, int line) {
    running->state = state;
    running->line = line;
    running->fiber.suspend();
}

void run_kernels() {
    for (;;) {
        current.entry->run(current.parameter);
        wait(State::Finished, 0);
    }
}

[[noreturn]] void fail_at(unsigned thread, int line, const std::string& finding) {
    const std::string place = "line " + std::to_string(line) + ", block " +
                              std::to_string(position.block.x) + ", thread " +
                              std::to_string(thread);
    fail((finding + " (" + place + ")").c_str());
}

// Which of `count` things runs at this turn.
unsigned in_order(unsigned turn, unsigned count) {
    return current.reverse ? count - 1 - turn : turn;
}

// Holds the collective that `caller` waits for, if all the live lanes of its mask have come.
bool try_collective(unsigned first, unsigned lanes, Thread& caller) {
    Collective collective{};
    for (unsigned lane = 0; lane < lanes; ++lane) {
        const Thread& other = thread_at(first + lane);
        if ((caller.mask >> lane & 1U) == 0 || other.state == State::Finished) {
            continue;
        }
        if (other.state != State::AtWarpCollective || other.line != caller.line ||
            other.mask != caller.mask) {
            return false;
        }
        collective.present |= 1U << lane;
        collective.values[lane] = other.value;
    }
    caller.held = collective;
    for (unsigned lane = 0; lane < lanes; ++lane) {
        if ((collective.present >> lane & 1U) != 0) {
            thread_at(first + lane).collective = &caller.held;
            thread_at(first + lane).state = State::Ready;
        }
    }
    return true;
}

// Runs a warp until each of its lanes has finished or is at a barrier.
void run_warp(unsigned first, unsigned lanes) {
    for (bool met = true; met;) {
        for (unsigned turn = 0; turn < lanes; ++turn) {
            position.thread.x = first + in_order(turn, lanes);
            running = &thread_at(position.thread.x);
            if (running->state == State::Ready) {
                running->fiber.resume();
            }
        }
        met = false;
        for (unsigned index = first; index < first + lanes; ++index) {
            Thread& thread = thread_at(index);
            if (thread.state == State::AtWarpCollective && try_collective(first, lanes, thread)) {
                met = true;
            }
        }
    }
    for (unsigned index = first; index < first + lanes; ++index) {
        if (thread_at(index).state == State::AtWarpCollective) {
            fail_at(index, thread_at(index).line,
                    "divergent shuffle: not every lane of the mask reaches it");
        }
    }
}

// Runs a warpgroup until it waits for more than its own threads.
void run_warpgroup(unsigned first, unsigned count) {
    const unsigned warps = (count + WARP_SIZE - 1) / WARP_SIZE;
    for (bool met = true; met;) {
        for (unsigned index = first; index < first + count; ++index) {
            thread_at(index).state = State::Ready;
        }
        for (unsigned turn = 0; turn < warps; ++turn) {
            const unsigned lane = in_order(turn, warps) * WARP_SIZE;
            run_warp(first + lane, std::min(WARP_SIZE, count - lane));
        }
        for (unsigned index = first; index < first + count; ++index) {
            const Thread& thread = thread_at(index);
            met &=
                thread.state == State::AtWarpgroupBarrier && thread.line == thread_at(first).line;
        }
    }
}

// Whether the block is at a barrier or has finished. Its threads must all agree.
State state_of_block() {
    const Thread& first = thread_at(0);
    for (unsigned index = 1; index < current.threads; ++index) {
        const Thread& other = thread_at(index);
        if (other.state != first.state || other.line != first.line) {
            const unsigned waiting = first.state != State::Finished ? 0 : index;
            fail_at(waiting, thread_at(waiting).line,
                    "divergent barrier: not every thread of the block reaches it");
        }
    }
    return first.state;
}

// The sanitizer's padding lies between the variables, so it must not watch this, nor may the
// compiler turn the loop into a call of `memcpy`.
__attribute__((no_sanitize("address", "undefined"))) void copy_unwatched(volatile char* to,
                                                                         const volatile char* from,
                                                                         Size bytes) {
    for (Size index = 0; index < bytes; ++index) {
        to[index] = from[index];
    }
}

// The shared memory of a block that has started.
struct Block {
    std::vector<char> static_shared =
        std::vector<char>(current.entry->shared_end - current.entry->shared_begin, POISON);
    std::vector<char> dynamic_shared = std::vector<char>(current.shared_bytes, POISON);
};

// Runs a block until it has finished or is at a barrier of the grid, and gives its first thread.
const Thread& run_block(unsigned number, Block& block) {
    position.block.x = number;
    first_thread = current.is_cooperative ? Size{number} * current.threads : 0;
    char* const static_shared = current.entry->shared_begin;
    copy_unwatched(static_shared, block.static_shared.data(), block.static_shared.size());
    position.dynamic_shared = block.dynamic_shared.data();
    const unsigned groups = (current.threads + WARPGROUP_SIZE - 1) / WARPGROUP_SIZE;
    do {
        for (unsigned turn = 0; turn < groups; ++turn) {
            const unsigned first = in_order(turn, groups) * WARPGROUP_SIZE;
            run_warpgroup(first, std::min(WARPGROUP_SIZE, current.threads - first));
        }
    } while (state_of_block() == State::AtBarrier);
    position.dynamic_shared = nullptr;
    copy_unwatched(block.static_shared.data(), static_shared, block.static_shared.size());
    return thread_at(0);
}

// Each block goes as far as it can before the next one starts, as warps do.
void run_cooperative() {
    std::vector<Block> blocks(current.blocks);
    for (bool is_finished = false; !is_finished;) {
        const Thread* leader = nullptr;
        for (unsigned turn = 0; turn < current.blocks; ++turn) {
            const unsigned number = in_order(turn, current.blocks);
            const Thread& other = run_block(number, blocks[number]);
            leader = leader == nullptr ? &other : leader;
            if (other.state != leader->state || other.line != leader->line) {
                fail_at(0, std::max(other.line, leader->line),
                        "divergent grid barrier: not every block reaches it");
            }
        }
        is_finished = leader == nullptr || leader->state == State::Finished;
    }
}

}  // namespace

void meet_block(int line) { wait(State::AtBarrier, line); }

void meet_warpgroup(int line) { wait(State::AtWarpgroupBarrier, line); }

void meet_grid(int line) {
    if (!current.is_cooperative) {
        fail_at(position.thread.x, line, "a grid barrier among blocks that do not run together");
    }
    wait(State::AtGridBarrier, line);
}

const Collective& meet_warp(unsigned mask, Word value, int line) {
    if ((mask >> position.thread.x % WARP_SIZE & 1U) == 0) {
        fail_at(position.thread.x, line, "a lane is missing from the mask of its own shuffle");
    }
    running->mask = mask;
    running->value = value;
    wait(State::AtWarpCollective, line);
    return *running->collective;
}

void run(const Launch& launch) {
    if (launch.threads == 0 || launch.threads > MOST_THREADS || launch.blocks > __INT_MAX__ ||
        launch.shared_bytes > MOST_SHARED_BYTES) {
        fail("a GPU would refuse this launch for its blocks, threads or shared memory");
    }
    current = launch;
    current.is_cooperative |= launch.blocks == 1;
    const Size at_once = Size{launch.threads} * (current.is_cooperative ? launch.blocks : 1);
    while (threads.size() < at_once) {
        threads.push_back(std::make_unique<Thread>());
    }
    position.block_size = {launch.threads, 1, 1};
    position.grid_size = {launch.blocks, 1, 1};
    if (current.is_cooperative) {
        run_cooperative();
        return;
    }
    for (unsigned turn = 0; turn < launch.blocks; ++turn) {
        Block block;
        run_block(in_order(turn, launch.blocks), block);
    }
}

void fail(const char* finding) {
    std::fprintf(stderr, "%s\n", finding);
    std::_Exit(EXIT_FAILURE);
}

}  // namespace emulator
