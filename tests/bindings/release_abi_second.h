// What the second release added to the C ABI, on 64-bit systems. This file passes by compiling.
#pragma once

#include "release_abi.h"

SAME(POINTS_TO((ndtm_reason *)0, uint32_t));

SAME(NDTM_BACKEND_WGPU == 3);
SAME(NDTM_REASON_NONE == 0);
SAME(NDTM_REASON_NO_OVERLAP == 1);
SAME(NDTM_REASON_POOR_FIT == 2);
SAME(NDTM_REASON_OUTSIDE_PRIOR == 3);
SAME(NDTM_REASON_NOT_CONVERGED == 4);
SAME(NDTM_REASON_CUT_SHORT == 5);
SAME(NDTM_REASON_UNCONSTRAINED == 6);
SAME(NDTM_REASON_RIVAL == 7);
SAME(NDTM_REASON_IMPLAUSIBLE_MOTION == 8);
SAME(NDTM_REASON_UNKNOWN_SPEED == 9);
SAME(NDTM_REASON_SEARCHING == 10);
SAME(NDTM_REASON_STALE == 11);
SAME(NDTM_REASON_OUTSIDE_MAP == 12);

// It has no `size`, and an alignment holds an array of them, so it cannot grow.
SAME(sizeof(ndtm_direction) == 32);

FIELD(ndtm_align_options, guess_covariance, double[36], 48);
FIELD(ndtm_align_options, viewpoint_m, double[3], 336);
FIELD(ndtm_align_options, has_guess_covariance, uint32_t, 360);
FIELD(ndtm_align_options, has_viewpoint, uint32_t, 364);
FIELD(ndtm_align_options, planar, uint64_t, 368);

FIELD(ndtm_direction, axis, double[3], 0);
FIELD(ndtm_direction, is_rotation, uint64_t, 24);

FIELD(ndtm_alignment, reason_code, uint32_t, 1512);
FIELD(ndtm_alignment, has_rival, uint32_t, 1516);
FIELD(ndtm_alignment, reason_name, char[32], 1520);
FIELD(ndtm_alignment, rival, double[16], 1552);
FIELD(ndtm_alignment, unconstrained, ndtm_direction[6], 1680);
FIELD(ndtm_alignment, weakest_share, double, 1872);
FIELD(ndtm_alignment, agreement, double, 1880);
FIELD(ndtm_alignment, see_through_share, double, 1888);
FIELD(ndtm_alignment, weakest_support, double, 1896);

FIELD(ndtm_info, gpu_api, char[16], 2352);

FIELD(ndtm_tracker_options, vehicle_from_imu, double[16], 144);
FIELD(ndtm_tracker_options, antenna_m, double[3], 272);
FIELD(ndtm_tracker_options, settings_path, const char *, 296);

FIELD(ndtm_tracked, skipped, uint64_t, 1456);
FIELD(ndtm_tracked, sensor_warnings, char[4096], 1464);

FIELD(ndtm_sweep, size, uint64_t, 0);
FIELD(ndtm_sweep, points, ndtm_points, 8);
FIELD(ndtm_sweep, stamp_s, double, 40);
FIELD(ndtm_sweep, times, ndtm_times, 48);
FIELD(ndtm_sweep, vehicle_from_sensor, double[16], 72);
FIELD(ndtm_sweep, now_s, double, 200);
FIELD(ndtm_sweep, time_unit_s, double, 208);

FIELD(ndtm_imu_sample, size, uint64_t, 0);
FIELD(ndtm_imu_sample, time_s, double, 8);
FIELD(ndtm_imu_sample, angular_velocity_rad_s, double[3], 16);
FIELD(ndtm_imu_sample, acceleration_m_s2, double[3], 40);
FIELD(ndtm_imu_sample, angular_velocity_covariance, double[9], 64);
FIELD(ndtm_imu_sample, acceleration_covariance, double[9], 136);

FIELD(ndtm_odometry_sample, size, uint64_t, 0);
FIELD(ndtm_odometry_sample, time_s, double, 8);
FIELD(ndtm_odometry_sample, odom_from_vehicle, double[16], 16);
FIELD(ndtm_odometry_sample, twist_covariance, double[36], 144);

FIELD(ndtm_position_fix, size, uint64_t, 0);
FIELD(ndtm_position_fix, time_s, double, 8);
FIELD(ndtm_position_fix, position_m, double[2], 16);
FIELD(ndtm_position_fix, covariance, double[4], 32);

FIELD(ndtm_estimate, size, uint64_t, 0);
FIELD(ndtm_estimate, status, uint32_t, 8);
FIELD(ndtm_estimate, has_pose, uint32_t, 12);
FIELD(ndtm_estimate, map_from_vehicle, double[16], 16);
FIELD(ndtm_estimate, covariance, double[36], 144);
FIELD(ndtm_estimate, linear_velocity_m_s, double[3], 432);
FIELD(ndtm_estimate, angular_velocity_rad_s, double[3], 456);

FIELD(ndtm_device, gpu_api, char[16], 1384);
FIELD(ndtm_device, kind, char[16], 1400);

FUNCTION(ndtm_matcher_align_device, ndtm_error, const ndtm_matcher *, ndtm_points, void *,
         const double *, const ndtm_align_options *, ndtm_alignment *);
FUNCTION(ndtm_tracker_track_set, ndtm_error, ndtm_tracker *, const ndtm_sweep *, size_t,
         ndtm_tracked *, ndtm_alignment *);
FUNCTION(ndtm_tracker_push_imu, ndtm_error, ndtm_tracker *, const ndtm_imu_sample *);
FUNCTION(ndtm_tracker_push_odometry, ndtm_error, ndtm_tracker *, const ndtm_odometry_sample *);
FUNCTION(ndtm_tracker_push_fix, ndtm_error, ndtm_tracker *, const ndtm_position_fix *);
FUNCTION(ndtm_tracker_estimate_at, ndtm_error, const ndtm_tracker *, double, ndtm_estimate *);
FUNCTION(ndtm_adapter_count, ndtm_error, uint32_t *);
FUNCTION(ndtm_adapter_get, ndtm_error, uint32_t, ndtm_device *);
