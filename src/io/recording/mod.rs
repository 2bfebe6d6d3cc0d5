//! Scans one after another, from a folder of clouds or a ROS bag, and a bag's other messages.

#[cfg(feature = "bags")]
mod bag;
#[cfg(feature = "messages")]
pub(crate) mod decode;
mod folder;
mod message;
mod message_type;
pub(crate) mod point_times;
pub(crate) mod transform_tree;

use std::fmt;
use std::path::{Path, PathBuf};

#[cfg(feature = "bags")]
pub use bag::{Messages, Recorded};
pub use message::{Imu, Message, NavSatFix, Odometry, Transform};
pub use message_type::MessageKind;
use message_type::MessageType;
pub use point_times::TimeField;
use point_times::{PointClock, check_time_unit};
pub use transform_tree::TransformTree;

use crate::base::cloud::Cloud;
use crate::base::error::{Error, Result};
use crate::io::{self, FileKind};

/// What most spinning sensors do.
const ASSUMED_RATE_HZ: f64 = 10.0;

/// What to take from a recording. The default suits most.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct RecordingOptions {
    /// A bag's cloud topic. Needed only if it has several.
    pub topic: Option<String>,
    /// A file whose first column gives each scan's time in seconds, in place of its own.
    pub times: Option<PathBuf>,
    /// Scans a second, from time 0, in place of their own times.
    pub rate_hz: Option<f64>,
    /// Where the per-point times are, and their unit.
    pub time_field: TimeField,
}

/// One sweep of a recording.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Scan {
    /// In a bag, the stamp in the message's header, not the time of recording.
    pub time_s: f64,
    /// The file's name, or the topic and the message's number from 1.
    pub name: String,
    /// Every row, with its intensity and raw time if it has them.
    pub cloud: Cloud,
    /// The frame in the message's header; empty for a file.
    pub frame_id: String,
    /// As the bag has it; empty for a file.
    pub topic: String,
    /// A message's stamp, which `time_s` rounds; 0 for a file.
    pub(crate) stamp_ns: i64,
}

impl Scan {
    /// About when its last point was measured: `time_s`, unless per-point times say later.
    pub fn end_s(&self) -> f64 {
        let times = self.cloud.raw_times().unwrap_or_default();
        let clock =
            PointClock::learn(times.len(), |row| times[row], self.time_s, self.cloud.time_unit_s);
        self.time_s + clock.map_or(0.0, |clock| clock.span_s[1].max(0.0))
    }
}

/// A topic of a bag.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Topic {
    /// As the bag has it: escape it before it goes to a terminal.
    pub name: String,
    /// As the bag has it, such as `sensor_msgs/msg/PointCloud2`.
    pub message_type: String,
    /// How many messages it has.
    pub messages: u64,
}

impl Topic {
    /// Whether its messages are `PointCloud2`. [`kind`](Self::kind) tells of the other scans too.
    pub fn is_cloud(&self) -> bool {
        MessageType::named(&self.message_type) == Some(MessageType::PointCloud2)
    }

    /// What its messages decode to, if they are decoded.
    pub fn kind(&self) -> Option<MessageKind> {
        MessageType::named(&self.message_type).map(MessageType::kind)
    }
}

/// Lists a bag's topics by name. The bag may be a file, or a folder of its parts.
pub fn topics(path: impl AsRef<Path>) -> Result<Vec<Topic>> {
    bag::topics(path.as_ref())
}

/// Where scans come from.
trait ScanSource: Send {
    fn len(&self) -> u64;

    /// Whether the scans come with times. If not, theirs are 0.
    fn has_times(&self) -> bool;

    /// If not, a file that lies with the scans, and its times.
    fn sidecar_times(&self) -> Result<Option<(PathBuf, Vec<f64>)>> {
        Ok(None)
    }

    fn topic(&self) -> Option<&Topic> {
        None
    }

    fn topics(&self) -> &[Topic] {
        &[]
    }

    fn next_scan(
        &mut self,
        time_field: &TimeField,
        warnings: &mut Vec<String>,
    ) -> Option<Result<Scan>>;
}

enum Clock {
    Own,
    Listed(PathBuf, Vec<f64>),
    RateHz(f64),
}

/// Reads scans in order, one at a time.
///
/// An `Err` is one scan that could not be read; the iteration goes on after it.
pub struct Recording {
    source: Box<dyn ScanSource>,
    clock: Clock,
    time_field: TimeField,
    /// Scans so far, read or not.
    taken: usize,
    /// The last scan's time; `None` once a step that is not forward has been reported.
    last_time_s: Option<f64>,
    warnings: Vec<String>,
}

impl Recording {
    /// Opens a folder of clouds, a bag, or a folder of a bag's parts.
    pub fn open(path: impl AsRef<Path>, options: &RecordingOptions) -> Result<Self> {
        check_time_unit(options.time_field.unit_s)?;
        let (path, mut warnings) = (path.as_ref(), Vec::new());
        let source: Box<dyn ScanSource> = match io::kind_of(path)? {
            FileKind::Folder if !folder::is_of_ros1_bags(path) => {
                if options.topic.is_some() {
                    return Err(Error::format(
                        path,
                        "a folder of clouds has no topics; drop `topic`",
                    ));
                }
                Box::new(folder::Folder::open(path)?)
            }
            _ => bag::open(path, options.topic.as_deref(), &mut warnings)?,
        };
        let clock = match (&options.times, options.rate_hz) {
            (Some(_), Some(_)) => {
                return Err(Error::Invalid("both times and a rate are given; give one".into()));
            }
            (Some(file), None) => Clock::Listed(
                file.clone(),
                in_seconds(one_a_scan(file, io::read_times(file)?, source.len())?),
            ),
            (None, Some(rate_hz)) if rate_hz > 0.0 && rate_hz.is_normal() => Clock::RateHz(rate_hz),
            (None, Some(rate_hz)) => {
                let problem = format!("the rate is {rate_hz}; give the scans a second, above 0");
                return Err(Error::Invalid(problem));
            }
            (None, None) if source.has_times() => Clock::Own,
            (None, None) => match source.sidecar_times() {
                Ok(Some((file, times))) => Clock::Listed(file, in_seconds(times)),
                unusable => {
                    warnings.extend(unusable.err().map(|error| error.to_string()));
                    warnings.push(format!(
                        "the files' names give no times, so {ASSUMED_RATE_HZ} scans a second are \
                         assumed; give `times` or `rate_hz`"
                    ));
                    Clock::RateHz(ASSUMED_RATE_HZ)
                }
            },
        };
        let (time_field, last_time_s) = (options.time_field.clone(), Some(f64::NEG_INFINITY));
        Ok(Self { source, clock, time_field, taken: 0, last_time_s, warnings })
    }

    /// How many scans there are in all, if that is known. A damaged bag may give fewer.
    pub fn expected_scans(&self) -> Option<u64> {
        Some(self.source.len())
    }

    /// Whether the scans have times, of their own or from a file, as against those of a rate.
    pub fn has_times(&self) -> bool {
        !matches!(self.clock, Clock::RateHz(_))
    }

    /// The file that the scans' times come from, whether it was given or found beside them.
    pub fn times_file(&self) -> Option<&Path> {
        if let Clock::Listed(file, _) = &self.clock { Some(file) } else { None }
    }

    /// The topic that is read, if it is a bag.
    pub fn topic(&self) -> Option<&Topic> {
        self.source.topic()
    }

    /// All of a bag's topics, as [`topics`] lists them. A folder of clouds has none.
    pub fn topics(&self) -> &[Topic] {
        self.source.topics()
    }

    /// What the user should know, since the last call: ask after opening, and again at the end.
    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings)
    }

    fn timed(&mut self, mut scan: Scan, index: usize) -> Result<Scan> {
        scan.time_s = match &self.clock {
            Clock::Own => scan.time_s,
            Clock::RateHz(rate_hz) => index as f64 / rate_hz,
            Clock::Listed(_, times_s) => *times_s.get(index).ok_or_else(|| {
                Error::Invalid(format!("{:?} is beyond the last time; drop `times`", scan.name))
            })?,
        };
        if let Some(last_s) = self.last_time_s {
            self.last_time_s = Some(scan.time_s).filter(|&time_s| time_s > last_s);
            if self.last_time_s.is_none() {
                self.warnings.push(format!(
                    "time does not advance at {:?}: {} s follows {last_s} s; if the times are \
                     wrong, give `times` or `rate_hz`",
                    scan.name, scan.time_s
                ));
            }
        }
        Ok(scan)
    }
}

fn one_a_scan(file: &Path, times: Vec<f64>, scans: u64) -> Result<Vec<f64>> {
    if times.len() as u64 != scans {
        let problem = format!("it has {} times for {scans} scans; give one a scan", times.len());
        return Err(Error::format(file, problem));
    }
    Ok(times)
}

/// Some data sets list whole nanoseconds or microseconds since 1970.
fn in_seconds(times: Vec<f64>) -> Vec<f64> {
    let per_second = folder::epoch_units_per_second(times.first().copied().unwrap_or(0.0));
    times.into_iter().map(|time| time / per_second.unwrap_or(1.0)).collect()
}

impl Iterator for Recording {
    type Item = Result<Scan>;

    fn next(&mut self) -> Option<Result<Scan>> {
        let scan = self.source.next_scan(&self.time_field, &mut self.warnings)?;
        self.taken += 1;
        Some(scan.and_then(|scan| self.timed(scan, self.taken - 1)))
    }
}

impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Recording");
        fields
            .field("scans", &self.source.len())
            .field("taken", &self.taken)
            .finish_non_exhaustive()
    }
}

#[cfg(not(feature = "bags"))]
mod bag {
    use super::*;

    const PROBLEM: &str =
        "it is no folder of clouds, and this build reads no bags; enable the `bags` feature";

    pub fn topics(path: &Path) -> Result<Vec<Topic>> {
        Err(Error::format(path, PROBLEM))
    }

    pub(super) fn open(
        path: &Path,
        _: Option<&str>,
        _: &mut Vec<String>,
    ) -> Result<Box<dyn ScanSource>> {
        Err(Error::format(path, PROBLEM))
    }
}
