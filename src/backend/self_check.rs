//! Holds a GPU to the CPU on a small scene, before any pose of it is trusted. No test of ours has met
//! most drivers, and a shader compiler's bug shows as wrong numbers and not as an error.

use nalgebra::{Isometry3, Vector3};

use crate::base::config::AlignOptions;
use crate::base::error::{Error, Result};
use crate::base::threads::Threads;
use crate::ndt::cell::hash;
use crate::ndt::correspondence::{Correspondences, LANES};
use crate::ndt::engine::{Engine, Registrations};
use crate::ndt::plan::{ALL_POINTS, Estimate, MAX_STAGE_POINTS, Plan, Stage};
use crate::ndt::pose::LocalPose;
use crate::ndt::scan::LocalScan;
use crate::ndt::voxelize::Voxelizer;

const RESOLUTION_M: f64 = 1.0;
const MAP_POINTS: i32 = 6000;
const SCAN_POINTS: i32 = 600;
const PROBES: u32 = 128;
/// Far above rounding, and far below the tenths of a metre that the seeds move by.
const TOLERANCE: f32 = 0.002;

pub(super) fn self_check(gpu: &dyn Engine, cpu: &dyn Engine) -> Result<()> {
    if results(gpu)?.iter().zip(&results(cpu)?).all(|(found, expected)| agree(found, expected)) {
        return Ok(());
    }
    let name = gpu.device_usage().map(|it| format!("{} ({})", it.device.name, it.device.driver));
    Err(Error::Gpu(format!(
        "{} failed the self-check: its results are not the CPU's; update its driver or use the CPU, \
         and please report it",
        name.unwrap_or_default()
    )))
}

/// A point on the rough faces of a room that lies askew in the grid, about its centre.
fn room_point(index: i32) -> [f64; 3] {
    let random =
        |axis: usize| f64::from(hash([index, index >> 3, axis as i32])) / 2f64.powi(31) - 1.0;
    let (mut point, face) = (Vector3::from_fn(|axis, _| random(axis)), index as usize % 6);
    point[face % 3] = if face < 3 { 1.0 } else { -1.0 } + 0.005 * point[face % 3];
    let tilt = Isometry3::rotation(Vector3::new(0.1, 0.2, 0.5));
    (tilt * point.component_mul(&Vector3::new(4.0, 3.0, 1.5))).into()
}

/// Of a plan for each kind of work: a small sample, a large one, all points, and patches.
fn results(engine: &dyn Engine) -> Result<Vec<Registrations>> {
    let map_m = Vec::from_iter((0..MAP_POINTS).map(room_point));
    let scan_m = Vec::from_iter((MAP_POINTS..MAP_POINTS + SCAN_POINTS).map(room_point));
    let threads = Threads::ALONE;
    let mut voxelizer = Voxelizer::new(RESOLUTION_M, &threads);
    voxelizer.add((&map_m).into())?;
    let groups = voxelizer.finish();
    let (cells, surfaces): (Vec<_>, Vec<_>) =
        groups.iter().map(|group| (&group.cells[..], &group.surfaces[..])).unzip();
    let pyramid = engine.pyramid(&cells, &surfaces, RESOLUTION_M)?;
    let scan = LocalScan::new((&scan_m).into(), &AlignOptions::default(), RESOLUTION_M)?;
    let mut session = pyramid.session(&scan)?;

    let seeds = [1.0, -0.7].map(|times| {
        let (offset_m, turn_rad) = (Vector3::new(0.15, -0.1, 0.05), Vector3::new(0.0, 0.01, 0.03));
        LocalPose::new(&Isometry3::new(offset_m * times, turn_rad * times), RESOLUTION_M)
    });
    let stage = |level, points| Stage {
        level,
        points,
        max_iterations: 1,
        tolerance_m: 0.0,
        max_step_m: 0.5,
        d2: 0.1,
    };
    let plans = [
        Plan::new([stage(1, 48)], 1),
        Plan::new([stage(1, MAX_STAGE_POINTS), stage(0, ALL_POINTS)], 2),
        Plan::new([], 0).with_probes(PROBES),
    ];
    plans.iter().map(|plan| session.register(plan, &seeds)).collect()
}

fn agree(found: &Registrations, expected: &Registrations) -> bool {
    let is_near = |(a, b): (&f32, &f32)| (a - b).abs() <= TOLERANCE * (1.0 + b.abs());
    let is_same = |(a, b): (&Estimate, &Estimate)| {
        let numbers =
            |it: &Estimate| [&it.pose.translation_m[..], &it.pose.rotation, &[it.score]].concat();
        (a.pose.origin, a.iterations) == (b.pose.origin, b.iterations)
            && numbers(a).iter().zip(&numbers(b)).all(is_near)
    };
    // Rounding can tip a probe to another patch, so a few may differ.
    let fields = |it: &Registrations| {
        let vectors = it.correspondences.concat();
        let rows = bytemuck::cast_slice::<Correspondences, [[f32; LANES]; 9]>(&vectors);
        Vec::from_iter(
            rows.iter().flat_map(|rows| (0..LANES).map(|lane| rows.map(|row| row[lane]))),
        )
    };
    let (found_fields, expected_fields) = (fields(found), fields(expected));
    let pairs = found_fields.iter().zip(&expected_fields);
    let matching = pairs.filter(|(a, b)| a.iter().zip(*b).all(is_near)).count();
    found.estimates.iter().zip(&expected.estimates).all(is_same)
        && 20 * matching >= 19 * expected_fields.len()
}
