// One level of the octree: its cells become voxels, and are summed into their parents.
#include "block.cuh"
#include "voxel.cuh"

struct Tally {
    u32 voxels;
    u32 parents;
    u32 has_overflowed;
};

struct Climb {
    // Either the host's cells, or the slots of the table that the level below has filled.
    const Cell* cells;
    // It has room for a voxel from every cell.
    Level level;
    // No slots at the top level.
    CellTable parents;
    Tally* tally;
    double step_m;
    u32 count;
    u32 level_index;
};

KERNEL(TILE) climb(Climb job) {
    SHARED Cell cells[TILE];
    for (u32 tile = blockIdx.x; tile < tiles_of(job.count); tile += gridDim.x) {
        u32 count = least(TILE, job.count - tile * TILE);
        for (u32 word = threadIdx.x; word < count * CELL_WORDS; word += TILE) {
            ((u64*)cells)[word] = ((const u64*)(job.cells + tile * TILE))[word];
        }
        __syncthreads();
        if (threadIdx.x < count && cells[threadIdx.x].count != 0) {
            Cell cell = cells[threadIdx.x];
            if (job.level_index > 0) cell.key = flipped(cell.key);
            Voxel voxel;
            if (make_voxel(cell, job.step_m, job.level.size_m, voxel)) {
                u32 number = atomicAdd(&job.tally->voxels, 1u);
                job.level.voxels[number] = voxel;
                index_voxel(job.level, voxel.key, number);
            }
            if (job.parents.slots != 0) {
                Added added = add_to(job.parents, in_parent(cell, job.level_index));
                if (added == Added::to_new) atomicAdd(&job.tally->parents, 1u);
                if (added == Added::no_room) job.tally->has_overflowed = 1;
            }
        }
        __syncthreads();
    }
}
