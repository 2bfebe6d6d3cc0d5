//! A mapper's memory follows its map.

use ndt_match::sim::{Drive, Lidar, Scene};
use ndt_match::{Mapper, MapperOptions, Trajectory};

use crate::allocations::peak_bytes;
use crate::common::mapping::{sweeps, timed};

#[test]
fn ten_laps_among_ever_new_traffic_take_under_twice_the_memory_of_one() {
    let (lidar, scene) = (Lidar { columns: 512, ..Lidar::RINGS_32 }, Scene::street(1));
    // Each lap has its own speed, so that no two scan from the same places.
    let lap = |lap: u32| {
        let mut lap_sweeps = sweeps(&Drive {
            speed_m_s: 20.0 + 0.3 * f64::from(lap),
            ..Drive::new(scene.clone(), lidar, lap.into())
        });
        lap_sweeps.iter_mut().for_each(|sweep| sweep.stamp_s += 100.0 * f64::from(lap));
        lap_sweeps
    };
    let laps = Vec::from_iter((0..10).map(lap));
    let [one, ten] = [1, 10].map(|count| {
        let (mut options, driven) = (MapperOptions::default(), || laps[..count].iter().flatten());
        options.poses = Some(
            Trajectory::new(driven().map(|it| (it.stamp_s, it.map_from_sensor)).collect()).unwrap(),
        );
        options.threads = Some(1);
        peak_bytes(|| {
            let mut mapper = Mapper::new(&options).unwrap();
            driven().for_each(|sweep| drop(mapper.add(&[timed(sweep)]).unwrap()));
            assert!(mapper.finish().unwrap().cloud.points().len() > 100_000);
        })
    });
    assert!(ten < 2 * one, "{one} and {ten} bytes");
}
