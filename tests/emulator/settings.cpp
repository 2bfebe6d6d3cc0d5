#include "settings.hpp"

#include <unistd.h>

#include <charconv>
#include <cstdio>
#include <cstdlib>

namespace emu {

std::vector<std::string> split_at_commas(const std::string& text) {
    std::vector<std::string> parts(1);
    for (char letter : text) {
        if (letter == ',') {
            parts.emplace_back();
        } else {
            parts.back() += letter;
        }
    }
    return parts;
}

bool parse(const std::string& text, uint64_t& number) {
    const char* end = text.data() + text.size();
    auto [stop, error] = std::from_chars(text.data(), end, number);
    return error == std::errc() && stop == end;
}

static bool parse(const std::string& text, std::vector<uint64_t>& numbers) {
    numbers.clear();
    for (const std::string& part : split_at_commas(text)) {
        if (!parse(part, numbers.emplace_back())) return false;
    }
    return true;
}

static bool parse(const std::string& text, Order& order) {
    order = text == "shuffle"   ? Order::shuffle
            : text == "reverse" ? Order::reverse
                                : Order::forward;
    return order != Order::forward || text == "forward";
}

static bool parse(const std::string& text, std::string& copy) {
    copy = text;
    return true;
}

bool Settings::set(const std::string& name, const std::string& value) {
    if (name == "DEVICES") return parse(value, devices);
    if (name == "INIT_ERROR") return parse(value, init_error);
    if (name == "DRIVER_VERSION") return parse(value, driver_version);
    if (name == "MEMORY") return parse(value, memory);
    if (name == "UNREPORTED") return parse(value, unreported);
    if (name == "PINNED") return parse(value, pinned);
    if (name == "SMS") return parse(value, sms);
    if (name == "CAPABILITY") return parse(value, capability);
    if (name == "WATCHDOG") return parse(value, watchdog);
    if (name == "INTEGRATED") return parse(value, integrated);
    if (name == "CAN_MAP_HOST_MEMORY") return parse(value, can_map_host_memory);
    if (name == "COMPUTE_MODE") return parse(value, compute_mode);
    if (name == "BLOCK_ORDER") return parse(value, block_order);
    if (name == "THREAD_ORDER") return parse(value, thread_order);
    if (name == "SEED") return parse(value, seed);
    if (name == "DEFERRED") return parse(value, deferred);
    if (name == "FAIL_CALL") return parse(value, fail_call);
    if (name == "FAIL_FUNCTION") return parse(value, fail_function);
    if (name == "FAIL_STICKY") return parse(value, fail_sticky);
    if (name == "FAIL_ERROR") return parse(value, fail_error);
    if (name == "HANG_LAUNCH") return parse(value, hang_launch);
    if (name == "REPORT") return parse(value, report);
    return false;
}

Settings Settings::from_environment() {
    const std::string prefix = "NDT_EMU_";
    Settings settings;
    for (char** entry = environ; *entry; ++entry) {
        std::string variable = *entry;
        if (variable.rfind(prefix, 0) != 0) continue;
        size_t equals = variable.find('=');
        std::string name = variable.substr(prefix.size(), equals - prefix.size());
        if (!settings.set(name, variable.substr(equals + 1))) {
            std::fprintf(stderr, "emulated driver: bad setting %s\n", *entry);
            std::abort();
        }
    }
    return settings;
}

}  // namespace emu
