//! A folder with a cloud for each scan, and the times that the files' names give.

use std::path::{Path, PathBuf};

use super::{Scan, ScanSource, TimeField, one_a_scan};
use crate::base::cloud::Cloud;
use crate::base::error::Result;
use crate::io::{self, digits, reader::read_timed_cloud};

/// Where KITTI keeps the scans: in an odometry sequence, and in a raw drive or its LiDAR's folder.
const KITTI_SCANS: [&str; 3] = ["velodyne", "velodyne_points/data", "data"];
/// Where it keeps their times, from the scans' folder.
const KITTI_TIMES: [&str; 4] = ["times.txt", "timestamps.txt", "../times.txt", "../timestamps.txt"];

pub(super) struct Folder {
    files: Vec<PathBuf>,
    times_s: Option<Vec<f64>>,
    next: usize,
}

impl Folder {
    pub fn open(path: &Path) -> Result<Self> {
        let below = || KITTI_SCANS.iter().find_map(|name| io::list_clouds(path.join(name)).ok());
        let files = io::list_clouds(path).or_else(|error| below().ok_or(error))?;
        let times_s: Option<Vec<_>> = files.iter().map(|file| time_in_name(&name(file))).collect();
        // Names that share a number hold the recording's time, not the scan's.
        let times_s = times_s.filter(|times_s| times_s.is_sorted_by(|a, b| a < b));
        Ok(Self { files, times_s, next: 0 })
    }
}

impl ScanSource for Folder {
    fn len(&self) -> u64 {
        self.files.len() as u64
    }

    fn has_times(&self) -> bool {
        self.times_s.is_some()
    }

    fn sidecar_times(&self) -> Result<Option<(PathBuf, Vec<f64>)>> {
        let beside = KITTI_TIMES.map(|name| self.files[0].with_file_name(name));
        let Some(file) = beside.into_iter().find(|file| file.is_file()) else { return Ok(None) };
        let times = io::read_times(&file)?;
        // A part of a sequence has its frames' numbers as names.
        let of_frame = |scan: &PathBuf| {
            times.get(name(scan).split('.').next()?.parse::<usize>().ok()?).copied()
        };
        let times = match self.files.iter().map(of_frame).collect() {
            Some(part) if times.len() > self.files.len() => part,
            _ => one_a_scan(&file, times, self.len())?,
        };
        Ok(Some((file, times)))
    }

    fn next_scan(&mut self, time_field: &TimeField, _: &mut Vec<String>) -> Option<Result<Scan>> {
        let file = self.files.get(self.next)?;
        let time_s = self.times_s.as_ref().map_or(0.0, |times_s| times_s[self.next]);
        self.next += 1;
        let (name, frame_id, topic) = (name(file), String::new(), String::new());
        let cloud = read_timed_cloud(file, time_field.name.as_deref());
        let cloud = cloud.map(|cloud| Cloud { time_unit_s: time_field.unit_s, ..cloud });
        Some(cloud.map(|cloud| Scan { time_s, name, cloud, frame_id, topic, stamp_ns: 0 }))
    }
}

pub(super) fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Whether a folder holds ROS 1 bags, with at most a map beside them.
pub(super) fn is_of_ros1_bags(folder: &Path) -> bool {
    let count = |endings: &[&str]| {
        let names =
            folder.read_dir().into_iter().flatten().flatten().map(|file| name(&file.path()));
        names.filter(|name| endings.iter().any(|end| name.to_lowercase().ends_with(end))).count()
    };
    count(&[".bag", ".bag.active"]) > 0
        && count(&[".pcd", ".ply", ".las", ".laz", ".e57", ".bin"]) < 2
}

/// The unit in which `count` is a time from 2001 to 2096, if there is one.
pub(super) fn epoch_units_per_second(count: f64) -> Option<f64> {
    [1.0, 1e3, 1e6, 1e9].into_iter().find(|units| (1e9..4e9).contains(&(count / units)))
}

/// The last time since 1970 in a name, or else its last number with a decimal point. A plain
/// small number is a frame's count.
fn time_in_name(name: &str) -> Option<f64> {
    let (mut since_1970, mut decimal, mut rest) = (None, None, name);
    while let Some(start) = rest.find(|c: char| c.is_ascii_digit()) {
        let (whole, after) = rest[start..].split_at(digits(&rest[start..]));
        let fraction = |mark| after.strip_prefix(mark).map_or("", |tail| &tail[..digits(tail)]);
        let joined = |fraction: &str| format!("{whole}.{fraction}").parse::<f64>().ok();
        match epoch_units_per_second(joined("")?) {
            Some(1.0) if matches!(fraction('_').len(), 6 | 9) => {
                return joined(fraction('_'));
            }
            Some(units) => since_1970 = Some(joined(fraction('.'))? / units),
            None if !fraction('.').is_empty() => decimal = joined(fraction('.')),
            None => {}
        }
        rest = if fraction('.').is_empty() { after } else { &after[1 + fraction('.').len()..] };
    }
    since_1970.or(decimal).filter(|time_s| time_s.is_finite())
}

#[cfg(test)]
mod tests {
    use super::time_in_name;

    #[test]
    fn names_give_times_but_counts_do_not() {
        for name in [
            "1583971570.125000000.pcd",
            "cloud_1583971570_125000000.pcd",
            "1583971570125.ply",
            "1583971570125000000.bin",
            "n015-2018-07-24-11-22-45+0800__LIDAR_TOP__1583971570125000.pcd.bin",
        ] {
            assert!((time_in_name(name).unwrap() - 1_583_971_570.125).abs() < 1e-6, "{name}");
        }
        assert_eq!(time_in_name("vlp16_12.50.pcd"), Some(12.5));
        for name in ["000096.pcd", "0000000096.bin", "scan10.pcd", "20240419120000.pcd", "é.pcd"] {
            assert_eq!(time_in_name(name), None, "{name}");
        }
    }
}
