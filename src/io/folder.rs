//! The clouds of a folder, in the order that people mean.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::detect::{self, extension};
use super::digits;
use super::poses::are_poses;
use super::source::{LOOK_AHEAD_BYTES, Source};
use super::text::cells;
use super::text::table::Table;
use crate::base::error::{Error, Result};

/// Always clouds: one that is damaged, or in a format that we lack, must fail and not vanish.
const CLOUD_EXTENSIONS: [&str; 8] = ["pcd", "ply", "las", "laz", "bin", "xyz", "pts", "e57"];
/// Clouds, or any other table.
const TEXT_EXTENSIONS: [&str; 7] = ["txt", "csv", "tsv", "asc", "xyzi", "xyzn", "xyzrgb"];
/// Words in the names of the tables that recordings keep beside their clouds.
const SIDECAR_WORDS: &str = "time times timestamp timestamps stamps pose poses trajectory traj \
    truth groundtruth gt guess guesses calib calibration imu gps gnss odom odometry readme license \
    licence source notes metadata index log transform extrinsics origin offset";
const PACKED_EXTENSIONS: [&str; 5] = ["gz", "zst", "xz", "bz2", "zip"];
/// Copies that editors and downloads leave behind.
const LEFTOVER_EXTENSIONS: [&str; 6] = ["bak", "orig", "old", "tmp", "part", "crdownload"];

/// The clouds directly in `folder`, in natural order. There is at least one.
pub(crate) fn list_clouds(folder: impl AsRef<Path>) -> Result<Vec<PathBuf>> {
    let mut clouds = clouds_in(folder.as_ref())?;
    if clouds.is_empty() {
        return Err(Error::format(
            folder.as_ref(),
            "the folder holds no point cloud; name the one that has the PCD, PLY, LAS, LAZ, E57, .bin \
             or text files directly in it",
        ));
    }
    sort_naturally(&mut clouds);
    Ok(clouds)
}

pub(super) fn clouds_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let fail = |error| Error::io(folder, error);
    let (mut clouds, mut tables) = (Vec::new(), Vec::new());
    for entry in folder.read_dir().map_err(fail)? {
        let path = entry.map_err(fail)?.path();
        let (name, kind) = (file_name(&path), extension(&path));
        let is_leftover = name.ends_with('~') || LEFTOVER_EXTENSIONS.contains(&kind.as_str());
        if name.starts_with('.') || is_leftover || path.is_dir() {
            continue;
        }
        let unpacked = path.with_extension("");
        let is_packed = PACKED_EXTENSIONS.contains(&kind.as_str()) && !unpacked.exists();
        let kind = if is_packed { extension(&unpacked) } else { kind };
        if CLOUD_EXTENSIONS.contains(&kind.as_str()) {
            clouds.push(path);
        } else if path.is_file() {
            let mut source = Source::open(&path)?;
            if detect::signature(source.peek(LOOK_AHEAD_BYTES)?).is_some() {
                clouds.push(path);
            } else if TEXT_EXTENSIONS.contains(&kind.as_str()) && holds_points(&mut source)? {
                tables.push(path);
            }
        }
    }
    // A table that shares its name with a cloud describes it, or is a copy.
    let stems: HashSet<_> = clouds.iter().map(|path| path.with_extension("")).collect();
    tables.retain(|path| !stems.contains(&path.with_extension("")));
    // Many tables of one name but for its digits are a series of clouds, whatever the name.
    let series = |path: &PathBuf| file_name(path).replace(char::is_numeric, "");
    let is_series = clouds.is_empty()
        && tables.len() > 1
        && tables.iter().all(|path| series(path) == series(&tables[0]));
    clouds.extend(tables.into_iter().filter(|path| is_series || !is_sidecar(path)));
    Ok(clouds)
}

/// Whether a file of this name would count among a folder's clouds, whatever it held.
pub fn is_cloud_name(path: impl AsRef<Path>) -> bool {
    CLOUD_EXTENSIONS.contains(&extension(path.as_ref()).as_str())
}

pub(super) fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Whether a text is mostly rows of three or more numbers, and those are not poses.
fn holds_points(source: &mut Source) -> Result<bool> {
    let lines = cells::sample(source)?.len();
    let table = Table::open(source, 3)?;
    let is_rows = table.sample.len() > lines / 2 || table.sample.len() >= 10;
    Ok(is_rows && !are_poses(&table.sample))
}

fn is_sidecar(path: &Path) -> bool {
    let name = file_name(path).to_lowercase();
    let mut words = name.split(|c: char| !c.is_alphabetic());
    words.any(|word| SIDECAR_WORDS.split(' ').any(|known| known == word))
}

pub(super) fn sort_naturally(paths: &mut [PathBuf]) {
    paths.sort_by_cached_key(|path| (natural_key(&file_name(path).to_lowercase()), path.clone()));
}

/// A run of a name. Numbers sort before text, and by value.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum NameSegment {
    /// The count of whole digits, those digits, and the fraction's.
    Number(usize, String, String),
    Text(char),
}

fn natural_key(name: &str) -> Vec<NameSegment> {
    let (mut parts, mut rest) = (Vec::new(), name);
    while let Some(first) = rest.chars().next() {
        let (whole, after) = rest.split_at(digits(rest));
        if whole.is_empty() {
            parts.push(NameSegment::Text(first));
            rest = &rest[first.len_utf8()..];
            continue;
        }
        let fraction = after.strip_prefix('.').map_or("", |after| &after[..digits(after)]);
        rest = if fraction.is_empty() { after } else { &after[1 + fraction.len()..] };
        let (whole, fraction) = (whole.trim_start_matches('0'), fraction.trim_end_matches('0'));
        parts.push(NameSegment::Number(whole.len(), whole.into(), fraction.into()));
    }
    parts
}
