// Starting the driver, and what it says of its devices.
#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "driver.hpp"

namespace emu {
namespace {

// As in CUDA, the list ends before its first entry that names no device.
std::vector<uint64_t> visible_devices(uint64_t count) {
    std::vector<uint64_t> visible;
    const char* list = std::getenv("CUDA_VISIBLE_DEVICES");
    if (!list) {
        for (uint64_t index = 0; index < count; ++index) visible.push_back(index);
        return visible;
    }
    for (const std::string& entry : split_at_commas(list)) {
        uint64_t index;
        if (!parse(entry, index) || index >= count) break;
        visible.push_back(index);
    }
    return visible;
}

// Cards are all of one size, unless that is too small; others hold the part that is not free.
uint64_t total_bytes() {
    const std::vector<uint64_t>& memory = driver().settings.memory;
    return std::max(uint64_t{16} << 30, *std::max_element(memory.begin(), memory.end()));
}

int attribute_value(int attribute) {
    constexpr int kLastOfCuda10_1 = 101;
    require(attribute <= kLastOfCuda10_1 || driver().version() > 10010, INVALID_VALUE);
    const Settings& settings = driver().settings;
    switch (attribute) {
        case 16:
            return settings.sms;
        case 17:
            return settings.watchdog;
        case 18:
            return settings.integrated;
        case 19:
            return settings.can_map_host_memory;
        case 20:
            return settings.compute_mode;
        case 75:
            return settings.capability / 10;
        case 76:
            return settings.capability % 10;
    }
    throw Failure{INVALID_VALUE, "attribute " + std::to_string(attribute) + " is not emulated"};
}

}  // namespace

API cuInit(unsigned flags) {
    return call(__func__, [&] {
        const Settings& settings = driver().settings;
        require(flags == 0, INVALID_VALUE, "flags must be 0");
        require(settings.init_error == 0, static_cast<Status>(settings.init_error));
        if (driver().initialized) return;
        for (uint64_t index : visible_devices(settings.devices)) {
            Device& device = driver().devices.emplace_back();
            device.physical_index = index;
            device.primary_context = driver().add({Kind::context, &device});
        }
        require(!driver().devices.empty(), NO_DEVICE);
        driver().initialized = true;
    });
}

API cuDriverGetVersion(int* version) {
    return call(__func__, [&] { *version = driver().version(); });
}

API cuDeviceGetCount(int* count) {
    return call(__func__, [&] { *count = driver().devices.size(); });
}

API cuDeviceGet(int* device, int ordinal) {
    return call(__func__, [&] {
        driver().device(ordinal);
        *device = ordinal;
    });
}

API cuDeviceGetName(char* name, int length, int device) {
    return call(__func__, [&] {
        require(length > 0, INVALID_VALUE, "no room for the name");
        std::snprintf(name, length, "Emulated GPU %lu", driver().device(device).physical_index);
    });
}

API cuDeviceGetAttribute(int* value, int attribute, int device) {
    return call(__func__, [&] {
        driver().device(device);
        *value = attribute_value(attribute);
    });
}

API cuDeviceTotalMem_v2(size_t* bytes, int device) {
    return call(__func__, [&] {
        driver().device(device);
        *bytes = total_bytes();
    });
}

API cuMemGetInfo_v2(size_t* free, size_t* total) {
    return call(__func__, [&] {
        *free = usable_device().free_bytes();
        *free -= std::min<uint64_t>(*free, driver().settings.unreported);
        *total = total_bytes();
    });
}

}  // namespace emu
