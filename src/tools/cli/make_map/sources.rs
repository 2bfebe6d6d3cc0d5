//! What places the scans: a file of poses, or else odometry with the bag's other sensors.

use std::path::Path;

use crate::cli::error::{Error, Result};
use crate::cli::replay::RecordingArgs;
use crate::cli::terminal;
use ndt_match::recording::{MessageKind, Recording};
use ndt_match::{Trajectory, io};

/// A file with no times has a pose for each scan, in order. So has one with as many as a recording
/// that has no times, which then takes the file's.
pub(super) fn read_poses(path: &Path, args: &mut RecordingArgs) -> Result<Trajectory> {
    let recording = Recording::open(&args.scans, &args.choice())?;
    let scans = recording.expected_scans().unwrap_or_default() as usize;
    let rows = match io::read_trajectory(path) {
        Ok(rows) => {
            if !recording.has_times() && args.rate.is_none() && rows.len() == scans {
                args.times = Some(path.into());
            }
            rows
        }
        Err(untimed) => {
            let poses = io::read_poses(path)?;
            if poses.len() != scans {
                let count = poses.len();
                return Err(Error(format!(
                    "{untimed}, or give one pose a scan: it has {count} for {scans}"
                )));
            }
            recording
                .zip(poses)
                .filter_map(|(scan, pose)| Some((scan.ok()?.time_s, pose)))
                .collect()
        }
    };
    Trajectory::new(rows).map_err(|error| Error::format(path, error))
}

/// Takes the bag's IMU and its odometry, where it has just one and no flag names another.
pub(super) fn add_sensors(args: &mut RecordingArgs) -> Result<()> {
    if args.times.is_some() || args.rate.is_some() {
        return Ok(());
    }
    let recording = Recording::open(&args.scans, &args.choice())?;
    let sole = |kind| {
        let mut topics =
            recording.topics().iter().filter(|it| it.kind() == Some(kind) && it.messages > 0);
        let name = &topics.next().filter(|_| topics.next().is_none())?.name;
        terminal::note(format_args!("{name} is used too; --lidar-only leaves it out"));
        Some(name.clone())
    };
    args.imu = args.imu.take().or_else(|| sole(MessageKind::Imu));
    args.odometry = args.odometry.take().or_else(|| sole(MessageKind::Odometry).map(Into::into));
    Ok(())
}
