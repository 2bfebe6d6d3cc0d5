//! Checks the model itself and the pose maths, and gives the back ends an example to be held to.

use nalgebra::{Isometry3, Matrix6, Translation3, UnitQuaternion, Vector3, Vector6};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Grid, Sums, stepped};
use crate::backend::Engine;
use crate::ndt::cell::{Cell, KEY_LIMIT, LEVELS};
use crate::ndt::job::{self, ALL_POINTS, LocalPose, Plan, Stage};
use crate::ndt::optimizer::Descent;
use crate::ndt::symmetric::pack;
use crate::scan::Scan;
use crate::sim::{Lidar, Scene};

/// A street, tilted and far from the origin, so that no term vanishes and keys have both signs.
pub(crate) struct Example {
    pub map_m: Vec<[f64; 3]>,
    /// Few enough for one sample, and no two in the same leaf.
    pub scan_m: Vec<[f32; 3]>,
    /// A little off the truth.
    pub map_from_scan: Isometry3<f64>,
}

impl Example {
    pub(crate) const RESOLUTION_M: f64 = 2.0;

    pub(crate) fn new() -> Self {
        let (scene, lidar) = (Scene::street(1), Lidar { columns: 31, ..Lidar::RINGS_16 });
        let truth = scene.pose_at(74.0);
        let far = Isometry3::new(Vector3::new(-5e5, 4e6, 3.0), Vector3::new(0.2, -0.1, 2.0));
        let moved = |point_m: [f32; 3]| (far * nalgebra::Point3::from(point_m).cast()).into();
        Self {
            map_m: scene.map(0.5, 1).into_iter().map(moved).collect(),
            scan_m: scene.scan(&lidar, &truth, 1),
            map_from_scan: stepped(
                &(far * truth),
                &Vector6::new(0.1, -0.08, 0.04, 0.002, -0.003, 0.004),
            ),
        }
    }

    pub(crate) fn grid(&self, level: usize) -> Grid {
        Grid::new(&self.map_m, Self::RESOLUTION_M * f64::from(1 << level))
    }

    pub(crate) fn cells(&self, engine: &dyn Engine) -> Vec<Cell> {
        let mut voxelizer = engine.voxelizer(Self::RESOLUTION_M, self.map_m.len() as u64).unwrap();
        voxelizer.add((&self.map_m).into()).unwrap();
        voxelizer.finish().unwrap().concat()
    }

    /// One unbounded step on `points`.
    pub(crate) fn stage(level: usize, points: u32, sharpness: f32) -> Stage {
        let level = level as u32;
        Stage { level, points, max_iterations: 1, tolerance_m: 0.0, max_step_m: 1e3, sharpness }
    }

    /// The engine's score, and its step, are those that the model's sums give: on each level, both on
    /// a sample and on every point.
    pub(crate) fn assert_followed_by(&self, engine: &dyn Engine) {
        let pyramid = engine.pyramid(&[&self.cells(engine)], Self::RESOLUTION_M).unwrap();
        let scan = Scan::new((&self.scan_m).into(), Some(0.01), Self::RESOLUTION_M).unwrap();
        let mut session = pyramid.session(&scan).unwrap();
        let start = LocalPose::new(&self.map_from_scan, Self::RESOLUTION_M);
        for (level, sharpness) in (0..LEVELS).zip([0.2, 1.0, 0.03].into_iter().cycle()) {
            let sums = self.grid(level).sums(&self.scan_m, &self.map_from_scan, sharpness.into());
            for points in [512, ALL_POINTS] {
                let plan = Plan::new([Self::stage(level, points, sharpness)], 1).judged();
                let mut expected = Descent::new(start, &plan);
                expected.advance(&narrowed(&sums), &plan);
                let found = session.run(&plan, &[start]).unwrap().progress[0];
                assert!(
                    (f64::from(found.score) / sums.score - 1.0).abs() < 1e-3,
                    "{found:?}, {sums:?}"
                );
                let [from, wanted, reached] = [start, expected.progress.pose, found.pose]
                    .map(|pose| pose.map_from_scan(Self::RESOLUTION_M));
                let (step, miss) = (gap(&from, &wanted), gap(&reached, &wanted));
                assert!(
                    miss.0 < 0.01 * step.0 && miss.1 < 0.01 * step.1,
                    "level {level}: {miss:?} of {step:?}"
                );
            }
        }
    }
}

fn narrowed(sums: &Sums) -> job::Sums {
    job::Sums {
        score: sums.score as f32,
        gradient: sums.gradient.cast().into(),
        stiffness: pack(&sums.stiffness),
        softening: pack(&sums.softening),
    }
}

/// In metres and radians.
fn gap(a: &Isometry3<f64>, b: &Isometry3<f64>) -> (f64, f64) {
    ((a.translation.vector - b.translation.vector).norm(), a.rotation.angle_to(&b.rotation))
}

#[test]
fn the_derivatives_match_finite_differences() {
    // Near the origin, where doubles resolve such small steps.
    let mut example = Example::new();
    let position_m = std::mem::take(&mut example.map_from_scan.translation.vector);
    example.map_m.iter_mut().for_each(|y| *y = (Vector3::from(*y) - position_m).into());
    // The score jumps where a point changes its cell.
    let is_inside = |x: f64| (0.01..0.99).contains(&(x / Example::RESOLUTION_M).rem_euclid(1.0));
    let rotation = example.map_from_scan.rotation;
    example.scan_m.retain(|&p| (rotation * Vector3::from(p).cast()).iter().all(|&x| is_inside(x)));

    let (grid, d2) = (example.grid(0), 0.3);
    let at = |twist| grid.sums(&example.scan_m, &stepped(&example.map_from_scan, &twist), d2);
    let (sums, score) = (at(Vector6::zeros()), |twist| at(twist).score);
    // Each axis is scaled to move a point about as far, so that one tolerance tests them all.
    let scale = Matrix6::from_diagonal(&Vector6::new(1.0, 1.0, 1.0, 0.05, 0.05, 0.05));
    let (h, step) = (2e-5, |axis: usize| 2e-5 * scale.column(axis));
    let gradient = Vector6::from_fn(|i, _| (score(step(i)) - score(-step(i))) / (2.0 * h));
    let hessian = Matrix6::from_fn(|i, j| {
        let (sum, difference) = (step(i) + step(j), step(i) - step(j));
        (score(sum) + score(-sum) - score(difference) - score(-difference)) / (4.0 * h * h)
    });
    let gradient_error = (gradient + d2 * scale * sums.gradient).norm() / gradient.norm();
    let hessian_error =
        (hessian + d2 * scale * (sums.stiffness - sums.softening) * scale).norm() / hessian.norm();
    assert!(gradient_error < 1e-6 && hessian_error < 1e-5, "{gradient_error}, {hessian_error}");
}

fn poses(reach_m: f64) -> impl Strategy<Value = Isometry3<f64>> {
    // Near the origin and far from it, equally often.
    let coordinate =
        (-1.0..1.0, 0.0..1.0).prop_map(move |(x, power): (f64, f64)| x * reach_m.powf(power));
    (prop::array::uniform3(coordinate), prop::array::uniform3(-4.0..4.0)).prop_map(
        |(position_m, turn)| {
            Isometry3::from_parts(
                Translation3::from(position_m),
                UnitQuaternion::from_scaled_axis(Vector3::from(turn)),
            )
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(2000) })]

    #[test]
    fn a_local_pose_loses_nothing_however_far_it_is(pose in poses(1e7), resolution_m in 0.05..8.0) {
        let local = LocalPose::new(&pose, resolution_m);
        let (off_m, off_rad) = gap(&local.map_from_scan(resolution_m), &pose);
        prop_assert!(off_m < 2e-6 * resolution_m && off_rad < 2e-7, "{off_m} m, {off_rad}");
        prop_assert!(local.origin.iter().all(|index| index % (1 << (LEVELS - 1)) == 0));
        let by_rows = nalgebra::Matrix3::from(local.matrix()).transpose().cast::<f64>();
        prop_assert!((by_rows - pose.rotation.to_rotation_matrix().matrix()).amax() < 1e-6);
    }

    #[test]
    fn a_pose_beyond_the_grid_leaves_room_in_its_keys(pose in poses(1e300), resolution_m in 0.01..1000.0) {
        let local = LocalPose::new(&pose, resolution_m);
        prop_assert!(local.origin.iter().all(|index| index.abs() <= 2 * (KEY_LIMIT + 1)));
        prop_assert!(local.translation_m.iter().all(|&x| f64::from(x).abs() <= 17.0 * resolution_m));
    }

    #[test]
    fn a_step_is_the_models_twist_to_second_order(
        pose in poses(1e7),
        twist in prop::array::uniform6(-1.0f32..1.0),
        size in 0.0f32..0.5,
    ) {
        let twist = twist.map(|part| part * size);
        let after = LocalPose::new(&pose, 1.0).stepped(&twist);
        let twist = Vector6::from(twist).cast::<f64>();
        let (off_m, off_rad) = gap(&after.map_from_scan(1.0), &stepped(&pose, &twist));
        let third_order = twist.fixed_rows::<3>(3).norm().powi(3) / 12.0;
        prop_assert!(off_m < 4e-6 && off_rad < third_order + 1e-6, "{off_m} m, {off_rad}");
        prop_assert!((nalgebra::Vector4::from(after.rotation).norm() - 1.0).abs() < 1e-6);
    }
}
