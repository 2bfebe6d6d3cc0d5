//! Writing a map as a folder of tiles with Autoware's index, all at once or not at all.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::diagnostics::Warning;
use super::folder::file_name;
use super::tiles::INDEX_NAME;
use super::write::{write_cloud, write_warnings};
use super::{AtomicFile, quoted};
use crate::base::cloud::Cloud;
use crate::base::error::{Error, Result};
use crate::base::points::Points;

const TILE_PREFIX: &str = "tile_";

/// Fails if [`write_tiles`] would refuse `path`.
pub(crate) fn check_tiles_path(path: &Path) -> Result<()> {
    stage(path).map(drop)
}

/// Square PCD tiles, whose edge is whole metres. They replace an old folder of such tiles.
pub(crate) fn write_tiles(path: &Path, points: Points<'_>, tile_m: f64) -> Result<Vec<Warning>> {
    let (staging, target) = stage(path)?;
    let (new, fail) = (staging.path().join("new"), |error| Error::io(path, error));
    std::fs::create_dir(&new).map_err(fail)?;
    let mut rows_by_corner = BTreeMap::<_, Vec<usize>>::new();
    for (row, [x_m, y_m, _]) in points.iter().enumerate() {
        let corner_m = [x_m, y_m].map(|value_m| ((value_m / tile_m).floor() * tile_m) as i64);
        rows_by_corner.entry(corner_m).or_default().push(row);
    }
    let (mut index, mut warnings) =
        (format!("x_resolution: {tile_m}\ny_resolution: {tile_m}\n"), Vec::new());
    for ([x_m, y_m], rows) in rows_by_corner {
        let name = format!("{TILE_PREFIX}{x_m}_{y_m}.pcd");
        let tile = Cloud::from(Vec::from_iter(rows.into_iter().map(|row| points.at(row))));
        write_cloud(new.join(&name), &tile)?;
        warnings.extend(write_warnings(&name, &tile));
        index += &format!("{name}: [{x_m}, {y_m}]\n");
    }
    let mut file = AtomicFile::create(new.join(INDEX_NAME))?;
    io::Write::write_all(&mut file, index.as_bytes()).map_err(fail)?;
    file.commit()?;
    // The old tiles go with the staging folder.
    if target.exists() { exchange(&new, &target) } else { std::fs::rename(&new, &target) }
        .map_err(fail)?;
    warnings.dedup();
    Ok(warnings)
}

/// A hidden folder beside the one that `path` leads to, and that one.
fn stage(path: &Path) -> Result<(TempDir, PathBuf)> {
    let fail = |error| Error::io(path, error);
    let target = if path.exists() { path.canonicalize() } else { std::path::absolute(path) }
        .map_err(fail)?;
    for entry in
        target.exists().then(|| target.read_dir()).transpose().map_err(fail)?.into_iter().flatten()
    {
        let name = file_name(&entry.map_err(fail)?.path());
        if name != INDEX_NAME && !(name.starts_with(TILE_PREFIX) && name.ends_with(".pcd")) {
            let problem = format!(
                "the tiles would replace this folder, and with it {}; name a new or an empty folder",
                quoted(&name)
            );
            return Err(Error::format(path, problem));
        }
    }
    let staging = tempfile::Builder::new()
        .prefix(".ndt-match-")
        .tempdir_in(target.parent().unwrap_or(&target));
    Ok((staging.map_err(fail)?, target))
}

#[cfg(any(target_os = "linux", target_os = "macos"))]
fn exchange(new: &Path, old: &Path) -> io::Result<()> {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    Ok(renameat_with(CWD, new, CWD, old, RenameFlags::EXCHANGE)?)
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
fn exchange(_: &Path, _: &Path) -> io::Result<()> {
    Err(io::Error::other(
        "this system cannot swap two folders at once, so the old one must go first",
    ))
}
