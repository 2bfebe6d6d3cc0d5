//! Arrays in a GPU's memory, such as PyTorch's and CuPy's, by the DLPack protocol.

use std::ptr::null_mut;

use dlpark::ffi::{DLDevice, DLDeviceType};
use dlpark::python::consumer::stream;
use dlpark::python::{DlpackStream, ImportedDlpack, StreamArg, dlpack_device, from_dlpack};
use numpy::PyUntypedArray;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;

use crate::base::device_points::DevicePoints;
use crate::base::points::Scalar;

/// The producer makes this wait for its own stream, and the matcher's waits for this.
struct DefaultStream;

// SAFETY: every CUDA context has a default stream.
unsafe impl DlpackStream for DefaultStream {
    fn as_python_arg(&self, _: Python<'_>, _: DLDevice) -> PyResult<StreamArg> {
        Ok(stream::cuda(null_mut()))
    }
}

/// Keeps the producer's memory until it is dropped.
pub(super) struct DeviceArray(ImportedDlpack);

impl DeviceArray {
    /// None if `value` is not on a CUDA device.
    pub(super) fn new(value: &Bound<'_, PyAny>) -> PyResult<Option<Self>> {
        let is_on_device = !value.is_instance_of::<PyUntypedArray>()
            && value.hasattr(intern!(value.py(), "__dlpack_device__"))?
            && [DLDeviceType::CUDA, DLDeviceType::CUDAMANAGED]
                .contains(&dlpack_device(value.as_borrowed())?.device_type);
        let import = || from_dlpack(value.as_borrowed(), Some(&DefaultStream), None).map(Self);
        is_on_device.then(import).transpose()
    }

    pub(super) fn view(&self) -> PyResult<DevicePoints<'_>> {
        let refused = |problem| PyValueError::new_err(format!("the points on the GPU {problem}"));
        let damaged = |error| refused(format!("are no valid DLPack tensor ({error}); copy them"));
        let tensor = self.0.validate().map_err(damaged)?;
        let scalar = match tensor.dtype() {
            dtype if dtype.is::<f32>() => Scalar::F32,
            dtype if dtype.is::<f64>() => Scalar::F64,
            _ => {
                let problem = "the points on the GPU are of another type; give float32 or float64";
                return Err(PyTypeError::new_err(problem));
            }
        };
        let (shape, strides) = (tensor.shape(), tensor.strides_or_compact().map_err(damaged)?);
        let (count, stride) = match (shape, &*strides) {
            ([3 | 4, (17..)], _) => {
                return Err(refused(format!(
                    "have the shape {shape:?}; transpose them to one a row"
                )));
            }
            (&[count, (3..)], &[stride @ (3..), 1]) => (count as usize, stride as usize),
            ([_, (3..)], _) => {
                return Err(refused(format!("have the strides {strides:?}; make them contiguous")));
            }
            _ => {
                return Err(refused(format!(
                    "have the shape {shape:?}; give N x 3 or wider, x y z first"
                )));
            }
        };
        let address = (tensor.data_ptr() as u64).wrapping_add(tensor.byte_offset());
        let stride = stride.saturating_mul(scalar.bytes());
        // SAFETY: the view borrows `self`, which keeps the memory; the default stream always exists.
        Ok(unsafe { DevicePoints::from_raw(address, count, stride, scalar, null_mut()) }?)
    }
}
