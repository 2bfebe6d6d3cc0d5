//! Finds the files of a bag, and opens each by what its first bytes say.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use tempfile::TempPath;
use yaml_rust2::parser::{Event, Parser};

use super::wire::damaged;
use super::{Channel, ReadStep, Span, Storage, db3, mcap, ros1};
use crate::base::error::{Error, Result};
use crate::io::folder::sort_naturally;
use crate::io::recording::folder::name;
use crate::io::source::Source;
use crate::io::yaml;

pub(super) const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";
const METADATA: &str = "metadata.yaml";
/// rosbag2 writes about 250 bytes for each part.
const MAX_METADATA_BYTES: u64 = 1 << 22;

/// A part's name without its endings, if it is a part's.
fn stem(name: &str) -> Option<&str> {
    let name = name.trim_end_matches(".zstd").trim_end_matches(".active");
    let (stem, extension) = name.rsplit_once('.')?;
    let is_part = ["bag", "db3", "mcap"].iter().any(|known| extension.eq_ignore_ascii_case(known));
    // `rosbag reindex` and `compress` keep the old file as .orig.bag.
    (is_part && !stem.starts_with('.') && !stem.ends_with(".orig")).then_some(stem)
}

/// The file itself, or a folder's parts in the order of recording.
///
/// That is the order of `metadata.yaml`. Parts that it does not list follow, by the numbers in their
/// names: a recorder that was killed has written none.
pub(super) fn list(path: &Path, warnings: &mut Vec<String>) -> Result<Vec<PathBuf>> {
    let folder = match path.parent() {
        _ if path.is_dir() => path,
        Some(parent) if path.ends_with(METADATA) => &Path::new(".").join(parent),
        _ => return Ok(vec![path.to_owned()]),
    };
    let fail = |error| Error::io(folder, error);
    let mut parts = BTreeMap::new();
    for entry in folder.read_dir().map_err(fail)? {
        let file = entry.map_err(fail)?.path();
        let name = name(&file);
        let Some(stem) = stem(&name).filter(|_| file.is_file()) else { continue };
        // Playing a compressed bag leaves unpacked copies, perhaps partial, beside its parts.
        let kept = parts.entry(stem.to_owned()).or_insert(file.clone());
        *kept = file.max(kept.clone());
    }
    if parts.is_empty() {
        return Err(Error::format(folder, "it has no .bag, .db3 or .mcap file; name the bag"));
    }
    let listed = listed_parts(&folder.join(METADATA)).unwrap_or_default();
    // Old versions put the bag's folder before each name.
    let find = |entry: &String| parts.remove(stem(entry.rsplit(['/', '\\']).next()?)?);
    let mut ordered = Vec::from_iter(listed.iter().filter_map(find));
    let mut unlisted = Vec::from_iter(parts.into_values());
    sort_naturally(&mut unlisted);
    ordered.append(&mut unlisted);
    if listed.len() > ordered.len() {
        let (folder, listed, found) = (folder.display(), listed.len(), ordered.len());
        warnings
            .push(format!("{folder}: {METADATA} lists {listed} files, but only {found} are there"));
    }
    Ok(ordered)
}

/// The entries under `relative_file_paths`. Events, unlike a tree, cost no recursion and expand no
/// alias.
fn listed_parts(metadata: &Path) -> Option<Vec<String>> {
    // Opening a pipe would block.
    let mut source = metadata.is_file().then(|| Source::open(metadata))?.ok()?;
    let text = yaml::read_text(&mut source, MAX_METADATA_BYTES).ok()?;
    let mut parser = Parser::new_from_str(&text);
    let mut events = std::iter::from_fn(|| Some(parser.next_token().ok()?.0))
        .take_while(|event| *event != Event::StreamEnd);
    events.find(|event| matches!(event, Event::Scalar(key, ..) if key == "relative_file_paths"))?;
    let entry = |event| match event {
        Event::Scalar(name, ..) => Some(name),
        Event::Alias(_) => Some(String::new()),
        _ => None,
    };
    matches!(events.next()?, Event::SequenceStart(..)).then(|| events.map_while(entry).collect())
}

pub(super) fn open(path: &Path) -> Result<Box<dyn Storage>> {
    let opened = first_bytes(path).and_then(|head| match head.starts_with(ZSTD_MAGIC) {
        true => Unpacked::open(path),
        false => open_plain(path),
    });
    opened.map_err(|error| match error.kind() {
        ErrorKind::InvalidData => Error::format(path, error.to_string()),
        ErrorKind::UnexpectedEof => Error::format(path, "it ends within its header; copy it again"),
        _ => Error::io(path, error),
    })
}

fn first_bytes(path: &Path) -> io::Result<Vec<u8>> {
    if !path.metadata()?.is_file() {
        return Err(damaged("a bag cannot be read from a pipe or a device; save it to a file"));
    }
    let mut head = Vec::new();
    File::open(path)?.take(16).read_to_end(&mut head)?;
    Ok(head)
}

fn open_plain(path: &Path) -> io::Result<Box<dyn Storage>> {
    let head = first_bytes(path)?;
    Ok(if head.starts_with(ros1::MAGIC) {
        Box::new(ros1::open(File::open(path)?)?)
    } else if head.starts_with(mcap::MAGIC) {
        Box::new(mcap::open(File::open(path)?)?)
    } else if head.starts_with(db3::MAGIC) {
        Box::new(db3::Db3::open(path).map_err(|error| {
            damaged(format!(
                "it is damaged, or no ROS 2 bag ({:?}); copy it again",
                error.to_string()
            ))
        })?)
    } else {
        return Err(damaged(
            "it is no recording; give a folder of clouds, a ROS 1 bag of format 2.0, or a ROS 2 \
             .db3 or .mcap bag",
        ));
    })
}

/// A part that rosbag2 has compressed as a whole. Reading needs seeks, hence a temporary copy.
struct Unpacked {
    storage: Box<dyn Storage>,
    is_whole: bool,
    /// Last, so that it is removed after the storage is closed.
    _copy: TempPath,
}

impl Unpacked {
    fn open(path: &Path) -> io::Result<Box<dyn Storage>> {
        let no_room = |error: io::Error| {
            let folder = std::env::temp_dir();
            damaged(format!(
                "it cannot be unpacked into {} ({error}); set TMPDIR to a folder with room",
                folder.display()
            ))
        };
        let mut copy = tempfile::Builder::new().prefix("ndt-match-").tempfile().map_err(no_room)?;
        let (mut decoder, mut buffer) = (zstd::Decoder::new(File::open(path)?)?, vec![0; 1 << 17]);
        let is_whole = loop {
            match decoder.read(&mut buffer) {
                Ok(0) => break true,
                Ok(count) => copy.write_all(&buffer[..count]).map_err(no_room)?,
                Err(_) => break false,
            }
        };
        let copy = copy.into_temp_path();
        if !is_whole && copy.metadata()?.len() == 0 {
            return Err(damaged("it is cut short or damaged from its start; copy it again"));
        }
        Ok(Box::new(Self { storage: open_plain(&copy)?, is_whole, _copy: copy }))
    }
}

impl Storage for Unpacked {
    fn channels(&mut self) -> (BTreeMap<u32, Channel>, bool) {
        let (channels, is_whole) = self.storage.channels();
        (channels, is_whole && self.is_whole)
    }

    fn spans(&mut self, wanted: &[u32]) -> Vec<Span> {
        self.storage.spans(wanted)
    }

    fn seek(&mut self, range: Range<i64>) {
        self.storage.seek(range);
    }

    fn next_message(&mut self, wanted: &[u32]) -> ReadStep {
        self.storage.next_message(wanted)
    }
}
