//! Error codes and messages, and the guard that keeps panics on this side.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::base::error::{Error, Result};

/// NDTM_OK or an NDTM_ERROR_ code. More codes may be added.
pub type ndtm_error = i32;
/// The call has done its work.
pub const NDTM_OK: ndtm_error = 0;
/// A pointer, a setting, a guess or a buffer's layout is not valid.
pub const NDTM_ERROR_INVALID: ndtm_error = 1;
/// The system could not open, read or write a file.
pub const NDTM_ERROR_IO: ndtm_error = 2;
/// A file is damaged, ambiguous or of a kind that is not supported.
pub const NDTM_ERROR_FORMAT: ndtm_error = 3;
/// The map has nothing to match against.
pub const NDTM_ERROR_EMPTY_MAP: ndtm_error = 4;
/// The scan has nothing to match.
pub const NDTM_ERROR_EMPTY_SCAN: ndtm_error = 5;
/// No GPU is usable, or a call to its driver failed.
pub const NDTM_ERROR_GPU: ndtm_error = 6;
/// The work does not fit in the GPU memory that it may use.
pub const NDTM_ERROR_GPU_MEMORY: ndtm_error = 7;
/// A bug in this library. Free the handle that the call was given.
pub const NDTM_ERROR_INTERNAL: ndtm_error = 8;

thread_local! {
    static MESSAGE: RefCell<CString> = RefCell::default();
}

/// The cause and the remedy of this thread's last error, in UTF-8; valid until its next error.
#[unsafe(no_mangle)]
pub extern "C" fn ndtm_last_error() -> *const c_char {
    MESSAGE.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// Runs the body of an exported function.
pub(super) fn guard(body: impl FnOnce() -> Result<()>) -> ndtm_error {
    let done = catch_unwind(AssertUnwindSafe(body)).map_err(Error::from_panic);
    let Err(error) = done.flatten() else { return NDTM_OK };
    let (code, text) = (code(&error), error.to_string());
    let text = CString::new(text.replace('\0', "\\0")).unwrap_or_default();
    // A thread that is exiting has no message any more, but still gets the code.
    let _ = MESSAGE.try_with(|message| message.replace(text));
    code
}

fn code(error: &Error) -> ndtm_error {
    match error {
        Error::Invalid(_) => NDTM_ERROR_INVALID,
        Error::Io { .. } => NDTM_ERROR_IO,
        Error::Format { .. } => NDTM_ERROR_FORMAT,
        Error::EmptyMap(_) => NDTM_ERROR_EMPTY_MAP,
        Error::EmptyScan => NDTM_ERROR_EMPTY_SCAN,
        Error::Gpu(_) => NDTM_ERROR_GPU,
        Error::GpuMemory { .. } => NDTM_ERROR_GPU_MEMORY,
        // C has no callback with which to cancel.
        Error::Cancelled | Error::Internal(_) => NDTM_ERROR_INTERNAL,
    }
}

#[test]
fn a_panic_becomes_a_code_and_a_message() {
    assert_eq!(guard(|| panic!("slot {}\0", 7)), NDTM_ERROR_INTERNAL);
    assert!(MESSAGE.with_borrow(|message| message.to_string_lossy().contains("slot 7")));
}
