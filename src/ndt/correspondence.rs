//! Correspondences: each probe of a scan, with the patch of the map's surface that is nearest.
//!
//! A probe's candidates are the surface points of the 2 x 2 x 2 cells around it. Its patch is a ball
//! about the nearest of them: the smallest of six sizes that holds a piece of surface. So the patch
//! follows the map's density. Where a wider ball holds both faces of a wall or a floor slab, the
//! patch is the face that the sensor can see. Back ends only measure; `localize` classifies.

use bytemuck::{Pod, Zeroable};

use super::surface_points::PLACE_BITS;
use super::symmetric::{Sym3, adjugate, dot, scaled, times, trace};
use super::voxel::information;

/// The most probes, which are an even sample of the downsampled scan.
pub(crate) const MAX_PROBES: u32 = 4096;
/// The probes of one [`Correspondences`].
pub(crate) const LANES: usize = 16;

/// The squared radius of the smallest ball, in a surface point's quanta. Each next one's is double.
pub(crate) const MIN_BALL: f32 = (1 << (2 * PLACE_BITS - 5)) as f32;
pub(crate) const BALLS: u32 = 6;
/// The points that a patch needs, and those that the largest makes do with.
pub(crate) const PATCH_POINTS: u32 = 10;
pub(crate) const MIN_PATCH_POINTS: u32 = 5;
/// A level set of points that is less planar than this is one LiDAR ring, and has no normal.
pub(crate) const MIN_PLANARITY: f32 = 0.08;

/// The squared radius of a ball that holds both faces of a wall or a floor slab.
pub(crate) const WIDE_BALL: f32 = 8.0 * MIN_BALL;
/// Two faces that are closer than twice the root of this are taken for one noisy surface.
pub(crate) const MIN_HALF_GAP: f32 = 0.05 * MIN_BALL;
/// A face has under this share of the thickness of both. Half of an even scatter has a quarter.
pub(crate) const FACE_THICKNESS: f32 = 0.15;
/// The least cosine between its normal and theirs, and the most overhang of a probe that it hides.
pub(crate) const FACE_COSINE: f32 = 0.9;
pub(crate) const FACE_OVERHANG: f32 = 2.0;

/// The points x with nᵀx > level.
pub(crate) type HalfSpace = ([f32; 3], f32);

pub(crate) type Lanes = [f32; LANES];

/// Sixteen probes at one pose, along the map's axes. A lane without a probe is all zeros, and one
/// without a patch is zeros from `normal` on.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
pub(crate) struct Correspondences {
    /// a = R p.
    pub rotated_m: [Lanes; 3],
    /// The patch's, of either sign.
    pub normal: [Lanes; 3],
    /// From the patch's plane to the probe, along the normal.
    pub distance_m: Lanes,
    /// The patch's variance along its normal.
    pub thickness_m2: Lanes,
    /// The squared Mahalanobis distance from its mean to the probe's foot.
    pub overhang: Lanes,
}

/// A piece of the map's surface and a probe, in quanta. See [`Correspondences`].
#[derive(Clone, Copy)]
pub(crate) struct Patch {
    pub normal: [f32; 3],
    pub distance: f32,
    pub thickness: f32,
    pub overhang: f32,
}

impl Patch {
    /// `offset` is from the points' mean to the probe. It also says whether they are a surface,
    /// which a level line is not. An upright one is a pole.
    #[inline(always)]
    pub(crate) fn new(offset: [f32; 3], covariance: Sym3, is_flat: bool) -> (Self, bool) {
        // A flat scan meets walls, which are taken to be upright.
        let [xx, xy, _, yy, _, _] = covariance;
        let covariance = if is_flat { [xx, xy, 0.0, yy, 0.0, xx + yy] } else { covariance };
        // λ₁λ₂ + λ₁λ₃ + λ₂λ₃ at unit trace: near 0 for a line, and 0.25 for a disc.
        let unit = scaled(covariance, 1.0 / trace(&covariance));
        let is_surface = (trace(&adjugate(&unit)) >= MIN_PLANARITY) | (unit[5] >= 0.5);
        let information = information(covariance);
        let normal = normal_of(information);
        let distance = dot(normal, offset);
        let along = scaled(normal, distance);
        let foot = [offset[0] - along[0], offset[1] - along[1], offset[2] - along[2]];
        let patch = Self {
            normal,
            distance,
            thickness: dot(normal, times(&covariance, normal)).max(0.0),
            overhang: dot(foot, times(&information, foot)),
        };
        (patch, is_surface)
    }

    #[inline(always)]
    pub(crate) fn may_be_two_faced(&self) -> bool {
        self.thickness > MIN_HALF_GAP
    }

    /// The half-space on the sensor's side of the plane.
    #[inline(always)]
    pub(crate) fn near_side(&self, probe: [f32; 3], ray: [f32; 3]) -> HalfSpace {
        let sign = if dot(self.normal, ray) > 0.0 { -1.0 } else { 1.0 };
        (scaled(self.normal, sign), sign * (dot(self.normal, probe) - self.distance))
    }

    /// Whether this, the near side of `both`, is a sheet of its own that covers the probe.
    #[inline(always)]
    pub(crate) fn is_face_of(&self, both: &Self) -> bool {
        self.thickness < FACE_THICKNESS * both.thickness
            && dot(self.normal, both.normal).abs() > FACE_COSINE
            && self.overhang < FACE_OVERHANG
    }
}

/// The axis of least variance, by power iteration: W⁴ keeps little else.
#[inline(always)]
fn normal_of(information: Sym3) -> [f32; 3] {
    let projector @ [xx, xy, xz, yy, yz, zz] = squared(squared(information));
    let (column, most) = if xx >= yy { ([xx, xy, xz], xx) } else { ([xy, yy, yz], yy) };
    let column = times(&projector, if most >= zz { column } else { [xz, yz, zz] });
    scaled(column, 1.0 / dot(column, column).sqrt())
}

/// The square, scaled to a unit trace.
#[inline(always)]
fn squared(m: Sym3) -> Sym3 {
    let [xx, xy, xz, yy, yz, zz] = m;
    let (x, y, z) = ([xx, xy, xz], [xy, yy, yz], [xz, yz, zz]);
    let square = [dot(x, x), dot(x, y), dot(x, z), dot(y, y), dot(y, z), dot(z, z)];
    scaled(square, 1.0 / trace(&square))
}
