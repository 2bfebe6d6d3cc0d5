//! Recordings: folders of clouds, bags, their other sensors and their frames.

#[path = "../common/mod.rs"]
mod common;

#[cfg(feature = "bags")]
mod allocations;
#[cfg(feature = "bags")]
mod bags;
#[cfg(feature = "bags")]
mod mapping;
#[cfg(feature = "bags")]
mod messages;
#[cfg(feature = "bags")]
mod point_fields;
mod projections;
mod transforms;

use std::fs;

use ndt_match::Cloud;
use ndt_match::io::write_cloud;
use ndt_match::recording::{Recording, RecordingOptions};

fn options(change: impl FnOnce(&mut RecordingOptions)) -> RecordingOptions {
    let mut options = RecordingOptions::default();
    change(&mut options);
    options
}

fn folder_of(names: &[&str]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for name in names {
        write_cloud(folder.path().join(name), &Cloud::from(vec![[1f32, 2.0, 3.0]])).unwrap();
    }
    folder
}

#[test]
fn a_folder_is_read_in_natural_order_past_an_unreadable_scan() {
    let folder = folder_of(&["scan10.pcd", "scan2.pcd"]);
    fs::write(folder.path().join("scan3.pcd"), "VERSION").unwrap();
    let mut recording = Recording::open(&folder, &RecordingOptions::default()).unwrap();
    assert_eq!(recording.expected_scans(), Some(3));
    assert!(recording.take_warnings()[0].contains("10 scans a second"));
    let worker = std::thread::spawn(|| {
        recording.map(|scan| scan.ok().map(|s| (s.name, s.time_s))).collect()
    });
    let scans: Vec<_> = worker.join().unwrap();
    assert_eq!(scans, [Some(("scan2.pcd".into(), 0.0)), None, Some(("scan10.pcd".into(), 0.2))]);
}

#[test]
fn times_come_from_a_file_or_a_rate_before_the_names() {
    let folder = folder_of(&["1700000000.5.pcd", "1700000000.25.pcd"]);
    let file = folder.path().join("times.txt");
    let read = |options: RecordingOptions| {
        let mut recording = Recording::open(&folder, &options).map_err(|e| e.to_string())?;
        let times_s: Vec<_> = recording.by_ref().map(|scan| scan.unwrap().time_s).collect();
        Ok::<_, String>((times_s, recording.take_warnings().len()))
    };
    let listed = |text: &str| {
        fs::write(&file, text).unwrap();
        read(options(|o| o.times = Some(file.clone())))
    };
    assert_eq!(read(options(|_| ())), Ok((vec![1_700_000_000.25, 1_700_000_000.5], 0)));
    assert_eq!(read(options(|o| o.rate_hz = Some(4.0))), Ok((vec![0.0, 0.25], 0)));
    assert_eq!(listed("3.5\n4\n"), Ok((vec![3.5, 4.0], 0)));
    assert_eq!(listed("1700000000000000\n1700000000500000\n"), Ok((vec![1.7e9, 1.7e9 + 0.5], 0)));
    assert_eq!(listed("4\n4\n"), Ok((vec![4.0, 4.0], 1)));
    assert!(listed("1\n2\n3\n").unwrap_err().contains("3 times for 2 scans"));
    assert!(read(options(|o| o.rate_hz = Some(0.0))).unwrap_err().contains("rate"));
    assert!(read(options(|o| o.topic = Some("/points".into()))).unwrap_err().contains("`topic`"));
}

#[test]
fn a_kitti_sequences_times_are_found_without_a_flag() {
    let sequence = tempfile::tempdir().unwrap();
    let scans = sequence.path().join("velodyne");
    fs::rename(folder_of(&["000000.pcd", "000001.pcd", "000003.pcd"]).keep(), &scans).unwrap();
    let read = |folder: &std::path::Path, times: &str| {
        fs::write(sequence.path().join("times.txt"), times).unwrap();
        let mut recording = Recording::open(folder, &RecordingOptions::default()).unwrap();
        let warnings = recording.take_warnings().concat();
        assert_eq!(recording.times_file().is_some(), warnings.is_empty());
        (Vec::from_iter(recording.map(|scan| scan.unwrap().time_s)), warnings)
    };
    for folder in [&scans, &scans.join("."), sequence.path()] {
        assert_eq!(
            read(folder, "0.0e+00\n1.04e-01\n2.5e-01\n"),
            (vec![0.0, 0.104, 0.25], "".into())
        );
    }
    // A part of the sequence goes by its numbers.
    assert_eq!(read(&scans, "1\n2\n3\n4\n5\n"), (vec![1.0, 2.0, 4.0], "".into()));
    let (times_s, warnings) = read(&scans, "1\n2\n");
    assert!(times_s == [0.0, 0.1, 0.2] && warnings.contains("2 times for 3 scans"), "{warnings}");
}
