//! NumPy arrays in and out. `python/ndt_match/_arrays.py` converts what cannot be used as it is.

use nalgebra::{Isometry3, SMatrix, SVector};
use numpy::prelude::*;
use numpy::{Element, PyArray1, PyArray2, PyArrayDyn};
use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;

use super::dlpack::DeviceArray;
use crate::base::cloud::Coordinates;
use crate::base::points::{Points, Scalar};
use crate::io::pose_from_numbers;

fn convert<'py>(function: &str, value: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    value.py().import(intern!(value.py(), "ndt_match._arrays"))?.call_method1(function, (value,))
}

/// An array whose rows begin with x, y and z. NumPy frees or resizes none that is referred to.
pub(super) struct PointArray<'py> {
    _array: Bound<'py, PyAny>,
    first: *const u8,
    count: usize,
    stride: usize,
    scalar: Scalar,
}

impl<'py> PointArray<'py> {
    pub(super) fn new(value: &Bound<'py, PyAny>) -> PyResult<Self> {
        Self::unless_empty(value)?
            .ok_or_else(|| PyValueError::new_err("the array has no points; give some"))
    }

    pub(super) fn unless_empty(value: &Bound<'py, PyAny>) -> PyResult<Option<Self>> {
        let direct = |value: &Bound<'py, PyAny>| {
            Self::of::<f32>(value, Scalar::F32).or_else(|| Self::of::<f64>(value, Scalar::F64))
        };
        if let Some(array) = direct(value) {
            return Ok(Some(array));
        }
        let Some(on_device) = DeviceArray::new(value)? else {
            return Ok(direct(&convert("points", value)?));
        };
        let (py, points) = (value.py(), on_device.view()?);
        Ok(direct(&coordinates(py, py.detach(|| points.to_cloud())?.xyz)?))
    }

    fn of<T: Element>(value: &Bound<'py, PyAny>, scalar: Scalar) -> Option<Self> {
        // A subclass, such as a masked array, may mean something else than its buffer holds.
        let array = value.cast_exact::<PyArray2<T>>().ok()?;
        let (shape, strides, bytes) = (array.shape(), array.strides(), size_of::<T>() as isize);
        // One that is wider than it is long may be transposed, which the conversion checks.
        let is_usable = (3..=shape[0].max(3)).contains(&shape[1])
            && strides[1] == bytes
            && strides[0] >= 3 * bytes;
        is_usable.then(|| Self {
            _array: value.clone(),
            first: array.data().cast(),
            count: shape[0],
            stride: strides[0] as usize,
            scalar,
        })
    }

    pub(super) fn view(&self) -> PyResult<Points<'_>> {
        let Self { first, count, stride, scalar, .. } = *self;
        let span = Points::span(count, stride, scalar)?;
        // SAFETY: the span ends with the last row's z, within the buffer that `_array` keeps alive.
        // As with NumPy's own functions, it is for the caller not to write to it meanwhile.
        let bytes = unsafe { std::slice::from_raw_parts(first, span) };
        Ok(Points::from_bytes(bytes, count, stride, scalar)?)
    }
}

/// A copy of any array of numbers, row by row, and its shape.
pub(super) fn numbers(value: &Bound<'_, PyAny>) -> PyResult<(Vec<f64>, Vec<usize>)> {
    let array = match value.cast_exact::<PyArrayDyn<f64>>() {
        Ok(array) if array.is_c_contiguous() && array.is_aligned() => array.clone(),
        _ => convert("numbers", value)?.cast_into()?,
    };
    Ok((array.to_vec()?, array.shape().to_vec()))
}

pub(super) fn pose(value: &Bound<'_, PyAny>, name: &str) -> PyResult<Isometry3<f64>> {
    let (values, shape) = numbers(value)?;
    match *shape {
        [_] | [3 | 4, 4] => Ok(pose_from_numbers(&values, name)?),
        _ => Err(PyValueError::new_err(format!(
            "{name} has the shape {shape:?}; give a 4x4 matrix, or x y z roll pitch yaw"
        ))),
    }
}

pub(super) fn vector<const N: usize>(
    value: &Bound<'_, PyAny>,
    name: &str,
) -> PyResult<SVector<f64, N>> {
    match numbers(value)? {
        (values, shape) if shape == [N] => Ok(SVector::from_row_slice(&values)),
        (_, shape) => {
            Err(PyValueError::new_err(format!("{name} has the shape {shape:?}; give {N} numbers")))
        }
    }
}

/// A square matrix, which may be flat as in a ROS message. None is all zeros.
pub(super) fn square<const N: usize>(
    value: Option<&Bound<'_, PyAny>>,
    name: &str,
) -> PyResult<SMatrix<f64, N, N>> {
    match value.map(numbers).transpose()? {
        None => Ok(SMatrix::zeros()),
        Some((rows, shape)) if shape == [N, N] || shape == [N * N] => {
            Ok(SMatrix::from_row_slice(&rows))
        }
        Some((_, shape)) => Err(PyValueError::new_err(format!(
            "{name} has the shape {shape:?}; give a {N}x{N} matrix"
        ))),
    }
}

pub(super) type Matrix<'py> = PyResult<Bound<'py, PyArray2<f64>>>;

pub(super) fn matrix<'py, const N: usize>(
    py: Python<'py>,
    matrix: &SMatrix<f64, N, N>,
) -> Matrix<'py> {
    PyArray1::from_slice(py, matrix.transpose().as_slice()).reshape([N, N])
}

/// N x 3, at the precision of their source, and not copied.
pub(super) fn coordinates(py: Python<'_>, xyz: Coordinates) -> PyResult<Bound<'_, PyAny>> {
    fn rows<T: Element>(py: Python<'_>, rows: Vec<[T; 3]>) -> PyResult<Bound<'_, PyAny>> {
        let shape = [rows.len(), 3];
        Ok(PyArray1::from_vec(py, rows.into_flattened()).reshape(shape)?.into_any())
    }
    match xyz {
        Coordinates::F32(xyz) => rows(py, xyz),
        Coordinates::F64(xyz) => rows(py, xyz),
    }
}

/// One number for each row of a cloud.
pub(super) fn column(value: &Bound<'_, PyAny>, name: &str) -> PyResult<Vec<f64>> {
    match numbers(value)? {
        (values, shape) if shape.len() == 1 => Ok(values),
        (_, shape) => Err(PyValueError::new_err(format!(
            "the {name} have the shape {shape:?}; give one a row"
        ))),
    }
}
