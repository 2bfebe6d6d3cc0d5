// Primary contexts, and each host thread's stack of current ones.
#include "driver.hpp"

namespace emu {
namespace {

thread_local std::vector<Handle> stack;

void push(Handle context) {
    driver().find(context, Kind::context);
    stack.push_back(context);
    ++driver().counts["context_depth"];
}

void pop() {
    stack.pop_back();
    --driver().counts["context_depth"];
}

// A real driver takes back all that a context still holds. That would hide leaks from a test,
// and not from a process in which someone else keeps the context alive, so they are counted.
void destroy_primary_context(Device& device) {
    device.wait_until_idle();
    std::vector<Handle> held;
    for (const auto& [handle, object] : driver().objects) {
        if (object.device != &device || handle == device.primary_context) continue;
        held.push_back(handle);
        const char* count = live_count_of(object.kind);
        if (count && !object.excused && device.lost == SUCCESS) ++driver().counts[count];
    }
    for (Handle handle : held) driver().remove(handle);
    device.queue.clear();
    device.finished = device.queued;
    device.lost = SUCCESS;
    device.hung = false;
}

}  // namespace

Handle current_context() {
    require(!stack.empty(), INVALID_CONTEXT);
    return stack.back();
}

Device& current_device() {
    Device& device = *driver().find(current_context(), Kind::context).device;
    require(device.references > 0, INVALID_CONTEXT, "the current context was released");
    return device;
}

Device& usable_device() {
    Device& device = current_device();
    device.require_usable();
    return device;
}

void retain_primary_context(Device& device) {
    constexpr uint64_t kProhibited = 2;
    require(driver().settings.compute_mode != kProhibited, DEVICE_UNAVAILABLE);
    ++device.references;
}

void release_primary_context(Device& device) {
    require(device.references > 0, INVALID_CONTEXT, "more releases than retains");
    if (--device.references == 0) destroy_primary_context(device);
}

API cuDevicePrimaryCtxRetain(Handle* context, int device) {
    return call(__func__, [&] {
        retain_primary_context(driver().device(device));
        *context = driver().device(device).primary_context;
    });
}

API cuDevicePrimaryCtxRelease(int device) {
    return releasing_call(__func__, [&] { release_primary_context(driver().device(device)); });
}

API cuCtxPushCurrent_v2(Handle context) {
    return call(__func__, [&] { push(context); });
}

API cuCtxPopCurrent_v2(Handle* context) {
    return releasing_call(__func__, [&] {
        require(!stack.empty(), INVALID_CONTEXT, "no context to pop");
        if (context) *context = stack.back();
        pop();
    });
}

API cuCtxGetCurrent(Handle* context) {
    return call(__func__, [&] { *context = stack.empty() ? 0 : stack.back(); });
}

API cuCtxSetCurrent(Handle context) {
    return (context ? call : releasing_call)(__func__, [&] {
        if (!stack.empty()) pop();
        if (context) push(context);
    });
}

}  // namespace emu
