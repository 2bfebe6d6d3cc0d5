//! Opening a map, and checking a command's outputs before the long work.

use std::path::Path;

use super::error::{Error, Result, with_flags};
use super::terminal::{self, Progress};
use ndt_match::Config;
use ndt_match::Matcher;
use ndt_match::io::AtomicFile;

/// Shows progress, and then prints the map's warnings and why `auto` is on the CPU.
pub(super) fn open_map(path: &Path, config: &Config) -> Result<Matcher> {
    let mut progress = Progress::new("reading the map");
    let matcher = Matcher::open_with_progress(path, config, &mut |done| progress.show(done))?;
    progress.clear();
    for warning in matcher.warnings() {
        terminal::warn(format_args!("{}: {}", path.display(), with_flags(warning)));
    }
    if let Some(reason) = matcher.info().fallback {
        note_fallback(&reason);
    }
    Ok(matcher)
}

pub(super) fn note_fallback(reason: &str) {
    terminal::note(format_args!("using the CPU: {}", with_flags(reason)));
}

/// Fails if an output could not be written, or would replace an input or another output.
pub(super) fn check_outputs<'a>(
    outputs: impl IntoIterator<Item = &'a Path>,
    inputs: impl IntoIterator<Item = &'a Path>,
) -> Result<()> {
    // A stream, such as `/dev/stdout`, is never replaced.
    let resolved = |path: &Path| match path.canonicalize() {
        Ok(file) => (file.is_file() || file.is_dir()).then_some(file),
        Err(_) => {
            let file = std::path::absolute(path).ok()?;
            Some(file.parent()?.canonicalize().ok()?.join(file.file_name()?))
        }
    };
    let mut taken: Vec<_> = inputs.into_iter().filter_map(resolved).collect();
    for output in outputs {
        AtomicFile::check(output)?;
        let Some(file) = resolved(output) else { continue };
        let is_in = |other: &Path| {
            file == other || (file.parent() == Some(other) && ndt_match::io::is_cloud_name(&file))
        };
        if taken.iter().any(|other| is_in(other)) {
            let problem = "writing it would overwrite or change another of this command's files; \
                           choose another name or folder";
            return Err(Error::format(output, problem));
        }
        taken.push(file);
    }
    Ok(())
}
