//! Which points of a scan lie on the map, and where its sensor is taken to be.

use ndt_match::nalgebra::Vector3;
use ndt_match::{Error, scan_pivot};

use crate::common::backends;
use crate::common::cases::{Case, Pose, displaced};

fn share(inliers: &[bool]) -> f64 {
    inliers.iter().filter(|&&is_inlier| is_inlier).count() as f64 / inliers.len() as f64
}

#[test]
fn each_row_is_an_inlier_only_if_it_lies_on_the_map() {
    let case = Case::street(1).moved(&Pose::translation(500_000.0, 4_900_000.0, 0.0));
    let (scan, truth) = &case.scans[0];
    let off_the_map = [[f64::NAN; 3], [0.0; 3], [0.0, 0.0, 60.0], [1e30; 3]];
    let rows: Vec<_> = off_the_map.into_iter().chain(scan.points().iter()).collect();
    for backend in backends() {
        let matcher = case.matcher(backend);
        let inliers = matcher.inliers(&rows, truth).unwrap();
        assert_eq!((inliers.len(), &inliers[..4]), (rows.len(), &[false; 4][..]));
        assert!(share(&inliers) > 0.9, "{}", share(&inliers));

        let in_map = matcher.inliers(&scan.transformed(truth), &Pose::identity()).unwrap();
        assert!((share(&in_map) - share(&inliers)).abs() < 0.02);
        let raised = matcher.inliers(scan, &displaced(truth, Vector3::repeat(1.0), 0.0)).unwrap();
        assert!(share(&raised) < 0.5, "{}", share(&raised));
        let no_pose = Pose::translation(f64::NAN, 0.0, 0.0);
        assert!(matches!(matcher.inliers(scan, &no_pose), Err(Error::Invalid(_))));
    }
}

#[test]
fn the_pivot_is_the_origin_unless_the_scan_is_far_from_it() {
    let (scan, far) = (&Case::street(1).scans[0].0, Pose::translation(5e5, 4.9e6, 100.0));
    assert_eq!(scan_pivot(scan).unwrap(), Vector3::zeros());
    assert!((scan_pivot(&scan.transformed(&far)).unwrap() - far.translation.vector).norm() < 10.0);
    assert!(matches!(scan_pivot(&[[0.0f32; 3]; 9][..]), Err(Error::EmptyScan)));
}
