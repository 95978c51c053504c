//! Writes a file whole or not at all, and otherwise as if it were written in place.

use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

/// As many links in a row as Linux follows.
const MOST_LINKS: usize = 40;

/// A file that is being written. Dropping it leaves what was there before.
pub(super) struct Destination {
    pub(super) file: BufWriter<File>,
    /// The temporary file's path, and that which it takes when it is whole.
    renaming: Option<(TempPath, PathBuf)>,
}

impl Destination {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        let old = match fs::metadata(path) {
            // A pipe or a device has no content to keep, and must not be replaced.
            Ok(old) if !old.is_file() => {
                return Ok(Self { file: BufWriter::new(File::create(path)?), renaming: None });
            }
            Ok(old) => Some(old),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => return Err(error),
        };
        let target = behind_links(path)?;
        let folder = target.parent().unwrap_or(Path::new("."));
        // tempfile's own file could be read only by its user.
        let derived = tempfile::Builder::new().make_in(folder, |path| match &old {
            Some(old) => create_like(path, old),
            None => File::create_new(path),
        });
        let (file, derived) = derived?.into_parts();
        if let Some(old) = old {
            file.set_permissions(old.permissions())?;
        }
        Ok(Self { file: BufWriter::new(file), renaming: Some((derived, target)) })
    }

    pub(super) fn commit(mut self) -> io::Result<()> {
        self.file.flush()?;
        let Some((derived, target)) = self.renaming else { return Ok(()) };
        self.file.into_inner()?.sync_all()?;
        Ok(derived.persist(target)?)
    }
}

/// Where a chain of symbolic links ends. Unlike for `canonicalize`, nothing need be there.
fn behind_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..=MOST_LINKS {
        if !path.is_symlink() {
            return Ok(path);
        }
        path = path.with_file_name(path.read_link()?);
    }
    Err(io::Error::other("it is behind too many symbolic links"))
}

/// A new file that nobody else can open yet, with the group and the owner of the `old` one.
#[cfg(unix)]
fn create_like(path: &Path, old: &Metadata) -> io::Result<File> {
    use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};

    let file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
    // Only a member can give it the group, and only root the owner. Others may still save.
    let _ = fchown(&file, None, Some(old.gid()));
    let _ = fchown(&file, Some(old.uid()), None);
    Ok(file)
}

#[cfg(not(unix))]
fn create_like(path: &Path, _: &Metadata) -> io::Result<File> {
    File::create_new(path)
}
