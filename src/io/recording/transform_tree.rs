//! tf's tree of frames: each has one parent, and its pose in that parent over time.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use nalgebra::Isometry3;

use super::message::{NO_POSE, Transform};
use crate::base::error::{Error, Result};
use crate::io::quoted;

/// How far back a moving link is remembered.
const HISTORY_S: f64 = 30.0;
/// Transforms that come in order may be stamped this far out of it.
const JITTER_S: f64 = 0.01;
const MAX_SAMPLES: usize = 30_000;
/// Times this close are the same: a stamp since 1970 is rounded to a quarter of a microsecond.
pub const SAME_TIME_S: f64 = 1e-6;
const MAX_LISTED: usize = 20;

/// The transforms between frames, gathered from `/tf` and `/tf_static`.
///
/// A moving link is interpolated within its last 30 s, and never extrapolated. A link that has
/// never changed holds at any time, since ROS 1 publishes mountings on `/tf`. A leading slash in
/// a frame's name is ignored.
#[derive(Clone, Debug, Default)]
pub struct TransformTree {
    /// By the child's name.
    links: BTreeMap<String, Link>,
    /// Whether each link's transforms come in order, so that an earlier one means a step of the clock.
    is_in_order: bool,
}

#[derive(Clone, Debug)]
struct Link {
    parent: String,
    has_moved: bool,
    /// Times in seconds, rising, with `parent_from_child`. There is at least one.
    samples: VecDeque<(f64, Isometry3<f64>)>,
}

impl TransformTree {
    /// A tree with no frame.
    pub fn new() -> Self {
        Self::default()
    }

    /// One that never interpolates across a step back of the clock, for transforms as they are sent.
    #[cfg(feature = "cli")]
    pub(crate) fn in_order() -> Self {
        Self { is_in_order: true, ..Self::default() }
    }

    /// Adds transforms, in any order. A static one, or one with a new parent, replaces what is
    /// known of its child.
    ///
    /// An error names one that is not valid. Those that are valid have been added all the same.
    pub fn insert(&mut self, transforms: &[Transform], is_static: bool) -> Result<()> {
        let mut outcome = Ok(());
        for transform in transforms {
            outcome = outcome.and(self.insert_one(transform, is_static));
        }
        outcome
    }

    fn insert_one(&mut self, transform: &Transform, is_static: bool) -> Result<()> {
        let (parent, child) = (plain(&transform.frame_id), plain(&transform.child_frame_id));
        let fail = |why| {
            let (parent, child) = (quoted(parent), quoted(child));
            Error::Invalid(format!(
                "the transform of {child} in {parent} is ignored: {why}; correct its publisher"
            ))
        };
        if parent.is_empty() || child.is_empty() || parent == child {
            return Err(fail("it does not name two frames"));
        }
        let pose = transform.parent_from_child().filter(|_| transform.time_s.is_finite());
        let pose = pose.ok_or_else(|| fail(NO_POSE))?;
        match self.links.get_mut(child) {
            Some(link) if !is_static && link.parent == parent => link.add(
                transform.time_s,
                pose,
                if self.is_in_order { JITTER_S } else { HISTORY_S },
            ),
            _ => {
                let samples = [(transform.time_s, pose)].into();
                let link = Link { parent: parent.into(), has_moved: false, samples };
                self.links.insert(child.into(), link);
            }
        }
        Ok(())
    }

    /// `target_from_source` at a time: the pose of `source_frame` in `target_frame`.
    pub fn lookup(
        &self,
        target_frame: &str,
        source_frame: &str,
        time_s: f64,
    ) -> Result<Isometry3<f64>> {
        self.chain(target_frame, source_frame, Some(time_s))
    }

    /// With no time, each link is at its newest.
    pub(crate) fn chain(
        &self,
        target_frame: &str,
        source_frame: &str,
        time_s: Option<f64>,
    ) -> Result<Isometry3<f64>> {
        let (target, source) = (plain(target_frame), plain(source_frame));
        let fail = |problem: String| {
            let (target, source) = (quoted(target), quoted(source));
            Error::Invalid(format!("there is no transform from {source} to {target}: {problem}"))
        };
        let above_target = BTreeSet::from_iter(self.ancestors(target));
        let Some(common) = self.ancestors(source).find(|frame| above_target.contains(frame)) else {
            return Err(fail(format!(
                "tf holds {}; check the frames' names, or publish the missing link on /tf_static",
                self.listing()
            )));
        };
        let common_from = |frame| {
            let mut below = self.ancestors(frame).take_while(|&child| child != common);
            below.try_fold(Isometry3::identity(), |child_from_frame, child| {
                let parent_from_child = self.links[child].at(child, time_s).map_err(fail)?;
                Ok::<_, Error>(parent_from_child * child_from_frame)
            })
        };
        Ok(common_from(target)?.inv_mul(&common_from(source)?))
    }

    /// A frame, its parent and so on. The count ends a cycle.
    fn ancestors<'a>(&'a self, frame: &'a str) -> impl Iterator<Item = &'a str> {
        let parent = |child: &&str| Some(self.links.get(*child)?.parent.as_str());
        std::iter::successors(Some(frame), parent).take(self.links.len() + 1)
    }

    fn listing(&self) -> String {
        let links = self.links.iter().take(MAX_LISTED);
        let links =
            links.map(|(child, link)| format!("{} in {}", quoted(child), quoted(&link.parent)));
        let listed = links.collect::<Vec<_>>().join(", ");
        match self.links.len() {
            0 => "no frame".into(),
            1..=MAX_LISTED => format!("only {listed}"),
            count => format!("{listed} and {} more", count - MAX_LISTED),
        }
    }
}

impl Link {
    fn newest(&self) -> (f64, Isometry3<f64>) {
        self.samples[self.samples.len() - 1]
    }

    fn add(&mut self, time_s: f64, pose: Isometry3<f64>, max_lag_s: f64) {
        let (newest_s, newest_pose) = self.newest();
        self.has_moved |= pose != newest_pose;
        // The clock has stepped back.
        if time_s < newest_s - max_lag_s {
            self.samples.clear();
        }
        let index = self.samples.partition_point(|sample| sample.0 < time_s);
        match self.samples.get_mut(index) {
            Some(sample) if sample.0 == time_s => sample.1 = pose,
            _ => self.samples.insert(index, (time_s, pose)),
        }
        while self.samples.len() > MAX_SAMPLES || self.samples[0].0 < time_s - HISTORY_S {
            self.samples.pop_front();
        }
    }

    /// `parent_from_child`, or the cause and the remedy.
    fn at(&self, child: &str, time_s: Option<f64>) -> Result<Isometry3<f64>, String> {
        let (first_s, (last_s, last)) = (self.samples[0].0, self.newest());
        let Some(time_s) = time_s.filter(|_| self.has_moved) else { return Ok(last) };
        if !(first_s - SAME_TIME_S..=last_s + SAME_TIME_S).contains(&time_s) {
            return Err(format!(
                "{} moves in {}, and is known from {first_s:.3} to {last_s:.3} s, not at \
                 {time_s:.3} s; check that tf and the sensor share a clock",
                quoted(child),
                quoted(&self.parent)
            ));
        }
        let index = self.samples.partition_point(|sample| sample.0 <= time_s).max(1);
        let (before_s, before) = self.samples[index - 1];
        Ok(self.samples.get(index).map_or(before, |(after_s, after)| {
            let share = ((time_s - before_s) / (after_s - before_s)).max(0.0);
            before.try_lerp_slerp(after, share, f64::EPSILON).unwrap_or(before)
        }))
    }
}

/// tf ignores a leading slash.
pub(crate) fn plain(frame: &str) -> &str {
    frame.strip_prefix('/').unwrap_or(frame)
}
