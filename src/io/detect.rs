//! What a path holds. Content decides; the extension only where the content has no signature.

use std::io::Read;
use std::path::Path;

use super::pcd;
use super::source::{LOOK_AHEAD_BYTES, Source};
use super::text::cells::{comment, trim};
use crate::base::error::{Error, Result};

pub(crate) const SAVED_MAP_MAGIC: &[u8; 8] = b"\x89NDTMAP\n";
const BAG_MAGICS: [&[u8]; 3] = [b"#ROSBAG V", b"\x89MCAP", b"SQLite format 3\0"];
const FORMATS: &str = "PCD, PLY, LAS, LAZ, E57, KITTI or nuScenes .bin, or text";

/// Files that are taken for clouds, and what to do about each.
const FOREIGN: [(&[u8], &str); 10] = [
    (b"CCB2", "CloudCompare's own format; export it as PLY or LAS"),
    (b"version https://git-lfs", "a Git LFS pointer, not the data; run `git lfs pull`"),
    (b"/annex/objects/", "a git-annex pointer, not the data; run `git annex get`"),
    (b"\x1f\x8b\x08", "compressed with gzip; unpack it first"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd; unpack it first"),
    (b"\xfd7zXZ\0", "compressed with xz; unpack it first"),
    (b"PK\x03\x04", "a zip archive or a workbook; unpack it, or save the sheet as CSV"),
    (b"\x93NUMPY", "a NumPy array; save it with numpy.savetxt"),
    (b"<!DOCTYPE html", "a web page, not the data; download the raw file"),
    (b"<html", "a web page, not the data; download the raw file"),
];

/// What a path holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileKind {
    /// A point cloud, or any other file: reading it says whether it is one.
    Cloud,
    /// A built map.
    SavedMap,
    /// A ROS 1 bag, an MCAP or SQLite file, or a rosbag2 folder.
    Bag,
    /// Any other folder, as of tiles or scans.
    Folder,
}

/// Tells what `path` holds from its first bytes. A pipe is left unread, and taken for a cloud.
pub fn kind_of(path: impl AsRef<Path>) -> Result<FileKind> {
    let path = path.as_ref();
    let fail = |error| Error::io(path, error);
    let metadata = path.metadata().map_err(fail)?;
    if metadata.is_dir() {
        // A recording that was killed has no metadata.yaml, so go by the storage files.
        let mut has_bag = false;
        for entry in path.read_dir().map_err(fail)? {
            let file = entry.map_err(fail)?.path();
            match extension(&file).as_str() {
                "db3" | "mcap" => has_bag = true,
                "zstd" => has_bag |= path.join("metadata.yaml").is_file(),
                "pcd" | "ply" | "las" | "laz" | "e57" | "bin"
                    if !path.join("metadata.yaml").exists() =>
                {
                    return Ok(FileKind::Folder);
                }
                _ => {}
            }
        }
        return Ok(if has_bag { FileKind::Bag } else { FileKind::Folder });
    }
    let mut head = Vec::new();
    if metadata.is_file() {
        std::fs::File::open(path)
            .and_then(|file| file.take(16).read_to_end(&mut head))
            .map_err(fail)?;
    }
    Ok(kind_from_magic(&head))
}

fn kind_from_magic(head: &[u8]) -> FileKind {
    match head {
        _ if is_saved_map(head) => FileKind::SavedMap,
        _ if BAG_MAGICS.iter().any(|magic| head.starts_with(magic)) => FileKind::Bag,
        _ => FileKind::Cloud,
    }
}

/// A magic that is cut short, or has one wrong byte, counts too: the map's reader names the damage.
fn is_saved_map(head: &[u8]) -> bool {
    let wrong = head.iter().zip(SAVED_MAP_MAGIC).filter(|(byte, magic)| byte != magic).count();
    !head.is_empty() && wrong <= usize::from(head.len() >= SAVED_MAP_MAGIC.len())
}

/// In lower case; empty if there is none.
pub(super) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    Pcd,
    Ply,
    Las,
    E57,
    Bin,
    Text,
}

/// The format whose signature `head` has.
pub(super) fn signature(head: &[u8]) -> Option<Format> {
    if head.starts_with(b"LASF") {
        return Some(Format::Las);
    }
    if head.starts_with(b"ASTM-E57") {
        return Some(Format::E57);
    }
    let lines = head.split(|byte| b"\r\n".contains(byte)).take_while(|line| is_text(line));
    let lines = lines.map(String::from_utf8_lossy);
    let lines = lines.filter(|line| !trim(line).is_empty() && comment(line).is_none());
    let keywords: Vec<_> =
        lines.take(16).filter_map(|line| Some(pcd::split_line(&line)?.0)).collect();
    let count =
        |wanted: &[&str]| keywords.iter().filter(|word| wanted.contains(&word.as_str())).count();
    if keywords.iter().take(4).any(|word| word == "PLY") && count(&["FORMAT", "ELEMENT"]) > 0 {
        return Some(Format::Ply);
    }
    let is_pcd = count(&["FIELDS", "COLUMNS"]) > 0 && count(&["SIZE", "TYPE", "WIDTH", "DATA"]) > 0;
    is_pcd.then_some(Format::Pcd)
}

fn is_text(bytes: &[u8]) -> bool {
    let end = bytes.iter().rposition(|&byte| byte != 0).map_or(bytes.len(), |last| last + 1);
    !bytes[..end].iter().any(|byte| matches!(byte, 0..=8 | 14..=25 | 28..=31))
}

/// Refuses what is known to be something else, by name.
fn refuse_foreign(source: &mut Source) -> Result<()> {
    let head = source.peek(64)?;
    let foreign = FOREIGN.iter().find(|(magic, _)| head.trim_ascii_start().starts_with(magic));
    let what = match (kind_from_magic(head), foreign) {
        _ if head.is_empty() => "empty; copy or export it again",
        (FileKind::SavedMap, _) => {
            "a saved map, which holds no points; give it as the map, by its path"
        }
        (FileKind::Bag, _) => "a ROS bag, not one cloud; give it to `Recording`",
        (_, Some((_, what))) => what,
        _ => return Ok(()),
    };
    Err(source.error(format!("the file is {what}")))
}

pub(super) fn require_text(source: &mut Source) -> Result<()> {
    refuse_foreign(source)?;
    let head = source.peek(LOOK_AHEAD_BYTES)?;
    match is_text(head) && signature(head).is_none() {
        true => Ok(()),
        false => {
            Err(source.error("it is not plain rows of numbers; check that it is the right file"))
        }
    }
}

pub(super) fn cloud_format(source: &mut Source) -> Result<Format> {
    refuse_foreign(source)?;
    let extension = extension(source.path());
    let head = source.peek(LOOK_AHEAD_BYTES)?;
    if let Some(format) = signature(head) {
        return Ok(format);
    }
    let starts = |start: &[u8]| head.trim_ascii_start().starts_with(start);
    match extension.as_str() {
        // A header that is cut short: its own reader says so best.
        "pcd" if starts(b"# .PCD") || starts(b"VERSION") || starts(b"FIELDS") => Ok(Format::Pcd),
        "ply" if starts(b"ply") => Ok(Format::Ply),
        "bin" if !head.is_ascii() && str::from_utf8(head).is_err() => Ok(Format::Bin),
        _ if is_text(head) => Ok(Format::Text),
        // A pipe has no extension.
        "bin" | "" => Ok(Format::Bin),
        _ => Err(source
            .error(format!("it is damaged, or no point cloud of a known format; give {FORMATS}"))),
    }
}
