//! Which of a bag's topics the flags ask for, and a hint at those that they could.

use std::path::Path;

use super::RecordingArgs;
use crate::cli::error::{Error, Result};
use ndt_match::recording::{MessageKind, Recording, Topic};

const MAX_LISTED: usize = 8;

/// Each is spelled as the bag has it.
#[derive(Default)]
pub(super) struct Topics {
    /// Empty for a folder of clouds.
    pub lidars: Vec<Topic>,
    pub imu: Option<String>,
    pub odometry: Option<String>,
    pub gnss: Option<String>,
    /// Empty unless there is something to mount.
    pub tf: Vec<String>,
    /// Whether more is read than one topic's scans.
    pub is_whole_bag: bool,
}

impl Topics {
    /// `recording` was opened with the first of the LiDARs' topics.
    pub fn choose(args: &RecordingArgs, recording: &Recording) -> Result<Self> {
        let Some(first) = recording.topic() else {
            let flags = [
                ("--frame-id", &args.frame_id),
                ("--base-frame", &args.base_frame),
                ("--imu", &args.imu),
                ("--gnss", &args.gnss),
            ];
            return match flags.iter().find(|flag| flag.1.is_some()) {
                None => Ok(Self::default()),
                Some((flag, _)) => Err(Error::format(
                    &args.scans,
                    format!("a folder of clouds has no frames or topics; drop {flag}"),
                )),
            };
        };
        let all = recording.topics();
        let find = |name: &str, kind| find(&args.scans, all, name, kind);
        let name = |asked: Option<&str>, kind| {
            asked.map(|asked| find(asked, kind).map(|topic| topic.name.clone())).transpose()
        };
        let mut lidars = vec![first.clone()];
        for asked in args.topic.iter().skip(1) {
            let topic = find(asked, MessageKind::Scan)?;
            lidars.extend((!lidars.contains(topic)).then(|| topic.clone()));
        }
        let odometry = args.odometry.as_deref().filter(|path| !is_file(path));
        let odometry = name(odometry.map(Path::to_string_lossy).as_deref(), MessageKind::Odometry)?;
        let imu = name(args.imu.as_deref(), MessageKind::Imu)?;
        let gnss = name(args.gnss.as_deref(), MessageKind::NavSatFix)?;
        let is_whole_bag = lidars.len() > 1
            || [&args.base_frame, &imu, &odometry, &gnss].iter().any(|flag| flag.is_some());
        if is_whole_bag && (args.times.is_some() || args.rate.is_some()) {
            let problem = "--times and --rate would take the scans off the clock of the other \
                           topics; drop them, or read one topic alone";
            return Err(Error(problem.into()));
        }
        if lidars.len() > 1 && args.frame_id.is_some() {
            return Err(Error("--frame-id follows one LiDAR; drop it, or give one --topic".into()));
        }
        let tf = all.iter().filter(|topic| is_whole_bag && is_tf(topic));
        let tf = tf.map(|topic| topic.name.clone()).collect();
        Ok(Self { lidars, imu, odometry, gnss, tf, is_whole_bag })
    }

    pub fn all(&self) -> Vec<&String> {
        self.sensors().chain(&self.tf).collect()
    }

    /// The LiDARs' and the other sensors'.
    pub fn sensors(&self) -> impl Iterator<Item = &String> {
        let lidars = self.lidars.iter().map(|topic| &topic.name);
        lidars.chain([&self.imu, &self.odometry, &self.gnss].into_iter().flatten())
    }
}

/// Whether the value of `--odometry` is a file or a pipe, and so no topic.
pub(super) fn is_file(path: &Path) -> bool {
    path.exists() && !path.is_dir()
}

/// What else the bag holds, as flags.
pub(super) fn hint(recording: &Recording, unused: &[MessageKind]) -> Option<String> {
    let all = recording.topics();
    let others = all.iter().filter(|&topic| topic.messages > 0 && Some(topic) != recording.topic());
    let others = others.filter(|topic| topic.kind().is_some_and(|kind| !unused.contains(&kind)));
    let flags = others.filter_map(|topic| Some(format!("{} {}", flag(topic.kind()?)?, topic.name)));
    let mut flags = Vec::from_iter(flags.take(4 * MAX_LISTED));
    flags.extend(all.iter().any(is_tf).then(|| "--base-frame FRAME for its tf".into()));
    let first = recording.topic().filter(|_| !flags.is_empty())?;
    Some(format!("only {} is used; the bag also offers {}", first.name, flags.join(", ")))
}

fn flag(kind: MessageKind) -> Option<&'static str> {
    match kind {
        MessageKind::Scan => Some("--topic"),
        MessageKind::Imu => Some("--imu"),
        MessageKind::Odometry => Some("--odometry"),
        MessageKind::NavSatFix => Some("--gnss"),
        _ => None,
    }
}

fn is_tf(topic: &Topic) -> bool {
    let is_named = matches!(topic.name.rsplit('/').next(), Some("tf" | "tf_static"));
    is_named && topic.kind() == Some(MessageKind::Transforms) && topic.messages > 0
}

fn find<'a>(bag: &Path, all: &'a [Topic], name: &str, kind: MessageKind) -> Result<&'a Topic> {
    let fitting = all.iter().filter(|topic| topic.kind() == Some(kind) && topic.messages > 0);
    let is_alike =
        |topic: &&Topic| topic.name.trim_start_matches('/') == name.trim_start_matches('/');
    let exact = fitting.clone().find(|topic| topic.name == name);
    exact.or_else(|| fitting.clone().find(is_alike)).ok_or_else(|| {
        let problem = match all.iter().find(is_alike) {
            Some(topic) => format!("{name} has {} of {}", topic.messages, topic.message_type),
            None if kind == MessageKind::Odometry => {
                format!("it has no topic {name:?}, and there is no such file")
            }
            None => format!("it has no topic {name:?}"),
        };
        let flag = flag(kind).unwrap_or_default();
        let names = Vec::from_iter(fitting.take(MAX_LISTED).map(|topic| topic.name.as_str()));
        let remedy = match names.is_empty() {
            true => format!("it has no {kind:?} message at all, so drop {flag}"),
            false => format!("give {flag} one of: {}", names.join(", ")),
        };
        Error::format(bag, format!("{problem}; {remedy}"))
    })
}
