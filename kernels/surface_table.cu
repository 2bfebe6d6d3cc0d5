// Twin of the insertion in src/ndt/surface_table.rs.
#include "patch.cuh"

struct InsertSurfaces {
    // In host memory. Each key occurs once.
    const SurfaceSlot* entries;
    // They start as zeros, and there are more of them than entries.
    SurfaceSlot* slots;
    u32 slot_count;
    u32 count;
};

KERNEL(STRIP) insert_surfaces(InsertSurfaces job) {
    for (u32 index = blockIdx.x * STRIP + threadIdx.x; index < job.count;
         index += gridDim.x * STRIP) {
        SurfaceSlot entry = job.entries[index];
        u32 at = slot_of(hash(entry.key), job.slot_count);
        for (u32 probe = 0; probe < job.slot_count; ++probe, at = next_slot(at, job.slot_count)) {
            if (atomicCAS(&job.slots[at].first, 0u, entry.first) != 0) continue;
            job.slots[at].key = entry.key;
            break;
        }
    }
}
