//! The filter's nominal state, and the layout of its error state.

use nalgebra::{Isometry3, Matrix3, SMatrix, SVector, Vector2, Vector3};

use crate::base::se3::{boxminus, boxplus};

/// Where each error starts. The pose's is an increment along the map's axes, as in `se3`.
pub(crate) const POSITION: usize = 0;
pub(crate) const ROTATION: usize = 3;
pub(crate) const VELOCITY: usize = 6;
pub(crate) const RATE: usize = 9;
pub(crate) const GYRO_BIAS: usize = 12;
pub(crate) const ACCELEROMETER_BIAS: usize = 15;
pub(crate) const GRAVITY: usize = 18;
pub(crate) const SCALE: usize = 20;
pub(crate) const STATES: usize = 21;

pub(crate) const GRAVITY_M_S2: f64 = 9.80665;

pub(crate) type Error = SVector<f64, STATES>;
pub(crate) type Square = SMatrix<f64, STATES, STATES>;

/// Velocities and biases are along the body's axes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct State {
    pub map_from_body: Isometry3<f64>,
    pub velocity_m_s: Vector3<f64>,
    pub rate_rad_s: Vector3<f64>,
    pub gyro_bias_rad_s: Vector3<f64>,
    pub accelerometer_bias_m_s2: Vector3<f64>,
    /// Gravity along the map's x and y, since few maps are quite level.
    pub gravity_m_s2: Vector2<f64>,
    /// The true distance is 1 plus this, times the odometry's.
    pub scale_error: f64,
}

impl State {
    pub fn plus(&self, error: &Error) -> Self {
        let part = |first: usize| error.fixed_rows::<3>(first);
        Self {
            map_from_body: boxplus(&self.map_from_body, &error.fixed_rows::<6>(POSITION).into()),
            velocity_m_s: self.velocity_m_s + part(VELOCITY),
            rate_rad_s: self.rate_rad_s + part(RATE),
            gyro_bias_rad_s: self.gyro_bias_rad_s + part(GYRO_BIAS),
            accelerometer_bias_m_s2: self.accelerometer_bias_m_s2 + part(ACCELEROMETER_BIAS),
            gravity_m_s2: self.gravity_m_s2 + error.fixed_rows::<2>(GRAVITY),
            scale_error: self.scale_error + error[SCALE],
        }
    }

    /// The error for which `other.plus(error)` is this state.
    pub fn minus(&self, other: &Self) -> Error {
        let parts = [
            boxminus(&self.map_from_body, &other.map_from_body).as_slice(),
            (self.velocity_m_s - other.velocity_m_s).as_slice(),
            (self.rate_rad_s - other.rate_rad_s).as_slice(),
            (self.gyro_bias_rad_s - other.gyro_bias_rad_s).as_slice(),
            (self.accelerometer_bias_m_s2 - other.accelerometer_bias_m_s2).as_slice(),
            (self.gravity_m_s2 - other.gravity_m_s2).as_slice(),
            &[self.scale_error - other.scale_error],
        ]
        .concat();
        Error::from_column_slice(&parts)
    }

    /// R, which takes the body's axes to the map's.
    pub fn rotation(&self) -> Matrix3<f64> {
        self.map_from_body.rotation.to_rotation_matrix().into_inner()
    }
}

/// Adds to the 3x3 block at `row` and `column`.
pub(crate) fn add_block<const R: usize>(
    matrix: &mut SMatrix<f64, R, STATES>,
    (row, column): (usize, usize),
    block: Matrix3<f64>,
) {
    let mut view = matrix.fixed_view_mut::<3, 3>(row, column);
    view += block;
}
