//! The scans that are no `PointCloud2`: Livox's `CustomMsg`, `LaserScan` and the old `PointCloud`.

use serde::Deserialize;

use super::dialect::Dialect;
use super::header::{Header, Text};
use crate::base::cloud::Cloud;
use crate::io::recording::point_times::SAME_CLOCK_S;
use crate::io::recording::{Scan, TimeField};
use crate::io::{Role, find_field, unknown_field};

#[derive(Deserialize)]
#[serde(bound = "")]
pub(super) struct CustomMsg<D: Dialect> {
    header: Header<D>,
    timebase_ns: D::Wide,
    _point_num: u32,
    _lidar_id: u8,
    _reserved: [u8; 3],
    _delimiter: D::Delimiter,
    points: Vec<CustomPoint>,
}

#[derive(Deserialize)]
struct CustomPoint {
    offset_time_ns: u32,
    xyz: [f32; 3],
    reflectivity: u8,
    _tag: u8,
    _line: u8,
}

impl<D: Dialect> CustomMsg<D> {
    /// The points' times are in nanoseconds after the stamp.
    pub fn scan(self) -> Scan {
        let start_ns = (i128::from(self.timebase_ns.into()) - self.header.time_ns()) as f64;
        // A time base on another clock is taken to be the stamp.
        let start_ns = if start_ns.abs() * 1e-9 <= SAME_CLOCK_S { start_ns } else { 0.0 };
        let points = self.points.iter();
        let mut cloud = Cloud::from(Vec::from_iter(points.clone().map(|point| point.xyz)));
        cloud.intensity = Some(points.clone().map(|point| point.reflectivity.into()).collect());
        cloud.raw_times = Some(points.map(|p| start_ns + f64::from(p.offset_time_ns)).collect());
        self.header.scan(cloud)
    }
}

#[derive(Deserialize)]
#[serde(bound = "")]
pub(super) struct LaserScan<D: Dialect> {
    header: Header<D>,
    angle_min_rad: f32,
    _angle_max_rad: f32,
    angle_increment_rad: f32,
    time_increment_s: f32,
    _scan_time_s: f32,
    range_min_m: f32,
    range_max_m: f32,
    ranges_m: Vec<f32>,
    intensities: Vec<f32>,
}

impl<D: Dialect> LaserScan<D> {
    /// A row for each beam, NaN if it has no return. Their times are in seconds after the stamp.
    pub fn scan(self) -> Scan {
        let point = |(beam, &range_m): (usize, &f32)| {
            if !(range_m.is_finite() && (self.range_min_m..=self.range_max_m).contains(&range_m)) {
                return [f32::NAN; 3];
            }
            let turned_rad = beam as f64 * f64::from(self.angle_increment_rad);
            let (sin, cos) = (f64::from(self.angle_min_rad) + turned_rad).sin_cos();
            [cos, sin, 0.0].map(|share| (share * f64::from(range_m)) as f32)
        };
        let mut cloud = Cloud::from(Vec::from_iter(self.ranges_m.iter().enumerate().map(point)));
        let (beams, step_s) = (self.ranges_m.len(), f64::from(self.time_increment_s));
        cloud.intensity = Some(self.intensities).filter(|values| values.len() == beams);
        cloud.raw_times =
            step_s.is_normal().then(|| (0..beams).map(|beam| beam as f64 * step_s).collect());
        self.header.scan(cloud)
    }
}

#[derive(Deserialize)]
#[serde(bound = "")]
pub(super) struct PointCloud<D: Dialect> {
    header: Header<D>,
    _points_delimiter: D::Delimiter,
    points: Vec<[f32; 3]>,
    _channels_delimiter: D::Delimiter,
    channels: Vec<Channel>,
}

#[derive(Deserialize)]
struct Channel {
    name: Text,
    values: Vec<f32>,
}

impl<D: Dialect> PointCloud<D> {
    pub fn scan(mut self, time_field: &TimeField) -> Result<Scan, String> {
        self.channels.retain(|channel| channel.values.len() == self.points.len());
        let values = |role| {
            let names = self.channels.iter().map(|channel| &channel.name.0);
            find_field(names, role).map(|index| &self.channels[index].values)
        };
        let mut cloud = Cloud::from(self.points);
        cloud.intensity = values(Role::Intensity).cloned();
        let (name, unit_s) = (time_field.name.as_deref(), time_field.unit_s);
        let times = values(Role::Time(name)).map(|times| times.iter().map(|&t| t.into()).collect());
        if let Some(name) = name.filter(|_| times.is_none() && !cloud.points().is_empty()) {
            let names = self.channels.into_iter().map(|channel| channel.name.0);
            return Err(unknown_field(name, &Vec::from_iter(names)));
        }
        (cloud.raw_times, cloud.time_unit_s) = (times, unit_s);
        Ok(self.header.scan(cloud))
    }
}
