// What a test is told, as key=value lines, and the two functions that it can call in mid-run.
#include <cstdio>

#include "driver.hpp"

namespace emu {

const char* live_count_of(Kind kind) {
    switch (kind) {
        case Kind::allocation:
            return "live_allocations";
        case Kind::pinned:
            return "live_pinned_buffers";
        case Kind::stream:
            return "live_streams";
        case Kind::event:
            return "live_events";
        case Kind::module:
            return "live_modules";
        case Kind::green:
            return "live_green_contexts";
        default:
            return nullptr;
    }
}

namespace {

// Present even when 0. There are also calls.<function> and launches.<kernel>.
constexpr const char* kCounts[] = {
    "calls",
    "failed_calls",  // Those chosen to fail.
    "launches",
    "largest_grid",
    "green_sms",          // Of the latest green context.
    "peak_device_bytes",  // On any one device.
    "endless_waits",      // Calls that would never return from a real driver with a hung device.
    "context_depth",      // Summed over the host's threads.
    "live_device_bytes",
    "live_allocations",
    "live_pinned_buffers",
    "live_streams",
    "live_events",
    "live_modules",
    "live_green_contexts",
    "live_context_references",
};

std::string report() {
    std::map<std::string, uint64_t> counts = driver().counts;
    for (const char* key : kCounts) counts.emplace(key, 0);
    for (const auto& [handle, object] : driver().objects) {
        if (const char* key = live_count_of(object.kind)) ++counts[key];
    }
    for (const Device& device : driver().devices) {
        counts["live_device_bytes"] += device.allocated_bytes;
        counts["live_context_references"] += device.references;
    }
    std::string text = "failed_function=" + driver().failed_function + "\n";
    for (const auto& [key, count] : counts) text += key + "=" + std::to_string(count) + "\n";
    for (const std::string& fault : driver().faults) text += "fault=" + fault + "\n";
    return text;
}

}  // namespace

// Writes the report to the file that REPORT names, as also happens at exit.
API ndt_emu_write_report() {
    std::lock_guard lock(driver().mutex);
    std::FILE* file = std::fopen(driver().settings.report.c_str(), "w");
    if (!file) return INVALID_VALUE;
    bool written = std::fputs(report().c_str(), file) >= 0;
    return std::fclose(file) == 0 && written ? SUCCESS : UNKNOWN;
}

API ndt_emu_set(const char* name, const char* value) {
    std::lock_guard lock(driver().mutex);
    return driver().settings.set(name, value) ? SUCCESS : INVALID_VALUE;
}

__attribute__((destructor)) static void report_at_exit() { ndt_emu_write_report(); }

}  // namespace emu
