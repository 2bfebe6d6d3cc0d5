//! Holds the SIMD derivatives, which the contract does not expose, to the `f64` reference.

use nalgebra::{Matrix6, Vector6};

use super::evaluate::{evaluate, packets};
use super::level::build_levels;
use crate::base::threads::Threads;
use crate::ndt::cell::{FixedPoint, LEVELS};
use crate::ndt::plan::ALL_POINTS;
use crate::ndt::pose::LocalPose;
use crate::ndt::reference::Example;
use crate::ndt::symmetric::unpack;

#[test]
fn the_simd_derivatives_are_the_references() {
    let (mut example, threads) = (Example::new(), Threads::new(Some(2)).unwrap());
    // On the middles of the quanta, where rounding moves no point and so hides no small term.
    let quanta_per_m = FixedPoint::quanta_per_m(Example::RESOLUTION_M);
    for value in example.map_m.as_flattened_mut() {
        *value = ((*value * quanta_per_m).floor() + 0.5) / quanta_per_m;
    }
    let levels = build_levels(&[&example.cells()], Example::RESOLUTION_M, &threads);
    let pose = LocalPose::new(&example.map_from_scan, Example::RESOLUTION_M);
    for (level, d2) in (0..LEVELS).zip([0.2, 1.0, 0.03].into_iter().cycle()) {
        let (grid, stage) = (example.grid(level), Example::stage(level, ALL_POINTS, d2));
        // Whole vectors, a part of one, and more than a batch.
        for scan_m in [32, 45, example.scan_m.len()].map(|count| &example.scan_m[..count]) {
            let exact =
                grid.derivatives(scan_m, &pose.map_from_scan(Example::RESOLUTION_M), d2.into());
            let packets = packets(scan_m.iter().copied());
            let found = evaluate(&packets, &pose, &stage, &levels[level], &mut Default::default());
            // Rotations and translations differ in their units, so each axis is scaled by its
            // Hessian.
            let scale = Matrix6::from_diagonal(&exact.hessian_gn.diagonal().map(|x| x.powf(-0.5)));
            let gradient = Vector6::from(found.gradient).cast::<f64>();
            let errors = [
                f64::from(found.score) / exact.score - 1.0,
                (scale * (gradient - exact.gradient)).amax() / exact.score.sqrt(),
                (scale * (unpack(&found.hessian_gn) - exact.hessian_gn) * scale).amax(),
                (scale
                    * (unpack(&found.hessian_second_order) - exact.hessian_second_order)
                    * scale)
                    .amax(),
            ];
            assert!(errors.iter().all(|error| error.abs() < 2e-4), "level {level}: {errors:?}");
        }
    }
}
