//! Bags as sources of scans. `fixtures/bags/generate.py` wrote the small ones.

use std::fs;
use std::path::{Path, PathBuf};

use ndt_match::recording::{Recording, RecordingOptions, Scan, topics};
use ndt_match::sim::Rng;

use crate::allocations::peak_bytes;
use crate::{common, options};

const FIRST_STAMP_S: f64 = 1_700_000_000.25;
const FILES: [&str; 8] = [
    "ros1_plain.bag",
    "ros1_split/drive_2.bag",
    "ros1_split/drive_10.bag",
    "ros2_db3/ros2_db3.db3",
    "ros2_file_zstd/ros2_file_zstd.db3.zstd",
    "ros2_message_zstd/ros2_message_zstd.mcap",
    "lz4.mcap",
    "bare.mcap",
];

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/bags").join(name)
}

fn find(bytes: &[u8], what: &[u8]) -> Vec<usize> {
    (0..bytes.len()).filter(|&at| bytes[at..].starts_with(what)).collect()
}

/// The scan's number, if it is exactly what the generator wrote.
fn number(scan: &Scan) -> Option<usize> {
    let number = ((scan.time_s - FIRST_STAMP_S) * 10.0).round();
    let rows = (0..24).map(f64::from);
    let points = rows.clone().map(|row| [row / 2.0 - number, row % 5.0 + 1.0, -row / 8.0]);
    let is_right = (scan.time_s - FIRST_STAMP_S - number / 10.0).abs() < 1e-6
        && scan.cloud.points().iter().eq(points)
        && scan.cloud.intensity()?.iter().copied().eq(rows.map(|row| row as f32 * 3.0));
    is_right.then_some(number as usize)
}

/// Each scan's number, `None` for an unreadable one, and the warnings.
fn read(path: &Path) -> ndt_match::Result<(Vec<Option<usize>>, Vec<String>)> {
    let mut recording = Recording::open(path, &RecordingOptions::default())?;
    let numbers = recording.by_ref().map(|scan| scan.ok().map(|scan| number(&scan).unwrap()));
    Ok((numbers.collect(), recording.take_warnings()))
}

fn read_bytes(bytes: &[u8]) -> ndt_match::Result<(Vec<Option<usize>>, Vec<String>)> {
    let file = tempfile::Builder::new().prefix("a ?#%20é").tempfile().unwrap();
    fs::write(&file, bytes).unwrap();
    read(file.path())
}

fn all_six() -> Vec<Option<usize>> {
    (0..6).map(Some).collect()
}

#[test]
fn every_container_gives_the_same_scans_at_their_header_times() {
    let folders = ["ros1_split", "ros2_db3", "ros2_file_zstd", "ros2_message_zstd"];
    let files = ["ros1_plain.bag", "lz4.mcap", "bare.mcap", "ros2_db3/metadata.yaml"];
    for name in folders.into_iter().chain(files) {
        assert_eq!(read(&fixture(name)).unwrap(), (all_six(), vec![]), "{name}");
        let topic = &topics(fixture(name)).unwrap()[0];
        assert_eq!((&*topic.name, topic.messages, topic.is_cloud()), ("/points", 6, true));
    }
}

#[test]
fn every_driver_s_layout_gives_the_same_points_and_times() {
    for (topic, per_second, is_absolute) in [
        ("/ouster", 1e9, false),
        ("/velodyne", 1.0, false),
        ("/hesai", 1.0, true),
        ("/livox", 1e9, true),
        ("/livox_offset", 1e9, false),
        ("/autoware", 1e9, false),
        ("/luminar", 1.0, true),
        ("shuffled", 1e9, true),
    ] {
        let options = options(|o| o.topic = Some(topic.into()));
        let recording = Recording::open(fixture("layouts.mcap"), &options).unwrap();
        let [scan] = &recording.map(Result::unwrap).collect::<Vec<_>>()[..] else {
            panic!("{topic}")
        };
        assert_eq!(number(scan), Some(0), "{topic}");
        let start_s = if is_absolute { FIRST_STAMP_S } else { 0.0 };
        for (row, raw) in scan.cloud.raw_times().unwrap().iter().enumerate() {
            assert!((raw / per_second - start_s - 0.004 * row as f64).abs() < 1e-6, "{topic}");
        }
    }
}

#[test]
fn a_topic_is_never_guessed() {
    let error = |name, topic: Option<&str>| {
        let options = options(|o| o.topic = topic.map(Into::into));
        Recording::open(fixture(name), &options).unwrap_err().to_string()
    };
    let several = error("layouts.mcap", None);
    assert!(["/hesai", "/ouster", "`topic`"].iter().all(|word| several.contains(word)));
    assert!(error("ros1_plain.bag", Some("/lidar")).contains("/points"));
    assert!(error("ros1_plain.bag", Some("/status")).contains("std_msgs/String"));
}

#[test]
fn a_bag_cut_anywhere_gives_what_it_has_and_says_so() {
    for name in FILES {
        let bytes = fs::read(fixture(name)).unwrap();
        let (whole, _) = read_bytes(&bytes).unwrap();
        let mut most = 0;
        for length in (0..bytes.len()).step_by(97) {
            let Ok((numbers, warnings)) = read_bytes(&bytes[..length]) else {
                assert_eq!(most, 0, "{name} at {length}");
                continue;
            };
            let good: Vec<_> = numbers.iter().copied().filter(Option::is_some).collect();
            assert!(whole.starts_with(&good) && good.len() >= most, "{name} at {length}");
            assert!(good == whole || warnings.len() == 1, "{name} at {length}");
            most = good.len();
        }
        // The file that is packed as a whole is a single zstd block.
        assert!(most + 1 >= whole.len() || name.ends_with(".zstd"), "{name}: {most}");
    }
}

#[test]
fn a_ros1_bag_whose_recorder_died_is_read_to_its_last_message() {
    for (name, scans) in [("ros1_plain.bag", 6), ("ros1_split/drive_2.bag", 4)] {
        let mut bytes = fs::read(fixture(name)).unwrap();
        let index = find(&bytes, b"index_pos=")[0] + 10;
        bytes[index..index + 8].fill(0);
        // The last chunk's size and length are still 0, and nothing follows its data.
        let size = find(&bytes, b"\x09\0\0\0size=").pop().unwrap() + 9;
        let length = u32::from_le_bytes(bytes[size + 4..size + 8].try_into().unwrap());
        bytes[size..size + 8].fill(0);
        bytes.truncate(size + 8 + length as usize);
        let (numbers, warnings) = read_bytes(&bytes).unwrap();
        assert_eq!((&numbers[..], warnings.len()), (&all_six()[..scans], 1), "{name}");
    }
}

#[test]
fn a_db3_bag_whose_recorder_died_is_read_with_its_log() {
    let (live, left) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    fs::write(live.path().join("a.db3"), fs::read(fixture(FILES[3])).unwrap()).unwrap();
    let recorder = rusqlite::Connection::open(live.path().join("a.db3")).unwrap();
    let again = "PRAGMA journal_mode = WAL; INSERT INTO messages (topic_id, timestamp, data) \
                 SELECT topic_id, timestamp, data FROM messages ORDER BY id";
    recorder.execute_batch(again).unwrap();
    for name in ["a.db3", "a.db3-wal"] {
        fs::copy(live.path().join(name), left.path().join(name)).unwrap();
    }
    assert_eq!(read(left.path()).unwrap().0, all_six().repeat(2));
    drop(recorder);
    assert_eq!(read(live.path()).unwrap().0.len(), 12);
    assert_eq!(fs::read_dir(&live).unwrap().count(), 1, "reading leaves no file behind");
}

#[test]
fn a_damaged_chunk_or_message_loses_only_its_own_scans() {
    let mut bytes = fs::read(fixture("lz4.mcap")).unwrap();
    let frame = find(&bytes, b"\x04\x22\x4d\x18")[1];
    bytes[frame + 200] ^= 0x40;
    assert_eq!(read_bytes(&bytes).unwrap().0, [Some(0), Some(1), None, None, Some(4), Some(5)]);

    let mut bytes = fs::read(fixture("ros1_plain.bag")).unwrap();
    let height = find(&bytes, b"lidar")[1] + 5;
    bytes[height..height + 8].fill(0xff);
    assert_eq!(read_bytes(&bytes).unwrap().0[..3], [Some(0), None, Some(2)]);
}

#[test]
fn a_missing_or_unreadable_part_is_reported() {
    let folder = tempfile::tempdir().unwrap();
    fs::copy(fixture("lz4.mcap"), folder.path().join("a_0.mcap")).unwrap();
    fs::write(folder.path().join("a_2.mcap"), "").unwrap();
    let metadata = "  relative_file_paths:\n  - a_0.mcap\n  - a_1.mcap\n  - a_2.mcap\n";
    fs::write(folder.path().join("metadata.yaml"), metadata).unwrap();
    let (numbers, warnings) = read(folder.path()).unwrap();
    assert_eq!(numbers, all_six());
    assert!(warnings[0].contains("lists 3 files") && warnings[1].contains("a_2.mcap"));
}

#[test]
fn metadata_is_read_in_any_style_and_is_harmless_when_broken() {
    let folder = tempfile::tempdir().unwrap();
    fs::copy(fixture("lz4.mcap"), folder.path().join("a_0.mcap")).unwrap();
    let warnings_with = |metadata: &[u8]| {
        fs::write(folder.path().join("metadata.yaml"), metadata).unwrap();
        let (numbers, warnings) = read(folder.path()).unwrap();
        assert_eq!(numbers, all_six());
        warnings
    };
    let block = "bag:\n  relative_file_paths: # two\n  - a_0.mcap\n\n  - 'a_1.mcap'\n  b: [c]\n";
    let flow = "bag: {\"relative_file_paths\": [a_0.mcap, a_1.mcap], b: [c]}";
    let windows = "\u{feff}relative_file_paths:\r\n- a_0.mcap\r\n- a_1.mcap\r\n";
    let tabs = "bag:\n\trelative_file_paths:\n\t\t- a_0.mcap\n\t\t- a_1.mcap\n";
    let wide: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    // 2⁶⁴ entries, if aliases were expanded.
    let doubling = (0..64).map(|i| format!("k{i}: &a{} [*a{i}, *a{i}]\n", i + 1));
    let bomb = format!("k: &a0 x\n{}{block}", String::from_iter(doubling));
    for metadata in
        [block, flow, windows, tabs, &bomb].map(str::as_bytes).into_iter().chain([&*wide])
    {
        let warnings = warnings_with(metadata);
        assert!(warnings.len() == 1 && warnings[0].contains("lists 2 files"), "{warnings:?}");
    }
    let (deep, open) = ("- ".repeat(100_000), "[".repeat(100_000));
    for broken in
        ["", "relative_file_paths: a\nb: c\nd: e", "relative_file_paths: ['", &deep, &open]
    {
        assert!(warnings_with(broken.as_bytes()).is_empty());
    }
    assert!(warnings_with(b"\xff\x00\x80").is_empty());
}

pub fn damaged(original: &[u8], rng: &mut Rng) -> Vec<u8> {
    let mut bytes = original.to_vec();
    for _ in 0..=rng.below(4) {
        let (at, length) = (rng.below(bytes.len() - 8), 1 << rng.below(4));
        let value = [0, 0x7f, 0xff, rng.bits() as u8][rng.below(4)];
        bytes[at..at + length].fill(value);
    }
    bytes
}

#[test]
fn random_damage_brings_no_panic_no_hang_and_no_large_allocation() {
    let (mut rng, file) = (Rng::new(1), tempfile::NamedTempFile::new().unwrap());
    let rounds = std::env::var("NDT_MATCH_FUZZ_ROUNDS").map_or(200, |n| n.parse().unwrap());
    for name in FILES {
        let original = fs::read(fixture(name)).unwrap();
        for round in 0..rounds {
            fs::write(&file, damaged(&original, &mut rng)).unwrap();
            let peak = peak_bytes(|| {
                let scans = Recording::open(&file, &RecordingOptions::default());
                assert!(scans.into_iter().flatten().take(1000).count() < 1000, "{name} {round}");
            });
            // An LZ4 frame may ask for blocks of 4 MiB, of which the decoder holds three.
            assert!(peak < 14 << 20, "{name} {round}: {peak}");
        }
    }
}

#[test]
fn memory_does_not_grow_with_the_recording() {
    let bytes = fs::read(fixture("ros1_plain.bag")).unwrap();
    let at = find(&bytes, b"index_pos=")[0] + 10;
    let index = u64::from_le_bytes(bytes[at..at + 8].try_into().unwrap()) as usize;
    let first_chunk = find(&bytes, b"\x04\0\0\0op=\x05")[0] - 4;
    let file = tempfile::NamedTempFile::new().unwrap();
    let [short, long] = [10, 300].map(|times| {
        let mut long = [&bytes[..first_chunk], &bytes[first_chunk..index].repeat(times)].concat();
        long[at..at + 8].fill(0);
        fs::write(&file, long).unwrap();
        peak_bytes(|| {
            let recording = Recording::open(&file, &RecordingOptions::default()).unwrap();
            assert_eq!(recording.flatten().count(), 6 * times);
        })
    });
    assert!(long < short + 100, "{short} {long}");
}

#[test]
fn real_bags_give_what_another_reader_found() {
    let Some(bags) = common::real_data().map(|data| data.join("bags")) else { return };
    for (folder, bag) in [
        ("luminar_ros1", "test.bag"),
        ("luminar_ros1", ""),
        ("luminar_ros2", "db3"),
        ("luminar_ros2", "mcap/mcap.mcap"),
        ("ouster_mcap", "test.mcap"),
    ] {
        let table = common::expected::rows(&bags.join(folder));
        let path = bags.join(folder).join(bag);
        let mut recording = Recording::open(path, &RecordingOptions::default()).unwrap();
        assert_eq!(recording.expected_scans(), Some(table.len() as u64));
        for row in table {
            let scan = recording.next().unwrap().unwrap();
            let points = scan.cloud.points().iter().filter(|p| p.iter().all(|v| v.is_finite()));
            let zeros = points.clone().filter(|&point| point == [0.0; 3]).count();
            let mut found = vec![scan.time_s, points.clone().count() as f64, zeros as f64];
            for pick in [f64::min, f64::max] {
                found.extend([0, 1, 2].map(|i| points.clone().map(|p| p[i]).reduce(pick).unwrap()));
            }
            for (found, expected) in found.into_iter().zip(&row) {
                assert!((found - expected.parse::<f64>().unwrap()).abs() < 1e-6, "{row:?}");
            }
            assert!(scan.cloud.raw_times().is_some() && scan.cloud.intensity().is_some());
        }
        assert!(recording.next().is_none() && recording.take_warnings().is_empty());
    }
    let error = Recording::open(bags.join("packets_only"), &RecordingOptions::default());
    let error = error.unwrap_err().to_string();
    assert!(error.contains("velodyne_msgs/msg/VelodyneScan") && error.contains("decoded"));
}

#[test]
fn a_split_bag_plays_in_the_order_of_its_metadata_or_else_of_its_numbers() {
    let order = |[first, second]: [&str; 2], listed: Option<String>| {
        let folder = tempfile::tempdir().unwrap();
        fs::copy(fixture("ros1_split/drive_2.bag"), folder.path().join(first)).unwrap();
        fs::copy(fixture("ros1_split/drive_10.bag"), folder.path().join(second)).unwrap();
        let write = |list| {
            fs::write(folder.path().join("metadata.yaml"), format!("relative_file_paths: [{list}]"))
        };
        listed.map(write).transpose().unwrap();
        read(folder.path()).unwrap().0
    };
    for listed in ["z.bag, a.bag", "drive/z.bag, drive/a.bag", "z.bag.zstd, a.bag.zstd", "z.bag"] {
        assert_eq!(order(["z.bag", "a.bag"], Some(listed.into())), all_six(), "{listed}");
    }
    assert_eq!(order(["2_drive_10_02_00.bag", "10_drive_10_10_00.bag"], None), all_six());
}
