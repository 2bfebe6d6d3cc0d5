//! Errors, warnings and Ctrl-C, as Python has them.

use std::ffi::CString;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use pyo3::exceptions::{
    PyKeyboardInterrupt, PyMemoryError, PyOSError, PyRuntimeError, PyUserWarning, PyValueError,
};
use pyo3::prelude::*;

use crate::base::error::{Error, Result};
use crate::base::progress::OnProgress;

/// Taking the GIL can cost a wait of several milliseconds, so it is done seldom.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(100);

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        let message = error.to_string();
        match error {
            Error::Io { source, .. } => match source.raw_os_error() {
                // OSError picks its subclass, such as FileNotFoundError, by the number.
                Some(number) => PyOSError::new_err((number, message)),
                None => PyOSError::new_err(message),
            },
            Error::Format { .. } | Error::Invalid(_) | Error::EmptyMap(_) | Error::EmptyScan => {
                PyValueError::new_err(message)
            }
            Error::Gpu(_) | Error::Internal(_) => PyRuntimeError::new_err(message),
            Error::GpuMemory { .. } => PyMemoryError::new_err(message),
            Error::Cancelled => PyKeyboardInterrupt::new_err(message),
        }
    }
}

pub(super) fn warn(py: Python<'_>, warnings: impl IntoIterator<Item: ToString>) -> PyResult<()> {
    warnings.into_iter().try_for_each(|warning| {
        let text = CString::new(warning.to_string().replace('\0', "\\0"))?;
        PyErr::warn(py, &py.get_type::<PyUserWarning>(), &text, 1)
    })
}

/// Does long work without the GIL, and stops it if a signal handler raises, as Ctrl-C's does.
pub(super) fn interruptible<T: Send>(
    py: Python<'_>,
    work: impl FnOnce(OnProgress<'_>) -> Result<T> + Send,
) -> PyResult<T> {
    py.detach(|| {
        let (mut checked, mut signals) = (Instant::now(), Ok(()));
        let done = work(&mut |_| {
            if signals.is_ok() && checked.elapsed() > SIGNAL_INTERVAL {
                signals = Python::attach(|py| py.check_signals());
                checked = Instant::now();
            }
            if signals.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        signals?;
        Ok(done?)
    })
}
