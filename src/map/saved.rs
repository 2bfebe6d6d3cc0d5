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

const VERSION: u32 = 1;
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
    let in_order = |cells: &[Cell]| {
        let mut cells = cells.to_vec();
        cells.sort_unstable_by_key(|cell| cell.key);
        cells
    };
    let directory = threads.map(blocks, |(&block, cells)| Entry {
        block,
        cell_count: cells.len() as u32,
        checksum: crc32fast::hash(cast_slice(&in_order(cells))),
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
    blocks.values().try_for_each(|cells| write(cast_slice(&in_order(cells))))?;
    file.commit()
}

/// An open file. It stays open, so replacing it does not disturb a matcher that is using it.
pub(crate) struct SavedMap {
    path: PathBuf,
    file: Mutex<File>,
    pub resolution_m: f64,
    pub cell_count: u64,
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
            cell_count: 0,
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

        let directory_at = (size_of::<Preamble>() + size_of::<Header>()) as u64;
        let after = |start: u64, count: u64, bytes: usize| {
            start.saturating_add(count.saturating_mul(bytes as u64))
        };
        let mut offset = after(directory_at, header.block_count, size_of::<Entry>());
        let expected = after(offset, header.cell_count, size_of::<Cell>());
        if length < expected {
            return Err(map.cut_short());
        }
        map.require(length == expected, "bytes follow its end")?;
        let mut entries = vec![Entry::zeroed(); header.block_count as usize];
        map.read_at(directory_at, cast_slice_mut(&mut entries))?;
        map.require(
            header.directory_checksum == crc32fast::hash(cast_slice(&entries)),
            "its directory fails its checksum",
        )?;
        for &entry in &entries {
            map.directory.insert(entry.block, (entry, offset));
            offset = after(offset, entry.cell_count.into(), size_of::<Cell>());
        }
        map.require(
            offset == length && map.directory.len() == entries.len(),
            "its directory does not match its cells",
        )?;
        if length <= CHECKED_BYTES {
            let checks = threads.map(map.directory.values(), |place| map.cells(place).map(drop));
            checks.into_iter().collect::<Result<()>>()?;
        }
        let Header { resolution_m, cell_count, no_returns, .. } = header;
        Ok(Self { resolution_m, cell_count, no_returns, ..map })
    }

    pub(super) fn occupied(&self) -> impl ExactSizeIterator<Item = Block> {
        self.directory.keys().copied()
    }

    pub(super) fn read(&self, window: Window, threads: &Threads) -> Result<Blocks> {
        let read = |(block, place)| Ok((block, Arc::new(self.cells(place)?)));
        threads.map(window.select(&self.directory), read).into_iter().collect()
    }

    fn cells(&self, &(entry, offset): &(Entry, u64)) -> Result<Vec<Cell>> {
        let mut cells: Vec<Cell> = bytemuck::zeroed_vec(entry.cell_count as usize);
        self.read_at(offset, cast_slice_mut(&mut cells))?;
        self.require(
            entry.checksum == crc32fast::hash(cast_slice(&cells)),
            "a block of cells fails its checksum",
        )?;
        let belongs = |cell: &Cell| block_of(cell.key) == entry.block && cell.is_possible();
        self.require(
            cells.iter().all(belongs) && cells.is_sorted_by(|a, b| a.key < b.key),
            "a block holds impossible cells",
        )?;
        Ok(cells)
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
