//! Runs work that once hung, so that a hang fails the test.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

const TIME_OUT_S: u32 = 120;

pub fn under_time_out(work: impl FnOnce() + Send + 'static) {
    let (alive, ended) = channel::<()>();
    let thread = std::thread::spawn(move || {
        let _alive = alive;
        work();
    });
    let waited = ended.recv_timeout(Duration::from_secs(TIME_OUT_S.into()));
    assert_eq!(waited, Err(RecvTimeoutError::Disconnected), "it hangs");
    thread.join().unwrap();
}

/// Runs `work` in a forked child. No other test may be running: its locks would be copied.
#[cfg(unix)]
pub fn in_forked_child(work: impl FnOnce()) {
    let mut status = 0;
    // SAFETY: the child ends in `_exit`, and `status` is a live integer.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(TIME_OUT_S);
            let ended = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
            libc::_exit(ended.is_err().into());
        }
        assert_eq!(libc::waitpid(child, &mut status, 0), child);
    }
    assert_ne!(status, libc::SIGALRM, "the child hangs");
    assert_eq!(status, 0, "the child has failed");
}
