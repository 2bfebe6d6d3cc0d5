//! The answer for one scan. `docs/verdict.md` says how to act on it.

use std::fmt;
use std::time::Duration;

use nalgebra::{Isometry3, Matrix6, Vector3};

use crate::base::config::Backend;
use crate::base::se3::even_covariance;

/// The standard deviations of a translation and a rotation of which nothing is known.
pub(crate) const UNKNOWN_M: f64 = 100.0;
const UNKNOWN_RAD: f64 = std::f64::consts::PI;

/// Whether a pose can be steered by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Status {
    /// The scan fits, in every direction.
    Localized,
    /// The scan fits, but some direction is unconstrained, or another pose fits as well. Beyond the
    /// map's edge, it fits only the scans before it.
    Degenerate,
    /// The scan does not fit. The pose is merely the likeliest that was found, and must not be used.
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

/// Why a pose is not `Localized`, for programs. More may be added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ReasonCode {
    /// Lost: no point of the scan lies on the map.
    NoOverlap,
    /// Lost: the scan fits no better than a wrong pose might.
    PoorFit,
    /// Lost: it fits only where the guess's covariance, or the search radius, rules it out.
    OutsidePrior,
    /// Lost: `max_iterations` stopped the pose short of where the scan fits.
    NotConverged,
    /// Lost: `max_restarts` or the time limit ended the look for rivals.
    CutShort,
    /// Degenerate: see [`Alignment::unconstrained`].
    Unconstrained,
    /// Degenerate: see [`Alignment::rival`].
    Rival,
    /// From a tracker, lost: the motion so far does not allow the pose.
    ImplausibleMotion,
    /// From a tracker, degenerate: the scan fits, but the pose at its stamp is unsure, as until the
    /// speed is known.
    UnknownSpeed,
    /// From a tracker, lost: a search goes on in the background, or waits for a later scan.
    Searching,
    /// From a tracker, lost: the scan came too late, and was not matched.
    Stale,
    /// From a tracker, degenerate: the vehicle has left the map, and LiDAR odometry carries the pose.
    OutsideMap,
}

impl ReasonCode {
    #[cfg(feature = "python")]
    pub(crate) const ALL: [Self; 12] = [
        Self::NoOverlap,
        Self::PoorFit,
        Self::OutsidePrior,
        Self::NotConverged,
        Self::CutShort,
        Self::Unconstrained,
        Self::Rival,
        Self::ImplausibleMotion,
        Self::UnknownSpeed,
        Self::Searching,
        Self::Stale,
        Self::OutsideMap,
    ];

    /// The name in snake case, such as `poor_fit`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::NoOverlap => "no_overlap",
            Self::PoorFit => "poor_fit",
            Self::OutsidePrior => "outside_prior",
            Self::NotConverged => "not_converged",
            Self::CutShort => "cut_short",
            Self::Unconstrained => "unconstrained",
            Self::Rival => "rival",
            Self::ImplausibleMotion => "implausible_motion",
            Self::UnknownSpeed => "unknown_speed",
            Self::Searching => "searching",
            Self::Stale => "stale",
            Self::OutsideMap => "outside_map",
        }
    }

    pub(crate) fn status(self) -> Status {
        match self {
            Self::Unconstrained | Self::Rival | Self::UnknownSpeed | Self::OutsideMap => {
                Status::Degenerate
            }
            _ => Status::Lost,
        }
    }
}

impl fmt::Display for ReasonCode {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.as_str())
    }
}

/// A degenerate direction: a motion that the scan does not constrain. It displays as `along x` or
/// `about z`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Direction {
    /// Whether it is a rotation about the axis, as against a translation along it.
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

/// The statistics that the status rests on. They explain a verdict, and need no thresholds of
/// yours.
///
/// Probes of the scan are classified against the map's surfaces. G and B are the point-to-plane
/// information matrices Σ nnᵀ of the hits and the misses, for 1,024 probes. A "worst direction" is
/// the unit translation v that makes a value least. `docs/verdict.md` has the definitions.
#[doc(alias("point-to-plane", "information matrix", "localizability"))]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Measures {
    /// The inlier ratio: the share of the probes that are hits.
    pub inlier_share: f64,
    /// The inlier ratio in the worst direction, with the unmapped probes spread over all.
    pub weakest_share: f64,
    /// The share that agrees in the worst direction: vᵀ(G + 4I)v / vᵀ(G + B + 8I)v. Unmapped probes
    /// are left out, since the map may simply lack them.
    pub agreement: f64,
    /// The share of the probes that lie behind a surface of the map, within about a cell of it.
    pub see_through_share: f64,
    /// How many hits of 1,024 probes face the least constrained motion.
    pub weakest_support: f64,
}

/// Other programs' scores at the final pose, over the downsampled scan.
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
    /// The same for programs. It is present whenever `reason` is.
    pub reason_code: Option<ReasonCode>,
    /// The pose, in SE(3): it takes the scan's coordinates to the map's.
    pub map_from_scan: Isometry3<f64>,
    /// Of x, y, z and rotation about the map's axes, as ROS orders them, in m² and rad².
    pub covariance: Matrix6<f64>,
    /// The degenerate directions, in which the pose was left at the initial guess.
    pub unconstrained: Vec<Direction>,
    /// A competing hypothesis: another pose that fits as well.
    pub rival: Option<Isometry3<f64>>,
    /// What the status rests on.
    pub measures: Measures,
    /// Present if [`AlignOptions::scores`](crate::AlignOptions) asked for them.
    pub scores: Option<Scores>,
    /// Whether the Newton iteration converged. It does so at wrong poses too: go by `status`.
    pub converged: bool,
    /// The Newton iterations from the seed that led to this pose. After a restart they span several
    /// registrations, and so can exceed `max_iterations`.
    pub iterations: u32,
    /// How many seeds, or starting poses, were tried besides the initial guess.
    pub restarts: u32,
    /// Where it ran: `Gpu` or `Cpu`.
    pub backend: Backend,
    /// From the points in host memory to this result.
    pub elapsed: Duration,
    /// Why `Auto` gave this scan alone to the CPU: the GPU had no room for it. A lasting fallback is
    /// in [`MatcherInfo`](crate::MatcherInfo).
    pub fallback: Option<String>,
}

impl Alignment {
    /// A pose of which nothing has been learned.
    pub(crate) fn unknown(map_from_scan: Isometry3<f64>, backend: Backend) -> Self {
        Self {
            status: Status::Lost,
            reason: None,
            reason_code: None,
            map_from_scan,
            covariance: unknown_covariance(),
            unconstrained: Vec::new(),
            rival: None,
            measures: Measures::default(),
            scores: None,
            converged: false,
            iterations: 0,
            restarts: 0,
            backend,
            elapsed: Duration::ZERO,
            fallback: None,
        }
    }

    /// Sets the reason, and the status that goes with it.
    pub(crate) fn refuse(&mut self, code: ReasonCode, reason: String) {
        (self.status, self.reason_code, self.reason) = (code.status(), Some(code), Some(reason));
    }

    /// Whether the status is `Localized`.
    pub fn is_localized(&self) -> bool {
        self.status == Status::Localized
    }
}

/// The covariance of a pose of which nothing is known.
pub(crate) fn unknown_covariance() -> Matrix6<f64> {
    even_covariance([UNKNOWN_M, UNKNOWN_RAD])
}
