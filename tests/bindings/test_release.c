// A program of the releases that calls every function, from the repository's root. It is compiled
// with each release's header and with today's. Its argument is a path at which to save a map.

#include <string.h>

#include "common.h"
#include "release_abi.h"

// A result, and a word behind it that a newer library must leave alone.
#define GUARD UINT64_MAX
#define GUARDED(type, name) \
    static struct {         \
        type it;            \
        uint64_t guard;     \
    } name = {{.size = sizeof(type)}, GUARD}

GUARDED(ndtm_alignment, found);
GUARDED(ndtm_info, info);
GUARDED(ndtm_tracked, now);
GUARDED(ndtm_device, device);

static const ndtm_config config = {
    .size = sizeof config,
    .resolution_m = 2,
    .backend = NDTM_BACKEND_CPU,
    .threads = 3,
    .keep_points = 1,
};
static ndtm_points map, scan;
static double truth[16], guess[16], backwards[16];

static int is_localized(void) {
    return found.it.status == NDTM_LOCALIZED && is_right(found.it.map_from_scan, truth);
}

static int is_near(double value, double expected) { return fabs(value / expected - 1) < 0.02; }

static void align(const ndtm_matcher *matcher, const double *from, ndtm_align_options options) {
    options.size = sizeof options;
    CHECK(ndtm_matcher_align(matcher, scan, from, &options, &found.it) == NDTM_OK);
}

static void each_option_has_its_effect(const ndtm_matcher *matcher) {
    align(matcher, guess, (ndtm_align_options){0});
    CHECK(is_localized() && found.it.backend == NDTM_BACKEND_CPU && !found.it.reason[0]);
    CHECK(found.it.converged && found.it.iterations > 0 && found.it.unconstrained_count == 0);
    CHECK(found.it.inlier_share > 0.5 && found.it.inlier_share <= 1 && found.it.elapsed_s > 0);
    CHECK(isnan(found.it.transform_probability) && isnan(found.it.fitness_m2));
    for (int axis = 0; axis < 6; axis++) CHECK(found.it.covariance[7 * axis] > 0);

    const uint32_t unlimited = found.it.iterations;
    align(matcher, guess, (ndtm_align_options){.max_iterations = 1, .no_restarts = 1});
    CHECK(found.it.iterations > 0 && found.it.iterations < unlimited);
    align(matcher, backwards, (ndtm_align_options){.judge_only = 1});
    CHECK(found.it.status == NDTM_LOST && found.it.reason[0]);
    CHECK(is_right(found.it.map_from_scan, backwards));
    align(matcher, backwards, (ndtm_align_options){.max_restarts = 50});
    CHECK(found.it.restarts > 0 && found.it.restarts <= 50);
    align(matcher, backwards, (ndtm_align_options){.no_restarts = 1});
    CHECK(found.it.restarts == 0);
    align(matcher, backwards, (ndtm_align_options){.time_limit_s = 1e-9});
    CHECK(found.it.restarts == 0);

    // Autoware and PCL define these numbers.
    align(matcher, truth, (ndtm_align_options){.scores = 1, .keep_every_point = 1});
    CHECK(is_near(found.it.transform_probability, 6.628) && is_near(found.it.nvtl, 3.104));
    CHECK(is_near(found.it.fitness_m2, 0.3494));
    align(matcher, truth, (ndtm_align_options){.scores = 1, .scan_leaf_m = 2});
    CHECK(!is_near(found.it.transform_probability, 6.628));

    CHECK(!ndtm_matcher_search(matcher, scan, backwards, 3, NULL, &found.it) && is_localized());
    const double elsewhere[16] = {1, 0, 0, -900, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1};
    CHECK(!ndtm_matcher_search(matcher, scan, elsewhere, 3, NULL, &found.it) && !is_localized());
    CHECK(!ndtm_matcher_search(matcher, scan, NULL, 0, NULL, &found.it) && is_localized());
}

static void a_map_is_tiled_saved_and_described(const char *path) {
    ndtm_matcher *tiled, *opened;
    CHECK(!ndtm_matcher_empty(&config, &tiled) && !ndtm_matcher_add_tile(tiled, "street", map));
    CHECK(!ndtm_matcher_save(tiled, path) && !ndtm_matcher_remove_tile(tiled, "street"));
    align(tiled, guess, (ndtm_align_options){0});
    CHECK(found.it.status == NDTM_LOST);
    CHECK(!ndtm_matcher_open(path, &config, &opened) && !ndtm_matcher_info(opened, &info.it));
    CHECK(info.it.resolution_m == 2 && info.it.cells == 3322 && info.it.threads == 3);
    CHECK(info.it.backend == NDTM_BACKEND_CPU && info.it.peak_gpu_memory_bytes == 0);
    CHECK(!info.it.device[0] && !info.it.fallback[0] && !info.it.warnings[0]);
    ndtm_matcher_free(tiled);
    ndtm_matcher_free(opened);
}

static void a_tracker_gives_the_vehicle(const ndtm_matcher *matcher, uint64_t no_deskew) {
    const ndtm_tracker_options options = {
        .size = sizeof options,
        .vehicle_from_sensor = {1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 2, 0, 0, 0, 1},
        .no_deskew = no_deskew,
    };
    double vehicle[16], *times_s = malloc(scan.count * sizeof *times_s);
    memcpy(vehicle, truth, sizeof vehicle);
    for (int row = 0; row < 12; row += 4) vehicle[row + 3] -= 2 * truth[row + 2];
    for (size_t row = 0; row < scan.count; row++) times_s[row] = 0.1 * row / scan.count;
    // With no names, this stops compiling if a field is put in the padding.
    const ndtm_times times = {times_s, sizeof *times_s, NDTM_FLOAT64};

    ndtm_tracker *tracker;
    CHECK(!ndtm_tracker_new(matcher, &options, NULL, &tracker));
    CHECK(!ndtm_tracker_reset(tracker, vehicle, 0));
    for (int step = 0; step < 3; step++) {
        CHECK(!ndtm_tracker_track(tracker, scan, 0.1 * step, &times, truth, &now.it, &found.it));
    }
    CHECK(now.it.status == NDTM_LOCALIZED && is_right(now.it.map_from_vehicle, vehicle));
    CHECK(is_localized() && now.it.covariance[35] > 0 && !now.it.is_deskewed == !!no_deskew);
    ndtm_tracker_free(tracker);
    free(times_s);
}

static void each_failure_keeps_its_code(const ndtm_matcher *matcher) {
    const ndtm_points none = {NULL, 0, 12, NDTM_FLOAT32};
    ndtm_matcher *made;
    CHECK(ndtm_matcher_empty(NULL, &made) == NDTM_ERROR_INVALID && ndtm_last_error()[0]);
    CHECK(ndtm_matcher_open("none.pcd", &config, &made) == NDTM_ERROR_IO);
    CHECK(ndtm_matcher_open("Cargo.toml", &config, &made) == NDTM_ERROR_FORMAT);
    CHECK(ndtm_matcher_new(none, &config, &made) == NDTM_ERROR_EMPTY_MAP && !made);
    CHECK(ndtm_matcher_align(matcher, none, guess, NULL, &found.it) == NDTM_ERROR_EMPTY_SCAN);
    CHECK(found.it.status == NDTM_LOST && isnan(found.it.map_from_scan[3]));

    uint32_t count = 9;
    const ndtm_error counted = ndtm_device_count(&count);
    CHECK(counted == (count ? NDTM_OK : NDTM_ERROR_GPU));
    CHECK((ndtm_device_get(0, &device.it) == NDTM_OK) == (count > 0));
    CHECK(!device.it.name[0] == !count);
}

#ifndef FIRST_RELEASE
#include "release_abi_second.h"

GUARDED(ndtm_estimate, estimate);

static void a_verdict_is_explained(const ndtm_matcher *matcher) {
    align(matcher, guess, (ndtm_align_options){.planar = 1, .has_viewpoint = 1});
    CHECK(is_localized() && found.it.reason_code == NDTM_REASON_NONE && !found.it.reason_name[0]);
    CHECK(!found.it.has_rival && isnan(found.it.rival[0]) && found.it.weakest_support > 1);
    CHECK(fabs(found.it.map_from_scan[11] - guess[11]) < 1e-4);
    double off[16];
    memcpy(off, truth, sizeof off);
    off[3] += 2;
    align(matcher, off, (ndtm_align_options){.has_guess_covariance = 1});
    CHECK(found.it.status == NDTM_LOST && found.it.reason_code != NDTM_REASON_NONE);
    const double above[16] = {1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 500, 0, 0, 0, 1};
    align(matcher, above, (ndtm_align_options){.judge_only = 1});
    CHECK(found.it.reason_code == NDTM_REASON_NO_OVERLAP);
    CHECK(!strcmp(found.it.reason_name, "no_overlap"));
}

static void a_tracker_takes_sets_and_samples(const ndtm_matcher *matcher) {
    ndtm_tracker *tracker;
    CHECK(!ndtm_tracker_new(matcher, NULL, NULL, &tracker));
    CHECK(!ndtm_tracker_reset(tracker, guess, 0));
    const ndtm_imu_sample imu = {.size = sizeof imu, .time_s = 5};
    ndtm_odometry_sample odometry = {.size = sizeof odometry, .time_s = 5};
    memcpy(odometry.odom_from_vehicle, backwards, sizeof backwards);
    const ndtm_position_fix fix = {.size = sizeof fix, .time_s = 5, .position_m = {74, 0}};
    CHECK(!ndtm_tracker_push_imu(tracker, &imu) && !ndtm_tracker_push_odometry(tracker, &odometry));
    CHECK(!ndtm_tracker_push_fix(tracker, &fix));

    // The second of an array lies where this header's size puts it, and only it has points.
    ndtm_sweep sweeps[2] = {
        {.size = sizeof *sweeps, .points = scan, .stamp_s = 5},
        {.size = sizeof *sweeps, .points = scan, .stamp_s = 5},
    };
    sweeps[0].points.count = 0;
    CHECK(!ndtm_tracker_track_set(tracker, sweeps, 2, &now.it, &found.it) && is_localized());
    CHECK(now.it.skipped == 0 && !now.it.sensor_warnings[0]);
    CHECK(!ndtm_tracker_estimate_at(tracker, 5, &estimate.it) && estimate.guard == GUARD);
    CHECK(estimate.it.has_pose && is_right(estimate.it.map_from_vehicle, truth));
    ndtm_tracker_free(tracker);
}

static void the_gpus_interfaces_answer(const ndtm_matcher *matcher) {
    CHECK(!ndtm_matcher_info(matcher, &info.it) && !info.it.gpu_api[0]);
    const ndtm_points none = {NULL, 1, 12, NDTM_FLOAT32};
    CHECK(ndtm_matcher_align_device(matcher, none, NULL, guess, NULL, &found.it) != NDTM_OK);

    uint32_t count = 9;
    const ndtm_error counted = ndtm_adapter_count(&count);
    CHECK(counted == (count ? NDTM_OK : NDTM_ERROR_GPU));
    CHECK((ndtm_adapter_get(0, &device.it) == NDTM_OK) == (count > 0));
    CHECK(!device.it.gpu_api[0] == !count && !device.it.kind[0] == !count);
}
#endif

int main(int argc, char **argv) {
    unsigned major, minor, patch;
    CHECK(argc == 2 && sscanf(ndtm_version(), "%u.%u.%u", &major, &minor, &patch) == 3);
    ndtm_cloud *map_file, *scan_file;
    CHECK(!ndtm_cloud_read("data/map.pcd", &map_file, &map) && map.count == 61824);
    CHECK(!ndtm_cloud_read("data/scan.pcd", &scan_file, &scan));
    read_pose("data/truth.txt", truth);
    for (int at = 0; at < 16; at++) {
        guess[at] = truth[at] + (at == 3 ? 0.5 : 0);
        backwards[at] = at < 8 && at % 4 < 3 ? -truth[at] : truth[at];
    }
    ndtm_matcher *matcher;
    CHECK(!ndtm_matcher_new(map, &config, &matcher));

    each_option_has_its_effect(matcher);
    a_map_is_tiled_saved_and_described(argv[1]);
    a_tracker_gives_the_vehicle(matcher, 0);
    a_tracker_gives_the_vehicle(matcher, 1);
    each_failure_keeps_its_code(matcher);
#ifndef FIRST_RELEASE
    a_verdict_is_explained(matcher);
    a_tracker_takes_sets_and_samples(matcher);
    the_gpus_interfaces_answer(matcher);
#endif
    CHECK((found.guard & info.guard & now.guard & device.guard) == GUARD);

    ndtm_matcher_free(matcher);
    ndtm_cloud_free(map_file);
    ndtm_cloud_free(scan_file);
    return 0;
}
