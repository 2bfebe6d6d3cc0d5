//! Following the candidates on the map, and by LiDAR odometry at its edge and beyond.

use super::{Arrival, TrackerState};
use crate::base::alignment::ReasonCode;
use crate::base::error::Result;
use crate::tracker::branch::Branch;
use crate::tracker::excursion::{EDGE_SHARE, Leg, Zone};
use crate::tracker::filter::Model;
use crate::tracker::odometer::Odometer;
use crate::tracker::scan_set::ScanSet;
use crate::tracker::sensors::Aids;
use crate::tracker::sweep_matcher::{Stop, SweepMatcher};

impl TrackerState {
    /// The candidates' branches, after a leg of the `odometer` if there is one.
    pub(super) fn follow(
        &self,
        sweep_matcher: &mut SweepMatcher<'_>,
        odometer: Option<&Odometer>,
        arrival @ Arrival { scans, tick, sensors }: Arrival<'_>,
    ) -> Result<(Vec<Branch>, Option<Leg>), Stop> {
        let model = self.model(sensors, None);
        let Some(odometer) = odometer else {
            return Ok((sweep_matcher.follow_all(&self.predict(arrival), &model)?, None));
        };
        let of_scans = self.odometry_of(arrival);
        let own = self.model(sensors, of_scans.as_ref().map(|(odometry, _)| odometry));
        // Fixes are in the map's frame, from which its own drifts.
        let own = Model { aids: Aids { fixes: None, ..own.aids }, ..own };
        let advance = odometer.locate((scans, tick.stamp_s), &own, sweep_matcher.buffer_m)?;
        let leg = Leg::new(odometer.filter.clone(), advance, self.excursion.weak_s);
        let (mut branches, mut near) = (Vec::new(), Vec::new());
        for candidate in self
            .candidates
            .iter()
            .map(|it| it.carried([&leg.before, &leg.advance.filter], &leg.drift, &model))
        {
            if Zone::of(scans, &candidate.filter.state.map_from_body, &self.matcher)? < Zone::Beyond
            {
                near.push((candidate, true));
                continue;
            }
            let reason = "the scan lies beyond the map's edge, and does not fit the scans before it; \
                          go back to the map, or extend it";
            branches.push(Branch::unseen(
                &candidate,
                ReasonCode::NoOverlap,
                reason,
                scans,
                &self.matcher,
            ));
        }
        branches.splice(..0, sweep_matcher.follow_all(&near, &model)?);
        Ok((branches, Some(leg)))
    }

    pub(super) fn zone(&self, branch: &Branch, scans: &ScanSet<'_>) -> Result<Zone> {
        match branch.is_matched() && branch.alignment.measures.inlier_share >= EDGE_SHARE {
            true => Ok(Zone::Inside),
            false => Zone::of(scans, &branch.candidate.filter.state.map_from_body, &self.matcher),
        }
    }
}
