//! `ndt-match simulate`, which makes the files of `data/`, and sample recordings.

use std::io::Write;
use std::path::{Path, PathBuf};

use nalgebra::{Isometry3, Quaternion, Translation3, UnitQuaternion};

use super::error::{Error, Result};
use super::trajectory::TrajectoryFile;
use super::{Outcome, terminal};
use ndt_match::Cloud;
use ndt_match::io::{self, AtomicFile};
use ndt_match::sim::{Drive, Lidar, Scene};

const MAP_SPACING_M: f64 = 0.4;
/// Along the street, at the mouth of its side street.
const SCAN_AT_M: f64 = 74.0;
const UNMAPPED_CARS: usize = 6;
/// What the clock shows at the start of a drive.
const EPOCH_S: f64 = 1_700_000_000.0;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Where to write map.pcd, scan.pcd and truth.txt, in place of any that are there
    folder: PathBuf,
    /// The same seed gives the same bytes on every machine
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Also write two drives along the street, as the folders first and second (50 MB), and their
    /// true poses as first.tum and second.tum
    #[arg(long)]
    drives: bool,
}

pub(super) fn run(args: &Args) -> Result<Outcome> {
    std::fs::create_dir_all(&args.folder).map_err(|error| Error::io(&args.folder, error))?;
    let scene = Scene::street(args.seed).with_cars(UNMAPPED_CARS, args.seed);
    // Turned by 25° and a little tilted, with no trigonometry, which differs between systems.
    let turn = UnitQuaternion::from_quaternion(Quaternion::new(1.0, 0.004, -0.008, 0.22));
    let mount = Isometry3::from_parts(Translation3::new(0.0, -0.6, 0.1), turn);
    let map_from_scan = scene.pose_at(SCAN_AT_M) * mount;

    let (mut map, mut scan) = (
        scene.map(MAP_SPACING_M, args.seed),
        scene.scan(&Lidar::RINGS_32, &map_from_scan, args.seed),
    );
    // The sparse fringes would add much to the files and nothing to a match.
    map.retain(|[x_m, y_m, _]| (0.0..150.0).contains(x_m) && (-45.0..60.0).contains(y_m));
    scan.retain(|[x_m, y_m, _]| x_m.abs() < 55.0 && y_m.abs() < 55.0);
    io::write_cloud(args.folder.join("map.pcd"), &map.into())?;
    io::write_cloud(args.folder.join("scan.pcd"), &scan.into())?;
    write_matrix(&args.folder.join("truth.txt"), &map_from_scan)?;
    terminal::print(format_args!(
        "wrote map.pcd, scan.pcd and truth.txt in {}",
        args.folder.display()
    ))?;
    if args.drives {
        for (name, speed_m_s, seed) in [("first", 15.0, args.seed), ("second", 16.0, !args.seed)] {
            let lidar = Lidar { columns: 512, ..Lidar::RINGS_32 };
            let drive = Drive { speed_m_s, ..Drive::new(Scene::street(args.seed), lidar, seed) };
            write_drive(&args.folder.join(name), &drive)?;
            terminal::print(format_args!("wrote {} scans in {name}, and {name}.tum", drive.len()))?;
        }
    }
    Ok(Outcome::Success)
}

/// Each scan is named after its stamp.
fn write_drive(folder: &Path, drive: &Drive) -> Result<()> {
    std::fs::create_dir_all(folder).map_err(|error| Error::io(folder, error))?;
    let truth_path = folder.with_extension("tum");
    let mut truth = TrajectoryFile::create(&truth_path, None)?;
    for index in 0..drive.len() {
        let mut sweep = drive.sweep(index);
        sweep.points.retain(|row| row[..3] != [0.0; 3]);
        let (points, times_s): (Vec<_>, _) =
            sweep.points.iter().map(|&[x, y, z, time_s]| ([x, y, z], f64::from(time_s))).unzip();
        let stamp_s = EPOCH_S + sweep.stamp_s;
        io::write_cloud(
            folder.join(format!("{stamp_s:.6}.pcd")),
            &Cloud::from(points).with_raw_times(times_s)?,
        )?;
        truth.add(index as u64 + 1, stamp_s, &sweep.map_from_sensor, false)?;
    }
    truth.commit()
}

fn write_matrix(path: &Path, pose: &Isometry3<f64>) -> Result<()> {
    let mut file = AtomicFile::create(path)?;
    for row in pose.to_homogeneous().row_iter() {
        writeln!(file, "{:.9} {:.9} {:.9} {:.9}", row[0], row[1], row[2], row[3])
            .map_err(|error| Error::io(path, error))?;
    }
    Ok(file.commit()?)
}
