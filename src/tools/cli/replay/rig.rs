//! Where each sensor is on the vehicle: by tf, or else by the settings.

use std::path::Path;

use nalgebra::{Isometry3, Vector3};

use super::RecordingArgs;
use super::frames::plain;
use super::survey::{Sensor, Survey, is_static};
use super::topics::Topics;
use crate::cli::error::{Error, Result};
use crate::cli::terminal;
use ndt_match::TrackerOptions;
use ndt_match::recording::{Scan, Transform, TransformTree};

type Pose = Isometry3<f64>;

/// What most spinning sensors have.
const ASSUMED_PERIOD_S: f64 = 0.1;

/// Which mountings the settings file gives.
#[derive(Clone, Copy, Default)]
pub struct Stated {
    pub imu: bool,
    pub antenna: bool,
}

impl Stated {
    /// Reads the file over a position that no vehicle has, to tell a stated zero from none.
    pub fn read(options: &mut TrackerOptions, path: &Path) -> Result<Self> {
        const UNSTATED_M: Vector3<f64> = Vector3::new(999.0, -999.0, 999.0);
        options.vehicle_from_imu.translation.vector = UNSTATED_M;
        options.antenna_m = UNSTATED_M;
        // Its keys are not to be turned into flags.
        options.read_settings(path).map_err(|error| Error(error.to_string()))?;
        let is_stated = |position_m: &mut Vector3<f64>| {
            let is_stated = *position_m != UNSTATED_M;
            *position_m *= f64::from(is_stated);
            is_stated
        };
        let imu = is_stated(&mut options.vehicle_from_imu.translation.vector);
        Ok(Self { imu, antenna: is_stated(&mut options.antenna_m) })
    }
}

struct Lidar {
    topic: String,
    frame: String,
    /// The last that tf gave.
    vehicle_from_sensor: Option<Pose>,
}

pub(super) struct Rig<'a> {
    bag: &'a Path,
    tree: TransformTree,
    /// The frame that tf is asked in. None if there is only the tracker's own mounting.
    anchor: Option<String>,
    vehicle_from_anchor: Pose,
    /// In the order of the topics.
    lidars: Vec<Lidar>,
    /// The pose on the vehicle of the frame that the odometry follows.
    pub vehicle_from_child: Pose,
    /// The first LiDAR's.
    pub period_s: f64,
}

impl<'a> Rig<'a> {
    /// Writes the mountings into `options`.
    pub fn new(
        args: &'a RecordingArgs,
        topics: &Topics,
        survey: Survey,
        options: &mut TrackerOptions,
        stated: Stated,
    ) -> Result<Self> {
        let has_base = args.base_frame.is_some();
        let vehicle_from_anchor =
            if has_base { Pose::identity() } else { options.vehicle_from_sensor };
        let by_tf = |sensor: &Sensor| match &sensor.anchor_from_sensor {
            Ok(anchor_from_sensor) => Ok(vehicle_from_anchor * anchor_from_sensor),
            Err(why) => Err(Error::format(&args.scans, format!("{}: {why}", sensor.topic))),
        };
        // None leaves the settings' mounting.
        let mount = |topic, is_stated: bool, remedy: &str| {
            let Some(sensor) = survey.sensor(topic) else { return Ok(None) };
            let anchor = plain(survey.anchor.as_deref().unwrap_or_default());
            match by_tf(sensor) {
                // Some drivers give one frame to parts that are centimetres apart.
                _ if is_stated && sensor.frame == anchor => Ok(None),
                Ok(pose) => Ok(Some(pose)),
                Err(_) if is_stated || sensor.frame.is_empty() => Ok(None),
                Err(error) if has_base => Err(Error(format!("{error}{remedy}"))),
                Err(_) => {
                    terminal::warn(format_args!(
                        "{}: tf does not link its frame {:?} to the LiDAR's {anchor:?}, so it is \
                         taken to be the vehicle's frame; if it is not, record /tf_static{remedy}",
                        sensor.topic, sensor.frame
                    ));
                    Ok(None)
                }
            }
        };

        let sensors =
            Vec::from_iter(topics.lidars.iter().flat_map(|topic| {
                survey.sensors.iter().filter(|sensor| sensor.topic == topic.name)
            }));
        let mut lidars = Vec::new();
        for &sensor in &sensors {
            let (topic, frame) = (sensor.topic.clone(), sensor.frame.clone());
            lidars.push(Lidar { topic, frame, vehicle_from_sensor: Some(by_tf(sensor)?) });
        }
        if let Some(pose) = lidars.first().and_then(|first| first.vehicle_from_sensor) {
            options.vehicle_from_sensor = pose;
        }
        let imu = mount(&topics.imu, stated.imu, ", or give vehicle_from_imu in --settings")?;
        options.vehicle_from_imu = imu.unwrap_or(options.vehicle_from_imu);
        let antenna = mount(&topics.gnss, stated.antenna, ", or give antenna_m in --settings")?;
        options.antenna_m = antenna.map_or(options.antenna_m, |pose| pose.translation.vector);
        let child = mount(&topics.odometry, false, "")?;
        Ok(Self {
            bag: &args.scans,
            vehicle_from_child: child.unwrap_or_default(),
            period_s: sensors
                .first()
                .and_then(|first| first.period_s())
                .unwrap_or(ASSUMED_PERIOD_S),
            vehicle_from_anchor,
            lidars,
            tree: survey.tree,
            anchor: survey.anchor,
        })
    }

    pub fn lidar_count(&self) -> usize {
        self.lidars.len()
    }

    /// The number of a scan's LiDAR, from 0. One that starts late is added.
    pub fn lidar_of(&mut self, scan: &Scan) -> usize {
        let frame = plain(&scan.frame_id);
        let is_own = |lidar: &Lidar| lidar.topic == scan.topic && lidar.frame == frame;
        self.lidars.iter().position(is_own).unwrap_or_else(|| {
            let (topic, frame) = (scan.topic.clone(), frame.into());
            self.lidars.push(Lidar { topic, frame, vehicle_from_sensor: None });
            self.lidars.len() - 1
        })
    }

    pub fn add_transforms(&mut self, topic: &str, transforms: &[Transform]) -> Result<()> {
        Ok(self.tree.insert(transforms, is_static(topic))?)
    }

    /// A LiDAR's mounting at a time, or the last one known. None leaves the tracker's.
    pub fn mount(&mut self, lidar: usize, time_s: f64) -> Result<Option<Pose>> {
        let (Some(anchor), lidar) = (&self.anchor, &mut self.lidars[lidar]) else {
            return Ok(None);
        };
        match self.tree.lookup(anchor, &lidar.frame, time_s) {
            Ok(pose) => lidar.vehicle_from_sensor = Some(self.vehicle_from_anchor * pose),
            Err(_) if lidar.vehicle_from_sensor.is_some() => {}
            Err(error) => return Err(Error::format(self.bag, format!("{}: {error}", lidar.topic))),
        }
        Ok(lidar.vehicle_from_sensor)
    }
}
