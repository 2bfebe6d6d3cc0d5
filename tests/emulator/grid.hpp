// Runs a kernel's grid on the calling thread, one block at a time.
#pragma once

#include <cstddef>

#include "block.hpp"
#include "settings.hpp"

namespace emu {

constexpr unsigned kMaxThreads = 1024;

// Throws a Failure when the kernel faults. Only one call may run at a time.
void run_grid(const Kernel& kernel, const void* argument, unsigned blocks, unsigned threads,
              Settings& settings);

// Fills whole words with what is NaN as f32 and as f64, and neither 0 nor all ones.
void poison(void* start, size_t bytes);

}  // namespace emu
