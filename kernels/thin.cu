// Thins a scan as src/cpu/thin.rs does: the first usable row of each leaf is kept, in order.
#include "block.cuh"
#include "sample.cuh"

struct Thin {
    Scan scan;
    // In host memory: x, y and z of every row.
    const float* staged;
    // A slot holds a leaf's name above its first row. There are more slots than rows.
    u64* leaves;
    // How many rows of each tile are the first of their leaves.
    u32* kept_counts;
    u32 leaf_slots;
    // The tiles that this launch of `claim_leaves` is for.
    u32 first_tile;
    u32 end_tile;
    float leaves_per_m;
    float size_m;
};

// Says whether the row is its leaf's first so far.
DEVICE bool claim_leaf(const Thin& job, Vec3 point_m, u32 row, u32& slot) {
    Key key;
    EACH (axis, 3) key.at[axis] = i32(floorf(point_m.at[axis] * job.leaves_per_m)) & 0x1fff;
    u64 name = 1ull << 39 | u64(key.at[0]) << 26 | u64(key.at[1]) << 13 | u64(key.at[2]);
    u64 word = name << ROW_BITS | row;
    slot = slot_of(hash(key), job.leaf_slots);
    for (u32 probe = 0; probe < job.leaf_slots; ++probe, slot = next_slot(slot, job.leaf_slots)) {
        u64 held = atomicCAS(job.leaves + slot, 0ull, word);
        if (held == 0) return true;
        if (held >> ROW_BITS != name) continue;
        if (held > word) held = atomicMin(job.leaves + slot, word);
        if (held > word) atomicAdd(job.kept_counts + (held & ((1u << ROW_BITS) - 1)) / TILE, ~0u);
        return held > word;
    }
    return false;
}

KERNEL(TILE) claim_leaves(Thin job) {
    SHARED float staged[3 * TILE];
    for (u32 tile = job.first_tile + blockIdx.x; tile < job.end_tile; tile += gridDim.x) {
        // Each byte crosses the bus once. The host's buffer ends on a whole tile.
        EACH (third, 3)
            staged[third * TILE + threadIdx.x] =
                job.staged[(3 * tile + third) * TILE + threadIdx.x];
        __syncthreads();
        u32 index = tile * TILE + threadIdx.x;
        Row row = {
            {staged[3 * threadIdx.x], staged[3 * threadIdx.x + 1], staged[3 * threadIdx.x + 2]},
            UNUSABLE};
        bool is_first = false;
        if (index < job.scan.row_count) {
            if (is_usable(row.point_m))
                is_first = claim_leaf(job, row.point_m, index, row.leaf_slot);
            job.scan.rows[index] = row;
        }
        u32 firsts = __popc(warp_ballot(is_first));
        if (lane() == 0 && firsts != 0) atomicAdd(job.kept_counts + tile, firsts);
        __syncthreads();
    }
}

DEVICE void add_to_patch(Patch* patches, Place place) {
    u32 name = patch_name(place.key), slot = slot_of(hash(place.key), PATCH_SLOTS);
    for (u32 probe = 0; probe < PATCH_SLOTS; ++probe, slot = next_slot(slot, PATCH_SLOTS)) {
        u32 held = atomicCAS(&patches[slot].name, 0u, name);
        if (held != 0 && held != name) continue;
        u32 *moments = patches[slot].moments, *local = place.local.at;
        atomicAdd(moments, 1u);
        EACH (axis, 3) atomicAdd(moments + 1 + axis, local[axis]);
        EACH (entry, 6)
            atomicAdd(moments + 4 + entry, local[row_of(entry)] * local[column_of(entry)]);
        return;
    }
}

// Gathers the kept rows, and sums the patches that will give the probes their surfaces.
KERNEL(TILE) keep_firsts(Thin job) {
    u32 tiles = tiles_of(job.scan.row_count);
    u32 total = sum_of(job.kept_counts, 0, tiles);
    if (blockIdx.x == 0 && threadIdx.x == 0) *job.scan.thinned_count = total;
    u32 stride = (total + SHAPE_POINTS - 1) / SHAPE_POINTS, before = 0, counted = 0;
    for (u32 tile = blockIdx.x; tile < tiles; counted = tile, tile += gridDim.x) {
        u32 index = tile * TILE + threadIdx.x;
        Row row = {{}, UNUSABLE};
        if (index < job.scan.row_count) row = job.scan.rows[index];
        bool is_kept = row.leaf_slot != UNUSABLE &&
                       (job.leaves[row.leaf_slot] & ((1u << ROW_BITS) - 1)) == index;
        before += sum_of(job.kept_counts, counted, tile);
        u32 number = before + rank_among(is_kept).before;
        if (is_kept) {
            job.scan.thinned[number] = row;
            if (number % stride == 0)
                add_to_patch(job.scan.patches, place_of(row.point_m, job.size_m));
        }
    }
}
