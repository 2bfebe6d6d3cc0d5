//! A drive with its aids, its faults and its first guess, and the order in which its data arrive.

use std::fmt;

use nalgebra::{Isometry3, Vector3};

use super::super::conditions::Conditions;
use super::super::families::Family;
use super::super::rng::Rng;
use super::super::route::about;
use super::super::sensor::Sensor;
use super::super::site::Site;
use super::aids::Aids;
use super::events::{Event, EventKind, is_during, stepped_s};
use super::gnss::Gnss;
use super::imu::Imu;
use super::sample::Sample;
use super::site_drive::SiteDrive;
use super::wheels::Wheels;
use crate::tracker::{Start, TrackerOptions};

/// What the clocks show at the first sweep.
const EPOCH_S: f64 = 1000.0;
/// The other sensors start this long before it.
const HEAD_START_S: f64 = 0.2;
/// The share of the IMU's and the wheels' samples that are late. Every fix is.
const LATE_SHARE: f64 = 0.02;
const LATEST_S: f64 = 0.19;

/// Something that reaches the tracker.
pub(super) enum Arrival {
    Sample(Box<Sample>),
    Sweep { index: usize, stamp_s: f64, is_blind: bool },
}

/// All that a tracker is given on one drive.
#[derive(Clone, Debug)]
pub struct Trip {
    /// The truth and the sweeps.
    pub drive: SiteDrive,
    /// The other sensors.
    pub aids: Aids,
    /// The faults.
    pub events: Vec<Event>,
    /// Decides the first guess, the aids' noise and their delays.
    pub seed: u64,
}

impl Trip {
    /// Draws everything. Any 72 seeds in a row have each family with each sensor.
    pub fn new(seed: u64) -> Self {
        let (families, sensors) = (Family::ALL.len() as u64, Sensor::ALL.len() as u64);
        let family = Family::ALL[(seed % families) as usize];
        let sensor = Sensor::ALL[(seed / families % sensors) as usize];
        let drive = SiteDrive::new(Site::new(family, seed, Conditions::drawn(seed)), sensor, seed);
        let rng = &mut Rng::stream(seed, 101);
        let kit = if rng.chance(0.4) { 0 } else { 1 + rng.below(3) };
        let has_sky = !family.is_indoors() && family != Family::Tunnel;
        let aids = Aids {
            imu: (kit >= 2).then(|| Imu::drawn(rng)),
            wheels: (kit % 2 == 1).then(|| Wheels::drawn(rng)),
            gnss: (has_sky && rng.chance(0.35)).then(|| Gnss::drawn(rng)),
        };
        let events = Event::drawn(&aids, drive.course.duration_s, rng);
        Self { drive, aids, events, seed }
    }

    /// The kind of site.
    pub fn family(&self) -> Family {
        self.drive.site.family
    }

    /// The kind of range sensor.
    pub fn sensor(&self) -> Sensor {
        self.drive.sensor
    }

    /// The defaults, with the mountings, and a guess within 0.5 m and 5° of the first pose.
    pub fn options(&self) -> TrackerOptions {
        let (rng, truth) = (&mut Rng::stream(self.seed, 102), self.drive.pose_at_time(0.0));
        let lift = if self.drive.is_planar() { 0.0 } else { 0.2 };
        let direction = Vector3::new(rng.normal(), rng.normal(), lift * rng.normal()).normalize();
        let position_m = truth.translation.vector + rng.uniform(0.0, 0.5) * direction;
        let [yaw, pitch, roll] = [(2, 1.0), (1, lift), (0, lift)]
            .map(|(axis, share)| about(axis, share * rng.uniform(-4.8, 4.8).to_radians()));
        let guess = Isometry3::from_parts(position_m.into(), yaw * pitch * roll * truth.rotation);
        let mut options = TrackerOptions {
            start: Start::Guess(guess),
            vehicle_from_sensor: self.drive.vehicle_from_sensor,
            deskew: self.sensor() != Sensor::DepthCamera,
            ..TrackerOptions::default()
        };
        options.align.planar = self.drive.is_planar();
        self.aids.mount(&mut options);
        options
    }

    /// In their order. A sweep arrives when it ends.
    pub(super) fn arrivals(&self) -> Vec<Arrival> {
        let (events, count, mut all) = (&self.events, self.drive.sweep_count(), Vec::new());
        let clock_s = |time_s| EPOCH_S + time_s + stepped_s(events, EventKind::ClockStep, time_s);
        let (rng, span_s) =
            (&mut Rng::stream(self.seed, 103), -HEAD_START_S..self.drive.course.duration_s);
        for mut sample in self.aids.samples(&|s| self.drive.pose_at_time(s), span_s, self.seed) {
            let time_s = sample.time_s();
            let (is_out, late_share) = match sample {
                Sample::Imu(_) => (is_during(events, EventKind::ImuOut, time_s), LATE_SHARE),
                Sample::Odometry(_) => {
                    (is_during(events, EventKind::OdometryOut, time_s), LATE_SHARE)
                }
                Sample::Fix(_) => (false, 1.0),
            };
            let late_s = if rng.chance(late_share) { rng.uniform(0.0, LATEST_S) } else { 0.0 };
            *sample.time_s_mut() = clock_s(time_s);
            if !is_out {
                all.push((time_s + late_s, Arrival::Sample(sample.into())));
            }
        }
        for index in 0..count {
            let time_s = index as f64 * SiteDrive::PERIOD_S;
            let stamp_s = clock_s(time_s) + stepped_s(events, EventKind::LidarClockStep, time_s);
            let is_blind = is_during(events, EventKind::Blind, time_s);
            if !is_during(events, EventKind::Gap, time_s) {
                let end_s = time_s + self.sensor().firing().1;
                all.push((end_s, Arrival::Sweep { index, stamp_s, is_blind }));
            }
        }
        all.sort_by(|a, b| a.0.total_cmp(&b.0));
        all.into_iter().map(|(_, arrival)| arrival).collect()
    }
}

impl fmt::Display for Trip {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Conditions { changed_share, has_traffic, rain_share, map_fault } =
            self.drive.site.conditions;
        let (family, sensor, aids) = (self.family().name(), self.sensor(), self.aids.name());
        let traffic = if has_traffic { "traffic " } else { "" };
        let events = Vec::from_iter(self.events.iter().map(Event::to_string)).join(" ");
        write!(
            out,
            "{} {family} {sensor:?} {aids} [{traffic}changed {changed_share} rain {rain_share:.1} \
             fault {map_fault:?}] [{events}]",
            self.seed
        )
    }
}
