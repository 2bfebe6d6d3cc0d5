//! Where the candidates may be at the next scan, if a clock or the odometry may have jumped.

use super::{Arrival, TrackerState};
use crate::localize::parameters::Parameters;
use crate::tracker::candidate::Candidate;
use crate::tracker::sensors::Odometry;

const PARAMETERS: &Parameters = &Parameters::FITTED;
/// A step of the clock where other sensors have measured the time pass, and odometry that is impossible,
/// are ruled out by this much over the margin, unless the scan says otherwise.
const RULED_OUT_EXCESS: f64 = 2.0;
/// With no such sensors, the clock may also have stepped during a gap: by this share of it, as a σ, up
/// to a gap of this length. After a longer one, the speed is the greater doubt.
const SLIP_DOUBT: f64 = 0.1;
const MAX_SLIP_S: f64 = 10.0;

impl TrackerState {
    /// The odometry that came with the last scan and this one, and the time that it is taken to span.
    pub(super) fn odometry_of(
        &self,
        Arrival { scans, tick, .. }: Arrival<'_>,
    ) -> Option<(Odometry, f64)> {
        let last = self.last?;
        let from_s = last.tick.stamp_s;
        let is_repeated = (tick.stamp_s - from_s).abs() < 1e-4;
        let to_s = tick.stamp_s - if is_repeated { tick.slip_s - last.tick.slip_s } else { 0.0 };
        Some((
            Odometry::of_two([(from_s, last.odom_from_body?), (to_s, scans.odom_from_body?)]),
            to_s,
        ))
    }

    /// Each candidate at the scan's stamp, in more ways if the clock or the odometry may be wrong, and whether
    /// the other sensors apply to it.
    pub(super) fn predict(&self, arrival: Arrival<'_>) -> Vec<(Candidate, bool)> {
        let Arrival { tick, sensors, .. } = arrival;
        let of_scans = self.odometry_of(arrival);
        let model = self.model(sensors, of_scans.as_ref().map(|(odometry, _)| odometry));
        let (mut predicted, ahead) = (Vec::new(), self.model(sensors, None));
        let ruled_out = PARAMETERS.widest_margin() + RULED_OUT_EXCESS;
        for mut candidate in self.candidates.iter().cloned() {
            let Some(last) = self.last else {
                candidate.set_time(tick.stamp_s);
                return vec![(candidate, true)];
            };
            let slip_s = tick.slip_s - last.tick.slip_s;
            let is_measured = slip_s > 0.0 && model.aids.covers(last.tick.stamp_s, tick.stamp_s);
            let stepped = (slip_s != 0.0 && candidate.radius_m.is_none()).then(|| {
                let mut stepped = candidate.without_aids().unwrap_or_else(|| candidate.clone());
                stepped.predict(tick.stamp_s - slip_s, &model.unaided());
                stepped.set_time(tick.stamp_s);
                // A clock is seldom set far ahead, while a gap is often long.
                let surprise = slip_s.max(0.0).powi(2).ln_1p().min(PARAMETERS.tail_surprise);
                stepped.weight.log_prior -= surprise + f64::from(is_measured) * ruled_out;
                stepped
            });
            if let Some((_, to_s)) = &of_scans {
                candidate.predict(*to_s, &model);
                candidate.set_time(tick.stamp_s);
            } else {
                sensors.earliest_new_s().inspect(|&sample_s| candidate.revisit(sample_s, &model));
                candidate.predict(tick.stamp_s, &model);
                if !is_measured {
                    candidate.filter.doubt_time(SLIP_DOUBT * slip_s.abs().min(MAX_SLIP_S));
                }
            }
            // Odometry can jump or stick. A way that no vehicle could have made is then the less likely.
            let unaided = candidate
                .without_aids()
                .filter(|_| model.aids.odometry.is_some() && candidate.radius_m.is_none());
            let allows = |by: &Candidate| {
                by.filter.allows(&candidate.filter, arrival.scans.span_s[0], &ahead)
            };
            let unaided = unaided.filter(|it| !allows(it) && !stepped.as_ref().is_some_and(allows));
            candidate.weight.log_prior -= f64::from(unaided.is_some()) * ruled_out;
            predicted.extend(
                stepped
                    .filter(|_| of_scans.is_none())
                    .into_iter()
                    .chain(unaided)
                    .map(|it| (it, false)),
            );
            predicted.push((candidate, true));
        }
        predicted
    }
}
