// NDT registration from each seed, as src/ndt/register.rs states it, and the correspondences
// where it ends.
//
// `register_sampled` takes a seed through all of its sampled stages inside one thread block. A
// stage on all points needs many blocks, so each of its iterations is a launch of `register_full`,
// and so are the correspondences. The host queues a few of those ahead; a launch with nothing left to do
// returns at once.
#include "evaluate.cuh"
#include "newton.cuh"
#include "patch.cuh"
#include "scan.cuh"

struct SeedState {
    NewtonState newton;
    // How many parts of the current launch have finished.
    u32 tickets;
    u32 is_reported;
};
static_assert(sizeof(SeedState) == SEED_STATE_BYTES, "the host allocates them");

struct SeedResult {
    Estimate estimate;
    // Written last: the batch's `sequence` when the queued launches have run out, or one more
    // when the seed is finished.
    u32 sequence;
};

struct Batch {
    DeviceLevel levels[LEVELS];
    DeviceSurfaces surfaces;
    DeviceScan scan;
    // In host memory. The first seed comes with the launch instead, which is sooner.
    const LocalPose* seeds;
    // In host memory: where `register_sampled` leaves its results if no correspondences are wanted.
    Estimate* estimates;
    SeedResult* results;
    // In host memory: FIELDS floats for each probe of each seed.
    float* correspondences;
    SeedState* states;
    // DERIVATIVES floats for each part of each seed.
    float* partials;
    LocalPose first_seed;
    Plan plan;
    u32 seed_count;
    // How many blocks' worth of work `register_full` makes of one seed: enough for its probes.
    u32 parts;
    // Zero but for the last launch of those queued.
    u32 is_last;
    u32 sequence;
};

// For a whole block: the total of each column, in a fixed order, goes to the thread of its number.
template <u32 ROWS, u32 COLUMNS>
DEVICE float column_total(const float (&rows)[ROWS][COLUMNS], u32 row_count = ROWS) {
    __syncthreads();
    float total = 0.0f;
    if (threadIdx.x < COLUMNS) {
        EACH (row, int(ROWS)) total += u32(row) < row_count ? rows[row][threadIdx.x] : 0.0f;
    }
    return total;
}

// A block has a thread for each point of the largest sample, and at least two warps.
KERNEL(MAX_STAGE_POINTS) register_sampled(Batch batch) {
    SHARED float warp_sums[MAX_STAGE_POINTS / 32][DERIVATIVES];
    SHARED Derivatives derivatives;
    SHARED NewtonState state;
    u32 available = *batch.scan.downsampled_count, warp = threadIdx.x / 32, sampled = 0;
    Vec3 point_m = {};
    for (u32 seed = blockIdx.x; seed < batch.seed_count; seed += gridDim.x) {
        if (threadIdx.x == 0) {
            // Not one conditional expression, which would copy the argument to local memory.
            state = initial_state(batch.first_seed, batch.plan);
            if (seed != 0) state.estimate.pose = batch.seeds[seed];
        }
        __syncthreads();
        constexpr u32 MAX_ITERATIONS = MAX_STAGES * MAX_STAGE_ITERATIONS;
        for (u32 done = 0; done < MAX_ITERATIONS && state.stage < batch.plan.stage_count; ++done) {
            Stage stage = batch.plan.stages[state.stage];
            if (stage.points == ALL_POINTS) break;
            u32 count = least(stage.points, available), warps = (count + 31) / 32;
            if (sampled != stage.points && threadIdx.x < count) {
                point_m = batch.scan.downsampled[sample_index(threadIdx.x, stage.points, available)]
                              .point_m;
            }
            sampled = stage.points;
            float max_step_ratio = step_ratio_of(state);

            // 1. Evaluate the score, its gradient and its Hessian.
            if (warp < warps) {
                clear_warp_sums(warp_sums[warp]);
                evaluate_warp(warp_sums[warp], threadIdx.x < count, point_m, state.estimate.pose,
                              stage, batch.levels[stage.level]);
            }
            float total = column_total(warp_sums, warps);
            if (threadIdx.x < DERIVATIVES) ((float*)&derivatives)[threadIdx.x] = total;
            __syncthreads();

            // 2 to 4. Solve, step and stop.
            if (warp == 0) iterate(state, max_step_ratio, derivatives, batch.plan, stage);
            __syncthreads();
        }
        if (threadIdx.x == 0 && batch.plan.probes != 0) batch.states[seed] = {state, 0, 0};
        if (threadIdx.x == 0 && batch.plan.probes == 0) batch.estimates[seed] = state.estimate;
        __syncthreads();
    }
}

// For a whole block: one part's derivatives, for the threads below DERIVATIVES.
DEVICE float evaluate_part(const Batch& batch, u32 part, u32 count, const LocalPose& pose,
                           const Stage& stage) {
    SHARED float warp_sums[STRIP / 32][DERIVATIVES];
    const Row* rows = batch.scan.keep_all ? batch.scan.rows : batch.scan.downsampled;
    clear_warp_sums(warp_sums[threadIdx.x / 32]);
    for (u32 first = part * STRIP; first < count; first += MAX_SEED_PARTS * STRIP) {
        Row row = {{}, UNUSABLE};
        if (first + threadIdx.x < count) row = rows[first + threadIdx.x];
        evaluate_warp(warp_sums[threadIdx.x / 32], row.leaf_slot != UNUSABLE, row.point_m, pose,
                      stage, batch.levels[stage.level]);
    }
    return column_total(warp_sums);
}

// For a whole block: writes one part's correspondences to the host, field by field as it holds them.
DEVICE void correspond_part(const Batch& batch, u32 part, u32 available, const LocalPose& pose,
                            float* out) {
    SHARED Correspondence found[PART_PROBES];
    u32 warp = threadIdx.x / 32, first = part * PART_PROBES;
    Correspondence own = {};
    if (first + warp < least(batch.plan.probes, available)) {
        u32 row = sample_index(first + warp, batch.plan.probes, available);
        own = correspond(batch.scan.downsampled[row].point_m, pose, batch.surfaces,
                         batch.levels[0].size_m);
    }
    if (lane() == 0) found[warp] = own;
    __syncthreads();
    u32 field = threadIdx.x / PART_PROBES, probe = threadIdx.x % PART_PROBES;
    if (field < FIELDS) {
        out[(first / LANES * FIELDS + field) * LANES + first % LANES + probe] =
            ((const float*)&found[probe])[field];
    }
}

// For a whole block: the total of the first `parts` rows of `partials`, for the threads below
// DERIVATIVES. Other blocks wrote them, so they are read past the cache.
DEVICE float partials_total(const volatile float* partials, u32 parts) {
    constexpr u32 COLUMNS = DERIVATIVES, GROUPS = STRIP / COLUMNS, READS = 16;
    SHARED float group_totals[GROUPS][COLUMNS];
    u32 group = threadIdx.x / COLUMNS, column = threadIdx.x % COLUMNS;
    if (group < GROUPS) {
        float total = 0.0f;
        for (u32 first = group; first < parts; first += GROUPS * READS) {
            // All of these reads are in flight before the first is used.
            float values[READS];
            EACH (i, int(READS))
                values[i] = first + i * GROUPS < parts
                                ? partials[(first + i * GROUPS) * DERIVATIVES + column]
                                : 0.0f;
            EACH (i, int(READS)) total += values[i];
        }
        group_totals[group][column] = total;
    }
    return column_total(group_totals);
}

// For a whole block, of which all writes so far reach the host before the sequence does.
DEVICE void publish(SeedResult& result, u32 sequence) {
    __threadfence_system();
    __syncthreads();
    if (threadIdx.x == 0) *(volatile u32*)&result.sequence = sequence;
}

// Last-block reduction: each part of a seed takes a ticket, and the one that draws the last sums
// the parts and iterates. So the state does not change while a part may still read it, and no part
// waits.
KERNEL(STRIP) register_full(Batch batch) {
    SHARED Derivatives derivatives;
    SHARED u32 ticket;
    u32 available = *batch.scan.downsampled_count;
    u32 full_parts = least(batch.parts, MAX_SEED_PARTS);
    u32 probe_parts = (batch.plan.probes + LANES - 1) / LANES * (LANES / PART_PROBES);
    u32 count = batch.scan.keep_all ? batch.scan.row_count : available;
    for (u32 item = blockIdx.x; item < batch.seed_count * batch.parts; item += gridDim.x) {
        u32 index = item / batch.parts, part = item % batch.parts;
        SeedState& state = batch.states[index];
        Estimate estimate = state.newton.estimate;
        u32 stage_index = state.newton.stage;
        float max_step_ratio = step_ratio_of(state.newton);
        if (state.is_reported) continue;
        bool is_finished = stage_index >= batch.plan.stage_count;
        Stage stage = batch.plan.stages[is_finished ? 0 : stage_index];
        u32 busy_parts = is_finished ? probe_parts : least(full_parts, strips_of(count));
        float* partials = batch.partials + index * batch.parts * DERIVATIVES;
        if (part < busy_parts && is_finished) {
            correspond_part(batch, part, available, estimate.pose,
                            batch.correspondences + index * probe_parts * PART_PROBES * FIELDS);
            __threadfence_system();
        } else if (part < busy_parts) {
            float total = evaluate_part(batch, part, count, estimate.pose, stage);
            if (threadIdx.x < DERIVATIVES) partials[part * DERIVATIVES + threadIdx.x] = total;
            __threadfence();
        }
        __syncthreads();
        if (threadIdx.x == 0) {
            ticket = atomicAdd(&state.tickets, 1u);
            __threadfence();
        }
        __syncthreads();
        if (ticket + 1 != batch.parts) continue;

        SeedResult& result = batch.results[index];
        if (threadIdx.x == 0) state.tickets = 0, state.is_reported = is_finished;
        if (is_finished) {
            if (threadIdx.x == STRIP - 1) result.estimate = estimate;
            publish(result, batch.sequence + 1);
        } else {
            float total = partials_total(partials, busy_parts);
            if (threadIdx.x < DERIVATIVES) ((float*)&derivatives)[threadIdx.x] = total;
            __syncthreads();
            if (threadIdx.x < 32)
                iterate(state.newton, max_step_ratio, derivatives, batch.plan, stage);
            if (batch.is_last) publish(result, batch.sequence);
        }
    }
}
