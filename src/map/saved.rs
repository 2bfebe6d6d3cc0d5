//! The saved map's file. `docs/maps.md` defines the format, which every release must open.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use bytemuck::{Pod, Zeroable, bytes_of, bytes_of_mut, cast_slice, cast_slice_mut};

use super::block::{Block, Blocks, Window, block_of};
use crate::base::config::RESOLUTIONS_M;
use crate::base::error::{Error, Result};
use crate::base::threads::{Threads, lock};
use crate::io::{AtomicFile, SAVED_MAP_MAGIC};
use crate::ndt::cell::Cell;
use crate::ndt::engine::MapSize;
use crate::ndt::surface_points::{CellPoints, MAX_STAND_INS, SurfacePoint};
use crate::ndt::voxelize::Group;

const VERSION: u32 = 2;
/// Up to this length all blocks are checked at once. Beyond it, each is checked when it is read.
const CHECKED_BYTES: u64 = 256 << 20;
const REMEDY: &str = "copy it again, or build it again from its cloud";

const _: () = assert!(cfg!(target_endian = "little"), "the structs below are the file's bytes");

/// The same in every version, so that any release can tell a newer file from a damaged one.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Pod, Zeroable)]
struct Preamble {
    magic: [u8; 8],
    version: u32,
    checksum: u32,
}

impl Preamble {
    fn new(version: u32) -> Self {
        let open = Self { magic: *SAVED_MAP_MAGIC, version, checksum: 0 };
        Self { checksum: checksum_of(&open), ..open }
    }
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Header {
    resolution_m: f64,
    block_count: u64,
    cell_count: u64,
    no_returns: u64,
    directory_checksum: u32,
    checksum: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Entry {
    block: Block,
    cell_count: u32,
    checksum: u32,
    /// Version 1 ends before this, and has no surface points.
    point_count: u32,
}

/// A block as the file holds it: its cells in order, their counts of surface points, and those.
fn block_bytes(group: &Group) -> Vec<u8> {
    let (mut cells, mut surfaces) = (group.cells.clone(), Vec::from_iter(&group.surfaces));
    cells.sort_unstable_by_key(|cell| cell.key);
    surfaces.sort_unstable_by_key(|surface| surface.key);
    let mut bytes = cast_slice(&cells).to_vec();
    bytes.extend(surfaces.iter().flat_map(|surface| (surface.count() as u32).to_le_bytes()));
    surfaces.iter().for_each(|surface| bytes.extend_from_slice(cast_slice(surface.points())));
    bytes
}

/// Of a struct's bytes before its last field, which is where the checksum goes.
fn checksum_of<T: Pod>(value: &T) -> u32 {
    crc32fast::hash(&bytes_of(value)[..size_of::<T>() - 4])
}

pub(super) fn write(
    mut file: AtomicFile,
    path: &Path,
    blocks: &Blocks,
    resolution_m: f64,
    no_returns: u64,
    threads: &Threads,
) -> Result<()> {
    let directory = threads.map(blocks, |(&block, group)| Entry {
        block,
        cell_count: group.cells.len() as u32,
        checksum: crc32fast::hash(&block_bytes(group)),
        point_count: group.size().surface_points as u32,
    });
    let mut header = Header {
        resolution_m,
        block_count: directory.len() as u64,
        cell_count: directory.iter().map(|entry| u64::from(entry.cell_count)).sum(),
        no_returns,
        directory_checksum: crc32fast::hash(cast_slice(&directory)),
        checksum: 0,
    };
    header.checksum = checksum_of(&header);
    let mut write = |bytes: &[u8]| file.write_all(bytes).map_err(|error| Error::io(path, error));
    write(bytes_of(&Preamble::new(VERSION)))?;
    write(bytes_of(&header))?;
    write(cast_slice(&directory))?;
    blocks.values().try_for_each(|group| write(&block_bytes(group)))?;
    file.commit()
}

/// An open file. It stays open, so replacing it does not disturb a matcher that is using it.
pub(crate) struct SavedMap {
    path: PathBuf,
    file: Mutex<File>,
    pub resolution_m: f64,
    version: u32,
    pub size: MapSize,
    pub no_returns: u64,
    /// Each block's entry, and where its cells start.
    directory: BTreeMap<Block, (Entry, u64)>,
}

impl SavedMap {
    pub(crate) fn open(path: &Path, threads: &Threads) -> Result<Self> {
        let file = File::open(path).map_err(|error| Error::io(path, error))?;
        let length = file.metadata().map_err(|error| Error::io(path, error))?.len();
        let mut map = Self {
            path: path.to_owned(),
            file: Mutex::new(file),
            resolution_m: 0.0,
            version: VERSION,
            size: MapSize::default(),
            no_returns: 0,
            directory: BTreeMap::new(),
        };

        let (mut preamble, mut header) = (Preamble::zeroed(), Header::zeroed());
        map.read_at(0, bytes_of_mut(&mut preamble))?;
        map.require(
            preamble == Preamble::new(preamble.version) && preamble.version > 0,
            "its first bytes fail their checksum",
        )?;
        if preamble.version > VERSION {
            let problem = format!(
                "the saved map is of format version {}, which is newer than this release's \
                 {VERSION}; upgrade ndt-match, or build the map again",
                preamble.version
            );
            return Err(Error::format(path, problem));
        }
        map.read_at(size_of::<Preamble>() as u64, bytes_of_mut(&mut header))?;
        map.require(header.checksum == checksum_of(&header), "its header fails its checksum")?;
        map.require(RESOLUTIONS_M.contains(&header.resolution_m), "its resolution is impossible")?;

        map.version = preamble.version;
        let directory_at = (size_of::<Preamble>() + size_of::<Header>()) as u64;
        let entry_bytes = size_of::<Entry>() - if map.has_points() { 0 } else { 4 };
        let directory_bytes = header.block_count.saturating_mul(entry_bytes as u64);
        let mut offset = directory_at.saturating_add(directory_bytes);
        if length < offset {
            return Err(map.cut_short());
        }
        let mut directory = vec![0; directory_bytes as usize];
        map.read_at(directory_at, &mut directory)?;
        map.require(
            header.directory_checksum == crc32fast::hash(&directory),
            "its directory fails its checksum",
        )?;
        for bytes in directory.chunks(entry_bytes) {
            let mut entry = Entry::zeroed();
            bytes_of_mut(&mut entry)[..entry_bytes].copy_from_slice(bytes);
            map.directory.insert(entry.block, (entry, offset));
            offset = offset.saturating_add(map.stored_bytes(&entry));
            map.size.cells += u64::from(entry.cell_count);
            map.size.surface_points += u64::from(entry.point_count);
        }
        if length < offset {
            return Err(map.cut_short());
        }
        map.require(length == offset, "bytes follow its end")?;
        map.require(
            map.size.cells == header.cell_count && map.directory.len() as u64 == header.block_count,
            "its directory does not match its cells",
        )?;
        if !map.has_points() {
            map.size.surface_points = map.size.cells * MAX_STAND_INS as u64;
        }
        if length <= CHECKED_BYTES {
            let checks = threads.map(map.directory.values(), |place| map.stored(place).map(drop));
            checks.into_iter().collect::<Result<()>>()?;
        }
        let Header { resolution_m, no_returns, .. } = header;
        Ok(Self { resolution_m, no_returns, ..map })
    }

    fn has_points(&self) -> bool {
        self.version > 1
    }

    fn stored_bytes(&self, entry: &Entry) -> u64 {
        let cell_bytes = size_of::<Cell>() as u64 + if self.has_points() { 4 } else { 0 };
        cell_bytes * u64::from(entry.cell_count) + 4 * u64::from(entry.point_count)
    }

    pub(super) fn occupied(&self) -> impl ExactSizeIterator<Item = Block> {
        self.directory.keys().copied()
    }

    pub(super) fn read(&self, window: Window, threads: &Threads) -> Result<Blocks> {
        let read = |(block, place)| Ok((block, Arc::new(self.group(place)?)));
        threads.map(window.select(&self.directory), read).into_iter().collect()
    }

    fn group(&self, place: &(Entry, u64)) -> Result<Group> {
        let (cells, words) = self.stored(place)?;
        let (counts, points) = words.split_at(words.len().min(cells.len()));
        let (store, mut end) = (Arc::new(cast_slice(points).to_vec()), 0u32);
        let next = |(cell, &count): (&Cell, &u32)| {
            let start = end;
            end = end.saturating_add(count).min(store.len() as u32);
            CellPoints::within(cell.key, &store, start..end)
        };
        let surfaces = match self.has_points() {
            true => cells.iter().zip(counts).map(next).collect(),
            false => cells.iter().map(CellPoints::stand_in).collect(),
        };
        Ok(Group { cells, surfaces })
    }

    /// A block's cells and the words after them, checked.
    fn stored(&self, &(entry, offset): &(Entry, u64)) -> Result<(Vec<Cell>, Vec<u32>)> {
        let mut cells: Vec<Cell> = bytemuck::zeroed_vec(entry.cell_count as usize);
        let cell_bytes = size_of_val(&cells[..]) as u64;
        let mut words = vec![0u32; ((self.stored_bytes(&entry) - cell_bytes) / 4) as usize];
        self.read_at(offset, cast_slice_mut(&mut cells))?;
        self.read_at(offset + cell_bytes, cast_slice_mut(&mut words))?;
        let mut checksum = crc32fast::Hasher::new();
        checksum.update(cast_slice(&cells));
        checksum.update(cast_slice(&words));
        self.require(entry.checksum == checksum.finalize(), "a block of cells fails its checksum")?;

        let belongs = |cell: &Cell| block_of(cell.key) == entry.block && cell.is_possible();
        self.require(
            cells.iter().all(belongs) && cells.is_sorted_by(|a, b| a.key < b.key),
            "a block holds impossible cells",
        )?;
        let (counts, points) = words.split_at(words.len().min(cells.len()));
        let mut rest: &[SurfacePoint] = cast_slice(points);
        let is_thinned = |&count: &u32| {
            let points = rest.split_off(..count as usize);
            points.is_some_and(|points| points.is_sorted_by(|a, b| a.leaf() < b.leaf()))
        };
        self.require(
            counts.iter().all(is_thinned) && rest.is_empty(),
            "a block holds impossible surface points",
        )?;
        Ok((cells, words))
    }

    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> Result<()> {
        let mut file = lock(&self.file);
        file.seek(SeekFrom::Start(offset)).and_then(|_| file.read_exact(bytes)).map_err(|error| {
            match error.kind() {
                std::io::ErrorKind::UnexpectedEof => self.cut_short(),
                _ => Error::io(&self.path, error),
            }
        })
    }

    fn cut_short(&self) -> Error {
        Error::format(&self.path, format!("the saved map is cut short; {REMEDY}"))
    }

    fn require(&self, holds: bool, problem: &str) -> Result<()> {
        if holds {
            Ok(())
        } else {
            Err(Error::format(&self.path, format!("the saved map is damaged: {problem}; {REMEDY}")))
        }
    }
}
