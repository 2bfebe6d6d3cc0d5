//! The Rust library's features, defaults and names.

use std::f64::consts::TAU;

use ndt_match::nalgebra::Vector3;
use ndt_match::recording::{Projection, RecordingOptions};
use ndt_match::{
    AlignOptions, Backend, CheckOptions, Config, DeviceKind, Doubt, GpuApi, MapperOptions, Summary,
    TrackerOptions, Warning,
};

use crate::common::cases::Pose;
use crate::scenes::{SCAN, points};

#[test]
fn the_features_stay() {
    let features = include_str!("../../../Cargo.toml").split("\n[features]").nth(1).unwrap();
    let features = features.split("\n[").next().unwrap();
    let entry = |name: &str| {
        features.split(&format!("\n{name} = ")).nth(1).expect(name).split(']').next().unwrap()
    };
    for (feature, brought) in [("cli", "wgpu"), ("bags", "messages"), ("cuda-12090", "cudarc")] {
        assert!(entry(feature).contains(&format!("{brought:?}")), "{feature}");
        assert!(entry(brought).starts_with('['), "{brought}");
    }
}

/// The noises are tuned, so their defaults are not pinned.
#[test]
fn the_defaults_stay() {
    assert!(!Config::default().preload_tiles);
    let it = AlignOptions::default();
    assert_eq!((it.guess_covariance, it.planar, it.viewpoint_m), (None, false, None));
    let it = TrackerOptions::default();
    assert_eq!((it.vehicle_from_imu, it.antenna_m), (Pose::identity(), Vector3::zeros()));
    assert_eq!((it.gyro_unit_rad_s, it.accelerometer_unit_m_s2), (1.0, 1.0));
    assert_eq!((it.max_delay_s, it.max_age_s), (0.5, 0.5));
    let it = RecordingOptions::default().time_field;
    assert_eq!((it.name, it.unit_s), (None, None));
    let it = MapperOptions::default();
    assert_eq!((it.poses, it.leaf_m, it.threads), (None, None, None));
    assert_eq!((it.range_m, it.keep_moved, it.tracker), (0.0..100.0, false, Default::default()));
    let it = CheckOptions::default();
    assert_eq!((it.route, it.spacing_m, it.planar), (None, None, false));
    let it = it.sensor;
    assert_eq!((it.rings, it.columns, it.range_m, it.height_m), (32, 1024, 100.0, 1.8));
    assert_eq!((it.elevation_rad, it.azimuth_rad), ([-25.0, 15.0].map(f64::to_radians), TAU));
}

#[test]
fn the_names_stay() {
    assert_eq!([Backend::Wgpu.as_str(), &Backend::Wgpu.to_string()], ["wgpu"; 2]);
    assert_eq!("wgpu".parse::<Backend>().unwrap(), Backend::Wgpu);
    let apis = [GpuApi::Cuda, GpuApi::Vulkan, GpuApi::Metal, GpuApi::Dx12];
    assert_eq!(apis.map(GpuApi::as_str), ["cuda", "vulkan", "metal", "dx12"]);
    let kinds =
        [DeviceKind::Discrete, DeviceKind::Integrated, DeviceKind::Other, DeviceKind::Software];
    assert_eq!(kinds.map(DeviceKind::as_str), ["discrete", "integrated", "other", "software"]);
    let doubts = [Doubt::Weak, Doubt::Lost, Doubt::Misfit, Doubt::Conflict];
    assert_eq!(doubts.map(Doubt::as_str), ["weak", "lost", "misfit", "conflict"]);
}

#[test]
fn each_reason_keeps_its_code() {
    use ndt_match::ReasonCode::*;
    let codes = [
        (NoOverlap, "no_overlap"),
        (PoorFit, "poor_fit"),
        (OutsidePrior, "outside_prior"),
        (NotConverged, "not_converged"),
        (CutShort, "cut_short"),
        (Unconstrained, "unconstrained"),
        (Rival, "rival"),
        (ImplausibleMotion, "implausible_motion"),
        (UnknownSpeed, "unknown_speed"),
        (Searching, "searching"),
        (Stale, "stale"),
        (OutsideMap, "outside_map"),
    ];
    for (reason, code) in codes {
        assert_eq!([reason.as_str(), &reason.to_string()], [code; 2]);
    }
}

/// `tests/formats/las.rs` has `left_out`, which takes a LAS file.
#[test]
fn each_warning_keeps_its_code() {
    assert_eq!(Warning::PcdOfDoubles.code(), "pcd_of_doubles");
    assert_eq!(Warning::RawScans.code(), "raw_scans");
    let tiny = Vec::from_iter(points(SCAN).into_iter().map(|point| point.map(|it| 1e-4 * it)));
    let warnings = Summary::sampled(tiny[..].into()).warnings();
    assert!(warnings.iter().any(|warning| warning.code() == "too_small"), "{warnings:?}");
}

#[test]
fn each_form_of_a_projections_name_stays() {
    // On the zone's central meridian, at 36° north.
    let (east_m, north_m) = (500_000.0, 3_983_948.453);
    let corners_m = [("UTM 54N", 0.0, 0.0), ("EPSG:32654", 0.0, 0.0), ("MGRS 54SUE", 3e5, 39e5)];
    for (name, x_m, y_m) in corners_m {
        let found = name.parse::<Projection>().unwrap().project(36.0, 141.0, 7.0).unwrap();
        let expected = Vector3::new(east_m - x_m, north_m - y_m, 7.0);
        assert!((found - expected).norm() < 0.01, "{name}: {found}");
    }
}
