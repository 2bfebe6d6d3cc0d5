//! One account of where the vehicle is: a filter, its recent past, and its weight among the others.

use std::collections::VecDeque;

use nalgebra::{Isometry3, Matrix6, Vector6};

use super::filter::{Expectation, Filter, Model, Observation, is_under};
use super::noise::Noise;
use super::options::{Start, TrackerOptions};
use super::sensors::vehicle_from_body;
use crate::base::config::is_covariance;
use crate::base::se3::transform_covariance;

/// The σ of a guess that states none, and of the tilt where there is no guess.
const GUESS_M: f64 = 0.5;
const GUESS_RAD: f64 = 0.1;
/// The σ of a good guess. A scan that holds less than a tunnel does fits in too many places to narrow
/// a wider one.
pub(super) const NARROW: [f64; 2] = [0.75, 0.2];
/// Covers any map.
pub(crate) const EVERYWHERE_M: f64 = 1e12;
/// A pose with a greater σ is unknown.
const UNKNOWN_SIGMA_M: f64 = 300.0;
/// A sample can change the match of a sweep that was stamped this long before it.
const SWEEP_S: f64 = 0.2;
/// Bounds the past whatever the stamps are.
const MAX_PAST: usize = 256;

/// The log posterior, but for a constant, in its parts. Scans of one place share their errors, so
/// their likelihoods are averaged, where those of the motion are summed.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Weight {
    pub log_prior: f64,
    /// The log likelihood of the last few scans, and that of the way before them.
    pub recent: f64,
    pub earlier: f64,
    /// Whether a pose beyond its prediction has challenged it. A scan that does not fit it may merely be obstructed, so
    /// that counts as no worse than chance.
    pub is_incumbent: bool,
    /// The lead by which another rules it out.
    pub margin: f64,
}

#[derive(Clone, Debug)]
pub(super) struct Candidate {
    pub filter: Filter,
    /// The same on the motion model alone, once there are other sensors: they can be wrong.
    unaided: Option<Filter>,
    /// The filter after each recent scan, and the match that it took then.
    past: VecDeque<(Filter, Option<Observation>)>,
    /// If the heading and the height are unknown: how far across the map the start can be.
    pub radius_m: Option<f64>,
    /// The last match, if there was one in the last scan.
    pub seen: Option<Observation>,
    /// Scans in a row that did not fit.
    pub misses: u32,
    /// Matches in a row that left a direction free.
    pub partial_matches: u32,
    pub weight: Weight,
    /// If it is one of the look-alikes that a search found.
    pub origin: Option<Box<Origin>>,
}

/// The wide prediction that a candidate was one of several fits to.
#[derive(Clone, Debug)]
pub(super) struct Origin {
    map_from_centre: Isometry3<f64>,
    covariance: Matrix6<f64>,
    radius_m: Option<f64>,
    /// The candidate's own pose then.
    map_from_body: Isometry3<f64>,
}

impl Origin {
    /// None if the `parent` is narrow.
    pub fn new(parent: &Candidate, child: &Candidate) -> Option<Box<Self>> {
        let covariance = parent.filter.pose_covariance();
        (parent.radius_m.is_some() || !is_under(&covariance, NARROW)).then(|| {
            Box::new(Self {
                map_from_centre: parent.filter.state.map_from_body,
                covariance,
                radius_m: parent.radius_m,
                map_from_body: child.filter.state.map_from_body,
            })
        })
    }

    /// The prediction, carried along the way that the `survivor` has made since: look-alikes move alike.
    pub fn carried(&self, survivor: &Candidate) -> Candidate {
        let way = self.map_from_body.inv_mul(&survivor.filter.state.map_from_body);
        if let Some(radius_m) = self.radius_m {
            return survivor
                .released(self.map_from_centre, radius_m + way.translation.vector.norm());
        }
        let lever_m = self.map_from_centre.rotation * way.translation.vector;
        survivor
            .guessed(self.map_from_centre * way, &transform_covariance(&self.covariance, &lever_m))
    }
}

/// Searches back off: they come at counts that double, up to a `period`.
pub(super) fn is_due(count: u32, period: u32) -> bool {
    count.is_power_of_two() || count.is_multiple_of(period)
}

fn diagonal(sigma_m: f64, tilt_rad: f64, yaw_rad: f64) -> Matrix6<f64> {
    let sigmas = Vector6::new(sigma_m, sigma_m, sigma_m, tilt_rad, tilt_rad, yaw_rad);
    Matrix6::from_diagonal(&sigmas.component_mul(&sigmas))
}

impl Candidate {
    pub fn at_start(options: &TrackerOptions, noise: &Noise) -> Self {
        let (map_from_vehicle, radius_m) = match options.start {
            Start::Search => (Isometry3::identity(), Some(EVERYWHERE_M)),
            Start::Guess(guess) => (guess, None),
            Start::Around(centre, radius_m) => (centre, Some(radius_m.min(EVERYWHERE_M))),
        };
        let to_body = vehicle_from_body(options);
        let stated = options.align.guess_covariance.map(|covariance| {
            transform_covariance(&covariance, &(map_from_vehicle.rotation * to_body.vector))
        });
        let of_pose = stated.unwrap_or_else(|| diagonal(GUESS_M, GUESS_RAD, GUESS_RAD));
        let start = Self {
            filter: Filter::new(map_from_vehicle * to_body, &of_pose, noise),
            unaided: None,
            past: VecDeque::new(),
            radius_m: None,
            seen: None,
            misses: 0,
            partial_matches: 0,
            weight: Weight::default(),
            origin: None,
        };
        radius_m
            .map_or(start.clone(), |radius_m| start.released(map_from_vehicle * to_body, radius_m))
    }

    /// The same motion, at any heading and height within `radius_m` of `map_from_body`.
    pub fn released(&self, map_from_body: Isometry3<f64>, radius_m: f64) -> Self {
        Self {
            radius_m: Some(radius_m),
            ..self.guessed(map_from_body, &diagonal(0.0, GUESS_RAD, 0.0))
        }
    }

    /// The same motion, at a guess.
    pub fn guessed(&self, map_from_body: Isometry3<f64>, covariance: &Matrix6<f64>) -> Self {
        let mut guessed = Self { seen: None, origin: None, past: VecDeque::new(), ..self.clone() };
        guessed.each_filter(|filter| filter.release(map_from_body, covariance));
        guessed
    }

    /// The same as if the other sensors had been wrong. None if there are none.
    pub fn without_aids(&self) -> Option<Self> {
        let filter = self.unaided.clone()?;
        Some(Self { filter, past: VecDeque::new(), ..self.clone() })
    }

    /// How far the other sensors have put it from where the motion model alone has it.
    pub fn aided_offset_m(&self) -> f64 {
        let position_m = |filter: &Filter| filter.state.map_from_body.translation.vector;
        self.unaided.as_ref().map_or(0.0, |it| (position_m(it) - position_m(&self.filter)).norm())
    }

    /// After a scan that did not fit.
    pub fn missed(&self) -> Self {
        Self { seen: None, misses: self.misses.saturating_add(1), ..self.clone() }
    }

    pub fn each_filter(&mut self, change: impl FnMut(&mut Filter)) {
        std::iter::once(&mut self.filter).chain(&mut self.unaided).for_each(change);
    }

    /// The clock has been set: the present is now called `time_s`.
    pub fn set_time(&mut self, time_s: f64) {
        self.each_filter(|filter| filter.time_s = time_s);
        self.past.clear();
    }

    /// Goes back to before a sample that came late, and through the scans since then again.
    pub fn revisit(&mut self, sample_s: f64, model: &Model<'_>) {
        if sample_s >= self.filter.time_s {
            return;
        }
        let later = self.past.partition_point(|(filter, _)| filter.time_s + SWEEP_S <= sample_s);
        for index in later.max(1)..self.past.len() {
            let (mut filter, (known, seen)) = (self.past[index - 1].0.clone(), &self.past[index]);
            filter.predict(known.time_s, model);
            if let Some(seen) = seen {
                filter.update(seen, &filter.expect(seen.span_s, model), model);
            }
            (self.filter, self.past[index].0) = (filter.clone(), filter);
        }
    }

    pub fn predict(&mut self, time_s: f64, model: &Model<'_>) {
        if time_s <= self.filter.time_s {
            self.past.clear();
        }
        if model.aids.has_motion() {
            self.unaided.get_or_insert_with(|| self.filter.clone());
        }
        let last = self.filter.state.map_from_body;
        self.filter.predict(time_s, model);
        self.unaided.iter_mut().for_each(|filter| filter.predict(time_s, &model.unaided()));
        // Rounding would soon ruin such a covariance.
        let is_known = |filter: &Filter| {
            let covariance = filter.pose_covariance();
            is_under(&covariance, [UNKNOWN_SIGMA_M; 2]) && is_covariance(&covariance)
        };
        self.unaided.take_if(|filter| !is_known(filter));
        if !is_known(&self.filter) {
            self.filter = Filter::new(last, &Matrix6::zeros(), model.noise);
            *self = Self { unaided: None, ..self.released(last, EVERYWHERE_M) };
            self.set_time(time_s);
        }
    }

    /// As [`Filter::carry`]. No earlier miss counts, since there was no map to fit.
    pub fn carried(&self, odometry: [&Filter; 2], drift: &Matrix6<f64>, model: &Model<'_>) -> Self {
        let mut carried = Self { unaided: None, past: VecDeque::new(), misses: 0, ..self.clone() };
        carried.filter.carry(odometry, drift, model);
        carried
    }

    /// Takes in the velocity that a sweep itself has shown.
    pub fn update_with_twist(&mut self, twist: &Vector6<f64>, covariance: &Matrix6<f64>) {
        self.each_filter(|filter| filter.update_with_twist(twist, covariance));
        self.past.clear();
    }

    pub fn update(&mut self, seen: Observation, expected: &Expectation, model: &Model<'_>) {
        if let Some(radius_m) = self.radius_m.take() {
            // The directions that the match leaves free are as unknown as they were.
            let unknown = diagonal(radius_m.min(UNKNOWN_SIGMA_M / 3.0), 0.0, 1.0);
            self.each_filter(|it| {
                it.release(it.state.map_from_body, &(it.pose_covariance() + unknown))
            });
        }
        self.filter.update(&seen, expected, model);
        if let Some(filter) = &mut self.unaided {
            filter.update(&seen, &filter.expect(seen.span_s, &model.unaided()), &model.unaided());
        }
        self.partial_matches =
            if seen.free.trace() > 0.5 { self.partial_matches.saturating_add(1) } else { 0 };
        (self.seen, self.misses) = (Some(seen), 0);
    }

    /// Ends a scan, and remembers it for samples that come up to `max_delay_s` late.
    pub fn remember(&mut self, max_delay_s: f64) {
        let since_s = self.filter.time_s - max_delay_s - SWEEP_S;
        let older = self.past.partition_point(|(filter, _)| filter.time_s < since_s);
        self.past.drain(..older.saturating_sub(1).max(self.past.len().saturating_sub(MAX_PAST)));
        self.past.push_back((self.filter.clone(), self.seen.clone()));
    }

    /// Takes in a candidate that is the same but for its errors.
    pub fn absorb(&mut self, other: &Self) {
        self.filter.absorb(&other.filter);
        self.weight.margin = self.weight.margin.max(other.weight.margin);
    }
}
