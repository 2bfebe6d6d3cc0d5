//! The driver's handle types: cudarc's, or their equals in a build that has left cudarc out.

#[cfg(feature = "cuda-12090")]
pub(super) use cudarc::driver::sys::{
    CUcontext, CUdevice, CUdeviceptr, CUevent, CUfunction, CUmodule, CUstream,
};
#[cfg(not(feature = "cuda-12090"))]
pub(super) use {
    Opaque as CUcontext, Opaque as CUevent, Opaque as CUfunction, Opaque as CUmodule,
    Opaque as CUstream, std::ffi::c_int as CUdevice, u64 as CUdeviceptr,
};

#[cfg(not(feature = "cuda-12090"))]
pub(super) type Opaque = *mut std::ffi::c_void;

/// A `CUresult`. cudarc's is a closed enum, which a newer driver's codes would not fit.
pub(super) type Code = u32;
