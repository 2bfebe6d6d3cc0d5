//! Global localization with no initial guess: a beam search from seeds all over the map.

use nalgebra::{Isometry3, Translation3, UnitQuaternion, Vector2, Vector3};

use super::align::Aligner;
use super::beam_search::{BeamSearch, HEADINGS, TOP_LEVEL, Width};
use super::degeneracy::Freedom;
use super::finalists;
use super::fit::PROBES;
use super::floors::{floors, height_m, space};
use super::hypothesis::{Hypothesis, Optimum};
use super::pacer::Pacer;
use super::parameters::Parameters;
use super::prior::Prior;
use super::seeds::headings;
use super::verdict::Trial;
use crate::base::error::Result;
use crate::base::quantile::quantile;
use crate::ndt::cell::Cell;
use crate::ndt::scan::LocalScan;

/// Positions whose seeds compete in one beam.
const BATCH_POSITIONS: usize = 2048;
/// A scan that reaches fewer cells of the top level than this is searched for on the level below.
const SCAN_CELLS: f64 = 2.0;
/// So is any in an area with a radius of fewer finest cells than this, where that costs little.
const NEAR_CELLS: f64 = 15.0;
/// The hypotheses that one view of the map puts forward.
const FINALISTS: usize = 48;

/// No more positions than this get a wide beam at once.
const FEW_POSITIONS: usize = 64;
/// A place looks like the best if it has this share of its NDT score.
const LOOK_ALIKE_SHARE: f32 = 0.7;
/// It is its twin if its log likelihood is within this.
const TWIN_NATS: f64 = 2.0;

/// A search goes over its area up to three times.
#[derive(Clone, Copy, PartialEq)]
enum Pass {
    Quick,
    Thorough,
    UpsideDown,
}

/// One search: where it looks, and the best hypotheses so far.
pub(crate) struct Search {
    pub prior: Prior,
    resolution_m: f64,
    top_level: u32,
    pass: Pass,
    /// Whether the quick pass has used a narrow beam.
    has_pruned: bool,
    /// The sensor's attitude, but for its heading.
    tilt: UnitQuaternion<f64>,
    /// The pivot above the floor.
    height_m: f64,
    /// Whether every seed has the centre's own height instead.
    keeps_height: bool,
    hypotheses: Vec<Hypothesis>,
    /// The beam's best, for a search that is cut short before it has a hypothesis.
    leader: Option<Optimum>,
    seed_count: u32,
}

impl Search {
    pub(crate) fn new(
        scan: &LocalScan<'_>,
        prior: Prior,
        keeps_height: bool,
        may_prune: bool,
        resolution_m: f64,
    ) -> Self {
        let tilt = prior.centre.rotation;
        // Cells about as large as the scan tell nothing of it.
        let range_m = quantile(scan.sample(512).map(|point_m| point_m.norm()), 0.8).unwrap_or(0.0);
        let is_wide = range_m > SCAN_CELLS * resolution_m * f64::from(1 << TOP_LEVEL);
        Self {
            top_level: if is_wide
                && prior.reach_m().is_none_or(|reach_m| reach_m > NEAR_CELLS * resolution_m)
            {
                TOP_LEVEL
            } else {
                1
            },
            pass: if may_prune { Pass::Quick } else { Pass::Thorough },
            has_pruned: false,
            prior,
            resolution_m,
            tilt,
            height_m: height_m(scan, &tilt),
            keeps_height,
            leader: None,
            hypotheses: Vec::new(),
            seed_count: 0,
        }
    }

    /// The most times that it has yet to go over its area.
    pub(crate) fn passes(&self) -> usize {
        1 + usize::from(self.pass == Pass::Quick) + usize::from(self.prior.allows_upside_down())
    }

    /// Starts the next pass, if there is a need. The flips of a clear fit will be tried anyway.
    pub(crate) fn go_on(&mut self, scan: &LocalScan<'_>) -> bool {
        if self.pass == Pass::Quick && self.has_pruned && !self.is_settled() {
            (self.pass, self.seed_count) = (Pass::Thorough, 0);
            return true;
        }
        let may_hang =
            self.pass != Pass::UpsideDown && self.prior.allows_upside_down() && !scan.is_flat;
        let is_next = may_hang && !self.is_clear(1.5);
        self.pass = Pass::UpsideDown;
        self.tilt = UnitQuaternion::from_euler_angles(std::f64::consts::PI, 0.0, 0.0);
        self.height_m = height_m(scan, &self.tilt);
        is_next
    }

    /// Whether the best fit is clear, and beats chance by this many margins.
    fn is_clear(&self, margins: f64) -> bool {
        let parameters = &Parameters::FITTED;
        let least = parameters.chance_score + margins * parameters.widest_margin();
        self.hypotheses
            .first()
            .is_some_and(|best| best.is_clear() && best.fit.score(parameters) >= least)
    }

    /// Whether a wide beam would change nothing: the best has no look-alike, or has a twin and is
    /// refused anyway. Where a narrow beam finds poorer look-alikes, it may have missed a rival.
    fn is_settled(&self) -> bool {
        let (Some(best), parameters) = (self.hypotheses.first(), &Parameters::FITTED) else {
            return false;
        };
        let others = || {
            self.hypotheses.iter().filter(|it| best.excludes(&it.map_from_pivot, self.prior.unit_m))
        };
        let is_alike = |it: &Hypothesis| it.ndt_score >= LOOK_ALIKE_SHARE * best.ndt_score;
        let is_twin = |it: &Hypothesis| {
            best.fit.log_likelihood(parameters) - it.fit.log_likelihood(parameters) < TWIN_NATS
        };
        self.is_clear(1.0) && !others().any(is_alike) || self.is_clear(1.5) && others().any(is_twin)
    }

    fn spacing_m(&self) -> f64 {
        self.resolution_m * f64::from(1 << self.top_level)
    }

    /// Where the pivot may be: a centre and a horizontal distance from it.
    pub(crate) fn area(&self) -> Option<(Vector3<f64>, f64)> {
        let reach_m = self.prior.reach_m().filter(|reach_m| reach_m.is_finite());
        reach_m.map(|reach_m| (self.prior.centre.translation.vector, reach_m))
    }

    fn is_in_area(&self, position_m: &Vector3<f64>, slack_m: f64) -> bool {
        self.area().is_none_or(|(centre_m, radius_m)| {
            (position_m - centre_m).xy().norm() <= radius_m + slack_m
        })
    }

    /// Where a sensor could stand among `cells`: above each floor of each column, and beside it.
    pub(crate) fn positions(
        &self,
        cells: &[&[Cell]],
        pacer: &Pacer<'_>,
    ) -> Result<Vec<Vector3<f64>>> {
        let (resolution_m, spacing_m) = (self.resolution_m, self.spacing_m());
        let centre_m = |column: [i32; 2]| {
            Vector2::from(column).map(|index| (f64::from(index) + 0.5) * spacing_m)
        };
        let is_near = |column| self.is_in_area(&centre_m(column).push(0.0), 3.0 * spacing_m);
        let mut positions = Vec::from_iter(self.area().map(|(centre_m, _)| centre_m));
        for (column, mut floors_m) in floors(cells, resolution_m, self.top_level, is_near, pacer)? {
            pacer.tick()?;
            space(&mut floors_m, 0.75 * spacing_m);
            floors_m.iter_mut().for_each(|floor_m| *floor_m += self.height_m);
            let heights_m =
                if self.keeps_height { vec![self.prior.centre.translation.z] } else { floors_m };
            let above = heights_m.iter().map(|&height_m| centre_m(column).push(height_m));
            positions.extend(above.filter(|position_m| self.is_in_area(position_m, spacing_m)));
        }
        Ok(positions)
    }

    /// Searches from `positions`, which the aligner's map covers.
    pub(crate) fn run(
        &mut self,
        aligner: &mut Aligner<'_>,
        positions: &[Vector3<f64>],
        pacer: &Pacer<'_>,
    ) -> Result<()> {
        let is_allowed = |pose: &Isometry3<f64>| self.prior.may_reach(pose, self.resolution_m);
        let is_narrow = self.pass == Pass::Quick && positions.len() > FEW_POSITIONS;
        let width = if is_narrow { Width::Narrow } else { Width::Wide };
        self.has_pruned |= is_narrow;
        let mut beam = BeamSearch::new(aligner.starts.schedule, self.top_level, width, &is_allowed);
        let at_origin = Isometry3::from_parts(Translation3::identity(), self.tilt);
        let turned = Vec::from_iter(headings(at_origin));
        for (batch, positions_m) in positions.chunks(BATCH_POSITIONS).enumerate() {
            pacer.set_done((batch * BATCH_POSITIONS) as f64 / positions.len() as f64);
            let mut seeds = Vec::with_capacity(positions_m.len() * HEADINGS);
            for &position_m in positions_m {
                for seed in
                    turned.iter().map(|it| Isometry3::from_parts(position_m.into(), it.rotation))
                {
                    pacer.tick()?;
                    seeds.extend(self.prior.may_reach(&seed, self.spacing_m()).then_some(seed));
                }
            }
            beam.run(&mut aligner.starts.registrar, &seeds)?;
            self.seed_count = self.seed_count.saturating_add(seeds.len() as u32);
            self.leader = beam.leader().or(self.leader);
        }
        let finalists = beam.best_poses(FINALISTS, if is_narrow { LOOK_ALIKE_SHARE } else { 0.0 });
        let plan = aligner.starts.schedule.coarse(0).with_probes(PROBES);
        self.hypotheses.extend(aligner.starts.registrar.hypotheses(
            plan,
            &finalists,
            Hypothesis::is_promising,
        )?);
        let parameters = &Parameters::FITTED;
        let weight = |it: &Hypothesis| {
            it.fit.score(parameters) - self.prior.surprise(&it.map_from_pivot, parameters)
        };
        self.hypotheses.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
        self.hypotheses.truncate(FINALISTS);
        Ok(())
    }

    /// What a search has whose time is up, with no further work.
    pub(crate) fn cut_short(mut self) -> Trial {
        let centre = Optimum { pose: self.prior.centre, ndt_score: 0.0, iterations: 0 };
        let freedom = Freedom { is_planar: false };
        let unseen =
            Hypothesis::new(&self.leader.unwrap_or(centre), &[], self.resolution_m, freedom, &[]);
        self.hypotheses.push(unseen);
        // Under a narrow prior the verdict would trust a fit that has not had its last look.
        let as_disc = |(_, radius_m)| Prior::disc(self.prior.centre, radius_m, self.resolution_m);
        Trial {
            prior: self
                .area()
                .filter(|_| self.prior.is_narrow())
                .map(as_disc)
                .unwrap_or(self.prior),
            resolution_m: self.resolution_m,
            hypotheses: self.hypotheses,
            judged: None,
            is_cut_short: true,
            lacks_height: false,
            restarts: self.seed_count,
        }
    }

    /// The pivot's pose of the best hypothesis so far, or else the prior's centre.
    pub(crate) fn best(&self) -> Isometry3<f64> {
        let best = self
            .hypotheses
            .first()
            .map(|best| best.map_from_pivot)
            .or(self.leader.map(|it| it.pose));
        best.filter(|best| self.prior.surprise(best, &Parameters::FITTED).is_finite())
            .unwrap_or(self.prior.centre)
    }

    /// Seeks the look-alikes of the best pose, on other floors too. The aligner's map is that
    /// around [`Self::best`].
    pub(crate) fn finish(&self, aligner: &mut Aligner<'_>) -> Result<Trial> {
        let (start, has_centre) = (self.best(), self.area().is_some());
        let plan = aligner.starts.schedule.coarse(0).with_probes(PROBES);
        let mut hypotheses = aligner.starts.registrar.hypotheses(plan, &[start], |_| true)?;
        // The start itself comes first, so that a result stays in the area even if no fit does.
        hypotheses.splice(0..0, aligner.starts.registrar.judge(PROBES, &[start])?);
        hypotheses.extend_from_slice(&self.hypotheses);
        let mut trial = aligner.trial(self.prior.clone(), hypotheses);
        // The beam's coarse levels can carry every seed out of a small area.
        if has_centre {
            let seeds = headings(trial.prior.centre).collect();
            aligner.starts.restart(0, seeds, f64::INFINITY, &mut trial)?;
        }
        aligner.seek_look_alikes(&mut trial)?;
        trial.restarts = trial.restarts.saturating_add(self.seed_count);
        finalists::finish(&mut aligner.starts.registrar, trial)
    }
}
