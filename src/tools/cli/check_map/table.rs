//! A check's places: summed up for people, and as CSV and JSON for programs.

use std::io::Write;
use std::path::Path;

use nalgebra::{Isometry3, Vector3};
use serde_json::{Value, json};

use crate::cli::error::{Error, Result};
use crate::cli::json;
use ndt_match::CheckedPlace;
use ndt_match::io::AtomicFile;

/// This many places are named for each finding, each as far from the others as can be.
const EXAMPLES: usize = 3;
const COLUMNS: &str = "x,y,z,yaw,weak,follows_weak,weakest_support,weak_kind,weak_x,weak_y,weak_z,hole,doubled_walls,\
                       look_alike_x,look_alike_y,look_alike_z,look_alike_yaw";

/// What more there is to say of a place, if it has the finding.
type Finding = fn(&CheckedPlace) -> Option<String>;

fn position(pose: &Isometry3<f64>) -> String {
    format!("{:.1} {:.1} {:.1}", pose.translation.x, pose.translation.y, pose.translation.z)
}

/// Labels and values.
pub(super) fn summary(places: &[CheckedPlace]) -> Vec<(&'static str, String)> {
    let weak = |it: &CheckedPlace| {
        let names = it.weak_directions.iter().map(|direction| format!(", {direction}"));
        it.is_weak.then(|| names.collect())
    };
    let findings: [(_, Finding); 4] = [
        ("weak", weak),
        ("look alike", |it| it.look_alike.map(|other| format!(", like {}", position(&other)))),
        ("holes", |it| it.has_hole.then(String::new)),
        ("doubled", |it| it.has_doubled_walls.then(String::new)),
    ];
    let sound = places.iter().filter(|place| place.is_sound()).count();
    let mut rows = vec![("sound", format!("{sound} of {} places", places.len()))];
    for (label, detail) in findings {
        let found = Vec::from_iter(places.iter().filter(|place| detail(place).is_some()));
        rows.push((label, found.len().to_string()));
        let mut named = Vec::<Vector3<f64>>::new();
        for _ in 0..EXAMPLES.min(found.len()) {
            let apart_m = |place: &CheckedPlace| {
                named
                    .iter()
                    .map(|at_m| (place.map_from_sensor.translation.vector - at_m).norm())
                    .fold(f64::MAX, f64::min)
            };
            let Some(next) = found.iter().min_by(|a, b| apart_m(b).total_cmp(&apart_m(a))) else {
                break;
            };
            rows.push((
                "",
                format!(
                    "at {}{}",
                    position(&next.map_from_sensor),
                    detail(next).unwrap_or_default()
                ),
            ));
            named.push(next.map_from_sensor.translation.vector);
        }
    }
    rows
}

pub(super) fn object(place: &CheckedPlace) -> Value {
    json!({
        "pose": json::pose(&place.map_from_sensor),
        "weak": place.is_weak,
        "follows_weak": place.follows_weak,
        "weak_directions": json::directions(&place.weak_directions),
        "weakest_support": place.weakest_support,
        "look_alike": place.look_alike.as_ref().map(json::pose),
        "hole": place.has_hole,
        "doubled_walls": place.has_doubled_walls,
    })
}

/// Fails if the name promises another format than CSV.
pub(super) fn check_name(path: &Path) -> Result<()> {
    match path
        .extension()
        .is_none_or(|it| it.eq_ignore_ascii_case("csv") || it.eq_ignore_ascii_case("txt"))
    {
        true => Ok(()),
        false => Err(Error::format(
            path,
            "the table is written as CSV; end the name in .csv, or use --json",
        )),
    }
}

pub(super) fn write_csv(path: &Path, places: &[CheckedPlace]) -> Result<()> {
    let pose = |it: &Isometry3<f64>| {
        let (at, yaw) = (it.translation, it.rotation.euler_angles().2);
        format!("{:.3},{:.3},{:.3},{yaw:.4}", at.x, at.y, at.z)
    };
    let row = |place: &CheckedPlace| {
        let direction = place.weak_directions.first().map_or(",,,".into(), |it| {
            format!("{},{:.3},{:.3},{:.3}", json::kind(it), it.axis.x, it.axis.y, it.axis.z)
        });
        let [weak, follows, hole, doubled] =
            [place.is_weak, place.follows_weak, place.has_hole, place.has_doubled_walls]
                .map(u8::from);
        let look_alike = place.look_alike.as_ref().map_or(",,,".into(), pose);
        format!(
            "{},{weak},{follows},{:.1},{direction},{hole},{doubled},{look_alike}",
            pose(&place.map_from_sensor),
            place.weakest_support
        )
    };
    let (mut file, mut lines) =
        (AtomicFile::create(path)?, [COLUMNS.into()].into_iter().chain(places.iter().map(row)));
    lines.try_for_each(|line| writeln!(file, "{line}")).map_err(|error| Error::io(path, error))?;
    Ok(file.commit()?)
}
