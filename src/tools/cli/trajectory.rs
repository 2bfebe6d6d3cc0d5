//! Writing trajectories, in TUM's form or in KITTI's.

use std::io::Write;
use std::path::Path;

use nalgebra::Isometry3;

use super::error::{Error, Result};
use ndt_match::io::{self, AtomicFile};

/// TUM's has the poses that are not lost, with their times. KITTI's has a matrix for every scan.
#[derive(clap::ValueEnum, Clone, Copy, PartialEq)]
pub(super) enum Format {
    Tum,
    Kitti,
}

/// Fails if the name promises another format.
pub(super) fn check_name(path: &Path) -> Result<()> {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let is_other = ["ndt", "png", "bag", "db3", "mcap"].iter().any(|other| extension == *other);
    if is_other || io::is_cloud_name(path) {
        let problem = "the output is a TUM or KITTI trajectory, which is text, and this is another \
                       format's name; end it in .tum, .kitti or .txt";
        return Err(Error::format(path, problem));
    }
    Ok(())
}

/// Until it is committed, its rows are in a file whose name ends in `.partial`.
pub(super) struct TrajectoryFile<'a> {
    file: AtomicFile,
    path: &'a Path,
    format: Format,
    /// The number of the last scan.
    scans: u64,
}

impl<'a> TrajectoryFile<'a> {
    pub fn create(path: &'a Path, format: Option<Format>) -> Result<Self> {
        let is_kitti = path.extension().is_some_and(|it| it.eq_ignore_ascii_case("kitti"));
        let format = format.unwrap_or(if is_kitti { Format::Kitti } else { Format::Tum });
        Ok(Self { file: AtomicFile::create_partial(path)?, path, format, scans: 0 })
    }

    /// The pose of the scan that has that `number`, from 1. Each value has the digits that read back as
    /// the same double.
    pub fn add(
        &mut self,
        number: u64,
        time_s: f64,
        pose: &Isometry3<f64>,
        is_lost: bool,
    ) -> Result<()> {
        // KITTI's lines have no times, so a scan that was skipped gets the next pose.
        let scans = number - std::mem::replace(&mut self.scans, number);
        let (values, lines) = match self.format {
            Format::Tum => {
                let parts = [
                    &[time_s],
                    pose.translation.vector.as_slice(),
                    pose.rotation.coords.as_slice(),
                ];
                (parts.concat(), u64::from(!is_lost))
            }
            Format::Kitti => (pose.to_homogeneous().transpose().as_slice()[..12].into(), scans),
        };
        let line = Vec::from_iter(values.iter().map(f64::to_string)).join(" ");
        let written = (0..lines).try_for_each(|_| writeln!(self.file, "{line}"));
        written.and_then(|()| self.file.flush()).map_err(|error| Error::io(self.path, error))
    }

    pub fn commit(self) -> Result<()> {
        Ok(self.file.commit()?)
    }
}
