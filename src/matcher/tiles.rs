//! Adding and removing tiles.

use std::sync::Arc;

use super::Matcher;
use crate::error::{Error, Result};
use crate::map::Atlas;
use crate::map::load::Loader;
use crate::points::Points;
use crate::progress::unwatched;

impl Matcher {
    /// Adds a tile, in place of any that has this id. Other threads may go on aligning.
    pub fn add_tile<'a>(&self, id: &str, points: impl Into<Points<'a>>) -> Result<()> {
        self.update_tiles(&[(id, points.into())], &[])
    }

    /// Removes a tile. Other threads may go on aligning.
    pub fn remove_tile(&self, id: &str) -> Result<()> {
        self.update_tiles(&[], &[id])
    }

    /// Removes some tiles and adds others in one step: an align sees all of the change or none.
    /// After an error the map is as it was.
    pub fn update_tiles(&self, add: &[(&str, Points<'_>)], remove: &[&str]) -> Result<()> {
        let mut on_progress = unwatched;
        let mut loader = Loader::new(&self.config, &self.engines.cpu, &mut on_progress);
        let mut added = Vec::new();
        for &(id, points) in add {
            added.push((id.to_owned(), Arc::new(loader.tile(points, self.resolution_m())?)));
        }
        let change = |atlas: &mut Atlas| {
            for &id in remove {
                let missing = || {
                    Error::Invalid(format!(
                        "the map has no tile {id:?} to remove; list its tile ids to see which it has"
                    ))
                };
                atlas.parts.remove(id).ok_or_else(missing)?;
            }
            atlas.parts.extend(added.iter().cloned());
            Ok(())
        };
        self.engines.attempt(|chosen| self.map.edit(change, chosen))
    }

    /// The tiles' ids, sorted. A folder's are its files' names; a lone cloud or saved map is `map`.
    pub fn tile_ids(&self) -> Vec<String> {
        self.map.atlas().parts.keys().cloned().collect()
    }
}
