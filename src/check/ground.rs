//! Where on a map a vehicle could stand: on level ground that goes on around it, with headroom.

use std::f64::consts::TAU;

use nalgebra::{Vector2, Vector3};

use super::options::SensorModel;
use super::panorama::Panorama;
use super::surfel::Surfel;
use super::terrain::Terrain;
use crate::base::quantile::min_max;

/// Of `FEET` columns around, as far out as the sensor is high, the first count must have ground within a
/// share of that height, and the second either that or a wall. A car's roof and a table are too small.
const FEET: u32 = 8;
const MIN_FEET: [u32; 2] = [2, 5];
const STEP_SHARE: f64 = 0.25;
/// The top of a ceiling looks like a floor, from which less than this share of level rays return.
const ROOF_ENCLOSURE: f64 = 0.1;
/// A 2D map has no ground. A place is in it if this share do.
const FLAT_ENCLOSURE: f64 = 0.6;

/// The sensor's positions above and below a point of the map, from the lowest, and what it sees there.
pub(super) fn stands(
    terrain: &Terrain,
    at_m: Vector2<f64>,
    sensor: &SensorModel,
) -> Vec<(Vector3<f64>, Panorama)> {
    let look = |z_m: f64| (at_m.push(z_m), Panorama::new(terrain, &at_m.push(z_m), sensor.range_m));
    if let Some(z_m) = terrain.flat_m {
        let is_free = terrain.column(&at_m.push(z_m)).is_empty();
        return Vec::from_iter(
            Some(look(z_m)).filter(|it| is_free && it.1.enclosure >= FLAT_ENCLOSURE),
        );
    }
    let column = terrain.column(&at_m.push(0.0));
    let Some((lowest, highest)) = column.first().zip(column.last()) else { return Vec::new() };
    let [low_m, high_m] = [heights_m(terrain, lowest)[0], heights_m(terrain, highest)[1]];
    let floors_m = tops_m(terrain, at_m, sensor.height_m)
        .filter(|&z_m| has_footing(terrain, &at_m.push(z_m), sensor.height_m));
    let stand = |z_m: f64| {
        let is_top = z_m == high_m && z_m - low_m > sensor.height_m;
        Some(look(z_m + sensor.height_m)).filter(|it| !is_top || it.1.enclosure >= ROOF_ENCLOSURE)
    };
    floors_m.filter_map(stand).collect()
}

/// Of a cell's lowest and highest point.
fn heights_m(terrain: &Terrain, surfel: &Surfel) -> [f64; 2] {
    let all_m = surfel.places().map(|place| terrain.in_map(surfel, &place).z);
    min_max(all_m).unwrap_or([f64::MAX, f64::MIN])
}

/// The tops of a column's surfaces that have headroom.
fn tops_m(terrain: &Terrain, at_m: Vector2<f64>, height_m: f64) -> impl Iterator<Item = f64> {
    let column = terrain.column(&at_m.push(0.0));
    column.iter().enumerate().filter_map(move |(index, surfel)| {
        let z_m = heights_m(terrain, surfel)[1];
        column
            .get(index + 1)
            .is_none_or(|next| heights_m(terrain, next)[0] > z_m + height_m)
            .then_some(z_m)
    })
}

fn has_footing(terrain: &Terrain, ground_m: &Vector3<f64>, height_m: f64) -> bool {
    let (step_m, mut on_ground, mut at_wall) = (STEP_SHARE * height_m, 0, 0);
    for foot in 0..FEET {
        let (sine, cosine) = (TAU * f64::from(foot) / f64::from(FEET)).sin_cos();
        let at_m = ground_m + Vector3::new(cosine, sine, 0.0) * height_m;
        let is_in_way =
            |it: &Surfel| (step_m..height_m).contains(&(terrain.in_map(it, &it.mean).z - at_m.z));
        if tops_m(terrain, at_m.xy(), height_m).any(|z_m| (z_m - at_m.z).abs() < step_m) {
            on_ground += 1;
        } else if terrain.column(&at_m).iter().any(is_in_way) {
            at_wall += 1;
        }
    }
    on_ground >= MIN_FEET[0] && on_ground + at_wall >= MIN_FEET[1]
}
