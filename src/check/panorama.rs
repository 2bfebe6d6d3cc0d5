//! Finds the places that may look alike, by the ranges all round each.
//!
//! The amplitudes of a panorama's Fourier series do not depend on the heading, so a k-d tree of them
//! gives the candidates. The shift at which two panoramas agree best is the turn between them.

use std::f32::consts::TAU;
use std::num::NonZero;

use kiddo::{ImmutableKdTree, SquaredEuclidean};
use nalgebra::{Complex, ComplexField, Isometry3, UnitQuaternion, Vector3};

use super::terrain::Terrain;

const SECTORS: usize = 64;
const HARMONICS: usize = 12;
/// Of this many nearest in the tree, the first few that are far enough away are tried.
const NEIGHBOURS: NonZero<usize> = NonZero::new(24).unwrap();
const CANDIDATES: usize = 3;
/// Nearer look-alikes are found by the seeds about any pose.
const MIN_CELLS: f64 = 4.0;

pub(super) struct Panorama {
    /// The logarithm of each level ray's range, anticlockwise from the map's x.
    ln_ranges: [f32; SECTORS],
    /// The share of the rays that return.
    pub enclosure: f64,
}

impl Panorama {
    pub fn new(terrain: &Terrain, at_m: &Vector3<f64>, range_m: f64) -> Self {
        let mut returns = 0;
        let ln_ranges = std::array::from_fn(|sector| {
            let (sine, cosine) = (TAU * sector as f32 / SECTORS as f32).sin_cos();
            let hit = terrain.cast(at_m, &Vector3::new(cosine, sine, 0.0).cast(), range_m);
            returns += u32::from(hit.is_some());
            hit.map_or(range_m, |hit| hit.offset_m.norm()).ln_1p() as f32
        });
        Self { ln_ranges, enclosure: f64::from(returns) / SECTORS as f64 }
    }

    fn amplitudes(&self) -> [f32; HARMONICS] {
        std::array::from_fn(|harmonic| {
            let terms = self.ln_ranges.iter().enumerate().map(|(sector, value)| {
                let (sine, cosine) = (TAU * (harmonic * sector) as f32 / SECTORS as f32).sin_cos();
                Complex::new(cosine, sine) * value
            });
            terms.sum::<Complex<f32>>().modulus()
        })
    }

    /// The turn about z that makes it most like the `other`.
    fn turn_to(&self, other: &Self) -> UnitQuaternion<f64> {
        let misfit = |shift: usize| {
            let turned = other.ln_ranges.iter().cycle().skip(shift);
            self.ln_ranges.iter().zip(turned).map(|(a, b)| (a - b).abs()).sum::<f32>()
        };
        let best = (0..SECTORS).map(|it| (misfit(it), it)).min_by(|a, b| a.0.total_cmp(&b.0));
        let turn_rad = TAU * best.unwrap_or_default().1 as f32 / SECTORS as f32;
        UnitQuaternion::from_euler_angles(0.0, 0.0, turn_rad.into())
    }
}

/// Where a sensor stands, and the headings that it is tried at.
pub(super) struct Station {
    /// They share their position. There is at least one.
    pub poses: Vec<Isometry3<f64>>,
    pub panorama: Panorama,
}

pub(super) struct Panoramas<'a> {
    stations: &'a [Station],
    tree: Option<ImmutableKdTree<f32, HARMONICS>>,
    resolution_m: f64,
}

impl<'a> Panoramas<'a> {
    pub fn new(stations: &'a [Station], resolution_m: f64) -> Self {
        let amplitudes = Vec::from_iter(stations.iter().map(|it| it.panorama.amplitudes()));
        // A large tree would otherwise be built on rayon's global pool.
        let builder = ImmutableKdTree::builder().with_serial_construction();
        Self { stations, tree: builder.build_from_slice(&amplitudes).ok(), resolution_m }
    }

    /// Poses at other stations, from which the sensor would see about what it does from `pose`.
    pub fn candidates(&self, own: &Panorama, pose: &Isometry3<f64>) -> Vec<Isometry3<f64>> {
        let Some(tree) = &self.tree else { return Vec::new() };
        let amplitudes = own.amplitudes();
        let nearest =
            tree.query(&amplitudes).nearest_n::<SquaredEuclidean<f32>>(NEIGHBOURS).execute();
        let others = nearest.into_iter().map(|it| &self.stations[it.item as usize]).filter(|it| {
            let away_m = it.poses[0].translation.vector - pose.translation.vector;
            away_m.norm() > MIN_CELLS * self.resolution_m
        });
        let seed = |it: &Station| {
            Isometry3::from_parts(
                it.poses[0].translation,
                own.turn_to(&it.panorama) * pose.rotation,
            )
        };
        others.take(CANDIDATES).map(seed).collect()
    }
}
