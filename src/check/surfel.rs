//! One cell of the map as something that a ray can hit. Lengths are in cells, from the cell's corner.
//!
//! A thin, wide cell is its plane. Any other, such as a corner, a pole or a bush, is its surface
//! points, each as wide as the gaps between them.

use nalgebra::{Matrix3, Vector3};

use crate::ndt::cell::{Cell, FixedPoint};
use crate::ndt::surface_points::{CellPoints, PLACE_BITS};
use crate::ndt::voxel::MIN_POINTS;

/// A plane has less σ along its normal than the first, and more across it than the second.
const THIN: f32 = 0.04;
const WIDE: f32 = 0.1;
/// Points with this σ along an axis fill the cell that way.
const FILLING: f32 = 0.2;
const MIN_HALF_WIDTH: f32 = 0.01;
/// The vertical part of a wall's normal is under this.
const UPRIGHT: f32 = 0.3;
/// Two sheets have a kurtosis of 1 across them, an even spread 1.8, and noise 3.
const SHEETS_KURTOSIS: f32 = 1.6;
const MIN_SHEETS_POINTS: usize = 12;

pub(super) struct Surfel {
    pub points: CellPoints,
    pub mean: Vector3<f32>,
    /// The principal axes as rows, the normal first.
    axes: Matrix3<f32>,
    sigmas: Vector3<f32>,
    /// Of the box that holds the points.
    half_widths: Vector3<f32>,
}

impl Surfel {
    /// In a map that `is_flat`, every surface is taken to be an upright wall.
    pub fn new(cell: &Cell, points: &CellPoints, is_flat: bool) -> Self {
        let (mean, [xx, xy, xz, yy, yz, zz]) = cell.statistics(FixedPoint::quantum_m(1.0));
        let covariance =
            Matrix3::new(xx, xy, xz, xy, yy, yz, xz, yz, zz + f64::from(is_flat)).cast::<f32>();
        let mut surfel = Self {
            points: points.clone(),
            mean: Vector3::from(mean).cast(),
            axes: Matrix3::identity(),
            sigmas: Vector3::repeat(f32::INFINITY),
            half_widths: Vector3::repeat(f32::INFINITY),
        };
        if let Some(eigen) =
            covariance.try_symmetric_eigen(1e-7, 50).filter(|_| cell.count >= MIN_POINTS)
        {
            let mut order = [0, 1, 2];
            order.sort_by(|&a, &b| eigen.eigenvalues[a].total_cmp(&eigen.eigenvalues[b]));
            surfel.axes = Matrix3::from_fn(|row, axis| eigen.eigenvectors[(axis, order[row])]);
            surfel.sigmas = order.map(|index| eigen.eigenvalues[index].max(0.0).sqrt()).into();
            // An even spread reaches √3 σ, and a few points fall short of its edges.
            let reach = 3f32.sqrt() * (1.0 + 2.0 / cell.count as f32);
            let half_width = |sigma: f32| {
                if sigma < FILLING { reach * sigma + MIN_HALF_WIDTH } else { f32::INFINITY }
            };
            surfel.half_widths = surfel.sigmas.map(half_width);
        }
        surfel
    }

    pub fn normal(&self) -> Vector3<f32> {
        self.axes.row(0).transpose()
    }

    pub fn is_plane(&self) -> bool {
        self.sigmas.x < THIN && self.sigmas.y > WIDE
    }

    /// Whether it is a piece of wall: one sheet, or two.
    pub fn is_wall(&self) -> bool {
        let is_wide = self.sigmas.y > FILLING && self.sigmas.x < FILLING;
        is_wide && self.normal().z.abs() < UPRIGHT
    }

    pub fn is_two_sheets(&self) -> bool {
        let squares = self.places().map(|place| (place - self.mean).dot(&self.normal()).powi(2));
        let (second, fourth) = squares.fold((0.0, 0.0), |sums, it| (sums.0 + it, sums.1 + it * it));
        let count = self.points.count();
        count >= MIN_SHEETS_POINTS && fourth * (count as f32) < SHEETS_KURTOSIS * second * second
    }

    pub fn places(&self) -> impl Iterator<Item = Vector3<f32>> {
        let scale = 1.0 / (1 << PLACE_BITS) as f32;
        self.points.points().iter().map(move |it| {
            let [x, y, z] = it.place();
            Vector3::new(x as f32 + 0.5, y as f32 + 0.5, z as f32 + 0.5) * scale
        })
    }

    /// Where a ray meets it, between the distances `span`. A surface point has that `radius`.
    #[inline]
    pub fn hit(
        &self,
        (origin, direction): (&Vector3<f32>, &Vector3<f32>),
        [mut near, mut far]: [f32; 2],
        radius: f32,
    ) -> Option<Vector3<f32>> {
        let (offsets, slopes) = (self.axes * (origin - self.mean), self.axes * direction);
        for axis in (0..3).filter(|&axis| self.half_widths[axis].is_finite()) {
            let to = |side: f32| (side * self.half_widths[axis] - offsets[axis]) / slopes[axis];
            (near, far) = (near.max(to(-1.0).min(to(1.0))), far.min(to(-1.0).max(to(1.0))));
            if near > far {
                return None;
            }
        }
        if self.is_plane() {
            let distance = (-offsets.x / slopes.x).max(near).min(far);
            return Some(
                origin + direction * distance - self.normal() * (offsets.x + slopes.x * distance),
            );
        }
        let entry = origin + direction * near;
        let met = self.places().filter_map(|place| {
            let along = (place - entry).dot(direction);
            ((place - entry).norm_squared() - along * along < radius * radius)
                .then_some((along, place))
        });
        met.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, place)| place)
    }
}
