// Device and pinned memory. Each allocation lies between inaccessible guards, which stop a stray
// access at once; red zones fill the rest of its first and last page, and are checked after each
// launch.
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "driver.hpp"
#include "grid.hpp"

namespace emu {
namespace {

constexpr uint64_t kAlignment = 256;
constexpr uint64_t kGuardBytes = 1 << 20;
constexpr char kRedZoneByte = 0x5c;
constexpr size_t kQuarantined = 8;

uint64_t round_up(uint64_t value, uint64_t step) { return (value + step - 1) / step * step; }
char* at(uint64_t address) { return reinterpret_cast<char*>(address); }

// guard | red zone | allocation | red zone, under 256 bytes | guard
struct Layout {
    uint64_t accessible, before, after;

    explicit Layout(uint64_t bytes)
        : accessible(round_up(bytes, getpagesize())),
          before(accessible - round_up(bytes, kAlignment)),
          after(accessible - before - bytes) {}

    uint64_t mapped() const { return accessible + 2 * kGuardBytes; }
};

void* map_inaccessible(void* address, uint64_t bytes) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0);
    return mmap(address, bytes, PROT_NONE, flags, -1, 0);
}

Handle allocate(Kind kind, Device& device, uint64_t bytes) {
    require(bytes > 0, INVALID_VALUE, "an allocation of 0 bytes");
    require(bytes < uint64_t{1} << 46, OUT_OF_MEMORY);
    Layout layout(bytes);
    void* mapped = map_inaccessible(nullptr, layout.mapped());
    require(mapped != MAP_FAILED, OUT_OF_MEMORY);
    char* first_page = static_cast<char*>(mapped) + kGuardBytes;
    if (mprotect(first_page, layout.accessible, PROT_READ | PROT_WRITE) != 0) {
        munmap(mapped, layout.mapped());
        throw Failure{OUT_OF_MEMORY};
    }
    char* start = first_page + layout.before;
    poison(start, bytes + layout.after);
    std::memset(first_page, kRedZoneByte, layout.before);
    std::memset(start + bytes, kRedZoneByte, layout.after);

    Object object{kind, &device};
    object.bytes = bytes;
    return driver().objects.emplace(reinterpret_cast<Handle>(start), object).first->first;
}

void release(Handle address, Kind kind) {
    current_device();
    Device& device = *driver().find(address, kind).device;
    device.wait_until_idle();
    driver().remove(address);
    device.require_usable();
}

bool is_intact(const char* zone, uint64_t bytes) {
    return bytes == 0 || (*zone == kRedZoneByte && std::memcmp(zone, zone + 1, bytes - 1) == 0);
}

// The allocation that holds the range, or null if it starts in none.
const Object* holder(uint64_t address, uint64_t bytes) {
    auto above = driver().objects.upper_bound(address);
    if (above == driver().objects.begin()) return nullptr;
    const auto& [start, object] = *std::prev(above);
    uint64_t offset = address - start;
    if (object.bytes == 0 || offset > object.bytes) return nullptr;
    require(bytes <= object.bytes - offset, INVALID_VALUE, "a range ends outside its allocation");
    return &object;
}

void require_on_device(uint64_t address, uint64_t bytes) {
    require(bytes == 0 || holder(address, bytes), INVALID_VALUE,
            "a range starts outside every allocation");
}

}  // namespace

void unmap_guarded(Handle address, uint64_t bytes) {
    // The latest few stay reserved, so that a use after the free faults.
    static auto& quarantine = *new std::deque<std::pair<char*, uint64_t>>;
    Layout layout(bytes);
    quarantine.emplace_back(at(address - layout.before - kGuardBytes), layout.mapped());
    map_inaccessible(quarantine.back().first, quarantine.back().second);
    if (quarantine.size() > kQuarantined) {
        munmap(quarantine.front().first, quarantine.front().second);
        quarantine.pop_front();
    }
}

void check_red_zones() {
    for (const auto& [address, object] : driver().objects) {
        Layout layout(object.bytes);
        bool before = is_intact(at(address - layout.before), layout.before);
        if (before && is_intact(at(address + object.bytes), layout.after)) continue;
        throw Failure{ILLEGAL_ADDRESS, std::string("a write outside an allocation, just ") +
                                           (before ? "after" : "before") + " one of " +
                                           std::to_string(object.bytes) + " bytes"};
    }
}

API cuMemAlloc_v2(Handle* address, size_t bytes) {
    return call(__func__, [&] {
        Device& device = usable_device();
        require(bytes <= device.free_bytes(), OUT_OF_MEMORY);
        *address = allocate(Kind::allocation, device, bytes);
        device.allocated_bytes += bytes;
        driver().raise_to("peak_device_bytes", device.allocated_bytes);
    });
}

API cuMemFree_v2(Handle address) {
    return releasing_call(__func__, [&] { release(address, Kind::allocation); });
}

API cuMemHostAlloc(Handle* address, size_t bytes, unsigned /* flags */) {
    return call(__func__, [&] {
        uint64_t pinned = bytes;
        for (const auto& [handle, object] : driver().objects) {
            if (object.kind == Kind::pinned) pinned += object.bytes;
        }
        require(pinned <= driver().settings.pinned, OUT_OF_MEMORY);
        *address = allocate(Kind::pinned, usable_device(), bytes);
    });
}

API cuMemFreeHost(Handle address) {
    return releasing_call(__func__, [&] { release(address, Kind::pinned); });
}

API cuMemHostGetDevicePointer_v2(Handle* on_device, Handle on_host, unsigned flags) {
    return call(__func__, [&] {
        usable_device();
        require(driver().settings.can_map_host_memory, NOT_SUPPORTED);
        const Object* object = holder(on_host, 1);
        require(object && object->kind == Kind::pinned, INVALID_VALUE, "the memory is not pinned");
        require(flags == 0, INVALID_VALUE, "flags must be 0");
        *on_device = on_host;
    });
}

// An address that is none of CUDA's is no error, and leaves zeros.
API cuPointerGetAttributes(unsigned count, const unsigned* names, void** values, Handle address) {
    enum { kMemoryType = 2, kDeviceOrdinal = 9, kRangeStart = 11, kRangeSize = 12 };
    return call(__func__, [&] {
        auto above = driver().objects.upper_bound(address);
        const auto& [start, object] = *std::prev(above, above != driver().objects.begin());
        bool is_known = address - start < object.bytes;
        for (unsigned i = 0; i < count; ++i) {
            auto give = [&](auto value) { *static_cast<decltype(value)*>(values[i]) = value * is_known; };
            int ordinal = 0;
            while (is_known && &driver().device(ordinal) != object.device) ++ordinal;
            switch (names[i]) {
                case kMemoryType: give(object.kind == Kind::pinned ? 1u : 2u); break;
                case kDeviceOrdinal: give(ordinal); break;
                case kRangeStart: give(start); break;
                case kRangeSize: give(object.bytes); break;
                default: throw Failure{INVALID_VALUE, "an attribute that is not emulated"};
            }
        }
    });
}

API cuMemcpyHtoDAsync_v2(Handle to, Handle from, size_t bytes, Handle stream) {
    return call(__func__, [&] {
        usable_device();
        require_on_device(to, bytes);
        if (holder(from, bytes)) {
            enqueue(stream, [=] { std::memcpy(at(to), at(from), bytes); });
        } else {
            // Pageable memory is read before the call returns.
            enqueue(stream, [to, staged = std::string(at(from), bytes)] {
                staged.copy(at(to), staged.size());
            });
        }
    });
}

API cuMemcpyDtoHAsync_v2(Handle to, Handle from, size_t bytes, Handle stream) {
    return call(__func__, [&] {
        Device& device = usable_device();
        require_on_device(from, bytes);
        bool pageable = !holder(to, bytes);
        enqueue(stream, [=] { std::memcpy(at(to), at(from), bytes); });
        if (pageable) device.wait_until_idle();
        device.require_usable();
    });
}

API cuMemsetD32Async(Handle to, uint32_t value, size_t count, Handle stream) {
    return call(__func__, [&] {
        usable_device();
        require(to % 4 == 0 && count <= SIZE_MAX / 4, INVALID_VALUE, "not a range of words");
        require_on_device(to, count * 4);
        enqueue(stream, [=] { std::fill_n(reinterpret_cast<uint32_t*>(to), count, value); });
    });
}

}  // namespace emu
