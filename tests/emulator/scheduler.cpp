// Each thread is a fiber, and runs until it must wait for others. Each warp goes as far as it can
// before the next one starts. That is the widest skew that a GPU allows, so a missing barrier gives
// a wrong answer in one of the two orders.

#include "scheduler.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <string>
#include <vector>

#include "fiber.h"

namespace emulator {

Position position;

namespace {

constexpr unsigned MOST_THREADS = 1024;
constexpr Size MOST_SHARED_BYTES = Size{48} << 10;

enum class State { Ready, AtWarpMeeting, AtBarrier, Finished };

void run_kernels();

struct Thread {
    Fiber fiber{run_kernels};
    State state = State::Finished;
    // Where it waits, and in a warp's meeting for whom and with what.
    int line = 0;
    unsigned mask = 0;
    Word value = 0;
    Meeting meeting{};
};

// Later blocks and launches reuse the threads of earlier ones.
std::deque<Thread> threads;
Thread* running = nullptr;
Launch current;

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

// Holds the meeting that `caller` waits for, if all the live lanes of its mask have come.
bool try_meeting(unsigned first, unsigned lanes, const Thread& caller) {
    Meeting meeting{};
    for (unsigned lane = 0; lane < lanes; ++lane) {
        const Thread& other = threads[first + lane];
        if ((caller.mask >> lane & 1U) == 0 || other.state == State::Finished) {
            continue;
        }
        if (other.state != State::AtWarpMeeting || other.line != caller.line ||
            other.mask != caller.mask) {
            return false;
        }
        meeting.present |= 1U << lane;
        meeting.values[lane] = other.value;
    }
    for (unsigned lane = 0; lane < lanes; ++lane) {
        if ((meeting.present >> lane & 1U) != 0) {
            threads[first + lane].meeting = meeting;
            threads[first + lane].state = State::Ready;
        }
    }
    return true;
}

// Runs a warp until each of its lanes has finished or is at a barrier.
void run_warp(unsigned first, unsigned lanes) {
    for (bool met = true; met;) {
        for (unsigned turn = 0; turn < lanes; ++turn) {
            position.thread.x = first + in_order(turn, lanes);
            running = &threads[position.thread.x];
            if (running->state == State::Ready) {
                running->fiber.resume();
            }
        }
        met = false;
        for (unsigned index = first; index < first + lanes; ++index) {
            const Thread& thread = threads[index];
            if (thread.state == State::AtWarpMeeting && try_meeting(first, lanes, thread)) {
                met = true;
            }
        }
    }
    for (unsigned index = first; index < first + lanes; ++index) {
        if (threads[index].state == State::AtWarpMeeting) {
            fail_at(index, threads[index].line,
                    "divergent shuffle: not every lane of the mask reaches it");
        }
    }
}

// Whether the block is at a barrier, as opposed to finished. Its threads must all agree.
bool is_at_barrier() {
    const Thread& first = threads[0];
    for (unsigned index = 1; index < current.threads; ++index) {
        const Thread& other = threads[index];
        if (other.state != first.state || other.line != first.line) {
            const unsigned waiting = first.state == State::AtBarrier ? 0 : index;
            fail_at(waiting, threads[waiting].line,
                    "divergent barrier: not every thread of the block reaches it");
        }
    }
    return first.state == State::AtBarrier;
}

// The sanitizer's padding lies between the variables, so it must not watch this, nor may the
// compiler turn the loop into a call of `memset`.
__attribute__((no_sanitize("address", "undefined"))) void poison_static_shared(const Entry& entry) {
    for (volatile char* byte = entry.shared_begin; byte != entry.shared_end; ++byte) {
        *byte = POISON;
    }
}

void run_block() {
    poison_static_shared(*current.entry);
    std::vector<char> dynamic_shared(current.shared_bytes, POISON);
    position.dynamic_shared = dynamic_shared.data();
    const unsigned warps = (current.threads + WARP_SIZE - 1) / WARP_SIZE;
    do {
        for (unsigned index = 0; index < current.threads; ++index) {
            threads[index].state = State::Ready;
        }
        for (unsigned turn = 0; turn < warps; ++turn) {
            const unsigned first = in_order(turn, warps) * WARP_SIZE;
            run_warp(first, std::min(WARP_SIZE, current.threads - first));
        }
    } while (is_at_barrier());
    position.dynamic_shared = nullptr;
}

}  // namespace

void meet_block(int line) { wait(State::AtBarrier, line); }

const Meeting& meet_warp(unsigned mask, Word value, int line) {
    if ((mask >> position.thread.x % WARP_SIZE & 1U) == 0) {
        fail_at(position.thread.x, line, "a lane is missing from the mask of its own shuffle");
    }
    running->mask = mask;
    running->value = value;
    wait(State::AtWarpMeeting, line);
    return running->meeting;
}

void run(const Launch& launch) {
    if (launch.threads == 0 || launch.threads > MOST_THREADS || launch.blocks > __INT_MAX__ ||
        launch.shared_bytes > MOST_SHARED_BYTES) {
        fail("a GPU would refuse this launch for its blocks, threads or shared memory");
    }
    current = launch;
    threads.resize(std::max<Size>(threads.size(), launch.threads));
    position.block_size = {launch.threads, 1, 1};
    position.grid_size = {launch.blocks, 1, 1};
    for (unsigned turn = 0; turn < launch.blocks; ++turn) {
        position.block.x = in_order(turn, launch.blocks);
        run_block();
    }
}

void fail(const char* finding) {
    std::fprintf(stderr, "%s\n", finding);
    std::_Exit(EXIT_FAILURE);
}

}  // namespace emulator
