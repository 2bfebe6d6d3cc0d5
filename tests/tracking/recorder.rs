//! Writes ROS 2 bags, and records a simulated van with all its sensors.

use std::f64::consts::PI;
use std::ops::Range;
use std::sync::LazyLock;

use byteorder::LittleEndian;
use ndt_match::nalgebra::{Matrix2, Point3, Vector2, Vector3};
use ndt_match::recording::Projection;
use ndt_match::sim::{self, Drive, Lidar, Scene};
use ndt_match::{Cloud, io};
use serde::Serialize;
use tempfile::TempDir;

use crate::common::cases::Pose;

pub const POINT_CLOUD: &str = "sensor_msgs/msg/PointCloud";
/// The van's first sweep.
pub const FIRST: usize = 40;

static DRIVE: LazyLock<Drive> = LazyLock::new(|| Drive {
    speed_m_s: 10.0,
    surge_m_s: 1.0,
    ..Drive::new(Scene::street(1), Lidar::RINGS_16, 1)
});
static SWEEPS: LazyLock<Vec<sim::Sweep>> =
    LazyLock::new(|| (FIRST..FIRST + 45).map(|index| DRIVE.sweep(index)).collect());

pub fn header(stamp_s: f64, frame: &str) -> (i32, u32, String) {
    let stamp_ns = (stamp_s * 1e9).round() as u64;
    ((stamp_ns / 1_000_000_000) as i32, (stamp_ns % 1_000_000_000) as u32, frame.into())
}

pub fn cdr(message: impl Serialize) -> Vec<u8> {
    [vec![0, 1, 0, 0], cdr_encoding::to_vec::<_, LittleEndian>(&message).unwrap()].concat()
}

fn ros_pose(pose: &Pose) -> ([f64; 3], [f64; 4]) {
    (pose.translation.into(), pose.rotation.coords.into())
}

/// A frame's pose in `base_link`. `roof` is the simulator's sensor, and `rear` is upside down.
pub fn mount(frame: &str) -> Pose {
    let pose = match frame {
        "roof" => "1 0 1.8 0 0 0".into(),
        "front" => "1.4 0.2 1.8 0 0.05 0.3".into(),
        "rear" => format!("0.6 -0.2 1.7 {PI} 0 2"),
        "imu" => format!("0.5 0.1 0.4 {PI} 0 1.5"),
        "axle" => "-1 0 0.3 0 0 1".into(),
        "antenna" => "0 0.5 2 0 0 0".into(),
        _ => panic!("{frame}"),
    };
    io::parse_pose(&pose).unwrap()
}

/// The true `map_from_base`.
pub fn truth(time_s: f64) -> Pose {
    DRIVE.pose_at_time(time_s) * mount("roof").inverse()
}

/// The stamp of a sweep, counted from the van's first.
pub fn stamp_s(sweep: usize) -> f64 {
    (FIRST + sweep) as f64 / 10.0
}

/// Times at a rate, from a little before the first sweep until after so many.
fn ticks_s(sweeps: usize, rate_hz: f64) -> impl Iterator<Item = f64> {
    let ticks_s = (0..).map(move |tick| stamp_s(0) - 0.043 + f64::from(tick) / rate_hz);
    ticks_s.take_while(move |&time_s| time_s < stamp_s(sweeps) + 0.05)
}

/// Each message with its topic, its type and its time of recording.
#[derive(Default)]
pub struct Bag(Vec<(String, String, f64, Vec<u8>)>);

impl Bag {
    pub fn add(&mut self, topic: &str, message_type: &str, log_time_s: f64, data: Vec<u8>) {
        self.0.push((topic.into(), message_type.into(), log_time_s, data));
    }

    /// A folder with `map.pcd` and `drive.db3`.
    pub fn write(mut self, map: &Cloud) -> TempDir {
        let folder = tempfile::tempdir().unwrap();
        io::write_cloud(folder.path().join("map.pcd"), map).unwrap();
        let bag = rusqlite::Connection::open(folder.path().join("drive.db3")).unwrap();
        let tables = "BEGIN;
            CREATE TABLE topics (id INTEGER PRIMARY KEY, name UNIQUE, type, serialization_format);
            CREATE TABLE messages (id INTEGER PRIMARY KEY, topic_id, timestamp, data);";
        bag.execute_batch(tables).unwrap();
        self.0.sort_by(|a, b| a.2.total_cmp(&b.2));
        for (topic, message_type, log_time_s, data) in &self.0 {
            let add = "INSERT OR IGNORE INTO topics VALUES (NULL, ?1, ?2, 'cdr')";
            bag.execute(add, (topic, message_type)).unwrap();
            let add = "INSERT INTO messages SELECT NULL, id, ?2, ?3 FROM topics WHERE name = ?1";
            bag.execute(add, (topic, (log_time_s * 1e9) as i64, data)).unwrap();
        }
        bag.execute_batch("COMMIT").unwrap();
        folder
    }

    /// Mountings, recorded after the first sweeps.
    pub fn tf(mut self, frames: &[&str]) -> Self {
        let link =
            |frame: &&str| (header(0.0, "base_link"), frame.to_string(), ros_pose(&mount(frame)));
        let data = cdr(Vec::from_iter(frames.iter().map(link)));
        self.add("/tf_static", "tf2_msgs/msg/TFMessage", stamp_s(3), data);
        self
    }

    /// `front` and `rear` each see their half. Sweeps in `blind` are empty.
    pub fn lidar(
        mut self,
        (topic, frame): (&str, &str),
        sweeps: impl IntoIterator<Item = usize>,
        blind: Range<usize>,
        clock_s: f64,
    ) -> Self {
        let sensor_from_roof = mount(frame).inv_mul(&mount("roof")).cast::<f32>();
        // The rear one is stamped a little later, and recorded sooner.
        let (later_s, latency_s) = if frame == "rear" { (0.02, 0.105) } else { (0.0, 0.11) };
        for index in sweeps {
            let is_seen = |point: &&[f32; 4]| {
                let is_own = frame == "roof" || (point[0] > 0.0) == (frame == "front");
                is_own && point[..3] != [0.0; 3] && !blind.contains(&index)
            };
            let row = |&[x, y, z, t]: &[f32; 4]| {
                (<[f32; 3]>::from(sensor_from_roof * Point3::new(x, y, z)), t - later_s as f32)
            };
            let (points, times): (Vec<_>, Vec<_>) =
                SWEEPS[index].points.iter().filter(is_seen).map(row).unzip();
            let header = header(stamp_s(index) + later_s + clock_s, frame);
            let data = cdr((header, points, vec![("time", times)]));
            self.add(topic, POINT_CLOUD, stamp_s(index) + latency_s, data);
        }
        self
    }

    /// `/odom` follows `axle`, overstates distances by 1%, and is recorded late.
    pub fn odometry(mut self, sweeps: usize) -> Self {
        // As drivers write it, with placeholders for z, roll and pitch.
        let mut covariance = [[0.0; 6]; 6];
        (0..6).for_each(|axis| covariance[axis][axis] = [1e-4, 1e-4, 1e6, 1e6, -1.0, 1e-5][axis]);
        for time_s in ticks_s(sweeps, 50.0) {
            let mut pose = truth(0.0).inv_mul(&truth(time_s)) * mount("axle");
            pose.translation.vector *= 1.01;
            let (header, pose) = (header(time_s, "odom"), ros_pose(&pose));
            let data = cdr((header, "axle", pose, covariance, [0.0; 6], covariance));
            self.add("/odom", "nav_msgs/msg/Odometry", time_s + 0.15, data);
        }
        self
    }

    /// `/imu`, with its accelerations in a unit, and its clock ahead by `clock_s`.
    pub fn imu(mut self, sweeps: usize, unit_m_s2: f64, clock_s: f64) -> Self {
        const STEP_S: f64 = 0.01;
        for time_s in ticks_s(sweeps, 1.0 / STEP_S) {
            let [before, now, after] =
                [-STEP_S, 0.0, STEP_S].map(|step_s| truth(time_s + step_s) * mount("imu"));
            let turn: [f64; 3] =
                (before.inv_mul(&after).rotation.scaled_axis() / (2.0 * STEP_S)).into();
            let [a, b, c] = [before, now, after].map(|pose| pose.translation.vector);
            let force = (a - 2.0 * b + c) / STEP_S.powi(2) + Vector3::z() * 9.80665;
            let force: [f64; 3] = (now.rotation.inverse() * force / unit_m_s2).into();
            let (header, junk) = (header(time_s + clock_s, "imu"), [f64::NAN; 9]);
            let data = cdr((header, [0.0; 4], [-1.0; 9], turn, junk, force, [0.0; 9]));
            self.add("/imu", "sensor_msgs/msg/Imu", time_s + 0.002, data);
        }
        self
    }

    /// `/fix`, for a street that is moved in a map near Tokyo. Every third has no fix.
    pub fn gnss(mut self, sweeps: usize, projection: &Projection, map_from_street: &Pose) -> Self {
        let place = |at: Vector2<f64>| projection.project(at.x, at.y, 0.0).unwrap().xy();
        for (tick, time_s) in ticks_s(sweeps, 5.0).enumerate() {
            let antenna = map_from_street * truth(time_s) * mount("antenna");
            let mut degrees = Vector2::new(35.68, 139.77);
            for _ in 0..3 {
                let slope = |step| (place(degrees + step * 1e-5) - place(degrees)) / 1e-5;
                let slopes = Matrix2::from_columns(&[Vector2::x(), Vector2::y()].map(slope));
                let rest_m = antenna.translation.vector.xy() - place(degrees);
                degrees += slopes.try_inverse().unwrap() * rest_m;
            }
            let (status, latitude) = if tick % 3 == 0 { (-1i8, 35.0) } else { (0, degrees.x) };
            let covariance = [4.0, 0.0, 0.0, 0.0, 4.0, 0.0, 0.0, 0.0, f64::NAN];
            let place = [latitude, degrees.y, f64::NAN];
            let data = cdr((header(time_s, "antenna"), status, 1u16, place, covariance, 2u8));
            self.add("/fix", "sensor_msgs/msg/NavSatFix", time_s + 0.05, data);
        }
        self
    }
}
