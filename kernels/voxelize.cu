// Sums a map's points into cells, and hands the cells to the host.
#include "block.cuh"
#include "cell.cuh"

struct alignas(16) FixedPoint {
    Key high;
    u32 low;
};
constexpr u32 DROPPED = 1u << 30;
constexpr u32 SPILLED = 1u << 31;

struct SumPoints {
    // In host memory, as is `has_spilled`.
    FixedPoint* points;
    u32* has_spilled;
    CellTable table;
    u64 count;
};

// A point for which the table has no room is marked, and the host sums it.
KERNEL(TILE) sum_points(SumPoints job) {
    for (u32 row = blockIdx.x * TILE + threadIdx.x; row < job.count; row += gridDim.x * TILE) {
        FixedPoint point = job.points[row];
        if (point.low & DROPPED) continue;
        Cell share;
        share.count = 1;
        EACH (axis, 3) {
            share.key.at[axis] = point.high.at[axis] >> 2;
            share.sum[axis] = (point.high.at[axis] & 3) << 10 | (point.low >> 10 * axis & 1023);
        }
        EACH (entry, 6) {
            share.products[entry] =
                u32(share.sum[row_of(entry)]) * u32(share.sum[column_of(entry)]);
        }
        if (add_to(job.table, share) == Added::no_room) {
            job.points[row].low = point.low | SPILLED;
            *job.has_spilled = 1;
        }
    }
}

struct CollectCells {
    const Cell* slots;
    // In host memory: room for a whole tile of cells for each tile of slots, and how many it got.
    Cell* cells;
    u32* counts;
    u64 tiles;
};

KERNEL(TILE) collect_cells(CollectCells job) {
    SHARED u32 occupied[TILE];
    for (u32 tile = blockIdx.x; tile < job.tiles; tile += gridDim.x) {
        const Cell* slots = job.slots + tile * TILE;
        bool is_occupied = slots[threadIdx.x].count != 0;
        Rank rank = rank_among(is_occupied);
        if (is_occupied) occupied[rank.before] = threadIdx.x;
        if (threadIdx.x == 0) job.counts[tile] = rank.total;
        __syncthreads();
        // Word by word, so that neighbouring threads write neighbouring bytes across the bus.
        for (u32 word = threadIdx.x; word < rank.total * CELL_WORDS; word += TILE) {
            u32 part = word % CELL_WORDS;
            u64 flips = part == 0 ? 0x8000000080000000ull : part == 1 ? 0x80000000ull : 0;
            u64 value = ((const u64*)(slots + occupied[word / CELL_WORDS]))[part];
            ((u64*)(job.cells + tile * TILE))[word] = value ^ flips;
        }
    }
}
