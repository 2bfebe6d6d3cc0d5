//! The constants that the kernels and the shaders share with the host, so that each is written once.

use std::fmt;

use crate::ndt::{
    cell, correspondence, density, downsample, neighbourhood, newton, plan, scan, surface_points,
    symmetric, voxel,
};

/// It displays as a literal of both C++ and WGSL.
pub(super) enum Value {
    Float(f32),
    Unsigned(usize),
}

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            // `Debug` gives the shortest digits that read back as the same float.
            Self::Float(value) => write!(out, "{value:?}f"),
            Self::Unsigned(value) => write!(out, "{value}u"),
        }
    }
}

impl From<f32> for Value {
    fn from(value: f32) -> Self {
        Self::Float(value)
    }
}

impl From<u32> for Value {
    fn from(value: u32) -> Self {
        Self::Unsigned(value as usize)
    }
}

impl From<usize> for Value {
    fn from(value: usize) -> Self {
        Self::Unsigned(value)
    }
}

/// The name of a module, and some of its constants.
pub(super) type Group = (&'static str, Vec<(&'static str, Value)>);

macro_rules! groups {
    ($($owner:ident: $($name:ident)*;)*) => {
        vec![$((stringify!($owner), vec![$((stringify!($name), Value::from($owner::$name))),*])),*]
    };
}
pub(super) use groups;

pub(super) fn of_the_algorithm() -> Vec<Group> {
    groups! {
        cell: LEVELS LOCAL_BITS HASH_X HASH_Y HASH_Z HASH_MIX HASH_SHIFT;
        voxel: MIN_POINTS COVARIANCE_REGULARIZATION MIN_SPREAD;
        neighbourhood: NEIGHBOURS;
        scan: ROW_BITS MAX_RANGE_M;
        density: LOTS;
        downsample: LEAF_BITS;
        plan: MAX_STAGES MAX_STAGE_POINTS MAX_STAGE_ITERATIONS ALL_POINTS;
        symmetric: MIN_PIVOT;
        newton: INITIAL_STEP_RATIO MIN_STEP_RATIO BACKTRACK BLEND_STEPS ACCEPTANCE_RATIO DAMPING
            MIN_EXPONENT;
        surface_points: PLACE_BITS LEAVES;
        correspondence: LANES MIN_BALL BALLS PATCH_POINTS MIN_PATCH_POINTS MIN_PLANARITY WIDE_BALL
            MIN_HALF_GAP FACE_THICKNESS FACE_COSINE FACE_OVERHANG;
    }
}
