//! A hypothesis: where registration from one seed ended, and how well the scan fits there.

use nalgebra::Isometry3;

use super::degeneracy::Freedom;
use super::evidence::Probes;
use super::fit::{Fit, NARROW, PROBES, Steps, WIDE};
use super::outline::Outline;
use super::pacer::Pacer;
use super::parameters::Parameters;
use crate::base::error::Result;
use crate::base::se3::{boxminus, boxplus};
use crate::ndt::correspondence::Correspondences;
use crate::ndt::engine::Session;
use crate::ndt::plan::Plan;
use crate::ndt::pose::LocalPose;

/// Correspondences hold while the steps move the hits by less than this many cells.
const SETTLED_CELLS: f64 = 0.06;
/// The most times that they are found for one hypothesis.
const MAX_ROUNDS: usize = 5;
/// A motion with less support than this, of 1,024 probes, may be held by one small thing.
pub(crate) const THIN_SUPPORT: f64 = 15.0;
/// A pose is wrong from 0.5 m or 5° off. This leaves room for the error of the right one.
const WRONG_M: f64 = 0.4;
const WRONG_RAD: f64 = 0.07;

#[derive(Clone, Debug)]
pub(crate) struct Hypothesis {
    pub map_from_pivot: Isometry3<f64>,
    pub(super) fit: Fit,
    pub(super) outline: Outline,
    /// The index of its seed among those of one call.
    pub seed: usize,
    /// Of the NDT registration that led here.
    pub iterations: u32,
    pub ndt_score: f32,
}

/// Turns seeds into hypotheses, for one scan.
pub(super) struct Registrar<'a> {
    pub session: &'a mut dyn Session,
    pub resolution_m: f64,
    pub freedom: Freedom,
    /// A search's, which can stop any call.
    pub pacer: Option<&'a Pacer<'a>>,
}

/// Where NDT ended from one seed.
#[derive(Clone, Copy)]
pub(super) struct Optimum {
    pub pose: Isometry3<f64>,
    pub ndt_score: f32,
    pub iterations: u32,
}

impl Registrar<'_> {
    /// Gives `take` each seed's optimum, with its correspondences if the plan has probes.
    fn register_into(
        &mut self,
        plan: Plan,
        seeds: &[Isometry3<f64>],
        mut take: impl FnMut(Optimum, Vec<Correspondences>),
    ) -> Result<()> {
        let Self { resolution_m, freedom, .. } = *self;
        let mut at_once = |seeds: &[Isometry3<f64>]| {
            let local = Vec::from_iter(seeds.iter().map(|seed| LocalPose::new(seed, resolution_m)));
            let ended =
                self.session.register(&plan.with_prior(freedom.prior_information()), &local)?;
            let mut correspondences = ended.correspondences.into_iter();
            for (estimate, seed) in ended.estimates.iter().zip(seeds) {
                // A pose that has not moved keeps its `f64` digits.
                let pose = match estimate.score > 0.0 {
                    true => freedom.kept(&estimate.pose.map_from_scan(resolution_m), seed),
                    false => *seed,
                };
                let optimum =
                    Optimum { pose, ndt_score: estimate.score, iterations: estimate.iterations };
                take(optimum, correspondences.next().unwrap_or_default());
            }
            Ok(())
        };
        match self.pacer {
            Some(pacer) => pacer.slices(&plan, seeds, at_once),
            None if seeds.is_empty() => Ok(()),
            None => at_once(seeds),
        }
    }

    fn register(
        &mut self,
        plan: Plan,
        seeds: &[Isometry3<f64>],
    ) -> Result<Vec<(Optimum, Vec<Correspondences>)>> {
        let mut ended = Vec::with_capacity(seeds.len());
        self.register_into(plan, seeds, |optimum, vectors| ended.push((optimum, vectors)))?;
        Ok(ended)
    }

    /// NDT alone, from each seed.
    pub(super) fn optima(&mut self, plan: Plan, seeds: &[Isometry3<f64>]) -> Result<Vec<Optimum>> {
        let mut optima = Vec::with_capacity(seeds.len());
        self.register_into(plan, seeds, |optimum, _| optima.push(optimum))?;
        Ok(optima)
    }

    /// NDT from each seed, and then point-to-plane steps on the plan's probes. A fit that is not
    /// clear forks, and also takes wide steps. Those that are `worth` it get new correspondences
    /// until they settle. There is at least one for each seed.
    pub(super) fn hypotheses(
        &mut self,
        plan: Plan,
        seeds: &[Isometry3<f64>],
        is_worth: impl Fn(&Hypothesis) -> bool,
    ) -> Result<Vec<Hypothesis>> {
        let mut all = Vec::with_capacity(seeds.len());
        for (seed, (optimum, vectors)) in self.register(plan, seeds)?.into_iter().enumerate() {
            let narrow = Hypothesis { seed, ..self.hypothesis(&optimum, &vectors, NARROW)? };
            let is_doubtful = !narrow.is_clear() && plan.probes() <= PROBES;
            let wide =
                is_doubtful.then(|| self.hypothesis(&optimum, &vectors, WIDE)).transpose()?;
            let is_apart = |wide: &Hypothesis| {
                are_distinct(&wide.map_from_pivot, &narrow.map_from_pivot, 0.5 * self.resolution_m)
            };
            let wide = wide.filter(is_apart).map(|wide| (Hypothesis { seed, ..wide }, WIDE));
            all.extend([(narrow, NARROW)].into_iter().chain(wide));
        }
        for _ in 1..MAX_ROUNDS {
            let moving =
                all.iter_mut().filter(|(it, _)| !it.is_settled(self.resolution_m) && is_worth(it));
            let moving: Vec<_> = moving.collect();
            if moving.is_empty() {
                break;
            }
            let poses: Vec<_> = moving.iter().map(|(it, _)| it.map_from_pivot).collect();
            for ((old, steps), (optimum, vectors)) in
                moving.into_iter().zip(self.register(probing(plan.probes()), &poses)?)
            {
                let new = self.hypothesis(&optimum, &vectors, steps)?;
                *old =
                    Hypothesis { seed: old.seed, ..new.continuing(old.iterations, old.ndt_score) };
            }
        }
        Ok(all.into_iter().map(|(hypothesis, _)| hypothesis).collect())
    }

    /// The fits at the `poses` themselves.
    pub(super) fn judge(
        &mut self,
        probes: u32,
        poses: &[Isometry3<f64>],
    ) -> Result<Vec<Hypothesis>> {
        let found = self.register(probing(probes), poses)?;
        found.iter().map(|(optimum, vectors)| self.hypothesis(optimum, vectors, &[])).collect()
    }

    fn hypothesis(
        &self,
        optimum: &Optimum,
        vectors: &[Correspondences],
        steps: Steps,
    ) -> Result<Hypothesis> {
        self.pacer.map(Pacer::check).transpose()?;
        Ok(Hypothesis::new(optimum, vectors, self.resolution_m, self.freedom, steps))
    }
}

impl Hypothesis {
    pub(super) fn new(
        optimum: &Optimum,
        vectors: &[Correspondences],
        resolution_m: f64,
        freedom: Freedom,
        steps: Steps,
    ) -> Self {
        let mut probes = Probes::new(vectors, resolution_m);
        let fit = Fit::new(&mut probes, freedom, steps);
        Self {
            map_from_pivot: boxplus(&optimum.pose, &probes.increment),
            outline: Outline::new(vectors, resolution_m),
            fit,
            seed: 0,
            iterations: optimum.iterations,
            ndt_score: optimum.ndt_score,
        }
    }

    pub(crate) fn is_degenerate(&self) -> bool {
        self.fit.degeneracy.is_degenerate()
    }

    /// 1 if nothing faces its weakest motion, and 0 if more does than one small thing could give.
    pub(super) fn thinness(&self) -> f64 {
        (1.0 - self.fit.measures.weakest_support / THIN_SUPPORT).max(0.0)
    }

    /// Whether it is constrained, but perhaps by one small thing.
    pub(super) fn is_thin(&self) -> bool {
        self.thinness() > 0.0 && !self.is_degenerate()
    }

    pub(super) fn with_weakest_free(&self) -> Self {
        let mut freed = self.clone();
        freed.fit.degeneracy.free_weakest();
        freed
    }

    /// Whether more steps could still bring it above chance.
    pub(super) fn is_promising(&self) -> bool {
        let parameters = &Parameters::FITTED;
        self.fit.score(parameters) > parameters.chance_score - parameters.rival_margin
    }

    pub(super) fn is_clear(&self) -> bool {
        self.fit.is_clear(&Parameters::FITTED)
    }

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

/// Whether two poses differ by no more than where their steps happened to stop.
pub(super) fn are_same(a: &Isometry3<f64>, b: &Isometry3<f64>, resolution_m: f64) -> bool {
    (a.translation.vector - b.translation.vector).norm() < 0.025 * resolution_m
        && a.rotation.angle_to(&b.rotation) < 0.25f64.to_radians()
}

/// Whether two poses are different optima, as against one optimum reached twice.
pub(super) fn are_distinct(a: &Isometry3<f64>, b: &Isometry3<f64>, resolution_m: f64) -> bool {
    (a.translation.vector - b.translation.vector).norm() > (0.15 * resolution_m).min(0.3)
        || a.rotation.angle_to(&b.rotation) > 2f64.to_radians()
}
