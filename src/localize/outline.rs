//! The walls that a scan shows, seen from above: their heading, and whether they make a box.
//!
//! A box looks like itself turned round, so in one even a clear fit may face the wrong way.

use nalgebra::{Complex, Vector2, Vector3};

use crate::ndt::correspondence::{Correspondences, LANES};

/// The vectors of probes that are looked at.
const VECTORS: usize = 24;
/// A side of a box has this share of the probes that face its way within `PLANE_CELLS` of one plane.
const PLANE_SHARE: f32 = 0.5;
const PLANE_CELLS: f32 = 0.15;

#[derive(Clone, Copy, Debug)]
pub(super) struct Outline {
    /// Most walls face along this or across it, and structure repeats in those directions.
    pub axis: Vector3<f64>,
    /// Midway between opposite walls, from the pivot and along the map's axes.
    pub centre_m: Vector3<f64>,
    /// Whether two plane walls face each other, and whether four do.
    pub has_facing_walls: bool,
    pub is_box: bool,
}

impl Outline {
    pub(super) fn new(vectors: &[Correspondences], resolution_m: f64) -> Self {
        let mut walls = Vec::with_capacity(VECTORS * LANES);
        let (mut heading, mut height_m) = (Complex::new(0.0, 0.0), 0.0);
        let used = vectors.partition_point(|vector| vector.rotated_m != [[0.0; LANES]; 3]);
        for vector in vectors[..used].iter().step_by(used.div_ceil(VECTORS).max(1)) {
            let ([x, y, z], [nx, ny, _]) = (&vector.rotated_m, &vector.normal);
            for lane in (0..LANES).filter(|&lane| nx[lane].powi(2) + ny[lane].powi(2) > 0.5) {
                // The fourth power makes the same of normals that are right angles apart.
                let square = Complex::new(nx[lane], ny[lane]) * Complex::new(nx[lane], ny[lane]);
                (heading, height_m) = (heading + square * square, height_m + z[lane]);
                walls.push((Vector2::new(x[lane], y[lane]), Vector2::new(nx[lane], ny[lane])));
            }
        }
        let (sine, cosine) = (0.25 * heading.im.atan2(heading.re)).sin_cos();
        let axes = [Vector2::new(cosine, sine), Vector2::new(-sine, cosine)];
        let mut sides: [[Vec<f32>; 2]; 2] = Default::default();
        for (at_m, normal) in &walls {
            let axis = usize::from(normal.dot(&axes[1]).abs() > normal.dot(&axes[0]).abs());
            let offset_m = at_m.dot(&axes[axis]);
            sides[axis][usize::from(offset_m > 0.0)].push(offset_m);
        }
        let plane = |offsets_m: &mut Vec<f32>| {
            let middle = offsets_m.len().checked_sub(1)? / 2;
            let median_m = *offsets_m.select_nth_unstable_by(middle, f32::total_cmp).1;
            let is_on =
                |offset_m: &&f32| (*offset_m - median_m).abs() < PLANE_CELLS * resolution_m as f32;
            Some((median_m, offsets_m.iter().filter(is_on).count() as f32 / offsets_m.len() as f32))
        };
        let (mut centre_m, mut pairs) = (Vector2::zeros(), 0);
        for (axis, sides) in axes.iter().zip(&mut sides) {
            let [low, high] = sides.each_mut().map(|side| plane(side).unwrap_or_default());
            centre_m += axis * (0.5 * (low.0 + high.0));
            pairs += u32::from(low.1.min(high.1) >= PLANE_SHARE);
        }
        Self {
            axis: axes[0].push(0.0).cast(),
            centre_m: centre_m.push(height_m / walls.len().max(1) as f32).cast(),
            has_facing_walls: pairs > 0,
            is_box: pairs == 2,
        }
    }

    /// Along the walls, across them, and up unless the vehicle is planar.
    pub(super) fn axes(&self, is_planar: bool) -> Vec<Vector3<f64>> {
        let (along, up) = (self.axis, Vector3::z());
        [along, up.cross(&along)].into_iter().chain((!is_planar).then_some(up)).collect()
    }
}
