// Builds one level of the pyramid: its cells become voxels, and are summed into their parents.
#include "block.cuh"
#include "voxel.cuh"

struct LevelCounts {
    u32 voxels;
    u32 parents;
    u32 has_overflowed;
};

struct BuildLevel {
    // Either the host's cells, or the slots of the table that the level below has filled.
    const Cell* cells;
    // It has room for a voxel from every cell.
    DeviceLevel level;
    // No slots at the top level.
    CellTable parents;
    LevelCounts* counts;
    double quantum_m;
    u32 count;
    u32 level_index;
};

KERNEL(STRIP) build_level(BuildLevel job) {
    SHARED Cell cells[STRIP];
    for (u32 strip = blockIdx.x; strip < strips_of(job.count); strip += gridDim.x) {
        u32 count = least(STRIP, job.count - strip * STRIP);
        for (u32 word = threadIdx.x; word < count * CELL_WORDS; word += STRIP) {
            ((u64*)cells)[word] = ((const u64*)(job.cells + strip * STRIP))[word];
        }
        __syncthreads();
        if (threadIdx.x < count && cells[threadIdx.x].count != 0) {
            Cell cell = cells[threadIdx.x];
            if (job.level_index > 0) cell.key = flipped(cell.key);
            Voxel voxel;
            if (make_voxel(cell, job.quantum_m, job.level.size_m, voxel)) {
                u32 number = atomicAdd(&job.counts->voxels, 1u);
                job.level.voxels[number] = voxel;
                insert_voxel(job.level, voxel.key, number);
            }
            if (job.parents.slots != 0) {
                Added added = add_to(job.parents, in_parent(cell, job.level_index));
                if (added == Added::to_new) atomicAdd(&job.counts->parents, 1u);
                if (added == Added::no_room) job.counts->has_overflowed = 1;
            }
        }
        __syncthreads();
    }
}
