//! A hypothesis: where registration from one seed ended, and how well the scan fits there.

use nalgebra::{Isometry3, Vector6};

use super::degeneracy::Freedom;
use super::evidence::Probes;
use super::fit::{Fit, Steps};
use super::symmetry::Outline;
use crate::base::error::Result;
use crate::base::se3::{boxminus, boxplus};
use crate::ndt::engine::Session;
use crate::ndt::plan::Plan;
use crate::ndt::pose::LocalPose;

/// Correspondences hold while the steps move the hits by less than this many cells.
const SETTLED_CELLS: f64 = 0.06;
/// The most times that they are found for one hypothesis.
const MAX_ROUNDS: usize = 5;
/// A pose is wrong from 0.5 m or 5° off. This leaves room for the error of the right one.
const WRONG_M: f64 = 0.4;
const WRONG_RAD: f64 = 0.07;

#[derive(Clone, Debug)]
pub(super) struct Hypothesis {
    pub map_from_pivot: Isometry3<f64>,
    pub fit: Fit,
    pub outline: Outline,
    /// Whether wide steps have been tried from here.
    pub is_shaken: bool,
    /// Of the NDT registration that led here.
    pub iterations: u32,
    pub ndt_score: f32,
}

/// Turns seeds into hypotheses, for one scan.
pub(super) struct Registrar<'a> {
    pub session: &'a mut dyn Session,
    pub resolution_m: f64,
    pub freedom: Freedom,
}

/// Where NDT ended from one seed.
#[derive(Clone, Copy)]
pub(super) struct Optimum {
    pub pose: Isometry3<f64>,
    pub ndt_score: f32,
    pub iterations: u32,
}

impl Registrar<'_> {
    fn local(&self, seeds: &[Isometry3<f64>]) -> Vec<LocalPose> {
        seeds.iter().map(|seed| LocalPose::new(seed, self.resolution_m)).collect()
    }

    /// NDT alone, from each seed.
    pub(super) fn optima(&mut self, plan: Plan, seeds: &[Isometry3<f64>]) -> Result<Vec<Optimum>> {
        let plan = plan.with_prior(self.freedom.prior_information());
        let ended = self.session.register(&plan, &self.local(seeds))?.estimates;
        let optima = ended.iter().zip(seeds).map(|(estimate, seed)| Optimum {
            pose: self.freedom.kept(&estimate.pose.map_from_scan(self.resolution_m), seed),
            ndt_score: estimate.score,
            iterations: estimate.iterations,
        });
        Ok(optima.collect())
    }

    /// NDT from each seed, and then point-to-plane steps on the plan's probes. Those that are
    /// `worth` it get new correspondences until they settle.
    pub(super) fn hypotheses(
        &mut self,
        plan: Plan,
        seeds: &[Isometry3<f64>],
        steps: Steps,
        is_worth: impl Fn(&Hypothesis) -> bool,
    ) -> Result<Vec<Hypothesis>> {
        let mut all = self.round(plan, seeds, steps)?;
        for _ in 1..MAX_ROUNDS {
            let moving =
                all.iter_mut().filter(|it| !it.is_settled(self.resolution_m) && is_worth(it));
            let moving: Vec<_> = moving.collect();
            let poses: Vec<_> = moving.iter().map(|it| it.map_from_pivot).collect();
            let again = self.round(probing(plan.probes()), &poses, steps)?;
            for (old, new) in moving.into_iter().zip(again) {
                *old = new.continuing(old.iterations, old.ndt_score);
            }
        }
        Ok(all)
    }

    /// One set of correspondences for each seed.
    pub(super) fn round(
        &mut self,
        plan: Plan,
        seeds: &[Isometry3<f64>],
        steps: Steps,
    ) -> Result<Vec<Hypothesis>> {
        let plan = plan.with_prior(self.freedom.prior_information());
        let ended = self.session.register(&plan, &self.local(seeds))?;
        let all = ended.estimates.iter().zip(&ended.correspondences).zip(seeds);
        let hypotheses = all.map(|((estimate, vectors), seed)| {
            let resolution_m = self.resolution_m as f32;
            let mut probes =
                Probes { vectors, resolution_m, increment: Vector6::zeros(), variance_scale: 1.0 };
            let fit = Fit::new(&mut probes, self.freedom, steps);
            let pose = estimate.pose.map_from_scan(self.resolution_m);
            let pose =
                if estimate.iterations == 0 { *seed } else { self.freedom.kept(&pose, seed) };
            Hypothesis {
                map_from_pivot: boxplus(&pose, &probes.increment),
                fit,
                outline: Outline::new(vectors),
                is_shaken: false,
                iterations: estimate.iterations,
                ndt_score: estimate.score,
            }
        });
        Ok(hypotheses.collect())
    }
}

impl Hypothesis {
    pub(super) fn is_settled(&self, resolution_m: f64) -> bool {
        self.fit.moved_m < SETTLED_CELLS * resolution_m
    }

    /// With the NDT registration that came before it.
    pub(super) fn continuing(self, iterations: u32, ndt_score: f32) -> Self {
        Self { iterations, ndt_score, ..self }
    }

    /// Whether `pose` is wrong if this one is right, wherever that is in its degenerate directions.
    pub(super) fn excludes(&self, pose: &Isometry3<f64>, unit_m: f64) -> bool {
        let remapped = self.fit.degeneracy.remap(pose, &self.map_from_pivot);
        let xi = boxminus(&remapped, &self.map_from_pivot);
        xi.fixed_rows::<3>(0).norm() > WRONG_M * unit_m || xi.fixed_rows::<3>(3).norm() > WRONG_RAD
    }
}

/// No NDT, and this many probes.
pub(super) fn probing(probes: u32) -> Plan {
    Plan::new([], 0).with_probes(probes)
}

/// Whether two poses are different optima, as against one optimum reached twice.
pub(super) fn are_distinct(a: &Isometry3<f64>, b: &Isometry3<f64>, resolution_m: f64) -> bool {
    (a.translation.vector - b.translation.vector).norm() > (0.15 * resolution_m).min(0.3)
        || a.rotation.angle_to(&b.rotation) > 2f64.to_radians()
}
