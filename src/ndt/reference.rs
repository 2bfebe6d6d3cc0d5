//! The module page's maths in plain `f64`, and an example. Tests hold every back end to them.

use std::collections::BTreeMap;

use nalgebra::{Isometry3, Matrix3, Matrix3x6, Matrix6, Vector3, Vector6};

use super::cell::{Cell, Key};
use super::neighbourhood::NEIGHBOUR_OFFSETS;
use super::newton::Derivatives;
use super::plan::Stage;
use super::surface_points::CellPoints;
use super::symmetric::pack;
use super::voxel::{COVARIANCE_REGULARIZATION, MIN_POINTS, MIN_SPREAD};
use super::voxelize::{Group, Voxelizer};
use crate::base::se3::boxplus;
use crate::base::threads::Threads;
use crate::sim::{Lidar, Scene};

pub(crate) struct Gaussian {
    pub count: u32,
    pub mean_m: Vector3<f64>,
    pub covariance: Matrix3<f64>,
}

impl Gaussian {
    fn new(points_m: &[Vector3<f64>]) -> Self {
        let count = points_m.len() as f64;
        let mean_m = points_m.iter().sum::<Vector3<f64>>() / count;
        let squares = points_m.iter().map(|y| (y - mean_m) * (y - mean_m).transpose());
        Self { count: count as u32, mean_m, covariance: squares.sum::<Matrix3<f64>>() / count }
    }

    /// None for too few points, or for one point repeated.
    fn information(&self, size_m: f64) -> Option<Matrix3<f64>> {
        let is_spread = self.covariance.trace().sqrt() > f64::from(MIN_SPREAD) * size_m;
        let regularization =
            Matrix3::identity() * f64::from(COVARIANCE_REGULARIZATION) * self.covariance.norm();
        (self.covariance + regularization)
            .try_inverse()
            .filter(|_| self.count >= MIN_POINTS && is_spread)
    }
}

/// One level of a map.
pub(crate) struct Grid {
    size_m: f64,
    pub cells: BTreeMap<Key, Gaussian>,
}

#[derive(Debug, Default)]
pub(crate) struct ExactDerivatives {
    pub score: f64,
    pub gradient: Vector6<f64>,
    pub hessian_gn: Matrix6<f64>,
    pub hessian_second_order: Matrix6<f64>,
}

impl ExactDerivatives {
    pub(crate) fn rounded(&self) -> Derivatives {
        Derivatives {
            score: self.score as f32,
            gradient: self.gradient.cast().into(),
            hessian_gn: pack(&self.hessian_gn),
            hessian_second_order: pack(&self.hessian_second_order),
        }
    }
}

impl Grid {
    pub(crate) fn new(map_m: &[[f64; 3]], size_m: f64) -> Self {
        let mut members = BTreeMap::<Key, Vec<_>>::new();
        for point_m in map_m.iter().copied().map(Vector3::from) {
            members.entry(key_of(&point_m, size_m)).or_default().push(point_m);
        }
        let cells = members.into_iter().map(|(key, points_m)| (key, Gaussian::new(&points_m)));
        Self { size_m, cells: cells.collect() }
    }

    pub(crate) fn derivatives(
        &self,
        scan_m: &[[f32; 3]],
        map_from_scan: &Isometry3<f64>,
        d2: f64,
    ) -> ExactDerivatives {
        let mut derivatives = ExactDerivatives::default();
        for &point_m in scan_m {
            let a = map_from_scan.rotation * Vector3::from(point_m).cast::<f64>();
            let x = a + map_from_scan.translation.vector;
            let mut jacobian = Matrix3x6::identity();
            jacobian.fixed_columns_mut::<3>(3).copy_from(&-a.cross_matrix());
            let own = key_of(&x, self.size_m);
            for offset in NEIGHBOUR_OFFSETS {
                let cell = self.cells.get(&[0, 1, 2].map(|axis| own[axis] + offset[axis]));
                let Some((w, cell)) = cell.and_then(|cell| cell.information(self.size_m)).zip(cell)
                else {
                    continue;
                };
                let d = x - cell.mean_m;
                let e = (-0.5 * d2 * d.dot(&(w * d))).exp();
                let u = jacobian.transpose() * w * d;
                let curvature = Matrix6::from_fn(|i, j| (w * d).dot(&second_derivative(&a, i, j)));
                derivatives.score += e;
                derivatives.gradient += e * u;
                derivatives.hessian_gn += e * jacobian.transpose() * w * jacobian;
                derivatives.hessian_second_order += e * (d2 * u * u.transpose() - curvature);
            }
        }
        derivatives
    }
}

fn key_of(point_m: &Vector3<f64>, size_m: f64) -> Key {
    point_m.map(|value| (value / size_m).floor() as i32).into()
}

/// ∂²x/∂ξᵢ∂ξⱼ for the rotated point `a`.
fn second_derivative(a: &Vector3<f64>, i: usize, j: usize) -> Vector3<f64> {
    if i < 3 || j < 3 {
        return Vector3::zeros();
    }
    let (ei, ej) = (Vector3::ith(i - 3, 1.0), Vector3::ith(j - 3, 1.0));
    0.5 * (ei.cross(&ej.cross(a)) + ej.cross(&ei.cross(a)))
}

/// A street, tilted and far from the origin, so that no term vanishes and keys have both signs.
pub(crate) struct Example {
    pub map_m: Vec<[f64; 3]>,
    /// Few enough for one sample, and no two in the same leaf.
    pub scan_m: Vec<[f32; 3]>,
    /// A little off the truth.
    pub map_from_scan: Isometry3<f64>,
}

impl Example {
    pub(crate) const RESOLUTION_M: f64 = 2.0;

    pub(crate) fn new() -> Self {
        let (scene, lidar) = (Scene::street(1), Lidar { columns: 31, ..Lidar::RINGS_16 });
        let truth = scene.pose_at(74.0);
        let far = Isometry3::new(Vector3::new(-5e5, 4e6, 3.0), Vector3::new(0.2, -0.1, 2.0));
        let moved = |point_m: [f32; 3]| (far * nalgebra::Point3::from(point_m).cast()).into();
        Self {
            map_m: scene.map(0.5, 1).into_iter().map(moved).collect(),
            scan_m: scene.scan(&lidar, &truth, 1),
            map_from_scan: boxplus(
                &(far * truth),
                &Vector6::new(0.1, -0.08, 0.04, 0.002, -0.003, 0.004),
            ),
        }
    }

    fn groups(&self) -> Vec<std::sync::Arc<Group>> {
        let threads = Threads::ALONE;
        let mut voxelizer = Voxelizer::new(Self::RESOLUTION_M, &threads);
        voxelizer.add((&self.map_m).into()).unwrap();
        voxelizer.finish()
    }

    /// The finest cells.
    pub(crate) fn cells(&self) -> Vec<Cell> {
        self.groups().iter().flat_map(|group| group.cells.clone()).collect()
    }

    pub(crate) fn surfaces(&self) -> Vec<CellPoints> {
        self.groups().iter().flat_map(|group| group.surfaces.clone()).collect()
    }

    /// One unbounded step on `points`.
    pub(crate) fn stage(level: usize, points: u32, d2: f32) -> Stage {
        let level = level as u32;
        Stage { level, points, max_iterations: 1, tolerance_m: 0.0, max_step_m: 1e3, d2 }
    }

    pub(crate) fn grid(&self, level: usize) -> Grid {
        Grid::new(&self.map_m, Self::RESOLUTION_M * f64::from(1 << level))
    }
}

/// The distance between two poses, in metres and radians.
pub(crate) fn distance(a: &Isometry3<f64>, b: &Isometry3<f64>) -> (f64, f64) {
    ((a.translation.vector - b.translation.vector).norm(), a.rotation.angle_to(&b.rotation))
}

/// The cells one level above `cells`, which are of `level`.
pub(crate) fn parents(cells: &[Cell], level: usize) -> Vec<Cell> {
    let mut parents = std::collections::BTreeMap::new();
    for term in cells.iter().map(|cell| cell.in_parent(level)) {
        parents.entry(term.key).or_insert(Cell::empty(term.key)).add(&term);
    }
    parents.into_values().collect()
}
