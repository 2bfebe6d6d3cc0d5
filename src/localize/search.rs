//! Global localization with no initial guess: a beam search from seeds all over the map.

use std::collections::BTreeMap;
use std::time::Instant;

use nalgebra::{Isometry3, Translation3, UnitQuaternion, Vector2, Vector3};

use super::beam_search::{BeamSearch, HEADINGS, TOP_LEVEL};
use super::hypothesis::{Hypothesis, hypotheses};
use super::schedule::Schedule;
use super::seeds::headings;
use super::verdict::{HypothesisSet, Incomplete};
use crate::base::config::AlignOptions;
use crate::base::error::Result;
use crate::base::progress::{OnProgress, is_past, report};
use crate::base::quantile::quantile;
use crate::ndt::cell::{Cell, FixedPoint};
use crate::ndt::engine::Session;
use crate::ndt::key_table::KeyTable;
use crate::ndt::scan::LocalScan;
use crate::ndt::voxel::MIN_POINTS;

/// Positions between two reports of progress.
const BATCH_POSITIONS: usize = 2048;
/// The hypotheses that one view of the map puts forward.
const FINALISTS: usize = 48;

/// One search: where it looks, and the best hypotheses so far.
pub(crate) struct Search {
    schedule: Schedule,
    /// The sensor's attitude, but for its heading.
    tilt: UnitQuaternion<f64>,
    /// The pivot above the floor.
    height_m: f64,
    /// Where the pivot may be: a centre and a horizontal distance from it.
    pub area: Option<(Vector3<f64>, f64)>,
    deadline: Option<Instant>,
    hypotheses: Vec<Hypothesis>,
    seed_count: u32,
    is_cut_short: bool,
}

impl Search {
    pub(crate) fn new(
        scan: &LocalScan<'_>,
        around: Option<(Isometry3<f64>, f64)>,
        resolution_m: f64,
        deadline: Option<Instant>,
    ) -> Self {
        let tilt = around.map_or(UnitQuaternion::identity(), |(guess, _)| guess.rotation);
        // The floor is the 5th percentile of height among the nearer half of the points. An error
        // of tilt would lower the far ones.
        let points_m: Vec<_> = scan.sample(2048).map(|point_m| tilt * point_m).collect();
        let near_m =
            quantile(points_m.iter().map(|point_m| point_m.xy().norm()), 0.5).unwrap_or(0.0);
        let near = points_m.iter().filter(|point_m| point_m.xy().norm() <= near_m);
        Self {
            schedule: Schedule {
                resolution_m,
                max_iterations: AlignOptions::default().max_iterations,
            },
            tilt,
            height_m: -quantile(near.map(|point_m| point_m.z), 0.05).unwrap_or(0.0),
            area: around.map(|(guess, radius_m)| {
                (scan.map_from_pivot(&guess).translation.vector, radius_m)
            }),
            deadline,
            hypotheses: Vec::new(),
            seed_count: 0,
            is_cut_short: false,
        }
    }

    fn spacing_m(&self) -> f64 {
        self.schedule.resolution_m * f64::from(1 << TOP_LEVEL)
    }

    fn is_in_area(&self, position_m: &Vector3<f64>, slack_m: f64) -> bool {
        self.area.is_none_or(|(centre_m, radius_m)| {
            (position_m - centre_m).xy().norm() <= radius_m + slack_m
        })
    }

    /// Where a sensor could stand among `cells`: above each floor of each column, and beside it.
    pub(crate) fn positions(&self, cells: &[&[Cell]]) -> Vec<Vector3<f64>> {
        let (resolution_m, spacing_m) = (self.schedule.resolution_m, self.spacing_m());
        let centre_m = |column: [i32; 2]| {
            Vector2::from(column).map(|index| (f64::from(index) + 0.5) * spacing_m)
        };
        // Each column's cells: their heights, and whether they are horizontal planes.
        let mut columns = KeyTable::<([i32; 2], Vec<(f64, bool)>)>::default();
        for cell in cells.iter().copied().flatten().filter(|cell| cell.count >= MIN_POINTS) {
            let column = [cell.key[0] >> TOP_LEVEL, cell.key[1] >> TOP_LEVEL];
            if self.is_in_area(&centre_m(column).push(0.0), 3.0 * spacing_m) {
                let (mean_m, [xx, _, _, yy, _, zz]) =
                    cell.statistics(FixedPoint::quantum_m(resolution_m));
                let height_m = f64::from(cell.key[2]) * resolution_m + mean_m[2];
                columns
                    .entry([column[0], column[1], 0], || (column, Vec::new()))
                    .1
                    .push((height_m, zz < 0.05 * xx.min(yy)));
            }
        }
        let mut around = BTreeMap::<[i32; 2], Vec<f64>>::new();
        for (column, cells) in &mut columns.values {
            cells.sort_by(|a, b| a.0.total_cmp(&b.0));
            let floors_m = cells
                .iter()
                .enumerate()
                .filter(|(index, cell)| *index == 0 || cell.1)
                .map(|(_, cell)| cell.0);
            let floors_m = spaced(floors_m, resolution_m);
            for offset in [[0, 0], [-1, 0], [1, 0], [0, -1], [0, 1]] {
                around
                    .entry([column[0] + offset[0], column[1] + offset[1]])
                    .or_default()
                    .extend(&floors_m);
            }
        }
        let mut positions = Vec::from_iter(self.area.map(|(centre_m, _)| centre_m));
        for (column, mut floors_m) in around {
            floors_m.sort_by(f64::total_cmp);
            let heights_m = spaced(floors_m.into_iter(), 0.75 * spacing_m);
            let above =
                heights_m.iter().map(|floor_m| centre_m(column).push(floor_m + self.height_m));
            positions.extend(above.filter(|position_m| self.is_in_area(position_m, spacing_m)));
        }
        positions
    }

    /// Searches from `positions`, which `session`'s map covers.
    pub(crate) fn run(
        &mut self,
        session: &mut dyn Session,
        positions: &[Vector3<f64>],
        on_progress: OnProgress<'_>,
    ) -> Result<()> {
        let is_allowed =
            |pose: &Isometry3<f64>| self.is_in_area(&pose.translation.vector, self.spacing_m());
        let mut beam = BeamSearch::new(self.schedule, &is_allowed);
        let mut visited = 0;
        for positions_m in positions.chunks(BATCH_POSITIONS) {
            report(on_progress, visited as f64 / positions.len() as f64)?;
            if is_past(self.deadline) {
                break;
            }
            let seeds_at = |&position_m| {
                headings(Isometry3::from_parts(Translation3::from(position_m), self.tilt))
            };
            beam.run(session, positions_m.iter().flat_map(seeds_at))?;
            visited += positions_m.len();
        }
        let finalists = beam.best_poses(FINALISTS);
        self.is_cut_short |= visited < positions.len();
        self.seed_count = self.seed_count.saturating_add((visited * HEADINGS) as u32);
        self.hypotheses.extend(hypotheses(
            session,
            self.schedule.coarse(0),
            &finalists,
            self.schedule.resolution_m,
        )?);
        self.hypotheses.sort_by(|a, b| b.fit.rank().total_cmp(&a.fit.rank()));
        self.hypotheses.truncate(FINALISTS);
        Ok(())
    }

    /// Whether the time is up, which leaves the rest of the area unsearched.
    pub(crate) fn is_out_of_time(&mut self) -> bool {
        self.is_cut_short |= is_past(self.deadline);
        self.is_cut_short
    }

    /// The pivot's pose of the best hypothesis so far.
    pub(crate) fn best(&self) -> Option<Isometry3<f64>> {
        self.hypotheses.first().map(|best| best.map_from_pivot)
    }

    /// Adds the other hypotheses to what an align from [`Self::best`] found.
    pub(crate) fn merge_into(self, set: &mut HypothesisSet) {
        let found_m = set.initial_guess.translation.vector;
        set.searched_m =
            Some(self.area.map_or(f64::INFINITY, |(centre_m, _)| (found_m - centre_m).xy().norm()));
        set.others.extend(self.hypotheses);
        set.restarts = set.restarts.saturating_add(self.seed_count);
        if self.is_cut_short {
            set.incomplete = Some(Incomplete::Search);
        }
    }
}

/// Those of the rising `heights_m` that are at least `gap_m` above the last one kept.
fn spaced(heights_m: impl Iterator<Item = f64>, gap_m: f64) -> Vec<f64> {
    let mut heights_m: Vec<_> = heights_m.collect();
    heights_m.dedup_by(|height_m, kept_m| *height_m - *kept_m < gap_m);
    heights_m
}
