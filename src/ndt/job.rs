//! What a back end is asked to do, and the state of one start while it does so.

use bytemuck::{Pod, Zeroable};
use nalgebra::{Isometry3, Quaternion, Translation3, UnitQuaternion, Vector3};

use super::cell::{KEY_LIMIT, Key, LEVELS};
use super::symmetric::Sym6;

/// The most stages in a plan: one a level, and one more on every point.
pub(crate) const MAX_STAGES: usize = LEVELS + 1;
/// As a stage's `points`: the whole scan.
pub(crate) const ALL_POINTS: u32 = u32::MAX;

/// Iterations on one level of the pyramid.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub(crate) struct Stage {
    pub level: u32,
    /// How many points of the thinned scan to use. Only the last stage may ask for [`ALL_POINTS`].
    pub points: u32,
    pub max_iterations: u32,
    /// The stage has converged when a step moves the points less than this.
    pub tolerance_m: f32,
    /// No step moves the points farther than this.
    pub max_step_m: f32,
    /// Magnusson's d₂.
    pub sharpness: f32,
}

/// The work to do from each start.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub(crate) struct Plan {
    pub stages: [Stage; MAX_STAGES],
    pub stage_count: u32,
    /// Over all stages together.
    pub max_iterations: u32,
    /// Whether to gather the evidence for a verdict at the final pose.
    pub judge: u32,
    /// Stiffness against moving in some directions, as a multiple of the scan's own.
    pub hold: Sym6,
}

impl Plan {
    pub(crate) fn new(stages: impl IntoIterator<Item = Stage>, max_iterations: u32) -> Self {
        let mut plan = Self { max_iterations, ..Self::zeroed() };
        for (slot, stage) in plan.stages.iter_mut().zip(stages) {
            *slot = stage;
            plan.stage_count += 1;
        }
        plan
    }

    pub(crate) fn judged(self) -> Self {
        Self { judge: 1, ..self }
    }

    pub(crate) fn stages(&self) -> &[Stage] {
        &self.stages[..self.stage_count as usize]
    }
}

/// A pose in floats, made exact by measuring it from a nearby corner of the grid.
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
    pub(crate) fn matrix(&self) -> [[f32; 3]; 3] {
        let [x, y, z, w] = self.rotation;
        [
            [1.0 - 2.0 * (y * y + z * z), 2.0 * (x * y - z * w), 2.0 * (x * z + y * w)],
            [2.0 * (x * y + z * w), 1.0 - 2.0 * (x * x + z * z), 2.0 * (y * z - x * w)],
            [2.0 * (x * z - y * w), 2.0 * (y * z + x * w), 1.0 - 2.0 * (x * x + y * y)],
        ]
    }

    /// The pose after a translation along the map's axes and a turn about them, at the sensor.
    pub(crate) fn stepped(&self, step: &[f32; 6]) -> Self {
        let [x, y, z, w] = self.rotation;
        let (a, b, c) = (0.5 * step[3], 0.5 * step[4], 0.5 * step[5]);
        let turned = [
            x + a * w + b * z - c * y,
            y + b * w + c * x - a * z,
            z + c * w + a * y - b * x,
            w - a * x - b * y - c * z,
        ];
        let scale = 1.0 / turned.iter().map(|part| part * part).sum::<f32>().sqrt();
        Self {
            origin: self.origin,
            translation_m: [0, 1, 2].map(|axis| self.translation_m[axis] + step[axis]),
            rotation: turned.map(|part| part * scale),
        }
    }
}

/// The score and its derivatives at one pose; `model` defines them.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub(crate) struct Sums {
    pub score: f32,
    /// The direction of descent: the score's gradient is -d₂ times this.
    pub gradient: [f32; 6],
    /// The Gauss-Newton part of the Hessian, positive semi-definite.
    pub stiffness: Sym6,
    /// The rest: the score's Hessian is -d₂ (stiffness - softening).
    pub softening: Sym6,
}

/// Where a start has got to.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub(crate) struct Progress {
    /// The pose to evaluate next, or the result.
    pub pose: LocalPose,
    /// The best score of the current stage, or of the last one when finished.
    pub score: f32,
    pub iterations: u32,
    /// Whether the last stage ended on a small step, not on a limit.
    pub converged: u32,
    /// The plan's `stage_count` when finished.
    pub stage: u32,
}
