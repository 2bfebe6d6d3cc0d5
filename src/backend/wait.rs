//! A wait for a GPU, which always ends.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::base::error::{Error, Result};

/// A wait spins for this long before it starts to sleep.
const SPIN: Duration = Duration::from_millis(5);

/// Asks `is_over`, which is told the time so far. A timeout sets `is_hung`, which ends every other wait.
pub(super) fn wait(
    timeout: Duration,
    is_hung: &AtomicBool,
    remedy: &str,
    mut is_over: impl FnMut(Duration) -> Result<bool>,
) -> Result<()> {
    let start = Instant::now();
    loop {
        // Read before asking, so that a host that was suspended does not blame the device.
        let waited = start.elapsed();
        if is_over(waited)? {
            return Ok(());
        }
        if waited > timeout || is_hung.load(Relaxed) {
            is_hung.store(true, Relaxed);
            return Err(Error::Gpu(format!("the GPU did not answer within {timeout:?}; {remedy}")));
        }
        if waited > SPIN {
            std::thread::sleep(Duration::from_micros(50))
        } else {
            std::hint::spin_loop()
        }
    }
}
