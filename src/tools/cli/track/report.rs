//! What becomes of each tracked scan: a line, a row of the trajectory, a stop of the picture.

use std::path::Path;
use std::time::Duration;

use nalgebra::Vector3;

use super::Args;
use super::tally::Tally;
use super::truth::Truth;
use crate::cli::error::{Error, Result, with_flags};
use crate::cli::localize::Remarks;
use crate::cli::replay::Meter;
use crate::cli::trajectory::TrajectoryFile;
use crate::cli::{Outcome, answer, json, picture, terminal};
use ndt_match::live::Set;
use ndt_match::plot::{MapPoints, Stop, TrackPicture};
use ndt_match::{Matcher, Status, Summary, Tracked};

pub(super) struct Report<'a> {
    args: &'a Args,
    matcher: &'a Matcher,
    /// Drawn from the first scan.
    remarks: Option<Remarks<'a>>,
    trajectory: Option<TrajectoryFile<'a>>,
    /// Empty unless there is to be a picture.
    path: Vec<Stop>,
    tally: Tally,
    truth: Option<Truth>,
}

impl<'a> Report<'a> {
    pub fn new(args: &'a Args, matcher: &'a Matcher, truth: Option<Truth>) -> Result<Self> {
        let create = |path| TrajectoryFile::create(path, args.format);
        let trajectory = args.output.as_deref().map(create).transpose()?;
        Ok(Self {
            args,
            matcher,
            remarks: None,
            trajectory,
            path: Vec::new(),
            tally: Tally::default(),
            truth,
        })
    }

    pub fn add(&mut self, set: &Set, tracked: &Tracked, meter: &mut Meter) -> Result<()> {
        let (number, status) = (meter.take(), tracked.alignment.status);
        self.tally.add(tracked, number);
        tracked.warning.iter().for_each(|warning| meter.warn(with_flags(warning)));
        for warning in tracked.sensor_warnings.iter().map(with_flags) {
            // The library names a setting in backticks.
            let place =
                if warning.contains('`') { " (settings go in --settings FILE)" } else { "" };
            meter.warn(format_args!("{warning}{place}"));
        }
        if let Some(file) = &mut self.trajectory {
            file.add(number, tracked.time_s, &tracked.map_from_vehicle, status == Status::Lost)?;
        }
        let error = self.truth.as_mut().and_then(|truth| truth.add(tracked, number));
        if self.args.plot.is_some() {
            let pose = match status {
                Status::Lost => tracked.prediction,
                _ => Some(tracked.map_from_vehicle),
            };
            let eigen = tracked
                .covariance
                .fixed_view::<3, 3>(0, 0)
                .into_owned()
                .try_symmetric_eigen(1e-12, 100);
            self.path.push(Stop {
                position: pose.map_or([f64::NAN; 3], |pose| pose.translation.into()),
                status,
                time_s: tracked.time_s,
                sigma_m: pose.and(eigen).map(|eigen| eigen.eigenvalues.max().sqrt()),
                error_m: pose.and(error).map(|error| error.0),
            });
        }
        self.print(set, tracked, error, meter)
    }

    fn print(
        &mut self,
        set: &Set,
        tracked: &Tracked,
        error: Option<(f64, f64)>,
        meter: &mut Meter,
    ) -> Result<()> {
        let (scan, read) = (set.first(), set.read);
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
            meter.clear();
        }
        terminal::print(line)
    }

    /// Writes the files and the summary. If no scan was tracked, old files stay as they are.
    pub fn finish(mut self, skipped: u64, is_interrupted: bool) -> Result<Outcome> {
        if is_interrupted {
            terminal::note(format_args!(
                "interrupted; the {} scans done are kept",
                self.tally.tracked
            ));
        }
        if self.tally.tracked > 0 {
            self.trajectory.take().map(TrajectoryFile::commit).transpose()?;
            self.summarize(skipped)?;
            self.args.plot.as_deref().map(|path| self.draw(path)).transpose()?;
        }
        match self.tally.tracked {
            _ if is_interrupted => Ok(Outcome::Interrupted),
            0 => Err(Error::format(
                &self.args.recording.scans,
                "it gave no usable scan; check the recording",
            )),
            tracked => Ok(Outcome::of(self.tally.localized == tracked)),
        }
    }

    fn summarize(&self, skipped: u64) -> Result<()> {
        let mut rows = self.tally.rows(skipped);
        rows.extend(self.truth.iter().flat_map(Truth::rows));
        rows.push(("resolution", format!("{} m", self.matcher.resolution_m())));
        rows.push(("ran on", answer::hardware(&self.matcher.info())));
        let is_stream = self.args.output.as_ref().is_some_and(|path| !path.is_file());
        terminal::summary(rows, self.args.json || is_stream)
    }

    fn draw(&self, path: &Path) -> Result<()> {
        let found = self.path.iter().filter(|stop| stop.status != Status::Lost);
        let around = picture::around(found.map(|stop| Vector3::from(stop.position)));
        let (points_m, cell_m) = picture::map_points(self.matcher, &self.args.map, around)?;
        let [scans, map] =
            [&self.args.recording.scans, &self.args.map].map(|path| picture::name(path));
        let track = TrackPicture {
            title: &format!("{scans} in {map}"),
            subtitle: &format!("Localized in {}", self.tally.headline()),
            map: MapPoints { points: &points_m, cell_m },
            path: &self.path,
            names: [Status::Localized, Status::Degenerate, Status::Lost].map(Status::as_str),
        };
        picture::write(path, track.png())
    }
}
