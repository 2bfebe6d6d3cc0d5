#include "driver.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>

// Null in the build that imitates CUDA 10.1.
extern "C" __attribute__((weak)) emu::Status cuGreenCtxDestroy(emu::Handle);

namespace emu {

Driver& driver() {
    static Driver* const only = new Driver;  // Never destroyed: calls may come during exit.
    return *only;
}

unsigned Driver::version() const {
    if (settings.driver_version != 0) return settings.driver_version;
    return cuGreenCtxDestroy ? 12090 : 10010;
}

Device& Driver::device(int ordinal) {
    require(static_cast<size_t>(ordinal) < devices.size(), INVALID_DEVICE);
    return devices[ordinal];
}

Handle Driver::add(const Object& object) {
    objects.emplace(++latest_handle, object);
    return latest_handle;
}

Object& Driver::find(Handle handle, Kind kind) {
    auto found = objects.find(handle);
    Status status = kind == Kind::context ? INVALID_CONTEXT : INVALID_HANDLE;
    if (kind == Kind::allocation || kind == Kind::pinned) status = INVALID_VALUE;
    require(found != objects.end() && found->second.kind == kind, status,
            "a handle that is stale, unknown or of the wrong kind");
    return found->second;
}

void Driver::remove(Handle handle) {
    const Object& object = objects.at(handle);
    if (object.kind == Kind::allocation) object.device->allocated_bytes -= object.bytes;
    if (object.bytes > 0) unmap_guarded(handle, object.bytes);
    objects.erase(handle);
}

void Driver::raise_to(const char* count, uint64_t value) {
    counts[count] = std::max(counts[count], value);
}

uint64_t Device::free_bytes() const {
    const std::vector<uint64_t>& memory = driver().settings.memory;
    uint64_t bound = memory[std::min<size_t>(physical_index, memory.size() - 1)];
    return bound - std::min(bound, allocated_bytes);
}

uint64_t Device::enqueue(std::function<void()> work) {
    queue.push_back(std::move(work));
    ++queued;
    if (!driver().settings.deferred) run_until(queued);
    return queued;
}

void Device::run_until(uint64_t place) {
    while (finished < place && !hung && lost == SUCCESS) {
        std::function<void()> work = std::move(queue.front());
        queue.pop_front();
        ++finished;
        try {
            work();
        } catch (const Failure& failure) {
            lost = failure.status;
            driver().faults.push_back(failure.fault);
        }
    }
}

void Device::wait_until_idle() {
    if (hung && lost == SUCCESS) ++driver().counts["endless_waits"];
    run_until(queued);
}

namespace {

bool is_one_of(const char* name, std::initializer_list<const char*> names) {
    auto same = [&](const char* other) { return std::strcmp(name, other) == 0; };
    return std::any_of(names.begin(), names.end(), same);
}

// The error that this call was chosen to give, if any.
Status chosen_failure(const char* name) {
    Settings& settings = driver().settings;
    bool counted = settings.fail_function.empty() || settings.fail_function == name;
    if (settings.fail_call == 0 || !counted || --settings.fail_call > 0) return SUCCESS;

    Status status = is_one_of(name, {"cuMemAlloc_v2", "cuMemHostAlloc"}) ? OUT_OF_MEMORY : UNKNOWN;
    if (settings.fail_sticky) status = LAUNCH_FAILED;
    if (settings.fail_error != 0) status = static_cast<Status>(settings.fail_error);

    ++driver().counts["failed_calls"];
    driver().failed_function = name;
    for (Device& device : driver().devices) {
        if (settings.fail_sticky && device.references > 0) device.lost = status;
    }
    if (is_one_of(name, {"cuCtxPushCurrent_v2", "cuCtxSetCurrent"})) {
        // This may have been the way in to release things.
        for (auto& [handle, object] : driver().objects) object.excused = true;
    }
    return status;
}

Status run_call(const char* name, const std::function<void()>& body, bool releasing) {
    // A real driver may fail, hang or crash in a forked child.
    if (getpid() != driver().process) std::abort();
    std::lock_guard lock(driver().mutex);
    ++driver().counts["calls"];
    ++driver().counts[std::string("calls.") + name];
    if (driver().settings.init_error == STUB_LIBRARY) return STUB_LIBRARY;
    Status chosen = chosen_failure(name);
    if (chosen != SUCCESS && !releasing) return chosen;
    try {
        require(driver().initialized || is_one_of(name, {"cuInit", "cuDriverGetVersion"}),
                NOT_INITIALIZED);
        body();
        return chosen;
    } catch (const Failure& failure) {
        if (!failure.fault.empty()) driver().faults.push_back(name + (": " + failure.fault));
        return failure.status;
    }
}

}  // namespace

Status call(const char* name, const std::function<void()>& body) {
    return run_call(name, body, false);
}

Status releasing_call(const char* name, const std::function<void()>& body) {
    return run_call(name, body, true);
}

API cuGetErrorName(Status status, const char** name) {
    std::lock_guard lock(driver().mutex);
    if (driver().settings.init_error == STUB_LIBRARY) return STUB_LIBRARY;
    *name = status == SUCCESS ? "CUDA_SUCCESS" : nullptr;
#define EMU_NAME(error, code) \
    if (status == code) *name = "CUDA_ERROR_" #error;
    EMU_ERRORS(EMU_NAME)
    return *name ? SUCCESS : INVALID_VALUE;
}

}  // namespace emu
