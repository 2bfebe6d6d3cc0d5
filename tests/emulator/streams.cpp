// Streams and events: places in their device's queue.
#include "driver.hpp"

namespace emu {
namespace {

Handle create(Kind kind) { return driver().add({kind, &usable_device(), current_context()}); }

void destroy(Handle handle, Kind kind) {
    Device& device = *driver().find(handle, kind).device;
    driver().remove(handle);
    device.require_usable();
}

// With 0, the current context's default stream.
Object& find_stream(Handle handle) {
    if (handle == 0) return driver().find(current_device().primary_context, Kind::context);
    Object& stream = driver().find(handle, Kind::stream);
    require(driver().objects.count(stream.owner), INVALID_HANDLE, "the stream's context is gone");
    return stream;
}

// Deferred work is done on the second asking, so that callers meet both answers.
void query(Object& object) {
    Device& device = *object.device;
    if (object.asked_at == object.place) device.run_until(object.place);
    object.asked_at = object.place;
    device.require_usable();
    require(device.finished >= object.place, NOT_READY);
}

}  // namespace

void enqueue(Handle handle, std::function<void()> work) {
    Device& device = usable_device();
    Object& stream = find_stream(handle);
    require(stream.device == &device, INVALID_HANDLE, "the stream is another device's");
    stream.place = device.enqueue(std::move(work));
    device.require_usable();
}

API cuStreamCreate(Handle* stream, unsigned /* flags */) {
    return call(__func__, [&] { *stream = create(Kind::stream); });
}

API cuStreamDestroy_v2(Handle stream) {
    return releasing_call(__func__, [&] { destroy(stream, Kind::stream); });
}

API cuStreamQuery(Handle stream) {
    return call(__func__, [&] { query(find_stream(stream)); });
}

API cuStreamWaitEvent(Handle stream_handle, Handle event_handle, unsigned flags) {
    return call(__func__, [&] {
        usable_device();
        require(flags == 0, INVALID_VALUE, "flags must be 0");
        Object& stream = find_stream(stream_handle);
        const Object& event = driver().find(event_handle, Kind::event);
        if (event.device == stream.device) stream.place = std::max(stream.place, event.place);
    });
}

API cuEventCreate(Handle* event, unsigned /* flags */) {
    return call(__func__, [&] { *event = create(Kind::event); });
}

API cuEventRecord(Handle event_handle, Handle stream_handle) {
    return call(__func__, [&] {
        Object& event = driver().find(event_handle, Kind::event);
        const Object& stream = find_stream(stream_handle);
        event.device->require_usable();
        // Not a fault, since no other call tells which context a caller's stream is of.
        require(event.owner == (stream_handle ? stream.owner : current_context()), INVALID_HANDLE);
        event.place = stream.place;
    });
}

API cuEventQuery(Handle event) {
    return call(__func__, [&] { query(driver().find(event, Kind::event)); });
}

API cuEventDestroy_v2(Handle event) {
    return releasing_call(__func__, [&] { destroy(event, Kind::event); });
}

}  // namespace emu
