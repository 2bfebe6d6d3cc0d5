//! What becomes of each tracked scan: a line, a row of the trajectory, a stop of the picture.

use std::fmt::Display;
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use nalgebra::Vector3;

use super::Args;
use super::sets::Set;
use super::tally::Tally;
use super::truth::Truth;
use crate::cli::error::{Error, Result, with_flags};
use crate::cli::localize::Remarks;
use crate::cli::terminal::{self, Progress};
use crate::cli::{Outcome, answer, json, picture};
use ndt_match::Matcher;
use ndt_match::Status;
use ndt_match::Summary;
use ndt_match::Tracked;
use ndt_match::io::AtomicFile;
use ndt_match::plot::{MapPoints, TrackPicture};

/// A picture is given the map this far beyond its path, and as far again as the path is wide.
const SURROUNDINGS_M: f64 = 150.0;

pub(super) struct Report<'a> {
    args: &'a Args,
    matcher: &'a Matcher,
    expected_scans: Option<u64>,
    progress: Progress,
    /// Drawn from the first scan.
    remarks: Option<Remarks<'a>>,
    trajectory: Option<(AtomicFile, &'a Path)>,
    /// Empty unless there is to be a picture.
    path: Vec<([f64; 3], Status)>,
    tally: Tally,
    truth: Option<Truth>,
}

impl<'a> Report<'a> {
    pub fn new(
        args: &'a Args,
        matcher: &'a Matcher,
        expected_scans: Option<u64>,
        truth: Option<Truth>,
    ) -> Result<Self> {
        let create = |path| AtomicFile::create_partial(path).map(|file| (file, path));
        Ok(Self {
            args,
            matcher,
            expected_scans,
            progress: Progress::new("tracking"),
            remarks: None,
            trajectory: args.output.as_deref().map(create).transpose()?,
            path: Vec::new(),
            tally: Tally::default(),
            truth,
        })
    }

    pub fn warn(&mut self, warning: impl Display) {
        self.progress.clear();
        terminal::warn(warning);
    }

    pub fn skip(&mut self, error: Error) {
        self.tally.skipped += 1;
        self.warn(format_args!("skipped {error}"));
    }

    /// Scans that get no result of their own: another LiDAR's, or the rest of a set.
    pub fn pass_over(&mut self, scans: u64) {
        self.expected_scans = self.expected_scans.map(|expected| expected.saturating_sub(scans));
    }

    pub fn add(&mut self, set: &Set, tracked: &Tracked) -> Result<()> {
        self.tally.add(tracked);
        tracked.warning.iter().for_each(|warning| self.warn(with_flags(warning)));
        for warning in tracked.sensor_warnings.iter().map(with_flags) {
            // The library names a setting in backticks.
            let place =
                if warning.contains('`') { " (settings go in --settings FILE)" } else { "" };
            self.warn(format_args!("{warning}{place}"));
        }
        let status = tracked.alignment.status;
        if let Some((file, path)) = self.trajectory.as_mut().filter(|_| status != Status::Lost) {
            writeln!(file, "{}", tum_row(tracked))
                .and_then(|()| file.flush())
                .map_err(|error| Error::io(path, error))?;
        }
        if self.args.plot.is_some() {
            let pose = match status {
                Status::Lost => tracked.prediction,
                _ => Some(tracked.map_from_vehicle),
            };
            self.path.push((pose.map_or([f64::NAN; 3], |pose| pose.translation.into()), status));
        }
        self.print(set, tracked)?;
        if let Some(expected) = self.expected_scans {
            let done = self.tally.tracked + self.tally.skipped;
            let _ = self.progress.show(done as f64 / expected.max(done) as f64);
        }
        Ok(())
    }

    fn print(&mut self, set: &Set, tracked: &Tracked) -> Result<()> {
        let (scan, read, number) = (set.first(), set.read, self.tally.tracked + self.tally.skipped);
        let error = self.truth.as_mut().and_then(|truth| truth.add(tracked, number));
        let mount = tracked.alignment.map_from_scan.inv_mul(&tracked.map_from_vehicle);
        let mut found = tracked.alignment.clone();
        (found.map_from_scan, found.covariance) = (tracked.map_from_vehicle, tracked.covariance);
        found.rival = found.rival.map(|rival| rival * mount);
        // `track` has no flag for this setting.
        found.reason = found.reason.map(|reason| reason.replace(" (`guess_covariance`)", ""));
        let remarks = self.remarks.get_or_insert_with(|| {
            Remarks::new(
                self.matcher,
                &self.args.map,
                Summary::of_cloud(&scan.cloud),
                Path::new(&scan.name),
            )
        });
        // A scan that has fitted has shown the units to be right.
        if found.status != Status::Lost {
            remarks.drop_hints();
        }
        let warnings = remarks.on(&found, &scan.cloud);
        let line = if self.args.json {
            let mut info = answer::info(self.matcher, &found);
            info.read = read + if self.tally.tracked == 1 { info.read } else { Duration::ZERO };
            let mut object = json::alignment(&found, &info, &warnings);
            object["time"] = tracked.time_s.into();
            object["scan"] = scan.name.as_str().into();
            object["deskewed"] = tracked.is_deskewed.into();
            object["sweeps"] = set.scans.len().into();
            if self.truth.is_some() {
                object["error_m"] = error.map(|error| error.0).into();
                object["error_deg"] = error.map(|error| error.1).into();
            }
            object.to_string()
        } else if self.trajectory.is_none() {
            let error = error.map(|(m, deg)| format!("  # {m:.3} m and {deg:.2}° off"));
            format!("{:.6}  {}{}", tracked.time_s, answer::line(&found), error.unwrap_or_default())
        } else {
            return Ok(());
        };
        if std::io::IsTerminal::is_terminal(&std::io::stdout()) {
            self.progress.clear();
        }
        terminal::print(line)
    }

    /// Writes the files and the summary. If no scan was tracked, old files stay as they are.
    pub fn finish(mut self, is_interrupted: bool) -> Result<Outcome> {
        self.progress.clear();
        if is_interrupted {
            terminal::note(format_args!(
                "interrupted; the {} scans done are kept",
                self.tally.tracked
            ));
        }
        if self.tally.tracked > 0 {
            self.trajectory.take().map(|(file, _)| file.commit()).transpose()?;
            self.summarize()?;
            self.args.plot.as_deref().map(|path| self.draw(path)).transpose()?;
        }
        match self.tally.tracked {
            _ if is_interrupted => Ok(Outcome::Interrupted),
            0 => {
                Err(Error::format(&self.args.scans, "it gave no usable scan; check the recording"))
            }
            tracked => Ok(Outcome::of(self.tally.localized == tracked)),
        }
    }

    fn summarize(&self) -> Result<()> {
        let mut rows = self.tally.rows();
        rows.extend(self.truth.iter().flat_map(Truth::rows));
        rows.push(("resolution", format!("{} m", self.matcher.resolution_m())));
        rows.push(("ran on", answer::hardware(&self.matcher.info())));
        // Standard output is then for a program to read.
        let is_taken =
            self.args.json || self.args.output.as_ref().is_some_and(|path| !path.is_file());
        for (label, value) in rows {
            match is_taken {
                true => terminal::tell(format_args!("{label:<12}{value}")),
                false => terminal::row(label, value)?,
            }
        }
        Ok(())
    }

    fn draw(&self, path: &Path) -> Result<()> {
        let found = self.path.iter().filter(|stop| stop.1 != Status::Lost);
        let corners_m = found.map(|stop| [Vector3::from(stop.0); 2]);
        let bounds_m = corners_m.reduce(|a, b| [a[0].inf(&b[0]), a[1].sup(&b[1])]);
        let around =
            bounds_m.map(|[low, high]| (0.5 * (low + high), SURROUNDINGS_M + (high - low).amax()));
        let (points_m, cell_m) = picture::map_points(self.matcher, &self.args.map, around)?;
        let [scans, map] = [&self.args.scans, &self.args.map].map(|path| picture::name(path));
        let track = TrackPicture {
            title: &format!("{scans} in {map}"),
            subtitle: &format!("Localized in {}", self.tally.headline()),
            map: MapPoints { points: &points_m, cell_m },
            path: &self.path,
        };
        picture::write(path, track.png())
    }
}

/// Each number has the digits that read back as the same double.
fn tum_row(tracked: &Tracked) -> String {
    let [x, y, z]: [f64; 3] = tracked.map_from_vehicle.translation.into();
    let [qx, qy, qz, qw]: [f64; 4] = tracked.map_from_vehicle.rotation.coords.into();
    format!("{} {x} {y} {z} {qx} {qy} {qz} {qw}", tracked.time_s)
}
