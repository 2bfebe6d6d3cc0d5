// The C ABI of release 0.1.0, on 64-bit systems. This file passes by compiling.
#pragma once

#include <ndt_match.h>

#define SAME(condition) _Static_assert(condition, "the ABI of a release has changed")
#define POINTS_TO(pointer, type) _Generic(pointer, __typeof__(type) *: 1, default: 0)
#define FIELD(owner, name, type, offset) \
    SAME(POINTS_TO(&((owner *)0)->name, type) && offsetof(owner, name) == offset)
#define FUNCTION(name, result, ...) SAME(POINTS_TO(&name, result(__VA_ARGS__)))

SAME(POINTS_TO((ndtm_error *)0, int32_t));
SAME(POINTS_TO((ndtm_scalar *)0, uint32_t));
SAME(POINTS_TO((ndtm_backend *)0, uint32_t));
SAME(POINTS_TO((ndtm_status *)0, uint32_t));

SAME(NDTM_OK == 0);
SAME(NDTM_ERROR_INVALID == 1);
SAME(NDTM_ERROR_IO == 2);
SAME(NDTM_ERROR_FORMAT == 3);
SAME(NDTM_ERROR_EMPTY_MAP == 4);
SAME(NDTM_ERROR_EMPTY_SCAN == 5);
SAME(NDTM_ERROR_GPU == 6);
SAME(NDTM_ERROR_GPU_MEMORY == 7);
SAME(NDTM_ERROR_INTERNAL == 8);
SAME(NDTM_INT32 == 5);
SAME(NDTM_UINT32 == 6);
SAME(NDTM_FLOAT32 == 7);
SAME(NDTM_FLOAT64 == 8);
SAME(NDTM_INT64 == 9);
SAME(NDTM_UINT64 == 10);
SAME(NDTM_BACKEND_AUTO == 0);
SAME(NDTM_BACKEND_GPU == 1);
SAME(NDTM_BACKEND_CPU == 2);
SAME(NDTM_LOST == 0);
SAME(NDTM_DEGENERATE == 1);
SAME(NDTM_LOCALIZED == 2);

// These two have no `size`, so they cannot grow. Every other struct may, at its end.
SAME(sizeof(ndtm_points) == 32 && sizeof(ndtm_times) == 24);

FIELD(ndtm_points, xyz, const void *, 0);
FIELD(ndtm_points, count, size_t, 8);
FIELD(ndtm_points, stride, size_t, 16);
FIELD(ndtm_points, scalar, uint32_t, 24);

FIELD(ndtm_config, size, uint64_t, 0);
FIELD(ndtm_config, resolution_m, double, 8);
FIELD(ndtm_config, gpu_memory_bytes, uint64_t, 16);
FIELD(ndtm_config, gpu_timeout_s, double, 24);
FIELD(ndtm_config, backend, uint32_t, 32);
FIELD(ndtm_config, device, uint32_t, 36);
FIELD(ndtm_config, has_device, uint32_t, 40);
FIELD(ndtm_config, threads, uint32_t, 44);
FIELD(ndtm_config, sm_count, uint32_t, 48);
FIELD(ndtm_config, keep_points, uint32_t, 52);

FIELD(ndtm_align_options, size, uint64_t, 0);
FIELD(ndtm_align_options, scan_leaf_m, double, 8);
FIELD(ndtm_align_options, time_limit_s, double, 16);
FIELD(ndtm_align_options, max_iterations, uint32_t, 24);
FIELD(ndtm_align_options, max_restarts, uint32_t, 28);
FIELD(ndtm_align_options, keep_every_point, uint32_t, 32);
FIELD(ndtm_align_options, judge_only, uint32_t, 36);
FIELD(ndtm_align_options, no_restarts, uint32_t, 40);
FIELD(ndtm_align_options, scores, uint32_t, 44);

FIELD(ndtm_alignment, size, uint64_t, 0);
FIELD(ndtm_alignment, status, uint32_t, 8);
FIELD(ndtm_alignment, backend, uint32_t, 12);
FIELD(ndtm_alignment, map_from_scan, double[16], 16);
FIELD(ndtm_alignment, covariance, double[36], 144);
FIELD(ndtm_alignment, inlier_share, double, 432);
FIELD(ndtm_alignment, transform_probability, double, 440);
FIELD(ndtm_alignment, nvtl, double, 448);
FIELD(ndtm_alignment, fitness_m2, double, 456);
FIELD(ndtm_alignment, elapsed_s, double, 464);
FIELD(ndtm_alignment, converged, uint32_t, 472);
FIELD(ndtm_alignment, iterations, uint32_t, 476);
FIELD(ndtm_alignment, restarts, uint32_t, 480);
FIELD(ndtm_alignment, unconstrained_count, uint32_t, 484);
FIELD(ndtm_alignment, reason, char[1024], 488);

FIELD(ndtm_info, size, uint64_t, 0);
FIELD(ndtm_info, resolution_m, double, 8);
FIELD(ndtm_info, cells, uint64_t, 16);
FIELD(ndtm_info, gpu_memory_bytes, uint64_t, 24);
FIELD(ndtm_info, peak_gpu_memory_bytes, uint64_t, 32);
FIELD(ndtm_info, backend, uint32_t, 40);
FIELD(ndtm_info, threads, uint32_t, 44);
FIELD(ndtm_info, device, char[256], 48);
FIELD(ndtm_info, fallback, char[1024], 304);
FIELD(ndtm_info, warnings, char[1024], 1328);

FIELD(ndtm_tracker_options, size, uint64_t, 0);
FIELD(ndtm_tracker_options, vehicle_from_sensor, double[16], 8);
FIELD(ndtm_tracker_options, no_deskew, uint64_t, 136);

FIELD(ndtm_times, first, const void *, 0);
FIELD(ndtm_times, stride, size_t, 8);
FIELD(ndtm_times, scalar, uint32_t, 16);

FIELD(ndtm_tracked, size, uint64_t, 0);
FIELD(ndtm_tracked, status, uint32_t, 8);
FIELD(ndtm_tracked, is_deskewed, uint32_t, 12);
FIELD(ndtm_tracked, map_from_vehicle, double[16], 16);
FIELD(ndtm_tracked, covariance, double[36], 144);
FIELD(ndtm_tracked, warning, char[1024], 432);

FIELD(ndtm_device, size, uint64_t, 0);
FIELD(ndtm_device, total_memory_bytes, uint64_t, 8);
FIELD(ndtm_device, free_memory_bytes, uint64_t, 16);
FIELD(ndtm_device, compute_capability, uint32_t[2], 24);
FIELD(ndtm_device, sm_count, uint32_t, 32);
FIELD(ndtm_device, is_default, uint32_t, 36);
FIELD(ndtm_device, name, char[256], 40);
FIELD(ndtm_device, driver, char[64], 296);
FIELD(ndtm_device, problem, char[1024], 360);

FUNCTION(ndtm_last_error, const char *, void);
FUNCTION(ndtm_cloud_read, ndtm_error, const char *, ndtm_cloud **, ndtm_points *);
FUNCTION(ndtm_cloud_free, void, ndtm_cloud *);
FUNCTION(ndtm_matcher_new, ndtm_error, ndtm_points, const ndtm_config *, ndtm_matcher **);
FUNCTION(ndtm_matcher_open, ndtm_error, const char *, const ndtm_config *, ndtm_matcher **);
FUNCTION(ndtm_matcher_empty, ndtm_error, const ndtm_config *, ndtm_matcher **);
FUNCTION(ndtm_matcher_free, void, ndtm_matcher *);
FUNCTION(ndtm_matcher_align, ndtm_error, const ndtm_matcher *, ndtm_points, const double *,
         const ndtm_align_options *, ndtm_alignment *);
FUNCTION(ndtm_matcher_search, ndtm_error, const ndtm_matcher *, ndtm_points, const double *, double,
         const ndtm_align_options *, ndtm_alignment *);
FUNCTION(ndtm_matcher_add_tile, ndtm_error, const ndtm_matcher *, const char *, ndtm_points);
FUNCTION(ndtm_matcher_remove_tile, ndtm_error, const ndtm_matcher *, const char *);
FUNCTION(ndtm_matcher_save, ndtm_error, const ndtm_matcher *, const char *);
FUNCTION(ndtm_matcher_info, ndtm_error, const ndtm_matcher *, ndtm_info *);
FUNCTION(ndtm_tracker_new, ndtm_error, const ndtm_matcher *, const ndtm_tracker_options *,
         const ndtm_align_options *, ndtm_tracker **);
FUNCTION(ndtm_tracker_free, void, ndtm_tracker *);
FUNCTION(ndtm_tracker_reset, ndtm_error, ndtm_tracker *, const double *, double);
FUNCTION(ndtm_tracker_track, ndtm_error, ndtm_tracker *, ndtm_points, double, const ndtm_times *,
         const double *, ndtm_tracked *, ndtm_alignment *);
FUNCTION(ndtm_device_count, ndtm_error, uint32_t *);
FUNCTION(ndtm_device_get, ndtm_error, uint32_t, ndtm_device *);
FUNCTION(ndtm_version, const char *, void);
