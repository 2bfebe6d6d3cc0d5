// Kernels that test the emulated driver itself: one correct, the others each with one bug.
#include "device.cuh"

struct Args {
    u32* words;
    i64 index;
};

template <u32 warps>
DEVICE float block_sum(float value, bool synchronize) {
    SHARED float sums[warps];
    for (u32 lane_xor = 16; lane_xor > 0; lane_xor /= 2) value += warp_exchange(value, lane_xor);
    if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = value;
    if (synchronize) __syncthreads();
    float sum = 0.0f;
    for (u32 warp = 0; warp < warps; ++warp) sum += sums[warp];
    return sum;
}

// words[0] gains the sum of the threads' numbers, and words[1] how many are multiples of 3.
// From words[3] on come the blocks, in the order that they ran.
KERNEL(128) sum_threads(Args args) {
    u32 number = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = block_sum<4>(number, true);
    u32 votes = warp_ballot(number % 3 == 0);
    if (threadIdx.x % 32 == 0) atomicAdd(&args.words[1], (u32)__popc(votes));
    if (threadIdx.x == 0) {
        atomicAdd(&args.words[0], (u32)sum);
        args.words[3 + atomicAdd(&args.words[2], 1u)] = blockIdx.x;
    }
}

// Only the warp that happens to run last sees every part of the sum; others see NaN.
KERNEL(128) omit_barrier(Args args) {
    float sum = block_sum<4>(1.0f, false);
    if (threadIdx.x == 0) args.words[blockIdx.x] = sum == sum ? (u32)sum : 0;
}

KERNEL(128) skip_barrier(Args args) {
    if (threadIdx.x < args.index) __syncthreads();
}

KERNEL(128) split_barrier(Args args) {
    if (threadIdx.x < args.index) {
        __syncthreads();
    } else {
        __syncthreads();
    }
}

KERNEL(128) skip_exchange(Args args) {
    if (threadIdx.x < args.index) args.words[0] = warp_exchange(threadIdx.x, 1u);
}

KERNEL(128) write_word(Args args) { args.words[args.index] = 1; }

KERNEL(128) write_shared(Args args) {
    SHARED u32 slots[4];
    slots[args.index] = 1;
    args.words[0] = slots[0];
}

KERNEL(128) write_at_byte(Args args) { *(u32*)((char*)args.words + args.index) = 1; }

KERNEL(128) convert_float(Args args) { args.words[0] = (u32)(float)args.index; }
