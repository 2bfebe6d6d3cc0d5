// The tracker's other sensors, several LiDARs, stale scans and the settings file, from the
// repository's root. Its argument is a path at which to write settings.

#include "common.h"

#define NEAR(value, expected, tolerance) CHECK(fabs((value) - (expected)) < (tolerance))
#define AHEAD(x_m) {1, 0, 0, x_m, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1}
#define UPSIDE_DOWN {1, 0, 0, 0, 0, -1, 0, 0, 0, 0, -1, 0, 0, 0, 0, 1}

static ndtm_matcher *matcher;
static ndtm_points scan;
static double truth[16];
static const char *settings_path;
static ndtm_tracked tracked = {.size = sizeof tracked};
static ndtm_alignment details = {.size = sizeof details};
static ndtm_estimate estimate = {.size = sizeof estimate};

static const char *settings(const char *text) {
    FILE *file = fopen(settings_path, "w");
    CHECK(file && fputs(text, file) >= 0 && !fclose(file));
    return settings_path;
}

static ndtm_tracker *at_the_truth(ndtm_tracker_options options) {
    options.size = sizeof options;
    ndtm_tracker *tracker;
    CHECK(!ndtm_tracker_new(matcher, &options, NULL, &tracker));
    CHECK(!ndtm_tracker_reset(tracker, truth, 0));
    return tracker;
}

// Stands until time 1, pushes at 100 Hz until 1.5, and estimates the pose then.
static void set_off(ndtm_tracker_options options, void (*push)(ndtm_tracker *, double)) {
    ndtm_tracker *tracker = at_the_truth(options);
    for (int step = 0; step <= 150; step++) {
        push(tracker, step / 100.0);
        if (step > 100 || step % 20) continue;
        CHECK(!ndtm_tracker_track(tracker, scan, step / 100.0, NULL, NULL, &tracked, NULL));
        CHECK(tracked.status == NDTM_LOCALIZED && !tracked.sensor_warnings[0]);
    }
    CHECK(!ndtm_tracker_estimate_at(tracker, 1, &estimate) && estimate.status == NDTM_LOCALIZED);
    CHECK(!ndtm_tracker_estimate_at(tracker, 1.5, &estimate) && estimate.has_pose);
    ndtm_tracker_free(tracker);
}

static void is_ahead(const double pose[16], double distance_m) {
    for (int row = 0; row < 12; row += 4) {
        NEAR(pose[row + 3], truth[row + 3] + distance_m * truth[row], 0.05);
    }
}

static void push_odometry(ndtm_tracker *tracker, double time_s) {
    const double x_m = 2 * pow(fmax(time_s - 1, 0), 2);
    const ndtm_odometry_sample sample = {sizeof sample, time_s, AHEAD(x_m), {0}};
    CHECK(!ndtm_tracker_push_odometry(tracker, &sample));
}

static void push_gyro(ndtm_tracker *tracker, double time_s) {
    ndtm_imu_sample sample = {.size = sizeof sample, .time_s = time_s};
    sample.angular_velocity_rad_s[2] = fmax(time_s - 1, 0);
    CHECK(!ndtm_tracker_push_imu(tracker, &sample));
}

static void push_force(ndtm_tracker *tracker, double time_s, double gravity, double forward) {
    ndtm_imu_sample sample = {.size = sizeof sample, .time_s = time_s};
    for (int axis = 0; axis < 3; axis++) sample.acceleration_m_s2[axis] = gravity * truth[8 + axis];
    sample.acceleration_m_s2[0] += forward;
    CHECK(!ndtm_tracker_push_imu(tracker, &sample));
}

static void push_accelerometer(ndtm_tracker *tracker, double time_s) {
    push_force(tracker, time_s, 9.80665, time_s > 1 ? 2 : 0);
}

// Of an antenna 1 m ahead of a vehicle that has moved 0.3 m.
static void push_fix(ndtm_tracker *tracker, double time_s) {
    const double x_m = truth[3] + 1.3 * truth[0], y_m = truth[7] + 1.3 * truth[4];
    const ndtm_position_fix fix = {sizeof fix, time_s, {x_m, y_m}, {1e-4, 0, 0, 1e-4}};
    if (time_s == 1.5) CHECK(!ndtm_tracker_push_fix(tracker, &fix));
}

static void each_sensor_moves_the_estimate(void) {
    set_off((ndtm_tracker_options){0}, push_odometry);
    is_ahead(estimate.map_from_vehicle, 0.5);
    NEAR(estimate.linear_velocity_m_s[0], 2, 0.4);
    CHECK(estimate.status != NDTM_LOST && estimate.covariance[0] > tracked.covariance[0]);

    set_off((ndtm_tracker_options){.vehicle_from_imu = UPSIDE_DOWN}, push_gyro);
    const double *pose = estimate.map_from_vehicle;
    NEAR(atan2(pose[4], pose[0]), atan2(truth[4], truth[0]) - 0.125, 0.01);
    NEAR(estimate.angular_velocity_rad_s[2], -0.5, 0.05);

    set_off((ndtm_tracker_options){0}, push_accelerometer);
    is_ahead(estimate.map_from_vehicle, 0.25);

    const char *exact_map = settings("noise:\n  georeference_m: 0");
    set_off((ndtm_tracker_options){.antenna_m = {1, 0, 0}, .settings_path = exact_map}, push_fix);
    is_ahead(estimate.map_from_vehicle, 0.3);
}

static void an_imu_in_g_is_named_once(void) {
    ndtm_tracker *tracker = at_the_truth((ndtm_tracker_options){0});
    int named = 0;
    for (int step = 0; step <= 100; step++) {
        push_force(tracker, step / 100.0, 1, 0);
        if (step % 20) continue;
        CHECK(!ndtm_tracker_track(tracker, scan, step / 100.0, NULL, NULL, &tracked, NULL));
        named += !!strstr(tracked.sensor_warnings, "accelerometer_unit_m_s2");
    }
    CHECK(named == 1);
    ndtm_tracker_free(tracker);
}

static void a_set_gives_one_pose_unless_it_is_stale(void) {
    ndtm_tracker *tracker =
        at_the_truth((ndtm_tracker_options){.settings_path = settings("max_age_s: 0.25")});
    float(*flipped)[4] = malloc(scan.count * sizeof *flipped);
    CHECK(scan.scalar == NDTM_FLOAT32);
    for (size_t row = 0; row < scan.count; row++) {
        const float *xyz = (const float *)((const char *)scan.xyz + row * scan.stride);
        const float point[4] = {xyz[0], -xyz[1], -xyz[2], 0.1f * row / scan.count};
        memcpy(flipped[row], point, sizeof point);
    }
    // As a newer program has them. The first LiDAR is blind.
    struct {
        ndtm_sweep it;
        uint64_t newer;
    } set[2] = {
        {.it = {.points = {NULL, 0, 12, NDTM_FLOAT32}, .vehicle_from_sensor = AHEAD(1)}},
        {.it = {.points = {flipped, scan.count, 16, NDTM_FLOAT32},
                .vehicle_from_sensor = UPSIDE_DOWN}},
    };
    set[0].it.size = set[1].it.size = sizeof set[0];
    CHECK(!ndtm_tracker_track_set(tracker, &set[0].it, 2, &tracked, &details));
    CHECK(tracked.status == NDTM_LOCALIZED && is_right(tracked.map_from_vehicle, truth));
    is_ahead(details.map_from_scan, 1);

    set[0].it.now_s = 0.5;
    set[1].it.times = (ndtm_times){&flipped[0][3], 16, NDTM_FLOAT32};
    for (uint64_t step = 1; step <= 4; step++) {
        set[0].it.stamp_s = set[1].it.stamp_s = 0.1 * step;
        CHECK(!ndtm_tracker_track_set(tracker, &set[0].it, 2, &tracked, &details));
        CHECK((details.reason_code == NDTM_REASON_STALE) == (step <= 2));
        if (step <= 2) CHECK(tracked.status == NDTM_LOST && tracked.skipped == step);
    }
    CHECK(tracked.status == NDTM_LOCALIZED && tracked.is_deskewed && !tracked.skipped);

    set[1].newer = 1;
    INVALID(ndtm_tracker_track_set(tracker, &set[0].it, 2, &tracked, &details), "older library");
    CHECK(isnan(tracked.map_from_vehicle[3]) && details.status == NDTM_LOST);
    ndtm_tracker_free(tracker);
    free(flipped);
}

static void an_option_overrides_the_settings(void) {
    ndtm_tracker_options options = {.size = sizeof options, .vehicle_from_sensor = AHEAD(-0.2)};
    options.settings_path = settings("vehicle_from_sensor: [0.2, 0, 0, 0, 0, 0]");
    for (int sign = 1; sign >= -1; sign -= 2) {
        ndtm_tracker *tracker = at_the_truth(options);
        CHECK(!ndtm_tracker_track(tracker, scan, 0, NULL, NULL, &tracked, NULL));
        is_ahead(tracked.map_from_vehicle, 0.2 * sign);
        ndtm_tracker_free(tracker);
        memset(options.vehicle_from_sensor, 0, sizeof options.vehicle_from_sensor);
    }
}

static void bad_input_is_refused(void) {
    ndtm_tracker *it;
    ndtm_tracker_options options = {.size = sizeof options, .settings_path = "none.yaml"};
    REFUSED(ndtm_tracker_new(matcher, &options, NULL, &it), NDTM_ERROR_IO, "none.yaml");
    options.settings_path = settings("max_agee: 1");
    REFUSED(ndtm_tracker_new(matcher, &options, NULL, &it), NDTM_ERROR_FORMAT, "max_agee");
    options = (ndtm_tracker_options){.size = sizeof options, .antenna_m = {NAN}};
    INVALID(ndtm_tracker_new(matcher, &options, NULL, &it), "antenna");
    options.vehicle_from_imu[0] = 1;
    INVALID(ndtm_tracker_new(matcher, &options, NULL, &it), "IMU's mounting");

    it = at_the_truth((ndtm_tracker_options){0});
    ndtm_imu_sample imu = {.size = sizeof imu, .acceleration_m_s2 = {NAN}};
    INVALID(ndtm_tracker_push_imu(NULL, &imu), "`tracker` is NULL");
    INVALID(ndtm_tracker_push_imu(it, NULL), "`sample` is NULL");
    INVALID(ndtm_tracker_push_imu(it, &imu), "NaN");
    imu = (ndtm_imu_sample){.size = sizeof imu, .angular_velocity_covariance = {-1}};
    INVALID(ndtm_tracker_push_imu(it, &imu), "covariance");
    imu = (ndtm_imu_sample){.size = sizeof imu, .acceleration_covariance = {-1}};
    INVALID(ndtm_tracker_push_imu(it, &imu), "covariance");
    ndtm_odometry_sample odometry = {sizeof odometry, 0, AHEAD(0), {NAN}};
    INVALID(ndtm_tracker_push_odometry(it, &odometry), "covariance");
    odometry = (ndtm_odometry_sample){.size = sizeof odometry};
    INVALID(ndtm_tracker_push_odometry(it, &odometry), "not a pose");
    INVALID(ndtm_tracker_push_odometry(it, NULL), "NULL");
    ndtm_position_fix fix = {.time_s = INFINITY};
    INVALID(ndtm_tracker_push_fix(it, &fix), "size of 0");
    fix.size = sizeof fix;
    INVALID(ndtm_tracker_push_fix(it, &fix), "stamp");
    INVALID(ndtm_tracker_push_fix(it, NULL), "NULL");

    INVALID(ndtm_tracker_estimate_at(it, NAN, &estimate), "stamp");
    INVALID(ndtm_tracker_estimate_at(NULL, 0, &estimate), "NULL");
    INVALID(ndtm_tracker_estimate_at(it, 0, NULL), "NULL");
    CHECK(!ndtm_tracker_estimate_at(it, 0, &estimate) && !estimate.has_pose);
    CHECK(estimate.status == NDTM_LOST && isnan(estimate.map_from_vehicle[3]));

    ndtm_sweep set[2] = {{.size = sizeof *set, .points = scan}, {.size = 8}};
    INVALID(ndtm_tracker_track_set(it, set, 0, &tracked, NULL), "at least one");
    INVALID(ndtm_tracker_track_set(it, NULL, 1, &tracked, NULL), "NULL");
    INVALID(ndtm_tracker_track_set(it, set, 1, NULL, NULL), "NULL");
    INVALID(ndtm_tracker_track_set(it, set, 2, &tracked, NULL), "`sweeps[1]` has a size of 8");
    set[1] = set[0];
    set[1].times = (ndtm_times){NULL, 4, NDTM_FLOAT32};
    INVALID(ndtm_tracker_track_set(it, set, 2, &tracked, NULL), "NULL");
    CHECK(!ndtm_tracker_track_set(it, set, 1, &tracked, NULL) && tracked.status == NDTM_LOCALIZED);
    ndtm_tracker_free(it);
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    settings_path = argv[1];
    ndtm_cloud *scan_file;
    CHECK(!ndtm_cloud_read("data/scan.pcd", &scan_file, &scan));
    CHECK(!ndtm_matcher_open("data/map.pcd", NULL, &matcher));
    read_pose("data/truth.txt", truth);

    bad_input_is_refused();
    an_option_overrides_the_settings();
    each_sensor_moves_the_estimate();
    an_imu_in_g_is_named_once();
    a_set_gives_one_pose_unless_it_is_stale();

    ndtm_matcher_free(matcher);
    ndtm_cloud_free(scan_file);
    return 0;
}
