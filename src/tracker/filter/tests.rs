//! The Jacobians against finite differences, and the covariance against the errors that it claims.

use nalgebra::{Isometry3, Matrix6, Vector2, Vector3, Vector6};

use super::process::{Step, Travel, Turn};
use super::state::*;
use super::{Filter, Model, Observation};
use crate::base::se3::{boxminus, boxplus, even_covariance};
use crate::sim::Rng;
use crate::tracker::sensors::{Aids, Increment, Reading, Sensors};
use crate::{ImuSample, Noise, OdometrySample, PositionFix, TrackerOptions};

fn moving() -> State {
    State {
        map_from_body: Isometry3::new(Vector3::new(5.0, -3.0, 1.0), Vector3::new(0.3, -0.2, 2.0)),
        velocity_m_s: Vector3::new(12.0, -1.0, 0.5),
        rate_rad_s: Vector3::new(0.2, -0.3, 0.8),
        gyro_bias_rad_s: Vector3::new(0.01, 0.02, -0.01),
        accelerometer_bias_m_s2: Vector3::new(0.1, -0.2, 0.05),
        gravity_m_s2: Vector2::new(0.2, -0.1),
        scale_error: 0.02,
    }
}

#[test]
fn every_steps_jacobian_matches_finite_differences() {
    let reading = |value: Vector3<f64>| Reading { value, ..Reading::default() };
    for step_s in [0.025, -0.025] {
        let moved = Isometry3::new(Vector3::new(12.0, 1.0, 0.0) * step_s, Vector3::z() * step_s);
        let odometry =
            Increment { before_from_after: moved, density: Vector6::zeros(), gap_s: 0.02 };
        let force = Travel::Accelerometer(reading(Vector3::new(2.0, -3.0, 9.0)));
        let gyro = Turn::Gyro(reading(Vector3::new(0.5, -0.4, 1.0)));
        for turn in [gyro, Turn::Odometry(odometry), Turn::Model] {
            for travel in [force, Travel::Odometry(odometry), Travel::Model] {
                let (before, up) = (moving(), moving().rotation().transpose() * Vector3::z());
                let step = Step { step_s, turn, travel, agitation: 1.0, up };
                let after = step.apply(&before);
                let mut numeric = Square::zeros();
                for index in 0..STATES {
                    let at =
                        |by: f64| step.apply(&before.plus(&(Error::ith(index, by)))).minus(&after);
                    numeric.set_column(index, &((at(1e-5) - at(-1e-5)) / 2e-5));
                }
                // Each block is right to first order in the step's turn, which is 0.03 rad.
                let (off, change) =
                    (step.jacobian(&before, &after) - numeric, numeric - Square::identity());
                for (row, column) in
                    (0..7).flat_map(|row| (0..7).map(move |column| (3 * row, 3 * column)))
                {
                    let size = |of: &Square| of.fixed_view::<3, 3>(row, column).norm();
                    assert!(
                        size(&off) <= 0.03 * size(&change) + 1e-4,
                        "{step:?} at {row}, {column}"
                    );
                }
            }
        }
    }
}

/// A car that weaves and surges, on level ground.
fn truth(time_s: f64) -> Isometry3<f64> {
    let velocity =
        |at_s: f64| Vector2::new(10.0 + 1.5 * (0.5 * at_s).cos(), 2.0 * (0.4 * at_s).cos());
    let position_m =
        Vector3::new(10.0 * time_s + 3.0 * (0.5 * time_s).sin(), 5.0 * (0.4 * time_s).sin(), 0.0);
    Isometry3::new(position_m, Vector3::z() * velocity(time_s).y.atan2(velocity(time_s).x))
}

fn normal<const N: usize>(rng: &mut Rng, sigma: f64) -> nalgebra::SVector<f64, N> {
    nalgebra::SVector::from_fn(|_, _| sigma * rng.normal())
}

/// An IMU at 100 Hz and odometry at 10 Hz, with errors that are drawn from `noise`.
fn sensors(rng: &mut Rng, noise: &Noise, until_s: f64) -> Sensors {
    let (mut sensors, options) = (Sensors::default(), TrackerOptions::default());
    let gyro_bias = normal::<3>(rng, noise.gyro_bias_rad_s);
    let force_bias = normal::<3>(rng, noise.accelerometer_bias_m_s2);
    let (scale, mut odometry) = (1.0 + noise.odometry_scale * rng.normal(), Isometry3::identity());
    for index in 0..=(100.0 * until_s) as u32 + 20 {
        let time_s = f64::from(index) / 100.0;
        let [before, now, after] = [-1e-3, 0.0, 1e-3].map(|by_s| truth(time_s + by_s));
        let rate = before.inv_mul(&after).rotation.scaled_axis() / 2e-3;
        let curve =
            before.translation.vector + after.translation.vector - 2.0 * now.translation.vector;
        let force = now.rotation.inverse() * (curve / 1e-6 + Vector3::z() * GRAVITY_M_S2);
        let rate = rate + gyro_bias + normal(rng, 10.0 * noise.gyro_rad_s);
        let force = force + force_bias + normal(rng, 10.0 * noise.accelerometer_m_s2);
        sensors.push_imu(&ImuSample::new(time_s, rate, Some(force)), &options);
        if index % 10 == 0 {
            let mut moved = truth(time_s - 0.1).inv_mul(&now);
            let moved_m = moved.translation.vector;
            moved.translation.vector =
                moved_m / scale + normal(rng, noise.odometry_m * moved_m.norm().sqrt());
            odometry *= moved;
            sensors.push_odometry(&OdometrySample::new(time_s, odometry), &options);
        }
    }
    sensors
}

fn model<'a>(noise: &'a Noise, aids: Aids<'a>) -> Model<'a> {
    Model { noise, aids, antenna_m: Vector3::zeros(), plane: None }
}

/// Matches at 10 Hz for 12 s, which then leave x free for 8 s. Gives the normalized squared error of
/// the pose at the end of each part, and the last error and σ along x.
fn drive(seed: u64, has_sensors: bool) -> [f64; 4] {
    let (rng, noise) = (&mut Rng::new(seed), Noise::default());
    let sensors = sensors(rng, &noise, 20.0);
    let imu = Some(&sensors.imu);
    let aids =
        Aids { gyro: imu, accelerometer: imu, odometry: Some(&sensors.odometry), fixes: None };
    let model = model(&noise, if has_sensors { aids } else { Aids::default() });
    let mut filter = Filter::new(truth(0.0), &even_covariance([0.5, 0.1]), &noise);
    let mut squares = Vec::new();
    for index in 0..=200 {
        let time_s = f64::from(index) / 10.0;
        filter.predict(time_s, &model);
        let error = Vector6::from_iterator(
            normal::<3>(rng, 0.02).iter().chain(&normal::<3>(rng, 0.002)).copied(),
        );
        let seen = Observation {
            span_s: [0.05, 0.0],
            map_from_body: boxplus(&truth(time_s + 0.05), &error),
            covariance: even_covariance([0.02, 0.002]),
            free: Matrix6::from_diagonal(&Vector6::ith(0, f64::from(index > 120))),
            is_whole: index <= 120,
        };
        filter.update(&seen, &filter.expect(seen.span_s, &model), &model);
        let off = boxminus(&truth(time_s), &filter.state.map_from_body);
        squares.push((off.dot(&filter.pose_covariance().cholesky().unwrap().solve(&off)), off.x));
    }
    [squares[120].0, squares[200].0, squares[200].1.abs(), filter.covariance[(0, 0)].sqrt()]
}

#[test]
fn the_covariance_is_consistent_with_the_errors_and_grows_where_the_scans_hold_nothing() {
    let mean = |has_sensors: bool| {
        let runs = (0..60).map(|seed| nalgebra::Vector4::from(drive(seed, has_sensors)));
        runs.sum::<nalgebra::Vector4<f64>>() / 60.0
    };
    // The mean of χ² with six degrees of freedom is 6, and that of 60 has a σ of 0.45.
    let (aided, unaided) = (mean(true), mean(false));
    assert!((4.5..7.5).contains(&aided[0]) && (4.5..7.5).contains(&aided[1]), "{aided}");
    assert!(aided[2] < 0.5 && (0.2..0.6).contains(&aided[3]), "{aided}");
    // This car is gentler than the motion model allows.
    assert!(unaided[0] < 7.5 && unaided[1] < 7.5 && unaided[2] < unaided[3], "{unaided}");
    assert!(unaided[3] > 10.0, "{unaided}");
}

#[test]
fn a_fix_narrows_a_wide_pose_and_a_wild_one_is_rejected() {
    let after = |positions_m: [f64; 3]| {
        let (mut sensors, options) = (Sensors::default(), TrackerOptions::default());
        for (time_s, x_m) in [0.01, 0.02, 0.03].into_iter().zip(positions_m) {
            sensors.push_fix(&PositionFix::new(time_s, Vector2::new(x_m, 0.0)), &options);
        }
        let mut filter =
            Filter::new(Isometry3::identity(), &even_covariance([20.0, 0.1]), &options.noise);
        filter.is_anchored = true;
        filter.predict(
            0.04,
            &model(&options.noise, Aids { fixes: Some(&sensors.fixes), ..Aids::default() }),
        );
        (filter.state.map_from_body.translation.x.round(), filter.contradicts_fixes())
    };
    assert_eq!(after([30.0, 500.0, 30.0]), (28.0, false));
    assert_eq!(after([500.0; 3]), (0.0, true));
}
