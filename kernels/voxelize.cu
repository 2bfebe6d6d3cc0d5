// Voxelization: sums a map's points into cells, and hands the cells to the host.
#include "block.cuh"
#include "cell.cuh"

struct alignas(16) FixedPoint {
    Key high;
    u32 low;
};

struct SumPoints {
    // In host memory, as is `has_spilled`.
    FixedPoint* points;
    u32* has_spilled;
    CellTable table;
    u64 count;
};

// A point for which the table has no room is marked, and the host sums it.
KERNEL(STRIP) sum_points(SumPoints job) {
    for (u32 row = blockIdx.x * STRIP + threadIdx.x; row < job.count; row += gridDim.x * STRIP) {
        FixedPoint point = job.points[row];
        if (point.low & DROPPED) continue;
        Cell term;
        term.count = 1;
        EACH (axis, 3) {
            constexpr u32 HIGH_BITS = LOCAL_BITS - LOW_BITS;
            term.key.at[axis] = point.high.at[axis] >> HIGH_BITS;
            term.sum[axis] = (point.high.at[axis] & ((1 << HIGH_BITS) - 1)) << LOW_BITS |
                             (point.low >> LOW_BITS * axis & ((1 << LOW_BITS) - 1));
        }
        EACH (entry, 6) {
            term.products[entry] = u32(term.sum[row_of(entry)]) * u32(term.sum[column_of(entry)]);
        }
        if (add_to(job.table, term) == Added::no_room) {
            job.points[row].low = point.low | SPILLED;
            *job.has_spilled = 1;
        }
    }
}

struct CollectCells {
    const Cell* slots;
    // In host memory: room for a whole strip of cells for each strip of slots, and how many it got.
    Cell* cells;
    u32* counts;
    u64 strips;
};

KERNEL(STRIP) collect_cells(CollectCells job) {
    SHARED u32 occupied[STRIP];
    for (u32 strip = blockIdx.x; strip < job.strips; strip += gridDim.x) {
        const Cell* slots = job.slots + strip * STRIP;
        bool is_occupied = slots[threadIdx.x].count != 0;
        Rank rank = rank_among(is_occupied);
        if (is_occupied) occupied[rank.before] = threadIdx.x;
        if (threadIdx.x == 0) job.counts[strip] = rank.total;
        __syncthreads();
        // Word by word, so that neighbouring threads write neighbouring bytes across the bus.
        for (u32 word = threadIdx.x; word < rank.total * CELL_WORDS; word += STRIP) {
            u32 part = word % CELL_WORDS;
            u64 flips = part == 0 ? 0x8000000080000000ull : part == 1 ? 0x80000000ull : 0;
            u64 value = ((const u64*)(slots + occupied[word / CELL_WORDS]))[part];
            ((u64*)(job.cells + strip * STRIP))[word] = value ^ flips;
        }
    }
}
