//! A borrowed view of points that are in a GPU's memory.

use std::ffi::c_void;
use std::marker::PhantomData;

use crate::base::error::{Error, Result};
use crate::base::points::{Points, Scalar};

/// Borrowed points in a CUDA device's memory, laid out as [`Points`] are.
///
/// [`Matcher::align_device`](crate::Matcher::align_device) reads them where they are, after the work
/// that their stream has been given so far. The memory and the stream must be of the device's
/// primary context, as those of cudarc, PyTorch and the CUDA runtime are.
#[derive(Clone, Copy, Debug)]
pub struct DevicePoints<'a> {
    pub(crate) address: u64,
    count: usize,
    pub(crate) stride: usize,
    pub(crate) scalar: Scalar,
    /// From the first x to the end of the last z.
    pub(crate) bytes: usize,
    pub(crate) stream: *mut c_void,
    memory: PhantomData<&'a [u8]>,
}

// SAFETY: the driver's handles may be used from any thread, and the memory is only read.
unsafe impl Send for DevicePoints<'_> {}
// SAFETY: as above.
unsafe impl Sync for DevicePoints<'_> {}

impl<'a> DevicePoints<'a> {
    /// Views `count` records that lie `stride` bytes apart. `stream` is the `CUstream` or
    /// `cudaStream_t` that writes them, or null for the default stream. Each use checks the address,
    /// the size and the device with the driver.
    ///
    /// # Safety
    ///
    /// While the view is in use, the stream must exist, and the memory must not be freed.
    pub unsafe fn from_raw(
        address: u64,
        count: usize,
        stride: usize,
        scalar: Scalar,
        stream: *mut c_void,
    ) -> Result<Self> {
        let (bytes, width) = (Points::span(count, stride, scalar)?, scalar.bytes());
        if !address.is_multiple_of(width as u64) || !stride.is_multiple_of(width) {
            return Err(Error::Invalid(format!(
                "a GPU reads only aligned numbers, and the address {address:#x} or the stride of \
                 {stride} bytes is no multiple of {width}; pad the records, or give them from host memory"
            )));
        }
        Ok(Self { address, count, stride, scalar, bytes, stream, memory: PhantomData })
    }

    /// Views a cudarc slice or view of `columns` floats a point, of which x, y and z are the first.
    #[cfg(feature = "cudarc")]
    pub fn from_slice(
        floats: &'a impl cudarc::driver::DevicePtr<f32>,
        columns: usize,
    ) -> Result<Self> {
        if columns < 3 || !floats.len().is_multiple_of(columns) {
            return Err(Error::Invalid(format!(
                "{} floats are not whole points of {columns}; give the floats that a point has, \
                 which are 3 or more",
                floats.len()
            )));
        }
        // cudarc makes this stream wait for the slice's writes on any other.
        let (stream, count) = (floats.stream(), floats.len() / columns);
        let (address, stride) = (floats.device_ptr(stream).0, columns.saturating_mul(4));
        // SAFETY: the slice is borrowed, and it keeps its memory and its stream.
        unsafe { Self::from_raw(address, count, stride, Scalar::F32, stream.cu_stream().cast()) }
    }

    /// The number of rows, usable or not.
    pub fn len(&self) -> usize {
        self.count
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }
}
