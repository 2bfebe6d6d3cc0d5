//! A map that has been made, and its files.

use std::path::Path;

use super::doubt::{MappedScan, Stretch, stretches};
use crate::base::cloud::Cloud;
use crate::base::config::{Backend, Config};
use crate::base::error::{Error, Result};
use crate::io::diagnostics::Warning;
use crate::io::{self, AtomicFile};
use crate::matcher::Matcher;

/// A tile's edge, in the map's leaves, before it is rounded to whole metres.
const TILE_LEAVES: f64 = 250.0;

/// What a [`Mapper`](crate::Mapper) has made.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct MadeMap {
    /// The points, one in each leaf.
    pub cloud: Cloud,
    /// A leaf's edge.
    pub leaf_m: f64,
    /// How many more there were, of things that moved.
    pub removed_points: u64,
    /// Each scan that had a pose, in order.
    pub scans: Vec<MappedScan>,
}

enum Form {
    Cloud,
    Saved,
    Tiles,
}

impl Form {
    fn of(path: &Path) -> Result<Self> {
        match path.extension().map(|it| it.to_ascii_lowercase()) {
            _ if path.is_dir() => Ok(Self::Tiles),
            None => Ok(Self::Tiles),
            Some(extension) if extension == "ndt" => Ok(Self::Saved),
            Some(extension) if extension == "pcd" || extension == "ply" => Ok(Self::Cloud),
            Some(_) => Err(Error::format(
                path,
                "a map is written as a cloud, a saved map or a folder of tiles; end its name in .pcd, \
                 .ply or .ndt, or give it no extension",
            )),
        }
    }
}

impl MadeMap {
    /// Where it may be wrong. If there is no such stretch, no fault was found.
    pub fn stretches(&self) -> Vec<Stretch> {
        stretches(&self.scans)
    }

    /// Fails if [`save`](Self::save) would refuse `path`, so that a caller can learn it before long work.
    pub fn check_path(path: impl AsRef<Path>) -> Result<()> {
        match Form::of(path.as_ref())? {
            Form::Tiles => io::check_tiles_path(path.as_ref()),
            _ => AtomicFile::check(path),
        }
    }

    /// Writes a cloud if the name ends in `.pcd` or `.ply`, a saved map if in `.ndt`, and a folder of
    /// tiles if it has no extension. An old map is replaced only by a complete new one.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<Vec<Warning>> {
        let path = path.as_ref();
        match Form::of(path)? {
            Form::Cloud => {
                io::write_cloud(path, &self.cloud).map(|()| io::write_warnings(path, &self.cloud))
            }
            Form::Tiles => {
                io::write_tiles(path, self.cloud.points(), (TILE_LEAVES * self.leaf_m).ceil())
            }
            Form::Saved => {
                let config = Config { backend: Backend::Cpu, ..Config::default() };
                Matcher::new(&self.cloud, &config)?.save(path).map(|()| Vec::new())
            }
        }
    }
}
