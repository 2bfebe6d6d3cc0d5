// Twin of src/ndt/downsample.rs: the first usable row of each leaf is kept, in order.
#include "block.cuh"
#include "scan.cuh"

struct Downsample {
    DeviceScan scan;
    // In host memory: x, y and z of every row.
    const float* staged;
    // A slot holds a leaf's packed key above its first row. There are more slots than rows.
    u64* leaves;
    // How many rows of each strip are the first of their leaves.
    u32* kept_counts;
    u32 leaf_slots;
    // The strips that this launch of `downsample_insert` is for.
    u32 first_strip;
    u32 end_strip;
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
    for (u32 strip = job.first_strip + blockIdx.x; strip < job.end_strip; strip += gridDim.x) {
        // Each byte crosses the bus once. The host's buffer ends on a whole strip.
        EACH (third, 3)
            staged[third * STRIP + threadIdx.x] =
                job.staged[(3 * strip + third) * STRIP + threadIdx.x];
        __syncthreads();
        u32 index = strip * STRIP + threadIdx.x;
        Row row = {
            {staged[3 * threadIdx.x], staged[3 * threadIdx.x + 1], staged[3 * threadIdx.x + 2]},
            UNUSABLE};
        bool is_first = false;
        if (index < job.scan.row_count) {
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
