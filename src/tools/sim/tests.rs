use std::collections::HashSet;

use nalgebra::{Isometry3, Point3, Vector3};

use super::solid::Ray;
use super::*;

const COARSE: Lidar = Lidar { columns: 180, noise_m: 0.0, ..Lidar::RINGS_16 };

fn in_map(pose: &Isometry3<f64>, point: &[f32]) -> Point3<f64> {
    pose * Point3::new(point[0], point[1], point[2]).cast()
}

#[test]
fn the_grid_finds_what_trying_every_solid_finds() {
    let (scene, mut rng, mut hits) = (Scene::street(1), Rng::new(2), 0);
    for _ in 0..3000 {
        let direction = Vector3::new(rng.normal(), rng.normal(), 0.2 * rng.normal());
        let origin = [rng.uniform(-80.0, 200.0), rng.uniform(-40.0, 40.0), rng.uniform(1.0, 9.0)];
        let ray = Ray { origin, direction: direction.normalize().into(), foliage_depth_m: 0.5 };
        let ground_m = Some(-origin[2] / ray.direction[2]).filter(|&m| m > 0.0 && m < 100.0);
        let limit_m = ground_m.unwrap_or(100.0);
        let nearest_m = scene.grid.solids().iter().fold(limit_m, |m, solid| m.min(solid.hit(&ray)));
        assert_eq!(scene.grid.cast(&ray, 100.0), nearest_m);
        hits += usize::from(nearest_m < limit_m);
    }
    assert!(hits > 500, "{hits}");
}

#[test]
fn a_sweep_lies_on_the_walls_only_when_each_point_has_its_own_pose() {
    let drive = Drive { cars_per_km: 0.0, ..Drive::new(Scene::tunnel(), COARSE, 0) };
    let sweep = drive.sweep(15);
    let worst_m = |elapsed: f64| {
        let returns = sweep.points.iter().filter(|point| point[..3] != [0.0; 3]);
        let off_wall = returns.map(|point| {
            let pose = drive.pose_at_time(sweep.stamp_s + elapsed * f64::from(point[3]));
            let p = in_map(&pose, point);
            [p.y - 5.7, p.y + 5.3, p.z + 1.73, p.z - 3.67]
                .into_iter()
                .fold(1.0, |m, d| d.abs().min(m))
        });
        off_wall.fold(0.0, f64::max)
    };
    assert_eq!(sweep.points.len(), 16 * 180);
    assert!(worst_m(1.0) < 1e-4 && worst_m(0.0) > 0.02, "{} {}", worst_m(1.0), worst_m(0.0));
}

#[test]
fn the_town_can_be_driven_at_its_speed_and_nothing_stands_on_the_road() {
    let drive = Drive::new(Scene::town(3), COARSE, 0);
    assert_eq!(drive.len(), 1000);
    let at = |index: usize| drive.pose_at_time(index as f64 / 10.0).translation.vector;
    let hardest = (1..1000).map(|i| (at(i + 1) - 2.0 * at(i) + at(i - 1)).norm() * 100.0);
    assert!((4.0..5.6).contains(&hardest.fold(0.0, f64::max)));
    for index in 0..1000 {
        let (from, direction) = (at(index), (at(index + 1) - at(index)).normalize().into());
        let ray = Ray { origin: [from.x, from.y, 0.6], direction, foliage_depth_m: 0.0 };
        assert_eq!(drive.scene.grid.cast(&ray, 2.0), 2.0);
    }
}

#[test]
fn added_cars_are_in_scans_but_not_in_the_map() {
    let mut scene = Scene::plane();
    scene.add_car(8.0, 3.0);
    let is_raised = |point: &[f32; 3]| point[2] > -1.5;
    assert!(scene.scan(&COARSE, &scene.pose_at(0.0), 0).iter().any(is_raised));
    let map = scene.map(1.0, 0);
    assert!(map.len() > 5000 && !map.iter().any(is_raised));
}

#[test]
fn a_room_is_closed() {
    let scene = Scene::room(5);
    assert_eq!(scene.scan(&COARSE, &scene.pose_at(6.0), 0).len(), 16 * 180);
}

#[test]
fn normal_numbers_have_unit_variance() {
    let mut rng = Rng::new(7);
    let draws: Vec<_> = (0..20_000).map(|_| rng.normal()).collect();
    let moment = |power| draws.iter().map(|draw| draw.powi(power)).sum::<f64>() / 20_000.0;
    assert!(moment(1).abs() < 0.03 && (moment(2) - 1.0).abs() < 0.03);
}

#[test]
fn the_number_of_threads_changes_no_bit() {
    let drive = Drive::new(Scene::street(1), Lidar { noise_m: 0.02, ..COARSE }, 4);
    let with = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| drive.sweep(20))
    };
    assert_eq!(with(1), with(3));
    assert_ne!(with(1), Drive { seed: 5, ..drive.clone() }.sweep(20));
}

#[test]
fn the_platform_changes_no_bit() {
    let sweep = Drive::new(Scene::town(1), Lidar { noise_m: 0.02, ..COARSE }, 4).sweep(140);
    let bytes: Vec<_> =
        sweep.points.iter().flatten().flat_map(|value| value.to_le_bytes()).collect();
    // Recorded on x86-64 Linux. It changes with the scenes, and must not with anything else.
    assert_eq!(crc32fast::hash(&bytes), 0x1a9b611d);
}

/// The share of a scan's points that are in or next to a voxel of the map.
fn share_on_map(map: &[[f32; 3]], voxel_m: f64, scan: &[[f32; 3]], pose: &Isometry3<f64>) -> f64 {
    let voxel = |point: Point3<f64>| point.map(|value| (value / voxel_m).floor() as i32);
    let taken: HashSet<_> = map.iter().map(|&point| voxel(Point3::from(point).cast())).collect();
    let is_near = |point: &&[f32; 3]| {
        let middle = voxel(in_map(pose, *point));
        (0..27).any(|i| {
            taken.contains(&(middle + Vector3::new(i % 3, i / 3 % 3, i / 9).add_scalar(-1)))
        })
    };
    scan.iter().filter(is_near).count() as f64 / scan.len() as f64
}

#[test]
fn ideal_scans_lie_on_the_map_in_every_family() {
    for family in Family::ALL {
        let site = Site::new(family, 1, Conditions::IDEAL);
        let voxel_m = if family.is_indoors() { 0.15 } else { 0.3 };
        for (sensor, map) in [(Sensor::Rings32, site.map()), (Sensor::Laser2d, site.planar_map())] {
            let (scan, pose) = site.scan(sensor, 2);
            let share = share_on_map(&map, voxel_m, &scan, &pose);
            assert!(share > 0.93, "{family:?} {sensor:?} {share}");
        }
    }
}

#[test]
fn change_traffic_and_rain_move_scans_off_the_map_and_leave_the_map_alone() {
    let site = |conditions| Site::new(Family::CarPark, 3, conditions);
    let map = site(Conditions::IDEAL).planar_map();
    for conditions in [
        Conditions { changed_share: 1.0, ..Conditions::IDEAL },
        Conditions { has_traffic: true, ..Conditions::IDEAL },
        Conditions { rain_share: 0.3, ..Conditions::IDEAL },
    ] {
        let (scan, pose) = site(conditions).scan(Sensor::Laser2d, 4);
        assert!(share_on_map(&map, 0.1, &scan, &pose) < 0.97, "{conditions:?}");
        assert!(site(conditions).planar_map() == map);
    }
}

#[test]
fn a_site_gives_the_same_bits_for_the_same_seeds() {
    let conditions = Conditions { has_traffic: true, rain_share: 0.1, ..Conditions::IDEAL };
    let scan = |seed| Site::new(Family::Office, seed, conditions).scan(Sensor::View70, 6);
    assert!(scan(5) == scan(5) && scan(5) != scan(6));
}
