// Reductions and prefix sums over a thread block or a warp. All of its threads must call them.
#pragma once
#include "symmetric.cuh"

DEVICE u32 lane() { return threadIdx.x % 32; }
DEVICE u32 strips_of(u32 items) { return (items + STRIP - 1) / STRIP; }

struct Rank {
    u32 before;
    u32 total;
};

// Prefix sum of votes: how many threads of the block vote yes, and how many before this one.
DEVICE Rank rank_among(bool vote) {
    SHARED u32 counts[STRIP / 32];
    u32 votes = warp_ballot(vote);
    if (lane() == 0) counts[threadIdx.x / 32] = __popc(votes);
    __syncthreads();
    Rank rank = {u32(__popc(votes & ((1u << lane()) - 1))), 0};
    EACH (warp, int(STRIP / 32)) {
        rank.total += counts[warp];
        if (u32(warp) < threadIdx.x / 32) rank.before += counts[warp];
    }
    __syncthreads();
    return rank;
}

// The sum of values[first..end], for a block of STRIP threads.
DEVICE u32 sum_of(const u32* values, u32 first, u32 end) {
    SHARED u32 sums[STRIP / 32];
    u32 sum = 0;
    for (u32 index = first + threadIdx.x; index < end; index += STRIP) sum += values[index];
    EACH (bit, 5) sum += warp_exchange(sum, 1u << bit);
    if (lane() == 0) sums[threadIdx.x / 32] = sum;
    __syncthreads();
    sum = 0;
    EACH (warp, int(STRIP / 32)) sum += sums[warp];
    __syncthreads();
    return sum;
}

// Gives lane l the warp's total of values[l % N]. Each exchange halves what a lane still holds, so
// this takes about N of them, not 5 N.
template <int N, int HELD = N>
DEVICE float warp_total(float* values) {
    if constexpr (HELD > 1) {
        constexpr int HALF = HELD / 2;
        bool is_upper = lane() & HALF;
        EACH (i, HALF) {
            float kept = is_upper ? values[i + HALF] : values[i];
            values[i] = kept + warp_exchange(is_upper ? values[i] : values[i + HALF], u32(HALF));
        }
        return warp_total<N, HALF>(values);
    } else {
        UNROLL for (u32 bit = N; bit < 32; bit *= 2) values[0] += warp_exchange(values[0], bit);
        return values[0];
    }
}
