//! The current version of a map and its view, replaced by read-copy-update while other threads
//! align.
//!
//! An align takes the current view under a short lock, and keeps it to its end. Whoever builds a
//! view holds `building` alone, so aligns that the current view serves never wait for a build.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use super::block::{Block, block_at};
use super::tiled_map::TiledMap;
use super::view::{Budget, SLACK_BLOCKS, View};
use crate::base::error::{Error, Result};
use crate::base::threads::{Threads, lock};
use crate::ndt::engine::Engine;

/// How long a build that lacks memory waits for aligns to let go of the old views.
const RELEASE_WAIT: Duration = Duration::from_secs(1);

pub(crate) struct MapCache {
    pub resolution_m: f64,
    pub threads: Threads,
    state: Mutex<State>,
    /// Views that were replaced. The builder frees them, so that no align pays for that.
    building: Mutex<Vec<Arc<View>>>,
}

struct State {
    map: Arc<TiledMap>,
    current: Option<Arc<View>>,
    /// A prefetched window. It is taken only where the very same one would have been built, so
    /// no result depends on whether it was ready.
    prefetched: Option<Arc<View>>,
}

impl MapCache {
    pub(crate) fn new(map: TiledMap, threads: Threads) -> Self {
        let resolution_m = map.resolution_m;
        let state = State { map: Arc::new(map), current: None, prefetched: None };
        Self { resolution_m, threads, state: Mutex::new(state), building: Mutex::default() }
    }

    pub(crate) fn tiled_map(&self) -> Arc<TiledMap> {
        lock(&self.state).map.clone()
    }

    pub(crate) fn block_at(&self, position_m: &nalgebra::Vector3<f64>) -> Block {
        block_at(position_m.xy().into(), self.resolution_m)
    }

    pub(crate) fn is_whole(&self) -> bool {
        lock(&self.state).current.as_ref().is_some_and(|view| view.centre.is_none())
    }

    /// A view of the whole map, unless it has to be windowed.
    pub(crate) fn whole(&self, engine: &dyn Engine) -> Result<Option<Arc<View>>> {
        let current = || lock(&self.state).current.clone().filter(|view| view.is_on(engine));
        if let Some(view) = current() {
            return Ok(view.centre.is_none().then_some(view));
        }
        let mut retired = lock(&self.building);
        if let Some(view) = current() {
            return Ok(view.centre.is_none().then_some(view));
        }
        free_unused(&mut retired);
        let view =
            View::whole(&self.tiled_map(), Budget::All, engine, &self.threads)?.map(Arc::new);
        self.install(&mut retired, self.tiled_map(), view.clone());
        Ok(view)
    }

    /// A view whose centre is within `slack` blocks of `block`.
    pub(crate) fn view(&self, block: Block, slack: i32, engine: &dyn Engine) -> Result<Arc<View>> {
        if let Some(view) = self.ready(block, slack, engine) {
            return Ok(view);
        }
        if let Some(view) = self.whole(engine)? {
            return Ok(view);
        }
        let mut retired = lock(&self.building);
        if let Some(view) = self.ready(block, slack, engine) {
            return Ok(view);
        }
        let map = self.tiled_map();
        let view = Arc::new(self.build_in_budget(&mut retired, |budget| {
            View::window(&map, block, budget, engine, &self.threads)
        })?);
        self.install(&mut retired, map, Some(view.clone()));
        Ok(view)
    }

    fn ready(&self, block: Block, slack: i32, engine: &dyn Engine) -> Option<Arc<View>> {
        let mut guard = lock(&self.state);
        let state = &mut *guard;
        let serves = |view: &Option<Arc<View>>, slack| {
            view.as_ref().is_some_and(|view| view.is_on(engine) && view.serves(block, slack))
        };
        if !serves(&state.current, slack) {
            if !serves(&state.prefetched, 0) {
                return None;
            }
            std::mem::swap(&mut state.current, &mut state.prefetched);
        }
        state.current.clone()
    }

    /// Builds the window that an align at `block` would need, and leaves the current one in use.
    pub(crate) fn prepare(&self, block: Block, engine: &dyn Engine) -> Result<()> {
        let is_needed = || {
            let state = lock(&self.state);
            let current = state.current.as_ref().filter(|view| view.is_on(engine))?;
            let is_prefetched = state.prefetched.as_ref().is_some_and(|view| view.serves(block, 0));
            Some(!current.serves(block, SLACK_BLOCKS) && !is_prefetched)
        };
        match is_needed() {
            None => return self.view(block, SLACK_BLOCKS, engine).map(drop),
            Some(false) => return Ok(()),
            Some(true) => {}
        }
        let mut retired = lock(&self.building);
        if is_needed() == Some(true) {
            let stale = lock(&self.state).prefetched.take();
            retired.extend(stale);
            free_unused(&mut retired);
            match View::window(&self.tiled_map(), block, Budget::Shared, engine, &self.threads) {
                // The align that needs it will make room.
                Err(Error::GpuMemory { .. }) => {}
                view => lock(&self.state).prefetched = Some(Arc::new(view?)),
            }
        }
        Ok(())
    }

    /// Makes `change` to the map in one step. If that fails, the map stays as it was.
    pub(crate) fn edit(
        &self,
        change: impl FnOnce(&mut TiledMap) -> Result<()>,
        engine: &dyn Engine,
    ) -> Result<()> {
        let mut retired = lock(&self.building);
        let mut map = TiledMap::clone(&self.tiled_map());
        change(&mut map)?;
        let map = Arc::new(map);
        let centre = lock(&self.state).current.as_ref().and_then(|view| view.centre);
        let view = self.build_in_budget(&mut retired, |budget| match centre {
            None => View::whole(&map, budget, engine, &self.threads),
            Some(centre) => match View::whole(&map, Budget::All, engine, &self.threads)? {
                None => View::window(&map, centre, budget, engine, &self.threads).map(Some),
                whole => Ok(whole),
            },
        })?;
        self.install(&mut retired, map, view.map(Arc::new));
        Ok(())
    }

    /// Builds beside the old views, or, if the budget does not hold both, in their place.
    fn build_in_budget<T>(
        &self,
        retired: &mut MutexGuard<'_, Vec<Arc<View>>>,
        build: impl Fn(Budget) -> Result<T>,
    ) -> Result<T> {
        free_unused(retired);
        match build(Budget::Shared) {
            Err(Error::GpuMemory { .. }) => {
                self.install(retired, self.tiled_map(), None);
                let began = Instant::now();
                while !retired.is_empty() && began.elapsed() < RELEASE_WAIT {
                    std::thread::sleep(Duration::from_micros(100));
                    free_unused(retired);
                }
                build(Budget::All)
            }
            other => other,
        }
    }

    fn install(
        &self,
        retired: &mut MutexGuard<'_, Vec<Arc<View>>>,
        map: Arc<TiledMap>,
        current: Option<Arc<View>>,
    ) {
        let old =
            std::mem::replace(&mut *lock(&self.state), State { map, current, prefetched: None });
        retired.extend(old.current.into_iter().chain(old.prefetched));
        free_unused(retired);
    }
}

fn free_unused(retired: &mut Vec<Arc<View>>) {
    retired.retain(|view| Arc::strong_count(view) > 1);
}
