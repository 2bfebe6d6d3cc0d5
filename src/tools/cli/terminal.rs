//! All that the command prints. Results go to standard output, and the rest to standard error.
//!
//! Each call is one line. Names and messages can come from users' files, so no control character
//! gets through.

use std::fmt::Display;
use std::io::{ErrorKind, IsTerminal, Write};
use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::error::{Error, Result};

/// Work that ends sooner shows no progress.
const QUIET: Duration = Duration::from_secs(1);
/// The time between lines of progress, where there is no terminal to redraw.
const LOG_STEP: Duration = Duration::from_secs(3);
const BAR_STEPS: u64 = 1000;

/// Prints a line of the result. A reader that has left, as `head` does, is no error: the files
/// are still written, and the exit status still says whether to trust them.
pub(super) fn print(line: impl Display) -> Result<()> {
    let mut out = std::io::stdout().lock();
    match out.write_all(inert(line).as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Error::io(Path::new("standard output"), error))
        }
        _ => Ok(()),
    }
}

/// Prints one line of a two-column result.
pub(super) fn row(label: &str, value: impl Display) -> Result<()> {
    print(format_args!("{label:<12}{value}"))
}

/// Prints a closing summary: to standard error, if a program is to read standard output.
pub(super) fn summary(rows: Vec<(&str, String)>, is_output_taken: bool) -> Result<()> {
    for (label, value) in rows {
        match is_output_taken {
            true => tell(format_args!("{label:<12}{value}")),
            false => row(label, value)?,
        }
    }
    Ok(())
}

/// Prints a line that is no result.
pub(super) fn tell(line: impl Display) {
    // There is nowhere left to report a failure.
    let _ = std::io::stderr().write_all(inert(line).as_bytes());
}

pub(super) fn warn(line: impl Display) {
    tell(format_args!("warning: {line}"));
}

pub(super) fn note(line: impl Display) {
    tell(format_args!("note: {line}"));
}

/// The line and its end. The escapes are JSON's, so JSON keeps its meaning.
fn inert(line: impl Display) -> String {
    let mut safe = String::new();
    for letter in line.to_string().chars() {
        let reorders = matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if letter.is_control() || reorders {
            safe += &format!("\\u{:04x}", u32::from(letter));
        } else {
            safe.push(letter);
        }
    }
    safe + "\n"
}

/// A size in the largest binary unit that it fills.
pub(super) fn size(bytes: u64) -> String {
    match bytes.checked_ilog(1024).unwrap_or(0).min(3) {
        0 => format!("{bytes} bytes"),
        power => {
            let unit = ["KiB", "MiB", "GiB"][power as usize - 1];
            format!("{:.1} {unit}", bytes as f64 / 1024f64.powi(power as i32))
        }
    }
}

/// Shows how far long work has come: a bar on a terminal, and a line now and then elsewhere.
pub(super) struct Progress {
    doing: &'static str,
    due: Instant,
    bar: Option<ProgressBar>,
}

impl Progress {
    pub(super) fn new(doing: &'static str) -> Self {
        Self { doing, due: Instant::now() + QUIET, bar: None }
    }

    pub(super) fn restart(&mut self) {
        self.due = Instant::now() + QUIET;
    }

    /// Takes the share that is done. It never cancels.
    pub(super) fn show(&mut self, done: f64) -> ControlFlow<()> {
        if Instant::now() < self.due {
        } else if std::io::stderr().is_terminal() {
            let bar = self.bar.get_or_insert_with(|| {
                let style = ProgressStyle::with_template("{msg} {bar:30} {percent}%, {eta} left");
                let style = style.unwrap_or_else(|_| ProgressStyle::default_bar());
                ProgressBar::new(BAR_STEPS).with_style(style).with_message(self.doing)
            });
            bar.set_position((done * BAR_STEPS as f64) as u64);
        } else {
            tell(format_args!("{}: {:.0}%", self.doing, 100.0 * done));
            self.due = Instant::now() + LOG_STEP;
        }
        ControlFlow::Continue(())
    }

    /// Takes the bar off the screen, so that a line can be printed. The next `show` brings it back.
    pub(super) fn clear(&mut self) {
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.clear();
    }
}
