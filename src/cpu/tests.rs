//! Holds the CPU back end to the model.

use nalgebra::{Matrix3, Matrix6, Vector3, Vector6};

use super::Cpu;
use super::pyramid::CpuPyramid;
use super::score::{packets, score};
use super::voxelize::parents;
use crate::ndt::cell::{FixedPoint, LEVELS};
use crate::ndt::job::{ALL_POINTS, LocalPose};
use crate::ndt::model::Example;
use crate::ndt::symmetric::unpack;
use crate::threads::Threads;

fn cpu() -> Cpu {
    Cpu { threads: Threads::new(Some(2)).unwrap() }
}

#[test]
fn each_parent_is_the_cell_built_directly_at_its_size() {
    let (example, cpu) = (Example::new(), cpu());
    let step_m = 1.0 / FixedPoint::steps_per_m(Example::RESOLUTION_M);
    let mut cells = example.cells(&cpu);
    for level in 0..LEVELS {
        let direct = example.grid(level).cells;
        assert_eq!(cells.len(), direct.len());
        for cell in &cells {
            let (direct, (_, [xx, xy, xz, yy, yz, zz])) =
                (&direct[&cell.key], cell.statistics(step_m));
            assert_eq!(cell.count, direct.count);
            // Each coordinate was moved by up to half a step.
            let mean_m = Vector3::from(cell.mean_m(Example::RESOLUTION_M, level));
            assert!((mean_m - direct.mean_m).amax() <= 0.501 * step_m, "{cell:?}");
            let covariance = Matrix3::new(xx, xy, xz, xy, yy, yz, xz, yz, zz);
            let rounding = step_m * (direct.covariance.amax().sqrt() + step_m);
            assert!((covariance - direct.covariance).amax() <= rounding, "{cell:?}");
        }
        cells = parents(&[&cells], level, &cpu.threads).concat();
    }
}

#[test]
fn the_vector_sums_are_the_models() {
    let (mut example, cpu) = (Example::new(), cpu());
    // On the middles of the steps, where rounding moves no point and so hides no small term.
    let steps_per_m = FixedPoint::steps_per_m(Example::RESOLUTION_M);
    for value in example.map_m.as_flattened_mut() {
        *value = ((*value * steps_per_m).floor() + 0.5) / steps_per_m;
    }
    let pyramid = CpuPyramid::new(&[&example.cells(&cpu)], Example::RESOLUTION_M, &cpu.threads);
    let pose = LocalPose::new(&example.map_from_scan, Example::RESOLUTION_M);
    for (level, sharpness) in (0..LEVELS).zip([0.2, 1.0, 0.03].into_iter().cycle()) {
        let (grid, stage) = (example.grid(level), Example::stage(level, ALL_POINTS, sharpness));
        // Whole vectors, a part of one, and more than a run.
        for scan_m in [32, 45, example.scan_m.len()].map(|count| &example.scan_m[..count]) {
            let model =
                grid.sums(scan_m, &pose.map_from_scan(Example::RESOLUTION_M), sharpness.into());
            let packets = packets(scan_m.iter().copied());
            let found =
                score(&packets, &pose, &stage, &pyramid.levels[level], &mut Default::default());
            // Turns and shifts differ in their units, so each axis is measured by its own stiffness.
            let scale = Matrix6::from_diagonal(&model.stiffness.diagonal().map(|x| x.powf(-0.5)));
            let gradient = Vector6::from(found.gradient).cast::<f64>();
            let errors = [
                f64::from(found.score) / model.score - 1.0,
                (scale * (gradient - model.gradient)).amax() / model.score.sqrt(),
                (scale * (unpack(&found.stiffness) - model.stiffness) * scale).amax(),
                (scale * (unpack(&found.softening) - model.softening) * scale).amax(),
            ];
            assert!(errors.iter().all(|error| error.abs() < 2e-4), "level {level}: {errors:?}");
        }
    }
}

#[test]
fn a_step_is_the_one_that_the_models_sums_give() {
    Example::new().assert_followed_by(&cpu());
}
