//! Which seeds an alignment tries: the initial guess, and more wherever the prior leaves room for a
//! pose that could change the verdict.

use std::time::Instant;

use nalgebra::{Isometry3, Vector3};

use super::beam_search::{BeamSearch, TOP_LEVEL, Width};
use super::degeneracy::Freedom;
use super::finalists::{self, FINALISTS, SLIDE_M, SLIDE_RAD};
use super::fit::PROBES;
use super::hypothesis::{Hypothesis, Registrar, are_distinct, probing};
use super::multi_start::{MultiStart, PROMOTED, is_within};
use super::pacer::Pacer;
use super::parameters::Parameters;
use super::prior::Prior;
use super::rehearsal::rehearse;
use super::schedule::Schedule;
use super::seeds;
use super::verdict::Trial;
use crate::base::config::AlignOptions;
use crate::base::error::Result;
use crate::base::se3::boxplus;
use crate::ndt::correspondence::MAX_PROBES;
use crate::ndt::engine::Session;
use crate::ndt::scan::LocalScan;

type Pose = Isometry3<f64>;

const PARAMETERS: &Parameters = &Parameters::FITTED;
/// How often a rival may take over, and have its own look-alikes sought.
const RIVAL_ROUNDS: usize = 3;
/// A pose within this squared Mahalanobis distance of the default guess has stayed where it was put.
const STAYED: f64 = 1.5;
/// A pose with a greater σ may have stopped on a slope, as it does in foliage.
const PRECISE_M: f64 = 0.03;
/// A motion is loose if its σ is over this share of what is wrong.
const LOOSE_SHARE: f64 = 0.08;
/// About the thickness of a floor slab or a wall.
const NUDGE_M: f64 = 0.28;

/// Aligns one scan, within a restart budget and a deadline.
pub(crate) struct Aligner<'a> {
    pub(super) starts: MultiStart<'a>,
    is_judging: bool,
    lacks_height: bool,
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
        pacer: Option<&'a Pacer<'a>>,
    ) -> Self {
        let freedom = Freedom { is_planar: options.planar || scan.is_flat };
        Self {
            starts: MultiStart {
                registrar: Registrar { session, resolution_m, freedom, pacer },
                schedule: Schedule::new(resolution_m, options),
                max_restarts: options.max_restarts,
                deadline,
                has_full_scores: false,
            },
            is_judging: options.max_iterations == 0,
            lacks_height: scan.is_flat && !options.planar,
        }
    }

    /// Registers from many initial guesses at once.
    pub(crate) fn register_each(&mut self, guesses: &[Pose]) -> Result<Vec<First>> {
        let plan = self.starts.schedule.coarse_to_fine().with_probes(PROBES);
        let mut firsts: Vec<_> = guesses.iter().map(|_| First(Vec::new())).collect();
        for hypothesis in self.starts.registrar.hypotheses(plan, guesses, |_| true)? {
            firsts[hypothesis.seed].0.push(hypothesis);
        }
        Ok(firsts)
    }

    /// Seeks the best pose under the prior, and its rivals.
    pub(crate) fn align(&mut self, prior: Prior) -> Result<Trial> {
        let first = self.register(&prior.centre)?;
        self.continue_from(prior, first)
    }

    /// For a caller whose prior is so narrow that its `seeds` cover it. They are tried unless the
    /// guess itself leads to a clear fit that it expects.
    pub(crate) fn confirm(&mut self, prior: Prior, seeds: Vec<Pose>) -> Result<Trial> {
        let first = self.register(&prior.centre)?;
        let mut trial = self.trial(prior, first.0);
        self.starts.has_full_scores = self.starts.schedule.uses_all_points;
        if !(seeds.is_empty() || trial.is_clear(PARAMETERS) && trial.is_likely(PARAMETERS)) {
            self.starts.restart(1, seeds, f64::INFINITY, &mut trial)?;
        }
        // Along a loose motion a fit may only echo its guess. Then so do fits from either side.
        let (best, limits) = (trial.best(PARAMETERS), [SLIDE_M * trial.prior.unit_m, SLIDE_RAD]);
        let steps = best.fit.loose_steps(limits, LOOSE_SHARE, PARAMETERS);
        let aside = steps.iter().flat_map(|step| {
            [1.2, -1.2].map(|times| boxplus(&best.map_from_pivot, &(step * times)))
        });
        let aside = Vec::from_iter(aside);
        if !aside.is_empty() {
            self.starts.probe(aside, &mut trial)?;
        }
        finalists::finish(&mut self.starts.registrar, trial)
    }

    /// For a caller who knows that the prior's centre is the truth: seeks its look-alikes nearby, and
    /// from the `seeds`.
    pub(crate) fn rival(&mut self, prior: Prior, seeds: Vec<Pose>) -> Result<Trial> {
        let first = self.register(&prior.centre)?;
        let mut trial = self.trial(prior, first.0);
        self.starts.restart(2, seeds, f64::INFINITY, &mut trial)?;
        self.seek_look_alikes(&mut trial)?;
        finalists::finish(&mut self.starts.registrar, trial)
    }

    /// Fits the best hypothesis again with every probe. In odometry, each error stays for good.
    pub(crate) fn polish(&mut self, mut trial: Trial) -> Result<Trial> {
        let best = trial.ranked(|it| trial.weight(it, PARAMETERS))[0].1;
        let old @ &Hypothesis { iterations, ndt_score, .. } = &trial.hypotheses[best];
        let seeds = [trial.nearest_pose(old)];
        let new = self.starts.registrar.hypotheses(probing(MAX_PROBES), &seeds, |_| true)?;
        let unit_m = trial.prior.unit_m;
        trial.hypotheses.retain(|it| it.excludes(&seeds[0], unit_m));
        trial.hypotheses.extend(new.into_iter().map(|it| it.continuing(iterations, ndt_score)));
        Ok(trial)
    }

    fn register(&mut self, guess: &Pose) -> Result<First> {
        let plan = self.starts.schedule.coarse_to_fine().with_probes(PROBES);
        self.starts.registrar.session.while_waiting(rehearse);
        self.starts.registrar.hypotheses(plan, &[*guess], |_| true).map(First)
    }

    /// The rest of [`Self::align`], given the `first` registration.
    pub(crate) fn continue_from(&mut self, prior: Prior, first: First) -> Result<Trial> {
        let guess = prior.centre;
        let mut trial = self.trial(prior, first.0);
        self.starts.has_full_scores = self.starts.schedule.uses_all_points;
        if self.is_judging {
            trial.judged = self.starts.registrar.judge(PROBES, &[guess])?.pop();
        }
        let first = trial.best(PARAMETERS);
        let has_stayed = trial.prior.steps_squared(&first.map_from_pivot) < STAYED;
        if trial.is_clear(PARAMETERS) && has_stayed && is_precise(&trial) && trial.prior.is_narrow()
        {
            // A rival would need a far lower prior, or to be within this very basin. Between walls
            // it can be: on their other faces, or the whole room turned round.
            let Hypothesis { map_from_pivot, outline, .. } = first.clone();
            if outline.is_box {
                let turns = seeds::turns(&map_from_pivot, &outline.centre_m).into();
                self.starts.restart(1, turns, f64::INFINITY, &mut trial)?;
            }
            self.nudge(&mut trial)?;
        } else {
            self.widen(&mut trial)?;
            self.seek_look_alikes(&mut trial)?;
        }
        finalists::finish(&mut self.starts.registrar, trial)
    }

    /// Ever wider rounds of seeds about the initial guess, while a better pose may be left.
    fn widen(&mut self, trial: &mut Trial) -> Result<()> {
        let (guess, unit_m, resolution_m) =
            (trial.prior.centre, trial.prior.unit_m, trial.resolution_m);
        // These two come first: if they find the pose, little near the guess is worth probing.
        for top_level in [2, 3] {
            if !trial.is_clear(PARAMETERS) {
                self.starts.restart(top_level, vec![guess], f64::INFINITY, trial)?;
            }
        }
        let near = seeds::ring(&guess, 0.8 * unit_m, 9.0).chain([guess]);
        self.starts.restart(0, near.collect(), f64::INFINITY, trial)?;
        if !trial.is_clear(PARAMETERS) || !trial.is_likely(PARAMETERS) {
            // NDT can carry a good guess away, where walls are thin or the map is sparse.
            self.starts.probe(vec![guess], trial)?;
            let nearer = seeds::ring(&guess, 0.4 * unit_m, 5.0).collect();
            self.starts.restart(0, nearer, f64::INFINITY, trial)?;
        }
        let radius_m = (3.0 * resolution_m).min(3.0).max(1.5 * resolution_m);
        let tilts = seeds::tilts(&guess).filter(|_| !self.starts.registrar.freedom.is_planar);
        let wider = [
            seeds::headings(guess).chain(tilts).collect(),
            seeds::ring(&guess, radius_m, 25.0).collect(),
        ];
        for seeds in wider {
            if !trial.is_clear(PARAMETERS) || !trial.prior.is_narrow() {
                self.starts.restart(1, seeds, f64::INFINITY, trial)?;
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
        let (resolution_m, lacks_height) = (self.starts.schedule.resolution_m, self.lacks_height);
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
        let seeds = seeds::grid(&trial.prior.centre, self.starts.schedule.resolution_m);
        let seeds = self.starts.affordable(seeds, f64::INFINITY, trial);
        let is_allowed = |pose: &Pose| is_within(trial, pose, f64::INFINITY);
        let mut beam = BeamSearch::new(self.starts.schedule, TOP_LEVEL, Width::Wide, &is_allowed);
        beam.run(&mut self.starts.registrar, &seeds)?;
        let poses = beam.best_poses(2 * PROMOTED, 0.0);
        self.starts.promote(0, &poses, trial)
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
            let depth = match trial.is_clear(PARAMETERS) {
                true => {
                    trial.prior.surprise(&best, PARAMETERS)
                        + trial.margin(trial.best(PARAMETERS), PARAMETERS)
                }
                false => f64::INFINITY,
            };
            let axes = &outline.axes(self.starts.registrar.freedom.is_planar);
            self.starts.restart(0, seeds::rows(&best, axes, trial.prior.unit_m), depth, trial)?;
            let mut turned = seeds::turns(&best, &outline.centre_m).to_vec();
            turned.extend(seeds::turns(&best, &Vector3::zeros()));
            if trial.prior.allows_upside_down() && axes.len() == 3 {
                turned.extend(seeds::flips(&best, &outline.centre_m, &axes[..2]));
            }
            self.starts.restart(
                1,
                turned,
                if outline.is_box { f64::INFINITY } else { depth },
                trial,
            )?;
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
        if trial.is_clear(PARAMETERS)
            && is_precise(trial)
            && !best.outline.has_facing_walls
            && trial.prior.is_narrow()
        {
            return Ok(());
        }
        let axes = best.outline.axes(self.starts.registrar.freedom.is_planar);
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
        self.starts.probe(seeds, trial)
    }
}

fn is_precise(trial: &Trial) -> bool {
    trial.best(PARAMETERS).fit.sigma_m(PARAMETERS) < PRECISE_M * trial.prior.unit_m
}
