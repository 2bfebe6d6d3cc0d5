//! The answer for one scan. `docs/verdict.md` says how to act on it.

use std::fmt;
use std::time::Duration;

use nalgebra::{Isometry3, Matrix6, Vector3};

use crate::config::Backend;

/// Whether a pose can be steered by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Status {
    /// The scan fits, in every direction.
    Localized,
    /// The scan fits, but some direction is unconstrained, or another pose fits as well.
    Degenerate,
    /// The scan does not fit. The pose is merely where the guess led, and must not be used.
    Lost,
}

impl Status {
    /// `localized`, `degenerate` or `lost`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Localized => "localized",
            Self::Degenerate => "degenerate",
            Self::Lost => "lost",
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.as_str())
    }
}

/// A motion that the scan would not notice. It displays as `along x` or `about z`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Direction {
    /// Whether it is a turn about the axis, as against a shift along it.
    pub is_rotation: bool,
    /// A unit vector in the map's frame.
    pub axis: Vector3<f64>,
}

impl fmt::Display for Direction {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(if self.is_rotation { "about " } else { "along " })?;
        let (axis, nearest) = (self.axis, self.axis.iamax());
        if axis[nearest].abs() > 0.995 {
            out.write_str(["x", "y", "z"][nearest])
        } else {
            write!(out, "({:.2}, {:.2}, {:.2})", axis.x, axis.y, axis.z)
        }
    }
}

/// What the status rests on. These explain a verdict; they need no thresholds of yours.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Measures {
    /// The share of the scan that lies on the map's surfaces.
    pub inlier_share: f64,
    /// That share among the surfaces that face the direction in which it is least.
    pub weakest_share: f64,
    /// As `weakest_share`, but forgiving what the map may simply lack.
    pub agreement: f64,
    /// The share of the scan that lies behind a surface of the map.
    pub see_through_share: f64,
    /// How many of about a thousand probes hold the pose in its least held direction.
    pub weakest_support: f64,
}

/// Other programs' scores at the final pose, over the thinned scan.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Scores {
    /// Autoware's TP.
    pub transform_probability: f64,
    /// Autoware's nearest voxel transformation likelihood.
    pub nvtl: f64,
    /// PCL's fitness: the mean squared distance to the nearest point of the map. It needs
    /// [`Config::keep_points`](crate::Config), and a saved map has no points.
    pub fitness_m2: Option<f64>,
}

/// A scan's pose, and how far to trust it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Alignment {
    /// Whether the pose can be steered by.
    pub status: Status,
    /// Why not, and what to do, unless the status is `Localized`.
    pub reason: Option<String>,
    /// The pose: it takes the scan's coordinates to the map's.
    pub map_from_scan: Isometry3<f64>,
    /// Of x, y, z and rotation about the map's axes, as ROS orders them, in m² and rad².
    pub covariance: Matrix6<f64>,
    /// The directions in which the pose was left at the guess.
    pub unconstrained: Vec<Direction>,
    /// Another pose that fits as well.
    pub rival: Option<Isometry3<f64>>,
    /// What the status rests on.
    pub measures: Measures,
    /// Present if [`AlignOptions::scores`](crate::AlignOptions) asked for them.
    pub scores: Option<Scores>,
    /// Whether the optimizer came to rest. It does so at wrong poses too: go by `status`.
    pub converged: bool,
    /// The optimizer's steps from the start that led to this pose.
    pub iterations: u32,
    /// How many starts were tried besides the guess.
    pub restarts: u32,
    /// Where it ran: `Gpu` or `Cpu`.
    pub backend: Backend,
    /// From the points in host memory to this result.
    pub elapsed: Duration,
}

impl Alignment {
    /// A pose of which nothing has been learned.
    pub(crate) fn unknown(map_from_scan: Isometry3<f64>, backend: Backend) -> Self {
        Self {
            status: Status::Lost,
            reason: None,
            map_from_scan,
            covariance: crate::locate::freedom::unknown_covariance(),
            unconstrained: Vec::new(),
            rival: None,
            measures: Measures::default(),
            scores: None,
            converged: false,
            iterations: 0,
            restarts: 0,
            backend,
            elapsed: Duration::ZERO,
        }
    }

    /// Whether the status is `Localized`.
    pub fn is_localized(&self) -> bool {
        self.status == Status::Localized
    }
}
