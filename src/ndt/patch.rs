//! Finds each probe's patch on the host, in SIMD code. `correspondence.rs` defines a patch.
//!
//! Sixteen probes go through each step together. Their cache misses then overlap, and their planes
//! are fitted in one vector.

use bytemuck::Zeroable;
use fearless_simd::{dispatch, prelude::*};

use super::candidates::{Candidates, Moments, Near};
use super::correspondence::{
    BALLS, Correspondences, HalfSpace, LANES, Lanes, MIN_BALL, MIN_HALF_GAP, MIN_PATCH_POINTS,
    PATCH_POINTS, Patch, WIDE_BALL,
};
use super::pose::LocalPose;
use super::surface_points::PLACE_BITS;
use super::surface_table::SurfaceTable;
use super::symmetric::dot;

const EDGE: f32 = (1 << PLACE_BITS) as f32;

/// The surfaces of a map, as one scan meets them.
#[derive(Clone, Copy)]
pub(crate) struct Patches<'a> {
    pub table: &'a SurfaceTable,
    pub resolution_m: f32,
    pub is_flat: bool,
}

/// The plane that a probe needs next.
#[derive(Clone, Copy)]
enum Need {
    /// That of the smallest ball, from this one on, that holds a piece of surface.
    Nearest(u32),
    /// That of all the points in a ball which may hold both faces of a wall.
    Both(f32),
    /// That of those of them on the sensor's side of the plane of both.
    Face(f32, Patch),
    Nothing,
}

/// One probe on its way to its patch.
struct Probe {
    candidates: Candidates,
    near: Near,
    /// The nearest candidate, and the probe measured from it.
    centre: [f32; 3],
    place: [f32; 3],
    need: Need,
    patch: Option<Patch>,
}

impl Patches<'_> {
    pub(crate) fn correspond(
        &self,
        probes_m: &[[f32; 3]],
        pose: &LocalPose,
    ) -> Vec<Correspondences> {
        let simd = fearless_simd::Level::new();
        dispatch!(simd, simd => self.correspond_with(simd, probes_m, pose))
    }

    #[inline(always)]
    fn correspond_with<S: Simd>(
        &self,
        simd: S,
        probes_m: &[[f32; 3]],
        pose: &LocalPose,
    ) -> Vec<Correspondences> {
        let mut all = vec![Correspondences::zeroed(); probes_m.len().div_ceil(LANES)];
        let (mut probes, rotation): ([_; LANES], _) =
            (std::array::from_fn(|_| Probe::new()), pose.rotation_matrix());
        let quantum_m = self.resolution_m / EDGE;
        for (out, points_m) in all.iter_mut().zip(probes_m.chunks(LANES)) {
            let (probes, mut corners) = (&mut probes[..points_m.len()], [pose.origin; LANES]);
            for (lane, (probe, &point_m)) in probes.iter_mut().zip(points_m).enumerate() {
                for axis in 0..3 {
                    let rotated_m = dot(rotation[axis], point_m);
                    let cells = (rotated_m + pose.translation_m[axis]) * (1.0 / self.resolution_m);
                    let low = (cells - 0.5).floor();
                    out.rotated_m[axis][lane] = rotated_m;
                    corners[lane][axis] = pose.origin[axis].wrapping_add(low as i32);
                    // A surface point's place was rounded down, by half a quantum on average.
                    probe.place[axis] = (cells - low) * EDGE - 0.5;
                }
            }
            let firsts = self.table.find_cubes(&corners);
            for (probe, firsts) in probes.iter_mut().zip(&firsts) {
                probe.start(simd, &self.table.words, firsts);
            }
            self.fit_planes(simd, probes, &out.rotated_m);
            for (lane, probe) in probes.iter().enumerate() {
                let Some(patch) = probe.patch else { continue };
                for axis in 0..3 {
                    out.normal[axis][lane] = patch.normal[axis];
                }
                out.distance_m[lane] = patch.distance * quantum_m;
                out.thickness_m2[lane] = patch.thickness * (quantum_m * quantum_m);
                out.overhang[lane] = patch.overhang;
            }
        }
        all
    }

    /// Gives each probe the plane that it needs, until none needs any.
    #[inline(always)]
    fn fit_planes<S: Simd>(&self, simd: S, probes: &mut [Probe], rays: &[Lanes; 3]) {
        let ray = |lane: usize| [rays[0][lane], rays[1][lane], rays[2][lane]];
        let (mut inputs, mut outputs) = ([[1.0; LANES]; 9], [[0.0; LANES]; 7]);
        let mut waiting = (1u32 << probes.len()) - 1;
        loop {
            for lane in set_bits(waiting) {
                let probe = &mut probes[lane];
                let Some(moments) = probe.moments(simd, &self.table.words, ray(lane)) else {
                    waiting &= !(1 << lane);
                    continue;
                };
                for (axis, row) in inputs[..3].iter_mut().enumerate() {
                    row[lane] = probe.place[axis] - moments.mean[axis];
                }
                for (row, entry) in inputs[3..].iter_mut().zip(moments.covariance) {
                    row[lane] = entry;
                }
            }
            if waiting == 0 {
                return;
            }
            // No branch, so that this loop is vector code.
            for lane in 0..LANES {
                let [x, y, z, xx, xy, xz, yy, yz, zz] = &inputs;
                let covariance = [xx[lane], xy[lane], xz[lane], yy[lane], yz[lane], zz[lane]];
                let (patch, is_surface) =
                    Patch::new([x[lane], y[lane], z[lane]], covariance, self.is_flat);
                let [x, y, z, distance, thickness, overhang, is_kept] = &mut outputs;
                [x[lane], y[lane], z[lane]] = patch.normal;
                (distance[lane], thickness[lane]) = (patch.distance, patch.thickness);
                (overhang[lane], is_kept[lane]) = (patch.overhang, is_surface.into());
            }
            for lane in set_bits(waiting) {
                let [x, y, z, distance, thickness, overhang, is_kept] = &outputs;
                let patch = Patch {
                    normal: [x[lane], y[lane], z[lane]],
                    distance: distance[lane],
                    thickness: thickness[lane],
                    overhang: overhang[lane],
                };
                probes[lane].take(simd, (is_kept[lane] != 0.0).then_some(patch), ray(lane));
                waiting &= !(u32::from(matches!(probes[lane].need, Need::Nothing)) << lane);
            }
        }
    }
}

#[inline(always)]
fn set_bits(mut bits: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then_some(bits.trailing_zeros() as usize % LANES);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}

/// The squared radius of a ball.
#[inline(always)]
fn size_of_ball(ball: u32) -> f32 {
    MIN_BALL * (1 << ball) as f32
}

impl Probe {
    fn new() -> Self {
        let (candidates, near, centre, place) = Default::default();
        Self { candidates, near, centre, place, need: Need::Nothing, patch: None }
    }

    /// `firsts` are of its eight cells, from the lowest of whose corners `place` is measured.
    #[inline(always)]
    fn start<S: Simd>(&mut self, simd: S, words: &[u32], firsts: &[u32; 8]) {
        (self.need, self.patch) = (Need::Nothing, None);
        self.candidates.gather(words, firsts);
        let Some(centre) = self.candidates.nearest(simd, words, self.place) else { return };
        for (place, centre) in self.place.iter_mut().zip(centre) {
            *place -= centre;
        }
        self.centre = centre;
        let counts = self.near.select(simd, &self.candidates, words, centre, WIDE_BALL);
        self.need =
            Need::Nearest(counts.iter().map(|&count| u32::from(count < PATCH_POINTS)).sum());
    }

    /// Of the points of the plane that it needs, if there are enough.
    #[inline(always)]
    fn moments<S: Simd>(&mut self, simd: S, words: &[u32], ray: [f32; 3]) -> Option<Moments> {
        loop {
            let (size, side, needed): (_, Option<HalfSpace>, _) = match self.need {
                Need::Nearest(ball) if ball + 1 < BALLS => (size_of_ball(ball), None, PATCH_POINTS),
                Need::Nearest(ball) if ball < BALLS => (size_of_ball(ball), None, MIN_PATCH_POINTS),
                Need::Both(size) => (size, None, MIN_PATCH_POINTS),
                Need::Face(size, both) => {
                    (size, Some(both.near_side(self.place, ray)), MIN_PATCH_POINTS)
                }
                _ => return None,
            };
            if matches!(self.need, Need::Nearest(_)) && size == WIDE_BALL {
                self.near.select(simd, &self.candidates, words, self.centre, size_of_ball(BALLS));
            }
            let moments = self.near.moments(simd, size, side, needed);
            match self.need {
                Need::Nearest(ball) if moments.is_none() => self.need = Need::Nearest(ball + 1),
                _ => return moments,
            }
        }
    }

    /// Takes the plane that it needed, which is none if the points were a level line.
    #[inline(always)]
    fn take<S: Simd>(&mut self, simd: S, plane: Option<Patch>, ray: [f32; 3]) {
        self.need = match (self.need, plane) {
            (Need::Nearest(ball), None) => Need::Nearest(ball + 1),
            (Need::Nearest(ball), Some(nearest)) => {
                self.patch = plane;
                let size = WIDE_BALL.max(2.0 * size_of_ball(ball));
                let (towards, level) = nearest.near_side(self.place, ray);
                let in_front = (towards, level + 2.0 * MIN_HALF_GAP.sqrt());
                let may_be_hidden = nearest.may_be_two_faced()
                    || self.near.count(simd, size, in_front) >= MIN_PATCH_POINTS;
                if may_be_hidden { Need::Both(size) } else { Need::Nothing }
            }
            (Need::Both(size), Some(both)) if both.may_be_two_faced() => Need::Face(size, both),
            (Need::Face(_, both), Some(face)) if face.is_face_of(&both) => {
                self.patch = plane;
                Need::Nothing
            }
            _ => Need::Nothing,
        };
    }
}
