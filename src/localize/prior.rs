//! The prior: where the pose may be before the scan is looked at.
//!
//! A pose's *surprise* is minus the logarithm of its prior density, and is zero at the top. The top
//! is flat, so that of two poses that the guess allows, only the scan can favour one.

use std::f64::consts::PI;

use nalgebra::{Isometry3, Matrix6, Vector3, Vector6};

use super::parameters::Parameters;
use crate::base::se3::{boxminus, boxplus, transform_covariance};

/// What a guess with no stated covariance is taken to have, which makes the top 1 m and 10° wide.
/// In a scene with cells under half a metre, lengths shrink with the cells.
const GUESS_M: f64 = 0.5;
const GUESS_RAD: f64 = 0.1;
/// The squared Mahalanobis distance of the top's edge, which is 1 σ on all six axes at once.
const TOP: f64 = 6.0;
/// A stated covariance rules out a greater one, which one right pose in a million has.
const RULED_OUT: f64 = 38.3;
/// The cosine of the most tilt from the guess, 60°. No seed is tilted that far, so a pose there has had
/// no rivals sought; and a floor and a wall, rolled over, look like two walls.
const LEAST_UPRIGHT: f64 = 0.5;
/// The match's own error, as a share of the default guess's. It widens every stated prior.
const SLACK: f64 = 0.2;

#[derive(Clone, Debug)]
enum Shape {
    /// A Gaussian core, and a power-law tail that falls twice as fast in height and tilt.
    Unstated,
    /// A Gaussian: its inverse covariance, and its greatest σ of position and of rotation.
    Stated { information: Box<Matrix6<f64>>, sigma_m: f64, sigma_rad: f64 },
    /// Even within a horizontal radius, at any height and heading.
    Disc { radius_m: f64 },
    /// Even over a map of about this radius, but for a sensor that is upside down.
    Anywhere { radius_m: f64 },
}

#[derive(Clone, Debug)]
pub(crate) struct Prior {
    pub centre: Isometry3<f64>,
    shape: Shape,
    /// The unit of length: 1 m, or less in a small scene.
    pub(super) unit_m: f64,
}

impl Prior {
    fn new(centre: Isometry3<f64>, shape: Shape, resolution_m: f64) -> Self {
        Self { centre, shape, unit_m: (2.0 * resolution_m).min(1.0) }
    }

    /// `covariance` is that of a frame from which the pivot is at `offset_m`, along the map's axes.
    pub(crate) fn guess(
        centre: Isometry3<f64>,
        covariance: Option<&Matrix6<f64>>,
        offset_m: &Vector3<f64>,
        resolution_m: f64,
    ) -> Self {
        let unstated = Self::new(centre, Shape::Unstated, resolution_m);
        let Some(covariance) = covariance else { return unstated };
        let slack = unstated.sigmas().map(|sigma| (SLACK * sigma).powi(2));
        // An infinite variance is often written as a huge one, which must not overflow.
        let bounds = covariance.diagonal().map(|variance| (1e12 / variance.abs()).sqrt().min(1.0));
        let bounded = covariance.component_mul(&(bounds * bounds.transpose()));
        let covariance = transform_covariance(&bounded, offset_m);
        let covariance =
            covariance + Matrix6::from_diagonal(&(slack + 2e-3 * covariance.diagonal()));
        let sigma = |first: usize| covariance.diagonal().fixed_rows::<3>(first).max().sqrt();
        let information = Box::new(covariance.try_inverse().unwrap_or_default());
        Self {
            shape: Shape::Stated { information, sigma_m: sigma(0), sigma_rad: sigma(3) },
            ..unstated
        }
    }

    pub(crate) fn disc(centre: Isometry3<f64>, radius_m: f64, resolution_m: f64) -> Self {
        Self::new(centre, Shape::Disc { radius_m }, resolution_m)
    }

    pub(crate) fn anywhere(radius_m: f64, resolution_m: f64) -> Self {
        Self::new(Isometry3::identity(), Shape::Anywhere { radius_m }, resolution_m)
    }

    fn sigmas(&self) -> Vector6<f64> {
        Vector6::from_fn(|axis, _| if axis < 3 { GUESS_M * self.unit_m } else { GUESS_RAD })
    }

    /// The squared Mahalanobis distance from the centre, as if no covariance had been stated.
    pub(super) fn steps_squared(&self, pose: &Isometry3<f64>) -> f64 {
        boxminus(pose, &self.centre).component_div(&self.sigmas()).norm_squared()
    }

    /// Infinite for a pose that is ruled out.
    pub(super) fn surprise(&self, pose: &Isometry3<f64>, parameters: &Parameters) -> f64 {
        let gaussian = |squared: f64| 0.5 * (squared - TOP).max(0.0);
        let allowed =
            |is_allowed: bool, surprise: f64| if is_allowed { surprise } else { f64::INFINITY };
        let upright = (pose.rotation * self.centre.rotation.inverse() * Vector3::z()).z;
        match &self.shape {
            Shape::Anywhere { .. } if upright < -LEAST_UPRIGHT => 0.5 * parameters.tail_surprise,
            _ if upright < LEAST_UPRIGHT => f64::INFINITY,
            Shape::Anywhere { .. } => 0.0,
            Shape::Unstated => {
                let steps = boxminus(pose, &self.centre).component_div(&self.sigmas());
                let (all, vertical) =
                    (steps.norm_squared(), steps.fixed_rows::<3>(2).norm_squared());
                gaussian(all).min(parameters.tail_surprise + all.ln_1p() + vertical.ln_1p())
            }
            Shape::Stated { information, .. } => {
                let xi = boxminus(pose, &self.centre);
                let squared = xi.dot(&(**information * xi));
                allowed(squared <= RULED_OUT, gaussian(squared))
            }
            Shape::Disc { radius_m } => {
                let offset_m = pose.translation.vector - self.centre.translation.vector;
                allowed(offset_m.xy().norm() <= radius_m + SLACK * GUESS_M * self.unit_m, 0.0)
            }
        }
    }

    /// Whether registration from `seed` could end where the prior allows, if it moves by `slack_m`
    /// and by the step between two headings.
    pub(super) fn may_reach(&self, seed: &Isometry3<f64>, slack_m: f64) -> bool {
        if self.surprise(seed, &Parameters::FITTED) < f64::INFINITY {
            return true;
        }
        let mut xi = boxminus(seed, &self.centre);
        for (first, slack) in [(0, slack_m), (3, PI / 8.0)] {
            let mut part = xi.fixed_rows_mut::<3>(first);
            part *= (1.0 - slack / part.norm()).max(0.0);
        }
        self.surprise(&boxplus(&self.centre, &xi), &Parameters::FITTED) < f64::INFINITY
    }

    /// The logarithm of how many places are at least as likely as `pose`: positions times headings.
    /// The more there are, the better one of them fits by chance.
    pub(super) fn ln_places(&self, pose: &Isometry3<f64>) -> f64 {
        let xi = boxminus(pose, &self.centre);
        let (off_m, off_rad) = (xi.fixed_rows::<3>(0).norm(), xi.fixed_rows::<3>(3).norm());
        let (within_m, within_rad) = match self.shape {
            Shape::Unstated => (off_m, off_rad),
            Shape::Stated { sigma_m, sigma_rad, .. } => {
                (off_m.max(sigma_m), off_rad.max(sigma_rad).min(PI))
            }
            Shape::Disc { radius_m } | Shape::Anywhere { radius_m } => (radius_m, PI),
        };
        // Registration from one seed covers about the top of the default guess.
        let positions = (within_m / (2.0 * GUESS_M * self.unit_m)).powi(2);
        positions.min(MAX_POSITIONS).ln_1p()
            + 0.5 * (within_rad / (2.0 * GUESS_RAD)).powi(2).ln_1p()
    }

    /// How far across the map a likely pose can be, unless the prior has a tail.
    pub(crate) fn reach_m(&self) -> Option<f64> {
        match self.shape {
            Shape::Unstated => None,
            Shape::Stated { sigma_m, .. } => Some(3.0 * sigma_m),
            Shape::Disc { radius_m } => Some(radius_m),
            Shape::Anywhere { .. } => Some(f64::INFINITY),
        }
    }

    /// Whether it is a guess that is about as good as the default one, or better.
    pub(super) fn is_narrow(&self) -> bool {
        match self.shape {
            Shape::Unstated => true,
            Shape::Stated { sigma_m, sigma_rad, .. } => {
                sigma_m <= 1.1 * GUESS_M * self.unit_m && sigma_rad <= 2.0 * GUESS_RAD
            }
            _ => false,
        }
    }

    pub(crate) fn allows_upside_down(&self) -> bool {
        matches!(self.shape, Shape::Anywhere { .. })
    }

    /// Whether the centre is a pose, with a heading and a height.
    pub(crate) fn has_guess(&self) -> bool {
        matches!(self.shape, Shape::Unstated | Shape::Stated { .. })
    }
}

/// Beyond this many positions, the best chance fit gains next to nothing.
const MAX_POSITIONS: f64 = 1e4;
