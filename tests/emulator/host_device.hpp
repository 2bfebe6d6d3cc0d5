// The host's version of every name that kernels/device.cuh allows a kernel.
#pragma once

#include "block.hpp"

// The build finds kernels by this name in the preprocessed source.
using EmulatedKernel = void;
#define KERNEL(threads) extern "C" EmulatedKernel
#define DEVICE static inline
// One block runs at a time, so one copy serves all. The build gathers these into a section,
// which is poisoned before each block.
#define SHARED __attribute__((used)) static
#define UNROLL
#define UNROLL_BY_4

#define threadIdx (emu::block.running->index)
#define blockIdx (emu::block.index)
#define blockDim (emu::block.threads)
#define gridDim (emu::block.blocks)

#define EMU_SITE(kind)                                                        \
    ([] {                                                                     \
        static constexpr emu::Site site{emu::Site::kind, __FILE__, __LINE__}; \
        return &site;                                                         \
    }())

#define __syncthreads() emu::wait_at(EMU_SITE(barrier))
#define warp_exchange(...) emu::exchange_at(EMU_SITE(exchange), __VA_ARGS__)
#define warp_ballot(...) emu::ballot_at(EMU_SITE(ballot), __VA_ARGS__)

#define __threadfence() __atomic_thread_fence(__ATOMIC_ACQ_REL)
#define __threadfence_system() __atomic_thread_fence(__ATOMIC_ACQ_REL)

#define __popc __builtin_popcount
#define fmaf __builtin_fmaf
#define sqrtf __builtin_sqrtf
#define fabsf __builtin_fabsf
#define floorf __builtin_floorf

namespace emu {

__attribute__((always_inline)) inline u32 exchange_at(const Site* site, u32 value, u32 lane_xor) {
    block.running->offered = value;
    wait_at(site);
    return block.exchanged[(threadIdx.x ^ lane_xor) % kWarpSize];
}

__attribute__((always_inline)) inline float exchange_at(const Site* site, float value,
                                                        u32 lane_xor) {
    return __builtin_bit_cast(float, exchange_at(site, __builtin_bit_cast(u32, value), lane_xor));
}

__attribute__((always_inline)) inline u32 ballot_at(const Site* site, bool vote) {
    block.running->offered = vote;
    wait_at(site);
    return block.ballot;
}

// A thread runs undisturbed until it waits, so plain reads and writes are atomic.
template <class Word>
Word replace(Word* address, Word value) {
    Word old = *address;
    *address = value;
    return old;
}

}  // namespace emu

#define EMU_ATOMICS(Word)                                                                 \
    DEVICE Word atomicAdd(Word* at, Word value) { return emu::replace(at, *at + value); } \
    DEVICE Word atomicMin(Word* at, Word value) {                                         \
        return emu::replace(at, value < *at ? value : *at);                               \
    }                                                                                     \
    DEVICE Word atomicCAS(Word* at, Word expected, Word value) {                          \
        return emu::replace(at, *at == expected ? value : *at);                           \
    }
EMU_ATOMICS(u32)
EMU_ATOMICS(u64)

// As in CUDA, a number wins over NaN.
DEVICE float fminf(float a, float b) { return a < b || b != b ? a : b; }
DEVICE float fmaxf(float a, float b) { return a > b || b != b ? a : b; }

DEVICE u32 float_bits(float x) { return __builtin_bit_cast(u32, x); }

// Correctly rounded, or nearly; a GPU's differ in the last bits.
DEVICE float fast_exp(float x) { return __builtin_expf(x); }
DEVICE float fast_rsqrt(float x) { return 1.0f / sqrtf(x); }
DEVICE float fast_reciprocal(float x) { return 1.0f / x; }
