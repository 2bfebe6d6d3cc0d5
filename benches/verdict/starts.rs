//! Starts: a scan, and what is said of its pose.

use ndt_match::calibration::Hypotheses;
use ndt_match::nalgebra::{Matrix6, UnitQuaternion, Vector3, Vector6};
use ndt_match::sim::Rng;
use ndt_match::{AlignOptions, Alignment, Cloud, Matcher};

use crate::common::cases::{Pose, displaced, ellipsoid_radius, error, guess, is_wrong};
use crate::sites::{Scan, Source};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Within 1 m and 10°, with no σ stated.
    Near,
    /// Within a stated σ.
    Stated,
    /// 3 to 8 m off, or turned round, with no σ stated.
    Far,
    /// A scan of another place, from a guess on the route.
    Stranger,
    NoGuess,
}

/// Of every 20 starts.
const MIX: [(Kind, usize); 5] =
    [(Kind::Near, 10), (Kind::Stated, 6), (Kind::Far, 2), (Kind::Stranger, 1), (Kind::NoGuess, 1)];
/// In metres and radians.
const SIGMAS: [[f64; 2]; 6] =
    [[0.1, 0.02], [0.3, 0.05], [0.5, 0.05], [1.0, 0.1], [2.0, 0.3], [4.0, 0.6]];
/// In metres and degrees.
const FAR: [[f64; 2]; 4] = [[3.0, 30.0], [5.0, 0.0], [8.0, 90.0], [1.0, 180.0]];

pub struct Start<'a> {
    pub kind: Kind,
    pub scan: &'a Scan,
    pub cloud: &'a Cloud,
    pub guess: Option<Pose>,
    pub options: AlignOptions,
}

/// The hypotheses of a start, and what they are held against.
pub struct Trial {
    pub kind: Kind,
    pub label: String,
    pub truth: Pose,
    /// Whether the truth is exact, and within what distance of it a pose is right.
    pub is_exact: bool,
    pub right_m: f64,
    /// What a refusal costs the fit, against one of a simulated start.
    pub importance: f64,
    pub hypotheses: Hypotheses,
}

impl Trial {
    pub fn is_wrong(&self, pose: &Pose) -> bool {
        self.kind == Kind::Stranger || is_wrong(pose, &self.truth)
    }

    /// Whether the truth is inside the 95% ellipsoid, if the pose is trusted.
    pub fn is_inside(&self, found: &Alignment) -> Option<bool> {
        let is_asked = found.is_localized() && matches!(self.kind, Kind::Near | Kind::Stated);
        is_asked.then(|| ellipsoid_radius(found, &self.truth) <= 1.0)
    }
}

impl<'a> Start<'a> {
    pub fn new(
        source: &Source<'_>,
        scans: &'a [Scan],
        strangers: &[&'a Cloud],
        index: usize,
        rng: &mut Rng,
    ) -> Self {
        let kinds = MIX.iter().flat_map(|&(kind, count)| std::iter::repeat_n(kind, count));
        let kind = kinds.cycle().nth(index).unwrap();
        let (scan, mut options) = (&scans[rng.below(scans.len())], AlignOptions::default());
        options.planar = source.is_planar();
        let (truth, lift) = (&scan.truth, f64::from(!options.planar));
        let off = |shift_m: Vector3<f64>, turn: Vector3<f64>| {
            let turn = UnitQuaternion::from_scaled_axis(Vector3::new(
                turn.x * lift,
                turn.y * lift,
                turn.z,
            ));
            let shifted =
                displaced(truth, Vector3::new(shift_m.x, shift_m.y, shift_m.z * lift), 0.0);
            Pose::from_parts(shifted.translation, turn * truth.rotation)
        };
        let guess = match kind {
            Kind::Near | Kind::Stranger => {
                // A third are on the edge.
                let share = rng.uniform(0.0, 1.5).min(1.0);
                let mut unit = |x: f64, z: f64| {
                    Vector3::new(x * rng.normal(), x * rng.normal(), z * rng.normal()).normalize()
                };
                Some(off(unit(1.0, 0.3) * share, unit(0.15, 1.0) * share * 10f64.to_radians()))
            }
            Kind::Stated => {
                let [sigma_m, sigma_rad] = SIGMAS[rng.below(SIGMAS.len())];
                let sigmas = Vector6::from_fn(|axis, _| if axis < 3 { sigma_m } else { sigma_rad });
                options.guess_covariance =
                    Some(Matrix6::from_diagonal(&sigmas.map(|sigma| sigma * sigma)));
                let mut within = |sigmas: [f64; 3]| {
                    Vector3::from(sigmas.map(|sigma| rng.uniform(-sigma, sigma)))
                };
                let tilt_rad = sigma_rad.min(0.1);
                Some(off(within([sigma_m; 3]), within([tilt_rad, tilt_rad, sigma_rad])))
            }
            Kind::Far => {
                let [distance_m, angle_deg] = FAR[rng.below(FAR.len())];
                let shift_m = guess(truth, distance_m, 0.0, rng).translation.vector
                    - truth.translation.vector;
                Some(off(shift_m, Vector3::z() * angle_deg.to_radians()))
            }
            Kind::NoGuess => None,
        };
        let cloud = if kind == Kind::Stranger {
            strangers[rng.below(strangers.len())]
        } else {
            &scan.cloud
        };
        Self { kind, scan, cloud, guess, options }
    }

    pub fn run(&self, source: &Source<'_>, matcher: &Matcher) -> Trial {
        let hypotheses =
            Hypotheses::find(matcher, self.cloud.into(), self.guess.as_ref(), &self.options)
                .unwrap();
        let sigma_m = self.options.guess_covariance.map_or(0.0, |it| it[0].sqrt());
        let label = format!("{}, σ {sigma_m}, r {}", self.scan.label, matcher.resolution_m());
        let is_within_reach = |guess: Pose| {
            error(&guess, &self.scan.truth).0 < 3.1 && error(&guess, &self.scan.truth).1 < 31.0
        };
        let importance = match source.is_promised()
            && matches!(self.kind, Kind::Far | Kind::NoGuess)
            && self.guess.is_none_or(is_within_reach)
        {
            true => {
                if self.guess.is_none() {
                    150.0
                } else {
                    30.0
                }
            }
            false => {
                if source.is_simulated() {
                    1.0
                } else {
                    3.0
                }
            }
        };
        // Its submaps are slightly bent.
        let right_m = if source.site() == "loop-kitti" { 0.3 } else { 0.1 };
        Trial {
            kind: self.kind,
            label,
            truth: self.scan.truth,
            is_exact: source.is_simulated(),
            right_m,
            importance,
            hypotheses,
        }
    }
}
