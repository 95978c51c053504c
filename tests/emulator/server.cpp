// The emulated GPU: a process that owns its memory and runs its kernels, under sanitizers.
//
// A request on standard input is a `Request` and then its payload. The reply on standard output is
// one word, after the bytes of a `Read`. A finding goes to standard error and ends the process.
// The other end is tests/suite/support/emulator.rs.

#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <vector>

#include "scheduler.h"

namespace {

using emulator::fail;
using emulator::Size;
using emulator::Word;

enum class Command : Word {
    Allocate,     // bytes -> address, or 0
    Free,         // address
    Write,        // address; the bytes
    Read,         // address, bytes
    Copy,         // to, from, bytes
    Find,         // a module's path, a zero, and a symbol -> entry
    Launch,       // entry, blocks, threads, shared bytes; the parameter
    Cooperative,  // as for Launch
};

struct Request {
    Command command;
    Word arguments[4];
    Word payload_bytes;
};

constexpr Size CAPACITY = Size{1} << 30;
constexpr Size ALIGNMENT = 256;

// A kernel that never ends must not hang the tests, nor outlive them.
constexpr unsigned LAUNCH_SECONDS = 300;

std::map<Word, Size> allocations;
Size allocated = 0;

template <class T = void>
T* pointer(Word address) {
    return reinterpret_cast<T*>(address);
}

// The size is exact, so that the sanitizer sees the first byte of an overrun.
Word allocate(Size bytes) {
    void* memory = nullptr;
    if (bytes > CAPACITY - allocated || posix_memalign(&memory, ALIGNMENT, bytes) != 0) {
        return 0;
    }
    std::memset(memory, emulator::POISON, bytes);
    const Word address = reinterpret_cast<Word>(memory);
    allocations[address] = bytes;
    allocated += bytes;
    return address;
}

void release(Word address) {
    allocated -= allocations.at(address);
    allocations.erase(address);
    std::free(pointer(address));
}

Word find(const std::string& path_and_symbol) {
    const Size split = path_and_symbol.find('\0');
    void* const module = dlopen(path_and_symbol.substr(0, split).c_str(), RTLD_NOW);
    const std::string symbol = path_and_symbol.substr(split + 1);
    const void* const entry = module == nullptr ? nullptr : dlsym(module, symbol.c_str());
    if (entry == nullptr) {
        fail(dlerror());
    }
    return reinterpret_cast<Word>(entry);
}

void launch(const Request& request, const std::vector<char>& parameter, bool reverse) {
    const auto [address, blocks, threads, shared_bytes] = request.arguments;
    const auto* const entry = pointer<const emulator::Entry>(address);
    if (parameter.size() != entry->parameter_bytes) {
        fail("the words of the launch are not the size of the kernel's parameter");
    }
    alarm(LAUNCH_SECONDS);
    emulator::run({entry, parameter.data(), static_cast<unsigned>(blocks),
                   static_cast<unsigned>(threads), shared_bytes, reverse,
                   request.command == Command::Cooperative});
    alarm(0);
}

Word serve(const Request& request, const std::vector<char>& payload, bool reverse) {
    const Word* const arguments = request.arguments;
    switch (request.command) {
        case Command::Allocate:
            return allocate(arguments[0]);
        case Command::Free:
            release(arguments[0]);
            return 0;
        case Command::Write:
            std::memcpy(pointer(arguments[0]), payload.data(), payload.size());
            return 0;
        case Command::Read:
            return std::fwrite(pointer(arguments[0]), 1, arguments[1], stdout);
        case Command::Copy:
            std::memcpy(pointer(arguments[0]), pointer(arguments[1]), arguments[2]);
            return 0;
        case Command::Find:
            return find({payload.begin(), payload.end()});
        case Command::Launch:
        case Command::Cooperative:
            launch(request, payload, reverse);
            return 0;
    }
    fail("unknown command");
}

}  // namespace

int main(int count, char** arguments) {
    const bool reverse = count > 1 && std::strcmp(arguments[1], "reverse") == 0;
    Request request{};
    while (std::fread(&request, sizeof request, 1, stdin) == 1) {
        std::vector<char> payload(request.payload_bytes);
        if (!payload.empty() && std::fread(payload.data(), payload.size(), 1, stdin) != 1) {
            fail("a request was cut short");
        }
        const Word reply = serve(request, payload, reverse);
        std::fwrite(&reply, sizeof reply, 1, stdout);
        std::fflush(stdout);
    }
}
