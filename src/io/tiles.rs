//! A folder of clouds as one map, with Autoware's index of where each tile lies.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::folder::{clouds_in, file_name, list_clouds, sort_naturally};
use super::source::Source;
use super::{detect, quoted, yaml};
use crate::base::error::{Error, Result};

pub(super) const INDEX_NAME: &str = "pointcloud_map_metadata.yaml";
/// What Autoware calls the folder of tiles, which lies beside the index.
const TILE_FOLDERS: [&str; 2] = ["pointcloud_map", "pointcloud_map.pcd"];

/// One cloud of a tiled map.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct TileFile {
    pub path: PathBuf,
    /// The file's name, as in Autoware.
    pub id: String,
    /// The least and the greatest x and y, if an index gives them.
    pub bounds_xy_m: Option<[[f64; 2]; 2]>,
}

type Index = BTreeMap<String, [[f64; 2]; 2]>;

/// The files that a matcher reads as the tiles of `folder`, in order. There is at least one.
pub fn tile_paths(folder: impl AsRef<Path>) -> Result<Vec<PathBuf>> {
    Ok(list_tiles(folder)?.into_iter().map(|tile| tile.path).collect())
}

/// The tiles of `folder`, or of the Autoware map that it is, in natural order. There is at least one.
pub(crate) fn list_tiles(folder: impl AsRef<Path>) -> Result<Vec<TileFile>> {
    let mut folder = folder.as_ref().to_owned();
    let inner = TILE_FOLDERS.iter().map(|name| folder.join(name)).find(|inner| inner.is_dir());
    if let Some(inner) = inner
        && clouds_in(&folder)?.is_empty()
    {
        folder = inner;
    }
    let mut paths = list_clouds(&folder)?;
    let index = match find_index(&folder)? {
        Some((path, index)) => {
            if let Some(name) = index.keys().find(|name| !folder.join(name).is_file()) {
                return Err(Error::format(
                    &path,
                    format!(
                        "it lists the tile {}, which is not in {}; restore the tile or remove its line",
                        quoted(name),
                        folder.display()
                    ),
                ));
            }
            index
        }
        None => refuse_nested_clouds(&folder).map(|()| Index::new())?,
    };
    paths.extend(index.keys().map(|name| folder.join(name)));
    sort_naturally(&mut paths);
    paths.dedup();
    let tile = |path: PathBuf| {
        let id = file_name(&path);
        TileFile { bounds_xy_m: index.get(&id).copied(), id, path }
    };
    Ok(paths.into_iter().map(tile).collect())
}

/// Clouds one folder down may be tiles, scans or an old copy: only the user knows.
fn refuse_nested_clouds(folder: &Path) -> Result<()> {
    for entry in folder.read_dir().map_err(|error| Error::io(folder, error))?.flatten() {
        let (path, name) = (entry.path(), file_name(&entry.path()));
        if !name.starts_with('.') && clouds_in(&path).is_ok_and(|clouds| !clouds.is_empty()) {
            return Err(Error::format(
                folder,
                format!(
                    "its subfolder {} holds clouds too; move them up if they are tiles, or else \
                     out of it, or name the map's file",
                    quoted(&name)
                ),
            ));
        }
    }
    Ok(())
}

fn find_index(folder: &Path) -> Result<Option<(PathBuf, Index)>> {
    let inside = folder.join(INDEX_NAME);
    if inside.exists() {
        return Ok(Some((inside.clone(), read_index(&inside)?)));
    }
    let folder = std::path::absolute(folder).map_err(|error| Error::io(folder, error))?;
    let beside = folder.with_file_name(INDEX_NAME);
    if !beside.exists() {
        return Ok(None);
    }
    // An index beside a folder of another name may be a neighbour's.
    let is_usual = TILE_FOLDERS.contains(&file_name(&folder).as_str());
    if !is_usual && TILE_FOLDERS.iter().any(|name| folder.with_file_name(name).exists()) {
        return Ok(None);
    }
    let index = read_index(&beside)?;
    let is_ours = is_usual || index.keys().any(|name| folder.join(name).exists());
    Ok(is_ours.then_some((beside, index)))
}

/// `x_resolution` and `y_resolution` are a tile's size. Every other key is a file, with its least
/// x and y.
fn read_index(path: &Path) -> Result<Index> {
    let mut source = Source::open(path)?;
    detect::require_text(&mut source)?;
    let text = yaml::read_text(&mut source, u64::MAX)?;
    let fail =
        |problem: String| source.error(format!("{problem}; correct the index, or remove it"));
    let mut entries = yaml::entries(&text).map_err(fail)?;

    let numbers = |values: &[String]| -> Option<Vec<f64>> {
        values.iter().map(|value| value.parse().ok().filter(|v: &f64| v.is_finite())).collect()
    };
    let mut size_m = |key: &str| match entries.remove(key).and_then(|v| numbers(&v)).as_deref() {
        Some(&[size_m]) if size_m > 0.0 => Ok(size_m),
        _ => Err(fail(format!("{key} must be a tile's size in metres, like 20.0"))),
    };
    let (width_m, height_m) = (size_m("x_resolution")?, size_m("y_resolution")?);
    let mut index = Index::new();
    for (key, values) in entries {
        let name = key.rsplit(['/', '\\']).next().unwrap_or_default();
        match numbers(&values).as_deref() {
            Some(&[x, y]) => index.insert(name.to_owned(), [[x, y], [x + width_m, y + height_m]]),
            // A note such as "version: 2".
            _ if !name.contains('.') => continue,
            _ => {
                return Err(fail(format!(
                    "{} must have two numbers, like [1200, 2500]",
                    quoted(&key)
                )));
            }
        };
    }
    Ok(index)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const INDEX: &str =
        "x_resolution: 20.0\ny_resolution: 25\nt10.pcd: [-20, 0] # west\nt2.pcd: [0, 0]\n";
    const ROWS: &str = "1.5 2 3\n4 5 6\n";

    fn folder_of(files: &[(&str, &[u8])]) -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        for (name, bytes) in files {
            let path = folder.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, bytes).unwrap();
        }
        folder
    }

    fn ids(files: &[(&str, &str)]) -> Result<Vec<String>> {
        let files: Vec<_> = files.iter().map(|(name, text)| (*name, text.as_bytes())).collect();
        Ok(list_tiles(folder_of(&files).path())?.into_iter().map(|tile| tile.id).collect())
    }

    #[test]
    fn clouds_come_in_natural_order_without_their_sidecars() {
        let clouds = [
            "9.5.pcd",
            "10.25.pcd",
            "10.3.pcd",
            "a.pcd.gz",
            "extra.txt",
            "Scan2.bin",
            "scan10.PLY",
        ];
        let mut files = Vec::from(clouds.map(|name| (name, ROWS)));
        files.extend([
            ("unnamed", "FIELDS x y z\nPOINTS 0\nDATA ascii\n"),
            (".hidden.pcd", ""),
            ("9.5.pcd.bak", ""),
            ("9.5.txt", ROWS),
            ("about.txt", "Recorded in 2024.\n"),
            ("times.txt", "0.1\n0.2\n"),
            ("imu.csv", ROWS),
            ("07.txt", "1 0 0 0 0 1 0 0 0 0 1 0\n"),
            ("lanelet2_map.osm", "<osm/>"),
        ]);
        assert_eq!(ids(&files).unwrap(), [&clouds[..], &["unnamed"]].concat());
    }

    #[test]
    fn the_index_is_found_however_it_is_saved_and_laid_out() {
        let block = "---\nx_resolution: 2e1\n\"y_resolution\":\t25\n./t10.pcd:\n- -20\n- 0\n't2.pcd':\n\t- 0.0\n\t- 0\n";
        let json =
            r#"{"x_resolution": 20, "y_resolution": 25, "t10.pcd": [-20, 0], "t2.pcd": [0, 0]}"#;
        let windows = format!("\u{feff}{}", INDEX.replace('\n', "\r\n"));
        let wide: Vec<_> = windows.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for index in
            [INDEX.as_bytes(), block.as_bytes(), json.as_bytes(), windows.as_bytes(), &wide]
        {
            for (tiles, named) in [(".", "."), ("cells", "cells"), ("pointcloud_map.pcd", ".")] {
                let [a, b, c] =
                    ["t2.pcd", "t10.pcd", "u.pcd"].map(|name| format!("{tiles}/{name}"));
                let folder = folder_of(&[(INDEX_NAME, index), (&a, b""), (&b, b""), (&c, b"")]);
                let tiles = list_tiles(folder.path().join(named)).unwrap();
                let bounds: Vec<_> = tiles.iter().map(|tile| tile.bounds_xy_m).collect();
                assert_eq!(
                    bounds,
                    [Some([[0.0; 2], [20.0, 25.0]]), Some([[-20.0, 0.0], [0.0, 25.0]]), None]
                );
            }
        }
    }

    #[test]
    fn a_map_with_a_part_in_doubt_is_refused() {
        let no_size = INDEX.replace("25", "0");
        let one_number = INDEX.replace("-20, ", "");
        for (other, cause) in [
            ((INDEX_NAME, INDEX), "\"t10.pcd\", which is not in"),
            ((INDEX_NAME, &no_size), "y_resolution"),
            ((INDEX_NAME, &one_number), "two numbers"),
            (("north/t3.pcd", ""), "subfolder \"north\""),
        ] {
            let message = ids(&[("t2.pcd", ""), other]).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
        assert!(ids(&[("README", "")]).unwrap_err().to_string().contains("no point cloud"));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_damaged_index_never_loses_a_tile(at in 0..INDEX.len(), splice in "[-\\[\\]{}&*:,\"\n 0-9a]{0,4}", cuts: bool) {
            let index = [&INDEX[..at], &splice, if cuts { "" } else { &INDEX[at + 1..] }].concat();
            match ids(&[(INDEX_NAME, &index), ("t2.pcd", ""), ("t10.pcd", "")]) {
                Ok(ids) => prop_assert_eq!(ids, ["t2.pcd", "t10.pcd"]),
                Err(error) => prop_assert!(error.to_string().contains(INDEX_NAME)),
            }
        }
    }
}
