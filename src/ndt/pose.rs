//! A pose in SE(3) as the back ends hold it: in `f32`, from a local origin.

use bytemuck::{Pod, Zeroable};
use nalgebra::{Isometry3, Quaternion, Translation3, UnitQuaternion, Vector3};

use super::cell::{KEY_LIMIT, Key, LEVELS};

/// The translation is measured from a nearby corner of the grid, so that `f32` resolves micrometres
/// at any map coordinates.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
pub(crate) struct LocalPose {
    /// In finest cells, and a corner at every level.
    pub origin: Key,
    pub translation_m: [f32; 3],
    /// A unit quaternion: x y z w.
    pub rotation: [f32; 4],
}

impl LocalPose {
    pub(crate) fn new(map_from_scan: &Isometry3<f64>, resolution_m: f64) -> Self {
        let top = f64::from(1 << (LEVELS - 1));
        // Twice the grid's reach: a guess beyond it matches nothing, and no key overflows.
        let reach_m = 2.0 * f64::from(KEY_LIMIT) * resolution_m;
        let position_m = map_from_scan.translation.vector.map(|x| x.clamp(-reach_m, reach_m));
        let origin = position_m.map(|x| (x / (top * resolution_m)).floor() * top);
        Self {
            origin: origin.map(|index| index as i32).into(),
            translation_m: (position_m - origin * resolution_m).cast().into(),
            rotation: map_from_scan.rotation.coords.cast().into(),
        }
    }

    pub(crate) fn map_from_scan(&self, resolution_m: f64) -> Isometry3<f64> {
        let origin_m = Vector3::from(self.origin).cast::<f64>() * resolution_m;
        Isometry3::from_parts(
            Translation3::from(origin_m + Vector3::from(self.translation_m).cast::<f64>()),
            UnitQuaternion::new_normalize(Quaternion::from(self.rotation.map(f64::from))),
        )
    }

    /// The rotation matrix, by rows.
    #[inline]
    pub(crate) fn rotation_matrix(&self) -> [[f32; 3]; 3] {
        let [x, y, z, w] = self.rotation;
        [
            [1.0 - 2.0 * (y * y + z * z), 2.0 * (x * y - z * w), 2.0 * (x * z + y * w)],
            [2.0 * (x * y + z * w), 1.0 - 2.0 * (x * x + z * z), 2.0 * (y * z - x * w)],
            [2.0 * (x * z - y * w), 2.0 * (y * z + x * w), 1.0 - 2.0 * (x * x + y * y)],
        ]
    }

    /// T ⊞ ξ, with exp(ω×) as the normalized quaternion (1, ω/2), which is exact to second order.
    pub(crate) fn boxplus(&self, increment: &[f32; 6]) -> Self {
        let [x, y, z, w] = self.rotation;
        let (a, b, c) = (0.5 * increment[3], 0.5 * increment[4], 0.5 * increment[5]);
        let product = [
            x + a * w + b * z - c * y,
            y + b * w + c * x - a * z,
            z + c * w + a * y - b * x,
            w - a * x - b * y - c * z,
        ];
        let scale = 1.0 / product.iter().map(|part| part * part).sum::<f32>().sqrt();
        Self {
            origin: self.origin,
            translation_m: [0, 1, 2].map(|axis| self.translation_m[axis] + increment[axis]),
            rotation: product.map(|part| part * scale),
        }
    }
}
