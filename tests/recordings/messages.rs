//! A bag's other messages, against Python's `rosbags`. See `fixtures/messages/generate.py`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use ndt_match::nalgebra::{Matrix3, Point3, Quaternion, SMatrix, Vector3};
use ndt_match::recording::{
    Message, MessageKind, Messages, Projection, Recorded, Recording, decode, topics,
};
use ndt_match::sim::Rng;

use crate::allocations::peak_bytes;
use crate::{common, options};

const TOPICS: [&str; 7] = ["/imu", "/odom", "/fix", "/tf", "/scan", "/cloud", "/livox"];
const FILES: [&str; 4] = ["ros1.bag", "ros2/ros2.db3", "big_endian.mcap", "bare.mcap"];

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/messages").join(name)
}

fn by_rows<const N: usize>(matrix: &SMatrix<f64, N, N>) -> Vec<f64> {
    matrix.transpose().as_slice().into()
}

/// The frames and the numbers, as `dump.py` orders them.
fn values(message: &Message) -> (String, Vec<f64>) {
    match message {
        Message::Scan(scan) => {
            let mut numbers = vec![scan.time_s];
            numbers.extend(scan.cloud.points().iter().flatten());
            numbers.extend(scan.cloud.intensity().into_iter().flatten().map(|&v| f64::from(v)));
            numbers.extend(scan.cloud.raw_times().into_iter().flatten());
            (scan.frame_id.clone(), numbers)
        }
        Message::Imu(imu) => {
            let numbers = [
                &[imu.time_s],
                imu.orientation.coords.as_slice(),
                &by_rows(&imu.orientation_covariance),
                imu.angular_velocity_rad_s.as_slice(),
                &by_rows(&imu.angular_velocity_covariance),
                imu.linear_acceleration_m_s2.as_slice(),
                &by_rows(&imu.linear_acceleration_covariance),
            ];
            (imu.frame_id.clone(), numbers.concat())
        }
        Message::Odometry(odometry) => {
            let numbers = [
                &[odometry.time_s],
                odometry.position_m.as_slice(),
                odometry.orientation.coords.as_slice(),
                &by_rows(&odometry.pose_covariance),
                odometry.linear_velocity_m_s.as_slice(),
                odometry.angular_velocity_rad_s.as_slice(),
                &by_rows(&odometry.twist_covariance),
            ];
            (format!("{} {}", odometry.frame_id, odometry.child_frame_id), numbers.concat())
        }
        Message::NavSatFix(fix) => {
            let mut numbers = vec![fix.time_s, fix.status.into(), fix.service.into()];
            numbers.extend([fix.latitude_deg, fix.longitude_deg, fix.altitude_m]);
            numbers.extend(by_rows(&fix.position_covariance));
            numbers.push(fix.position_covariance_type.into());
            (fix.frame_id.clone(), numbers)
        }
        Message::Transforms(links) => {
            let frames = links.iter().flat_map(|link| [&*link.frame_id, &link.child_frame_id]);
            let numbers = links.iter().flat_map(|link| {
                [&[link.time_s], link.translation_m.as_slice(), link.rotation.coords.as_slice()]
                    .concat()
            });
            (Vec::from_iter(frames).join(" "), numbers.collect())
        }
        other => panic!("{other:?}"),
    }
}

/// The bag gives the rows of `dump.py`, in their order and with no warning.
#[track_caller]
fn assert_reads_as(bag: &Path, dump: &str) {
    let rows = Vec::from_iter(dump.lines().map(|row| Vec::from_iter(row.split('\t'))));
    let names = Vec::from_iter(BTreeSet::from_iter(rows.iter().map(|row| row[0])));
    let mut messages = Messages::open(bag, &names).unwrap();
    let read: Vec<Recorded> = messages.by_ref().map(Result::unwrap).collect();
    assert!(!rows.is_empty() && read.len() == rows.len(), "{bag:?}: {}", read.len());
    assert_eq!(messages.take_warnings(), [""; 0], "{bag:?}");
    for (recorded, row) in read.iter().zip(&rows) {
        let (frames, numbers) = values(&recorded.message);
        let expected = Vec::from_iter(row[3].split(' ').map(|word| word.parse::<f64>().unwrap()));
        assert_eq!((&*recorded.topic, &*frames, numbers.len()), (row[0], row[2], expected.len()));
        assert!((recorded.log_time_s - row[1].parse::<f64>().unwrap()).abs() < 1e-6, "{row:?}");
        // Only a laser's points are computed, and so may be rounded another way.
        let tolerance = if row[0] == "/scan" { 1e-5 } else { 0.0 };
        for (a, b) in numbers.into_iter().zip(expected) {
            assert!((a - b).abs() <= tolerance || (a.is_nan() && b.is_nan()), "{a} {b}: {row:?}");
        }
    }
}

#[test]
fn every_container_gives_every_type_in_the_order_of_recording() {
    let expected = fs::read_to_string(fixture("expected.tsv")).unwrap();
    for name in FILES.into_iter().chain(["ros2", "split_mcap"]) {
        assert_reads_as(&fixture(name), &expected);
        let is_wanted = |row: &&str| row.starts_with("/fix") || row.starts_with("/tf");
        let some = Vec::from_iter(expected.lines().filter(is_wanted)).join("\n");
        assert_reads_as(&fixture(name), &some);
    }
}

#[test]
fn real_bags_give_what_rosbags_gives() {
    let Some(data) = common::real_data() else { return };
    let probe = Command::new("python3").args(["-c", "import rosbags"]).output();
    if !probe.is_ok_and(|output| output.status.success()) {
        return common::skip("Python with rosbags", "NDT_MATCH_REQUIRE_ROSBAGS");
    }
    for name in [
        "bags/imu_odom_gnss_ros1/test1.bag",
        "bags/laser_odom_tf_ros1/subset.bag",
        "faults/livox.bag",
        "faults/legacy.bag",
    ] {
        let bag = data.join(name);
        let dump = Command::new("python3").arg(fixture("dump.py")).arg(&bag).output().unwrap();
        assert!(dump.status.success(), "{}", String::from_utf8_lossy(&dump.stderr));
        assert_reads_as(&bag, std::str::from_utf8(&dump.stdout).unwrap());
    }
}

#[test]
fn a_topic_that_cannot_be_read_is_named_with_those_that_can() {
    let error = |topic| Messages::open(fixture("ros1.bag"), &[topic]).unwrap_err().to_string();
    assert!(error("/gps").contains("no topic \"/gps\"") && error("/gps").contains("/fix (3 of"));
    assert!(error("/status").contains("std_msgs/String) is not decoded"));
    let mut messages = Messages::open(fixture("ros1.bag"), &["imu"]).unwrap();
    let [topic] = messages.topics() else { panic!("{messages:?}") };
    assert_eq!((&*topic.name, topic.kind()), ("/imu", Some(MessageKind::Imu)));
    assert_eq!(messages.next().unwrap().unwrap().topic, "imu");
}

#[test]
fn the_other_scans_are_read_by_name_but_are_not_what_is_cloud_finds() {
    let bag = fixture("ros1.bag");
    let listed = topics(&bag).unwrap();
    assert!(!listed.iter().any(|topic| topic.is_cloud()));
    let scans = listed.iter().filter(|topic| topic.kind() == Some(MessageKind::Scan));
    assert_eq!(Vec::from_iter(scans.map(|topic| &topic.name)), ["/cloud", "/livox", "/scan"]);
    let several = Recording::open(&bag, &Default::default()).unwrap_err().to_string();
    assert!(several.contains("several cloud topics"), "{several}");
    let recording = Recording::open(&bag, &options(|o| o.topic = Some("scan".into()))).unwrap();
    assert_eq!(recording.topic().unwrap().message_type, "sensor_msgs/LaserScan");
    let scans = recording.map(|scan| scan.map(|s| (s.topic, s.cloud.points().len())).unwrap());
    assert_eq!(Vec::from_iter(scans), vec![("/scan".to_owned(), 5); 3]);
}

#[test]
fn a_laser_beside_a_point_cloud2_is_not_taken_unasked() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::copy(fixture("ros2/ros2.db3"), &file).unwrap();
    let retype = "UPDATE topics SET type = 'sensor_msgs/msg/PointCloud2' WHERE name = '/status'";
    rusqlite::Connection::open(&file).unwrap().execute_batch(retype).unwrap();
    let recording = Recording::open(&file, &Default::default()).unwrap();
    assert_eq!(recording.topic().unwrap().name, "/status");
}

#[test]
fn odometry_gives_a_pose_and_a_fix_a_covariance_along_the_map_s_axes() {
    let first = |topic| Messages::open(fixture("ros1.bag"), &[topic]).unwrap().flatten().next();
    let (Some(Message::Odometry(mut odometry)), Some(Message::NavSatFix(mut fix))) =
        (first("/odom").map(|r| r.message), first("/fix").map(|r| r.message))
    else {
        panic!()
    };
    assert_eq!(odometry.parent_from_child(), None, "its quaternion is random");
    odometry.orientation = Quaternion::new(0.7, 0.0, 0.0, 0.7);
    let ahead = odometry.parent_from_child().unwrap() * Point3::new(1.0, 0.0, 0.0);
    assert!((ahead.coords - odometry.position_m - Vector3::y()).norm() < 1e-12);

    // Uncertain to the north alone, far from the zone's central meridian.
    (fix.latitude_deg, fix.longitude_deg) = (70.0, 20.0);
    fix.position_covariance = Matrix3::from_diagonal(&Vector3::y());
    let grid: Projection = "UTM 33N".parse().unwrap();
    let at = |latitude_deg| grid.project(latitude_deg, 20.0, 0.0).unwrap();
    let north = (at(70.001) - at(70.0)).normalize();
    assert!(north.x < -0.05);
    assert!((grid.covariance(&fix).unwrap() - north * north.transpose()).norm() < 1e-5);
}

#[test]
fn cdr_of_version_2_is_decoded() {
    let bytes = fs::read(fixture("tf.xcdr2")).unwrap();
    let message = decode("tf2_msgs/msg/TFMessage", "cdr", &bytes).unwrap();
    let link = [12.5, 1.0, 2.0, 3.0, 0.0, 0.0, 0.6, 0.8];
    assert_eq!(values(&message), ("base laser base laser".into(), link.repeat(2)));
    let error = |name, encoding, bytes| decode(name, encoding, bytes).unwrap_err().to_string();
    assert!(error("std_msgs/String", "cdr", &bytes).contains("give PointCloud2"));
    assert!(error("tf/tfMessage", "json", &bytes).contains("not cdr or ros1"));
    assert!(error("tf/tfMessage", "cdr", &bytes[..100]).contains("ends before"));
    assert!(error("tf/tfMessage", "cdr", &[]).contains("not plain CDR"));
}

#[test]
fn a_bag_cut_anywhere_gives_only_true_messages_and_says_so() {
    let file = tempfile::NamedTempFile::new().unwrap();
    // Scans are numbered as they come, and NaN is not equal to itself.
    let text = |recorded: Recorded| format!("{:?}", values(&recorded.message));
    for name in FILES {
        let bytes = fs::read(fixture(name)).unwrap();
        let whole = Messages::open(fixture(name), &TOPICS).unwrap().flatten().map(text);
        let (whole, mut most) = (Vec::from_iter(whole), 0);
        for length in (0..bytes.len()).step_by(37) {
            fs::write(&file, &bytes[..length]).unwrap();
            let Ok(mut messages) = Messages::open(&file, &TOPICS) else { continue };
            let read = Vec::from_iter(messages.by_ref().flatten().map(text));
            let mut rest = whole.iter();
            assert!(read.iter().all(|a| rest.any(|b| a == b)), "{name} at {length}");
            assert!(read == whole || !messages.take_warnings().is_empty(), "{name} at {length}");
            most = most.max(read.len());
        }
        assert!(most + 1 >= whole.len(), "{name}: {most}");
    }
}

#[test]
fn random_damage_brings_no_panic_no_hang_and_no_large_allocation() {
    let (mut rng, file) = (Rng::new(2), tempfile::NamedTempFile::new().unwrap());
    let rounds = std::env::var("NDT_MATCH_FUZZ_ROUNDS").map_or(200, |n| n.parse().unwrap());
    for name in FILES {
        let original = fs::read(fixture(name)).unwrap();
        for round in 0..rounds {
            fs::write(&file, crate::bags::damaged(&original, &mut rng)).unwrap();
            let peak = peak_bytes(|| {
                let messages = Messages::open(&file, &TOPICS).into_iter().flatten();
                assert!(messages.take(10_000).count() < 10_000, "{name} {round}");
            });
            assert!(peak < 14 << 20, "{name} {round}: {peak}");
        }
    }
}

#[test]
fn memory_holds_a_small_part_of_a_long_bag() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::copy(fixture("ros2/ros2.db3"), &file).unwrap();
    let doubling = (0..12).map(|step| {
        format!(
            "INSERT INTO messages (topic_id, timestamp, data) SELECT topic_id, \
             timestamp + (1000000000 << {step}), data FROM messages ORDER BY id;"
        )
    });
    let database = rusqlite::Connection::open(&file).unwrap();
    database.execute_batch(&String::from_iter(doubling)).unwrap();
    let peak = peak_bytes(|| {
        let (mut count, mut last_s) = (0, 0.0);
        for recorded in Messages::open(&file, &TOPICS).unwrap().map(Result::unwrap) {
            assert!(recorded.log_time_s > last_s);
            (count, last_s) = (count + 1, recorded.log_time_s);
        }
        assert_eq!(count, 21 << 12);
    });
    let file_bytes = fs::metadata(&file).unwrap().len() as isize;
    assert!(peak < file_bytes / 10, "{peak} of {file_bytes}");
}
