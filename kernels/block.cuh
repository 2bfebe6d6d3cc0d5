// What the threads of a block do together. All of them must call these.
#pragma once
#include "symmetric.cuh"

// The threads of every kernel but `descend`, and the items of a tile.
constexpr u32 TILE = 256;

DEVICE u32 lane() { return threadIdx.x % 32; }
DEVICE u32 tiles_of(u32 items) { return (items + TILE - 1) / TILE; }

struct Rank {
    u32 before;
    u32 total;
};

// How many threads of a tile vote yes, and how many of them come before this one.
DEVICE Rank rank_among(bool vote) {
    SHARED u32 counts[TILE / 32];
    u32 votes = warp_ballot(vote);
    if (lane() == 0) counts[threadIdx.x / 32] = __popc(votes);
    __syncthreads();
    Rank rank = {u32(__popc(votes & ((1u << lane()) - 1))), 0};
    EACH (warp, int(TILE / 32)) {
        rank.total += counts[warp];
        if (u32(warp) < threadIdx.x / 32) rank.before += counts[warp];
    }
    __syncthreads();
    return rank;
}

// The sum of values[first..end], for a tile's threads.
DEVICE u32 sum_of(const u32* values, u32 first, u32 end) {
    SHARED u32 sums[TILE / 32];
    u32 sum = 0;
    for (u32 index = first + threadIdx.x; index < end; index += TILE) sum += values[index];
    EACH (bit, 5) sum += warp_exchange(sum, 1u << bit);
    if (lane() == 0) sums[threadIdx.x / 32] = sum;
    __syncthreads();
    sum = 0;
    EACH (warp, int(TILE / 32)) sum += sums[warp];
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
