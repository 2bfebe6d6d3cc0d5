//! Multi-start registration: from the initial guess, and from more seeds wherever the prior leaves
//! room for a pose that could change the verdict.

use std::time::Instant;

use nalgebra::{Isometry3, Translation3, Vector3};

use super::beam_search::{BeamSearch, TOP_LEVEL};
use super::degeneracy::{Freedom, MIN_SUPPORT};
use super::fit::PROBES;
use super::hypothesis::{Hypothesis, Optimum, Registrar, are_distinct, are_same, probing};
use super::parameters::Parameters;
use super::prior::Prior;
use super::schedule::Schedule;
use super::seeds;
use super::verdict::Trial;
use crate::base::config::AlignOptions;
use crate::base::error::Result;
use crate::base::progress::is_past;
use crate::base::se3::boxplus;
use crate::ndt::correspondence::MAX_PROBES;
use crate::ndt::engine::Session;
use crate::ndt::plan::MAX_STAGE_POINTS;
use crate::ndt::scan::LocalScan;

type Pose = Isometry3<f64>;

const PARAMETERS: &Parameters = &Parameters::FITTED;
/// How often a rival may take over, and have its own look-alikes sought.
const RIVAL_ROUNDS: usize = 3;
/// The optima of one round of seeds that become hypotheses.
const PROMOTED: usize = 12;
/// An optimum is worth probing if it has a share of the best hypothesis's NDT score. That share is
/// the first if it is as likely as the best, and the second if it is a margin less so, or worse.
const PROMOTED_SHARES: [f64; 2] = [0.6, 0.95];
/// The contenders that are probed again with every probe, unless the fit is clear.
const FINALISTS: usize = 4;
/// They are within this many cells of the best.
const FINALIST_CELLS: f64 = 32.0;
/// A pose within this squared Mahalanobis distance of the default guess has stayed where it was put.
const STAYED: f64 = 1.5;
/// A pose with a greater σ may have stopped on a slope, as it does in foliage.
const PRECISE_M: f64 = 0.03;
/// About the thickness of a floor slab or a wall.
const NUDGE_M: f64 = 0.28;
/// How far a pose is slid along its weakest motion: to where it is just wrong.
const SLIDE_M: f64 = 0.55;
const SLIDE_RAD: f64 = 0.09;
/// A seed can end this share of the way nearer to the guess, so it is judged from there.
const PULL: f64 = 0.25;

/// Aligns one scan, within a restart budget and a deadline.
pub(crate) struct Aligner<'a> {
    pub(super) registrar: Registrar<'a>,
    pub(super) schedule: Schedule,
    max_restarts: u32,
    deadline: Option<Instant>,
    is_judging: bool,
    lacks_height: bool,
    /// Whether the trial's NDT scores are still those of a stage on all points.
    has_full_scores: bool,
}

/// Where one initial guess led.
pub(crate) struct First(Vec<Hypothesis>);

impl<'a> Aligner<'a> {
    pub(crate) fn new(
        session: &'a mut dyn Session,
        scan: &LocalScan<'_>,
        resolution_m: f64,
        options: &AlignOptions,
        deadline: Option<Instant>,
    ) -> Self {
        let freedom =
            Freedom { is_planar: options.planar || scan.is_flat, min_support: MIN_SUPPORT };
        Self {
            registrar: Registrar { session, resolution_m, freedom },
            schedule: Schedule::new(resolution_m, options),
            max_restarts: options.max_restarts,
            deadline,
            is_judging: options.max_iterations == 0,
            lacks_height: scan.is_flat && !options.planar,
            has_full_scores: false,
        }
    }

    /// Asks this many times the usual support of a direction, before it counts as constrained.
    pub(crate) fn wary(mut self, factor: f64) -> Self {
        self.registrar.freedom.min_support *= factor;
        self
    }

    /// Registers from many initial guesses at once.
    pub(crate) fn register_each(&mut self, guesses: &[Pose]) -> Result<Vec<First>> {
        let plan = self.schedule.coarse_to_fine().with_probes(PROBES);
        let mut firsts: Vec<_> = guesses.iter().map(|_| First(Vec::new())).collect();
        for hypothesis in self.registrar.hypotheses(plan, guesses, |_| true)? {
            firsts[hypothesis.seed].0.push(hypothesis);
        }
        Ok(firsts)
    }

    /// `hints` are the caller's other guesses, which are the first seeds to be tried.
    pub(crate) fn align(&mut self, prior: Prior, hints: &[Pose]) -> Result<Trial> {
        let plan = self.schedule.coarse_to_fine().with_probes(PROBES);
        let first = First(self.registrar.hypotheses(plan, &[prior.centre], |_| true)?);
        self.continue_from(prior, first, hints)
    }

    /// The rest of [`Self::align`], given the `first` registration.
    pub(crate) fn continue_from(
        &mut self,
        prior: Prior,
        first: First,
        hints: &[Pose],
    ) -> Result<Trial> {
        let guess = prior.centre;
        let mut trial = self.trial(prior, first.0);
        self.has_full_scores = self.schedule.uses_all_points;
        if self.is_judging {
            trial.judged = self.registrar.judge(PROBES, &[guess])?.pop();
        }
        let first = trial.best(PARAMETERS);
        let has_stayed = trial.prior.steps_squared(&first.map_from_pivot) < STAYED;
        if is_clear(&trial) && has_stayed && is_precise(&trial) && trial.prior.is_narrow() {
            // A rival would need a far lower prior, or to be within this very basin. Between walls
            // it can be: on their other faces, or the whole room turned round.
            let Hypothesis { map_from_pivot, outline, .. } = first.clone();
            if outline.is_box {
                let turns = seeds::turns(&map_from_pivot, &outline.centre_m).into();
                self.restart(1, turns, f64::INFINITY, &mut trial)?;
            }
            self.nudge(&mut trial)?;
        } else {
            self.widen(hints, &mut trial)?;
            self.seek_look_alikes(&mut trial)?;
        }
        self.finish(trial)
    }

    /// Ever wider rounds of seeds about the initial guess, while a better pose may be left.
    fn widen(&mut self, hints: &[Pose], trial: &mut Trial) -> Result<()> {
        let (guess, unit_m, resolution_m) =
            (trial.prior.centre, trial.prior.unit_m, trial.resolution_m);
        // These two come first: if they find the pose, little near the guess is worth probing.
        for top_level in [2, 3] {
            if !is_clear(trial) {
                self.restart(top_level, vec![guess], f64::INFINITY, trial)?;
            }
        }
        let near = seeds::ring(&guess, 0.8 * unit_m, 9.0).chain([guess]);
        self.restart(0, hints.iter().copied().chain(near).collect(), f64::INFINITY, trial)?;
        if !is_clear(trial) || !is_likely(trial) {
            // NDT can carry a good guess away, where walls are thin or the map is sparse.
            self.probe(vec![guess], trial)?;
            let nearer = seeds::ring(&guess, 0.4 * unit_m, 5.0).collect();
            self.restart(0, nearer, f64::INFINITY, trial)?;
        }
        let radius_m = (3.0 * resolution_m).min(3.0).max(1.5 * resolution_m);
        let tilts = seeds::tilts(&guess).filter(|_| !self.registrar.freedom.is_planar);
        let wider = [
            seeds::headings(guess).chain(tilts).collect(),
            seeds::ring(&guess, radius_m, 25.0).collect(),
        ];
        for seeds in wider {
            if !is_clear(trial) || !trial.prior.is_narrow() {
                self.restart(1, seeds, f64::INFINITY, trial)?;
            }
        }
        let best = trial.best(PARAMETERS);
        let is_doubtful = !best.is_clear()
            && trial.weight(best, PARAMETERS) < PARAMETERS.chance_score + PARAMETERS.rival_margin;
        if is_doubtful && trial.prior.reach_m().is_none() {
            self.search_grid(trial)?;
        }
        Ok(())
    }

    pub(super) fn trial(&self, prior: Prior, hypotheses: Vec<Hypothesis>) -> Trial {
        let (resolution_m, lacks_height) = (self.schedule.resolution_m, self.lacks_height);
        Trial {
            prior,
            resolution_m,
            hypotheses,
            judged: None,
            is_cut_short: false,
            lacks_height,
            restarts: 0,
        }
    }

    fn search_grid(&mut self, trial: &mut Trial) -> Result<()> {
        let seeds = seeds::grid(&trial.prior.centre, self.schedule.resolution_m);
        let seeds = self.affordable(seeds, f64::INFINITY, trial);
        let is_allowed = |pose: &Pose| is_within(trial, pose, f64::INFINITY);
        let mut beam = BeamSearch::new(self.schedule, TOP_LEVEL, &is_allowed);
        beam.run(&mut self.registrar, &seeds)?;
        let poses = beam.best_poses(2 * PROMOTED);
        self.promote(0, &poses, trial)
    }

    /// Tries the places where a scene repeats, about the best pose, as far as the prior lets them be
    /// rivals. A fit that is not clear could be outdone from anywhere.
    pub(super) fn seek_look_alikes(&mut self, trial: &mut Trial) -> Result<()> {
        for _ in 0..RIVAL_ROUNDS {
            let Hypothesis { map_from_pivot: best, fit, outline, .. } =
                trial.best(PARAMETERS).clone();
            if fit.measures.inlier_share == 0.0 {
                break;
            }
            let depth = match is_clear(trial) {
                true => {
                    trial.prior.surprise(&best, PARAMETERS)
                        + trial.margin(trial.best(PARAMETERS), PARAMETERS)
                }
                false => f64::INFINITY,
            };
            let axes = &self.axes(trial.best(PARAMETERS));
            self.restart(0, seeds::rows(&best, axes, trial.prior.unit_m), depth, trial)?;
            let mut turned = seeds::turns(&best, &outline.centre_m).to_vec();
            turned.extend(seeds::turns(&best, &Vector3::zeros()));
            if trial.prior.allows_upside_down() && axes.len() == 3 {
                turned.extend(seeds::flips(&best, &outline.centre_m, &axes[..2]));
            }
            self.restart(1, turned, if outline.is_box { f64::INFINITY } else { depth }, trial)?;
            self.nudge(trial)?;
            if !trial.best(PARAMETERS).excludes(&best, trial.prior.unit_m) {
                break;
            }
        }
        Ok(())
    }

    /// NDT puts a thin wall or a floor slab between its two faces, and the steps can then settle on
    /// the wrong one. So the best pose is tried a little to each side, and the doubtful ones that NDT
    /// likes most a little higher and lower.
    fn nudge(&mut self, trial: &mut Trial) -> Result<()> {
        let (best, step_m) = (trial.best(PARAMETERS), NUDGE_M * trial.prior.unit_m);
        if is_clear(trial)
            && is_precise(trial)
            && !best.outline.has_facing_walls
            && trial.prior.is_narrow()
        {
            return Ok(());
        }
        let axes = self.axes(best);
        let mut seeds = seeds::nudges(&best.map_from_pivot, &axes, step_m);
        let depth =
            trial.prior.surprise(&best.map_from_pivot, PARAMETERS) + PARAMETERS.rival_margin;
        let mut others: Vec<_> = trial
            .hypotheses
            .iter()
            .filter(|it| {
                !it.is_clear()
                    && best.excludes(&it.map_from_pivot, trial.prior.unit_m)
                    && trial.prior.surprise(&it.map_from_pivot, PARAMETERS) < depth
            })
            .collect();
        others.sort_by(|a, b| b.ndt_score.total_cmp(&a.ndt_score));
        others.dedup_by(|a, b| {
            !are_distinct(&a.map_from_pivot, &b.map_from_pivot, trial.resolution_m)
        });
        for other in others.into_iter().take(FINALISTS) {
            seeds.extend(seeds::nudges(&other.map_from_pivot, &axes[2..], step_m));
        }
        self.probe(seeds, trial)
    }

    /// Along the walls, across them, and up unless the vehicle is planar.
    fn axes(&self, hypothesis: &Hypothesis) -> Vec<Vector3<f64>> {
        let (along, up) = (hypothesis.outline.axis, Vector3::z());
        [along, up.cross(&along)]
            .into_iter()
            .chain((!self.registrar.freedom.is_planar).then_some(up))
            .collect()
    }

    /// Makes hypotheses of `seeds` by point-to-plane steps alone.
    fn probe(&mut self, seeds: Vec<Pose>, trial: &mut Trial) -> Result<()> {
        let seeds = self.affordable(seeds, f64::INFINITY, trial);
        let Hypothesis { iterations, ndt_score, .. } = *trial.best(PARAMETERS);
        let known: Vec<_> = trial.hypotheses.iter().map(|it| it.map_from_pivot).collect();
        let is_new = |it: &Hypothesis| {
            known
                .iter()
                .all(|known| are_distinct(known, &it.map_from_pivot, 0.5 * trial.resolution_m))
        };
        let mut new = self
            .registrar
            .hypotheses(probing(PROBES), &seeds, |it| it.is_promising() && is_new(it))?;
        new.retain(is_new);
        trial.hypotheses.extend(new.into_iter().map(|it| it.continuing(iterations, ndt_score)));
        Ok(())
    }

    /// Those of `seeds` whose surprise may be under `depth`, as far as the limits allow.
    fn affordable(&self, mut seeds: Vec<Pose>, depth: f64, trial: &mut Trial) -> Vec<Pose> {
        seeds.retain(|seed| is_within(trial, seed, depth));
        let allowed = if is_past(self.deadline) {
            0
        } else {
            self.max_restarts.saturating_sub(trial.restarts)
        };
        trial.is_cut_short |= seeds.len() > allowed as usize;
        seeds.truncate(allowed as usize);
        trial.restarts += seeds.len() as u32;
        seeds
    }

    pub(super) fn restart(
        &mut self,
        top_level: u32,
        seeds: Vec<Pose>,
        depth: f64,
        trial: &mut Trial,
    ) -> Result<()> {
        let seeds = self.affordable(seeds, depth, trial);
        self.promote(top_level, &seeds, trial)
    }

    /// Registers from `seeds`, and makes hypotheses of the best optima that are new.
    pub(super) fn promote(
        &mut self,
        top_level: u32,
        seeds: &[Pose],
        trial: &mut Trial,
    ) -> Result<()> {
        let resolution_m = self.schedule.resolution_m;
        // A score on all points does not compare with a sample's, so it is taken again.
        if std::mem::take(&mut self.has_full_scores) {
            let poses: Vec<_> = trial.hypotheses.iter().map(|it| it.map_from_pivot).collect();
            let again =
                self.registrar.optima(self.schedule.screening(0, MAX_STAGE_POINTS, 1), &poses)?;
            trial
                .hypotheses
                .iter_mut()
                .zip(again)
                .for_each(|(it, again)| it.ndt_score = again.ndt_score);
        }
        let mut optima = self.registrar.optima(self.schedule.coarse(top_level), seeds)?;
        optima.sort_by(|a, b| b.ndt_score.total_cmp(&a.ndt_score));
        let (best, [least, most]) = (trial.best(PARAMETERS), PROMOTED_SHARES);
        let surprise = |pose: &Pose| trial.prior.surprise(pose, PARAMETERS).min(1e9);
        let needed = |pose: &Pose| {
            let behind =
                (surprise(pose) - surprise(&best.map_from_pivot)) / PARAMETERS.rival_margin;
            best.ndt_score * (least + (most - least) * behind.clamp(0.0, 1.0)) as f32
        };
        let (mut poses, mut kept) = (Vec::new(), Vec::new());
        for optimum in optima {
            let known = trial.hypotheses.iter().map(|known| &known.map_from_pivot);
            let is_new =
                known.chain(&poses).all(|known| are_distinct(known, &optimum.pose, resolution_m));
            let is_likely = is_within(trial, &optimum.pose, f64::INFINITY);
            if optimum.ndt_score > needed(&optimum.pose)
                && is_new
                && is_likely
                && poses.len() < PROMOTED
            {
                poses.push(optimum.pose);
                kept.push(optimum);
            }
        }
        let least = trial.weight(best, PARAMETERS) - 3.0 * PARAMETERS.widest_margin();
        let is_worth = |it: &Hypothesis| it.is_promising() && trial.weight(it, PARAMETERS) >= least;
        let new = self.registrar.hypotheses(probing(PROBES), &poses, is_worth)?;
        for new in new {
            let Optimum { iterations, ndt_score, .. } = kept[new.seed];
            // Which of two copies scores more is a matter of rounding, and would differ by back end.
            let is_copy = |known: &Hypothesis| {
                are_same(&known.map_from_pivot, &new.map_from_pivot, resolution_m)
            };
            if !trial.hypotheses.iter().any(is_copy) {
                trial.hypotheses.push(new.continuing(iterations, ndt_score));
            }
        }
        Ok(())
    }

    /// Looks at the contenders again with every probe, each as near to the guess as its degenerate
    /// directions let it be.
    pub(super) fn finish(&mut self, mut trial: Trial) -> Result<Trial> {
        if is_clear(&trial)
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
        let new = self.registrar.hypotheses(probing(MAX_PROBES), &poses, |_| true)?;
        let is_replaced =
            |pose: Pose| poses.iter().any(|known| !are_distinct(known, &pose, trial.resolution_m));
        let kept =
            trial.hypotheses.iter().filter(|it| !is_replaced(trial.nearest_pose(it))).cloned();
        let new = new
            .into_iter()
            .zip(old)
            .map(|(new, old)| new.continuing(old.iterations, old.ndt_score));
        trial.hypotheses = new.chain(kept).collect();
        if trial.decide(PARAMETERS).refusal.is_none() {
            self.slide(&mut trial)?;
        }
        Ok(trial)
    }

    /// Where the scan holds little, the truth is no optimum: registration slides from it to whatever
    /// meets the map by chance. So some poses are judged as they are: to each side along the weakest
    /// motion, and back by the guess along each axis.
    fn slide(&mut self, trial: &mut Trial) -> Result<()> {
        let best = trial.best(PARAMETERS);
        let Hypothesis { map_from_pivot, iterations, ndt_score, .. } = *best;
        let mut poses = Vec::new();
        if best.is_thin() {
            let step = best.fit.degeneracy.weakest_step([SLIDE_M * trial.prior.unit_m, SLIDE_RAD]);
            poses.extend(
                [-1.6, -1.0, 1.0, 1.6].map(|steps| boxplus(&map_from_pivot, &(step * steps))),
            );
        }
        if trial.prior.has_guess() && !is_likely(trial) {
            let back_m = trial.prior.centre.translation.vector - map_from_pivot.translation.vector;
            let back =
                |axis: Vector3<f64>| Translation3::from(axis * axis.dot(&back_m)) * map_from_pivot;
            poses.extend(self.axes(best).into_iter().map(back));
        }
        poses.retain(|pose| best.excludes(pose, trial.prior.unit_m));
        let slid = self.registrar.judge(MAX_PROBES, &poses)?;
        trial.hypotheses.extend(slid.into_iter().map(|it| it.continuing(iterations, ndt_score)));
        Ok(())
    }
}

pub(super) fn is_clear(trial: &Trial) -> bool {
    let best = trial.best(PARAMETERS);
    best.is_clear() && trial.weight(best, PARAMETERS).is_finite()
}

fn is_likely(trial: &Trial) -> bool {
    trial.prior.surprise(&trial.best(PARAMETERS).map_from_pivot, PARAMETERS) < 1.0
}

fn is_precise(trial: &Trial) -> bool {
    trial.best(PARAMETERS).fit.sigma_m(PARAMETERS) < PRECISE_M * trial.prior.unit_m
}

/// Whether registration from `seed` could end where the surprise is under `depth`.
fn is_within(trial: &Trial, seed: &Pose, depth: f64) -> bool {
    let centre = &trial.prior.centre;
    let pulled = seed.try_lerp_slerp(centre, PULL, 1e-9).filter(|_| trial.prior.has_guess());
    trial.prior.surprise(&pulled.unwrap_or(*seed), PARAMETERS) < depth
}
