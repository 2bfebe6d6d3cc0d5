// What a test can choose. Each setting comes from NDT_EMU_<NAME>, the field's name in capitals,
// or later from ndt_emu_set("<NAME>", value).
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace emu {

enum class Order { forward, reverse, shuffle };

struct Settings {
    // The machine.
    uint64_t devices = 1;         // Read once, by cuInit, along with CUDA_VISIBLE_DEVICES.
    uint64_t init_error = 0;      // cuInit's result. With 34, a stub library, every call's.
    uint64_t driver_version = 0;  // 0: 12090, or 10010 in the build without newer calls.
    // Bytes that we can allocate, by device, with commas; the last serves the remaining devices.
    std::vector<uint64_t> memory = {uint64_t{4} << 30};
    uint64_t unreported = 0;      // Of those, the bytes that cuMemGetInfo leaves out, as on a Jetson.
    uint64_t pinned = UINT64_MAX;  // Bytes of host memory that can be pinned, as under WSL2.
    uint64_t sms = 15;
    uint64_t capability = 70;  // Major * 10 + minor.
    uint64_t watchdog = 0;
    uint64_t integrated = 0;
    uint64_t can_map_host_memory = 1;
    uint64_t compute_mode = 0;  // 2 prohibits contexts.

    // The schedule.
    Order block_order = Order::forward;
    Order thread_order = Order::forward;  // Of a block's warps, and of a warp's lanes.
    uint64_t seed = 1;
    uint64_t deferred = 0;  // Queued work runs only once something asks or waits for it.

    // Failures. Counts start at 1 from when they are set, and run down; 0 is never.
    uint64_t fail_call = 0;
    std::string fail_function;  // Count only calls of this name.
    uint64_t fail_sticky = 0;   // The failure also loses every context.
    uint64_t fail_error = 0;    // 0: out of memory, a failed launch or unknown, as suits the call.
    uint64_t hang_launch = 0;   // From this launch on, its device finishes nothing.

    std::string report;  // The file that gets the report.

    // False if there is no such setting, or `value` does not suit it.
    bool set(const std::string& name, const std::string& value);
    // Aborts on a bad setting, which would otherwise leave a test testing something else.
    static Settings from_environment();
};

std::vector<std::string> split_at_commas(const std::string& text);
bool parse(const std::string& text, uint64_t& number);

}  // namespace emu
