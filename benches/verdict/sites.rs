//! The maps and scans that the verdict is judged on.

use std::path::Path;

use ndt_match::Cloud;
use ndt_match::sim::{Conditions, Family, Rng, Sensor, Site};

use crate::common::cases::{Case, Pose, sector};

/// The last is simulated too, but elsewhere: three floors that differ only in their furniture.
const REAL: [&str; 15] = [
    "hdl",
    "kitti07",
    "room",
    "hall",
    "corridor",
    "utm",
    "apartment",
    "kaist",
    "laser2d",
    "livox-narrow",
    "loop-kitti",
    "ouster-imu",
    "side-lidar",
    "yard",
    "building",
];
/// Their scans cover less than a turn, or have no one viewpoint, so no 70° view is cut from them.
const UNCUT: [&str; 7] =
    ["building", "corridor", "utm", "laser2d", "livox-narrow", "loop-kitti", "side-lidar"];

/// What is needed to make one map and its scans.
#[derive(Clone, Copy, Debug)]
pub enum Source<'a> {
    /// A seed, and whether it is the 2D laser in its own map.
    Simulated(Family, u64, bool),
    /// The data's folder, a site, and whether its scans are cut to 70°.
    Real(&'a Path, &'static str, bool),
}

pub struct Scan {
    pub label: String,
    pub cloud: Cloud,
    pub truth: Pose,
}

impl<'a> Source<'a> {
    /// `count` sites of each family. Every fourth also has a 2D map.
    pub fn simulated(first_seed: u64, count: u64) -> impl Iterator<Item = Self> {
        let seeds = move |(index, family): (u64, _)| {
            (0..count).map(move |site| (family, first_seed + 1000 * index + site))
        };
        (0..).zip(Family::ALL).flat_map(seeds).flat_map(|(family, seed)| {
            let flat = seed.is_multiple_of(4).then_some(Self::Simulated(family, seed, true));
            flat.into_iter().chain([Self::Simulated(family, seed, false)])
        })
    }

    pub fn real(data: &'a Path) -> impl Iterator<Item = Self> {
        let cut = REAL.into_iter().filter(|name| !UNCUT.contains(name));
        let whole = REAL.into_iter().map(move |name| Self::Real(data, name, false));
        whole.chain(cut.map(move |name| Self::Real(data, name, true)))
    }

    /// The family or the real site: what is left out of a fit as one.
    pub fn site(&self) -> &'static str {
        match self {
            Self::Simulated(family, ..) => family.name(),
            Self::Real(_, name, _) => name,
        }
    }

    /// Its row of the table.
    pub fn row(&self) -> String {
        self.site().to_owned() + if matches!(self, Self::Real(_, _, true)) { ", 70°" } else { "" }
    }

    pub fn is_simulated(&self) -> bool {
        matches!(self, Self::Simulated(..))
    }

    /// Whether no other site could be taken for it, so that its scan is a stranger everywhere.
    pub fn is_distinct(&self) -> bool {
        matches!(self, Self::Real(_, site, false) if !["laser2d", "building"].contains(site))
    }

    /// Whether a scan of `site` is of another kind of place. The car parks are of one kind.
    pub fn differs_from(&self, site: &str) -> bool {
        !site.ends_with(self.site()) && !self.site().ends_with(site)
    }

    /// Whether it is one that must be found from 3 m and 30° off, and with no guess.
    pub fn is_promised(&self) -> bool {
        matches!(self, Self::Real(_, "hdl" | "kitti07" | "room" | "utm" | "building", false))
    }

    pub fn is_planar(&self) -> bool {
        matches!(self, Self::Simulated(_, _, true) | Self::Real(_, "laser2d", _))
    }

    pub fn load(&self) -> (Cloud, Vec<Scan>) {
        match *self {
            Self::Simulated(family, seed, is_flat) => {
                let conditions = Conditions::drawn(seed);
                let site = Site::new(family, seed, conditions);
                let sensors =
                    Sensor::ALL.into_iter().filter(|&it| (it == Sensor::Laser2d) == is_flat);
                let scan = |(index, sensor)| {
                    let (points, truth) = site.scan(sensor, index);
                    let label = format!("seed {seed}, scan {index}, {sensor:?}, {conditions:?}");
                    Scan { label, cloud: points.into(), truth }
                };
                let scans =
                    (0..if is_flat { 8 } else { 14 }).zip(sensors.cycle()).map(scan).collect();
                (if is_flat { site.planar_map() } else { site.map() }.into(), scans)
            }
            Self::Real(data, name, is_cut) => {
                let Case { map, scans, .. } = Case::real(data, name);
                let (count, rng) =
                    (if is_cut { scans.len().max(16) } else { scans.len() }, &mut Rng::new(1));
                let scan = |(index, (cloud, truth)): (usize, &(Cloud, Pose))| Scan {
                    label: format!("scan {index}"),
                    cloud: if is_cut { sector(cloud, 70.0, rng) } else { cloud.clone() },
                    truth: *truth,
                };
                (map, scans.iter().cycle().take(count).enumerate().map(scan).collect())
            }
        }
    }
}
