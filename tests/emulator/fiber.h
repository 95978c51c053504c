// A function with a stack of its own, which runs only when it is resumed.
#pragma once

#include <sys/mman.h>
#include <ucontext.h>

#include <cstddef>
#include <new>

namespace emulator {

#if defined(__x86_64__)

// `swapcontext` makes a system call on every switch, which would be most of the running time.
// This saves the registers that a callee must keep, and changes stacks.
extern "C" void emulator_switch(void*** save, void** restore);
asm(R"(
    .pushsection .text
emulator_switch:
    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
    ret
    .popsection
)");

class Context {
public:
    // Lays out the stack as if `start` had switched away just before its first instruction.
    void prepare(char* stack, std::size_t bytes, void (*start)()) {
        constexpr int SAVED_REGISTERS = 6;
        void** const return_address = reinterpret_cast<void**>(stack + bytes) - 2;
        *return_address = reinterpret_cast<void*>(start);
        stack_pointer = return_address - SAVED_REGISTERS;
    }

    void switch_to(const Context& other) { emulator_switch(&stack_pointer, other.stack_pointer); }

private:
    void** stack_pointer = nullptr;
};

#else

class Context {
public:
    void prepare(char* stack, std::size_t bytes, void (*start)()) {
        getcontext(&state);
        state.uc_stack.ss_sp = stack;
        state.uc_stack.ss_size = bytes;
        makecontext(&state, start, 0);
    }

    void switch_to(const Context& other) { swapcontext(&state, &other.state); }

private:
    ucontext_t state{};
};

#endif

// It lasts as long as the process, and must not move once it has started.
class Fiber {
public:
    // `body` must never return.
    explicit Fiber(void (*body)()) {
        void* const stack = mmap(nullptr, STACK_BYTES, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
        if (stack == MAP_FAILED || mprotect(stack, GUARD_BYTES, PROT_NONE) != 0) {
            throw std::bad_alloc();
        }
        inside.prepare(static_cast<char*>(stack), STACK_BYTES, body);
    }

    // Runs the fiber until it suspends itself.
    void resume() { outside.switch_to(inside); }

    void suspend() { inside.switch_to(outside); }

private:
    // Twice the local memory that a GPU's thread may have, since sanitizers pad variables.
    static constexpr std::size_t STACK_BYTES = std::size_t{1} << 20;
    static constexpr std::size_t GUARD_BYTES = std::size_t{64} << 10;

    Context inside;
    Context outside;
};

}  // namespace emulator
