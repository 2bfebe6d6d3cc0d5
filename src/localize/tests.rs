//! The model, on correspondences that are made by hand: no map and no registration.

use bytemuck::Zeroable;
use nalgebra::{Isometry3, Matrix6, Vector3};

use super::degeneracy::Freedom;
use super::evidence::Probes;
use super::fit::{Fit, NARROW, Steps, WIDE};
use super::hypothesis::Hypothesis;
use super::outline::Outline;
use super::parameters::Parameters;
use super::prior::Prior;
use super::verdict::Trial;
use crate::base::alignment::ReasonCode;
use crate::ndt::correspondence::{Correspondences, LANES};

const FREE: Freedom = Freedom { is_planar: false };

/// What became of one probe.
#[derive(Clone, Copy)]
enum Fate {
    /// This far behind its surface.
    Off(f32),
    Unmapped,
    Absent,
}

/// 960 probes on the faces of a cube of 8 m. `fate` takes a face's axis and a share from 0 to 1.
fn cube(fate: impl Fn(usize, f32) -> Fate) -> Vec<Correspondences> {
    let mut vectors = vec![Correspondences::zeroed(); 60];
    for index in 0..960 {
        let (axis, side, number) = (index % 3, [4.0f32, -4.0][index / 3 % 2], index / 6);
        let (vector, lane) = (&mut vectors[index / LANES], index % LANES);
        let fate = fate(axis, (number * 37 % 160) as f32 / 160.0);
        if !matches!(fate, Fate::Absent) {
            vector.rotated_m[axis][lane] = side;
            vector.rotated_m[(axis + 1) % 3][lane] = 0.5 * (number % 16) as f32 - 3.75;
            vector.rotated_m[(axis + 2) % 3][lane] = 0.8 * (number / 16) as f32 - 3.6;
        }
        if let Fate::Off(behind_m) = fate {
            (vector.normal[axis][lane], vector.distance_m[lane]) = (side.signum(), behind_m);
            vector.thickness_m2[lane] = 4e-4;
        }
    }
    vectors
}

/// With this share of the walls that face x missed.
fn changed(share: f32) -> Vec<Correspondences> {
    cube(|axis, lot| Fate::Off(if axis == 0 && lot < share { 0.3 } else { 0.0 }))
}

fn at(x_m: f64, vectors: &[Correspondences]) -> Hypothesis {
    Hypothesis {
        map_from_pivot: Isometry3::translation(x_m, 0.0, 0.0),
        fit: Fit::new(&mut Probes::new(vectors, 1.0), FREE, &[]),
        outline: Outline::new(vectors, 1.0),
        seed: 0,
        iterations: 0,
        ndt_score: 0.0,
    }
}

fn guess(sigma_m: Option<f64>) -> Prior {
    let covariance = sigma_m.map(|sigma_m| Matrix6::identity() * sigma_m * sigma_m);
    Prior::guess(Isometry3::identity(), covariance.as_ref(), &Vector3::zeros(), 1.0)
}

/// The best pose's x, and the refusal.
fn decide(prior: Prior, hypotheses: &[Hypothesis]) -> (f64, Option<ReasonCode>) {
    let trial = Trial {
        prior,
        resolution_m: 1.0,
        hypotheses: hypotheses.to_vec(),
        judged: None,
        is_cut_short: false,
        lacks_height: false,
        restarts: 0,
    };
    let verdict = trial.decide(&Parameters::FITTED);
    (verdict.best.map_from_pivot.translation.x, verdict.refusal)
}

#[test]
fn a_fit_is_judged_by_its_worst_direction() {
    assert_eq!(decide(guess(None), &[at(0.0, &changed(0.2))]), (0.0, None));
    // Two thirds of the probes are hits in both.
    let evenly = at(0.0, &cube(|_, lot| Fate::Off(if lot < 0.3 { 0.3 } else { 0.0 })));
    let along_x = at(0.0, &changed(0.9));
    assert!((evenly.fit.measures.inlier_share - along_x.fit.measures.inlier_share).abs() < 0.01);
    assert_eq!(decide(guess(None), &[evenly]).1, None);
    assert_eq!(decide(guess(None), &[along_x]).1, Some(ReasonCode::PoorFit));
}

#[test]
fn unmapped_is_not_wrong_but_proves_less_the_more_places_were_tried() {
    let part = |rest| at(0.0, &cube(|_, lot| if lot < 0.12 { Fate::Off(0.0) } else { rest }));
    assert_eq!(decide(guess(None), &[part(Fate::Unmapped)]).1, None);
    assert_eq!(decide(guess(None), &[part(Fate::Off(0.3))]).1, Some(ReasonCode::PoorFit));
    let anywhere = || Prior::anywhere(1000.0, 1.0);
    assert_eq!(decide(anywhere(), &[part(Fate::Unmapped)]).1, Some(ReasonCode::PoorFit));
    assert_eq!(decide(anywhere(), &[at(0.0, &changed(0.1))]).1, None);
}

#[test]
fn a_good_guess_is_kept_against_a_look_alike_and_a_poor_one_is_rescued() {
    let look_alike = at(8.0, &changed(0.25));
    assert_eq!(decide(guess(None), &[at(0.3, &changed(0.3)), look_alike.clone()]), (0.3, None));
    assert_eq!(decide(guess(None), &[at(0.3, &changed(0.95)), look_alike]), (8.0, None));
}

#[test]
fn a_stated_sigma_or_a_radius_decides_between_places_or_admits_both() {
    let both = [at(0.3, &changed(0.3)), at(3.0, &changed(0.25))];
    assert_eq!(decide(guess(Some(0.3)), &both), (0.3, None));
    assert_eq!(decide(guess(Some(3.0)), &both), (3.0, Some(ReasonCode::Rival)));
    assert_eq!(decide(guess(Some(0.3)), &both[1..]), (3.0, Some(ReasonCode::OutsidePrior)));
    let disc = |radius_m| Prior::disc(Isometry3::identity(), radius_m, 1.0);
    assert_eq!(decide(disc(1.0), &[both[0].clone(), at(3.0, &changed(0.0))]), (0.3, None));
    assert_eq!(decide(disc(4.0), &both).1, Some(ReasonCode::Rival));
}

#[test]
fn the_same_lead_is_decisive_in_a_place_that_has_not_changed_and_chance_in_one_that_has() {
    let refusal = |share: f32| {
        let both = [at(0.0, &changed(share)), at(8.0, &changed(share + 0.15))];
        decide(Prior::anywhere(30.0, 1.0), &both).1
    };
    assert_eq!([refusal(0.0), refusal(0.25)], [None, Some(ReasonCode::Rival)]);
}

#[test]
fn a_direction_that_nothing_faces_is_degenerate_unless_the_vehicle_is_planar() {
    let without =
        |missing| cube(|axis, _| if axis == missing { Fate::Absent } else { Fate::Off(0.0) });
    let tunnel = at(0.0, &without(0));
    assert_eq!(tunnel.fit.degeneracy.directions()[0].to_string(), "along x");
    assert_eq!(decide(guess(None), &[tunnel]).1, Some(ReasonCode::Unconstrained));
    let is_degenerate = |freedom| {
        Fit::new(&mut Probes::new(&without(2), 1.0), freedom, &[]).degeneracy.is_degenerate()
    };
    assert!(is_degenerate(FREE) && !is_degenerate(Freedom { is_planar: true }));
}

#[test]
fn a_motion_that_one_small_thing_holds_needs_a_wider_lead_and_is_free_without_it() {
    // Only this share of the walls that face x is in view.
    let with = |share: f32| {
        cube(|axis, lot| if axis == 0 && lot >= share { Fate::Absent } else { Fate::Off(0.0) })
    };
    let thin = at(0.0, &with(0.025));
    assert!(thin.is_thin() && !at(0.0, &with(0.1)).is_thin());
    assert_eq!(decide(guess(None), std::slice::from_ref(&thin)), (0.0, None));
    let slid = at(0.6, &with(0.0));
    assert_eq!(decide(guess(None), &[thin, slid.clone()]).1, Some(ReasonCode::Unconstrained));
    assert_eq!(decide(guess(None), &[at(0.0, &with(1.0)), slid]), (0.0, None));
}

#[test]
fn a_wide_stated_guess_needs_a_wider_lead_than_a_search_of_the_same_area() {
    let least_lead = |prior: &Prior| {
        let leads = |share: &f32| {
            let both = [at(0.0, &changed(0.1)), at(3.0, &changed(*share))];
            decide(prior.clone(), &both).1.is_none()
        };
        (10..100).map(|percent| percent as f32 / 100.0).find(leads).unwrap()
    };
    let disc = Prior::disc(Isometry3::identity(), 4.0, 1.0);
    assert!(least_lead(&guess(Some(4.0))) > least_lead(&disc));
}

#[test]
fn a_pose_on_its_side_is_ruled_out_and_one_upside_down_unless_there_is_no_guess() {
    let refusal = |prior: Prior, roll_deg: f64| {
        let map_from_pivot = Isometry3::rotation(Vector3::x() * roll_deg.to_radians());
        decide(prior, &[Hypothesis { map_from_pivot, ..at(0.0, &changed(0.0)) }]).1
    };
    let ruled_out = Some(ReasonCode::OutsidePrior);
    let rolls_deg = [40.0, 90.0, 180.0];
    assert_eq!(rolls_deg.map(|roll| refusal(guess(None), roll)), [None, ruled_out, ruled_out]);
    let anywhere = || Prior::anywhere(30.0, 1.0);
    assert_eq!(rolls_deg.map(|roll| refusal(anywhere(), roll)), [None, ruled_out, None]);
}

#[test]
fn narrow_steps_take_out_a_small_offset_and_only_wide_ones_a_walls_thickness() {
    let left_m = |offset_m: f32, steps: Steps| {
        let mut vectors = cube(|_, _| Fate::Off(0.0));
        // A fifth of the probes stay on the wrong face.
        for vector in
            vectors.iter_mut().enumerate().filter(|(index, _)| index % 5 != 0).map(|it| it.1)
        {
            vector.distance_m = vector.normal[2].map(|normal| normal * offset_m);
        }
        let mut probes = Probes::new(&vectors, 1.0);
        Fit::new(&mut probes, FREE, steps);
        (probes.increment.z + f64::from(offset_m)).abs()
    };
    assert!(left_m(0.03, NARROW) < 0.01 && left_m(0.3, NARROW) > 0.2 && left_m(0.3, WIDE) < 0.01);
}

#[test]
fn the_variance_falls_with_the_support() {
    let noisy = |lot: f32| {
        Fate::Off(if ((lot * 160.0).round() as u32).is_multiple_of(2) { 0.02 } else { -0.02 })
    };
    let few =
        at(0.0, &cube(|axis, lot| if axis == 0 && lot > 0.05 { Fate::Absent } else { noisy(lot) }));
    let variances_m2 = few.fit.covariance(&Parameters::FITTED).diagonal();
    assert!((4.0..20.0).contains(&(variances_m2.x / variances_m2.y)), "{variances_m2}");
}
