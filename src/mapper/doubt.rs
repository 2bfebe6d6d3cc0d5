//! Where a made map may be wrong, and why.

use std::fmt;

use nalgebra::Isometry3;

/// Scans with the same doubt are one stretch, if no more than this many lie between them.
const STRETCH_GAP: usize = 10;

/// Why a scan may not lie where it belongs in the map.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Doubt {
    /// Odometry: the scan and its neighbour leave a direction free, or fit in two places.
    Weak,
    /// Odometry: the scan does not fit those before it. It is left out.
    Lost,
    /// At its given pose, the scan does not fit those before it.
    Misfit,
    /// The scan sees through much of what an earlier visit mapped.
    Conflict,
}

impl Doubt {
    /// The name in lower case.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Weak => "weak",
            Self::Lost => "lost",
            Self::Misfit => "misfit",
            Self::Conflict => "conflict",
        }
    }
}

/// One scan's place in a made map.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct MappedScan {
    /// Its stamp.
    pub time_s: f64,
    /// The vehicle's pose then.
    pub map_from_vehicle: Isometry3<f64>,
    /// Why that may be wrong.
    pub doubt: Option<Doubt>,
}

/// A part of the drive where the map may be wrong. It displays its cause and remedy.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Stretch {
    /// Why.
    pub doubt: Doubt,
    /// Where it begins.
    pub first: MappedScan,
    /// Where it ends.
    pub last: MappedScan,
    /// How many of its scans have the doubt.
    pub scans: u64,
}

/// In the order in which they begin.
pub(super) fn stretches(scans: &[MappedScan]) -> Vec<Stretch> {
    let mut found = Vec::<(Stretch, usize)>::new();
    for (index, &scan) in scans.iter().enumerate() {
        let Some(doubt) = scan.doubt else { continue };
        match found.iter_mut().rev().find(|(stretch, _)| stretch.doubt == doubt) {
            Some((stretch, last)) if index - *last <= STRETCH_GAP + 1 => {
                (stretch.last, stretch.scans, *last) = (scan, stretch.scans + 1, index);
            }
            _ => found.push((Stretch { doubt, first: scan, last: scan, scans: 1 }, index)),
        }
    }
    found.into_iter().map(|(stretch, _)| stretch).collect()
}

impl fmt::Display for Stretch {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self { first, last, scans, .. }, at) = (self, self.first.map_from_vehicle.translation);
        let problem = match self.doubt {
            Doubt::Weak => {
                "odometry was weak, since the scans leave a direction free, and the map may be \
                 stretched or bent there; add wheel odometry or an IMU, or give `poses`"
            }
            Doubt::Lost => {
                "odometry was lost, so these scans are left out, and what follows may be misplaced; \
                 check the stamps, add wheel odometry or an IMU, or give `poses`"
            }
            Doubt::Misfit => {
                "at the given poses the scans do not fit or do not meet each other, so the map may be \
                 smeared; check that the poses are on the scans' clock, and are the sensor's or \
                 come with its mounting"
            }
            Doubt::Conflict => {
                "the scans see through what an earlier visit mapped, so the place has changed or the \
                 map is doubled; map it in one pass, or give `poses` from a SLAM that closes loops"
            }
        };
        write!(
            out,
            "{scans} scan(s) from {:.3} to {:.3} s, beginning at {:.1} {:.1} {:.1}: {problem}",
            first.time_s, last.time_s, at.x, at.y, at.z
        )
    }
}
