//! Takes a search through the windows of the map, within its time limit.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use nalgebra::Vector3;

use super::Matcher;
use super::task::{Task, Tried};
use crate::base::error::{Error, Result};
use crate::base::progress::{OnProgress, report};
use crate::base::threads::lock;
use crate::base::worker::Worker;
use crate::localize::pacer::Pacer;
use crate::localize::prior::Prior;
use crate::localize::search::Search;
use crate::map::block::{Block, Window, window_centre};
use crate::map::residents::Role;
use crate::map::view::{SLACK_BLOCKS, View};
use crate::ndt::engine::Engine;

/// Builds a window that a search could not wait for.
pub(super) type Builder = Worker<Result<()>>;

impl Matcher {
    pub(super) fn run_search(
        &self,
        task: &Task<'_>,
        prior: &Prior,
        engine: &dyn Engine,
        on_progress: OnProgress<'_>,
    ) -> Result<Tried> {
        let on_progress = RefCell::new(on_progress);
        let show = |done| on_progress.borrow_mut()(done);
        let pacer = Pacer::new(task.deadline(), &show);
        let keeps_height =
            (task.options.planar || task.scan.is_flat) && !prior.allows_upside_down();
        let may_prune = !prior.has_guess() && !task.wants_modes;
        let mut search =
            Search::new(&task.scan, prior.clone(), keeps_height, may_prune, self.resolution_m());
        let finished = self.sweep(task, &mut search, engine, &pacer).and_then(|()| {
            let best = self.map.block_at(&search.best().translation.vector);
            let view = self.view_in_time(best, Role::InUse, engine, &pacer)?;
            let mut session = task.session(&view)?;
            let trial = search.finish(&mut task.aligner(&mut *session, Some(&pacer)))?;
            Ok((trial, Some(view.clone())))
        });
        let (trial, view) = match finished {
            Err(Error::Cancelled) if pacer.is_out_of_time() => {
                let view = task.options.scores.then(|| self.view_at(&search.best(), engine));
                (search.cut_short(), view.transpose()?)
            }
            finished => finished?,
        };
        report(&mut |done| show(done), 1.0)?;
        Ok(Tried { trial, view, backend: engine.backend() })
    }

    /// Takes a search through every window of its area.
    fn sweep(
        &self,
        task: &Task<'_>,
        search: &mut Search,
        engine: &dyn Engine,
        pacer: &Pacer<'_>,
    ) -> Result<()> {
        let whole = self.map.whole(engine)?;
        let centres = if whole.is_some() { vec![[0; 2]] } else { self.window_centres(search) };
        let passes = search.passes();
        for pass in 0..passes {
            if pass > 0 && !search.go_on(&task.scan) {
                break;
            }
            for (index, &centre) in (pass * centres.len()..).zip(&centres) {
                pacer.begin_part(index, passes * centres.len());
                let window = || self.view_in_time(centre, Role::Passing, engine, pacer);
                let view = whole.clone().map_or_else(window, Ok)?;
                let mut positions = search.positions(&view.submap.slices(), pacer)?;
                positions
                    .retain(|position_m| view.serves(self.map.block_at(position_m), SLACK_BLOCKS));
                let mut session = task.session(&view)?;
                search.run(&mut task.aligner(&mut *session, Some(pacer)), &positions, pacer)?;
            }
        }
        Ok(())
    }

    /// A build cannot be stopped, so under a deadline it is left to a thread. The window is then
    /// there for the next search.
    fn view_in_time(
        &self,
        block: Block,
        role: Role,
        engine: &dyn Engine,
        pacer: &Pacer<'_>,
    ) -> Result<Arc<View>> {
        loop {
            pacer.check()?;
            if pacer.deadline.is_none() {
                return self.map.view(block, role, engine);
            }
            if let Some(view) = self.map.ready(block, role, engine) {
                return Ok(view);
            }
            // An earlier search's goes first, so that those which run out of time leave no queue.
            let earlier = lock(&self.builders).pop().filter(Builder::is_running);
            let is_own = earlier.is_none();
            let builder = earlier.map_or_else(|| self.start_builder(block, role, engine), Ok)?;
            match builder.wait(pacer.deadline) {
                Some(built) if is_own => built??,
                Some(_) => {}
                None => {
                    lock(&self.builders).push(builder);
                    return Err(pacer.time_out());
                }
            }
        }
    }

    fn start_builder(&self, block: Block, role: Role, engine: &dyn Engine) -> Result<Builder> {
        let (map, calls, engine) =
            (self.map.clone(), self.calls.clone(), self.engines.share(engine));
        let build =
            move || calls.enter().and_then(|_call| map.view(block, role, &*engine).map(drop));
        Worker::start("ndt-match-window", build)
    }

    /// The centres of windows that together serve every block to be searched.
    fn window_centres(&self, search: &Search) -> Vec<Block> {
        let near = |(centre_m, radius_m): (Vector3<f64>, f64)| {
            Window::near(centre_m.xy().into(), radius_m, self.resolution_m())
        };
        let area = search.area().map_or(Window::ALL, near);
        let blocks =
            self.map.tiled_map().occupied().into_iter().filter(|&block| area.contains(block));
        let centres = blocks.map(|block| window_centre(block, SLACK_BLOCKS));
        centres.collect::<BTreeSet<_>>().into_iter().collect()
    }
}
