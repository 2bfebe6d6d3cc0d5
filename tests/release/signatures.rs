//! Every public Rust item, with its types. This file passes by compiling.
#![allow(dead_code, irrefutable_let_patterns, clippy::extra_unused_lifetimes)]

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::ops::ControlFlow;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use ndt_match::io::{self, AtomicFile, CloudReader, FileKind, PcdEncoding};
use ndt_match::nalgebra::{Isometry3, Matrix6, Vector3};
use ndt_match::recording::{self, Recording, RecordingOptions, Scan, Topic};
use ndt_match::{
    AlignOptions, Alignment, Backend, Cloud, Config, Confinement, Device, Direction, Error,
    Matcher, MatcherInfo, Measures, OnProgress, PointTimes, Points, Result, Scalar, Scores,
    SearchOptions, Start, Status, Summary, Sweep, TimeScalar, Tracked, Tracker, TrackerOptions,
    Unit, Warning,
};

type Pose = Isometry3<f64>;

/// Each can be called from a function of this signature, and so with any argument that fits it.
macro_rules! functions {
    ($($($path:ident)::+ ($($name:ident: $type:ty),*) -> $result:ty;)*) => {$(
        const _: () = {
            fn call<'a, const N: usize>($($name: $type),*) -> $result {
                $($path)::+($($name),*)
            }
        };
    )*};
}

/// Each field of a struct or a variant is public, and has exactly this type.
macro_rules! fields {
    ($($owner:ident $(::$variant:ident)? { $($field:tt: $type:ty),* })*) => {$(
        const _: fn(&mut $owner) = |value| {
            use $owner $(::$variant)? as Pattern;
            $(if let Pattern { $field: field, .. } = value {
                let _: *mut $type = &raw mut *field;
            })*
        };
    )*};
}

/// Each variant has no field, and keeps the number that `as` gives.
macro_rules! numbered {
    ($($owner:ident { $($variant:ident = $number:literal),* })*) => {
        $($(const _: () = assert!($owner::$variant as u8 == $number);)*)*
    };
}

/// Each of the types has the traits.
macro_rules! traits {
    ($([$($type:ty),*]: [$($bounds:tt)*];)*) => {$(
        const _: () = {
            fn has<T: $($bounds)*>() {}
            $(let _ = has::<$type>;)*
        };
    )*};
}

functions! {
    ndt_match::devices() -> Result<Vec<Device>>;
    ndt_match::lost_hints(map: &Summary, scan: &Summary) -> Vec<Warning>;
    ndt_match::pair_warnings(map: &Summary, scan: &Summary) -> Vec<Warning>;

    Matcher::new(points: impl Into<Points<'a>>, config: &Config) -> Result<Matcher>;
    Matcher::open(path: impl AsRef<Path>, config: &Config) -> Result<Matcher>;
    Matcher::open_with_progress(path: impl AsRef<Path>, config: &Config, report: OnProgress)
        -> Result<Matcher>;
    Matcher::empty(config: &Config) -> Result<Matcher>;
    Matcher::align(this: &Matcher, scan: impl Into<Points<'a>>, guess: &Pose) -> Result<Alignment>;
    Matcher::align_with(
        this: &Matcher, scan: impl Into<Points<'a>>, guess: &Pose, how: &AlignOptions
    ) -> Result<Alignment>;
    Matcher::align_guesses(
        this: &Matcher, scan: impl Into<Points<'a>>, guesses: &[Pose], how: &AlignOptions
    ) -> Result<Vec<Alignment>>;
    Matcher::align_scans(this: &Matcher, scans: &[(Points, Pose)], how: &AlignOptions)
        -> Vec<Result<Alignment>>;
    Matcher::search(this: &Matcher, scan: impl Into<Points<'a>>, how: &SearchOptions)
        -> Result<Alignment>;
    Matcher::search_with_progress(
        this: &Matcher, scan: impl Into<Points<'a>>, how: &SearchOptions, report: OnProgress
    ) -> Result<Alignment>;
    Matcher::add_tile(this: &Matcher, id: &str, points: impl Into<Points<'a>>) -> Result<()>;
    Matcher::remove_tile(this: &Matcher, id: &str) -> Result<()>;
    Matcher::update_tiles(this: &Matcher, add: &[(&str, Points)], remove: &[&str]) -> Result<()>;
    Matcher::tile_ids(this: &Matcher) -> Vec<String>;
    Matcher::info(this: &Matcher) -> MatcherInfo;
    Matcher::resolution_m(this: &Matcher) -> f64;
    Matcher::warnings(this: &Matcher) -> Vec<Warning>;
    Matcher::summary(this: &'a Matcher) -> &'a Summary;
    Matcher::save(this: &Matcher, path: impl AsRef<Path>) -> Result<()>;
    Matcher::prepare(this: &Matcher, position_m: &Vector3<f64>) -> Result<()>;
    Matcher::cells(this: &Matcher, around: Option<(Vector3<f64>, f64)>)
        -> Result<Vec<([f64; 3], u32)>>;

    Alignment::is_localized(this: &Alignment) -> bool;
    Backend::as_str(this: Backend) -> &'static str;
    Confinement::as_str(this: Confinement) -> &'static str;
    Status::as_str(this: Status) -> &'static str;
    Warning::code(this: &Warning) -> &'static str;

    Cloud::points(this: &'a Cloud) -> Points<'a>;
    Cloud::intensity(this: &'a Cloud) -> Option<&'a [f32]>;
    Cloud::raw_times(this: &'a Cloud) -> Option<&'a [f64]>;
    Cloud::unit(this: &Cloud) -> Option<Unit>;
    Cloud::with_intensity(this: Cloud, intensity: Vec<f32>) -> Result<Cloud>;
    Cloud::with_raw_times(this: Cloud, raw_times: Vec<f64>) -> Result<Cloud>;
    Cloud::transformed(this: &Cloud, new_from_old: &Pose) -> Cloud;

    Points::from(rows: &'a [[f32; N]]) -> Points<'a>;
    Points::from(rows: &'a [[f64; N]]) -> Points<'a>;
    Points::from(rows: &'a Vec<[f32; N]>) -> Points<'a>;
    Points::from(rows: &'a Vec<[f64; N]>) -> Points<'a>;
    Points::from(cloud: &'a Cloud) -> Points<'a>;
    Points::from_bytes(bytes: &'a [u8], count: usize, stride: usize, scalar: Scalar)
        -> Result<Points<'a>>;
    Points::len(this: &Points) -> usize;
    Points::is_empty(this: &Points) -> bool;
    Points::iter(this: &Points<'a>)
        -> impl ExactSizeIterator<Item = [f64; 3]> + Clone + Send + Sync + use<'a, N>;

    Summary::sampled(points: Points) -> Summary;
    Summary::add(this: &mut Summary, points: Points) -> ();
    Summary::add_sampled(this: &mut Summary, points: Points) -> ();
    Summary::merge(this: &mut Summary, other: &Summary) -> ();
    Summary::declare_unit(this: &mut Summary, unit: Option<Unit>) -> ();
    Summary::rows(this: &Summary) -> u64;
    Summary::finite_points(this: &Summary) -> u64;
    Summary::no_returns(this: &Summary) -> u64;
    Summary::min(this: &Summary) -> Option<[f64; 3]>;
    Summary::max(this: &Summary) -> Option<[f64; 3]>;
    Summary::centre(this: &Summary) -> Option<[f64; 3]>;
    Summary::extent(this: &Summary) -> Option<[f64; 3]>;
    Summary::spacing(this: &Summary) -> Option<f64>;
    Summary::warnings(this: &Summary) -> Vec<Warning>;

    Tracker::new(matcher: Arc<Matcher>, how: &TrackerOptions) -> Result<Tracker>;
    Tracker::matcher(this: &'a Tracker) -> &'a Arc<Matcher>;
    Tracker::reset(this: &mut Tracker, start: Start) -> Result<()>;
    Tracker::track(this: &mut Tracker, sweep: &Sweep) -> Result<Tracked>;
    Sweep::new(points: impl Into<Points<'a>>, stamp_s: f64) -> Sweep<'a>;
    Sweep::from_cloud(cloud: &'a Cloud, stamp_s: f64) -> Sweep<'a>;
    Sweep::with_times(this: Sweep<'a>, times: impl Into<PointTimes<'a>>) -> Sweep<'a>;
    Sweep::with_odometry(this: Sweep<'a>, odom_from_vehicle: Pose) -> Sweep<'a>;
    PointTimes::from_bytes(bytes: &'a [u8], count: usize, stride: usize, scalar: TimeScalar)
        -> Result<PointTimes<'a>>;
    PointTimes::from_column(rows: &'a [[f32; N]], column: usize) -> Result<PointTimes<'a>>;

    io::check_output_path(path: impl AsRef<Path>) -> Result<()>;
    io::kind_of(path: impl AsRef<Path>) -> Result<FileKind>;
    io::parse_pose(text: &str) -> Result<Pose>;
    io::read_cloud(path: impl AsRef<Path>) -> Result<Cloud>;
    io::read_pose(path: impl AsRef<Path>) -> Result<Pose>;
    io::read_poses(path: impl AsRef<Path>) -> Result<Vec<Pose>>;
    io::read_times(path: impl AsRef<Path>) -> Result<Vec<f64>>;
    io::write_cloud(path: impl AsRef<Path>, cloud: &Cloud) -> Result<()>;
    io::write_pcd(path: impl AsRef<Path>, cloud: &Cloud, encoding: PcdEncoding) -> Result<()>;
    AtomicFile::create(path: impl AsRef<Path>) -> Result<AtomicFile>;
    AtomicFile::check(path: impl AsRef<Path>) -> Result<()>;
    AtomicFile::commit(this: AtomicFile) -> Result<()>;
    CloudReader::open(path: impl AsRef<Path>) -> Result<CloudReader>;
    CloudReader::format(this: &'a CloudReader) -> &'a str;
    CloudReader::fields(this: &'a CloudReader) -> &'a [String];
    CloudReader::declared_rows(this: &CloudReader) -> Option<u64>;
    CloudReader::unit(this: &CloudReader) -> Option<Unit>;
    CloudReader::progress(this: &CloudReader) -> f64;
    CloudReader::next_chunk(this: &'a mut CloudReader) -> Result<Option<Points<'a>>>;

    recording::topics(path: impl AsRef<Path>) -> Result<Vec<Topic>>;
    Recording::open(path: impl AsRef<Path>, how: &RecordingOptions) -> Result<Recording>;
    Recording::expected_scans(this: &Recording) -> Option<u64>;
    Recording::take_warnings(this: &mut Recording) -> Vec<String>;
    Topic::is_cloud(this: &Topic) -> bool;

    Error::Invalid(message: String) -> Error;
    Error::EmptyMap(message: String) -> Error;
    Error::Gpu(message: String) -> Error;
    Start::Guess(guess: Pose) -> Start;
    Start::Around(centre: Pose, radius_m: f64) -> Start;
}

const _: (Error, Error, Start, Warning) =
    (Error::EmptyScan, Error::Cancelled, Start::Search, Warning::Swapped);

// The aliases.
const _: fn(Result<u8>) -> std::result::Result<u8, Error> = |result| result;
const _: fn(Result<u8, u8>) -> std::result::Result<u8, u8> = |result| result;
const _: fn(&mut dyn FnMut(f64) -> ControlFlow<()>) -> OnProgress = |report| report;
const _: fn(OnProgress) -> &mut dyn FnMut(f64) -> ControlFlow<()> = |report| report;

fields! {
    Config {
        resolution_m: Option<f64>, backend: Backend, device: Option<usize>, threads: Option<usize>,
        gpu_memory_bytes: Option<u64>, sm_count: Option<u32>, gpu_timeout: Duration,
        keep_points: bool
    }
    AlignOptions {
        scan_leaf_m: Option<f64>, max_iterations: u32, max_restarts: u32,
        time_limit: Option<Duration>, scores: bool
    }
    SearchOptions { around: Option<(Pose, f64)>, align: AlignOptions }
    Alignment {
        status: Status, reason: Option<String>, map_from_scan: Pose, covariance: Matrix6<f64>,
        unconstrained: Vec<Direction>, rival: Option<Pose>, measures: Measures,
        scores: Option<Scores>, converged: bool, iterations: u32, restarts: u32, backend: Backend,
        elapsed: Duration
    }
    Direction { is_rotation: bool, axis: Vector3<f64> }
    Measures {
        inlier_share: f64, weakest_share: f64, agreement: f64, see_through_share: f64,
        weakest_support: f64
    }
    Scores { transform_probability: f64, nvtl: f64, fitness_m2: Option<f64> }
    MatcherInfo {
        resolution_m: f64, cells: Option<u64>, is_windowed: bool, backend: Backend,
        device: Option<Device>, fallback: Option<String>, confinement: Option<(Confinement, u32)>,
        peak_gpu_memory_bytes: u64, gpu_memory_bytes: u64, whole_map_gpu_memory_bytes: Option<u64>,
        threads: usize, cpu_vectors: &'static str, start: Duration, read: Duration, build: Duration
    }
    Device {
        index: usize, name: String, compute_capability: (u32, u32), sm_count: u32,
        total_memory_bytes: u64, free_memory_bytes: u64, driver: String, is_default: bool,
        problem: Option<String>
    }

    TrackerOptions { start: Start, vehicle_from_sensor: Pose, deskew: bool, align: AlignOptions }
    Sweep {
        points: Points, stamp_s: f64, times: Option<PointTimes>, odom_from_vehicle: Option<Pose>
    }
    Tracked {
        time_s: f64, map_from_vehicle: Pose, covariance: Matrix6<f64>, alignment: Alignment,
        prediction: Option<Pose>, is_deskewed: bool, warning: Option<String>
    }

    RecordingOptions { topic: Option<String>, times: Option<PathBuf>, rate_hz: Option<f64> }
    Scan { time_s: f64, name: String, cloud: Cloud }
    Topic { name: String, message_type: String, messages: u64 }

    Error::Io { path: PathBuf, source: std::io::Error }
    Error::Format { path: PathBuf, problem: String }
    Error::GpuMemory { needed_bytes: u64, allowed_bytes: u64, fitting_resolution_m: Option<f64> }
    Warning::RoundedToFloat32 { step_m: f64 }
    Warning::NotMetres { unit: Unit, declared: bool }
    Warning::UnitMismatch { map: Unit, scan: Unit }
    Warning::MaybeFeet { height_ratio: f64 }
    Warning::ScanInMapFrame { distance_m: f64 }
    Warning::Strays { count: u64, limit_m: f64 }
}

numbered! {
    Backend { Auto = 0, Gpu = 1, Cpu = 2 }
    Confinement { GreenContext = 0, CappedGrid = 1 }
    FileKind { Cloud = 0, SavedMap = 1, Bag = 2, Folder = 3 }
    PcdEncoding { Ascii = 0, Binary = 1, BinaryCompressed = 2 }
    Scalar { F32 = 0, F64 = 1 }
    Status { Localized = 0, Degenerate = 1, Lost = 2 }
    TimeScalar { F32 = 0, F64 = 1, U32 = 2, I32 = 3, U64 = 4, I64 = 5 }
    Unit { Metres = 0, Feet = 1, Millimetres = 2, Degrees = 3 }
}

/// What plain data has.
pub trait Data: Clone + Debug + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe {}
impl<T: Clone + Debug + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe> Data for T {}

traits! {
    [Backend]: [Data + Copy + Eq + Hash + Display + Default + FromStr<Err = Error>];
    [Status]: [Data + Copy + Eq + Hash + Display];
    [Unit]: [Data + Copy + Eq + Display];
    [PcdEncoding]: [Data + Copy + Eq + Default];
    [Confinement, FileKind, Scalar, TimeScalar]: [Data + Copy + Eq];
    [Direction]: [Data + Copy + PartialEq + Display];
    [Measures, Start]: [Data + Copy + PartialEq + Default];
    [Scores]: [Data + Copy + PartialEq];
    [Points, PointTimes, Sweep]: [Data + Copy];
    [AlignOptions, Config, RecordingOptions, SearchOptions, TrackerOptions]:
        [Data + PartialEq + Default];
    [Alignment, Device, MatcherInfo, Scan, Tracked]: [Data + PartialEq];
    [Cloud]: [Data + PartialEq + From<Vec<[f32; 3]>> + From<Vec<[f64; 3]>>];
    [Summary]: [Data + Default];
    [Topic]: [Data + Eq];
    [Warning]: [Data + PartialEq + Display];
    [PointTimes]: [From<&'static [f32]> + From<&'static [u32]> + From<&'static [i32]>];
    [PointTimes]: [From<&'static [f64]> + From<&'static [u64]> + From<&'static [i64]>];
    [AtomicFile]: [Debug + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + std::io::Write];
    [Error]: [Debug + Send + Sync + Unpin + Display + std::error::Error];
    [Matcher]: [Debug + Send + Sync + Unpin];
    [CloudReader, Tracker]: [Debug + Send + Unpin];
    [Recording]: [Debug + Send + Unpin + Iterator<Item = Result<Scan>>];
}
