//! Replacing a file all at once, or not at all.

use std::fs::TryLockError::WouldBlock;
use std::fs::{File, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::base::error::{Error, Result};

/// As in Linux.
const MAX_LINKS: usize = 40;

/// A buffered file that takes its path's place only at [`commit`](Self::commit).
///
/// A write that fails, is dropped or is killed leaves the old file whole. A symbolic link is
/// followed, and an old file's permissions are kept. Pipes and devices, such as `/dev/stdout`,
/// are written directly.
#[derive(Debug)]
pub struct AtomicFile {
    path: PathBuf,
    writer: BufWriter<File>,
    /// The file being written, and the one that it will replace.
    swap: Option<(TempPath, PathBuf)>,
    failure: Option<io::ErrorKind>,
}

impl AtomicFile {
    /// Starts a file that will replace `path`.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        Self::open(path.as_ref(), false)
    }

    /// The same, written as `path` with `.partial` added. If the process is killed, that file keeps
    /// what was flushed.
    pub fn create_partial(path: impl AsRef<Path>) -> Result<Self> {
        Self::open(path.as_ref(), true)
    }

    fn open(path: &Path, is_shown: bool) -> Result<Self> {
        let opened = replaceable(path).and_then(|target| match target {
            Some(target) => {
                stage(&target, is_shown).map(|(file, staged)| (file, Some((staged, target))))
            }
            None => Ok((OpenOptions::new().append(true).open(path)?, None)),
        });
        let (file, swap) = opened.map_err(|error| Error::io(path, error))?;
        let writer = BufWriter::with_capacity(1 << 16, file);
        Ok(Self { path: path.to_owned(), writer, swap, failure: None })
    }

    /// Fails if `path` could not be created. It leaves nothing behind, and opens no pipe.
    pub fn check(path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let staged = replaceable(path)
            .and_then(|target| target.map(|target| stage(&target, false)).transpose());
        staged.map(drop).map_err(|error| Error::io(path, error))
    }

    /// Puts the file in place, once it is safely on the disk. Fails if any write has failed.
    pub fn commit(mut self) -> Result<()> {
        let fail = |error| Error::io(&self.path, error);
        self.failure.map_or_else(|| self.writer.flush(), |kind| Err(kind.into())).map_err(fail)?;
        let Some((staged, target)) = self.swap else { return Ok(()) };
        self.writer.get_ref().sync_all().map_err(fail)?;
        drop(self.writer);
        staged.persist(target).map_err(|refusal| fail(refusal.error))
    }

    fn note<T>(&mut self, outcome: io::Result<T>) -> io::Result<T> {
        let kind = outcome.as_ref().err().map(io::Error::kind);
        self.failure = self.failure.or(kind.filter(|&kind| kind != io::ErrorKind::Interrupted));
        outcome
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let outcome = self.writer.write(bytes);
        self.note(outcome)
    }

    fn flush(&mut self) -> io::Result<()> {
        let outcome = self.writer.flush();
        self.note(outcome)
    }
}

/// The regular file that `path` leads to, whether or not it exists; `None` for a stream.
fn replaceable(path: &Path) -> io::Result<Option<PathBuf>> {
    match path.metadata() {
        Ok(metadata) if metadata.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
        Ok(metadata) if !metadata.is_file() => return Ok(None),
        _ => {}
    }
    let mut target = std::path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        let folder = target.parent().unwrap_or(&target).canonicalize()?;
        // An open descriptor: replacing the file behind it would cut off whoever holds it.
        if folder.starts_with("/proc") || folder.starts_with("/dev/fd") {
            return Ok(None);
        }
        match target.read_link() {
            Ok(link) => target = folder.join(link),
            Err(_) => return Ok(Some(target)),
        }
    }
    Err(io::Error::other("too many levels of symbolic links"))
}

/// A file beside `target`, with the permissions that `target` has or would get.
fn stage(target: &Path, is_shown: bool) -> io::Result<(File, TempPath)> {
    // A rename would replace a file that its owner has made read-only.
    let old = match OpenOptions::new().write(true).open(target) {
        Ok(file) => Some(file.metadata()?.permissions()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    let create = |path: &Path| OpenOptions::new().write(true).create_new(true).open(path);
    let folder = target.parent().unwrap_or(target);
    let hidden = || tempfile::Builder::new().prefix(".ndt-match-").make_in(folder, create);
    let shown = || {
        let partial = target.with_added_extension("partial");
        // One that is locked is another run's, and one that is not was left by a run that died.
        if partial.is_file() && !matches!(File::open(&partial).ok()?.try_lock(), Err(WouldBlock)) {
            std::fs::remove_file(&partial).ok()?;
        }
        let file = create(&partial).ok()?;
        let _ = file.try_lock();
        Some((file, TempPath::try_from_path(partial).ok()?))
    };
    let (file, staged) = match is_shown.then(shown).flatten() {
        Some(shown) => shown,
        None => hidden()?.into_parts(),
    };
    if let Some(permissions) = old {
        // Some file systems have no permissions to set.
        let _ = file.set_permissions(permissions);
    }
    Ok((file, staged))
}
