// Twin of src/ndt/patch.rs and surface_table.rs. A warp finds one probe's patch, and every function
// here is for a whole warp. Its lanes share out the points of the probe's eight cells.
#pragma once
#include "block.cuh"
#include "correspondence.cuh"
#include "pose.cuh"

struct alignas(16) SurfaceSlot {
    Key key;
    u32 first;
};

struct DeviceSurfaces {
    const SurfaceSlot* slots;
    const u32* words;
    u32 slot_count;
    // Of the scan.
    u32 is_flat;
};

constexpr u32 CELLS = 8;
constexpr float EDGE = float(1 << PLACE_BITS);

// Where the points of a probe's cells are in the words, and in their joint list.
struct Candidates {
    u32 first[CELLS];
    u32 end[CELLS];
};

// `corner` is the lowest of the cells. Each of eight lanes in a row looks up one.
DEVICE Candidates gather(const DeviceSurfaces& surfaces, Key corner) {
    u32 own = lane() % CELLS;
    Key key = offset_key(corner, {i32(own & 1), i32(own >> 1 & 1), i32(own >> 2)});
    u32 first = 0, at = slot_of(hash(key), surfaces.slot_count);
    for (u32 probe = 0; probe < surfaces.slot_count; ++probe) {
        SurfaceSlot slot = surfaces.slots[at];
        first = slot.first;
        if (first == 0 || slot.key == key) break;
        at = next_slot(at, surfaces.slot_count);
    }
    u32 count = first == 0 ? 0 : least(surfaces.words[first - 1], LEAVES), before = 0;
    Candidates candidates;
    EACH (cell, int(CELLS)) {
        candidates.first[cell] = warp_exchange(first, own ^ cell) - before;
        candidates.end[cell] = before += warp_exchange(count, own ^ cell);
    }
    return candidates;
}

struct Candidate {
    // In quanta.
    Vec3 offset;
    float count;
};

// The candidate of this index in the joint list, measured from `centre`.
DEVICE Candidate load(const DeviceSurfaces& surfaces, const Candidates& candidates, u32 index,
                      Vec3 centre) {
    u32 cell = 0, first = candidates.first[0];
    EACH (before, int(CELLS) - 1)
        if (index >= candidates.end[before]) cell = before + 1, first = candidates.first[before + 1];
    u32 word = surfaces.words[first + index];
    Candidate candidate = {{}, float((word >> 3 * PLACE_BITS) + 1)};
    EACH (axis, 3) {
        u32 place = word >> axis * PLACE_BITS & ((1 << PLACE_BITS) - 1);
        candidate.offset.at[axis] = float((cell >> axis & 1) << PLACE_BITS | place) - centre.at[axis];
    }
    return candidate;
}

// This lane's share of the candidates, with several reads in flight.
#define EACH_CANDIDATE(index) \
    UNROLL_BY_4 for (u32 index = lane(); index < candidates.end[CELLS - 1]; index += 32)

DEVICE u32 warp_sum(u32 value) {
    EACH (bit, 5) value += warp_exchange(value, 1u << bit);
    return value;
}

DEVICE bool is_inside(Vec3 d, float ball, HalfSpace side) {
    return dot(d, d) <= ball && dot(d, side.towards) > side.level;
}

// The place of the candidate that is nearest to `place`. There must be one.
DEVICE Vec3 nearest(const DeviceSurfaces& surfaces, const Candidates& candidates, Vec3 place) {
    constexpr u32 INDEX = CELLS * LEAVES - 1;
    u32 best = ~0u;
    EACH_CANDIDATE (index) {
        Vec3 d = load(surfaces, candidates, index, place).offset;
        best = least(best, (float_bits(dot(d, d)) & ~INDEX) | index);
    }
    EACH (bit, 5) best = least(best, warp_exchange(best, 1u << bit));
    return load(surfaces, candidates, best & INDEX, {}).offset;
}

// A bit for each ball about `centre` that has the points for a patch.
DEVICE u32 full_balls(const DeviceSurfaces& surfaces, const Candidates& candidates, Vec3 centre) {
    static_assert(BALLS == 6 && 32 * PATCH_POINTS < 1024, "three sums share a word");
    u32 counts[BALLS] = {}, words[2] = {}, full = 0;
    EACH_CANDIDATE (index) {
        Vec3 d = load(surfaces, candidates, index, centre).offset;
        EACH (ball, int(BALLS)) counts[ball] += dot(d, d) <= MIN_BALL * float(1 << ball);
    }
    EACH (ball, int(BALLS)) words[ball / 3] |= least(counts[ball], PATCH_POINTS) << ball % 3 * 10;
    EACH (word, 2) words[word] = warp_sum(words[word]);
    EACH (ball, int(BALLS)) {
        u32 needed = ball + 1 < int(BALLS) ? PATCH_POINTS : MIN_PATCH_POINTS;
        full |= u32((words[ball / 3] >> ball % 3 * 10 & 1023) >= needed) << ball;
    }
    return full;
}

// The patch of the candidates that are in a ball about `centre` and in a half-space, if they make one.
DEVICE bool fit(const DeviceSurfaces& surfaces, const Candidates& candidates, Vec3 centre,
                float ball, HalfSpace side, Vec3 probe, Patch& patch) {
    // The count, the weight, three sums and six products.
    float sums[16] = {};
    EACH_CANDIDATE (index) {
        Candidate candidate = load(surfaces, candidates, index, centre);
        Vec3 d = candidate.offset;
        float w = is_inside(d, ball, side) ? candidate.count : 0.0f;
        sums[0] += fminf(w, 1.0f), sums[1] += w;
        EACH (axis, 3) sums[2 + axis] += w * d.at[axis];
        EACH (entry, 6) sums[5 + entry] += w * d.at[row_of(entry)] * d.at[column_of(entry)];
    }
    float total = warp_total<16>(sums);
    EACH (i, 11) sums[i] = warp_exchange(total, lane() % 16 ^ i);
    float share = 1.0f / sums[1];
    Vec3 mean;
    Sym3 covariance;
    EACH (axis, 3) probe.at[axis] -= mean.at[axis] = sums[2 + axis] * share;
    EACH (entry, 6) {
        covariance.at[entry] =
            sums[5 + entry] * share - mean.at[row_of(entry)] * mean.at[column_of(entry)];
    }
    return sums[0] >= MIN_PATCH_POINTS && make_patch(probe, covariance, surfaces.is_flat, patch);
}

// Makes `patch` the face that the sensor sees, if a `ball` holds two.
DEVICE void take_face(const DeviceSurfaces& surfaces, const Candidates& candidates, Vec3 centre,
                      float ball, Vec3 probe, Vec3 ray, Patch& patch) {
    if (!(patch.thickness > MIN_HALF_GAP)) {
        HalfSpace in_front = near_side(patch, probe, ray);
        in_front.level += 2.0f * sqrtf(MIN_HALF_GAP);
        u32 count = 0;
        EACH_CANDIDATE (index)
            count += is_inside(load(surfaces, candidates, index, centre).offset, ball, in_front);
        if (warp_sum(count) < MIN_PATCH_POINTS) return;
    }
    Patch both, face;
    if (fit(surfaces, candidates, centre, ball, {{}, -1.0f}, probe, both) &&
        both.thickness > MIN_HALF_GAP &&
        fit(surfaces, candidates, centre, ball, near_side(both, probe, ray), probe, face) &&
        is_face_of(face, both))
        patch = face;
}

// Every lane gets the result.
DEVICE Correspondence correspond(Vec3 point_m, const LocalPose& pose,
                                 const DeviceSurfaces& surfaces, float resolution_m) {
    Vec3 rotated_m = rotate(rotation_matrix(pose), point_m), probe;
    Key corner;
    EACH (axis, 3) {
        float cells = (rotated_m.at[axis] + pose.translation_m.at[axis]) * (1.0f / resolution_m);
        float low = floorf(cells - 0.5f);
        corner.at[axis] = index_of(low);
        probe.at[axis] = (cells - low) * EDGE - 0.5f;
    }
    Candidates candidates = gather(surfaces, offset_key(corner, pose.origin));
    if (candidates.end[CELLS - 1] == 0) return {rotated_m};
    Vec3 centre = nearest(surfaces, candidates, probe);
    EACH (axis, 3) probe.at[axis] -= centre.at[axis];
    for (u32 balls = full_balls(surfaces, candidates, centre); balls != 0; balls &= balls - 1) {
        float ball = MIN_BALL * float(balls & (0u - balls)), quantum_m = resolution_m / EDGE;
        Patch patch;
        if (!fit(surfaces, candidates, centre, ball, {{}, -1.0f}, probe, patch)) continue;
        take_face(surfaces, candidates, centre, fmaxf(WIDE_BALL, 2.0f * ball), probe, rotated_m,
                  patch);
        return {rotated_m, patch.normal, patch.distance * quantum_m,
                patch.thickness * (quantum_m * quantum_m), patch.overhang};
    }
    return {rotated_m};
}
