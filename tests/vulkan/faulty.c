// A Vulkan driver for tests: Mesa's software one, with a few calls changed by these variables. They are
// read at each call.
//
//   FAULTY_TYPE      the VkPhysicalDeviceType that it claims
//   FAULTY_MEMORY    the bytes that it has
//   FAULTY_FAULT     lost:  the device is lost while it works
//                    reset: it is found lost at a submission
//                    hang:  it never ends its work
//                    wrong: it leaves out half of the columns of every dispatch
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { OUT_OF_DEVICE_MEMORY = -2, DEVICE_LOST = -4, MAX_ALLOCATIONS = 4096 };

typedef void* (*LookUp)(void* handle, const char* name);

static int (*submit)(void*, uint32_t, const void*, uint64_t);
static int (*wait_idle)(void*);
static int (*counter_value)(void*, uint64_t, uint64_t*);
static int (*allocate)(void*, const uint64_t*, const void*, uint64_t*);
static void (*release)(void*, uint64_t, const void*);
static void (*dispatch)(void*, uint32_t, uint32_t, uint32_t);
static void (*properties)(void*, uint32_t*);
static LookUp device_look_up;

static struct { uint64_t handle, bytes; } allocations[MAX_ALLOCATIONS];
static pthread_mutex_t allocating = PTHREAD_MUTEX_INITIALIZER;

static int has(const char* fault) {
    const char* set = getenv("FAULTY_FAULT");
    return set && !strcmp(set, fault);
}

static int faulty_submit(void* queue, uint32_t count, const void* submits, uint64_t fence) {
    return has("reset") ? DEVICE_LOST : has("hang") ? 0 : submit(queue, count, submits, fence);
}

// As a driver's would. The alarm ends a test that has called it.
static int faulty_wait_idle(void* queue) {
    if (has("hang")) alarm(1), pause();
    return wait_idle(queue);
}

static int faulty_counter_value(void* device, uint64_t semaphore, uint64_t* value) {
    return has("lost") ? DEVICE_LOST : counter_value(device, semaphore, value);
}

// The size is the third word of a VkMemoryAllocateInfo.
static int faulty_allocate(void* device, const uint64_t* info, const void* callbacks, uint64_t* handle) {
    const char* limit = getenv("FAULTY_MEMORY");
    uint64_t needed = info[2];
    int free_place = 0, result = OUT_OF_DEVICE_MEMORY;
    pthread_mutex_lock(&allocating);
    for (int i = 0; i < MAX_ALLOCATIONS; ++i) {
        needed += allocations[i].bytes;
        if (!allocations[i].bytes) free_place = i;
    }
    if (!limit || needed <= strtoull(limit, NULL, 10)) result = allocate(device, info, callbacks, handle);
    if (result == 0) allocations[free_place].handle = *handle, allocations[free_place].bytes = info[2];
    pthread_mutex_unlock(&allocating);
    return result;
}

static void faulty_release(void* device, uint64_t handle, const void* callbacks) {
    pthread_mutex_lock(&allocating);
    for (int i = 0; i < MAX_ALLOCATIONS; ++i) {
        if (allocations[i].handle == handle) allocations[i].bytes = 0;
    }
    release(device, handle, callbacks);
    pthread_mutex_unlock(&allocating);
}

static void faulty_dispatch(void* commands, uint32_t x, uint32_t y, uint32_t z) {
    dispatch(commands, has("wrong") ? (x + 1) / 2 : x, y, z);
}

// The type is the fifth field of a VkPhysicalDeviceProperties.
static void faulty_properties(void* adapter, uint32_t* fields) {
    properties(adapter, fields);
    fields[4] = (uint32_t)atoi(getenv("FAULTY_TYPE"));
}

static void* faulty_device_look_up(void* device, const char* name);

#define WRAP(called, own) \
    if (real && !strcmp(name, called)) return *(void**)&own = real, (void*)faulty_##own

static void* wrapped(const char* name, void* real) {
    WRAP("vkQueueSubmit", submit);
    WRAP("vkQueueWaitIdle", wait_idle);
    WRAP("vkGetSemaphoreCounterValue", counter_value);
    WRAP("vkAllocateMemory", allocate);
    WRAP("vkFreeMemory", release);
    WRAP("vkCmdDispatch", dispatch);
    WRAP("vkGetPhysicalDeviceProperties", properties);
    WRAP("vkGetDeviceProcAddr", device_look_up);
    return real;
}

static void* faulty_device_look_up(void* device, const char* name) {
    return wrapped(name, device_look_up(device, name));
}

static void* mesa(const char* name) { return dlsym(dlopen("libvulkan_lvp.so", RTLD_NOW), name); }

void* vk_icdGetInstanceProcAddr(void* instance, const char* name) {
    return wrapped(name, ((LookUp)mesa(__func__))(instance, name));
}

int vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t* version) {
    return ((int (*)(uint32_t*))mesa(__func__))(version);
}
