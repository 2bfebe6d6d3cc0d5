//! The caller's pointers. Each type here is a bare C pointer that only C can make, and its methods
//! are safe because the header demands that it be NULL or valid throughout the call.

use std::ffi::{CStr, c_char, c_void};
use std::path::Path;

use bytemuck::{Pod, Zeroable};
use nalgebra::Isometry3;

use super::error::guard;
use crate::base::device_points::DevicePoints;
use crate::base::error::{Error, Result};
use crate::base::points::{Points, Scalar};
use crate::io::pose_from_numbers;

/// More than any struct will ever have, so that a size that was never set is caught.
const MAX_STRUCT_BYTES: usize = 1 << 16;

/// `const T *`
#[repr(transparent)]
#[derive(Zeroable)]
#[zeroable(bound = "")]
pub struct In<T>(*const T);

/// `T *`
#[repr(transparent)]
pub struct Out<T>(*mut T);

fn require<T>(pointer: *const T, name: &str) -> Result<()> {
    match pointer.is_null() {
        true => Err(Error::Invalid(format!("`{name}` is NULL; pass a valid pointer"))),
        false => Ok(()),
    }
}

/// The `size` with which a growable struct begins.
fn declared_bytes<T>(pointer: *const T, name: &str) -> Result<usize> {
    require(pointer, name)?;
    // SAFETY: the pointer is valid, and every such struct begins with this field.
    let size = unsafe { pointer.cast::<u64>().read_unaligned() };
    let fits = |size: &usize| (8..=MAX_STRUCT_BYTES).contains(size) && size.is_multiple_of(8);
    usize::try_from(size).ok().filter(fits).ok_or_else(|| {
        Error::Invalid(format!("`{name}` has a size of {size}; set it to the struct's sizeof"))
    })
}

impl<T> In<T> {
    pub(super) fn is_null(&self) -> bool {
        self.0.is_null()
    }

    pub(super) fn get(&self, name: &str) -> Result<&T> {
        require(self.0, name)?;
        // SAFETY: it is a struct of the caller's, or a handle of ours that has not been freed.
        Ok(unsafe { &*self.0 })
    }

    /// A growable struct of settings, all zero if it is NULL.
    pub(super) fn settings(&self, name: &str) -> Result<T>
    where
        T: Zeroable,
    {
        if self.is_null() { Ok(T::zeroed()) } else { self.growable(name) }
    }

    /// A copy of a growable struct, in which whatever the caller lacks is zero.
    pub(super) fn growable(&self, name: &str) -> Result<T>
    where
        T: Zeroable,
    {
        let size = declared_bytes(self.0, name)?;
        let (given, known) = (self.0.cast::<u8>(), size.min(size_of::<T>()));
        // SAFETY: the struct is as long as it says.
        let newer = unsafe { std::slice::from_raw_parts(given.add(known), size - known) };
        if newer.iter().any(|&byte| byte != 0) {
            return Err(Error::Invalid(format!(
                "`{name}` has a setting that this older library lacks; update the library"
            )));
        }
        let mut copy = T::zeroed();
        // SAFETY: both have `known` bytes. The caller's are the first fields of a `T`, and a
        // multiple of 8 cuts no pointer in two.
        unsafe { given.copy_to_nonoverlapping((&raw mut copy).cast(), known) };
        Ok(copy)
    }

    /// Copies of an array's growable structs, which lie as far apart as the first is long.
    pub(super) fn growables(&self, count: usize, name: &str) -> Result<Vec<T>>
    where
        T: Zeroable,
    {
        if count == 0 {
            return Err(Error::Invalid(format!("there are no `{name}`; give at least one")));
        }
        let stride = declared_bytes(self.0, name)?;
        let element = |index| {
            let (element, name) =
                (Self(self.0.wrapping_byte_add(index * stride)), format!("{name}[{index}]"));
            match declared_bytes(element.0, &name)? {
                size if size == stride => element.growable(&name),
                size => Err(Error::Invalid(format!(
                    "`{name}` has a size of {size}, unlike the first; set it to the struct's sizeof"
                ))),
            }
        };
        (0..count).map(element).collect()
    }
}

impl In<f64> {
    pub(super) fn pose(&self, name: &str) -> Result<Isometry3<f64>> {
        require(self.0, name)?;
        // SAFETY: a pose is 16 doubles.
        let rows = unsafe { self.0.cast::<[f64; 16]>().read_unaligned() };
        pose_from_numbers(&rows, &format!("`{name}`"))
    }

    pub(super) fn optional_pose(&self, name: &str) -> Result<Option<Isometry3<f64>>> {
        (!self.is_null()).then(|| self.pose(name)).transpose()
    }
}

impl In<c_char> {
    fn c_str(&self, name: &str) -> Result<&CStr> {
        require(self.0, name)?;
        // SAFETY: it is a C string.
        Ok(unsafe { CStr::from_ptr(self.0) })
    }

    pub(super) fn text(&self, name: &str) -> Result<&str> {
        let refusal = |_| Error::Invalid(format!("`{name}` is not UTF-8; convert it"));
        self.c_str(name)?.to_str().map_err(refusal)
    }

    pub(super) fn path(&self) -> Result<&Path> {
        #[cfg(unix)]
        let path: &std::ffi::OsStr =
            std::os::unix::ffi::OsStrExt::from_bytes(self.c_str("path")?.to_bytes());
        #[cfg(not(unix))]
        let path = self.text("path")?;
        Ok(Path::new(path))
    }
}

impl In<c_void> {
    pub(super) fn of(bytes: &[u8]) -> Self {
        Self(bytes.as_ptr().cast())
    }

    /// `count` records that are `stride` bytes apart, and begin with x, y and z.
    pub(super) fn points(&self, count: usize, stride: usize, scalar: Scalar) -> Result<Points<'_>> {
        let bytes = self.bytes(Points::span(count, stride, scalar)?, "xyz")?;
        Points::from_bytes(bytes, count, stride, scalar)
    }

    /// The same in a GPU's memory.
    pub(super) fn device_points(
        &self,
        count: usize,
        stride: usize,
        scalar: Scalar,
        stream: Out<c_void>,
    ) -> Result<DevicePoints<'_>> {
        // SAFETY: the memory and the stream are valid throughout the call.
        unsafe { DevicePoints::from_raw(self.0 as u64, count, stride, scalar, stream.0) }
    }

    /// `length` is what the caller's count and stride come to, and at most `isize::MAX`.
    pub(super) fn bytes(&self, length: usize, name: &str) -> Result<&[u8]> {
        if length == 0 {
            return Ok(&[]);
        }
        require(self.0, name)?;
        // SAFETY: the buffer holds as many records as the caller says.
        Ok(unsafe { std::slice::from_raw_parts(self.0.cast(), length) })
    }
}

impl<T> Out<T> {
    pub(super) fn is_null(&self) -> bool {
        self.0.is_null()
    }

    /// A handle that changes, behind a lock of its own.
    pub(super) fn shared(&self) -> In<T> {
        In(self.0)
    }

    pub(super) fn set(&self, name: &str, value: T) -> Result<()> {
        require(self.0, name)?;
        // SAFETY: the pointer is valid for writing.
        unsafe { self.0.write_unaligned(value) };
        Ok(())
    }

    /// Fills a growable struct, but for its `size`, as far as the caller's reaches.
    pub(super) fn fill(&self, name: &str, value: &T) -> Result<()>
    where
        T: Pod,
    {
        let size = declared_bytes(self.0, name)?;
        let known = &bytemuck::bytes_of(value)[8..size.min(size_of::<T>())];
        // SAFETY: the struct is as long as it says, and `known` is ours and no longer.
        unsafe {
            let fields = self.0.cast::<u8>().add(8);
            fields.write_bytes(0, size - 8);
            fields.copy_from_nonoverlapping(known.as_ptr(), known.len());
        }
        Ok(())
    }

    pub(super) fn free(self) {
        if !self.is_null() {
            // SAFETY: `create` made it, and the caller gives it up.
            let handle = unsafe { Box::from_raw(self.0) };
            guard(|| {
                drop(handle);
                Ok(())
            });
        }
    }
}

impl<T> Out<*mut T> {
    /// Hands over a new handle, or NULL after an error.
    pub(super) fn create(&self, name: &str, make: impl FnOnce() -> Result<T>) -> Result<()> {
        self.set(name, std::ptr::null_mut())?;
        self.set(name, Box::into_raw(Box::new(make()?)))
    }
}
