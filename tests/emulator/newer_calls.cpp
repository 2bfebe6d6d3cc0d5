// Calls that CUDA 10.1 lacks. The library that imitates it is linked without this file.
#include <algorithm>

#include "driver.hpp"

namespace emu {
namespace {

constexpr unsigned kSmResource = 1;
constexpr unsigned kSmGranule = 2;

// CUdevResource.
struct Resource {
    unsigned type;
    unsigned char internal[92];
    unsigned sms;
    unsigned char reserved[44];
};
static_assert(sizeof(Resource) == 144);

Resource resource_of(unsigned sms) { return {sms > 0 ? kSmResource : 0, {}, sms, {}}; }

void require_version(unsigned version) {
    require(driver().version() >= version, NOT_SUPPORTED, "a driver of this version lacks it");
}

void require_sms(unsigned type) {
    require_version(12040);
    require(type == kSmResource, INVALID_VALUE, "not an SM resource");
}

}  // namespace

API cuDevicePrimaryCtxRelease_v2(int device) {
    return releasing_call(__func__, [&] {
        require_version(11000);
        release_primary_context(driver().device(device));
    });
}

API cuDeviceGetDevResource(int device, Resource* resource, unsigned type) {
    return call(__func__, [&] {
        require_sms(type);
        driver().device(device);
        *resource = resource_of(driver().settings.sms);
    });
}

API cuDevSmResourceSplitByCount(Resource* groups, unsigned* count, const Resource* whole,
                                Resource* rest, unsigned /* flags */, unsigned min_sms) {
    return call(__func__, [&] {
        require_sms(whole->type);
        unsigned all = whole->sms;
        require(min_sms <= all, INVALID_VALUE);
        unsigned rounded = (std::max(min_sms, 1u) + kSmGranule - 1) / kSmGranule * kSmGranule;
        unsigned each = std::min(rounded, all);
        *count = groups ? std::min(*count, all / each) : all / each;
        if (groups) std::fill_n(groups, *count, resource_of(each));
        if (rest) *rest = resource_of(all - *count * each);
    });
}

API cuDevResourceGenerateDesc(Handle* handle, const Resource* resources, unsigned count) {
    return call(__func__, [&] {
        require(count > 0, INVALID_VALUE, "no resources");
        Object descriptor{Kind::descriptor, nullptr};
        for (unsigned i = 0; i < count; ++i) {
            require_sms(resources[i].type);
            descriptor.sms += resources[i].sms;
        }
        *handle = driver().add(descriptor);
    });
}

API cuGreenCtxCreate(Handle* green, Handle descriptor, int ordinal, unsigned flags) {
    return call(__func__, [&] {
        constexpr unsigned kDefaultStream = 1;
        require(flags == kDefaultStream, INVALID_VALUE, "CU_GREEN_CTX_DEFAULT_STREAM is required");
        unsigned sms = driver().find(descriptor, Kind::descriptor).sms;
        Device& device = driver().device(ordinal);
        device.require_usable();
        retain_primary_context(device);
        *green = driver().add({Kind::green, &device, driver().add({Kind::context, &device})});
        driver().counts["green_sms"] = sms;
    });
}

API cuCtxFromGreenCtx(Handle* context, Handle green) {
    return call(__func__, [&] { *context = driver().find(green, Kind::green).owner; });
}

API cuGreenCtxDestroy(Handle handle) {
    return releasing_call(__func__, [&] {
        Object green = driver().find(handle, Kind::green);
        driver().remove(green.owner);
        driver().remove(handle);
        release_primary_context(*green.device);
    });
}

}  // namespace emu
