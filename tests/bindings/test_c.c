// The C ABI, from the repository's root. Its argument is a path at which to save a map.

#include <pthread.h>
#include <string.h>

#include "common.h"

// Programs have these numbers compiled in.
typedef char reasons_keep_their_values
    [NDTM_REASON_NONE == 0 && NDTM_REASON_NO_OVERLAP == 1 && NDTM_REASON_POOR_FIT == 2 &&
     NDTM_REASON_OUTSIDE_PRIOR == 3 && NDTM_REASON_NOT_CONVERGED == 4 &&
     NDTM_REASON_CUT_SHORT == 5 && NDTM_REASON_UNCONSTRAINED == 6 && NDTM_REASON_RIVAL == 7 &&
     NDTM_REASON_IMPLAUSIBLE_MOTION == 8 && NDTM_REASON_UNKNOWN_SPEED == 9 &&
     NDTM_REASON_SEARCHING == 10 && NDTM_REASON_STALE == 11 ? 1 : -1];

static ndtm_points map, scan;
static double truth[16], guess[16];
static ndtm_matcher *shared;

static int localizes(const ndtm_matcher *matcher, ndtm_points points, const double *from) {
    ndtm_alignment found = {.size = sizeof found};
    CHECK(!ndtm_matcher_align(matcher, points, from, NULL, &found));
    return found.status == NDTM_LOCALIZED && is_right(found.map_from_scan, truth);
}

static void a_result_is_complete(void) {
    ndtm_alignment found = {.size = sizeof found};
    double off[16];
    memcpy(off, guess, sizeof off);
    off[7] -= 1;
    CHECK(!ndtm_matcher_align(shared, scan, off, NULL, &found));
    CHECK(found.status == NDTM_LOCALIZED && is_right(found.map_from_scan, truth));
    CHECK(found.iterations > 0 && found.restarts > 0 && found.elapsed_s > 0 && found.inlier_share > 0.5);
    CHECK(!found.reason[0] && isnan(found.nvtl) && found.size == sizeof found);
    for (int axis = 0; axis < 6; axis++) CHECK(found.covariance[7 * axis] > 0);

    // The guess may lie in the result.
    ndtm_align_options options = {.size = sizeof options, .judge_only = 1, .scores = 1};
    CHECK(!ndtm_matcher_align(shared, scan, found.map_from_scan, &options, &found));
    CHECK(found.status == NDTM_LOCALIZED && found.iterations == 0);
    CHECK(found.transform_probability > 1 && found.nvtl > 1 && isnan(found.fitness_m2));

    options.no_restarts = 1;
    CHECK(!ndtm_matcher_align(shared, scan, off, &options, &found));
    CHECK(found.status == NDTM_LOST && found.reason[0]);
    CHECK(fabs(found.map_from_scan[3] - off[3]) < 1e-9);
}

static ndtm_matcher *on_the_cpu(ndtm_points points) {
    ndtm_config config = {.size = sizeof config, .resolution_m = 2, .backend = NDTM_BACKEND_CPU};
    ndtm_matcher *matcher;
    CHECK(!ndtm_matcher_new(points, &config, &matcher));
    return matcher;
}

// The points, moved along y. Free their `xyz`.
static ndtm_points moved(ndtm_points points, float y_m) {
    float *xyz = malloc(12 * points.count);
    memcpy(xyz, points.xyz, 12 * points.count);
    for (size_t row = 0; row < points.count; row++) xyz[3 * row + 1] += y_m;
    points.xyz = xyz;
    return points;
}

static void two_copies_of_a_map_give_a_rival(void) {
    // Only the street near the scan, so that the search is short under valgrind.
    ndtm_points part = moved(map, 0);
    float(*rows)[3] = (void *)part.xyz;
    part.count = 0;
    for (size_t row = 0; row < map.count; row++) {
        if (hypot(rows[row][0] - truth[3], rows[row][1] - truth[7]) > 22) continue;
        memmove(rows[part.count++], rows[row], sizeof *rows);
    }
    ndtm_matcher *twins = on_the_cpu(part);
    ndtm_alignment found = {.size = sizeof found};
    CHECK(!ndtm_matcher_align(twins, scan, guess, NULL, &found));
    CHECK(found.reason_code == NDTM_REASON_NONE && !found.reason_name[0]);
    CHECK(!found.has_rival && isnan(found.rival[3]) && !found.unconstrained_count);
    CHECK(found.weakest_share > 0.2 && found.agreement >= found.weakest_share);
    CHECK(found.agreement <= 1 && found.see_through_share < 0.1 && found.weakest_support > 1);

    const ndtm_points copy = moved(part, 128);
    CHECK(!ndtm_matcher_add_tile(twins, "copy", copy));
    CHECK(!ndtm_matcher_search(twins, scan, NULL, 0, NULL, &found));
    CHECK(found.status == NDTM_DEGENERATE && found.reason_code == NDTM_REASON_RIVAL);
    CHECK(found.has_rival && !strcmp(found.reason_name, "rival"));
    (found.rival[7] > 64 ? found.rival : found.map_from_scan)[7] -= 128;
    CHECK(is_right(found.map_from_scan, truth) && is_right(found.rival, truth));
    ndtm_matcher_free(twins);
    free(rows);
    free((void *)copy.xyz);
}

static void a_bare_corridor_gives_its_free_direction(void) {
    // Along y, 6 m wide and 3 m high, with a ring of points every 0.2 m. The scan is its middle.
    enum { RING = 90, RINGS = 400 };
    static float xyz[RINGS * RING][3];
    for (int row = 0; row < RINGS * RING; row++) {
        const int at = row % RING, is_level = at < 60;
        xyz[row][0] = is_level ? -2.9f + 0.2f * (at / 2) : at % 2 ? 3 : -3;
        xyz[row][1] = 0.2f * (row / RING - RINGS / 2);
        xyz[row][2] = !is_level ? -1.4f + 0.2f * (at / 2 - 30) : at % 2 ? 1.5f : -1.5f;
    }
    ndtm_matcher *corridor = on_the_cpu((ndtm_points){xyz, RINGS * RING, 12, NDTM_FLOAT32});
    const ndtm_points middle = {xyz[150 * RING], 100 * RING, 12, NDTM_FLOAT32};
    const double origin[16] = {1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1};
    ndtm_alignment found = {.size = sizeof found};
    CHECK(!ndtm_matcher_align(corridor, middle, origin, NULL, &found));
    CHECK(found.reason_code == NDTM_REASON_UNCONSTRAINED && found.unconstrained_count == 1);
    CHECK(!found.unconstrained[0].is_rotation && fabs(found.unconstrained[0].axis[1]) > 0.99);
    ndtm_matcher_free(corridor);
}

static void what_is_known_of_the_vehicle_is_used(void) {
    ndtm_matcher *matcher = on_the_cpu(map);
    ndtm_alignment found = {.size = sizeof found};
    double off[16];
    memcpy(off, truth, sizeof off);
    off[3] += 3;
    ndtm_align_options options = {.size = sizeof options, .has_guess_covariance = 1};
    CHECK(!ndtm_matcher_align(matcher, scan, off, &options, &found) && found.status == NDTM_LOST);
    options.has_guess_covariance = 0;
    options.guess_covariance[7] = 4;
    CHECK(!ndtm_matcher_align(matcher, scan, off, &options, &found) && found.status == NDTM_LOST);
    options.guess_covariance[0] = 4;
    CHECK(!ndtm_matcher_align(matcher, scan, off, &options, &found));
    CHECK(found.status == NDTM_LOCALIZED && is_right(found.map_from_scan, truth));
    options.guess_covariance[0] = -4;
    INVALID(ndtm_matcher_align(matcher, scan, off, &options, &found), "covariance");
    CHECK(found.reason_code == NDTM_REASON_NONE && !found.has_rival && isnan(found.rival[3]));

    // The first release's structs end before all this.
    options.size = offsetof(ndtm_align_options, guess_covariance);
    ndtm_alignment old = {.size = offsetof(ndtm_alignment, reason_code), .reason_code = 77};
    CHECK(!ndtm_matcher_align(matcher, scan, guess, &options, &old));
    CHECK(old.status == NDTM_LOCALIZED && old.reason_code == 77);

    options = (ndtm_align_options){.size = sizeof options, .planar = 1};
    off[3] = truth[3] + 0.3;
    off[11] += 0.02;
    CHECK(!ndtm_matcher_align(matcher, scan, off, &options, &found));
    CHECK(is_right(found.map_from_scan, truth));
    for (int at = 8; at < 12; at++) CHECK(fabs(found.map_from_scan[at] - off[at]) < 1e-6);

    // A moved scan with its viewpoint is judged as from its sensor.
    options = (ndtm_align_options){.size = sizeof options, .judge_only = 1};
    CHECK(!ndtm_matcher_align(matcher, scan, truth, &options, &found));
    const double support = found.weakest_support;
    const ndtm_points aside = moved(scan, -20);
    memcpy(off, truth, sizeof off);
    for (int row = 0; row < 12; row += 4) off[row + 3] += 20 * truth[row + 1];
    options.viewpoint_m[1] = -20;
    CHECK(!ndtm_matcher_align(matcher, aside, off, &options, &found));
    CHECK(found.status == NDTM_LOCALIZED && fabs(found.weakest_support - support) < 0.1);
    ndtm_matcher_free(matcher);
    free((void *)aside.xyz);
}

static void a_search_needs_no_heading(void) {
    const double around[16] = {-1, 0, 0, guess[3], 0, -1, 0, guess[7], 0, 0, 1, 0, 0, 0, 0, 1};
    ndtm_alignment found = {.size = sizeof found};
    CHECK(!ndtm_matcher_search(shared, scan, around, 2, NULL, &found));
    CHECK(found.status == NDTM_LOCALIZED && is_right(found.map_from_scan, truth));
    INVALID(ndtm_matcher_search(shared, scan, around, NAN, NULL, &found), "radius");
}

// The buffer ends at the last z, so valgrind sees a read beyond it.
static void doubles_need_no_alignment(void) {
    const size_t stride = 27;
    char *buffer = calloc(1 + (scan.count - 1) * stride + 24, 1);
    for (size_t index = 0; index < 3 * scan.count; index++) {
        const double value = ((const float *)scan.xyz)[index];
        memcpy(buffer + 1 + index / 3 * stride + index % 3 * 8, &value, 8);
    }
    CHECK(localizes(shared, (ndtm_points){buffer + 1, scan.count, stride, NDTM_FLOAT64}, guess));
    free(buffer);
}

static void bad_points_are_refused(void) {
    const struct {
        ndtm_points points;
        const char *words;
    } cases[] = {
        {{NULL, scan.count, 12, NDTM_FLOAT32}, "NULL"},
        {{scan.xyz, scan.count, 0, NDTM_FLOAT32}, "stride"},
        {{scan.xyz, scan.count, 3, NDTM_FLOAT32}, "stride"},
        {{scan.xyz, scan.count, 12, NDTM_FLOAT64}, "stride"},
        {{scan.xyz, SIZE_MAX, 12, NDTM_FLOAT32}, "address space"},
        {{scan.xyz, scan.count, 12, NDTM_UINT32}, "scalar"},
    };
    ndtm_alignment found = {.size = sizeof found};
    ndtm_matcher *made = shared;
    for (size_t index = 0; index < sizeof cases / sizeof *cases; index++) {
        INVALID(ndtm_matcher_align(shared, cases[index].points, guess, NULL, &found),
                cases[index].words);
        INVALID(ndtm_matcher_new(cases[index].points, NULL, &made), cases[index].words);
        CHECK(!made);
    }
    const ndtm_points none = {NULL, 0, 12, NDTM_FLOAT32};
    REFUSED(ndtm_matcher_align(shared, none, guess, NULL, &found), NDTM_ERROR_EMPTY_SCAN, "empty");
    REFUSED(ndtm_matcher_new(none, NULL, &made), NDTM_ERROR_EMPTY_MAP, "empty");
}

static void a_bad_guess_leaves_no_older_pose(void) {
    ndtm_alignment found = {.size = sizeof found};
    double bad[16];
    for (int index = 0; index < 16; index++) {
        memcpy(bad, guess, sizeof bad);
        bad[index] = NAN;
        found.status = NDTM_LOCALIZED;
        INVALID(ndtm_matcher_align(shared, scan, bad, NULL, &found), "NaN");
        CHECK(found.status == NDTM_LOST && isnan(found.map_from_scan[3]) && found.reason[0]);
    }
    for (int index = 0; index < 16; index++) bad[index] = guess[index % 4 * 4 + index / 4];
    INVALID(ndtm_matcher_align(shared, scan, bad, NULL, &found), "row by row");
}

static void nulls_are_refused(void) {
    ndtm_alignment found = {.size = sizeof found};
    ndtm_tracked tracked = {.size = sizeof tracked};
    ndtm_info info = {.size = sizeof info};
    ndtm_matcher *matcher;
    ndtm_tracker *tracker;
    ndtm_cloud *cloud;
    INVALID(ndtm_cloud_read("data/scan.pcd", &cloud, NULL), "`points` is NULL");
    INVALID(ndtm_matcher_new(map, NULL, NULL), "`matcher` is NULL");
    INVALID(ndtm_matcher_open(NULL, NULL, &matcher), "`path` is NULL");
    INVALID(ndtm_matcher_align(NULL, scan, guess, NULL, &found), "`matcher` is NULL");
    INVALID(ndtm_matcher_align(shared, scan, NULL, NULL, &found), "`guess` is NULL");
    INVALID(ndtm_matcher_align(shared, scan, guess, NULL, NULL), "`result` is NULL");
    INVALID(ndtm_matcher_search(NULL, scan, NULL, 0, NULL, &found), "`matcher` is NULL");
    INVALID(ndtm_matcher_add_tile(shared, NULL, map), "`id` is NULL");
    INVALID(ndtm_matcher_remove_tile(NULL, "map"), "`matcher` is NULL");
    INVALID(ndtm_matcher_save(shared, NULL), "`path` is NULL");
    INVALID(ndtm_matcher_info(NULL, &info), "`matcher` is NULL");
    INVALID(ndtm_tracker_new(NULL, NULL, NULL, &tracker), "`matcher` is NULL");
    INVALID(ndtm_tracker_reset(NULL, guess, 0), "`tracker` is NULL");
    INVALID(ndtm_tracker_track(NULL, scan, 0, NULL, NULL, &tracked, NULL), "`tracker` is NULL");
    INVALID(ndtm_device_count(NULL), "`count` is NULL");
    INVALID(ndtm_device_get(0, NULL), "`device` is NULL");
    CHECK(!matcher && !tracker && !cloud);
    ndtm_matcher_free(NULL);
    ndtm_tracker_free(NULL);
    ndtm_cloud_free(NULL);
}

static void bad_settings_and_files_are_refused(void) {
    ndtm_matcher *made;
    const size_t size = sizeof(ndtm_config);
    INVALID(ndtm_matcher_new(map, &(ndtm_config){.resolution_m = 2}, &made), "sizeof");
    INVALID(ndtm_matcher_new(map, &(ndtm_config){.size = size, .backend = 9}, &made), "backend");
    INVALID(ndtm_matcher_new(map, &(ndtm_config){.size = size, .resolution_m = NAN}, &made), "NaN");
    INVALID(ndtm_matcher_new(map, &(ndtm_config){.size = size, .gpu_timeout_s = -1}, &made), "-1");
    REFUSED(ndtm_matcher_open("data/\xff.pcd", NULL, &made), NDTM_ERROR_IO, "data/");
    REFUSED(ndtm_matcher_open("Cargo.toml", NULL, &made), NDTM_ERROR_FORMAT, "Cargo.toml");
}

static void structs_may_be_older_or_newer(void) {
    struct {
        ndtm_align_options known;
        uint64_t added;
    } options = {.known = {.size = sizeof options}};
    struct {
        ndtm_alignment known;
        uint64_t added;
    } found = {.known = {.size = sizeof found}, .added = 7};
    CHECK(!ndtm_matcher_align(shared, scan, guess, &options.known, &found.known));
    CHECK(is_right(found.known.map_from_scan, truth) && found.added == 0);
    options.added = 1;
    INVALID(ndtm_matcher_align(shared, scan, guess, &options.known, &found.known), "older");

    options.known.size = offsetof(ndtm_align_options, max_iterations);
    options.known.judge_only = 1;
    found.known.size = offsetof(ndtm_alignment, covariance);
    found.known.covariance[0] = 7;
    CHECK(!ndtm_matcher_align(shared, scan, guess, &options.known, &found.known));
    CHECK(is_right(found.known.map_from_scan, truth) && found.known.covariance[0] == 7);
}

static void tiles_come_and_go_and_are_saved(const char *path) {
    ndtm_config config = {.size = sizeof config, .resolution_m = 2, .backend = NDTM_BACKEND_CPU};
    config.threads = 1;
    ndtm_matcher *tiled, *opened;
    CHECK(!ndtm_matcher_empty(&config, &tiled));
    CHECK(!ndtm_matcher_add_tile(tiled, "street", map) && localizes(tiled, scan, guess));
    CHECK(!ndtm_matcher_save(tiled, path));
    CHECK(!ndtm_matcher_remove_tile(tiled, "street") && !localizes(tiled, scan, guess));
    INVALID(ndtm_matcher_remove_tile(tiled, "street"), "street");

    config.resolution_m = 0;
    CHECK(!ndtm_matcher_open(path, &config, &opened) && localizes(opened, scan, guess));
    ndtm_info info = {.size = sizeof info};
    CHECK(!ndtm_matcher_info(opened, &info));
    CHECK(info.resolution_m == 2 && info.cells > 100 && info.threads == 1);
    CHECK(info.backend == NDTM_BACKEND_CPU && !info.fallback[0] && !info.device[0]);
    ndtm_matcher_free(tiled);
    ndtm_matcher_free(opened);
}

static void the_back_end_agrees_with_the_devices(void) {
    ndtm_info info = {.size = sizeof info};
    ndtm_device device = {.size = sizeof device};
    uint32_t count = 9;
    CHECK(!ndtm_matcher_info(shared, &info));
    if (ndtm_device_count(&count) == NDTM_OK) {
        CHECK(!ndtm_device_get(0, &device) && device.sm_count > 0 && device.name[0]);
        CHECK(info.backend == NDTM_BACKEND_GPU && info.device[0] && info.gpu_memory_bytes > 0);
        INVALID(ndtm_device_get(count, &device), "no GPU");
    } else if (info.backend == NDTM_BACKEND_GPU) {
        CHECK(count == 0 && strcmp(info.gpu_api, "cuda"));
    } else {
        CHECK(count == 0 && info.backend == NDTM_BACKEND_CPU && info.fallback[0] && !info.gpu_api[0]);
        // No adapter stands in for a card that is named.
        ndtm_matcher *made;
        const ndtm_config config = {.size = sizeof config, .backend = NDTM_BACKEND_GPU, .has_device = 1};
        CHECK(ndtm_matcher_new(map, &config, &made) == NDTM_ERROR_GPU);
    }
    printf("ndt-match %s ran on %s\n", ndtm_version(), info.device[0] ? info.device : "the CPU");
}

static void a_tracker_gives_the_vehicle_and_outlives_its_matcher(void) {
    const ndtm_tracker_options options = {
        .size = sizeof options,
        .vehicle_from_sensor = {1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 2, 0, 0, 0, 1},
    };
    double vehicle[16];
    memcpy(vehicle, truth, sizeof vehicle);
    for (int row = 0; row < 12; row += 4) vehicle[row + 3] -= 2 * truth[row + 2];
    uint32_t *times_ns = malloc(4 * scan.count);
    for (size_t row = 0; row < scan.count; row++) times_ns[row] = 100000000 / scan.count * row;
    ndtm_times times = {times_ns, 4, NDTM_UINT32};

    ndtm_matcher *matcher;
    ndtm_tracker *tracker;
    CHECK(!ndtm_matcher_new(map, NULL, &matcher));
    CHECK(!ndtm_tracker_new(matcher, &options, NULL, &tracker));
    ndtm_matcher_free(matcher);
    CHECK(!ndtm_tracker_reset(tracker, vehicle, 0));
    ndtm_tracked now = {.size = sizeof now};
    ndtm_alignment details = {.size = sizeof details};
    for (int step = 0; step < 3; step++) {
        CHECK(!ndtm_tracker_track(tracker, scan, 0.1 * step, &times, guess, &now, &details));
        CHECK(now.status == NDTM_LOCALIZED && is_right(now.map_from_vehicle, vehicle));
        CHECK(is_right(details.map_from_scan, truth) && now.covariance[0] > 0);
    }
    CHECK(now.is_deskewed);
    INVALID(ndtm_tracker_track(tracker, scan, NAN, NULL, NULL, &now, &details), "stamp");
    CHECK(now.status == NDTM_LOST && details.status == NDTM_LOST);
    times.stride = 1;
    INVALID(ndtm_tracker_track(tracker, scan, 0.3, &times, NULL, &now, NULL), "apart");
    CHECK(!ndtm_tracker_track(tracker, scan, 0.4, NULL, NULL, &now, NULL));
    CHECK(now.status == NDTM_LOCALIZED && !now.is_deskewed);
    ndtm_tracker_free(tracker);
    free(times_ns);
}

static void *work(void *matcher) {
    ndtm_matcher *own = NULL;
    CHECK(!ndtm_last_error()[0]);
    if (!matcher) CHECK(!ndtm_matcher_new(map, NULL, &own));
    for (int run = 0; run < 5; run++) CHECK(localizes(own ? own : matcher, scan, guess));
    ndtm_matcher_free(own);
    return NULL;
}

// With NULL, each makes its own matcher.
static void four_threads_localize(ndtm_matcher *matcher) {
    pthread_t threads[4];
    for (int at = 0; at < 4; at++) CHECK(!pthread_create(&threads[at], NULL, work, matcher));
    for (int at = 0; at < 4; at++) CHECK(!pthread_join(threads[at], NULL));
}

static void a_host_pointer_is_no_device_scan(void) {
    ndtm_alignment found = {.size = sizeof found};
    ndtm_error code = ndtm_matcher_align_device(shared, scan, NULL, guess, NULL, &found);
    ndtm_info info = {.size = sizeof info};
    CHECK(code && found.status == NDTM_LOST && !ndtm_matcher_info(shared, &info));
    if (info.backend == NDTM_BACKEND_GPU) INVALID(code, "not in a GPU's memory");
    ndtm_points odd = scan;
    odd.stride = 13;
    INVALID(ndtm_matcher_align_device(shared, odd, NULL, guess, NULL, &found), "aligned");
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    ndtm_cloud *map_file, *scan_file;
    CHECK(!ndtm_cloud_read("data/map.pcd", &map_file, &map));
    CHECK(!ndtm_cloud_read("data/scan.pcd", &scan_file, &scan));
    read_pose("data/truth.txt", truth);
    memcpy(guess, truth, sizeof guess);
    // So near that no rival is sought, which valgrind takes seconds for.
    guess[3] += 0.3;
    CHECK(!ndtm_matcher_open("data/map.pcd", NULL, &shared));

    a_result_is_complete();
    two_copies_of_a_map_give_a_rival();
    a_bare_corridor_gives_its_free_direction();
    what_is_known_of_the_vehicle_is_used();
    a_search_needs_no_heading();
    doubles_need_no_alignment();
    bad_points_are_refused();
    a_host_pointer_is_no_device_scan();
    a_bad_guess_leaves_no_older_pose();
    nulls_are_refused();
    bad_settings_and_files_are_refused();
    structs_may_be_older_or_newer();
    tiles_come_and_go_and_are_saved(argv[1]);
    a_tracker_gives_the_vehicle_and_outlives_its_matcher();
    four_threads_localize(shared);
    four_threads_localize(NULL);
    the_back_end_agrees_with_the_devices();

    ndtm_matcher_free(shared);
    ndtm_cloud_free(map_file);
    ndtm_cloud_free(scan_file);
    return 0;
}
