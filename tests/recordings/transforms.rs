//! tf's tree of frames.

use std::f64::consts::{FRAC_PI_2, PI};

use ndt_match::nalgebra::{Point3, Vector3};
use ndt_match::recording::{Transform, TransformTree};

use crate::common::cases::{Pose, is_within};

fn at_x(x_m: f64, yaw_rad: f64) -> Pose {
    Pose::new(Vector3::x() * x_m, Vector3::z() * yaw_rad)
}

fn add(tree: &mut TransformTree, time_s: f64, parent: &str, child: &str, pose: Pose) {
    tree.insert(&[Transform::new(time_s, parent, child, &pose)], false).unwrap();
}

#[test]
fn a_lookup_goes_up_one_branch_and_down_another() {
    let upside_down = Pose::new(Vector3::new(0.0, 1.0, 2.0), Vector3::x() * PI);
    let links = [
        Transform::new(0.0, "/mast", "top", &upside_down),
        Transform::new(0.0, "base", "mast", &at_x(1.0, FRAC_PI_2)),
        Transform::new(0.0, "base", "/rear", &at_x(-3.0, 0.0)),
    ];
    let mut tree = TransformTree::new();
    tree.insert(&links, true).unwrap();
    // (1, 1, 1) in top is (1, 0, 1) in mast, and (1, 1, 1) in base.
    let in_rear = tree.lookup("rear", "/top", 1e9).unwrap() * Point3::new(1.0, 1.0, 1.0);
    assert!((in_rear - Point3::new(4.0, 1.0, 1.0)).norm() < 1e-12, "{in_rear}");

    let missing = tree.lookup("base", "imu", 0.0).unwrap_err().to_string();
    assert!(["imu", "rear", "/tf_static"].iter().all(|word| missing.contains(word)), "{missing}");
}

#[test]
fn a_moving_link_is_interpolated_and_never_extrapolated() {
    let mut tree = TransformTree::new();
    for (time_s, x_m, yaw_rad) in [(12.0, 4.0, -3.0), (10.0, 0.0, 2.0), (11.0, 2.0, 3.0)] {
        add(&mut tree, time_s, "odom", "base", at_x(x_m, yaw_rad));
        add(&mut tree, time_s, "base", "laser", at_x(0.5, 0.0));
    }
    let finds = |time_s, truth| {
        tree.lookup("odom", "base", time_s).is_ok_and(|pose| is_within(&pose, &truth, 1e-9, 1e-5))
    };
    assert!(finds(10.25, at_x(0.5, 2.25)) && finds(12.0, at_x(4.0, -3.0)));
    assert!(finds(11.5, at_x(3.0, PI)), "the short way round");
    for time_s in [9.9, 12.1, f64::NAN] {
        let error = tree.lookup("odom", "laser", time_s).unwrap_err().to_string();
        assert!(error.contains("10.000 to 12.000 s") && error.contains("clock"), "{error}");
    }
    // A mounting that is published on /tf holds at any time.
    assert_eq!(tree.lookup("base", "laser", 500.0).unwrap(), at_x(0.5, 0.0));
}

#[test]
fn nothing_is_interpolated_across_a_gap_or_a_step_of_the_clock() {
    let mut tree = TransformTree::new();
    for (time_s, x_m) in [(100.0, 1.0), (101.0, 2.0), (200.0, 3.0)] {
        add(&mut tree, time_s, "odom", "base", at_x(x_m, 0.0));
    }
    assert!(tree.lookup("odom", "base", 150.0).is_err());
    for (time_s, x_m) in [(0.0, 4.0), (1.0, 5.0)] {
        add(&mut tree, time_s, "odom", "base", at_x(x_m, 0.0));
    }
    assert!(tree.lookup("odom", "base", 100.0).is_err());
    assert_eq!(tree.lookup("odom", "base", 0.5).unwrap(), at_x(4.5, 0.0));
}

#[test]
fn a_bad_transform_is_named_and_a_cycle_ends() {
    let good = Transform::new(0.0, "a", "b", &at_x(1.0, 0.0));
    let mut zero = Transform::new(0.0, "a", "c", &Pose::identity());
    zero.rotation *= 0.0;
    for bad in [
        zero,
        Transform::new(f64::NAN, "a", "c", &Pose::identity()),
        Transform::new(0.0, "a", "c", &at_x(f64::INFINITY, 0.0)),
        Transform::new(0.0, "c", "/c", &Pose::identity()),
    ] {
        let mut tree = TransformTree::new();
        let error = tree.insert(&[bad, good.clone()], true).unwrap_err().to_string();
        assert!(error.contains("is ignored"), "{error}");
        assert!(tree.lookup("a", "b", 0.0).is_ok() && tree.lookup("a", "c", 0.0).is_err());
        add(&mut tree, 0.0, "b", "a", at_x(-1.0, 0.0));
        assert!(tree.lookup("a", "c", 0.0).is_err());
        assert_eq!(tree.lookup("a", "b", 0.0).unwrap(), at_x(1.0, 0.0));
    }
}
