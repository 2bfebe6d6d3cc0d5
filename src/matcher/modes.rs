//! What a tracker and a check of the map ask of a matcher: every pose that a scan allows, with its evidence.

use nalgebra::{Isometry3, Vector3};

use super::Matcher;
use super::task::Tried;
use crate::base::config::AlignOptions;
use crate::base::error::Result;
use crate::base::points::Points;
use crate::base::progress::{OnProgress, ignore_progress};
use crate::base::se3::boxminus;
use crate::localize::modes::Modes;
use crate::localize::parameters::Parameters;
use crate::localize::prior::Prior;
use crate::map::footprint::Footprint;

/// Where the pose is sought, about a guess.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Scope<'a> {
    /// Where registration leads from the guess, and from these other poses.
    Seeds(&'a [Isometry3<f64>]),
    /// Wherever the options' prior allows.
    Prior,
    /// At any height and heading, within this many metres across the map.
    Disc(f64),
}

/// A map with more cells than this is large, whatever its shape.
const SMALL_MAP_CELLS: u64 = 200_000;

impl Matcher {
    /// The diagonal of the map's level bounds. Infinite for a large map.
    pub(crate) fn extent_m(&self) -> f64 {
        let is_small =
            self.map.tiled_map().size().is_some_and(|size| size.cells <= SMALL_MAP_CELLS);
        let whole = is_small.then(|| self.on_engine(|engine| self.map.whole(engine)));
        // The first scan reports a map that cannot be built.
        let Some(Ok(Some(view))) = whole else { return f64::INFINITY };
        let span = |axis: usize| {
            let keys = || view.submap.cells().map(|cell| f64::from(cell.key[axis]));
            keys().fold(f64::MIN, f64::max) - keys().fold(f64::MAX, f64::min)
        };
        span(0).hypot(span(1)) * self.resolution_m()
    }

    /// Looks at the map's footprint about a position.
    pub(crate) fn with_footprint<T>(
        &self,
        at_m: &Vector3<f64>,
        look: impl FnOnce(&Footprint) -> T,
    ) -> Result<T> {
        Ok(look(self.on_engine(|engine| self.view_at(&(*at_m).into(), engine))?.footprint()))
    }

    /// Another pose at which a scan from `pose` fits as well: one nearby, or one that the `seeds` lead to.
    pub(crate) fn look_alike(
        &self,
        scan: Points<'_>,
        (pose, seeds): (&Isometry3<f64>, &[Isometry3<f64>]),
        options: &AlignOptions,
    ) -> Result<Option<Isometry3<f64>>> {
        let task = self.task(scan, [pose], options)?;
        let prior = Prior::disc(*pose, f64::MAX, self.resolution_m());
        let found = task.judge(&self.run_task(&task, |engine| {
            let view = self.view_at(pose, engine)?;
            let mut session = task.session(&view)?;
            let trial = task.aligner(&mut *session, None).rival(prior.clone(), seeds.to_vec())?;
            Ok(Tried::new(trial, &view))
        })?);
        let away = |other: &Isometry3<f64>| boxminus(other, pose).norm();
        let other = |rival| {
            std::cmp::max_by(rival, found.map_from_scan, |a, b| away(a).total_cmp(&away(b)))
        };
        Ok(found.rival.map(other))
    }

    /// None if that takes a search, and there is no `on_search` to take its progress.
    pub(crate) fn modes(
        &self,
        scan: Points<'_>,
        (guess, scope): (&Isometry3<f64>, Scope<'_>),
        options: &AlignOptions,
        on_search: Option<OnProgress<'_>>,
    ) -> Result<Option<Modes>> {
        let mut task = self.task(scan, [guess], options)?;
        task.wants_modes = true;
        let prior = match scope {
            Scope::Disc(radius_m) => self.search_prior(&task, Some((*guess, radius_m))),
            _ => task.prior(guess),
        };
        let tried = match (scope, on_search) {
            (Scope::Seeds(seeds), _) if options.max_iterations > 0 => {
                self.run_task(&task, |engine| {
                    let view = self.view_at(&prior.centre, engine)?;
                    let seeds = seeds.iter().map(|seed| task.scan.map_from_pivot(seed)).collect();
                    let trial = task
                        .aligner(&mut *task.session(&view)?, None)
                        .confirm(prior.clone(), seeds)?;
                    Ok(Tried::new(trial, &view))
                })?
            }
            (_, Some(on_progress)) => self.trial(&task, &prior, on_progress)?,
            (_, None) if task.needs_search(&prior) => return Ok(None),
            (_, None) => self.trial(&task, &prior, &mut ignore_progress)?,
        };
        Ok(Some(tried.trial.modes(task.judge(&tried), task.context(&tried), &Parameters::FITTED)))
    }
}
