// Twin of src/cpu/session.rs: runs the optimizer from each start, and judges where it ends.
//
// `descend` takes a start through all of its stages on samples inside one block. A stage on every
// point needs many blocks, so each of its steps is a launch of `refine`, and so is the judging.
// The host queues a few of those unasked; a launch that finds nothing left to do returns at once.
#include "evidence.cuh"
#include "optimizer.cuh"
#include "score.cuh"

constexpr u32 SAMPLE_THREADS = 512;
constexpr u32 JUDGE_PARTS = PROBES * TEAM / TILE;
// No plan has more steps on samples.
constexpr u32 MAX_SAMPLE_STEPS = 256;

struct Start {
    Descent descent;
    // How many parts of the current launch have finished.
    u32 tickets;
    u32 is_judged;
};

struct Outcome {
    Progress progress;
    Evidence evidence;
    // Written last: the run's `stamp` when the launches have run out, and one more when judged.
    u32 stamp;
};

struct Run {
    Level levels[LEVELS];
    Scan scan;
    // In host memory. The first start comes with the launch instead, which is sooner.
    const LocalPose* poses;
    // In host memory: where `descend` leaves its results if nothing is to be judged.
    Progress* ends;
    Outcome* outcomes;
    Start* starts;
    // EVIDENCE floats for each part of each start.
    float* partials;
    LocalPose first_pose;
    Plan plan;
    u32 start_count;
    // How many blocks' worth of work `refine` makes of one start: at least JUDGE_PARTS.
    u32 parts;
    // Zero but for the last launch of those queued.
    u32 is_last;
    u32 stamp;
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

KERNEL(SAMPLE_THREADS) descend(Run run) {
    SHARED float warp_sums[SAMPLE_THREADS / 32][SUMS];
    SHARED Sums sums;
    SHARED Descent descent;
    u32 available = *run.scan.thinned_count, warp = threadIdx.x / 32, sampled = 0;
    Vec3 point_m = {};
    for (u32 start = blockIdx.x; start < run.start_count; start += gridDim.x) {
        if (threadIdx.x == 0) {
            // Not one conditional expression, which would copy the argument to local memory.
            descent = begin_descent(run.first_pose, run.plan);
            if (start != 0) descent.progress.pose = run.poses[start];
        }
        __syncthreads();
        for (u32 step = 0; step < MAX_SAMPLE_STEPS && descent.progress.stage < run.plan.stage_count;
             ++step) {
            Stage stage = run.plan.stages[descent.progress.stage];
            if (stage.points == ALL_POINTS) break;
            u32 count = least(least(stage.points, available), SAMPLE_THREADS),
                warps = (count + 31) / 32;
            if (sampled != stage.points && threadIdx.x < count) {
                point_m = run.scan.thinned[pick(threadIdx.x, stage.points, available)].point_m;
            }
            sampled = stage.points;
            float boost = boost_of(descent);
            if (warp < warps) {
                clear_warp_sums(warp_sums[warp]);
                add_warp_sums(warp_sums[warp], threadIdx.x < count, point_m, descent.progress.pose,
                              stage, run.levels[stage.level]);
            }
            float total = column_total(warp_sums, warps);
            if (threadIdx.x < SUMS) ((float*)&sums)[threadIdx.x] = total;
            __syncthreads();
            if (warp == 0) advance(descent, boost, sums, run.plan, stage);
            __syncthreads();
        }
        if (threadIdx.x == 0 && run.plan.judge) run.starts[start] = {descent, 0, 0};
        if (threadIdx.x == 0 && !run.plan.judge) run.ends[start] = descent.progress;
        __syncthreads();
    }
}

// For a whole block: one part's sums over the points, for the threads below SUMS.
DEVICE float score_part(const Run& run, u32 part, u32 count, const LocalPose& pose,
                        const Stage& stage) {
    SHARED float warp_sums[TILE / 32][SUMS];
    const Row* rows = run.scan.keep_all ? run.scan.rows : run.scan.thinned;
    clear_warp_sums(warp_sums[threadIdx.x / 32]);
    for (u32 first = part * TILE; first < count; first += run.parts * TILE) {
        Row row = {{}, UNUSABLE};
        if (first + threadIdx.x < count) row = rows[first + threadIdx.x];
        add_warp_sums(warp_sums[threadIdx.x / 32], row.leaf_slot != UNUSABLE, row.point_m, pose,
                      stage, run.levels[stage.level]);
    }
    return column_total(warp_sums);
}

// For a whole block: one part's evidence, for the threads below EVIDENCE.
DEVICE float judge_part(const Run& run, u32 part, u32 available, const LocalPose& pose) {
    SHARED float shares[TILE / TEAM][EVIDENCE];
    u32 team = threadIdx.x / TEAM, index = part * (TILE / TEAM) + team;
    bool is_probe = index < available;
    Vec3 point_m = {};
    if (is_probe) point_m = run.scan.thinned[pick(index, PROBES, available)].point_m;
    for (u32 entry = member(); entry < EVIDENCE; entry += TEAM) shares[team][entry] = 0.0f;
    Probe probe = make_probe(point_m, run.scan.patches, run.levels[0].size_m);
    __syncthreads();
    examine(is_probe, probe, pose, run.levels[0], *(Evidence*)shares[team]);
    return column_total(shares);
}

// For a whole block: the total of the first `parts` rows of `partials`, for the threads below
// COLUMNS. Other blocks wrote them, so they are read past the cache.
template <u32 COLUMNS>
DEVICE float partials_total(const volatile float* partials, u32 parts) {
    constexpr u32 GROUPS = TILE / COLUMNS, BATCH = 16;
    SHARED float group_totals[GROUPS][COLUMNS];
    u32 group = threadIdx.x / COLUMNS, column = threadIdx.x % COLUMNS;
    if (group < GROUPS) {
        float total = 0.0f;
        for (u32 first = group; first < parts; first += GROUPS * BATCH) {
            // All of a batch's reads are under way before the first is used.
            float values[BATCH];
            EACH (i, int(BATCH))
                values[i] = first + i * GROUPS < parts
                                ? partials[(first + i * GROUPS) * EVIDENCE + column]
                                : 0.0f;
            EACH (i, int(BATCH)) total += values[i];
        }
        group_totals[group][column] = total;
    }
    return column_total(group_totals);
}

// For a whole block, of which all writes so far reach the host before the stamp does.
DEVICE void publish(Outcome& outcome, u32 stamp) {
    __threadfence_system();
    __syncthreads();
    if (threadIdx.x == 0) *(volatile u32*)&outcome.stamp = stamp;
}

// Every part of a start takes a ticket, and the one that draws the last adds them up and moves the
// start on. So a start does not change while any part still has to read it, and no part waits.
KERNEL(TILE) refine(Run run) {
    SHARED Sums sums;
    SHARED u32 ticket;
    u32 available = *run.scan.thinned_count;
    u32 count = run.scan.keep_all ? run.scan.row_count : available;
    for (u32 item = blockIdx.x; item < run.start_count * run.parts; item += gridDim.x) {
        u32 index = item / run.parts, part = item % run.parts;
        Start& start = run.starts[index];
        Progress progress = start.descent.progress;
        float boost = boost_of(start.descent);
        if (start.is_judged) continue;
        bool is_finished = progress.stage >= run.plan.stage_count;
        Stage stage = run.plan.stages[is_finished ? 0 : progress.stage];
        u32 busy_parts = is_finished ? JUDGE_PARTS : least(run.parts, tiles_of(count));
        float* partials = run.partials + index * run.parts * EVIDENCE;
        if (part < busy_parts) {
            float total = is_finished ? judge_part(run, part, available, progress.pose)
                                      : score_part(run, part, count, progress.pose, stage);
            if (threadIdx.x < EVIDENCE) partials[part * EVIDENCE + threadIdx.x] = total;
            __threadfence();
        }
        __syncthreads();
        if (threadIdx.x == 0) {
            ticket = atomicAdd(&start.tickets, 1u);
            __threadfence();
        }
        __syncthreads();
        if (ticket + 1 != run.parts) continue;

        Outcome& outcome = run.outcomes[index];
        if (threadIdx.x == 0) start.tickets = 0, start.is_judged = is_finished;
        if (is_finished) {
            float total = partials_total<EVIDENCE>(partials, busy_parts);
            if (threadIdx.x < EVIDENCE) ((float*)&outcome.evidence)[threadIdx.x] = total;
            if (threadIdx.x == TILE - 1) outcome.progress = progress;
            publish(outcome, run.stamp + 1);
        } else {
            float total = partials_total<SUMS>(partials, busy_parts);
            if (threadIdx.x < SUMS) ((float*)&sums)[threadIdx.x] = total;
            __syncthreads();
            if (threadIdx.x < 32) advance(start.descent, boost, sums, run.plan, stage);
            if (run.is_last) publish(outcome, run.stamp);
        }
    }
}
