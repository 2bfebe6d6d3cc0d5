//! The conformance suite: holds every back end of the list to the contract in `ndt/engine.rs`.
//!
//! The references are the host's downsample and patches, and [`register`] on the `f64` maths.

use nalgebra::{Isometry3, Translation3, Vector6};

use super::named;
use crate::base::config::{AlignOptions, Backend, Config};
use crate::base::se3::boxplus;
use crate::base::threads::Threads;
use crate::common::emulator::Emulator;
use crate::ndt::cell::{FixedPoint, LEVELS};
use crate::ndt::correspondence::{Correspondences, LANES};
use crate::ndt::downsample::{all_points, downsample};
use crate::ndt::engine::{Engine, Provider, Pyramid, Registrations};
use crate::ndt::patch::Patches;
use crate::ndt::plan::{ALL_POINTS, Estimate, MAX_STAGE_POINTS, Plan, Stage};
use crate::ndt::pose::LocalPose;
use crate::ndt::reference::{Example, distance, parents};
use crate::ndt::register::register;
use crate::ndt::scan::{LocalScan, sample_index};
use crate::ndt::surface_table::SurfaceTable;
use crate::ndt::symmetric::pack;
use crate::ndt::voxel::Voxel;

const RESOLUTION_M: f64 = Example::RESOLUTION_M;

macro_rules! suite {
    ($($check:ident),* $(,)?) => {
        mod on_the_cpu {
            $(#[test]
            fn $check() {
                super::on(super::named(super::Backend::Cpu).unwrap(), &[super::$check]);
            })*
        }

        /// One process for all, since each needs the example.
        #[test]
        fn the_emulated_gpu_conforms() {
            let Some(machine) = Emulator::new() else { return };
            let machine = machine.with("DEFERRED", 1).with("BLOCK_ORDER", "shuffle");
            machine.rerun(|| on(named(Backend::Gpu).unwrap(), &[$($check),*])).assert_clean();
        }

        #[test]
        fn a_real_gpu_conforms() {
            if crate::common::has_gpu() {
                on(named(Backend::Gpu).unwrap(), &[$($check),*]);
            }
        }

        #[cfg(feature = "wgpu")]
        #[test]
        fn wgpu_conforms() {
            if crate::common::has_adapter() {
                on(named(Backend::Wgpu).unwrap(), &[$($check),*]);
            }
        }

        #[cfg(feature = "wgpu")]
        #[test]
        fn wgpu_conforms_with_its_tables_in_several_pages() {
            let example = Example::new();
            let size = crate::ndt::engine::MapSize::of(&[&example.cells()], &[&example.surfaces()]);
            // Five for the surfaces, and two or more for the voxels.
            let page_bytes = (SurfaceTable::bytes(size) / 5 + 1).next_multiple_of(16);
            assert!(page_bytes < size.cells * size_of::<Voxel>() as u64);
            if crate::common::has_adapter() {
                on(&super::wgpu::Wgpu { page_bytes }, &[$($check),*]);
            }
        }
    };
}

suite!(
    voxels_are_those_of_the_cells_parents,
    one_step_is_the_references_on_each_level,
    whole_plans_follow_the_reference,
    a_stage_uses_the_points_that_it_asks_for,
    an_estimate_depends_on_its_seed_alone,
    a_seed_stays_without_iterations_or_a_map,
    the_prior_keeps_its_direction,
    each_probe_gets_the_hosts_patch,
);

fn on(provider: &dyn Provider, checks: &[fn(&Subject<'_>)]) {
    let (example, engine) =
        (Example::new(), provider.start(&Config::default(), threads()).unwrap());
    assert_eq!(engine.device_usage().is_some(), engine.backend() == Backend::Gpu);
    let pyramid =
        engine.pyramid(&[&example.cells()], &[&example.surfaces()], RESOLUTION_M).unwrap();
    let subject = Subject { engine: &*engine, pyramid: &*pyramid, example: &example };
    checks.iter().for_each(|check| check(&subject));
}

fn threads() -> Threads {
    Threads::new(Some(2)).unwrap()
}

/// An engine, with its pyramid of the example's map.
struct Subject<'a> {
    engine: &'a dyn Engine,
    pyramid: &'a dyn Pyramid,
    example: &'a Example,
}

impl Subject<'_> {
    /// With a leaf that keeps every point.
    fn scan(&self) -> LocalScan<'_> {
        LocalScan::new((&self.example.scan_m).into(), &with_leaf(Some(0.01)), RESOLUTION_M).unwrap()
    }

    fn seed(&self) -> LocalPose {
        LocalPose::new(&self.example.map_from_scan, RESOLUTION_M)
    }

    fn register(&self, plan: &Plan, seeds: &[LocalPose]) -> Registrations {
        self.pyramid.session(&self.scan()).unwrap().register(plan, seeds).unwrap()
    }

    /// `register` on the `f64` maths, with `points_m` in every stage.
    fn reference(&self, plan: &Plan, points_m: &[[f32; 3]]) -> Estimate {
        let grids = plan.stages().iter().map(|stage| self.example.grid(stage.level as usize));
        let grids: Vec<_> = grids.collect();
        register(self.seed(), plan, |pose, index| {
            let d2 = plan.stages()[index].d2.into();
            grids[index].derivatives(points_m, &in_map(pose), d2).rounded()
        })
    }

    /// The score to 0.1%, and the motion from the seed to 1%. Rounding can move convergence by one
    /// iteration, but not a limit.
    #[track_caller]
    fn assert_close(&self, found: &Estimate, expected: &Estimate) {
        let moved = distance(&in_map(&self.seed()), &in_map(&expected.pose));
        let off = distance(&in_map(&found.pose), &in_map(&expected.pose));
        assert!(
            found.converged == expected.converged
                && found.iterations.abs_diff(expected.iterations) <= expected.converged
                && (found.score / expected.score - 1.0).abs() < 1e-3
                && off.0 < 0.01 * moved.0
                && off.1 < 0.01 * moved.1,
            "{off:?} of {moved:?}\n{found:?}\n{expected:?}"
        );
    }
}

fn with_leaf(scan_leaf_m: Option<f64>) -> AlignOptions {
    AlignOptions { scan_leaf_m, ..AlignOptions::default() }
}

fn in_map(pose: &LocalPose) -> Isometry3<f64> {
    pose.map_from_scan(RESOLUTION_M)
}

/// A stage that runs until it converges.
fn converging(level: usize, points: u32) -> Stage {
    Stage { max_iterations: 30, tolerance_m: 0.005, ..Example::stage(level, points, 0.2) }
}

fn voxels_are_those_of_the_cells_parents(subject: &Subject<'_>) {
    let (mut cells, quantum_m) = (subject.example.cells(), FixedPoint::quantum_m(RESOLUTION_M));
    for level in 0..LEVELS {
        let size_m = RESOLUTION_M as f32 * (1 << level) as f32;
        let expected = cells.iter().filter_map(|cell| Voxel::new(cell, quantum_m, size_m));
        let mut both = [subject.pyramid.voxels(level).unwrap(), expected.collect()];
        both.iter_mut().for_each(|voxels| voxels.sort_by_key(|voxel| voxel.key));
        assert!(!both[0].is_empty() && both[0] == both[1], "level {level}");
        cells = parents(&cells, level);
    }
}

fn one_step_is_the_references_on_each_level(subject: &Subject<'_>) {
    for (level, d2) in (0..LEVELS).zip([0.2, 1.0, 0.03].into_iter().cycle()) {
        for points in [MAX_STAGE_POINTS, ALL_POINTS] {
            let plan = Plan::new([Example::stage(level, points, d2)], 1);
            let found = subject.register(&plan, &[subject.seed()]).estimates[0];
            subject.assert_close(&found, &subject.reference(&plan, &subject.example.scan_m));
        }
    }
}

/// With limits on the step, on a stage and on the whole, and with the stages in any order.
fn whole_plans_follow_the_reference(subject: &Subject<'_>) {
    let (sampled, full) = (converging(1, MAX_STAGE_POINTS), converging(0, ALL_POINTS));
    let short_steps = Stage { max_step_m: 0.02, ..full };
    for (plan, converged) in [
        (Plan::new([sampled, full], 100), 1),
        (Plan::new([sampled, Stage { level: 0, ..sampled }], 100), 1),
        (Plan::new([Stage { max_iterations: 0, ..full }, Stage { level: 0, ..sampled }], 100), 1),
        (Plan::new([short_steps], 100), 1),
        (Plan::new([short_steps], 3), 0),
        (Plan::new([Stage { max_iterations: 2, ..short_steps }; 2], 100), 0),
    ] {
        let expected = subject.reference(&plan, &subject.example.scan_m);
        assert_eq!(expected.converged, converged, "{plan:?}");
        subject.assert_close(&subject.register(&plan, &[subject.seed()]).estimates[0], &expected);
    }
}

fn a_stage_uses_the_points_that_it_asks_for(subject: &Subject<'_>) {
    let shifts_m = [0.0, 0.01, 0.3, 0.7, 1.3];
    let shifted = |&[x, y, z]: &[f32; 3]| shifts_m.map(|shift_m| [x + shift_m, y, z]);
    let mut rows: Vec<_> = subject.example.scan_m.iter().flat_map(shifted).collect();
    (rows[3], rows[40]) = ([f32::NAN; 3], [0.0; 3]);
    for leaf_m in [None, Some(0.0)] {
        let scan = LocalScan::new((&rows).into(), &with_leaf(leaf_m), RESOLUTION_M).unwrap();
        let (downsampled, mut session) =
            (downsample(&scan, &threads()), subject.pyramid.session(&scan).unwrap());
        let available = downsampled.len() as u32;
        assert!((MAX_STAGE_POINTS + 200..rows.len() as u32 - 200).contains(&available));
        for asked in [100, MAX_STAGE_POINTS + 200, ALL_POINTS] {
            let wanted = asked.min(MAX_STAGE_POINTS);
            let sample = (0..wanted).map(|index| sample_index(index, wanted, available) as usize);
            let points_m = match asked {
                ALL_POINTS => all_points(&scan, &downsampled, &threads()).concat(),
                _ => sample.map(|row| downsampled[row]).collect(),
            };
            let plan = Plan::new([Example::stage(0, asked, 0.2)], 1);
            let found = session.register(&plan, &[subject.seed()]).unwrap().estimates[0];
            subject.assert_close(&found, &subject.reference(&plan, &points_m));
        }
    }
}

/// With more seeds than one launch takes.
fn an_estimate_depends_on_its_seed_alone(subject: &Subject<'_>) {
    let seed = |index: u32| {
        let offset = Translation3::new(0.01 * f64::from(index), 0.0, 0.0);
        LocalPose::new(&(offset * subject.example.map_from_scan), RESOLUTION_M)
    };
    let (seeds, scan): (Vec<_>, _) = ((0..35).map(seed).collect(), subject.scan());
    let mut session = subject.pyramid.session(&scan).unwrap();
    for points in [64, ALL_POINTS] {
        let plan = Plan::new([converging(0, points)], 2);
        let together = session.register(&plan.with_probes(64), &seeds).unwrap();
        assert_eq!((together.estimates.len(), together.correspondences.len()), (35, 35));
        assert!(together.estimates.windows(2).all(|pair| pair[0] != pair[1]));
        let without = session.register(&plan, &seeds).unwrap();
        assert_eq!((&without.estimates, without.correspondences.len()), (&together.estimates, 0));
        for index in [0, 17, 34] {
            let alone = subject.register(&plan.with_probes(64), &[seeds[index]]);
            assert_eq!(alone.estimates, [together.estimates[index]]);
            assert_eq!(alone.correspondences[..], together.correspondences[index..=index]);
        }
        assert_eq!(session.register(&plan, &[]).unwrap(), Registrations::default());
    }
}

fn a_seed_stays_without_iterations_or_a_map(subject: &Subject<'_>) {
    let (seed, stages) = (subject.seed(), [converging(1, 64), converging(0, ALL_POINTS)]);
    let stayed = |pose, iterations| [Estimate { pose, score: 0.0, iterations, converged: 0 }];
    for plan in [Plan::new(stages, 0), Plan::new([], 100)] {
        assert_eq!(subject.register(&plan, &[seed]).estimates, stayed(seed, 0));
        assert_eq!(subject.register(&plan.with_probes(64), &[seed]).estimates, stayed(seed, 0));
    }
    // Each stage evaluates once, and finds nothing.
    let plan = Plan::new(stages, 100).with_probes(64);
    let far = LocalPose::new(&Isometry3::translation(1e300, 0.0, -1e9), RESOLUTION_M);
    let empty = subject.engine.pyramid(&[], &[], RESOLUTION_M).unwrap();
    for (pyramid, seed) in [(subject.pyramid, far), (&*empty, seed)] {
        let found = pyramid.session(&subject.scan()).unwrap().register(&plan, &[seed]).unwrap();
        assert_eq!(found.estimates, stayed(seed, 2));
        assert!(found.correspondences[0].iter().all(|vector| vector.normal == [[0.0; LANES]; 3]));
    }
}

fn the_prior_keeps_its_direction(subject: &Subject<'_>) {
    let (free, x) = (Plan::new([converging(0, ALL_POINTS)], 2), Vector6::x());
    let kept = free.with_prior(pack(&(100.0 * x * x.transpose())));
    let [free_m, kept_m] = [free, kept].map(|plan| {
        let found = subject.register(&plan, &[subject.seed()]).estimates[0];
        subject.assert_close(&found, &subject.reference(&plan, &subject.example.scan_m));
        (found.pose.translation_m[0] - subject.seed().translation_m[0]).abs()
    });
    assert!(kept_m < 0.01 * free_m, "{kept_m} of {free_m} m");
}

/// Rounding can tip a probe to another nearest point or ball, so a few may differ.
fn each_probe_gets_the_hosts_patch(subject: &Subject<'_>) {
    let (example, table) =
        (subject.example, &SurfaceTable::new(&[&subject.example.surfaces()], &threads()));
    let beside = boxplus(&example.map_from_scan, &Vector6::new(2.5, 1.5, 0.0, 0.0, 0.0, 0.2));
    let seeds = [subject.seed(), LocalPose::new(&beside, RESOLUTION_M)];
    let lanes = |vectors: &[Correspondences]| {
        let rows = bytemuck::cast_slice::<_, [[f32; LANES]; 9]>(vectors);
        let lanes = rows.iter().flat_map(|rows| (0..LANES).map(|lane| rows.map(|row| row[lane])));
        Vec::from_iter(lanes.filter(|fields| *fields != [0.0; 9]))
    };
    for (wanted, is_flat) in [(4096, false), (100, false), (4096, true)] {
        let (mut scan, available) = (subject.scan(), example.scan_m.len() as u32);
        scan.is_flat = is_flat;
        let rows = (0..wanted.min(available)).map(|index| sample_index(index, wanted, available));
        let probes_m: Vec<_> = rows.map(|row| example.scan_m[row as usize]).collect();
        let plan = Plan::new([], 0).with_probes(wanted);
        let found = subject.pyramid.session(&scan).unwrap().register(&plan, &seeds).unwrap();
        for (seed, found) in seeds.iter().zip(&found.correspondences) {
            let patches = Patches { table, resolution_m: RESOLUTION_M as f32, is_flat };
            let [found, expected] =
                [found, &patches.correspond(&probes_m, seed)].map(|it| lanes(it));
            assert_eq!(found.len(), probes_m.len());
            let differs = |(a, b): &(&[f32; 9], &[f32; 9])| {
                a.iter().zip(*b).any(|(a, b)| (a - b).abs() > 1e-3 * (1.0 + b.abs()))
            };
            let different: Vec<_> = found.iter().zip(&expected).filter(differs).collect();
            assert!(50 * different.len() <= found.len(), "{different:?}");
            assert!(2 * found.iter().filter(|fields| fields[7] > 0.0).count() > found.len());
        }
    }
}
