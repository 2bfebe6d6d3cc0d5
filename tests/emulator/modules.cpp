// Modules and launches. The PTX gives only each kernel's name, argument size and launch bound;
// what runs is the kernel of that name, compiled for the host.
#include <cstdio>
#include <cstring>
#include <string_view>

#include "driver.hpp"
#include "grid.hpp"

namespace emu {
namespace {

constexpr size_t kMaxArgumentBytes = 4096;

// The number that follows `marker` in `text`, or `otherwise`.
unsigned number_after(std::string_view text, std::string_view marker, unsigned otherwise) {
    size_t found = text.find(marker);
    if (found == text.npos) return otherwise;
    return std::strtoul(text.data() + found + marker.size(), nullptr, 10);
}

// Major * 10 + minor, from NVIDIA's release table. Drivers from CUDA 11 on take whatever we have.
unsigned newest_ptx(unsigned driver_version) {
    if (driver_version < 10000) return 62;
    if (driver_version < 11000) return 63 + driver_version % 1000 / 10;
    return ~0u;
}

void check_header(std::string_view ptx) {
    size_t found = ptx.find(".version ");
    unsigned major, minor;
    require(found != ptx.npos && std::sscanf(&ptx[found], ".version %u.%u", &major, &minor) == 2,
            INVALID_PTX, "the image is not PTX");
    require(major * 10 + minor <= newest_ptx(driver().version()), INVALID_PTX);
    require(number_after(ptx, ".target sm_", 0) <= driver().settings.capability, INVALID_PTX);
}

// `entry` runs from a kernel's name up to its body.
Object parse_function(std::string_view entry, Device& device) {
    std::string name(entry.substr(0, entry.find('(')));
    const Kernel* kernel = kKernels;
    while (kernel->name && name != kernel->name) ++kernel;
    if (!kernel->name || kernel->argument_bytes != number_after(entry, "[", 0)) {
        throw Failure{INVALID_PTX, name + " differs between the PTX and the source: is it stale?"};
    }
    require(kernel->argument_bytes <= kMaxArgumentBytes, INVALID_PTX, "an argument over 4 KiB");
    Object function{Kind::function, &device};
    function.kernel = kernel;
    function.max_threads = number_after(entry, ".maxntid", kMaxThreads);
    return function;
}

std::vector<Object> parse_functions(std::string_view ptx, Device& device) {
    constexpr std::string_view kMarker = ".entry ";
    std::vector<Object> functions;
    for (size_t found; (found = ptx.find(kMarker)) != ptx.npos;) {
        ptx.remove_prefix(found + kMarker.size());
        functions.push_back(parse_function(ptx.substr(0, ptx.find('{')), device));
    }
    return functions;
}

std::vector<Handle> functions_of(Handle module) {
    std::vector<Handle> functions;
    for (const auto& [handle, object] : driver().objects) {
        if (object.owner == module) functions.push_back(handle);
    }
    return functions;
}

struct Launch {
    struct alignas(64) Argument {
        char bytes[kMaxArgumentBytes];
    };

    const Kernel* kernel;
    unsigned blocks, threads;
    Argument argument;

    void operator()() const {
        try {
            run_grid(*kernel, &argument, blocks, threads, driver().settings);
            check_red_zones();
        } catch (Failure& failure) {
            failure.fault = kernel->name + (": " + failure.fault);
            throw;
        }
    }
};

}  // namespace

API cuModuleLoadData(Handle* module, const char* ptx) {
    return call(__func__, [&] {
        Device& device = usable_device();
        check_header(ptx);
        std::vector<Object> functions = parse_functions(ptx, device);
        *module = driver().add({Kind::module, &device});
        for (Object& function : functions) {
            function.owner = *module;
            driver().add(function);
        }
    });
}

API cuModuleUnload(Handle module) {
    return releasing_call(__func__, [&] {
        current_device();
        Device& device = *driver().find(module, Kind::module).device;
        device.wait_until_idle();
        for (Handle function : functions_of(module)) driver().remove(function);
        driver().remove(module);
        device.require_usable();
    });
}

API cuModuleGetFunction(Handle* function, Handle module, const char* name) {
    return call(__func__, [&] {
        driver().find(module, Kind::module).device->require_usable();
        for (Handle handle : functions_of(module)) {
            if (std::strcmp(driver().objects.at(handle).kernel->name, name) != 0) continue;
            *function = handle;
            return;
        }
        throw Failure{NOT_FOUND};
    });
}

API cuLaunchKernel(Handle handle, unsigned blocks, unsigned blocks_y, unsigned blocks_z,
                   unsigned threads, unsigned threads_y, unsigned threads_z, unsigned shared_bytes,
                   Handle stream, void** arguments, void** extra) {
    return call(__func__, [&] {
        Device& device = usable_device();
        const Object& function = driver().find(handle, Kind::function);
        require(function.device == &device, INVALID_HANDLE, "the kernel is another device's");
        require(blocks_y == 1 && blocks_z == 1 && threads_y == 1 && threads_z == 1 &&
                    shared_bytes == 0 && arguments && !extra,
                INVALID_VALUE, "only 1-D launches with static shared memory are emulated");
        require(blocks > 0 && blocks <= INT32_MAX && threads > 0, INVALID_VALUE,
                "an empty or oversized grid");
        require(threads <= std::min(function.max_threads, kMaxThreads), INVALID_VALUE,
                "more threads than the kernel's launch bounds allow");

        uint64_t& until_hang = driver().settings.hang_launch;
        if (until_hang > 0 && --until_hang == 0) {
            device.run_until(device.queued);
            device.hung = true;
        }
        ++driver().counts["launches"];
        ++driver().counts[std::string("launches.") + function.kernel->name];
        driver().raise_to("largest_grid", blocks);

        Launch launch{function.kernel, blocks, threads, {}};
        std::memcpy(&launch.argument, arguments[0], function.kernel->argument_bytes);
        enqueue(stream, launch);
    });
}

}  // namespace emu
