//! Runs the verdict on a toy fit while a device works.
//!
//! Between two sweeps of a sensor the host's caches go cold, and fetching the verdict's code then
//! takes twice as long as running it. This moves that into the wait.

use std::hint::black_box;

use bytemuck::Zeroable;
use nalgebra::{Isometry3, Vector3};

use super::degeneracy::Freedom;
use super::fit::NARROW;
use super::hypothesis::{Hypothesis, Optimum};
use super::parameters::Parameters;
use super::prior::Prior;
use super::report::Context;
use super::verdict::Trial;
use crate::base::config::Backend;
use crate::ndt::correspondence::{Correspondences, LANES};

pub(super) fn rehearse() {
    black_box(toy_trial().alignment(
        Context { pivot_m: Vector3::zeros(), backend: Backend::Gpu, max_iterations: 1 },
        &Parameters::FITTED,
    ));
}

/// Probes that lie on the faces of a box.
fn toy_trial() -> Trial {
    let mut vectors = [Correspondences::zeroed(); 6];
    for (face, vector) in vectors.iter_mut().enumerate() {
        let across = |step: usize| std::array::from_fn(|lane| (lane / step % 4) as f32 * 4.0 - 6.0);
        vector.normal[face % 3] = [1.0; LANES];
        vector.rotated_m = [[face as f32 * 4.0 - 11.0; LANES], across(1), across(4)];
        vector.rotated_m.rotate_right(face % 3);
    }
    let optimum = Optimum { pose: Isometry3::identity(), ndt_score: 1.0, iterations: 0 };
    let freedom = Freedom { is_planar: false };
    Trial {
        prior: Prior::guess(optimum.pose, None, &Vector3::zeros(), 1.0),
        resolution_m: 1.0,
        hypotheses: vec![Hypothesis::new(&optimum, black_box(&vectors), 1.0, freedom, NARROW)],
        judged: None,
        is_cut_short: false,
        lacks_height: false,
        restarts: 0,
    }
}

#[test]
fn the_toy_fit_takes_the_way_of_a_trusted_one() {
    assert_eq!(toy_trial().decide(&Parameters::FITTED).refusal, None);
}
