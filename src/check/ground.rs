//! Where on a map a vehicle could stand: on level ground that goes on around it, with headroom.

use std::f64::consts::TAU;

use nalgebra::{Vector2, Vector3};

use super::options::SensorModel;
use super::panorama::Panorama;
use super::terrain::Terrain;

/// The vertical part of a floor's normal is over this, which is a slope of 25°.
const LEVEL: f32 = 0.9;
/// Of `FEET` rays down from the sensor's height, as far out as it is high, this many must meet ground
/// within a share of that height. A car's roof and a table are too small.
const FEET: u32 = 8;
const MIN_FEET: usize = 5;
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
        return Vec::from_iter(Some(look(z_m)).filter(|it| is_free && it.1.enclosure >= FLAT_ENCLOSURE));
    }
    let column = terrain.column(&at_m.push(0.0));
    let points = column.iter().flat_map(|it| it.places().map(move |place| (terrain.in_map(it, &place).z, it)));
    let mut points = Vec::from_iter(points);
    points.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut found = Vec::new();
    for (index, &(z_m, surfel)) in points.iter().enumerate() {
        let next_m = points.get(index + 1).map(|next| next.0);
        let sensor_m = at_m.push(z_m + sensor.height_m);
        if next_m.is_none_or(|next_m| next_m > sensor_m.z)
            && surfel.normal().z.abs() > LEVEL
            && has_footing(terrain, &sensor_m, sensor.height_m)
        {
            let stand = look(sensor_m.z);
            let is_top = next_m.is_none() && z_m - points[0].0 > sensor.height_m;
            found.extend((!is_top || stand.1.enclosure >= ROOF_ENCLOSURE).then_some(stand));
        }
    }
    found
}

fn has_footing(terrain: &Terrain, sensor_m: &Vector3<f64>, height_m: f64) -> bool {
    let is_ground = |foot: &u32| {
        let (sine, cosine) = (TAU * f64::from(*foot) / f64::from(FEET)).sin_cos();
        let from_m = sensor_m + Vector3::new(cosine, sine, 0.0) * height_m;
        let hit = terrain.cast(&from_m, &-Vector3::z(), (1.0 + STEP_SHARE) * height_m);
        hit.is_some_and(|hit| -hit.offset_m.z > (1.0 - STEP_SHARE) * height_m)
    };
    (0..FEET).filter(is_ground).count() >= MIN_FEET
}
