//! E57: every scan of the file, placed by its pose. `e57` reads the pages and unpacks the records.

use std::fs::File;
use std::io::{BufReader, Seek};

use e57::{E57Reader, PointCloud, PointCloudReaderRaw, RecordDataType, RecordName, RecordValue};
use nalgebra::{Isometry3, Point3, Quaternion, UnitQuaternion};
use self_cell::{MutBorrow, self_cell};

use super::chunk::{Chunk, Decoder, Opened};
use super::source::Source;
use crate::base::error::{Error, Result};
use crate::base::points::is_return;

type Input = BufReader<File>;
type Records<'a> = PointCloudReaderRaw<'a, Input>;

self_cell!(
    /// The file, and the records of one scan in it.
    struct Cursor {
        owner: MutBorrow<E57Reader<Input>>,
        #[not_covariant]
        dependent: Records,
    }
);

/// One station: where its values are in a record, and its pose.
struct Station {
    scan: PointCloud,
    coordinates: [usize; 3],
    is_spherical: bool,
    /// Anything but 0 there means that the ray had no return.
    invalid: Option<usize>,
    intensity: Option<usize>,
    time: Option<usize>,
    file_from_scan: Isometry3<f64>,
}

impl Station {
    fn new(scan: PointCloud) -> Result<Self, &'static str> {
        use RecordName::*;
        let find = |name| scan.prototype.iter().position(|record| record.name == name);
        let all = |names: [RecordName; 3]| match names.map(find) {
            [Some(a), Some(b), Some(c)] => Some([a, b, c]),
            _ => None,
        };
        let cartesian = all([CartesianX, CartesianY, CartesianZ]);
        let coordinates = cartesian.or(all([SphericalRange, SphericalAzimuth, SphericalElevation]));
        // A constant takes no bits, and `e57` would unpack constants alone without end.
        let is_constant = |record: &e57::Record| match record.data_type {
            RecordDataType::Integer { min, max }
            | RecordDataType::ScaledInteger { min, max, .. } => min >= max,
            _ => false,
        };
        if scan.prototype.iter().all(is_constant) {
            return Err("all the points of a scan have the same values");
        }
        let e57::Transform { rotation: q, translation: t } =
            scan.transform.clone().unwrap_or_default();
        let rotation = UnitQuaternion::try_new(Quaternion::new(q.w, q.x, q.y, q.z), 0.5);
        let pose = rotation.map(|rotation| Isometry3::from_parts([t.x, t.y, t.z].into(), rotation));
        let pose = pose.filter(|pose| pose.to_matrix().iter().all(|value| value.is_finite()));
        Ok(Self {
            coordinates: coordinates.ok_or("a scan has no coordinates")?,
            is_spherical: cartesian.is_none(),
            invalid: find(cartesian.map_or(SphericalInvalidState, |_| CartesianInvalidState)),
            intensity: find(Intensity),
            time: find(TimeStamp),
            file_from_scan: pose.ok_or("a scan's pose is no rotation and translation")?,
            scan,
        })
    }

    fn value(&self, record: &[RecordValue], index: usize) -> f64 {
        record[index].to_f64(&self.scan.prototype[index].data_type).unwrap_or(f64::NAN)
    }

    /// NaN for a no-return, which the pose must not turn into a point.
    fn point(&self, record: &[RecordValue]) -> [f64; 3] {
        let mut point = self.coordinates.map(|index| self.value(record, index));
        if self.is_spherical {
            let [range, azimuth, elevation] = point;
            let across = range * elevation.cos();
            point = [across * azimuth.cos(), across * azimuth.sin(), range * elevation.sin()];
        }
        match is_return(point) && self.invalid.is_none_or(|index| self.value(record, index) == 0.0)
        {
            true => (self.file_from_scan * Point3::from(point)).into(),
            false => [f64::NAN; 3],
        }
    }
}

fn damaged(source: &Source, error: e57::Error) -> Error {
    source.damaged(super::quoted(&error.to_string()))
}

pub(super) fn open(source: &mut Source) -> Result<Opened> {
    let mut input = BufReader::new(source.take_seekable()?.0);
    input.rewind().map_err(|error| Error::io(source.path(), error))?;
    let file = E57Reader::new(input).map_err(|error| damaged(source, error))?;
    let scans = file.pointclouds().into_iter().filter(|scan| scan.records > 0);
    let stations = scans.map(Station::new).collect::<Result<Vec<_>, _>>();
    let mut stations = stations.map_err(|problem| source.damaged(problem))?;
    let has_intensity = stations.iter().any(|station| station.intensity.is_some());
    // Each scan's times count from its own start.
    let lone = stations.first().filter(|_| stations.len() == 1);
    let has_time = lone.is_some_and(|station| station.time.is_some());
    let fields = ["x", "y", "z"].into_iter().chain(has_intensity.then_some("intensity"));
    let rows =
        stations.iter().fold(0u64, |rows, station| rows.saturating_add(station.scan.records));
    let viewpoint_m = lone.map(|station| station.file_from_scan.translation.into());
    let plural = if lone.is_some() { "" } else { "s" };
    let format = format!("E57 of {} scan{plural}", stations.len());
    stations.reverse();
    Ok(Opened {
        format,
        fields: fields.chain(has_time.then_some("time")).map(str::to_owned).collect(),
        declared_rows: Some(rows),
        // The standard has only metres, but some writers ignore that.
        unit: None,
        viewpoint_m,
        declares_floats: false,
        decoder: Box::new(E57 {
            file: Some(file),
            current: None,
            stations,
            has_intensity,
            has_time,
        }),
    })
}

struct E57 {
    /// Between two scans.
    file: Option<E57Reader<Input>>,
    current: Option<(Station, Cursor)>,
    /// Those that are unread, the next one last.
    stations: Vec<Station>,
    has_intensity: bool,
    has_time: bool,
}

impl E57 {
    fn fill(&mut self, max_rows: usize, chunk: &mut Chunk) -> e57::Result<()> {
        while chunk.doubles.len() < max_rows {
            let Some((station, cursor)) = &mut self.current else {
                let Some((station, file)) = self.stations.pop().zip(self.file.take()) else {
                    break;
                };
                let cursor = Cursor::try_new(MutBorrow::new(file), |file| {
                    file.borrow_mut().pointcloud_raw(&station.scan)
                })?;
                self.current = Some((station, cursor));
                continue;
            };
            let Some(record) =
                cursor.with_dependent_mut(|_, records| records.next()).transpose()?
            else {
                self.file = self.current.take().map(|(_, cursor)| cursor.into_owner().into_inner());
                continue;
            };
            chunk.doubles.push(station.point(&record));
            if chunk.wants_extras {
                let value =
                    |index: Option<usize>| index.map_or(f64::NAN, |at| station.value(&record, at));
                chunk.intensity.extend(self.has_intensity.then(|| value(station.intensity) as f32));
                chunk.raw_times.extend(self.has_time.then(|| value(station.time)));
            }
        }
        Ok(())
    }
}

impl Decoder for E57 {
    fn decode(&mut self, source: &mut Source, max_rows: usize, chunk: &mut Chunk) -> Result<()> {
        self.fill(max_rows, chunk).map_err(|error| damaged(source, error))
    }
}
