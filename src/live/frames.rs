//! tf, as a node needs it: the map's frame, the vehicle's, and each sensor's place on that.

use nalgebra::Isometry3;

use super::answer::Problem;
use crate::io::quoted;
use crate::io::recording::transform_tree::plain;
use crate::io::recording::{Transform, TransformTree};

pub(super) struct Frames {
    pub map: String,
    pub base: String,
    pub tree: TransformTree,
}

impl Frames {
    pub fn new(map: &str, base: &str) -> Self {
        Self { map: plain(map).into(), base: plain(base).into(), tree: TransformTree::in_order() }
    }

    pub fn insert(&mut self, topic: &str, transforms: &[Transform]) -> Result<(), Problem> {
        self.tree.insert(transforms, topic.ends_with("tf_static")).map_err(Problem::malformed)
    }

    /// tf would place a scan in the map's frame, or the odometry's, by the last answer, which the next
    /// would then confirm.
    pub fn require_sensor(&self, frame: &str, odom_frame: Option<&str>) -> Result<(), Problem> {
        if !["", &self.map, plain(odom_frame.unwrap_or_default())].contains(&plain(frame)) {
            return Ok(());
        }
        let (frame, base) = (quoted(frame), quoted(&self.base));
        let text = format!(
            "its frame {frame} is no sensor's; have its publisher give the sensor's own, or {base}"
        );
        Err(Problem::error("wrong_frame", text))
    }

    /// `base_from_sensor` at a time, or else the newest.
    pub fn mount(&self, frame: &str, time_s: f64) -> Result<Isometry3<f64>, Problem> {
        (self.tree.lookup(&self.base, frame, time_s))
            .or_else(|_| self.tree.chain(&self.base, frame, None))
            .map_err(|error| Problem::error("missing_transform", error))
    }
}

/// A pose or a map must be in the map's frame.
pub(super) fn require_map(frame: &str, map_frame: &str) -> Result<(), Problem> {
    if plain(frame) == plain(map_frame) {
        return Ok(());
    }
    let (frame, map) = (quoted(frame), quoted(map_frame));
    let text = format!(
        "it is in the frame {frame}, and not in the map's; send it in {map}, which in RViz is the \
         Fixed Frame, or give the node the map's real frame"
    );
    Err(Problem::error("wrong_frame", text))
}
