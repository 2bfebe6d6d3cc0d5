//! What silently ruins a match, as values.

mod pair;
mod piled;
mod spacing;
mod summary;

use std::fmt;

pub use pair::{lost_hints, pair_warnings};
pub(crate) use piled::Pile;
pub use summary::Summary;

use crate::base::cloud::Unit;

/// Something in the input that is likely to spoil the result. It displays its cause and remedy.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Warning {
    /// Large coordinates have been through 32-bit floats, and have lost their detail.
    #[non_exhaustive]
    RoundedToFloat32 {
        /// The distance between the values that are left.
        step_m: f64,
    },
    /// The coordinates are not in metres.
    #[non_exhaustive]
    NotMetres {
        /// What they are in.
        unit: Unit,
        /// Whether the file says so, as against the cloud's shape.
        declared: bool,
    },
    /// The map and the scan are in different units.
    #[non_exhaustive]
    UnitMismatch {
        /// The map's likely unit.
        map: Unit,
        /// The scan's likely unit.
        scan: Unit,
    },
    /// One cloud is taller than the other by about the ratio of a metre to a foot.
    #[non_exhaustive]
    MaybeFeet {
        /// The map's height over the scan's.
        height_ratio: f64,
    },
    /// The scan looks like a map, and the map like a scan.
    Swapped,
    /// The scan lies far from its own origin, and within the map.
    #[non_exhaustive]
    ScanInMapFrame {
        /// How far the scan's centre is from its origin.
        distance_m: f64,
    },
    /// Points of the map lie beyond the grid's reach, and were dropped.
    #[non_exhaustive]
    Strays {
        /// How many.
        count: u64,
        /// How far the grid reaches from the origin.
        limit_m: f64,
    },
    /// Points that the file marks as not to be used were left out.
    #[non_exhaustive]
    LeftOut {
        /// Those that are flagged as withheld.
        withheld: u64,
        /// Those of the others that are classed as noise.
        noise: u64,
    },
    /// The cloud is too small for any resolution.
    #[non_exhaustive]
    TooSmall {
        /// About its greatest extent along an axis.
        across_m: f64,
    },
    /// A PCD is written with doubles, since floats would lose its detail.
    PcdOfDoubles,
    /// A folder's clouds all lie about one origin, as a recording's scans do, and not side by side.
    RawScans,
}

impl Warning {
    /// A name for programs to match on. It never changes.
    pub fn code(&self) -> &'static str {
        match self {
            Self::RoundedToFloat32 { .. } => "rounded_to_float32",
            Self::NotMetres { unit: Unit::Degrees, .. } => "degrees",
            Self::NotMetres { unit: Unit::Feet | Unit::FeetInZ | Unit::FeetInXy, .. } => "feet",
            Self::NotMetres { .. } => "millimetres",
            Self::UnitMismatch { .. } => "unit_mismatch",
            Self::MaybeFeet { .. } => "maybe_feet",
            Self::Swapped => "swapped",
            Self::ScanInMapFrame { .. } => "scan_in_map_frame",
            Self::Strays { .. } => "strays",
            Self::LeftOut { .. } => "left_out",
            Self::TooSmall { .. } => "too_small",
            Self::PcdOfDoubles => "pcd_of_doubles",
            Self::RawScans => "raw_scans",
        }
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::RoundedToFloat32 { step_m } => write!(
                out,
                "the coordinates are large and were rounded to float32, in steps of {step_m} m; \
                 export them again from the source as doubles or LAS, or subtract an offset first"
            ),
            Self::NotMetres { unit, declared } => {
                let verb = if declared { "are declared" } else { "seem" };
                let remedy = match unit {
                    Unit::Degrees => "project them, for example to UTM",
                    Unit::Feet => "multiply them by 0.3048",
                    Unit::FeetInZ => "multiply z by 0.3048",
                    Unit::FeetInXy => "multiply x and y by 0.3048",
                    _ => "divide them by 1000",
                };
                write!(out, "the coordinates {verb} to be in {unit}, not metres; {remedy}")
            }
            Self::UnitMismatch { map, scan } => write!(
                out,
                "the units differ: the map seems to be in {map} and the scan in {scan}; convert \
                 both to metres"
            ),
            Self::MaybeFeet { height_ratio } => {
                let (tall, other) =
                    if height_ratio > 1.0 { ("map", "scan") } else { ("scan", "map") };
                write!(
                    out,
                    "the {tall} is {:.1} times as tall as the {other}, as if its unit were feet; \
                     if it is, multiply it by 0.3048",
                    height_ratio.max(height_ratio.recip())
                )
            }
            Self::Strays { count, limit_m } => write!(
                out,
                "dropped {count} stray map point(s) more than {limit_m:.1e} m from the origin; \
                 if they are real, subtract an offset from the map"
            ),
            Self::LeftOut { withheld, noise } => write!(
                out,
                "left out {withheld} withheld point(s) and {noise} of noise (classes 7 and 18); if \
                 they are wanted, clear their flags or classes"
            ),
            Self::TooSmall { across_m } => {
                let across_mm = 1e3 * across_m;
                let digits = (-across_mm.log10().floor()).max(0.0) as usize;
                write!(
                    out,
                    "the cloud is only {across_mm:.digits$} mm across, which is far too small to \
                     match; check its unit, and scale it to metres"
                )
            }
            Self::PcdOfDoubles => out.write_str(
                "the coordinates are too large for floats and are written as doubles, which PCL's \
                 tools misread; for those, subtract an offset from the map first",
            ),
            Self::RawScans => out.write_str(
                "the clouds all lie about one origin, as raw scans do, and piled up they make no map; \
                 if they are a recording, give it to `Mapper`",
            ),
            Self::Swapped => out.write_str(
                "the map and the scan seem to be swapped, the wrong way round: the scan looks \
                 more like a map than the map does; give the map first",
            ),
            Self::ScanInMapFrame { distance_m } => write!(
                out,
                "the scan seems to be already in map coordinates, {distance_m:.0} m from its own \
                 origin; guess \"0 0 0 0 0 0\", or give the scan in the sensor's frame"
            ),
        }
    }
}
