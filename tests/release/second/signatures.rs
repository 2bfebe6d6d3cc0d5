//! Every public Rust item outside `recording`, with its types. This file passes by compiling.
#![allow(dead_code, irrefutable_let_patterns, clippy::extra_unused_lifetimes)]

use std::ffi::c_void;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::ops::Range;
use std::path::{Path, PathBuf};

use ndt_match::io::{self, AtomicFile, CloudReader};
use ndt_match::nalgebra::{Isometry3, Matrix2, Matrix3, Matrix6, Vector2, Vector3};
use ndt_match::{
    AlignOptions, Alignment, Backend, CheckOptions, CheckedPlace, Cloud, Config, Device,
    DeviceKind, DevicePoints, Direction, Doubt, Error, Estimate, GpuApi, ImuSample, MadeMap,
    MappedScan, Mapper, MapperOptions, Matcher, Noise, OdometrySample, OnProgress, PointTimes,
    Points, PositionFix, ReasonCode, Result, Scalar, SearchOptions, SensorModel, Status, Stretch,
    Summary, Sweep, Tracked, Tracker, TrackerOptions, Trajectory, Unit, Warning,
};

use crate::signatures::Data;

type Pose = Isometry3<f64>;

functions! {
    ndt_match::adapters() -> Result<Vec<Device>>;
    ndt_match::default_threads() -> usize;
    ndt_match::device_count() -> Result<usize>;
    ndt_match::scan_pivot(scan: impl Into<Points<'a>>) -> Result<Vector3<f64>>;

    Matcher::align_device(this: &Matcher, scan: &DevicePoints, guess: &Pose, how: &AlignOptions)
        -> Result<Alignment>;
    Matcher::inliers(this: &Matcher, scan: impl Into<Points<'a>>, pose: &Pose) -> Result<Vec<bool>>;
    Matcher::check(this: &Matcher, how: &CheckOptions) -> Result<Vec<CheckedPlace>>;
    Matcher::check_with_progress(this: &Matcher, how: &CheckOptions, report: OnProgress)
        -> Result<Vec<CheckedPlace>>;
    CheckedPlace::is_sound(this: &CheckedPlace) -> bool;

    AlignOptions::check(this: &AlignOptions) -> Result<()>;
    CheckOptions::check(this: &CheckOptions) -> Result<()>;
    Config::check(this: &Config) -> Result<()>;
    MapperOptions::check(this: &MapperOptions) -> Result<()>;
    SearchOptions::check(this: &SearchOptions) -> Result<()>;
    TrackerOptions::check(this: &TrackerOptions) -> Result<()>;
    TrackerOptions::read_settings(this: &mut TrackerOptions, path: impl AsRef<Path>) -> Result<()>;

    DeviceKind::as_str(this: DeviceKind) -> &'static str;
    Doubt::as_str(this: Doubt) -> &'static str;
    GpuApi::as_str(this: GpuApi) -> &'static str;
    ReasonCode::as_str(this: ReasonCode) -> &'static str;

    Cloud::viewpoint_m(this: &Cloud) -> Option<[f64; 3]>;
    Points::returns(this: &Points<'a>)
        -> impl Iterator<Item = [f64; 3]> + Clone + Send + Sync + use<'a, N>;
    DevicePoints::len(this: &DevicePoints) -> usize;
    DevicePoints::is_empty(this: &DevicePoints) -> bool;
    DevicePoints::to_cloud(this: &DevicePoints) -> Result<Cloud>;
    Summary::of_cloud(cloud: &Cloud) -> Summary;
    Summary::note_file(this: &mut Summary, reader: &CloudReader) -> ();
    Trajectory::new(rows: Vec<(f64, Pose)>) -> Result<Trajectory>;
    Trajectory::span_s(this: &Trajectory) -> [f64; 2];
    Trajectory::at(this: &Trajectory, time_s: f64) -> Option<Pose>;

    Tracker::track_with_progress(this: &mut Tracker, sweep: &Sweep, report: OnProgress)
        -> Result<Tracked>;
    Tracker::track_set(this: &mut Tracker, sweeps: &[Sweep], report: OnProgress) -> Result<Tracked>;
    Tracker::push_imu(this: &mut Tracker, sample: &ImuSample) -> Result<()>;
    Tracker::push_odometry(this: &mut Tracker, sample: &OdometrySample) -> Result<()>;
    Tracker::push_fix(this: &mut Tracker, fix: &PositionFix) -> Result<()>;
    Tracker::estimate_at(this: &Tracker, time_s: f64) -> Result<Option<Estimate>>;
    Sweep::with_mount(this: Sweep<'a>, vehicle_from_sensor: Pose) -> Sweep<'a>;
    Sweep::with_now(this: Sweep<'a>, now_s: f64) -> Sweep<'a>;
    PointTimes::with_unit_s(this: PointTimes<'a>, unit_s: f64) -> PointTimes<'a>;
    ImuSample::new(time_s: f64, turn: Vector3<f64>, force: Option<Vector3<f64>>) -> ImuSample;
    OdometrySample::new(time_s: f64, odom_from_vehicle: Pose) -> OdometrySample;
    PositionFix::new(time_s: f64, position_m: Vector2<f64>) -> PositionFix;

    Mapper::new(how: &MapperOptions) -> Result<Mapper>;
    Mapper::push_imu(this: &mut Mapper, sample: &ImuSample) -> Result<()>;
    Mapper::push_odometry(this: &mut Mapper, sample: &OdometrySample) -> Result<()>;
    Mapper::add(this: &mut Mapper, sweeps: &[Sweep]) -> Result<Vec<String>>;
    Mapper::finish(this: Mapper) -> Result<MadeMap>;
    MadeMap::stretches(this: &MadeMap) -> Vec<Stretch>;
    MadeMap::check_path(path: impl AsRef<Path>) -> Result<()>;
    MadeMap::save(this: &MadeMap, path: impl AsRef<Path>) -> Result<Vec<Warning>>;

    io::is_cloud_name(path: impl AsRef<Path>) -> bool;
    io::read_trajectory(path: impl AsRef<Path>) -> Result<Vec<(f64, Pose)>>;
    io::tile_paths(folder: impl AsRef<Path>) -> Result<Vec<PathBuf>>;
    io::write_warnings(path: impl AsRef<Path>, cloud: &Cloud) -> Vec<Warning>;
    AtomicFile::create_partial(path: impl AsRef<Path>) -> Result<AtomicFile>;

    Error::Internal(message: String) -> Error;
}

#[cfg(feature = "cudarc")]
functions! {
    DevicePoints::from_slice(floats: &'a impl cudarc::driver::DevicePtr<f32>, columns: usize)
        -> Result<DevicePoints<'a>>;
}

const _: unsafe fn(u64, usize, usize, Scalar, *mut c_void) -> Result<DevicePoints<'static>> =
    DevicePoints::from_raw;

const _: [Warning; 2] = [Warning::PcdOfDoubles, Warning::RawScans];

fields! {
    Config { preload_tiles: bool }
    AlignOptions {
        guess_covariance: Option<Matrix6<f64>>, planar: bool, viewpoint_m: Option<Vector3<f64>>
    }
    Alignment { reason_code: Option<ReasonCode>, fallback: Option<String> }
    Device { gpu_api: GpuApi, kind: DeviceKind }

    TrackerOptions {
        vehicle_from_imu: Pose, gyro_unit_rad_s: f64, accelerometer_unit_m_s2: f64,
        antenna_m: Vector3<f64>, noise: Noise, max_delay_s: f64, max_age_s: f64
    }
    Noise {
        start_speed_m_s: f64, acceleration_m_s2: f64, vertical_acceleration_m_s2: f64,
        yaw_acceleration_rad_s2: f64, tilt_acceleration_rad_s2: f64, lift_speed_m_s: f64,
        gyro_rad_s: f64, gyro_bias_rad_s: f64, gyro_bias_walk_rad_s2: f64, accelerometer_m_s2: f64,
        accelerometer_bias_m_s2: f64, accelerometer_bias_walk_m_s3: f64, map_tilt_rad: f64,
        odometry_m: f64, odometry_rad: f64, odometry_scale: f64, fix_m: f64, georeference_m: f64
    }
    Sweep { vehicle_from_sensor: Option<Pose>, now_s: Option<f64> }
    Tracked { sensor_warnings: Vec<String>, skipped: u32 }
    ImuSample {
        time_s: f64, angular_velocity_rad_s: Vector3<f64>, acceleration_m_s2: Option<Vector3<f64>>,
        angular_velocity_covariance: Matrix3<f64>, acceleration_covariance: Matrix3<f64>
    }
    OdometrySample { time_s: f64, odom_from_vehicle: Pose, twist_covariance: Matrix6<f64> }
    PositionFix { time_s: f64, position_m: Vector2<f64>, covariance: Matrix2<f64> }
    Estimate {
        time_s: f64, status: Status, map_from_vehicle: Pose, covariance: Matrix6<f64>,
        linear_velocity_m_s: Vector3<f64>, angular_velocity_rad_s: Vector3<f64>
    }

    MapperOptions {
        poses: Option<Trajectory>, leaf_m: Option<f64>, range_m: Range<f64>, keep_moved: bool,
        threads: Option<usize>, tracker: TrackerOptions
    }
    MadeMap { cloud: Cloud, leaf_m: f64, removed_points: u64, scans: Vec<MappedScan> }
    MappedScan { time_s: f64, map_from_vehicle: Pose, doubt: Option<Doubt> }
    Stretch { doubt: Doubt, first: MappedScan, last: MappedScan, scans: u64 }

    CheckOptions {
        sensor: SensorModel, route: Option<Vec<Pose>>, spacing_m: Option<f64>, planar: bool
    }
    SensorModel {
        rings: u32, columns: u32, elevation_rad: [f64; 2], azimuth_rad: f64, range_m: f64,
        height_m: f64
    }
    CheckedPlace {
        map_from_sensor: Pose, is_weak: bool, follows_weak: bool, weak_directions: Vec<Direction>,
        weakest_support: f64, look_alike: Option<Pose>, has_hole: bool, has_doubled_walls: bool
    }

    Warning::LeftOut { withheld: u64, noise: u64 }
    Warning::TooSmall { across_m: f64 }
}

numbered! {
    Backend { Wgpu = 3 }
    DeviceKind { Discrete = 0, Integrated = 1, Other = 2, Software = 3 }
    Doubt { Weak = 0, Lost = 1, Misfit = 2, Conflict = 3 }
    GpuApi { Cuda = 0, Vulkan = 1, Metal = 2, Dx12 = 3 }
    ReasonCode {
        NoOverlap = 0, PoorFit = 1, OutsidePrior = 2, NotConverged = 3, CutShort = 4,
        Unconstrained = 5, Rival = 6, ImplausibleMotion = 7, UnknownSpeed = 8, Searching = 9,
        Stale = 10, OutsideMap = 11
    }
    Unit { FeetInZ = 4, FeetInXy = 5 }
}

traits! {
    [DeviceKind, Doubt, GpuApi]: [Data + Copy + Eq + Hash];
    [ReasonCode]: [Data + Copy + Eq + Hash + Display];
    [DevicePoints]: [Data + Copy];
    [ImuSample, MappedScan, OdometrySample, PositionFix]: [Data + Copy + PartialEq];
    [Noise]: [Data + Copy + PartialEq + Default];
    [Stretch]: [Data + Copy + PartialEq + Display];
    [CheckOptions, MapperOptions, SensorModel]: [Data + PartialEq + Default];
    [CheckedPlace, Estimate, MadeMap, Trajectory]: [Data + PartialEq];
    [Mapper]: [Debug + Send + Sync + Unpin];
}
