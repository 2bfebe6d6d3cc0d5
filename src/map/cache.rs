//! The current version of a map and its views, replaced by read-copy-update while other threads
//! align.
//!
//! An align takes a view under a short lock, and keeps it to its end. Whoever builds a view holds
//! `building` alone, so aligns that a ready view serves never wait for a build.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::block::{Block, block_at};
use super::residents::{Residents, Role};
use super::tiled_map::TiledMap;
use super::view::{Budget, View};
use crate::base::error::{Error, Result};
use crate::base::threads::{Threads, lock};
use crate::ndt::engine::Engine;

/// How long a build that lacks memory waits for aligns to let go of the old views.
const RELEASE_WAIT: Duration = Duration::from_secs(1);

pub(crate) struct MapCache {
    pub resolution_m: f64,
    pub threads: Threads,
    state: Mutex<State>,
    building: Mutex<()>,
}

struct State {
    map: Arc<TiledMap>,
    views: Residents,
    /// The engines on which the whole map does not fit.
    windowed_on: Vec<&'static str>,
}

impl MapCache {
    pub(crate) fn new(map: TiledMap, threads: Threads) -> Self {
        let resolution_m = map.resolution_m;
        let state =
            State { map: Arc::new(map), views: Residents::default(), windowed_on: Vec::new() };
        Self { resolution_m, threads, state: Mutex::new(state), building: Mutex::default() }
    }

    pub(crate) fn tiled_map(&self) -> Arc<TiledMap> {
        lock(&self.state).map.clone()
    }

    pub(crate) fn block_at(&self, position_m: &nalgebra::Vector3<f64>) -> Block {
        block_at(position_m.xy().into(), self.resolution_m)
    }

    pub(crate) fn is_windowed(&self, engine: &dyn Engine) -> bool {
        lock(&self.state).windowed_on.contains(&engine.name())
    }

    /// A view of the whole map, unless it has to be windowed.
    pub(crate) fn whole(&self, engine: &dyn Engine) -> Result<Option<Arc<View>>> {
        let known = || {
            let state = lock(&self.state);
            match state.windowed_on.contains(&engine.name()) {
                true => Some(None),
                false => state.views.latest(engine).filter(|view| view.centre.is_none()).map(Some),
            }
        };
        if let Some(whole) = known() {
            return Ok(whole);
        }
        let _building = lock(&self.building);
        if let Some(whole) = known() {
            return Ok(whole);
        }
        self.free_retired();
        let view = View::whole(&self.tiled_map(), Budget::All, engine, &self.threads)?;
        let mut state = lock(&self.state);
        state.windowed_on.extend(view.is_none().then(|| engine.name()));
        Ok(view.map(|view| state.views.admit(Arc::new(view), Role::InUse)))
    }

    /// A view that serves `block` in that role, if one is built.
    pub(crate) fn ready(&self, block: Block, role: Role, engine: &dyn Engine) -> Option<Arc<View>> {
        lock(&self.state).views.find(block, role, engine)
    }

    /// A view that serves `block` in that role.
    pub(crate) fn view(&self, block: Block, role: Role, engine: &dyn Engine) -> Result<Arc<View>> {
        if let Some(view) = self.ready(block, role, engine) {
            return Ok(view);
        }
        if let Some(view) = self.whole(engine)? {
            return Ok(view);
        }
        let _building = lock(&self.building);
        if let Some(view) = self.ready(block, role, engine) {
            return Ok(view);
        }
        let map = self.tiled_map();
        let view = self.build_in_budget(engine, |budget| {
            View::window(&map, block, budget, engine, &self.threads)
        })?;
        let view = lock(&self.state).views.admit(Arc::new(view), role);
        self.free_retired();
        Ok(view)
    }

    /// Puts the window that is centred on `block` first among those in use, though another may serve it.
    pub(crate) fn centre_on(&self, block: Block, engine: &dyn Engine) -> Result<()> {
        let view = self.view(block, Role::Passing, engine)?;
        lock(&self.state).views.put_in_use(view);
        Ok(())
    }

    /// Builds the window that an align at `block` would need, and evicts none that is in use.
    pub(crate) fn prepare(&self, block: Block, engine: &dyn Engine) -> Result<()> {
        if lock(&self.state).views.latest(engine).is_none() {
            return self.view(block, Role::InUse, engine).map(drop);
        }
        let is_needed = || self.ready(block, Role::Prefetched, engine).is_none();
        if !is_needed() {
            return Ok(());
        }
        let _building = lock(&self.building);
        if is_needed() {
            lock(&self.state).views.make_room(Role::Prefetched);
            self.free_retired();
            match View::window(&self.tiled_map(), block, Budget::Shared, engine, &self.threads) {
                // The align that needs it will make room.
                Err(Error::GpuMemory { .. }) => {}
                view => drop(lock(&self.state).views.admit(Arc::new(view?), Role::Prefetched)),
            }
        }
        Ok(())
    }

    /// Makes `change` to the map in one step, and builds the latest view again. If that fails, the
    /// map stays as it was.
    pub(crate) fn edit(
        &self,
        change: impl FnOnce(&mut TiledMap) -> Result<()>,
        engine: &dyn Engine,
    ) -> Result<()> {
        let _building = lock(&self.building);
        let mut map = TiledMap::clone(&self.tiled_map());
        change(&mut map)?;
        let map = Arc::new(map);
        let latest = lock(&self.state).views.latest(engine).map(|it| (it.centre, it.extras()));
        let (centre, extras) = latest.unwrap_or_default();
        let view = self.build_in_budget(engine, |budget| match centre {
            None => View::whole(&map, budget, engine, &self.threads),
            Some(centre) => match View::whole(&map, Budget::All, engine, &self.threads)? {
                None => View::window(&map, centre, budget, engine, &self.threads).map(Some),
                whole => Ok(whole),
            },
        })?;
        view.iter().for_each(|view| view.build_extras(extras));
        let is_windowed = view.as_ref().is_none_or(|view| view.centre.is_some());
        let mut state = lock(&self.state);
        state.views.retire(|_| true);
        state.windowed_on = Vec::from_iter(is_windowed.then(|| engine.name()));
        view.map(|view| state.views.admit(Arc::new(view), Role::InUse));
        let _old = std::mem::replace(&mut state.map, map);
        drop(state);
        self.free_retired();
        Ok(())
    }

    /// Frees every view on `engine` but the latest in use, and says if there were any.
    pub(crate) fn shed(&self, engine: &dyn Engine) -> bool {
        let _building = lock(&self.building);
        let evict = || lock(&self.state).views.evict_one(engine, 1);
        std::iter::from_fn(evict).count() + self.free_retired() > 0
    }

    /// Frees the views on every other engine.
    pub(crate) fn keep_only(&self, engine: &dyn Engine) {
        if lock(&self.state).views.retire(|view| !view.is_on(engine)) {
            self.free_retired();
        }
    }

    /// Builds beside the other views, and evicts them one by one while the budget does not hold both.
    fn build_in_budget<T>(
        &self,
        engine: &dyn Engine,
        build: impl Fn(Budget) -> Result<T>,
    ) -> Result<T> {
        self.free_retired();
        let mut budget = Budget::Shared;
        loop {
            match build(budget) {
                Err(Error::GpuMemory { .. }) if budget == Budget::Shared => {}
                built => return built,
            }
            if lock(&self.state).views.evict_one(engine, 0).is_none_or(|left| left == 0) {
                budget = Budget::All;
            }
            let began = Instant::now();
            self.free_retired();
            while lock(&self.state).views.has_retired() && began.elapsed() < RELEASE_WAIT {
                std::thread::sleep(Duration::from_micros(100));
                self.free_retired();
            }
        }
    }

    /// Frees the evicted views that no align holds, outside the lock, and says how many.
    fn free_retired(&self) -> usize {
        let unused = lock(&self.state).views.take_unused();
        unused.len()
    }
}
