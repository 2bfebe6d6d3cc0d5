//! `ndt-match simulate`, which makes the files of `data/`.

use std::io::Write;
use std::path::{Path, PathBuf};

use nalgebra::{Isometry3, Quaternion, Translation3, UnitQuaternion};

use super::error::{Error, Result};
use super::{Outcome, terminal};
use ndt_match::io::{self, AtomicFile};
use ndt_match::sim::{Lidar, Scene};

const MAP_SPACING_M: f64 = 0.4;
/// Along the street, at the mouth of its side street.
const SCAN_AT_M: f64 = 74.0;
const UNMAPPED_CARS: usize = 6;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Where to write map.pcd, scan.pcd and truth.txt, in place of any that are there
    folder: PathBuf,
    /// The same seed gives the same bytes on every machine
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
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
    Ok(Outcome::Success)
}

fn write_matrix(path: &Path, pose: &Isometry3<f64>) -> Result<()> {
    let mut file = AtomicFile::create(path)?;
    for row in pose.to_homogeneous().row_iter() {
        writeln!(file, "{:.9} {:.9} {:.9} {:.9}", row[0], row[1], row[2], row[3])
            .map_err(|error| Error::io(path, error))?;
    }
    Ok(file.commit()?)
}
