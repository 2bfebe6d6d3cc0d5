//! The current version of a map, and how it is replaced while other threads align.
//!
//! An align takes the current view under a short lock, and keeps it to its end. Whoever builds a
//! view holds `building` alone, so aligns that the current view serves never wait for a build.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use super::atlas::Atlas;
use super::block::{Block, block_at};
use super::view::{Room, SLACK_BLOCKS, View};
use crate::engines::Chosen;
use crate::error::{Error, Result};
use crate::threads::lock;

/// How long a build that lacks memory waits for aligns to let go of the old views.
const RELEASE_WAIT: Duration = Duration::from_secs(1);

pub(crate) struct Versions {
    pub resolution_m: f64,
    state: Mutex<State>,
    /// Views that were replaced. The builder frees them, so that no align pays for that.
    building: Mutex<Vec<Arc<View>>>,
}

struct State {
    atlas: Arc<Atlas>,
    current: Option<Arc<View>>,
    /// A window built ahead. It is taken only where the very same one would have been built, so
    /// no result depends on whether it was ready.
    ahead: Option<Arc<View>>,
}

impl Versions {
    pub(crate) fn new(atlas: Atlas) -> Self {
        let resolution_m = atlas.resolution_m;
        let state = State { atlas: Arc::new(atlas), current: None, ahead: None };
        Self { resolution_m, state: Mutex::new(state), building: Mutex::default() }
    }

    pub(crate) fn atlas(&self) -> Arc<Atlas> {
        lock(&self.state).atlas.clone()
    }

    pub(crate) fn block_at(&self, position_m: &nalgebra::Vector3<f64>) -> Block {
        block_at(position_m.xy().into(), self.resolution_m)
    }

    pub(crate) fn is_whole(&self) -> bool {
        lock(&self.state).current.as_ref().is_some_and(|view| view.centre.is_none())
    }

    /// A view of the whole map, unless it has to be windowed.
    pub(crate) fn whole(&self, chosen: Chosen<'_>) -> Result<Option<Arc<View>>> {
        let current =
            || lock(&self.state).current.clone().filter(|view| view.backend == chosen.backend);
        if let Some(view) = current() {
            return Ok(view.centre.is_none().then_some(view));
        }
        let mut retired = lock(&self.building);
        if let Some(view) = current() {
            return Ok(view.centre.is_none().then_some(view));
        }
        free_unused(&mut retired);
        let view = View::whole(&self.atlas(), Room::All, chosen)?.map(Arc::new);
        self.install(&mut retired, self.atlas(), view.clone());
        Ok(view)
    }

    /// A view whose centre is within `slack` blocks of `block`.
    pub(crate) fn view(&self, block: Block, slack: i32, chosen: Chosen<'_>) -> Result<Arc<View>> {
        if let Some(view) = self.ready(block, slack, chosen) {
            return Ok(view);
        }
        if let Some(view) = self.whole(chosen)? {
            return Ok(view);
        }
        let mut retired = lock(&self.building);
        if let Some(view) = self.ready(block, slack, chosen) {
            return Ok(view);
        }
        let atlas = self.atlas();
        let view = Arc::new(
            self.with_room(&mut retired, |room| View::window(&atlas, block, room, chosen))?,
        );
        self.install(&mut retired, atlas, Some(view.clone()));
        Ok(view)
    }

    fn ready(&self, block: Block, slack: i32, chosen: Chosen<'_>) -> Option<Arc<View>> {
        let mut guard = lock(&self.state);
        let state = &mut *guard;
        let serves = |view: &Option<Arc<View>>, slack| {
            view.as_ref()
                .is_some_and(|view| view.backend == chosen.backend && view.serves(block, slack))
        };
        if !serves(&state.current, slack) {
            if !serves(&state.ahead, 0) {
                return None;
            }
            std::mem::swap(&mut state.current, &mut state.ahead);
        }
        state.current.clone()
    }

    /// Builds the window that an align at `block` would need, and leaves the current one in use.
    pub(crate) fn prepare(&self, block: Block, chosen: Chosen<'_>) -> Result<()> {
        let is_needed = || {
            let state = lock(&self.state);
            let current = state.current.as_ref().filter(|view| view.backend == chosen.backend)?;
            let is_ahead = state.ahead.as_ref().is_some_and(|view| view.serves(block, 0));
            Some(!current.serves(block, SLACK_BLOCKS) && !is_ahead)
        };
        match is_needed() {
            None => return self.view(block, SLACK_BLOCKS, chosen).map(drop),
            Some(false) => return Ok(()),
            Some(true) => {}
        }
        let mut retired = lock(&self.building);
        if is_needed() == Some(true) {
            let stale = lock(&self.state).ahead.take();
            retired.extend(stale);
            free_unused(&mut retired);
            match View::window(&self.atlas(), block, Room::Shared, chosen) {
                // The align that needs it will make room.
                Err(Error::GpuMemory { .. }) => {}
                view => lock(&self.state).ahead = Some(Arc::new(view?)),
            }
        }
        Ok(())
    }

    /// Makes `change` to the map in one step. If that fails, the map stays as it was.
    pub(crate) fn edit(
        &self,
        change: impl FnOnce(&mut Atlas) -> Result<()>,
        chosen: Chosen<'_>,
    ) -> Result<()> {
        let mut retired = lock(&self.building);
        let mut atlas = Atlas::clone(&self.atlas());
        change(&mut atlas)?;
        let atlas = Arc::new(atlas);
        let centre = lock(&self.state).current.as_ref().and_then(|view| view.centre);
        let view = self.with_room(&mut retired, |room| match centre {
            None => View::whole(&atlas, room, chosen),
            Some(centre) => match View::whole(&atlas, Room::All, chosen)? {
                None => View::window(&atlas, centre, room, chosen).map(Some),
                whole => Ok(whole),
            },
        })?;
        self.install(&mut retired, atlas, view.map(Arc::new));
        Ok(())
    }

    /// Builds beside the old views, or, if the budget does not hold both, in their place.
    fn with_room<T>(
        &self,
        retired: &mut MutexGuard<'_, Vec<Arc<View>>>,
        build: impl Fn(Room) -> Result<T>,
    ) -> Result<T> {
        free_unused(retired);
        match build(Room::Shared) {
            Err(Error::GpuMemory { .. }) => {
                self.install(retired, self.atlas(), None);
                let began = Instant::now();
                while !retired.is_empty() && began.elapsed() < RELEASE_WAIT {
                    std::thread::sleep(Duration::from_micros(100));
                    free_unused(retired);
                }
                build(Room::All)
            }
            other => other,
        }
    }

    fn install(
        &self,
        retired: &mut MutexGuard<'_, Vec<Arc<View>>>,
        atlas: Arc<Atlas>,
        current: Option<Arc<View>>,
    ) {
        let old = std::mem::replace(&mut *lock(&self.state), State { atlas, current, ahead: None });
        retired.extend(old.current.into_iter().chain(old.ahead));
        free_unused(retired);
    }
}

fn free_unused(retired: &mut Vec<Arc<View>>) {
    retired.retain(|view| Arc::strong_count(view) > 1);
}
