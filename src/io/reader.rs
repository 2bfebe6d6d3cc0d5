//! Reading a cloud of any format, whole or in chunks.

use std::path::Path;

use nalgebra::Vector3;

use super::chunk::{Chunk, Opened};
use super::detect::{self, Format};
use super::fields::unknown_field;
use super::source::Source;
use super::{bin, e57, las, pcd, ply, text};
use crate::base::cloud::{Cloud, Coordinates, LeftOut, Unit};
use crate::base::error::Result;
use crate::base::points::Points;
use crate::base::quantile::median;
use crate::base::threads::Threads;

const STREAM_ROWS: usize = 1 << 20;
/// Few enough to stay in the cache between the read and the copy.
const CACHED_ROWS: usize = 1 << 14;

/// Reads a whole cloud with its intensities and times. The content decides the format.
///
/// Every row is kept, NaN and 0,0,0 too, but for those that a LAS file marks as withheld or as noise.
/// Floats stay floats, and anything wider becomes doubles.
pub fn read_cloud(path: impl AsRef<Path>) -> Result<Cloud> {
    read_timed_cloud(path.as_ref(), None)
}

/// With its times from the field of this name, if one is given.
pub(super) fn read_timed_cloud(path: &Path, time_name: Option<&str>) -> Result<Cloud> {
    let mut reader = CloudReader::open_with(path, time_name, None)?;
    reader.chunk.wants_extras = true;
    let max_rows = if reader.opened.decoder.unpacks_ahead() { STREAM_ROWS } else { CACHED_ROWS };
    // Trust the header no further than the file's length bears it out.
    let plausible_rows = reader.source.remaining().unwrap_or(0) / 6;
    let expected = reader.declared_rows().unwrap_or(0).min(plausible_rows) as usize;

    let (mut floats, mut doubles) = (Vec::<[f32; 3]>::new(), Vec::<[f64; 3]>::new());
    let (mut intensity, mut raw_times) = (Vec::new(), Vec::new());
    let mut is_narrow = reader.opened.declares_floats;
    while reader.advance(max_rows)? {
        let (chunk, source) = (&reader.chunk, &reader.source);
        let points = chunk.points()?;
        // Text can have more digits than the floats that its header declares.
        let fits = |value: &f64| f64::from(*value as f32) == *value || value.is_nan();
        if is_narrow && !chunk.doubles.as_flattened().iter().all(fits) {
            is_narrow = false;
            make_room(&mut doubles, floats.len(), expected, source)?;
            doubles.extend(Points::from(&std::mem::take(&mut floats)).iter());
        }
        if is_narrow {
            make_room(&mut floats, points.len(), expected, source)?;
            let start = floats.len();
            floats.resize(start + points.len(), [0.0; 3]);
            points.copy_to(&mut floats[start..]);
        } else {
            make_room(&mut doubles, points.len(), expected, source)?;
            doubles.extend(points.iter());
        }
        make_room(&mut intensity, chunk.intensity.len(), expected, source)?;
        intensity.extend_from_slice(&chunk.intensity);
        make_room(&mut raw_times, chunk.raw_times.len(), expected, source)?;
        raw_times.extend_from_slice(&chunk.raw_times);
    }
    if let Some(name) = time_name.filter(|_| raw_times.is_empty() && reader.rows_read > 0) {
        return Err(reader.source.error(unknown_field(name, reader.fields())));
    }
    let cloud =
        Cloud::new(if is_narrow { Coordinates::F32(floats) } else { Coordinates::F64(doubles) });
    Ok(Cloud {
        intensity: Some(intensity).filter(|column| !column.is_empty()),
        raw_times: Some(raw_times).filter(|column| !column.is_empty()),
        unit: reader.unit(),
        viewpoint_m: reader.opened.viewpoint_m.filter(|&at_m| is_viewpoint(at_m, cloud.points())),
        left_out: reader.left_out(),
        ..cloud
    })
}

/// Writers that know no viewpoint put the origin. Some SLAM systems put the scan's pose in their
/// map, and leave the points about the origin: that place is outside them, and further than it.
fn is_viewpoint(at_m: [f64; 3], points: Points<'_>) -> bool {
    let is_among = || {
        let sample = points.returns().step_by(points.len() / 256 + 1).map(Vector3::from);
        let sample = Vec::from_iter(sample);
        let range_m = |from_m: Vector3<f64>| median(sample.iter().map(|it| (it - from_m).norm()));
        // From within a cloud, the median range differs by less than this from place to place.
        const WITHIN: f64 = 1.5;
        Some(range_m(at_m.into())? < (WITHIN * range_m(Vector3::zeros())?).min(1e3))
    };
    at_m != [0.0; 3] && is_among() == Some(true)
}

fn make_room<T>(column: &mut Vec<T>, more: usize, expected: usize, source: &Source) -> Result<()> {
    let more = if column.is_empty() && more > 0 { more.max(expected) } else { more };
    column.try_reserve(more).map_err(|_| {
        source.error("its points do not fit in memory; thin the cloud, or read it in chunks")
    })
}

/// Streams a cloud's coordinates through one reused buffer, so that any size takes little memory.
///
/// ```no_run
/// let mut reader = ndt_match::io::CloudReader::open("map.laz")?;
/// let mut rows = 0;
/// while let Some(points) = reader.next_chunk()? {
///     rows += points.len();
/// }
/// # Ok::<(), ndt_match::Error>(())
/// ```
pub struct CloudReader {
    source: Source,
    opened: Opened,
    chunk: Chunk,
    rows_read: u64,
    state: State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Reading,
    Ended,
    Failed,
}

impl CloudReader {
    /// Opens a file or a pipe, and reads its header.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(path.as_ref(), None, None)
    }

    /// With no `threads`, a format that needs some starts its own.
    pub(crate) fn open_with(
        path: &Path,
        time_name: Option<&str>,
        threads: Option<&Threads>,
    ) -> Result<Self> {
        let mut source = Source::open(path)?;
        let opened = match detect::cloud_format(&mut source)? {
            Format::Pcd => pcd::open(&mut source, time_name),
            Format::Ply => ply::open(&mut source, time_name),
            Format::Las => las::open(&mut source, threads),
            Format::E57 => e57::open(&mut source),
            Format::Bin => bin::open(&mut source),
            Format::Text => text::cloud::open(&mut source, time_name),
        }?;
        Ok(Self { source, opened, chunk: Chunk::default(), rows_read: 0, state: State::Reading })
    }

    /// The format in words, such as `PCD binary_compressed` or `LAZ 1.4`.
    pub fn format(&self) -> &str {
        &self.opened.format
    }

    /// The names of a point's fields.
    pub fn fields(&self) -> &[String] {
        &self.opened.fields
    }

    /// The number of rows, if the file says it in advance. Reading checks it.
    pub fn declared_rows(&self) -> Option<u64> {
        self.opened.declared_rows
    }

    /// The unit that the file declares, if it does.
    pub fn unit(&self) -> Option<Unit> {
        self.opened.unit
    }

    /// Whether its records need no decoding.
    pub(crate) fn is_raw(&self) -> bool {
        self.opened.decoder.is_raw()
    }

    /// Of the rows so far.
    pub(crate) fn left_out(&self) -> LeftOut {
        self.chunk.left_out
    }

    /// How much has been read, from 0 to 1. A pipe that declares no count stays at 0 to its end.
    pub fn progress(&self) -> f64 {
        let position = self.source.position();
        let (done, total) = match (self.declared_rows(), self.source.remaining()) {
            _ if self.state == State::Ended => return 1.0,
            (Some(rows), _) => {
                (self.rows_read + self.left_out().withheld + self.left_out().noise, rows)
            }
            (None, Some(bytes)) => (position, position + bytes),
            (None, None) => return 0.0,
        };
        (done as f64 / total.max(1) as f64).min(1.0)
    }

    /// The next rows, about a million at most, or `None` at the end.
    pub fn next_chunk(&mut self) -> Result<Option<Points<'_>>> {
        self.advance(STREAM_ROWS)?.then(|| self.chunk.points()).transpose()
    }

    /// Decodes the next chunk, and says whether it has rows.
    fn advance(&mut self, max_rows: usize) -> Result<bool> {
        match std::mem::replace(&mut self.state, State::Failed) {
            State::Failed => return Err(self.source.error("reading it has failed; open it again")),
            State::Ended => self.chunk.clear(),
            State::Reading => {
                self.chunk.clear();
                self.opened.decoder.decode(&mut self.source, max_rows, &mut self.chunk)?;
            }
        }
        let rows = self.chunk.points()?.len();
        self.rows_read += rows as u64;
        self.state = if rows > 0 { State::Reading } else { State::Ended };
        Ok(rows > 0)
    }
}

impl std::fmt::Debug for CloudReader {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter
            .debug_struct("CloudReader")
            .field("path", &self.source.path())
            .field("format", &self.format())
            .field("rows_read", &self.rows_read)
            .finish_non_exhaustive()
    }
}
