// The running block: what compiled kernels share with the scheduler in grid.cpp. It includes no
// system header, so that a kernel cannot come to depend on one.
#pragma once

#include "fiber.hpp"

#pragma GCC visibility push(hidden)
namespace emu {

constexpr unsigned kWarpSize = 32;

// A place in a kernel's source where a thread waits for others. Compared by address.
struct Site {
    enum Kind { barrier, exchange, ballot, end } kind;
    const char* file;
    int line;
};

struct Index {
    unsigned x;
};

struct Thread {
    Fiber fiber;
    Thread* next;  // The lane that runs after this one; after the last, the scheduler.
    const Site* waits_at;
    Index index;
    unsigned offered;  // Its part in a warp operation.
};

struct Block {
    Thread* running;
    Index index, threads, blocks;
    // The outcome of the running warp's latest operation.
    unsigned exchanged[kWarpSize];
    unsigned ballot;
};

extern Block block;

__attribute__((always_inline)) inline void wait_at(const Site* site) {
    Thread* self = block.running;
    self->waits_at = site;
    block.running = self->next;
    switch_fiber(&self->fiber, &self->next->fiber);
}

struct Kernel {
    const char* name;
    void (*run)(const void* argument);
    unsigned long argument_bytes;
};

// Ends with a null name. tests/common/emulator.rs generates it from the kernels' source.
extern const Kernel kKernels[];

template <class Argument>
Argument argument_of(void (*kernel)(Argument));

template <auto kernel>
constexpr Kernel describe(const char* name) {
    using Argument = decltype(argument_of(kernel));
    auto run = [](const void* argument) { kernel(*static_cast<const Argument*>(argument)); };
    return {name, run, sizeof(Argument)};
}

}  // namespace emu
#pragma GCC visibility pop
