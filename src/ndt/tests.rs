//! Checks the `f64` reference, the pose maths and the iteration.

use nalgebra::{Isometry3, Matrix3, Matrix6, Translation3, UnitQuaternion, Vector3, Vector6};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::cell::{FixedPoint, KEY_LIMIT, LEVELS};
use super::newton::Derivatives;
use super::plan::{ALL_POINTS, Plan, Stage};
use super::pose::LocalPose;
use super::reference::{Example, distance, parents};
use super::register::register;
use super::symmetric::pack;
use crate::base::se3::boxplus;

/// Registers along x alone, where the optimum is at 1 m. Gives each x that was evaluated.
fn register_on_a_line(plan: &Plan, score: impl Fn(f32) -> f32) -> (Vec<f32>, u32) {
    let (seed, mut visited_m) = (LocalPose::new(&Isometry3::identity(), 1.0), Vec::new());
    let estimate = register(seed, plan, |pose, _| {
        let x_m = pose.translation_m[0];
        visited_m.push((x_m * 1e3).round() / 1e3);
        Derivatives {
            score: score(x_m),
            gradient: [x_m - 1.0, 0.0, 0.0, 0.0, 0.0, 0.0],
            hessian_gn: pack(&Matrix6::identity()),
            hessian_second_order: [0.0; 21],
        }
    });
    assert_eq!(estimate.iterations as usize, visited_m.len());
    (visited_m, estimate.converged)
}

#[test]
fn the_iteration_limits_its_steps_backtracks_and_stops() {
    let stage = Stage {
        level: 0,
        points: ALL_POINTS,
        max_iterations: 10,
        tolerance_m: 0.05,
        max_step_m: 0.4,
        d2: 1.0,
    };
    let (plan, rising) = (Plan::new([stage], 100), |x_m: f32| 1.0 + x_m);
    assert_eq!(register_on_a_line(&plan, rising), (vec![0.0, 0.4, 0.8, 1.0], 1));
    assert_eq!(register_on_a_line(&Plan::new([stage], 2), rising), (vec![0.0, 0.4], 0));
    assert_eq!(register_on_a_line(&Plan::new([stage], 0), rising), (vec![], 0));
    let short = Plan::new([Stage { max_iterations: 1, ..stage }, stage], 3);
    assert_eq!(register_on_a_line(&short, rising), (vec![0.0, 0.4, 0.8], 0));
    let drops = |x_m: f32| if x_m > 0.15 { 0.5 } else { 1.0 };
    assert_eq!(register_on_a_line(&plan, drops).0[..4], [0.0, 0.4, 0.2, 0.1]);
}

#[test]
fn each_parent_is_the_cell_built_directly_at_its_size() {
    let example = Example::new();
    let quantum_m = FixedPoint::quantum_m(Example::RESOLUTION_M);
    let mut cells = example.cells();
    for level in 0..LEVELS {
        let direct = example.grid(level).cells;
        assert_eq!(cells.len(), direct.len());
        for cell in &cells {
            let (direct, (_, [xx, xy, xz, yy, yz, zz])) =
                (&direct[&cell.key], cell.statistics(quantum_m));
            assert_eq!(cell.count, direct.count);
            // Each coordinate was moved by up to half a quantum.
            let mean_m = Vector3::from(cell.mean_m(Example::RESOLUTION_M, level));
            assert!((mean_m - direct.mean_m).amax() <= 0.501 * quantum_m, "{cell:?}");
            let covariance = Matrix3::new(xx, xy, xz, xy, yy, yz, xz, yz, zz);
            let rounding = quantum_m * (direct.covariance.amax().sqrt() + quantum_m);
            assert!((covariance - direct.covariance).amax() <= rounding, "{cell:?}");
        }
        cells = parents(&cells, level);
    }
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
    let at = |increment| {
        grid.derivatives(&example.scan_m, &boxplus(&example.map_from_scan, &increment), d2)
    };
    let (derivatives, score) = (at(Vector6::zeros()), |increment| at(increment).score);
    // Each axis is scaled to move a point about as far, so that one tolerance tests them all.
    let scale = Matrix6::from_diagonal(&Vector6::new(1.0, 1.0, 1.0, 0.05, 0.05, 0.05));
    let (h, step) = (2e-5, |axis: usize| 2e-5 * scale.column(axis));
    let gradient = Vector6::from_fn(|i, _| (score(step(i)) - score(-step(i))) / (2.0 * h));
    let hessian = Matrix6::from_fn(|i, j| {
        let (sum, difference) = (step(i) + step(j), step(i) - step(j));
        (score(sum) + score(-sum) - score(difference) - score(-difference)) / (4.0 * h * h)
    });
    let gradient_error = (gradient + d2 * scale * derivatives.gradient).norm() / gradient.norm();
    let hessian_error = (hessian
        + d2 * scale * (derivatives.hessian_gn - derivatives.hessian_second_order) * scale)
        .norm()
        / hessian.norm();
    assert!(gradient_error < 1e-6 && hessian_error < 1e-5, "{gradient_error}, {hessian_error}");
}

fn poses(reach_m: f64) -> impl Strategy<Value = Isometry3<f64>> {
    // Near the origin and far from it, equally often.
    let coordinate =
        (-1.0..1.0, 0.0..1.0).prop_map(move |(x, power): (f64, f64)| x * reach_m.powf(power));
    (prop::array::uniform3(coordinate), prop::array::uniform3(-4.0..4.0)).prop_map(
        |(position_m, phi)| {
            Isometry3::from_parts(
                Translation3::from(position_m),
                UnitQuaternion::from_scaled_axis(Vector3::from(phi)),
            )
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(2000) })]

    #[test]
    fn a_local_pose_loses_nothing_however_far_it_is(pose in poses(1e7), resolution_m in 0.05..8.0) {
        let local = LocalPose::new(&pose, resolution_m);
        let (off_m, off_rad) = distance(&local.map_from_scan(resolution_m), &pose);
        prop_assert!(off_m < 2e-6 * resolution_m && off_rad < 2e-7, "{off_m} m, {off_rad}");
        prop_assert!(local.origin.iter().all(|index| index % (1 << (LEVELS - 1)) == 0));
        let by_rows = nalgebra::Matrix3::from(local.rotation_matrix()).transpose().cast::<f64>();
        prop_assert!((by_rows - pose.rotation.to_rotation_matrix().matrix()).amax() < 1e-6);
    }

    #[test]
    fn a_pose_beyond_the_grid_leaves_room_in_its_keys(pose in poses(1e300), resolution_m in 0.01..1000.0) {
        let local = LocalPose::new(&pose, resolution_m);
        prop_assert!(local.origin.iter().all(|index| index.abs() <= 2 * (KEY_LIMIT + 1)));
        prop_assert!(local.translation_m.iter().all(|&x| f64::from(x).abs() <= 17.0 * resolution_m));
    }

    #[test]
    fn boxplus_in_f32_is_exact_to_second_order(
        pose in poses(1e7),
        increment in prop::array::uniform6(-1.0f32..1.0),
        size in 0.0f32..0.5,
    ) {
        let increment = increment.map(|part| part * size);
        let after = LocalPose::new(&pose, 1.0).boxplus(&increment);
        let increment = Vector6::from(increment).cast::<f64>();
        let (off_m, off_rad) = distance(&after.map_from_scan(1.0), &boxplus(&pose, &increment));
        let third_order = increment.fixed_rows::<3>(3).norm().powi(3) / 12.0;
        prop_assert!(off_m < 4e-6 && off_rad < third_order + 1e-6, "{off_m} m, {off_rad}");
        prop_assert!((nalgebra::Vector4::from(after.rotation).norm() - 1.0).abs() < 1e-6);
    }
}
