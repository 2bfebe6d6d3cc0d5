// Twin of src/ndt/downsample.rs: the first usable row of each leaf is kept, in order.
#include "block.cuh"
#include "scan.cuh"

struct ReadRows {
    CallersPoints points;
    // In host memory. Each holds a row's number as its x, and gets that row.
    Point* rows;
    u64 count;
};

// The rows from which the host chooses the pivot and the thinning of a scan that is on the device.
KERNEL(STRIP) read_rows(ReadRows job) {
    for (u32 at = blockIdx.x * STRIP + threadIdx.x; at < job.count; at += gridDim.x * STRIP)
        job.rows[at] = point_at(job.points, u32(job.rows[at].at[0]));
}

struct Downsample {
    DeviceScan scan;
    // No records, unless the scan is on the device.
    CallersPoints points;
    Point pivot_m;
    // Otherwise, in host memory: x, y and z from the pivot, in pieces that need not be full.
    const float* staged;
    // A slot holds a leaf's packed key above its first row. There are more slots than rows.
    u64* leaves;
    // How many rows of each strip are the first of their leaves.
    u32* kept_counts;
    u32 leaf_slots;
    u32 piece_strips;
    u32 staged_rows[MAX_PIECES];
    float leaves_per_m;
    RayThinning thinning;
};

// Says whether the row is its leaf's first so far.
DEVICE bool insert_leaf(const Downsample& job, Vec3 point_m, u32 row, u32& slot) {
    Key key;
    EACH (axis, 3)
        key.at[axis] = i32(floorf(point_m.at[axis] * job.leaves_per_m)) & ((1 << LEAF_BITS) - 1);
    u64 packed_key = 1ull << 3 * LEAF_BITS | u64(key.at[0]) << 2 * LEAF_BITS |
                     u64(key.at[1]) << LEAF_BITS | u64(key.at[2]);
    u64 word = packed_key << ROW_BITS | row;
    slot = slot_of(hash(key), job.leaf_slots);
    for (u32 probe = 0; probe < job.leaf_slots; ++probe, slot = next_slot(slot, job.leaf_slots)) {
        u64 held = atomicCAS(job.leaves + slot, 0ull, word);
        if (held == 0) return true;
        if (held >> ROW_BITS != packed_key) continue;
        if (held > word) held = atomicMin(job.leaves + slot, word);
        if (held > word) atomicAdd(job.kept_counts + (held & ((1u << ROW_BITS) - 1)) / STRIP, ~0u);
        return held > word;
    }
    return false;
}

// Inserts each row in a hash table of leaves, where the lowest row wins.
KERNEL(STRIP) downsample_insert(Downsample job) {
    SHARED float staged[3 * STRIP];
    for (u32 strip = blockIdx.x; strip < strips_of(job.scan.row_count); strip += gridDim.x) {
        u32 piece = strip / job.piece_strips, before = strip % job.piece_strips * STRIP;
        // Each byte crosses the bus once. The rest of a piece is 0,0,0, which is no point.
        EACH (third, 3) {
            u32 word = third * STRIP + threadIdx.x;
            bool is_staged = 3 * before + word < 3 * job.staged_rows[piece];
            staged[word] = is_staged ? job.staged[3 * strip * STRIP + word] : 0.0f;
        }
        __syncthreads();
        u32 index = strip * STRIP + threadIdx.x;
        Row row = {
            {staged[3 * threadIdx.x], staged[3 * threadIdx.x + 1], staged[3 * threadIdx.x + 2]},
            UNUSABLE};
        bool is_first = false;
        if (index < job.scan.row_count) {
            if (job.points.records) row.point_m = measured(point_at(job.points, index), job.pivot_m);
            if (is_usable(row.point_m)) row.leaf_slot = SKIPPED;
            if (row.leaf_slot == SKIPPED && keeps(job.thinning, index, row.point_m))
                is_first = insert_leaf(job, row.point_m, index, row.leaf_slot);
            job.scan.rows[index] = row;
        }
        u32 firsts = __popc(warp_ballot(is_first));
        if (lane() == 0 && firsts != 0) atomicAdd(job.kept_counts + strip, firsts);
        __syncthreads();
    }
}

// Stream compaction of the kept rows.
KERNEL(STRIP) downsample_compact(Downsample job) {
    u32 strips = strips_of(job.scan.row_count);
    u32 before = 0, counted = 0;
    for (u32 strip = blockIdx.x; strip < strips; counted = strip, strip += gridDim.x) {
        u32 index = strip * STRIP + threadIdx.x;
        Row row = {{}, UNUSABLE};
        if (index < job.scan.row_count) row = job.scan.rows[index];
        bool is_kept = row.leaf_slot < SKIPPED &&
                       (job.leaves[row.leaf_slot] & ((1u << ROW_BITS) - 1)) == index;
        before += sum_of(job.kept_counts, counted, strip);
        Rank rank = rank_among(is_kept);
        if (is_kept) job.scan.downsampled[before + rank.before] = row;
        if (strip + 1 == strips && threadIdx.x == 0)
            *job.scan.downsampled_count = before + rank.total;
    }
}
