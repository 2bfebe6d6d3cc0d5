// ndt-match: LiDAR localization on a GPU or the CPU. Link with -lndt_match.
// Generated from src/bindings/c by .ci/header: do not edit.
//
// Poses     16 doubles, a 4x4 matrix ROW BY ROW: the translation is at [3], [7] and [11]. Eigen
//           stores columns by default. Lengths are in metres, and angles in radians.
// Errors    A call returns NDTM_OK or a code, and then ndtm_last_error() has the message. A poor
//           match is no error: check the result's status.
// Structs   Zero a struct and set its `size` before the call, whether it goes in or comes out:
//               ndtm_config config = {.size = sizeof config};
//           A setting that is zero has its default, and a NULL struct of settings has them all.
//           Structs grow at the end, so programs work with older and newer libraries. An older
//           library zeroes the results that it lacks, and refuses such settings unless zero.
// Pointers  A NULL is an error, unless the call says otherwise. Any other pointer must be valid,
//           and what it points to unchanged, until the call returns; none is kept after that.
// Threads   Any number may share a matcher, until one frees it.

#ifndef NDT_MATCH_H
#define NDT_MATCH_H

#include <stddef.h>
#include <stdint.h>

// The points of a file.
typedef struct ndtm_cloud ndtm_cloud;

// A map that is built once, and against which any number of scans are aligned.
typedef struct ndtm_matcher ndtm_matcher;

// Follows one vehicle through a map. Calls from several threads take turns.
typedef struct ndtm_tracker ndtm_tracker;

// NDTM_OK or an NDTM_ERROR_ code. More codes may be added.
typedef int32_t ndtm_error;

// The type of a number in a buffer. Codes 5 to 8 are those of ROS's PointField.
typedef uint32_t ndtm_scalar;

// Points in your own layout, which are not copied. Rows that are not finite are skipped.
typedef struct ndtm_points {
  // The first point's x, which its y and z follow directly. It needs no alignment.
  const void *xyz;
  // How many points there are.
  size_t count;
  // The BYTES from one point to the next: sizeof a PCL point, or PointCloud2's point_step.
  size_t stride;
  // NDTM_FLOAT32 or NDTM_FLOAT64.
  ndtm_scalar scalar;
} ndtm_points;

// Where the work runs.
typedef uint32_t ndtm_backend;

// How a matcher builds its map, and where it runs.
typedef struct ndtm_config {
  // This struct's sizeof.
  uint64_t size;
  // The finest voxel's edge, from 0.01 to 1000. By default it is chosen from the map.
  double resolution_m;
  // A hard cap on device allocations. By default, most of what is free.
  uint64_t gpu_memory_bytes;
  // How long to wait for the GPU before giving it up: 10 by default.
  double gpu_timeout_s;
  // Where the work runs.
  ndtm_backend backend;
  // Which GPU. By default, that with most free memory. With NDTM_BACKEND_WGPU, which adapter.
  uint32_t device;
  // Not zero: a `device` of 0 means GPU 0, and not the default.
  uint32_t has_device;
  // How many CPU threads. By default one a core; 1 is the calling thread alone.
  uint32_t threads;
  // Confines the work to this many of the GPU's multiprocessors.
  uint32_t sm_count;
  // Not zero: keeps a copy of the map's points, which only `fitness_m2` needs.
  uint32_t keep_points;
} ndtm_config;

// How one scan is aligned.
typedef struct ndtm_align_options {
  // This struct's sizeof.
  uint64_t size;
  // The scan is downsampled to one point in each cube of this edge: by default, resolution / 4.
  // Giving it also adds a last NDT stage on all the kept points.
  double scan_leaf_m;
  // No further round of restarts begins after this long. By default there is no limit.
  double time_limit_s;
  // The most Newton iterations of one registration: 100 by default.
  uint32_t max_iterations;
  // The most further starting poses that are tried where a rival could matter: 1000 by default.
  uint32_t max_restarts;
  // Not zero: the last stage uses every point, whatever `scan_leaf_m` is.
  uint32_t keep_every_point;
  // Not zero: the guess is judged, and not moved.
  uint32_t judge_only;
  // Not zero: the time is least, but a fit that needs its rivals ruled out is not trusted.
  uint32_t no_restarts;
  // Not zero: computes Autoware's scores and PCL's fitness.
  uint32_t scores;
  // The guess's covariance: 6x6, row by row, ordered as an alignment's. No pose that it rules
  // out is trusted, and a search ignores it. By default the guess is taken to be within about
  // 1 m and 10 degrees, but a scan that is decisive overrules that.
  double guess_covariance[36];
  // Where the sensor is in the scan's frame. By default at the origin, or at the centre of a
  // scan that lies far from the origin.
  double viewpoint_m[3];
  // Not zero: a `guess_covariance` of all zeros means an exact guess, and not the default.
  uint32_t has_guess_covariance;
  // Not zero: a `viewpoint_m` of 0, 0, 0 means the origin, and not the default.
  uint32_t has_viewpoint;
  // Not zero: the vehicle moves on a plane. z, roll and pitch stay the guess's, and need no
  // support.
  uint64_t planar;
} ndtm_align_options;

// Whether a pose can be steered by. Trust only NDTM_LOCALIZED: more may be added.
typedef uint32_t ndtm_status;

// Why a pose is not NDTM_LOCALIZED. More may be added.
typedef uint32_t ndtm_reason;

// A degenerate direction: a motion that the scan does not constrain.
typedef struct ndtm_direction {
  // A unit vector in the map's frame.
  double axis[3];
  // Whether it is a rotation about the axis, as against a translation along it.
  uint64_t is_rotation;
} ndtm_direction;

// A scan's pose, and how far to trust it. After an error it is NDTM_LOST, with a pose of NaN.
typedef struct ndtm_alignment {
  // This struct's sizeof, which you set.
  uint64_t size;
  // Whether the pose can be steered by.
  ndtm_status status;
  // Where it ran.
  ndtm_backend backend;
  // The pose, row by row: it takes the scan's coordinates to the map's.
  double map_from_scan[16];
  // 6x6, of x, y, z and rotation about the map's axes, as ROS orders them.
  double covariance[36];
  // The share of the scan that lies on the map's surfaces.
  double inlier_share;
  // Autoware's TP. The three scores are NaN unless the options ask for them.
  double transform_probability;
  // Autoware's nearest voxel transformation likelihood.
  double nvtl;
  // PCL's fitness, which also needs `keep_points`.
  double fitness_m2;
  // From the points in host memory to this result.
  double elapsed_s;
  // Whether the optimizer came to rest. It does so at wrong poses too: go by `status`.
  uint32_t converged;
  // The optimizer's steps from the start that led to this pose.
  uint32_t iterations;
  // How many seeds, or starting poses, were tried besides the initial guess.
  uint32_t restarts;
  // In how many directions the pose was left at the guess.
  uint32_t unconstrained_count;
  // Why the status is not NDTM_LOCALIZED, and what to do; else empty.
  char reason[1024];
  // The same for programs.
  ndtm_reason reason_code;
  // Whether another pose fits as well.
  uint32_t has_rival;
  // The name of `reason_code`, such as "poor_fit"; empty for NDTM_REASON_NONE.
  char reason_name[32];
  // That other pose, row by row; else NaN.
  double rival[16];
  // The first `unconstrained_count` are the directions in which the pose was left at the guess.
  struct ndtm_direction unconstrained[6];
  // The inlier ratio in the worst direction. Like `inlier_share` and the next three, it explains
  // the status, and needs no threshold of yours.
  double weakest_share;
  // As `weakest_share`, but leaving out unmapped points, and counting free-space violations
  // double.
  double agreement;
  // The share of free-space violations: points whose ray crosses a surface of the map.
  double see_through_share;
  // About how many inliers constrain the worst direction.
  double weakest_support;
} ndtm_alignment;

// A matcher's map, back end and costs, at one moment.
typedef struct ndtm_info {
  // This struct's sizeof, which you set.
  uint64_t size;
  // The finest voxel's edge.
  double resolution_m;
  // Occupied cells; 0 if some tiles are still unread.
  uint64_t cells;
  // The device memory that the matcher holds now.
  uint64_t gpu_memory_bytes;
  // The most that it has held.
  uint64_t peak_gpu_memory_bytes;
  // Where the next align will run: NDTM_BACKEND_GPU or NDTM_BACKEND_CPU.
  ndtm_backend backend;
  // CPU threads.
  uint32_t threads;
  // The GPU's name, if that is the back end; else empty.
  char device[256];
  // Why NDTM_BACKEND_AUTO is on the CPU; else empty.
  char fallback[1024];
  // What is wrong with the map's points, one warning a line; else empty.
  char warnings[1024];
  // "cuda", "vulkan", "metal" or "dx12", if the back end is a GPU; else empty.
  char gpu_api[16];
} ndtm_info;

// How a tracker treats each scan.
typedef struct ndtm_tracker_options {
  // This struct's sizeof.
  uint64_t size;
  // The sensor's mounting, row by row. By default the vehicle is the sensor.
  double vehicle_from_sensor[16];
  // Not zero: the sensor's motion is left in sweeps that have per-point times.
  uint64_t no_deskew;
  // The IMU's mounting, row by row. By default it is at the vehicle's origin, along its axes.
  double vehicle_from_imu[16];
  // Where on the vehicle the point is that fixes give. By default its origin.
  double antenna_m[3];
  // A YAML file of noises, mountings and limits, or NULL. Any option here or in `align` that is
  // not zero overrides it.
  const char *settings_path;
} ndtm_tracker_options;

// When each point was measured, in whatever unit and from whatever epoch its driver uses.
typedef struct ndtm_times {
  // The first point's time. It needs no alignment.
  const void *first;
  // The BYTES from one point's time to the next.
  size_t stride;
  // Any of the scalars.
  ndtm_scalar scalar;
} ndtm_times;

// Where the vehicle was at a scan's stamp. After an error it is NDTM_LOST, with a pose of NaN.
typedef struct ndtm_tracked {
  // This struct's sizeof, which you set.
  uint64_t size;
  // Whether the pose can be steered by.
  ndtm_status status;
  // Whether the sensor's motion during the sweep was taken out of the points.
  uint32_t is_deskewed;
  // The vehicle's pose, row by row.
  double map_from_vehicle[16];
  // 6x6, of that pose, ordered as an alignment's.
  double covariance[36];
  // Why the sweep was not deskewed, which a tracker says once; else empty.
  char warning[1024];
  // How many scans were skipped as stale, up to this one, since the last that was matched.
  uint64_t skipped;
  // Faults of the other sensors, one a line, each of which a tracker names once; else empty.
  char sensor_warnings[4096];
} ndtm_tracked;

// One LiDAR's scan.
typedef struct ndtm_sweep {
  // This struct's sizeof.
  uint64_t size;
  // In the sensor's frame. There may be none.
  struct ndtm_points points;
  // The message header's stamp, on any clock.
  double stamp_s;
  // When each point was measured. By default that is not known.
  struct ndtm_times times;
  // This sensor's mounting, row by row. By default the tracker's.
  double vehicle_from_sensor[16];
  // The present time, on the stamp's clock. If it is not zero, a scan that is older than the
  // settings' `max_age_s` is skipped, with NDTM_REASON_STALE.
  double now_s;
  // The seconds in one count of `times`. By default that is learned from their values.
  double time_unit_s;
} ndtm_sweep;

// One reading of an IMU, along its own axes.
typedef struct ndtm_imu_sample {
  // This struct's sizeof.
  uint64_t size;
  // When it was measured, on the scans' clock.
  double time_s;
  // The gyroscope's reading.
  double angular_velocity_rad_s[3];
  // The accelerometer's, which at rest points up. All zeros mean that there is none.
  double acceleration_m_s2[3];
  // 3x3, of this one reading. It adds to the settings' noise, and may be left zero.
  double angular_velocity_covariance[9];
  // Likewise.
  double acceleration_covariance[9];
} ndtm_imu_sample;

// One pose from odometry. Only its changes are used.
typedef struct ndtm_odometry_sample {
  // This struct's sizeof.
  uint64_t size;
  // When the vehicle was there, on the scans' clock.
  double time_s;
  // Row by row, in any frame that does not jump.
  double odom_from_vehicle[16];
  // 6x6, of the linear and angular velocity along the vehicle's axes, as in a ROS twist. It adds
  // to the settings' noise, and may be left zero.
  double twist_covariance[36];
} ndtm_odometry_sample;

// The antenna's position across the map, as from GNSS.
typedef struct ndtm_position_fix {
  // This struct's sizeof.
  uint64_t size;
  // When the antenna was there, on the scans' clock.
  double time_s;
  // The map's x and y.
  double position_m[2];
  // 2x2. By default, what the settings' `fix_m` gives.
  double covariance[4];
} ndtm_position_fix;

// Where the vehicle is at any time, by the scans and samples so far.
typedef struct ndtm_estimate {
  // This struct's sizeof, which you set.
  uint64_t size;
  // The last scan's, but NDTM_DEGENERATE for NDTM_LOCALIZED once the pose has grown uncertain.
  ndtm_status status;
  // Zero until a scan has been matched, and after an error: then it is NDTM_LOST, and all NaN.
  uint32_t has_pose;
  // The vehicle's pose, row by row.
  double map_from_vehicle[16];
  // 6x6, of that pose, ordered as an alignment's.
  double covariance[36];
  // Of the vehicle's origin, along its own axes.
  double linear_velocity_m_s[3];
  // About the vehicle's own axes.
  double angular_velocity_rad_s[3];
} ndtm_estimate;

// One GPU. Only CUDA tells the memory, the compute capability and the multiprocessors; an adapter
// has zeros.
typedef struct ndtm_device {
  // This struct's sizeof, which you set.
  uint64_t size;
  // All of its memory.
  uint64_t total_memory_bytes;
  // The memory that is free now; zero if the card is not usable.
  uint64_t free_memory_bytes;
  // Major and minor compute capability.
  uint32_t compute_capability[2];
  // Streaming multiprocessors.
  uint32_t sm_count;
  // Whether a matcher takes this one unless told otherwise.
  uint32_t is_default;
  // The card's name.
  char name[256];
  // The newest CUDA that the driver supports, as in "CUDA 12.4"; or an adapter's driver.
  char driver[64];
  // Why it cannot be used; else empty.
  char problem[1024];
  // "cuda", "vulkan", "metal" or "dx12".
  char gpu_api[16];
  // "discrete", "integrated", "other" or "software".
  char kind[16];
} ndtm_device;

// The call has done its work.
#define NDTM_OK 0

// A pointer, a setting, a guess or a buffer's layout is not valid.
#define NDTM_ERROR_INVALID 1

// The system could not open, read or write a file.
#define NDTM_ERROR_IO 2

// A file is damaged, ambiguous or of a kind that is not supported.
#define NDTM_ERROR_FORMAT 3

// The map has nothing to match against.
#define NDTM_ERROR_EMPTY_MAP 4

// The scan has nothing to match.
#define NDTM_ERROR_EMPTY_SCAN 5

// No GPU is usable, or a call to its driver failed.
#define NDTM_ERROR_GPU 6

// The work does not fit in the GPU memory that it may use.
#define NDTM_ERROR_GPU_MEMORY 7

// A bug in this library. Free the handle that the call was given.
#define NDTM_ERROR_INTERNAL 8

// A scalar, for times only: int32_t.
#define NDTM_INT32 5

// A scalar, for times only: uint32_t.
#define NDTM_UINT32 6

// A scalar: float.
#define NDTM_FLOAT32 7

// A scalar: double.
#define NDTM_FLOAT64 8

// A scalar, for times only: int64_t.
#define NDTM_INT64 9

// A scalar, for times only: uint64_t.
#define NDTM_UINT64 10

// A GPU if one works, and else the CPU, also in the middle of a run.
#define NDTM_BACKEND_AUTO 0

// An NVIDIA GPU through CUDA, or else any real one through wgpu. Its failures are returned as errors.
#define NDTM_BACKEND_GPU 1

// The CPU. The GPU's driver is never loaded.
#define NDTM_BACKEND_CPU 2

// One of the adapters of Vulkan, Metal or DX12, even a software one. Its failures are returned as
// errors. Results say NDTM_BACKEND_GPU.
#define NDTM_BACKEND_WGPU 3

// The scan does not fit, or the call failed. The pose must not be used.
#define NDTM_LOST 0

// The scan fits, but some direction is unconstrained, or another pose fits as well.
#define NDTM_DEGENERATE 1

// The scan fits, in every direction.
#define NDTM_LOCALIZED 2

// The pose is NDTM_LOCALIZED, or the call failed.
#define NDTM_REASON_NONE 0

// Lost: no point of the scan lies on the map.
#define NDTM_REASON_NO_OVERLAP 1

// Lost: the scan fits no better than a wrong pose might.
#define NDTM_REASON_POOR_FIT 2

// Lost: it fits only where the guess's covariance, or the search radius, rules it out.
#define NDTM_REASON_OUTSIDE_PRIOR 3

// Lost: the limit on iterations stopped the pose short of where the scan fits.
#define NDTM_REASON_NOT_CONVERGED 4

// Lost: the limit on restarts or on time ended the look for rivals.
#define NDTM_REASON_CUT_SHORT 5

// Degenerate: see the alignment's `unconstrained`.
#define NDTM_REASON_UNCONSTRAINED 6

// Degenerate: see the alignment's `rival`.
#define NDTM_REASON_RIVAL 7

// From a tracker, lost: the motion so far does not allow the pose.
#define NDTM_REASON_IMPLAUSIBLE_MOTION 8

// From a tracker, degenerate: the speed during the sweep is not known yet.
#define NDTM_REASON_UNKNOWN_SPEED 9

// From a tracker, lost: a search goes on in the background.
#define NDTM_REASON_SEARCHING 10

// From a tracker, lost: the scan came too late, and was not matched.
#define NDTM_REASON_STALE 11

// From a tracker, degenerate: the vehicle has left the map, and LiDAR odometry carries the pose.
#define NDTM_REASON_OUTSIDE_MAP 12

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The cause and the remedy of this thread's last error, in UTF-8; valid until its next error.
const char *ndtm_last_error(void);

// Reads a PCD, PLY, LAS, LAZ, E57, .bin or text file. `points` is valid until `cloud` is freed.
ndtm_error ndtm_cloud_read(const char *path, struct ndtm_cloud **cloud, struct ndtm_points *points);

// Frees a cloud, which may be NULL.
void ndtm_cloud_free(struct ndtm_cloud *cloud);

// Builds a map from points in memory. After an error `*matcher` is NULL.
ndtm_error ndtm_matcher_new(struct ndtm_points map,
                            const struct ndtm_config *config,
                            struct ndtm_matcher **matcher);

// Builds a map from a cloud or a folder of tiles, or opens a saved one.
ndtm_error ndtm_matcher_open(const char *path,
                             const struct ndtm_config *config,
                             struct ndtm_matcher **matcher);

// Makes a map with no tile yet, in which every scan is lost. `config` must give the resolution.
ndtm_error ndtm_matcher_empty(const struct ndtm_config *config, struct ndtm_matcher **matcher);

// Frees a matcher, which may be NULL.
void ndtm_matcher_free(struct ndtm_matcher *matcher);

// Finds a scan's pose from a guess at it, which may be the last result's `map_from_scan`.
ndtm_error ndtm_matcher_align(const struct ndtm_matcher *matcher,
                              struct ndtm_points scan,
                              const double *guess,
                              const struct ndtm_align_options *options,
                              struct ndtm_alignment *result);

// As ndtm_matcher_align, for a scan whose `xyz` is an aligned pointer into the memory of the
// matcher's GPU. It is read after the work that `stream` has been given so far: a cudaStream_t of
// the device's primary context, or NULL for the default stream. A pointer into the host's memory or
// another GPU's, or one whose allocation is too short, is NDTM_ERROR_INVALID.
ndtm_error ndtm_matcher_align_device(const struct ndtm_matcher *matcher,
                                     struct ndtm_points scan,
                                     void *stream,
                                     const double *guess,
                                     const struct ndtm_align_options *options,
                                     struct ndtm_alignment *result);

// Finds a scan's pose with no good guess. If `around` is NULL, the whole map is searched. Else it
// is a pose with the right tilt, a position within `radius_m`, and any heading.
ndtm_error ndtm_matcher_search(const struct ndtm_matcher *matcher,
                               struct ndtm_points scan,
                               const double *around,
                               double radius_m,
                               const struct ndtm_align_options *options,
                               struct ndtm_alignment *result);

// Adds a tile, in place of any that has this id. Other threads may go on aligning. The tile that
// ndtm_matcher_new makes is "map", and those of a folder have their files' names.
ndtm_error ndtm_matcher_add_tile(const struct ndtm_matcher *matcher,
                                 const char *id,
                                 struct ndtm_points points);

// Removes a tile. Other threads may go on aligning.
ndtm_error ndtm_matcher_remove_tile(const struct ndtm_matcher *matcher, const char *id);

// Saves the map, all tiles merged. An old file is replaced only by a complete new one.
ndtm_error ndtm_matcher_save(const struct ndtm_matcher *matcher, const char *path);

// Describes the map and the back end.
ndtm_error ndtm_matcher_info(const struct ndtm_matcher *matcher, struct ndtm_info *info);

// Makes a tracker that searches the whole map for its first scan, unless it is reset with a guess.
// It keeps the map alive, so `matcher` may be freed first. `align`'s time limit bounds each scan:
// a search that needs longer goes on in the background, and scans are lost until it ends.
ndtm_error ndtm_tracker_new(const struct ndtm_matcher *matcher,
                            const struct ndtm_tracker_options *options,
                            const struct ndtm_align_options *align,
                            struct ndtm_tracker **tracker);

// Frees a tracker, which may be NULL.
void ndtm_tracker_free(struct ndtm_tracker *tracker);

// Forgets the pose and the motion. The next scan starts from `guess` at the vehicle's pose, or
// from a search if that is NULL. A `radius_m` that is not 0 says that the guess gives the position
// to within that distance, and no heading.
ndtm_error ndtm_tracker_reset(struct ndtm_tracker *tracker, const double *guess, double radius_m);

// Finds the pose at the next scan, at `stamp_s` on any clock. After an error, go on with the next.
// These may be NULL: `times`; `odom_from_vehicle`, the vehicle's pose in any frame that does not
// jump; and `details`, which gets the sensor's own pose and the reason for the status.
ndtm_error ndtm_tracker_track(struct ndtm_tracker *tracker,
                              struct ndtm_points scan,
                              double stamp_s,
                              const struct ndtm_times *times,
                              const double *odom_from_vehicle,
                              struct ndtm_tracked *result,
                              struct ndtm_alignment *details);

// Finds one pose from an array of `count` sweeps, one a LiDAR. The first gives the stamp and
// the present time, and `details`, which may be NULL, gets its sensor's pose. If no sweep has a
// usable point, the result is NDTM_LOST, at the predicted pose.
ndtm_error ndtm_tracker_track_set(struct ndtm_tracker *tracker,
                                  const struct ndtm_sweep *sweeps,
                                  size_t count,
                                  struct ndtm_tracked *result,
                                  struct ndtm_alignment *details);

// Takes an IMU's reading. Push those that cover a sweep before tracking it. Any sensor's samples
// may come late or out of order, by up to the settings' `max_delay_s`.
ndtm_error ndtm_tracker_push_imu(struct ndtm_tracker *tracker,
                                 const struct ndtm_imu_sample *sample);

// Takes a pose from odometry.
ndtm_error ndtm_tracker_push_odometry(struct ndtm_tracker *tracker,
                                      const struct ndtm_odometry_sample *sample);

// Takes a position fix.
ndtm_error ndtm_tracker_push_fix(struct ndtm_tracker *tracker, const struct ndtm_position_fix *fix);

// Gives the vehicle's pose and velocity at any time, between scans too.
ndtm_error ndtm_tracker_estimate_at(const struct ndtm_tracker *tracker,
                                    double time_s,
                                    struct ndtm_estimate *result);

// Counts the GPUs that CUDA shows. With none, `*count` is 0 and NDTM_ERROR_GPU's message says why.
ndtm_error ndtm_device_count(uint32_t *count);

// Describes the GPU with this index, counted from 0.
ndtm_error ndtm_device_get(uint32_t index, struct ndtm_device *device);

// Counts the adapters that NDTM_BACKEND_WGPU can run on. With none, `*count` is 0 and
// NDTM_ERROR_GPU's message says why.
ndtm_error ndtm_adapter_count(uint32_t *count);

// Describes the adapter with this index, counted from 0.
ndtm_error ndtm_adapter_get(uint32_t index, struct ndtm_device *device);

// The library's version, such as "0.1.0".
const char *ndtm_version(void);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* NDT_MATCH_H */
