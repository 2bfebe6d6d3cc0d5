//! `--scores` gives what Autoware and PCL would.

use ndt_match::io;
use ndt_match::nalgebra::Point3;

use crate::{MAP, SCAN, Scratch, common, points, run};

#[test]
fn scores_equal_autowares_at_its_poses() {
    let Some(data) = common::real_data() else { return };
    let table = std::fs::read_to_string(data.join("autoware-scores.tsv")).unwrap();
    let rows: Vec<Vec<_>> = table.lines().skip(1).map(|row| row.split('\t').collect()).collect();
    assert_eq!(rows.len(), 21);
    let scratch = Scratch::new();
    for backend in common::backends() {
        for rows in rows.chunk_by(|a, b| a[..3] == b[..3]) {
            let guesses: String = rows.iter().map(|row| row[3..9].join(" ") + "\n").collect();
            #[rustfmt::skip]
            let ran = run(&[
                &data.join(rows[0][0]), &data.join(rows[0][1]), &"--resolution", &rows[0][2],
                &"--guesses", &scratch.file("guesses.txt", guesses), &"--backend", &backend.as_str(),
                &"--scan-leaf", &"0", &"--max-iterations", &"0", &"--scores", &"--json",
            ]);
            assert_eq!(ran.objects().len(), rows.len(), "{ran:?}");
            for (row, result) in rows.iter().zip(ran.objects()) {
                for (key, expected) in [("transform_probability", row[9]), ("nvtl", row[10])] {
                    let ratio =
                        result["scores"][key].as_f64().unwrap() / expected.parse::<f64>().unwrap();
                    assert!((ratio - 1.0).abs() < 1e-3, "{key} is {ratio} times that of {row:?}");
                }
            }
        }
    }
}

#[test]
fn a_maps_no_returns_count_in_autowares_scores_even_when_it_is_saved() {
    let scratch = Scratch::new();
    let map = scratch.cloud("map.pcd", [points(MAP), vec![[0.0; 3]; 11]].concat());
    let saved = scratch.path("map.ndt");
    run(&[&"build", &map, &"--output", &saved]).exits(0);
    // One point, 0.1 m from the origin, where the map has nothing else within a cell's reach.
    let scan = scratch.cloud("scan.pcd", vec![[0.0, 0.0, 0.1]]);
    for map in [map, saved] {
        let ran = run(&[
            &map,
            &scan,
            &"--guess",
            &"0 0 0 0 0 0",
            &"--max-iterations",
            &"0",
            &"--scores",
            &"--json",
        ]);
        let nvtl = ran.object()["scores"]["nvtl"].as_f64().unwrap();
        // Eleven equal points have a variance of 1/10 m², and these are the constants at 2 m.
        assert!((nvtl - 4.196_518 * (-0.5 * 0.248_479 * 0.1f64).exp()).abs() < 1e-3, "{nvtl}");
    }
}

#[test]
fn fitness_equals_a_search_of_every_point() {
    let scratch = Scratch::new();
    let scan: Vec<_> = points(SCAN).into_iter().step_by(41).collect();
    // Many equal coordinates are what k-d trees get wrong.
    let floor =
        (0..10_000).map(|index| [f64::from(index / 100) + 0.5, f64::from(index % 100), -1.75]);
    let map: Vec<_> =
        points(MAP).into_iter().chain(floor).chain([[70.0, 1.0, -1.0]; 2000]).collect();
    let files = [("map.pcd", &map), ("scan.pcd", &scan)];
    let [map_file, scan_file] = files.map(|(name, points)| scratch.cloud(name, points.clone()));
    // At the truth, over the map's edge, and far from it.
    for guess in ["74 -0.6 0.1 0 0 0.44", "140 50 3 0 0.2 2", "-900 700 0 0 0 0"] {
        let pose = io::parse_pose(guess).unwrap();
        let nearest_m2 = |&point: &[f64; 3]| {
            let moved = pose * Point3::from(point);
            let distances_m2 =
                map.iter().map(|&other| (Point3::from(other) - moved).norm_squared());
            distances_m2.fold(f64::MAX, f64::min)
        };
        let expected_m2 = scan.iter().map(nearest_m2).sum::<f64>() / scan.len() as f64;
        for backend in common::backends() {
            #[rustfmt::skip]
            let ran = run(&[
                &map_file, &scan_file, &"--guess", &guess, &"--backend", &backend.as_str(),
                &"--scan-leaf", &"0", &"--max-iterations", &"0", &"--scores", &"--json",
            ]);
            let ratio = ran.object()["scores"]["fitness"].as_f64().unwrap() / expected_m2;
            assert!((ratio - 1.0).abs() < 1e-5, "{ratio} at {guess}");
        }
    }
}
