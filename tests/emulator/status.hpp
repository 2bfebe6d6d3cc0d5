// CUDA's result codes, and how a call gives up.
#pragma once

#include <string>

namespace emu {

#define EMU_ERRORS(X)               \
    X(INVALID_VALUE, 1)             \
    X(OUT_OF_MEMORY, 2)             \
    X(NOT_INITIALIZED, 3)           \
    X(STUB_LIBRARY, 34)             \
    X(DEVICE_UNAVAILABLE, 46)       \
    X(NO_DEVICE, 100)               \
    X(INVALID_DEVICE, 101)          \
    X(INVALID_CONTEXT, 201)         \
    X(NO_BINARY_FOR_GPU, 209)       \
    X(INVALID_PTX, 218)             \
    X(UNSUPPORTED_PTX_VERSION, 222) \
    X(INVALID_HANDLE, 400)          \
    X(NOT_FOUND, 500)               \
    X(NOT_READY, 600)               \
    X(ILLEGAL_ADDRESS, 700)         \
    X(LAUNCH_TIMEOUT, 702)          \
    X(MISALIGNED_ADDRESS, 716)      \
    X(LAUNCH_FAILED, 719)           \
    X(NOT_SUPPORTED, 801)           \
    X(SYSTEM_DRIVER_MISMATCH, 803)  \
    X(UNKNOWN, 999)

enum Status : unsigned {
    SUCCESS = 0,
#define EMU_ENUMERATOR(name, code) name = code,
    EMU_ERRORS(EMU_ENUMERATOR)
};

// Thrown to end a call with `status`. A `fault` is a bug in the caller or its kernels, and is
// reported; without one, this is something that a correct program may meet.
struct Failure {
    Status status;
    std::string fault = {};
};

inline void require(bool holds, Status status, const char* fault = "") {
    if (!holds) throw Failure{status, fault};
}

}  // namespace emu
