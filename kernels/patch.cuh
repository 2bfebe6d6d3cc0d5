// Twin of src/ndt/patch.rs and surface_table.rs. A team of eight lanes finds one probe's patch. Each
// looks up one of the eight cells, and then all share out the points of each.
#pragma once
#include "block.cuh"
#include "correspondence.cuh"
#include "pose.cuh"

static_assert(TEAM == 8, "a probe has eight cells around it");

DEVICE u32 member() { return threadIdx.x % TEAM; }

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

constexpr float EDGE = float(1 << PLACE_BITS);

// Where the points of a probe's cells are in the words, and in their joint list.
struct Candidates {
    u32 first[TEAM];
    u32 end[TEAM];
};

// For a whole warp. `corner` is the lowest of the team's cells.
DEVICE Candidates gather(const DeviceSurfaces& surfaces, Key corner, bool has_probe) {
    Key key = offset_key(corner, {i32(member() & 1), i32(member() >> 1 & 1), i32(member() >> 2)});
    u32 first = 0, at = slot_of(hash(key), surfaces.slot_count);
    for (u32 probe = 0; has_probe && probe < surfaces.slot_count; ++probe) {
        SurfaceSlot slot = surfaces.slots[at];
        first = slot.first;
        if (first == 0 || slot.key == key) break;
        at = next_slot(at, surfaces.slot_count);
    }
    u32 count = first == 0 ? 0 : least(surfaces.words[first - 1], LEAVES), before = 0;
    Candidates candidates;
    EACH (cell, int(TEAM)) {
        candidates.first[cell] = warp_exchange(first, member() ^ cell) - before;
        candidates.end[cell] = before += warp_exchange(count, member() ^ cell);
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
    EACH (before, int(TEAM) - 1)
        if (index >= candidates.end[before]) cell = before + 1, first = candidates.first[before + 1];
    u32 word = surfaces.words[first + index];
    Candidate candidate = {{}, float((word >> 3 * PLACE_BITS) + 1)};
    EACH (axis, 3) {
        u32 place = word >> axis * PLACE_BITS & ((1 << PLACE_BITS) - 1);
        candidate.offset.at[axis] = float((cell >> axis & 1) << PLACE_BITS | place) - centre.at[axis];
    }
    return candidate;
}

// This member's share of the candidates, with several reads in flight.
#define EACH_CANDIDATE(index, count) \
    UNROLL_BY_4 for (u32 index = member(); index < (count); index += TEAM)

template <class T>
DEVICE T team_total(T value) {
    EACH (bit, 3) value += warp_exchange(value, 1u << bit);
    return value;
}

// For a whole warp: the place of the candidate that is nearest to `place`. There may be none.
DEVICE Vec3 nearest(const DeviceSurfaces& surfaces, const Candidates& candidates, Vec3 place) {
    constexpr u32 INDEX = TEAM * LEAVES - 1;
    u32 best = ~0u, count = candidates.end[TEAM - 1];
    EACH_CANDIDATE (index, count) {
        Vec3 d = load(surfaces, candidates, index, place).offset;
        best = least(best, (float_bits(dot(d, d)) & ~INDEX) | index);
    }
    EACH (bit, 3) best = least(best, warp_exchange(best, 1u << bit));
    return count == 0 ? Vec3{} : load(surfaces, candidates, best & INDEX, {}).offset;
}

// For a whole warp: a bit for each ball about `centre` that has the points for a patch.
DEVICE u32 full_balls(const DeviceSurfaces& surfaces, const Candidates& candidates, Vec3 centre) {
    u32 counts[BALLS] = {}, full = 0;
    EACH_CANDIDATE (index, candidates.end[TEAM - 1]) {
        Vec3 d = load(surfaces, candidates, index, centre).offset;
        EACH (ball, int(BALLS)) counts[ball] += dot(d, d) <= MIN_BALL * float(1 << ball);
    }
    EACH (ball, int(BALLS)) {
        u32 needed = ball + 1 < int(BALLS) ? PATCH_POINTS : MIN_PATCH_POINTS;
        full |= u32(team_total(counts[ball]) >= needed) << ball;
    }
    return full;
}

DEVICE bool is_inside(Vec3 d, float ball, HalfSpace side) {
    return dot(d, d) <= ball && dot(d, side.towards) > side.level;
}

// For a whole warp: the patch of the candidates that are in a ball about `centre` and in a
// half-space. A team that does not want one idles along, and gets false.
DEVICE bool fit(const DeviceSurfaces& surfaces, const Candidates& candidates, bool is_wanted,
                Vec3 centre, float ball, HalfSpace side, Vec3 probe, Patch& patch) {
    u32 count = 0;
    float weight = 0.0f;
    Vec3 mean = {};
    Sym3 products = {};
    EACH_CANDIDATE (index, is_wanted ? candidates.end[TEAM - 1] : 0) {
        Candidate candidate = load(surfaces, candidates, index, centre);
        Vec3 d = candidate.offset;
        float w = is_inside(d, ball, side) ? candidate.count : 0.0f;
        count += w > 0.0f, weight += w;
        EACH (axis, 3) mean.at[axis] += w * d.at[axis];
        EACH (entry, 6) products.at[entry] += w * d.at[row_of(entry)] * d.at[column_of(entry)];
    }
    count = team_total(count);
    float share = 1.0f / team_total(weight);
    EACH (axis, 3) probe.at[axis] -= mean.at[axis] = team_total(mean.at[axis]) * share;
    EACH (entry, 6) {
        products.at[entry] = team_total(products.at[entry]) * share -
                             mean.at[row_of(entry)] * mean.at[column_of(entry)];
    }
    return make_patch(probe, products, surfaces.is_flat, patch) && count >= MIN_PATCH_POINTS;
}

// For a whole warp. Every member gets its team's result.
DEVICE Correspondence correspond(bool has_probe, Vec3 point_m, const LocalPose& pose,
                                 const DeviceSurfaces& surfaces, float resolution_m) {
    constexpr HalfSpace EVERYWHERE = {{}, -1.0f};
    Vec3 rotated_m = rotate(rotation_matrix(pose), point_m), probe;
    Key corner;
    EACH (axis, 3) {
        float cells = (rotated_m.at[axis] + pose.translation_m.at[axis]) * (1.0f / resolution_m);
        float low = floorf(cells - 0.5f);
        corner.at[axis] = index_of(low);
        probe.at[axis] = (cells - low) * EDGE - 0.5f;
    }
    Candidates candidates = gather(surfaces, offset_key(corner, pose.origin), has_probe);
    Vec3 centre = nearest(surfaces, candidates, probe);
    EACH (axis, 3) probe.at[axis] -= centre.at[axis];

    // Each team tries its full balls from the smallest up.
    Patch patch = {}, tried, both;
    float found_ball = 0.0f;
    u32 untried = full_balls(surfaces, candidates, centre);
    for (u32 round = 0; round < BALLS && warp_ballot(untried != 0) != 0; ++round) {
        float ball = MIN_BALL * float(untried & (0u - untried));
        if (fit(surfaces, candidates, untried != 0, centre, ball, EVERYWHERE, probe, tried))
            patch = tried, found_ball = ball, untried = 0;
        untried &= untried - 1;
    }
    float wide = fmaxf(WIDE_BALL, 2.0f * found_ball);
    HalfSpace side = near_side(patch, probe, rotated_m);
    side.level += 2.0f * sqrtf(MIN_HALF_GAP);
    u32 in_front = 0;
    EACH_CANDIDATE (index, candidates.end[TEAM - 1])
        in_front += is_inside(load(surfaces, candidates, index, centre).offset, wide, side);
    bool has_more = team_total(in_front) >= MIN_PATCH_POINTS || patch.thickness > MIN_HALF_GAP;
    bool may_be_two_faced =
        fit(surfaces, candidates, found_ball != 0.0f && has_more, centre, wide, EVERYWHERE, probe, both) &&
        both.thickness > MIN_HALF_GAP;
    side = near_side(both, probe, rotated_m);
    if (fit(surfaces, candidates, may_be_two_faced, centre, wide, side, probe, tried) &&
        is_face_of(tried, both))
        patch = tried;

    float quantum_m = resolution_m / EDGE;
    return {rotated_m, patch.normal, patch.distance * quantum_m,
            patch.thickness * (quantum_m * quantum_m), patch.overhang};
}
