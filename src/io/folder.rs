//! The clouds of a folder, in the order that people mean.

use std::path::{Path, PathBuf};

use super::detect::{self, extension};
use super::source::{LOOK_AHEAD_BYTES, Source};
use crate::error::{Error, Result};

/// Always clouds: one that is damaged, or in a format that we lack, must fail and not vanish.
const CLOUD_EXTENSIONS: [&str; 8] = ["pcd", "ply", "las", "laz", "bin", "xyz", "pts", "e57"];
/// Clouds, or any other table.
const TEXT_EXTENSIONS: [&str; 7] = ["txt", "csv", "tsv", "asc", "xyzi", "xyzn", "xyzrgb"];
/// Words in the names of the tables that recordings keep beside their clouds.
const SIDECAR_WORDS: &str = "time times timestamp timestamps stamps pose poses trajectory traj \
    truth groundtruth gt guess guesses calib calibration imu gps gnss odom odometry readme license \
    licence source notes metadata index log transform extrinsics origin offset";
/// Copies that editors and downloads leave behind.
const LEFTOVER_EXTENSIONS: [&str; 6] = ["bak", "orig", "old", "tmp", "part", "crdownload"];

/// The clouds directly in `folder`, in natural order. There is at least one.
pub(crate) fn list_clouds(folder: impl AsRef<Path>) -> Result<Vec<PathBuf>> {
    let folder = folder.as_ref();
    let fail = |error| Error::io(folder, error);
    let mut clouds = Vec::new();
    for entry in folder.read_dir().map_err(fail)? {
        let path = entry.map_err(fail)?.path();
        if is_cloud(&path)? {
            clouds.push(path);
        }
    }
    if clouds.is_empty() {
        return Err(Error::format(
            folder,
            "the folder holds no point cloud; name the one that has the PCD, PLY, LAS, LAZ, .bin \
             or text files directly in it",
        ));
    }
    sort_naturally(&mut clouds);
    Ok(clouds)
}

pub(super) fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn is_cloud(path: &Path) -> Result<bool> {
    let (name, extension) = (file_name(path).to_lowercase(), extension(path));
    let is_leftover = name.ends_with('~') || LEFTOVER_EXTENSIONS.contains(&extension.as_str());
    if name.starts_with('.') || is_leftover || path.is_dir() {
        return Ok(false);
    }
    if CLOUD_EXTENSIONS.contains(&extension.as_str()) {
        return Ok(true);
    }
    if !path.is_file() {
        return Ok(false);
    }
    if TEXT_EXTENSIONS.contains(&extension.as_str()) {
        let mut words = name.split(|c: char| !c.is_alphabetic());
        return Ok(!words.any(|word| SIDECAR_WORDS.split(' ').any(|known| known == word)));
    }
    Ok(detect::signature(Source::open(path)?.peek(LOOK_AHEAD_BYTES)?).is_some())
}

fn sort_naturally(paths: &mut [PathBuf]) {
    paths.sort_by_cached_key(|path| (natural_key(&file_name(path).to_lowercase()), path.clone()));
}

/// A run of a name. Numbers sort before text, and by value.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    /// The count of whole digits, those digits, and the fraction's.
    Number(usize, String, String),
    Text(char),
}

fn natural_key(name: &str) -> Vec<Part> {
    let digits = |text: &str| text.bytes().take_while(u8::is_ascii_digit).count();
    let (mut parts, mut rest) = (Vec::new(), name);
    while let Some(first) = rest.chars().next() {
        let (whole, after) = rest.split_at(digits(rest));
        if whole.is_empty() {
            parts.push(Part::Text(first));
            rest = &rest[first.len_utf8()..];
            continue;
        }
        let fraction = after.strip_prefix('.').map_or("", |after| &after[..digits(after)]);
        rest = if fraction.is_empty() { after } else { &after[1 + fraction.len()..] };
        let (whole, fraction) = (whole.trim_start_matches('0'), fraction.trim_end_matches('0'));
        parts.push(Part::Number(whole.len(), whole.into(), fraction.into()));
    }
    parts
}
