// A stand-in libcuda that runs the real kernel sources on the host. It is test equipment: it
// never ships, and its speed says nothing of a GPU's.
//
// This is its state, and the frame around every call. settings.hpp lists what a test can choose,
// and report.cpp what it is told.
#pragma once

#include <unistd.h>

#include <deque>
#include <functional>
#include <map>
#include <mutex>

#include "block.hpp"
#include "settings.hpp"
#include "status.hpp"

#define API extern "C" __attribute__((visibility("default"))) emu::Status

namespace emu {

// Never reused, so a stale one is always noticed. An allocation's handle is its address.
using Handle = uint64_t;

enum class Kind { allocation, pinned, stream, event, module, function, context, green, descriptor };

struct Device {
    uint64_t physical_index = 0;
    Handle primary_context = 0;
    uint64_t references = 0;
    uint64_t allocated_bytes = 0;
    Status lost = SUCCESS;  // What every call gives until the context is destroyed.
    bool hung = false;
    // All streams share one queue, which is one of the orders that CUDA allows.
    std::deque<std::function<void()>> queue;
    uint64_t queued = 0;
    uint64_t finished = 0;

    uint64_t free_bytes() const;
    // Returns the work's place in the queue, and does it at once unless deferred or hung.
    uint64_t enqueue(std::function<void()> work);
    void run_until(uint64_t place);
    // What a real driver does before it frees anything or copies to pageable memory.
    void wait_until_idle();
    void require_usable() const { require(lost == SUCCESS, lost); }
};

struct Object {
    Kind kind;
    Device* device;
    Handle owner = 0;       // The context of a stream, the module of a function, and so on.
    bool excused = false;   // A failure may have kept the caller from releasing it.
    uint64_t bytes = 0;     // Of memory.
    uint64_t place = 0;     // In the queue, of a stream's or an event's latest work.
    uint64_t asked_at = 0;  // The place that it was last queried for.
    unsigned sms = 0;       // Of a descriptor.
    const Kernel* kernel = nullptr;
    unsigned max_threads = 0;
};

struct Driver {
    std::mutex mutex;
    Settings settings = Settings::from_environment();
    bool initialized = false;
    pid_t process = getpid();
    std::deque<Device> devices;
    std::map<Handle, Object> objects;
    Handle latest_handle = 0;

    std::map<std::string, uint64_t> counts;
    std::vector<std::string> faults;
    std::string failed_function;

    unsigned version() const;
    Device& device(int ordinal);
    Handle add(const Object& object);
    Object& find(Handle handle, Kind kind);
    void remove(Handle handle);
    void raise_to(const char* count, uint64_t value);
};

Driver& driver();

// The calling thread's current context and its device; both throw if there is none.
Handle current_context();
Device& current_device();
// The same, if the context is not lost.
Device& usable_device();
void retain_primary_context(Device& device);
void release_primary_context(Device& device);

// Runs `body` as the driver function `name`: locked, counted, and skipped if chosen to fail.
Status call(const char* name, const std::function<void()>& body);
// The same for a call that gives something back. Chosen to fail, it still takes effect, because
// the caller has done its part and the rest is no leak of its making.
Status releasing_call(const char* name, const std::function<void()>& body);

// Queues `work` on `stream`, or with 0 on the current context's default stream.
void enqueue(Handle stream, std::function<void()> work);

// Throws if anything has written just outside an allocation.
void check_red_zones();
void unmap_guarded(Handle address, uint64_t bytes);

// The report's key for unreleased objects of this kind; null if they need no release.
const char* live_count_of(Kind kind);

}  // namespace emu
