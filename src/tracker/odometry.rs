//! A recording's poses with no map to go by: [the odometer](super::odometer), the other sensors, and
//! how a drive starts.

use nalgebra::{Isometry3, Matrix6, Vector6};

use super::deskew::WHOLE;
use super::filter::{Filter, Model};
use super::health::{Health, Named};
use super::odometer::{Advance, Odometer, Outset};
use super::options::TrackerOptions;
use super::scan_set::{OwnedSet, ScanSet};
use super::sensors::{Sensors, vehicle_from_body};
use crate::base::cloud::Cloud;
use crate::base::error::Result;
use crate::base::se3::even_covariance;
use crate::base::threads::Threads;
use crate::localize::hypothesis::THIN_SUPPORT;

/// The first scan's frame is the map's, and a sensor in the hand is seldom level.
const FIRST_TILT_RAD: f64 = 0.3;
/// The σ of the velocity that the first two scans have given.
const FIRST_TWIST: [f64; 2] = [0.5, 0.2];

/// A scan at its pose.
pub(crate) struct PosedScan {
    pub time_s: f64,
    pub map_from_vehicle: Isometry3<f64>,
    /// Deskewed, in the frame of the first sensor at the middle of its sweep.
    pub points: Cloud,
    pub map_from_scan: Isometry3<f64>,
    pub fit: Fit,
}

/// How a scan fits those before it.
pub(crate) enum Fit {
    /// It is where it was put: it is the first, or its pose is given.
    Assumed,
    Held,
    /// It leaves a direction free or to one small thing, which may be moving; or it fits in two places.
    Weak,
    Missed,
}

pub(crate) struct LidarOdometry {
    options: TrackerOptions,
    resolution_m: f64,
    threads: Threads,
    health: Health,
    named: Named,
    odometer: Option<Odometer>,
    /// The first scan cannot be deskewed until the second has given the velocity. It waits here, with
    /// the filter at its stamp.
    first: Option<(OwnedSet, Filter)>,
    /// At the last scan.
    map_from_body: Isometry3<f64>,
    buffer_m: Vec<[f32; 3]>,
}

fn model<'a>(options: &'a TrackerOptions, health: &Health, sensors: &'a Sensors) -> Model<'a> {
    let to_body = vehicle_from_body(options);
    Model {
        noise: &options.noise,
        aids: health.aids(sensors, None),
        antenna_m: options.antenna_m - to_body.vector,
        plane: options.align.planar.then_some(to_body.into()),
    }
}

impl LidarOdometry {
    pub(crate) fn new(mut options: TrackerOptions, resolution_m: f64, threads: Threads) -> Self {
        options.noise.map_tilt_rad = options.noise.map_tilt_rad.max(FIRST_TILT_RAD);
        let (health, named, odometer, first, buffer_m) = Default::default();
        let map_from_body = vehicle_from_body(&options).into();
        Self {
            options,
            resolution_m,
            threads,
            health,
            named,
            odometer,
            first,
            map_from_body,
            buffer_m,
        }
    }

    /// The scans whose poses are now known, in order.
    pub(crate) fn add(&mut self, set: &OwnedSet, sensors: &mut Sensors) -> Result<Vec<PosedScan>> {
        let (stamp_s, max_delay_s) = (set.stamp_s(), self.options.max_delay_s);
        self.health.check_samples(sensors, stamp_s, max_delay_s);
        sensors.mark_seen();
        let Some(mut odometer) = self.odometer.take() else {
            return self.begin(set, sensors).map(|()| Vec::new());
        };
        let (scans, mut posed) = (set.view(&self.options), Vec::new());
        let mut advance = self.locate(&odometer, &scans, stamp_s, sensors)?;
        let twist = advance.fit.as_ref().map(|_| advance.filter.twist());
        if let Some((first, again)) = self.begin_again(twist, sensors)? {
            if twist.is_none() {
                // Nothing bears the first scan out, so the drive starts with this one.
                self.begin(set, sensors)?;
                return Ok(vec![PosedScan { fit: Fit::Missed, ..first }]);
            }
            (advance, odometer) = (self.locate(&again, &scans, stamp_s, sensors)?, again);
            posed.push(first);
        }
        let model = model(&self.options, &self.health, sensors);
        odometer.advance(&advance, &scans, &model, &mut self.buffer_m)?;
        posed.push(self.posed(&advance, &scans, sensors));
        self.map_from_body = advance.filter.state.map_from_body;
        if let Some((seen, _)) = advance.fit.filter(|fit| fit.0.free.trace() < 0.5) {
            self.health.check_match(sensors, (stamp_s + seen.span_s[0], seen), max_delay_s);
        }
        self.odometer = Some(odometer).filter(|odometer| !odometer.is_lost());
        Ok(posed)
    }

    /// A scan that still waits for the next, as it was measured.
    pub(crate) fn finish(&mut self, sensors: &Sensors) -> Result<Option<PosedScan>> {
        Ok(self.begin_again(None, sensors)?.map(|(first, _)| first))
    }

    /// The faults of the other sensors that have been found since the last call.
    pub(crate) fn take_warnings(&mut self) -> Vec<String> {
        self.health.take_warnings(&mut self.named)
    }

    /// Starts afresh at the last pose, with a scan that then waits for the next.
    fn begin(&mut self, set: &OwnedSet, sensors: &Sensors) -> Result<()> {
        let mut filter = Filter::new(self.map_from_body, &Matrix6::zeros(), &self.options.noise);
        filter.time_s = set.stamp_s();
        self.odometer = Some(self.odometer_at(set, filter.clone(), sensors)?);
        self.first = Some((set.clone(), filter));
        self.health.forget_matches();
        Ok(())
    }

    fn odometer_at(
        &mut self,
        set: &OwnedSet,
        filter: Filter,
        sensors: &Sensors,
    ) -> Result<Odometer> {
        let (scans, model) = (set.view(&self.options), model(&self.options, &self.health, sensors));
        let outset = Outset::new(filter, &scans, &model, &self.threads, &mut self.buffer_m);
        Odometer::new(&outset, self.resolution_m, &self.threads)
    }

    /// Starts from the scan that waits, if one does, with its velocity.
    fn begin_again(
        &mut self,
        twist: Option<Vector6<f64>>,
        sensors: &Sensors,
    ) -> Result<Option<(PosedScan, Odometer)>> {
        let Some((set, mut filter)) = self.first.take() else { return Ok(None) };
        twist.inspect(|twist| filter.update_with_twist(twist, &even_covariance(FIRST_TWIST)));
        let odometer = self.odometer_at(&set, filter.clone(), sensors)?;
        let posed = self.posed(&Advance::unmatched(filter), &set.view(&self.options), sensors);
        Ok(Some((PosedScan { fit: Fit::Assumed, ..posed }, odometer)))
    }

    fn locate(
        &mut self,
        odometer: &Odometer,
        scans: &ScanSet<'_>,
        stamp_s: f64,
        sensors: &Sensors,
    ) -> Result<Advance> {
        let model = model(&self.options, &self.health, sensors);
        odometer.locate((scans, stamp_s), &model, &mut self.buffer_m)
    }

    fn posed(&mut self, advance: &Advance, scans: &ScanSet<'_>, sensors: &Sensors) -> PosedScan {
        let (filter, model) = (&advance.filter, model(&self.options, &self.health, sensors));
        let body_at = |after_s| filter.pose_ahead(after_s, &model);
        // Where the match has put the points, and not the filter's mean: stamps can be uneven or assumed.
        let map_from_scan = advance.map_from_scan(scans, &model);
        let middle = body_at(scans.span_s[0]) * scans.body_from_scan;
        PosedScan {
            time_s: filter.time_s,
            map_from_vehicle: map_from_scan
                * middle.inv_mul(&body_at(0.0))
                * vehicle_from_body(&self.options).inverse(),
            points: scans.points(body_at, &WHOLE, &self.threads, &mut self.buffer_m).to_cloud(),
            map_from_scan,
            fit: match &advance.fit {
                None => Fit::Missed,
                Some((seen, found)) if seen.free.trace() > 0.5 || found.rival.is_some() => {
                    Fit::Weak
                }
                Some((_, found)) if found.measures.weakest_support < THIN_SUPPORT => Fit::Weak,
                Some(_) => Fit::Held,
            },
        }
    }
}
