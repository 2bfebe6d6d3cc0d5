// Everything that the kernels take from CUDA. The emulated driver supplies the same names for
// the host, so a kernel may use nothing else.
//
// Built in:  threadIdx.x, blockIdx.x, blockDim.x, gridDim.x, __syncthreads, __threadfence,
//            __threadfence_system, atomicAdd, atomicCAS and atomicMin (on u32 and u64), __popc,
//            fmaf, sqrtf, fabsf, fminf, fmaxf, floorf.
// A kernel takes one plain struct by value.
#pragma once

typedef int i32;
typedef unsigned int u32;
typedef long long i64;
typedef unsigned long long u64;

#ifdef __CUDACC__

#define KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads, 1)
#define DEVICE static __device__ __forceinline__
#define SHARED __shared__
#define UNROLL _Pragma("unroll")
#define UNROLL_BY_4 _Pragma("unroll 4")

// All 32 lanes of a warp must reach these together.
DEVICE float warp_exchange(float value, u32 lane_xor) {
    return __shfl_xor_sync(~0u, value, lane_xor);
}
DEVICE u32 warp_exchange(u32 value, u32 lane_xor) { return __shfl_xor_sync(~0u, value, lane_xor); }
DEVICE u32 warp_ballot(bool vote) { return __ballot_sync(~0u, vote); }

DEVICE u32 float_bits(float x) { return __float_as_uint(x); }
DEVICE float fast_exp(float x) { return __expf(x); }
DEVICE float fast_rsqrt(float x) { return rsqrtf(x); }
DEVICE float fast_reciprocal(float x) { return __fdividef(1.0f, x); }

#else
#include "host_device.hpp"
#endif
