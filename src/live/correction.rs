//! The correction of the odometry: map_from_odom = map_from_base · odom_from_base⁻¹, at the stamp of the
//! last trusted pose.

use nalgebra::Isometry3;

use super::answer::Problem;
use super::frames::Frames;
use crate::base::alignment::Status;
use crate::tracker::Tracked;

#[derive(Default)]
pub(super) struct Correction {
    /// With its stamp.
    map_from_odom: Option<(f64, Isometry3<f64>)>,
    /// Whether no scan has been tried on the map since it changed.
    pub is_map_new: bool,
}

impl Correction {
    pub fn update(
        &mut self,
        tracked: &Tracked,
        frames: &Frames,
        odom: &str,
    ) -> Result<(), Problem> {
        let (status, is_map_new) = (tracked.alignment.status, std::mem::take(&mut self.is_map_new));
        // A trusted pose may contradict the old one, and another map has no use for it.
        if status == Status::Localized || (status == Status::Lost && is_map_new) {
            self.map_from_odom = None;
        }
        if status == Status::Localized {
            let found = frames.tree.lookup(odom, &frames.base, tracked.time_s);
            let odom_from_base = found.map_err(|error| {
                let text = format!(
                    "{error}. Slow odometry needs a longer `max_delay_s`, and a vehicle with none \
                     needs `odom_frame_id` set to none"
                );
                Problem::error("missing_transform", text)
            })?;
            let map_from_odom = tracked.map_from_vehicle * odom_from_base.inverse();
            self.map_from_odom = Some((tracked.time_s, map_from_odom));
        }
        Ok(())
    }

    /// Unless it has been held for too long.
    pub fn at(&self, time_s: f64, max_hold_s: Option<f64>) -> Option<Isometry3<f64>> {
        let (since_s, map_from_odom) = self.map_from_odom?;
        max_hold_s.is_none_or(|max_s| time_s - since_s <= max_s).then_some(map_from_odom)
    }
}
