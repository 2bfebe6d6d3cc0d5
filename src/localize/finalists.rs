//! The last look before the verdict: the contenders again, with every probe.

use nalgebra::{Isometry3, Translation3, Vector3};

use super::hypothesis::{Hypothesis, Registrar, are_distinct, probing};
use super::parameters::Parameters;
use super::verdict::Trial;
use crate::base::error::Result;
use crate::base::se3::boxplus;
use crate::ndt::correspondence::MAX_PROBES;

type Pose = Isometry3<f64>;

const PARAMETERS: &Parameters = &Parameters::FITTED;
/// The contenders that are probed again with every probe, unless the fit is clear.
pub(super) const FINALISTS: usize = 4;
/// They are within this many cells of the best.
const FINALIST_CELLS: f64 = 32.0;
/// How far a pose is slid along its weakest motion: to where it is just wrong.
pub(super) const SLIDE_M: f64 = 0.55;
pub(super) const SLIDE_RAD: f64 = 0.09;

/// Looks at the contenders again with every probe, each as near to the guess as its degenerate
/// directions let it be.
pub(super) fn finish(registrar: &mut Registrar<'_>, mut trial: Trial) -> Result<Trial> {
    if trial.is_clear(PARAMETERS)
        && trial.decide(PARAMETERS).refusal.is_none()
        && !trial.best(PARAMETERS).is_thin()
    {
        return Ok(trial);
    }
    // A search's other finalists may lie in other windows of the map.
    let contenders = trial.contenders(PARAMETERS);
    let (best_m, reach_m) = (
        trial.nearest_pose(trial.best(PARAMETERS)).translation.vector,
        FINALIST_CELLS * trial.resolution_m,
    );
    let contenders = contenders
        .into_iter()
        .filter(|(_, pose)| (pose.translation.vector - best_m).norm() < reach_m);
    let (old, poses): (Vec<_>, Vec<_>) = contenders.take(FINALISTS).unzip();
    let new = registrar.hypotheses(probing(MAX_PROBES), &poses, |_| true)?;
    let is_replaced =
        |pose: Pose| poses.iter().any(|known| !are_distinct(known, &pose, trial.resolution_m));
    let kept = trial.hypotheses.iter().filter(|it| !is_replaced(trial.nearest_pose(it))).cloned();
    let new =
        new.into_iter().zip(old).map(|(new, old)| new.continuing(old.iterations, old.ndt_score));
    trial.hypotheses = new.chain(kept).collect();
    if trial.decide(PARAMETERS).refusal.is_none() {
        slide(registrar, &mut trial)?;
    }
    Ok(trial)
}

/// Where the scan holds little, the truth is no optimum: registration slides from it to whatever
/// meets the map by chance. So some poses are judged as they are: to each side along the weakest
/// motion, and back by the guess along each axis.
fn slide(registrar: &mut Registrar<'_>, trial: &mut Trial) -> Result<()> {
    let best = trial.best(PARAMETERS);
    let Hypothesis { map_from_pivot, iterations, ndt_score, .. } = *best;
    let mut poses = Vec::new();
    if best.is_thin() {
        let step = best.fit.degeneracy.weakest_step([SLIDE_M * trial.prior.unit_m, SLIDE_RAD]);
        poses.extend([-1.6, -1.0, 1.0, 1.6].map(|steps| boxplus(&map_from_pivot, &(step * steps))));
    }
    if trial.prior.has_guess() && !trial.is_likely(PARAMETERS) {
        let back_m = trial.prior.centre.translation.vector - map_from_pivot.translation.vector;
        let back =
            |axis: Vector3<f64>| Translation3::from(axis * axis.dot(&back_m)) * map_from_pivot;
        poses.extend(best.outline.axes(registrar.freedom.is_planar).into_iter().map(back));
    }
    poses.retain(|pose| best.excludes(pose, trial.prior.unit_m));
    let slid = registrar.judge(MAX_PROBES, &poses)?;
    trial.hypotheses.extend(slid.into_iter().map(|it| it.continuing(iterations, ndt_score)));
    Ok(())
}
