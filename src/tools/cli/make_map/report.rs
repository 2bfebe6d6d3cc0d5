//! What is said of a made map, and its other files.

use serde_json::{Value, json};

use super::Args;
use crate::cli::error::{Result, with_flags};
use crate::cli::trajectory::TrajectoryFile;
use crate::cli::{Outcome, picture, terminal};
use ndt_match::plot::{MapPoints, Stop, TrackPicture};
use ndt_match::{Doubt, MadeMap, MappedScan, Status, Stretch};

const MAX_LISTED_STRETCHES: usize = 20;

/// The map's scans have those `numbers` in their recording.
pub(super) fn finish(args: &Args, map: &MadeMap, numbers: &[u64], skipped: u64) -> Result<Outcome> {
    let stretches = map.stretches();
    for stretch in stretches.iter().take(MAX_LISTED_STRETCHES) {
        terminal::warn(with_flags(stretch));
    }
    if stretches.len() > MAX_LISTED_STRETCHES {
        terminal::warn(format_args!(
            "and {} more; --json has them all",
            stretches.len() - MAX_LISTED_STRETCHES
        ));
    }
    if let Some(path) = &args.trajectory {
        let mut file = TrajectoryFile::create(path, args.format)?;
        for (scan, &number) in map.scans.iter().zip(numbers) {
            file.add(number, scan.time_s, &scan.map_from_vehicle, scan.doubt == Some(Doubt::Lost))?;
        }
        file.commit()?;
    }
    let step_m = |[a, b]: &[MappedScan; 2]| {
        a.map_from_vehicle.inv_mul(&b.map_from_vehicle).translation.vector.norm()
    };
    let (points, distance_m) =
        (map.cloud.points().len(), map.scans.array_windows().fold(0.0, |sum, it| sum + step_m(it)));
    let drive = format!("{} scans over {distance_m:.1} m", map.scans.len());
    if let Some(path) = &args.plot {
        picture::write(path, draw(args, map, &drive))?;
    }
    if args.json {
        terminal::print(json!({
            "points": points,
            "leaf": map.leaf_m,
            "removed_points": map.removed_points,
            "scans": map.scans.len(),
            "skipped": skipped,
            "distance_m": distance_m,
            "stretches": Value::from_iter(stretches.iter().map(object)),
        }))?;
    } else {
        let doubtful: u64 = stretches.iter().map(|stretch| stretch.scans).sum();
        terminal::row(
            "map",
            format_args!(
                "{}: {points} points, one in each {} m cube",
                args.output.display(),
                map.leaf_m
            ),
        )?;
        terminal::row(
            "from",
            format_args!("{drive}; {doubtful} are in doubt, and {skipped} more were skipped"),
        )?;
        terminal::row(
            "removed",
            format_args!("{} points of things that moved", map.removed_points),
        )?;
    }
    Ok(Outcome::of(stretches.is_empty()))
}

fn object(stretch: &Stretch) -> Value {
    json!({
        "doubt": stretch.doubt.as_str(),
        "scans": stretch.scans,
        "from_time": stretch.first.time_s,
        "to_time": stretch.last.time_s,
        "position": stretch.first.map_from_vehicle.translation.vector.as_slice(),
        "message": with_flags(stretch),
    })
}

fn draw(args: &Args, map: &MadeMap, drive: &str) -> std::io::Result<Vec<u8>> {
    let stop = |scan: &MappedScan| {
        let status = match scan.doubt {
            None => Status::Localized,
            Some(Doubt::Lost) => Status::Lost,
            Some(_) => Status::Degenerate,
        };
        Stop {
            position: scan.map_from_vehicle.translation.into(),
            status,
            time_s: scan.time_s,
            sigma_m: None,
            error_m: None,
        }
    };
    let points = map.cloud.points();
    let points_m = Vec::from_iter(points.iter().step_by(points.len() / picture::MAX_POINTS + 1));
    let [scans, output] = [&args.recording.scans, &args.output].map(|path| picture::name(path));
    let picture = TrackPicture {
        title: &format!("{output}, made of {scans}"),
        subtitle: drive,
        map: MapPoints { points: &points_m, cell_m: None },
        path: &Vec::from_iter(map.scans.iter().map(stop)),
        names: ["sound", "in doubt", "lost"],
    };
    picture.png()
}
