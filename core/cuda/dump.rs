//! `TILEFUSE_DUMP`: writes generated source to a folder, for people to read.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::cache::Key;

static FOLDER: LazyLock<Option<PathBuf>> = LazyLock::new(|| super::variable("TILEFUSE_DUMP"));

/// Whether [`dump`] does anything, so that source need not be generated for nothing.
pub(crate) fn is_dumping() -> bool {
    FOLDER.is_some()
}

/// Writes `source` as `name-hash.cu`, if the user asked for that.
pub(crate) fn dump(name: &str, source: &str) {
    let Some(folder) = &*FOLDER else { return };
    // A failed dump should not fail the computation, but whoever waits for the file must hear.
    if let Err(error) = write(folder, name, source) {
        let folder = folder.display();
        let _ = writeln!(io::stderr(), "tilefuse: cannot write to TILEFUSE_DUMP={folder}: {error}");
    }
}

fn write(folder: &Path, name: &str, source: &str) -> io::Result<()> {
    let hash = Key::new([source]).to_string();
    let path = folder.join(format!("{}-{}.cu", file_stem(name), &hash[..8]));
    fs::create_dir_all(folder)?;
    if fs::read(&path).is_ok_and(|old| old == source.as_bytes()) {
        Ok(())
    } else {
        fs::write(path, source)
    }
}

/// `name`, made fit for any file system.
pub(super) fn file_stem(name: &str) -> String {
    name.chars()
        .take(48)
        .map(|letter| if letter.is_alphanumeric() { letter } else { '_' })
        .collect()
}
