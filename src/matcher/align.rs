//! Aligning and searching: checks the input, and gives `localize` a session on a back end that
//! works.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Instant;

use nalgebra::Isometry3;

use super::Matcher;
use crate::base::alignment::Alignment;
use crate::base::config::{AlignOptions, SearchOptions, check_guess};
use crate::base::error::Result;
use crate::base::points::Points;
use crate::base::progress::{OnProgress, ignore_progress, report};
use crate::base::threads::lock;
use crate::localize::align::Aligner;
use crate::localize::search::Search;
use crate::localize::verdict::HypothesisSet;
use crate::map::block::{Block, Window};
use crate::map::view::{SLACK_BLOCKS, View};
use crate::ndt::downsample::downsample;
use crate::ndt::engine::Engine;
use crate::ndt::scan::LocalScan;

/// The most scans of a batch that are aligned at once.
const MAX_BATCH_WORKERS: usize = 16;

/// One scan, and how it is to be aligned.
struct Task<'a> {
    scan: LocalScan<'a>,
    options: &'a AlignOptions,
    began: Instant,
}

impl Task<'_> {
    fn deadline(&self) -> Option<Instant> {
        self.began.checked_add(self.options.time_limit?)
    }

    fn judge(&self, hypotheses: HypothesisSet, view: &View) -> Alignment {
        self.scored(
            hypotheses.into_alignment(&self.scan, view.map.resolution_m, view.backend),
            view,
        )
    }

    fn scored(&self, mut alignment: Alignment, view: &View) -> Alignment {
        if self.options.scores {
            let map_from_pivot = self.scan.map_from_pivot(&alignment.map_from_scan);
            alignment.scores =
                Some(view.scores(downsample(&self.scan).all_points_m(), &map_from_pivot));
        }
        Alignment { elapsed: self.began.elapsed(), ..alignment }
    }
}

impl Matcher {
    /// Scan-to-map [NDT registration](crate::ndt) from an initial guess at `map_from_scan`,
    /// with default options.
    ///
    /// A poor match is no error: see the result's [`status`](Alignment::status).
    #[doc(alias("registration", "register", "initial guess", "scan matching"))]
    pub fn align<'a>(
        &self,
        scan: impl Into<Points<'a>>,
        guess: &Isometry3<f64>,
    ) -> Result<Alignment> {
        self.align_with(scan, guess, &AlignOptions::default())
    }

    /// As [`align`](Self::align), with options.
    pub fn align_with<'a>(
        &self,
        scan: impl Into<Points<'a>>,
        guess: &Isometry3<f64>,
        options: &AlignOptions,
    ) -> Result<Alignment> {
        self.align_hinted(scan.into(), guess, &[], options)
    }

    /// As [`align_with`](Self::align_with); `hints` are tried first if the guess does not fit.
    pub(crate) fn align_hinted(
        &self,
        scan: Points<'_>,
        guess: &Isometry3<f64>,
        hints: &[Isometry3<f64>],
        options: &AlignOptions,
    ) -> Result<Alignment> {
        let task = self.task(scan, std::iter::once(guess).chain(hints), options)?;
        let guess = task.scan.map_from_pivot(guess);
        let hints: Vec<_> = hints.iter().map(|hint| task.scan.map_from_pivot(hint)).collect();
        self.engines.with_fallback(|engine| self.align_pivot(&task, &guess, &hints, engine, |_| {}))
    }

    /// See [`Aligner::dead_reckon`].
    pub(crate) fn dead_reckon(
        &self,
        scan: Points<'_>,
        guess: &Isometry3<f64>,
        options: &AlignOptions,
    ) -> Result<Option<Alignment>> {
        let task = self.task(scan, [guess], options)?;
        let guess = task.scan.map_from_pivot(guess);
        let block = self.map.block_at(&guess.translation.vector);
        self.engines.with_fallback(|engine| {
            let view = self.map.view(block, SLACK_BLOCKS, engine)?;
            let mut session = view.pyramid.session(&task.scan)?;
            let mut aligner = Aligner::new(&mut *session, self.resolution_m(), options, None);
            let alignment = aligner.dead_reckon(&task.scan, &guess, view.backend)?;
            Ok(alignment.map(|alignment| task.scored(alignment, &view)))
        })
    }

    /// Aligns one scan from each of many guesses, sooner than a loop would. The results are in
    /// order, and each one's `elapsed`, like the time limit, counts from the start of the call.
    pub fn align_guesses<'a>(
        &self,
        scan: impl Into<Points<'a>>,
        guesses: &[Isometry3<f64>],
        options: &AlignOptions,
    ) -> Result<Vec<Alignment>> {
        let task = self.task(scan.into(), guesses, options)?;
        let guesses: Vec<_> = guesses.iter().map(|guess| task.scan.map_from_pivot(guess)).collect();
        let block = |guess: &Isometry3<f64>| self.map.block_at(&guess.translation.vector);
        self.engines.with_fallback(|engine| {
            let mut alignments = Vec::with_capacity(guesses.len());
            while let rest @ [first, ..] = &guesses[alignments.len()..] {
                let view = self.map.view(block(first), SLACK_BLOCKS, engine)?;
                let served = &rest[..rest
                    .iter()
                    .take_while(|guess| view.serves(block(guess), SLACK_BLOCKS))
                    .count()];
                let mut session = view.pyramid.session(&task.scan)?;
                let mut aligner =
                    Aligner::new(&mut *session, self.resolution_m(), options, task.deadline());
                for (guess, first) in served.iter().zip(aligner.register_each(served)?) {
                    alignments.push(task.judge(aligner.continue_from(guess, first, &[])?, &view));
                }
            }
            Ok(alignments)
        })
    }

    /// Aligns many scans, each from its own guess, several at a time. The results are in order.
    pub fn align_scans(
        &self,
        scans: &[(Points<'_>, Isometry3<f64>)],
        options: &AlignOptions,
    ) -> Vec<Result<Alignment>> {
        let (waiting, done) = (Mutex::new(scans.iter().enumerate()), Mutex::new(Vec::new()));
        let work = || {
            let next = || lock(&waiting).next();
            while let Some((index, (scan, guess))) = next() {
                let result = self.align_with(*scan, guess, options);
                lock(&done).push((index, result));
            }
        };
        // Not on the pool: its threads must never wait for a map that one of them is building.
        std::thread::scope(|scope| {
            let workers =
                if self.map.is_whole() { self.threads().count().min(MAX_BATCH_WORKERS) } else { 1 };
            for _ in 1..workers.min(scans.len()) {
                // Should a thread not start, the others do its share.
                drop(std::thread::Builder::new().spawn_scoped(scope, work));
            }
            work();
        });
        let mut done = std::mem::take(&mut *lock(&done));
        done.sort_by_key(|(index, _)| *index);
        done.into_iter().map(|(_, result)| result).collect()
    }

    /// Global localization: finds a scan's pose with no initial guess, or with a position alone.
    /// The result is the same on every run.
    #[doc(alias("relocalization", "global localization"))]
    pub fn search<'a>(
        &self,
        scan: impl Into<Points<'a>>,
        options: &SearchOptions,
    ) -> Result<Alignment> {
        self.search_with_progress(scan, options, &mut ignore_progress)
    }

    /// As [`search`](Self::search), with reports that can cancel it.
    pub fn search_with_progress<'a>(
        &self,
        scan: impl Into<Points<'a>>,
        options: &SearchOptions,
        on_progress: OnProgress<'_>,
    ) -> Result<Alignment> {
        options.check()?;
        let task = self.task(scan.into(), [], &options.align)?;
        self.engines.with_fallback(|engine| {
            let mut search =
                Search::new(&task.scan, options.around, self.resolution_m(), task.deadline());
            let whole = self.map.whole(engine)?;
            let centres = if whole.is_some() { vec![[0; 2]] } else { self.window_centres(&search) };
            for (index, &centre) in centres.iter().enumerate() {
                if search.is_out_of_time() {
                    break;
                }
                let view = whole.clone().map_or_else(|| self.map.view(centre, 0, engine), Ok)?;
                let mut positions = search.positions(&view.submap.slices());
                positions
                    .retain(|position_m| view.serves(self.map.block_at(position_m), SLACK_BLOCKS));
                let mut on_share =
                    |done: f64| on_progress((index as f64 + done) / centres.len() as f64);
                search.run(&mut *view.pyramid.session(&task.scan)?, &positions, &mut on_share)?;
            }
            report(on_progress, 1.0)?;
            let fallback = options.around.map_or(Isometry3::identity(), |(guess, _)| guess);
            let best = search.best().unwrap_or_else(|| task.scan.map_from_pivot(&fallback));
            self.align_pivot(&task, &best, &[], engine, |hypotheses| search.merge_into(hypotheses))
        })
    }

    /// Whether each row of a scan lies on the map at a pose, by the rule that
    /// [`inlier_share`](crate::Measures::inlier_share) applies to a sample. It runs on the CPU, and
    /// is for display.
    pub fn inliers<'a>(
        &self,
        scan: impl Into<Points<'a>>,
        map_from_scan: &Isometry3<f64>,
    ) -> Result<Vec<bool>> {
        check_guess(map_from_scan)?;
        let scan = LocalScan::new(scan.into(), None, self.resolution_m())?;
        let pose = scan.map_from_pivot(map_from_scan);
        let block = self.map.block_at(&pose.translation.vector);
        let view =
            self.engines.with_fallback(|engine| self.map.view(block, SLACK_BLOCKS, engine))?;
        let mut points_m = vec![[0.0; 3]; scan.rows()];
        scan.copy_rows(0, &mut points_m);
        Ok(view.inliers(&points_m, &pose))
    }

    /// The centres of windows that together serve every block to be searched.
    fn window_centres(&self, search: &Search) -> Vec<Block> {
        let near = |(centre_m, radius_m): (nalgebra::Vector3<f64>, f64)| {
            Window::near(centre_m.xy().into(), radius_m, self.resolution_m())
        };
        let area = search.area.map_or(Window::ALL, near);
        let pitch = 2 * SLACK_BLOCKS + 1;
        let blocks =
            self.map.tiled_map().occupied().into_iter().filter(|&block| area.contains(block));
        let centres = blocks.map(|block| {
            block.map(|index| (index - index.rem_euclid(pitch)).saturating_add(SLACK_BLOCKS))
        });
        centres.collect::<BTreeSet<_>>().into_iter().collect()
    }

    fn task<'a, 'g>(
        &self,
        scan: Points<'a>,
        guesses: impl IntoIterator<Item = &'g Isometry3<f64>>,
        options: &'a AlignOptions,
    ) -> Result<Task<'a>> {
        let began = Instant::now();
        options.check()?;
        guesses.into_iter().try_for_each(check_guess)?;
        Ok(Task {
            scan: LocalScan::new(scan, options.scan_leaf_m, self.resolution_m())?,
            options,
            began,
        })
    }

    fn align_pivot(
        &self,
        task: &Task<'_>,
        guess: &Isometry3<f64>,
        hints: &[Isometry3<f64>],
        engine: &dyn Engine,
        amend: impl FnOnce(&mut HypothesisSet),
    ) -> Result<Alignment> {
        let view =
            self.map.view(self.map.block_at(&guess.translation.vector), SLACK_BLOCKS, engine)?;
        let mut session = view.pyramid.session(&task.scan)?;
        let mut hypotheses =
            Aligner::new(&mut *session, self.resolution_m(), task.options, task.deadline())
                .align(guess, hints)?;
        drop(session);
        amend(&mut hypotheses);
        Ok(task.judge(hypotheses, &view))
    }
}
