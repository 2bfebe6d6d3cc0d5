//! 2 km at 20 m/s, with turns, a tunnel, moving cars and skewed sweeps.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use ndt_match::nalgebra::Translation3;
use ndt_match::sim::{self, Drive, Lidar, Scene};
use ndt_match::{Backend, Matcher, Start, Status};

use crate::common::backends;
use crate::common::cases::{Pose, config};
use crate::{Step, assert_followed, assert_none, follow, timed, tracker};

/// In the second turn, where a steady motion is a poor guess.
const GAP: Range<usize> = 270..300;

pub struct Town {
    pub drive: Drive,
    pub map: Vec<[f32; 3]>,
    pub sweeps: Vec<sim::Sweep>,
    /// The scans that begin in the tunnel.
    tunnel: Range<usize>,
}

pub static TOWN: LazyLock<Town> = LazyLock::new(|| {
    let lidar = Lidar { columns: 512, ..Lidar::RINGS_32 };
    // The speed swings, so that the tunnel is left metres from where it is expected.
    let drive = Drive { surge_m_s: 2.0, ..Drive::new(Scene::town(1), lidar, 1) };
    let sweeps: Vec<_> = (0..drive.len()).map(|index| drive.sweep(index)).collect();
    let reach = |at_m| sweeps.partition_point(|sweep| drive.distance_at_time(sweep.stamp_s) < at_m);
    let tunnel_m = drive.scene.tunnel_m().unwrap();
    let tunnel = reach(tunnel_m.start)..reach(tunnel_m.end);
    Town { map: drive.scene.map(0.4, 1), drive, sweeps, tunnel }
});

fn matcher(backend: Backend) -> Arc<Matcher> {
    Arc::new(Matcher::new(&TOWN.map, &config(backend)).unwrap())
}

fn guess_at(index: usize) -> Start {
    Start::Guess(TOWN.sweeps[index].map_from_sensor)
}

#[test]
fn the_whole_drive_is_followed_from_no_guess_through_a_gap_and_the_tunnel() {
    let Town { sweeps, tunnel, .. } = &*TOWN;
    for backend in backends() {
        let mut tracker = tracker(&matcher(backend), Start::Search, |_| {});
        let before = follow(&mut tracker, &sweeps[..GAP.start]);
        let between = follow(&mut tracker, &sweeps[GAP.end..tunnel.start]);
        let inside = follow(&mut tracker, &sweeps[tunnel.clone()]);
        let after = follow(&mut tracker, &sweeps[tunnel.end..]);
        assert_none(&[&before[..], &between, &inside, &after].concat(), Step::is_wrongly_trusted);
        for steps in [&before, &between, &after] {
            assert_followed(&steps[1..], 0.15);
        }
        assert!(inside.iter().any(|step| step.error_m() > 2.0), "the tunnel is too easy");
        let middle = &inside[inside.len() / 3..inside.len() / 2];
        assert_none(middle, |step| step.tracked.alignment.status != Status::Degenerate);
    }
}

#[test]
fn deskewing_at_least_halves_the_error() {
    let matcher = matcher(Backend::Cpu);
    let mean_error_m = |deskew: bool, late_s: f64| {
        let mut tracker = tracker(&matcher, guess_at(100), |options| options.deskew = deskew);
        let mut steps = follow(&mut tracker, &TOWN.sweeps[100..160]);
        assert_none(&steps, |step| step.tracked.is_deskewed != deskew);
        for step in &mut steps {
            step.truth = TOWN.drive.pose_at_time(step.tracked.time_s + late_s);
        }
        steps.retain(|step| step.tracked.alignment.status != Status::Lost);
        assert!(steps.len() > 50, "{}", steps.len());
        steps.iter().map(Step::error_m).sum::<f64>() / steps.len() as f64
    };
    // A skewed sweep is given the benefit of the instant that suits it best, its middle.
    let (deskewed_m, skewed_m) = (mean_error_m(true, 0.0), mean_error_m(false, 0.05));
    assert!(2.0 * deskewed_m < skewed_m, "{deskewed_m} m against {skewed_m} m");
}

#[test]
fn odometry_carries_the_pose_through_the_tunnel() {
    let Town { sweeps, tunnel, .. } = &*TOWN;
    let mut tracker = tracker(&matcher(Backend::Cpu), guess_at(tunnel.start - 10), |_| {});
    let odom_from_map = Pose::new([500.0, -70.0, 3.0].into(), [0.0, 0.0, 2.0].into());
    let step = |sweep: &sim::Sweep| {
        // Its wheels are 0.2% too large.
        let truth = sweep.map_from_sensor;
        let odometry = odom_from_map * Translation3::from(0.002 * truth.translation.vector) * truth;
        Step { tracked: tracker.track(&timed(sweep).with_odometry(odometry)).unwrap(), truth }
    };
    let steps: Vec<_> = sweeps[tunnel.start - 10..tunnel.end + 5].iter().map(step).collect();
    assert_none(&steps, |step| step.is_wrongly_trusted() || step.error_m() > 1.0);
    assert_followed(&steps[steps.len() - 5..], 0.15);
}

#[test]
fn a_gap_that_the_stamps_hide_is_recovered_from() {
    let mut tracker = tracker(&matcher(Backend::Cpu), guess_at(600), |_| {});
    let moved_up =
        |sweep: &sim::Sweep| sim::Sweep { stamp_s: sweep.stamp_s - 3.0, ..sweep.clone() };
    let later: Vec<_> = TOWN.sweeps[635..642].iter().map(moved_up).collect();
    let steps = follow(&mut tracker, TOWN.sweeps[600..605].iter().chain(&later));
    assert_none(&steps, Step::is_wrongly_trusted);
    assert_followed(&steps[7..], 0.15);
}

#[test]
fn a_start_at_speed_is_never_trusted_wrongly() {
    let matcher = matcher(Backend::Cpu);
    let Town { sweeps, tunnel, .. } = &*TOWN;
    let by_the_mouths = [tunnel.start, tunnel.start + 5, tunnel.end - 12, tunnel.end - 4];
    for first in (20..980).step_by(120).chain(by_the_mouths) {
        let mut tracker = tracker(&matcher, guess_at(first), |_| {});
        let steps = follow(&mut tracker, &sweeps[first..first + 3]);
        assert_none(&steps, Step::is_wrongly_trusted);
        if !tunnel.contains(&first) {
            assert_followed(&steps, 0.25);
        }
    }
}

#[test]
fn a_windowed_map_is_followed_as_the_whole_one_is() {
    // A wide field, far from the route, is what makes a saved map open by windows.
    let along = || (0..450i16).map(|step| 3000.0 + 4.0 * f32::from(step));
    let field = along().flat_map(|x| along().map(move |y| [x, y, 0.0]));
    let mut config = config(Backend::Cpu);
    config.resolution_m = Some(2.0);
    let whole = Matcher::new(&Vec::from_iter(field.chain(TOWN.map.clone())), &config).unwrap();
    let folder = tempfile::tempdir().unwrap();
    whole.save(folder.path().join("town.ndt")).unwrap();
    let windowed = Matcher::open(folder.path().join("town.ndt"), &config).unwrap();
    assert!(windowed.info().is_windowed && !whole.info().is_windowed);
    let [expected, mut steps] = [whole, windowed].map(|matcher| {
        follow(&mut tracker(&Arc::new(matcher), guess_at(0), |_| {}), &TOWN.sweeps[..160])
    });
    for (step, expected) in steps.iter_mut().zip(expected) {
        step.truth = expected.tracked.map_from_vehicle;
    }
    assert_followed(&steps, 1e-6);
}
