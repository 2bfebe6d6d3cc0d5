//! `ndt-match check-map`.

use ndt_match::sim::Scene;

use crate::{MAP, Scratch, run};

#[test]
fn the_ground_is_gone_over_and_the_table_the_json_and_the_summary_agree() {
    let scratch = Scratch::new();
    let (table, picture) = (scratch.path("places.csv"), scratch.path("check.png"));
    let ran = run(&[
        &"check-map",
        &MAP,
        &"--spacing",
        &"10",
        &"--json",
        &"-o",
        &table,
        &"--plot",
        &picture,
    ]);
    let (places, text) = (ran.objects(), std::fs::read_to_string(table).unwrap());
    let rows = Vec::from_iter(text.lines().map(|line| Vec::from_iter(line.split(','))));
    assert!(
        places.len() > 20
            && rows.len() == places.len() + 1
            && rows.iter().all(|row| row.len() == rows[0].len())
    );
    let hole = rows[0].iter().position(|name| *name == "hole").unwrap();
    for (place, row) in places.iter().zip(&rows[1..]) {
        assert_eq!(row[0].parse::<f64>().unwrap(), place["pose"][0][3]);
        assert_eq!(row[hole] == "1", place["hole"]);
    }
    assert_eq!(ran.status, Some(places.iter().any(|place| place["weak"] == true).into()));
    ran.says(&format!(" of {} places", places.len()));
    assert!(std::fs::read(picture).unwrap().starts_with(b"\x89PNG"));
}

#[test]
fn a_weak_route_is_told_with_its_direction() {
    let scratch = Scratch::new();
    let map = scratch.cloud("tunnel.pcd", Scene::tunnel().map(0.4, 1));
    let route = scratch.file("route.txt", "20 0 -1.7 0 0 0\n50 0 -1.7 0 0 0\n");
    let ran = run(&[
        &"check-map",
        &map,
        &"--route",
        &route,
        &"--mount",
        &"0 0 1.7 0 0 0",
        &"--rings",
        &"16",
        &"--elevation",
        &"-15 15",
    ])
    .exits(1);
    assert!(
        ran.out.contains("weak        2") && ran.out.contains("at 50.0 0.0 0.0, along x"),
        "{ran:?}"
    );
    run(&[&"check-map", &map, &"--fov", &"400"]).assert_refused("up to 360°");
    run(&[&"check-map", &map, &"-o", &scratch.path("places.pcd")]).assert_refused("CSV");
}
