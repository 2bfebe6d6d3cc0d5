//! The views that are kept built, and which of them goes first: the least recently used.

use std::sync::Arc;

use super::block::Block;
use super::view::{SLACK_BLOCKS, View};
use crate::ndt::engine::Engine;

/// The most windows in use: so many callers can be far apart.
const MAX_IN_USE: usize = 8;
/// A window that none of this many aligns has used was left behind, and goes when the next comes.
const STALE_USES: u64 = 64;

/// Why a view is wanted.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    /// For aligns, anywhere within its slack.
    InUse,
    /// For an align to come. It is taken only where the very same window would have been built, so
    /// no result depends on whether it was ready.
    Prefetched,
    /// For a search on its way through the map. It evicts only the search's last window.
    Passing,
}

struct Resident {
    view: Arc<View>,
    role: Role,
    last_use: u64,
}

#[derive(Default)]
pub(super) struct Residents {
    /// The most recently used comes first.
    list: Vec<Resident>,
    uses: u64,
    /// Views that were evicted. A builder frees them, so that no align pays for that.
    retired: Vec<Arc<View>>,
}

impl Residents {
    /// The view in use on `engine` that was used last.
    pub fn latest(&self, engine: &dyn Engine) -> Option<Arc<View>> {
        let latest = self.list.iter().find(|it| it.role == Role::InUse && it.view.is_on(engine));
        latest.map(|it| it.view.clone())
    }

    pub fn find(&mut self, block: Block, role: Role, engine: &dyn Engine) -> Option<Arc<View>> {
        let serves = |it: &Resident, slack| it.view.is_on(engine) && it.view.serves(block, slack);
        let slack = if role == Role::Passing { 0 } else { SLACK_BLOCKS };
        let in_use = self.list.iter().position(|it| it.role == Role::InUse && serves(it, slack));
        let index = in_use.or_else(|| self.list.iter().position(|it| serves(it, 0)))?;
        if role == Role::InUse {
            if in_use.is_none() {
                let view = self.list.remove(index).view;
                return Some(self.admit(view, role));
            }
            self.uses += 1;
            self.list[index].last_use = self.uses;
            self.list[..=index].rotate_right(1);
            return Some(self.list[0].view.clone());
        }
        Some(self.list[index].view.clone())
    }

    pub fn admit(&mut self, view: Arc<View>, role: Role) -> Arc<View> {
        self.make_room(role);
        self.uses += u64::from(role == Role::InUse);
        self.list.insert(0, Resident { view: view.clone(), role, last_use: self.uses });
        view
    }

    /// Makes a view the latest in use, whatever it was wanted for.
    pub fn put_in_use(&mut self, view: Arc<View>) {
        let had = self.list.len();
        self.list.retain(|it| !Arc::ptr_eq(&it.view, &view));
        // One that has been evicted meanwhile may be of an older map.
        if self.list.len() < had {
            self.admit(view, Role::InUse);
        }
    }

    /// Evicts what one more window in this role replaces. A whole map always stays.
    pub fn make_room(&mut self, role: Role) {
        let mut room = match role {
            Role::InUse => MAX_IN_USE,
            Role::Prefetched => self.list.iter().filter(|it| it.role == Role::InUse).count(),
            Role::Passing => 1,
        };
        let uses = self.uses;
        self.evict(|it| {
            let is_rival = it.role == role && it.view.centre.is_some();
            room = room.saturating_sub(is_rival.into());
            is_rival && (room == 0 || uses - it.last_use > STALE_USES)
        });
    }

    /// Evicts the view on `engine` that is least needed, unless only `kept` are there, and says how
    /// many are left.
    pub fn evict_one(&mut self, engine: &dyn Engine, kept: usize) -> Option<usize> {
        let on_engine = || self.list.iter().enumerate().filter(|(_, it)| it.view.is_on(engine));
        let left = on_engine().count().checked_sub(1).filter(|&left| left >= kept)?;
        let (index, _) = on_engine().max_by_key(|(index, it)| (it.role != Role::InUse, *index))?;
        self.retired.push(self.list.remove(index).view);
        Some(left)
    }

    /// Evicts the views that are unwanted, and says if there were any.
    pub fn retire(&mut self, is_unwanted: impl Fn(&View) -> bool) -> bool {
        let had = self.list.len();
        self.evict(|it| is_unwanted(&it.view));
        self.list.len() < had
    }

    fn evict(&mut self, is_evicted: impl FnMut(&mut Resident) -> bool) {
        self.retired.extend(self.list.extract_if(.., is_evicted).map(|it| it.view));
    }

    pub fn has_retired(&self) -> bool {
        !self.retired.is_empty()
    }

    pub fn take_unused(&mut self) -> Vec<Arc<View>> {
        self.retired.extract_if(.., |view| Arc::strong_count(view) == 1).collect()
    }
}
